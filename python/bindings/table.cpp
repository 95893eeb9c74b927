#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <map>

#include "bindings.h"
#include "chess/recognition.h"
#include "core/fail.h"
#include "core/text.h"
#include "io/arrow/arrow_reader.h"
#include "model/model_state.h"
#include "table/label_pool.h"
#include "table/sparse.h"
#include "table/table_access.h"

namespace gradfold::python {
namespace {

// Column `index` of an array of one or two dimensions, in native byte order.
class ArrayView {
 public:
  ArrayView(HeldTable& held, const nb::object& array) {
    static const std::map<std::string, Storage> storages{
        {"f2", Storage::kFloat16}, {"f4", Storage::kFloat32}, {"f8", Storage::kFloat64},
        {"i1", Storage::kInt8},    {"i2", Storage::kInt16},   {"i4", Storage::kInt32},
        {"i8", Storage::kInt64},   {"u1", Storage::kUint8},   {"u2", Storage::kUint16},
        {"u4", Storage::kUint32},  {"u8", Storage::kUint64},  {"b1", Storage::kUint8}};
    const auto type = nb::cast<std::string>(array.attr("dtype").attr("str"));
    if (type.front() == '>' || !storages.contains(type.substr(1)))
      fail_usage("arrays of type {} cannot be read", type);
    storage_ = storages.at(type.substr(1));
    boolean_ = type[1] == 'b';
    // The view keeps the array from being freed or resized.
    held.owners.push_back(nb::steal(PyMemoryView_FromObject(array.ptr())));
    if (!held.owners.back().is_valid()) throw nb::python_error();
    buffer_ = PyMemoryView_GET_BUFFER(held.owners.back().ptr());
    if (buffer_->ndim != 1 && buffer_->ndim != 2)
      fail_usage("an array has {} dimensions, not 1 or 2", buffer_->ndim);
  }

  size_t columns() const { return buffer_->ndim == 2 ? buffer_->shape[1] : 1; }
  bool is_matrix() const { return buffer_->ndim == 2; }
  ColumnType type() const { return boolean_ ? ColumnType::kBoolean : ColumnType::kNumber; }

  Chunk column(size_t index) const {
    const ptrdiff_t offset = index > 0 ? static_cast<ptrdiff_t>(index) * buffer_->strides[1] : 0;
    return {.data = static_cast<const char*>(buffer_->buf) + offset,
            .rows = static_cast<size_t>(buffer_->shape[0]),
            .storage = storage_,
            .stride = buffer_->strides[0]};
  }

 private:
  const Py_buffer* buffer_;
  Storage storage_;
  bool boolean_;
};

void add_numbers(HeldTable& held, const std::vector<std::string>& names, const nb::object& array) {
  const ArrayView view(held, array);
  if (view.columns() != names.size())
    fail_usage("{} names for {} columns", names.size(), view.columns());
  std::vector<Column> columns;
  columns.reserve(names.size());
  for (const std::string& name : names) {
    columns.emplace_back(name, view.type(), std::vector{view.column(columns.size())});
    if (view.is_matrix()) columns.back().traits.container = ColumnTraits::Container::kMatrix;
  }
  add_columns(held.table, std::move(columns));
}

// `present` has a bit for each row, the lowest first.
void add_integers(HeldTable& held, const std::string& name, const nb::object& array,
                  const nb::object& present) {
  Chunk chunk = ArrayView(held, array).column(0);
  const Chunk bits = ArrayView(held, present).column(0);
  if (bits.stride != 1 || 8 * bits.rows < chunk.rows) fail_usage("a row has no bit");
  chunk.validity = static_cast<const uint8_t*>(bits.data);
  add_columns(held.table, {Column(name, ColumnType::kNumber, {chunk})});
}

void add_ticks(HeldTable& held, const std::string& name, const nb::object& array,
               int64_t ticks_per_second, bool instants) {
  Chunk chunk = ArrayView(held, array).column(0);
  chunk.ticks_per_second = ticks_per_second;
  add_columns(held.table,
              {Column(name, instants ? ColumnType::kTimestamp : ColumnType::kNumber, {chunk})});
}

void add_codes(HeldTable& held, const std::string& name, const nb::object& codes,
               std::vector<std::string> labels, bool declared, bool ordered, bool strings) {
  Chunk chunk = ArrayView(held, codes).column(0);
  // Empty text is missing, as it is in a CSV file.
  std::vector<int32_t> recode(labels.size());
  for (size_t code = 0; code < labels.size(); ++code)
    recode[code] = labels[code].empty() ? -1 : static_cast<int32_t>(code);
  chunk.recode = std::make_shared<const std::vector<int32_t>>(std::move(recode));
  Column column(name, declared ? ColumnType::kCategory : ColumnType::kText, {chunk},
                std::move(labels));
  column.traits.ordered = ordered;
  column.traits.has_text_labels = strings;
  if (declared) column.traits.container = ColumnTraits::Container::kPandasCategorical;
  add_columns(held.table, {std::move(column)});
}

template <class T>
void add_images(HeldTable& held, const std::string& name, const Array<const T>& array) {
  const std::vector<size_t> axes(array.shape_ptr(), array.shape_ptr() + array.ndim());
  Images images = Images::of_axes(axes, "the array");
  if constexpr (sizeof(T) == 1) {
    images.bytes = array.data();
  } else {
    images.floats = array.data();
  }
  images.owner = std::make_shared<const Array<const T>>(array);
  add_columns(held.table, {Column(name, std::move(images))});
}

template <class T>
void add_sparse(HeldTable& held, const std::vector<std::string>& names,
                const Array<const int64_t>& offsets, const Array<const int32_t>& indices,
                const Array<const T>& values) {
  held.table.add_sparse(names, span_of(offsets), span_of(indices), span_of(values));
}

// The columns at `positions` and, with `takes_more`, all that are worth keeping.
template <class T>
void add_sparse_at(HeldTable& held, std::vector<int32_t> positions, bool takes_more, size_t width,
                   const Array<const int64_t>& offsets, const Array<const int32_t>& indices,
                   const Array<const T>& values) {
  if (takes_more) positions = columns_worth_keeping(width, span_of(indices), positions);
  add_columns(held.table, sparse_columns_at(positions, width, span_of(offsets), span_of(indices),
                                            span_of(values)));
}

template <ColumnTraits::Origin kOrigin>
void mark(HeldTable& held, const std::string& name) {
  const size_t index = require_name(held.table.names(), name, "mark");
  Column column = column_at(held.table, index);
  column.traits.origin = kOrigin;
  replace_column(held.table, index, std::move(column));
}

void add_lists(HeldTable& held, const std::string& name,
               const std::vector<std::vector<std::string>>& lists) {
  LabelPool labels;
  std::vector<int32_t> codes;
  codes.reserve(lists.size());
  for (const std::vector<std::string>& items : lists)
    codes.push_back(labels.code_of(join(items, kListSeparator)));
  add_columns(held.table, {Column(name, ColumnType::kList, {own_chunk(std::move(codes))},
                                  std::move(labels).take())});
}

void add_unreadable(HeldTable& held, const std::string& name, size_t rows) {
  add_columns(held.table, {Column(name, ColumnType::kUnreadable, {missing_chunk(rows)})});
}

ArrowArrayStream& stream_of(const nb::capsule& capsule) {
  auto* stream =
      static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"));
  if (stream == nullptr) throw nb::python_error();
  return *stream;
}

void add_stream(HeldTable& held, const nb::capsule& capsule, int threads) {
  ArrowArrayStream& stream = stream_of(capsule);
  const nb::gil_scoped_release released;
  add_columns(held.table, read_arrow_stream(InterruptibleContext(threads), stream));
}

void consume_stream(HeldTable& held, const nb::capsule& capsule, const std::string& memory,
                    int threads) {
  ArrowArrayStream& stream = stream_of(capsule);
  ChunkKeeper keeper(memory.empty() ? 0 : parse_bytes(memory, "memory"));
  const nb::gil_scoped_release released;
  add_columns(held.table, read_arrow_stream(InterruptibleContext(threads), stream, &keeper));
}

// Each part is its order and its number of rows.
void distribute(HeldTable& held, const std::vector<std::pair<size_t, size_t>>& parts) {
  size_t first = 0;
  for (const auto& [order, rows] : parts) {
    own_rows(held.table, order, {first, first + rows});
    first += rows;
  }
}

// The column of each of the model's features: a list of texts if it has labels, or else an array.
nb::list feature_values(const Model& model, const HeldTable& held) {
  nb::list columns;
  for (const size_t index : match_columns(state_of(model).schema, held.table.names(), "X")) {
    const Column& column = column_at(held.table, index);
    if (column.has_labels()) {
      columns.append(column.texts());
      continue;
    }
    Doubles values = new_matrix(1, column.rows());
    column.read(0, {values.data(), values.size()});
    columns.append(values.cast()[0]);
  }
  return columns;
}

// Such as "an Excel workbook"; empty if the file's first bytes do not tell.
std::string name_format(const nb::bytes& start) {
  const std::optional<FileKind> kind = chess::identify_any({start.c_str(), start.size()});
  return kind ? std::string(kind->name) : "";
}

}  // namespace

void bind_table(nb::module_& module) {
  module.def("feature_values", feature_values);
  module.def("name_format", name_format);
  nb::class_<HeldTable>(module, "Table")
      .def(nb::init<>())
      .def_prop_ro("rows", [](const HeldTable& held) { return held.table.rows(); })
      .def_prop_ro("names", [](const HeldTable& held) { return held.table.names(); })
      .def_ro("device", &HeldTable::device)
      .def("add_numbers", add_numbers)
      .def_prop_ro("sparse_width", [](const HeldTable& held) { return sparse_width(held.table); })
      .def("add_integers", add_integers)
      .def("add_ticks", add_ticks)
      .def("add_codes", add_codes, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg("ordered") = false, nb::arg("strings") = false)
      .def("add_images", add_images<uint8_t>, nb::arg(), nb::arg().noconvert())
      .def("add_images", add_images<float>)
      .def("add_sparse", add_sparse<float>, nb::arg(), nb::arg(), nb::arg(), nb::arg().noconvert())
      .def("add_sparse", add_sparse<double>)
      .def("add_sparse_at", add_sparse_at<float>, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg().noconvert())
      .def("add_sparse_at", add_sparse_at<double>)
      .def("mark_row_index", mark<ColumnTraits::Origin::kRowIndex>)
      .def("mark_argument", mark<ColumnTraits::Origin::kArgument>)
      .def("add_lists", add_lists)
      .def("add_unreadable", add_unreadable)
      .def("add_stream", add_stream)
      .def("consume_stream", consume_stream)
      .def("distribute", distribute);
}

}  // namespace gradfold::python

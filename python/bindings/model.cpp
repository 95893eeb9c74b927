#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings.h"
#include "interchange/foreign.h"
#include "model/explanation.h"
#include "model/file/model_file.h"
#include "model/model_state.h"
#include "model/net_model.h"
#include "report/report.h"
#include "trees/forest/explain.h"

namespace gradfold::python {
namespace {

// So few rows that building a table and waking threads would cost more than walking them.
constexpr size_t kFewRows = 32;

const char* family_of(const Model& model) {
  const auto& net = state_of(model).net;
  return !net ? "trees" : net->reading.table ? "table" : "batches";
}

std::map<std::string, double> export_model(const Model& model, const nb::bytes& path,
                                           const std::string& format, const nb::dict& options) {
  std::map<std::string, double> errors;
  for (const Score& error : model.export_to(as_string(path), format, to_options(options)))
    errors[error.set + "." + error.metric] = error.value;
  return errors;
}

Doubles predict_table(const Model& model, const HeldTable& held, bool raw, int threads,
                      const DeviceChoice& device) {
  const Output output = raw ? Output::kRaw : Output::kValue;
  Doubles out = new_matrix(held.table.rows(), model.outputs(output));
  const nb::gil_scoped_release released;
  predict_into(InterruptibleContext(threads, device), model, held.table, output, out.data());
  return out;
}

Doubles predict_interval(const Model& model, const HeldTable& held, double coverage, int threads,
                         const DeviceChoice& device) {
  Doubles out = new_matrix(held.table.rows(), 2);
  const nb::gil_scoped_release released;
  std::ranges::copy(
      model.predict_interval(InterruptibleContext(threads, device), held.table, coverage),
      out.data());
  return out;
}

// (rows, outputs × (features + 1))
Doubles explain_table(const Model& model, const HeldTable& held,
                      const std::vector<uint32_t>& features, int threads,
                      const DeviceChoice& device) {
  Doubles out = new_matrix(held.table.rows(), model.outputs(Output::kRaw) * (features.size() + 1));
  const nb::gil_scoped_release released;
  explain_into(InterruptibleContext(threads, device), model, held.table, features, out.data());
  return out;
}

// (rows, outputs × (features + 1)²)
Doubles explain_interactions(const Model& model, const HeldTable& held, int threads) {
  const std::vector<uint32_t> features = all_features(model);
  const size_t rows = held.table.rows();
  Doubles out = new_matrix(rows, interactions_in_a_row(model, rows, features.size()));
  const nb::gil_scoped_release released;
  explain_interactions_into(InterruptibleContext(threads), model, held.table, features, out.data());
  return out;
}

void write_leaves(const Model& model, const HeldTable& held, const Array<int32_t>& out,
                  int threads) {
  const nb::gil_scoped_release released;
  const std::vector<int32_t> leaves = model.leaves(InterruptibleContext(threads), held.table);
  std::copy_n(leaves.begin(), std::min(leaves.size(), out.size()), out.data());
}

// The short way for a few contiguous rows of floats. Returns None if it does not apply.
nb::object predict_few(const Model& model, const nb::handle array, bool raw) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return nb::none();
  }
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&buffer, PyBuffer_Release);
  const std::vector<Field>& features = state_of(model).schema.features;
  const std::string_view format = buffer.format;
  if (buffer.ndim != 2 || std::cmp_greater(buffer.shape[0], kFewRows) ||
      buffer.shape[1] != std::ssize(features) || state_of(model).schema.sparse_width > 0 ||
      (format != "f" && format != "d") ||
      std::any_of(features.begin(), features.end(),
                  [](const Field& field) { return field.type >= FieldType::kCategory; })) {
    return nb::none();
  }
  const Output output = raw ? Output::kRaw : Output::kValue;
  Doubles out = new_matrix(buffer.shape[0], model.outputs(output));
  const auto count = static_cast<size_t>(buffer.len / buffer.itemsize);
  if (format == "f") {
    model.predict({static_cast<const float*>(buffer.buf), count}, {out.data(), out.size()}, output);
  } else {
    model.predict({static_cast<const double*>(buffer.buf), count}, {out.data(), out.size()},
                  output);
  }
  return out.cast();
}

nb::bytes to_bytes(const Model& model) {
  const std::string file = serialise_model(model);
  return nb::bytes(file.data(), file.size());
}

}  // namespace

Doubles new_matrix(size_t rows, size_t columns) {
  auto* values = new Buffer<double>(std::max<size_t>(rows * columns, 1));
  const nb::capsule owner(values,
                          [](void* held) noexcept { delete static_cast<Buffer<double>*>(held); });
  return {values->data(), {rows, columns}, owner};
}

Options to_options(const nb::dict& given) {
  Options options;
  for (const auto [key, value] : given) {
    const auto name = nb::cast<std::string>(key);
    if (nb::isinstance<nb::list>(value)) {
      options.set(name, nb::cast<std::vector<std::string>>(value));
    } else {
      options.set(name, nb::cast<std::string>(value));
    }
  }
  return options;
}

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def("__init__",
           [](Model* self, const nb::bytes& bytes, const std::string& source) {
             new (self) Model(parse_model({bytes.c_str(), bytes.size()}, source));
           })
      .def("__getstate__", to_bytes)
      .def("__setstate__",
           [](Model* self, const nb::bytes& bytes) {
             new (self) Model(parse_model({bytes.c_str(), bytes.size()}, "the pickled model"));
           })
      .def_prop_ro("feature_names", &Model::feature_names)
      .def_prop_ro("classes", &Model::classes)
      .def_prop_ro("target_type",
                   [](const Model& model) {
                     return std::string(field_type_name(state_of(model).schema.target.type));
                   })
      .def_prop_ro("options",
                   [](const Model& model) { return options_as_text(state_of(model).options); })
      .def_prop_ro("rounds",
                   [](const Model& model) {
                     return state_of(model).forest.trees.size() / model.outputs(Output::kRaw);
                   })
      .def("importances",
           [](const Model& model, bool by_gain) {
             return model.importances(by_gain ? Importance::kGain : Importance::kSplits);
           })
      .def_prop_ro("targets", [](const Model& model) { return state_of(model).schema.targets; })
      .def_prop_ro("sparse_width",
                   [](const Model& model) { return state_of(model).schema.sparse_width; })
      .def_prop_ro("trees",
                   [](const Model& model) { return distinct_trees(state_of(model).forest).size(); })
      .def_prop_ro("features_in_use", features_in_use)
      .def("explain", explain_table, nb::arg(), nb::arg(), nb::arg(),
           nb::arg("device") = DeviceChoice("cpu", ""))
      .def("outputs", [](const Model& model,
                         bool raw) { return model.outputs(raw ? Output::kRaw : Output::kValue); })
      .def("explain_interactions", explain_interactions)
      .def("leaves", write_leaves)
      .def("predict", predict_table)
      .def("predict_few", predict_few)
      .def("predict_interval", predict_interval)
      .def("save", [](const Model& model, const nb::bytes& path) { model.save(as_string(path)); })
      .def_prop_ro("target_shape",
                   [](const Model& model) {
                     const Shape shape = state_of(model).schema.target.shape;
                     return std::tuple(shape.channels, shape.height, shape.width);
                   })
      .def_prop_ro("takes_images",
                   [](const Model& model) { return is_image(state_of(model).schema); })
      .def_prop_ro("encoding",
                   [](const Model& model) {
                     const auto& net = state_of(model).net;
                     const TableEncoding encoding =
                         net ? net->reading.table.value_or(TableEncoding()) : TableEncoding();
                     return std::tuple(encoding.means, encoding.scales);
                   })
      .def_prop_ro("family", family_of)
      .def_prop_ro("graph",
                   [](const Model& model) {
                     return state_of(model).net ? print_graph(state_of(model).net->graph) : "";
                   })
      .def("summary", [](const Model& model) { return summarise(Context(1), model); })
      .def("export", export_model);
}

}  // namespace gradfold::python

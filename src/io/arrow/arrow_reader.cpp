#include "io/arrow/arrow_reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <nanoarrow/nanoarrow.hpp>
#include <new>
#include <optional>
#include <span>
#include <utility>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "core/unicode.h"
#include "table/label_pool.h"

namespace gradfold {
namespace {

// Some rows of an array, and what keeps its buffers alive.
struct Piece {
  ArrowArray array;  // a shallow copy, which is never released
  std::shared_ptr<const void> owner = {};
};

void check_memory(ArrowErrorCode status) {
  if (status != NANOARROW_OK) throw std::bad_alloc();
}

// Polars has 128-bit integers of its own, which nanoarrow can read as whole decimals. No real
// decimal of that width has 39 digits, so this format marks the unsigned ones.
constexpr const char* kUnsigned128 = "d:39,0";

void respell_polars_types(ArrowSchema& schema) {
  const std::string_view format = schema.format;
  if (format == "_pli128") check_memory(ArrowSchemaSetFormat(&schema, "d:38,0"));
  if (format == "_plu128") check_memory(ArrowSchemaSetFormat(&schema, kUnsigned128));
  for (ArrowSchema* child : std::span(schema.children, schema.n_children))
    respell_polars_types(*child);
}

// A type that nanoarrow does not know is left as NANOARROW_TYPE_UNINITIALIZED.
ArrowSchemaView type_of(const ArrowSchema& schema) {
  ArrowSchemaView type{};
  return ArrowSchemaViewInit(&type, &schema, nullptr) == NANOARROW_OK ? type : ArrowSchemaView{};
}

// Nothing for a type whose values cannot be read where they lie.
std::optional<Storage> storage_of(const ArrowSchemaView& type) {
  static constexpr auto kStorages = std::to_array<std::pair<ArrowType, Storage>>({
      {NANOARROW_TYPE_BOOL, Storage::kBit},
      {NANOARROW_TYPE_HALF_FLOAT, Storage::kFloat16},
      {NANOARROW_TYPE_FLOAT, Storage::kFloat32},
      {NANOARROW_TYPE_DOUBLE, Storage::kFloat64},
      {NANOARROW_TYPE_INT8, Storage::kInt8},
      {NANOARROW_TYPE_INT16, Storage::kInt16},
      {NANOARROW_TYPE_INT32, Storage::kInt32},
      {NANOARROW_TYPE_INT64, Storage::kInt64},
      {NANOARROW_TYPE_UINT8, Storage::kUint8},
      {NANOARROW_TYPE_UINT16, Storage::kUint16},
      {NANOARROW_TYPE_UINT32, Storage::kUint32},
      {NANOARROW_TYPE_UINT64, Storage::kUint64},
  });
  for (const auto& [known, storage] : kStorages) {
    if (known == type.storage_type) return storage;
  }
  return std::nullopt;
}

template <class... Types>
bool is_any(const ArrowSchemaView& type, Types... types) {
  return ((type.type == types) || ...);
}

// Some writers of Parquet do not say that their bytes are text.
bool is_bytes(const ArrowSchemaView& type) {
  return is_any(type, NANOARROW_TYPE_BINARY, NANOARROW_TYPE_LARGE_BINARY,
                NANOARROW_TYPE_BINARY_VIEW);
}

bool is_text(const ArrowSchemaView& type) {
  return is_bytes(type) || is_any(type, NANOARROW_TYPE_STRING, NANOARROW_TYPE_LARGE_STRING,
                                  NANOARROW_TYPE_STRING_VIEW);
}

bool is_single_value(const ArrowSchemaView& type) {
  return storage_of(type) || is_text(type) || type.decimal_bitwidth > 0;
}

ColumnType column_type(const ArrowSchemaView& type) {
  if (type.type == NANOARROW_TYPE_DICTIONARY) return ColumnType::kCategory;
  if (type.type == NANOARROW_TYPE_BOOL) return ColumnType::kBoolean;
  if (is_text(type)) return ColumnType::kText;
  if (is_any(type, NANOARROW_TYPE_DATE32, NANOARROW_TYPE_DATE64, NANOARROW_TYPE_TIMESTAMP))
    return ColumnType::kTimestamp;
  if (is_any(type, NANOARROW_TYPE_LIST, NANOARROW_TYPE_LARGE_LIST, NANOARROW_TYPE_LIST_VIEW,
             NANOARROW_TYPE_LARGE_LIST_VIEW, NANOARROW_TYPE_FIXED_SIZE_LIST) &&
      is_single_value(type_of(*type.schema->children[0])))
    return ColumnType::kList;
  return is_single_value(type) || type.type == NANOARROW_TYPE_NA ? ColumnType::kNumber
                                                                 : ColumnType::kUnreadable;
}

// Points `view` at one of a column's arrays, whose buffers it checks against the column's schema.
const ArrowArrayView& set_view(nanoarrow::UniqueArrayView& view, const std::string& name,
                               const ArrowSchema& schema, const ArrowArray& array) {
  ArrowError error;
  ArrowErrorInit(&error);
  const bool is_new = view->storage_type == NANOARROW_TYPE_UNINITIALIZED;
  if ((is_new && ArrowArrayViewInitFromSchema(view.get(), &schema, &error) != NANOARROW_OK) ||
      ArrowArrayViewSetArray(view.get(), &array, &error) != NANOARROW_OK)
    fail("column {} is not valid Arrow data: {}", quote(name), error.message);
  return *view.get();
}

Chunk chunk_in_place(const ArrowSchemaView& type, const ArrowArrayView& view,
                     std::shared_ptr<const void> owner) {
  const ptrdiff_t bytes = view.layout.element_size_bits[1] / 8;
  Chunk chunk{.data = view.buffer_views[1].data.as_char + view.offset * bytes,
              .rows = static_cast<size_t>(view.length),
              .storage = storage_of(type).value(),
              .stride = bytes,
              .validity = view.null_count != 0 ? view.buffer_views[0].data.as_uint8 : nullptr,
              .first_bit = static_cast<size_t>(view.offset),
              .owner = std::move(owner)};
  constexpr std::array<int64_t, 4> kTicks{1, 1'000, 1'000'000, 1'000'000'000};  // by ArrowTimeUnit
  if (is_any(type, NANOARROW_TYPE_TIMESTAMP, NANOARROW_TYPE_DURATION, NANOARROW_TYPE_TIME32,
             NANOARROW_TYPE_TIME64))
    chunk.ticks_per_second = kTicks[type.time_unit];
  if (type.type == NANOARROW_TYPE_DATE64) chunk.ticks_per_second = 1'000;
  if (type.type == NANOARROW_TYPE_DATE32) {
    chunk.ticks_per_second = 1;
    chunk.seconds_per_tick = 86'400;
  }
  return chunk;
}

// Empty text is missing, as it is in a CSV file.
std::vector<int32_t> encode_text(const ArrowArrayView& view, LabelPool& labels) {
  std::vector<int32_t> codes(view.length, -1);
  for (int64_t row = 0; row < view.length; ++row) {
    if (ArrowArrayViewIsNull(&view, row) != 0) continue;
    const auto [text, size] = ArrowArrayViewGetStringUnsafe(&view, row);
    if (size > 0) codes[row] = labels.code_of({text, static_cast<size_t>(size)});
  }
  return codes;
}

// Going by way of text rounds each value just as reading it from a CSV file does. Whole numbers
// that fit 64 bits are not rounded.
Chunk decode_decimals(const ArrowSchemaView& type, const ArrowArrayView& view) {
  const bool is_signed = type.schema->format != std::string_view(kUnsigned128);
  const int32_t exponent = -type.decimal_scale;
  std::vector<double> values(view.length, NAN);
  std::vector<std::optional<__int128_t>> wholes(view.length);
  bool are_whole = exponent == 0;
  ArrowDecimal decimal{};
  ArrowDecimalInit(&decimal, type.decimal_bitwidth, type.decimal_precision, type.decimal_scale);
  for (int64_t row = 0; row < view.length; ++row) {
    if (ArrowArrayViewIsNull(&view, row) != 0) continue;
    ArrowArrayViewGetDecimalUnsafe(&view, row, &decimal);
    const __int128_t sign = is_signed && ArrowDecimalSign(&decimal) < 0 ? -1 : 0;
    std::array halves{sign, sign};
    ArrowDecimalGetBytes(&decimal, reinterpret_cast<uint8_t*>(halves.data()));
    const auto [low, high] = halves;
    if (high == sign && (low < 0) == (sign < 0)) {
      wholes[row] = low;
      values[row] = parse_number(fmt::format("{}e{}", low, exponent)).value();
    } else {
      are_whole = false;
      values[row] = (static_cast<double>(high) * 0x1p128 +
                     static_cast<double>(static_cast<__uint128_t>(low))) *
                    parse_number(fmt::format("1e{}", exponent)).value();
    }
  }
  const std::optional<Chunk> exact = are_whole ? integer_chunk(wholes) : std::nullopt;
  return exact ? *exact : own_chunk(std::move(values));
}

Column read_column(const std::string& name, const ArrowSchema& schema,
                   const std::vector<Piece>& pieces);

// For each of the column's rows, the code of its value in `labels`.
std::vector<int32_t> encode_entries(const Column& given, LabelPool& labels) {
  const Column entries = given.exact_labels().value_or(given);
  std::vector<double> values(entries.rows());
  entries.read(0, values);
  std::vector<int32_t> codes;
  codes.reserve(values.size());
  for (const double value : values)
    codes.push_back(std::isnan(value) ? -1 : labels.code_of(entries.text_of(value)));
  return codes;
}

// Each list becomes the text of its items, joined.
std::vector<int32_t> encode_lists(const Column& items, const ArrowArrayView& view,
                                  LabelPool& labels) {
  const auto items_of = [&](int64_t list) -> std::pair<int64_t, int64_t> {
    const int64_t size = view.layout.child_size_elements;
    const int64_t first = ArrowArrayViewListChildOffset(&view, list);
    const auto sizes = view.buffer_views[2].data;
    switch (view.storage_type) {
      case NANOARROW_TYPE_FIXED_SIZE_LIST:
        return {list * size, (list + 1) * size};
      case NANOARROW_TYPE_LIST_VIEW:
        return {first, first + sizes.as_int32[list]};
      case NANOARROW_TYPE_LARGE_LIST_VIEW:
        return {first, first + sizes.as_int64[list]};
      default:
        return {first, ArrowArrayViewListChildOffset(&view, list + 1)};
    }
  };
  LabelPool pool;
  const std::vector<int32_t> item_codes = encode_entries(items, pool);
  std::vector<int32_t> codes(view.length, -1);
  for (int64_t row = 0; row < view.length; ++row) {
    if (ArrowArrayViewIsNull(&view, row) != 0) continue;
    std::string joined;
    for (auto [at, end] = items_of(view.offset + row); at < end; ++at) {
      if (item_codes[at] >= 0) joined.append(pool.labels()[item_codes[at]]).append(kListSeparator);
    }
    codes[row] = labels.code_of(joined);
  }
  return codes;
}

// One column, put together from parts that need not stay.
struct Copy {
  void add(const Column& part, ChunkKeeper* keeper) {
    type = std::max(type, part.type());
    if (part.type() == ColumnType::kUnreadable) return chunks.push_back(missing_chunk(part.rows()));
    if (const std::optional<std::vector<Chunk>> exact = part.exact_copy())
      return void(chunks.insert(chunks.end(), exact->begin(), exact->end()));
    std::vector<double> values(part.rows());
    (part.type() == ColumnType::kList ? part.joined_lists() : part).read(0, values);
    std::vector<int32_t> codes;
    for (const std::string& label : part.labels()) codes.push_back(labels.code_of(label));
    has_text_labels = has_text_labels || part.traits.has_text_labels;
    ordered = ordered && part.traits.ordered && std::ranges::is_sorted(codes);
    for (size_t row = 0; row < values.size() && !codes.empty(); ++row) {
      if (!std::isnan(values[row])) values[row] = codes[static_cast<size_t>(values[row])];
    }
    chunks.push_back(keeper != nullptr ? keeper->keep(values) : narrow_chunk(values));
  }

  Column take(const std::string& name) && {
    Column column(name, type, std::move(chunks), std::move(labels).take());
    column.traits.ordered = ordered && type == ColumnType::kCategory;
    column.traits.has_text_labels = has_text_labels;
    return column;
  }

  ColumnType type = ColumnType::kNumber;
  bool ordered = true;
  bool has_text_labels = false;
  std::vector<Chunk> chunks;
  LabelPool labels;
};

Column read_runs(const std::string& name, const ArrowSchema& schema,
                 const std::vector<Piece>& pieces) {
  Copy copy;
  for (const auto& [array, owner] : pieces) {
    if (array.length == 0) continue;
    const Column values = read_column(name, *schema.children[1], {{*array.children[1]}});
    nanoarrow::UniqueArrayView view;
    const ArrowArrayView& ends = *set_view(view, name, schema, array).children[0];
    std::vector<uint32_t> runs(array.length);
    for (uint32_t row = 0, run = 0; row < runs.size(); ++row) {
      while (run < ends.length && ArrowArrayViewGetIntUnsafe(&ends, run) <= array.offset + row)
        ++run;
      if (run == ends.length) fail("the runs of column {} end before its rows do", quote(name));
      runs[row] = run;
    }
    copy.add(values.repeat(runs), nullptr);
  }
  return std::move(copy).take(name);
}

Column read_column(const std::string& name, const ArrowSchema& schema,
                   const std::vector<Piece>& pieces) {
  const ArrowSchemaView type = type_of(schema);
  if (type.type == NANOARROW_TYPE_RUN_END_ENCODED) return read_runs(name, schema, pieces);
  const ColumnType kind = column_type(type);
  std::vector<Chunk> chunks;
  LabelPool labels;
  bool ordered = (schema.flags & ARROW_FLAG_DICTIONARY_ORDERED) != 0;
  nanoarrow::UniqueArrayView reused;
  const auto read = [&](const Piece& piece) {
    const ArrowArray& array = piece.array;
    if (kind == ColumnType::kUnreadable || type.type == NANOARROW_TYPE_NA)
      return missing_chunk(array.length);
    const ArrowArrayView& view = set_view(reused, name, schema, array);
    if (kind == ColumnType::kText) return own_chunk(encode_text(view, labels));
    if (type.decimal_bitwidth > 0) return decode_decimals(type, view);
    if (kind == ColumnType::kList) {
      const Column items = read_column(name, *schema.children[0], {{*array.children[0]}});
      return own_chunk(encode_lists(items, view, labels));
    }
    Chunk chunk = chunk_in_place(type, view, piece.owner);
    if (kind != ColumnType::kCategory) return chunk;
    std::vector<int32_t> codes =
        encode_entries(read_column(name, *schema.dictionary, {{*array.dictionary}}), labels);
    ordered = ordered && std::ranges::is_sorted(codes);  // the batches' dictionaries may disagree
    chunk.recode = std::make_shared<const std::vector<int32_t>>(std::move(codes));
    return chunk;
  };
  chunks.reserve(pieces.size());
  for (const Piece& piece : pieces) {
    if (piece.array.length > 0) chunks.push_back(read(piece));
  }
  if (is_bytes(type) && !std::ranges::all_of(labels.labels(), is_utf8))
    return {name, ColumnType::kUnreadable, std::move(chunks)};
  Column column(name, kind, std::move(chunks), std::move(labels).take());
  column.traits.ordered = ordered;
  column.traits.has_text_labels =
      kind == ColumnType::kCategory && is_text(type_of(*schema.dictionary));
  return column;
}

}  // namespace

std::vector<Column> read_arrow_stream(const Context& context, ArrowArrayStream& stream,
                                      ChunkKeeper* keeper) {
  if (stream.release == nullptr) fail("the Arrow stream has been read already");
  const auto check = [&](ArrowErrorCode status) {
    if (status == NANOARROW_OK) return;
    const std::string_view reason = ArrowArrayStreamGetLastError(&stream);
    fail("the Arrow stream failed: {}", reason.empty() ? "no reason given" : reason);
  };
  nanoarrow::UniqueSchema given;
  nanoarrow::UniqueSchema schema;
  check(ArrowArrayStreamGetSchema(&stream, given.get(), nullptr));
  check_memory(ArrowSchemaDeepCopy(given.get(), schema.get()));
  respell_polars_types(*schema.get());
  if (type_of(*schema.get()).type != NANOARROW_TYPE_STRUCT)
    fail("the Arrow stream holds one column, not a table");

  std::vector<std::vector<Piece>> pieces(schema->n_children);
  const auto is_named = [&](size_t column) {
    const char* name = schema->children[column]->name;
    return name != nullptr && *name != '\0';
  };
  const auto read = [&](size_t column) {
    const ArrowSchema& field = *schema->children[column];
    return read_column(is_named(column) ? field.name : std::to_string(column), field,
                       std::exchange(pieces[column], {}));
  };
  std::vector<Copy> copies(pieces.size());
  for (;;) {
    throw_if_cancelled(context);
    const auto owner = std::make_shared<nanoarrow::UniqueArray>();
    ArrowArray* batch = owner->get();
    check(ArrowArrayStreamGetNext(&stream, batch, nullptr));
    if (batch->release == nullptr) break;
    if (batch->null_count > 0) fail("the Arrow stream has null rows; drop them");
    for (size_t column = 0; column < pieces.size(); ++column) {
      ArrowArray array = *batch->children[column];
      array.offset += batch->offset;
      array.length = batch->length;
      pieces[column].push_back({array, owner});
    }
    if (keeper == nullptr) continue;
    for_each_task(context, pieces.size(),
                  [&](size_t column, size_t) { copies[column].add(read(column), keeper); });
  }
  return make_columns(context, pieces.size(), [&](size_t column) {
    Column whole = read(column);
    if (!copies[column].chunks.empty()) whole = std::move(copies[column]).take(whole.name());
    if (!is_named(column)) whole.traits.origin = ColumnTraits::Origin::kUnnamed;
    return whole;
  });
}

}  // namespace gradfold

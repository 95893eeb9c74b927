#include "io/arrow/arrow_reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <optional>
#include <utility>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "table/label_pool.h"

namespace gradfold {
namespace {

template <class T>
std::shared_ptr<T> released_when_done() {
  return {new T{}, [](T* held) {
            if (held->release != nullptr) held->release(held);
            delete held;
          }};
}

// Some rows of one array. `first` includes the array's own offset.
struct Slice {
  const ArrowArray* array;
  size_t first;
  size_t rows;
  std::shared_ptr<const void> owner;

  template <class T>
  const T* buffer(size_t index) const {
    return static_cast<const T*>(array->buffers[index]);
  }
  const uint8_t* validity() const { return array->null_count != 0 ? buffer<uint8_t>(0) : nullptr; }
  bool is_present(size_t row) const {
    return validity() == nullptr || (validity()[(first + row) / 8] >> (first + row) % 8 & 1) != 0;
  }
};

struct FixedFormat {
  std::string_view prefix;
  Storage storage;
  ptrdiff_t bytes;
  ColumnType type = ColumnType::kNumber;
  int64_t ticks_per_second = 0;
  int64_t seconds_per_tick = 1;
};

std::optional<FixedFormat> fixed_format(std::string_view format) {
  using enum Storage;
  constexpr ColumnType kTime = ColumnType::kTimestamp;
  static constexpr auto kFormats = std::to_array<FixedFormat>({
      {"b", kBit, 0, ColumnType::kBoolean},
      {"c", kInt8, 1},
      {"C", kUint8, 1},
      {"s", kInt16, 2},
      {"S", kUint16, 2},
      {"i", kInt32, 4},
      {"I", kUint32, 4},
      {"l", kInt64, 8},
      {"L", kUint64, 8},
      {"e", kFloat16, 2},
      {"f", kFloat32, 4},
      {"g", kFloat64, 8},
      {"tdD", kInt32, 4, kTime, 1, 86400},
      {"tdm", kInt64, 8, kTime, 1000},
  });
  for (const FixedFormat& known : kFormats) {
    if (known.prefix == format) return known;
  }
  // Timestamps (ts), durations (tD) and times of day (tt), each followed by its unit.
  const size_t unit =
      format.size() >= 3 ? std::string_view("smun").find(format[2]) : std::string_view::npos;
  if (unit == std::string_view::npos || format[0] != 't' || format[1] == 'i') return std::nullopt;
  constexpr std::array<int64_t, 4> kTicks{1, 1'000, 1'000'000, 1'000'000'000};
  const bool narrow = format[1] == 't' && unit < 2;
  return FixedFormat{{},
                     narrow ? kInt32 : kInt64,
                     narrow ? 4 : 8,
                     format[1] == 's' ? kTime : ColumnType::kNumber,
                     kTicks[unit]};
}

Chunk view_of(const Slice& slice, const FixedFormat& format) {
  return {.data = slice.buffer<char>(1) + static_cast<ptrdiff_t>(slice.first) * format.bytes,
          .rows = slice.rows,
          .storage = format.storage,
          .stride = format.bytes,
          .validity = slice.validity(),
          .first_bit = slice.first,
          .ticks_per_second = format.ticks_per_second,
          .seconds_per_tick = format.seconds_per_tick,
          .owner = slice.owner};
}

constexpr int64_t kDictionaryIsOrdered = 1;  // among a schema's flags

// Some writers of Parquet do not say that their bytes are text.
bool is_bytes(std::string_view format) { return format == "z" || format == "Z" || format == "vz"; }

bool is_text(std::string_view format) {
  return format == "u" || format == "U" || format == "vu" || is_bytes(format);
}

std::string_view text_at(const Slice& slice, std::string_view format, size_t row) {
  const auto between = [&](const auto* offsets) {
    const char* bytes = slice.buffer<char>(2);
    return std::string_view(bytes + offsets[slice.first + row],
                            bytes + offsets[slice.first + row + 1]);
  };
  if (format == "u" || format == "z") return between(slice.buffer<int32_t>(1));
  if (format == "U" || format == "Z") return between(slice.buffer<int64_t>(1));
  // A view is the length, then up to 12 bytes in place, or else a prefix, a buffer and an offset.
  const int32_t* view = slice.buffer<int32_t>(1) + 4 * (slice.first + row);
  const char* start = view[0] <= 12 ? reinterpret_cast<const char*>(view + 1)
                                    : slice.buffer<char>(2 + view[2]) + view[3];
  return {start, static_cast<size_t>(view[0])};
}

// Empty text is missing, as it is in a CSV file.
std::vector<int32_t> encode_text(const Slice& slice, std::string_view format, LabelPool& labels) {
  std::vector<int32_t> codes(slice.rows, -1);
  for (size_t row = 0; row < slice.rows; ++row) {
    const std::string_view text = slice.is_present(row) ? text_at(slice, format, row) : "";
    if (!text.empty()) codes[row] = labels.code_of(text);
  }
  return codes;
}

// Integers of any width, with a power of ten.
struct WideFormat {
  size_t bytes;
  int64_t exponent = 0;
  bool is_signed = true;
};

// Decimals are "d:precision,scale" and maybe ",bits". The others are Polars' own.
std::optional<WideFormat> wide_format(std::string_view format) {
  if (format == "_pli128" || format == "_plu128") return WideFormat{16, 0, format[3] == 'i'};
  if (!format.starts_with("d:")) return std::nullopt;
  const std::vector<std::string> parts = split(format.substr(2), ',');
  const int64_t bits = parts.size() > 2 ? parse_integer(parts[2]).value_or(0) : 128;
  if (parts.size() < 2 || bits < 32 || bits > 256) return std::nullopt;
  return WideFormat{static_cast<size_t>(bits / 8), -parse_integer(parts[1]).value_or(0)};
}

// Going by way of text rounds each value just as reading it from a CSV file does. Whole numbers
// that fit 64 bits are not rounded.
Chunk decode_wide(const Slice& slice, const WideFormat& format) {
  std::vector<double> values(slice.rows, NAN);
  std::vector<std::optional<__int128_t>> wholes(slice.rows);
  bool are_whole = format.exponent == 0;
  for (size_t row = 0; row < slice.rows; ++row) {
    if (!slice.is_present(row)) continue;
    const int8_t* stored = slice.buffer<int8_t>(1) + (slice.first + row) * format.bytes;
    const __int128_t sign = format.is_signed && stored[format.bytes - 1] < 0 ? -1 : 0;
    std::array halves{sign, sign};
    std::memcpy(halves.data(), stored, format.bytes);
    const auto [low, high] = halves;
    if (high == sign && (low < 0) == (sign < 0)) {
      wholes[row] = low;
      values[row] = parse_number(fmt::format("{}e{}", low, format.exponent)).value();
    } else {
      are_whole = false;
      values[row] = (static_cast<double>(high) * 0x1p128 +
                     static_cast<double>(static_cast<__uint128_t>(low))) *
                    parse_number(fmt::format("1e{}", format.exponent)).value();
    }
  }
  const std::optional<Chunk> exact = are_whole ? integer_chunk(wholes) : std::nullopt;
  return exact ? *exact : own_chunk(std::move(values));
}

Column read_column(const std::string& name, const ArrowSchema& schema,
                   const std::vector<Slice>& slices);

// All of an array that is a part of another.
Column read_child(const std::string& name, const ArrowSchema& schema, const ArrowArray& array) {
  return read_column(
      name, schema,
      {{&array, static_cast<size_t>(array.offset), static_cast<size_t>(array.length), {}}});
}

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

// For each row of a run-end encoded array, the position of its value.
std::vector<uint32_t> runs_of(const std::string& name, const ArrowSchema& schema,
                              const Slice& slice) {
  const Column column = read_child(name, *schema.children[0], *slice.array->children[0]);
  std::vector<double> ends(column.rows());
  column.read(0, ends);
  std::vector<uint32_t> runs(slice.rows);
  for (uint32_t row = 0, run = 0; row < slice.rows; ++row) {
    while (run < ends.size() && ends[run] <= static_cast<double>(slice.first + row)) ++run;
    if (run == ends.size()) fail("the runs of column {} end before its rows do", quote(name));
    runs[row] = run;
  }
  return runs;
}

bool is_list(const ArrowSchema& schema) {
  const std::string_view format = schema.format;
  if (format != "+l" && format != "+L" && format != "+vl" && format != "+vL" &&
      !format.starts_with("+w:"))
    return false;
  const std::string_view items = schema.children[0]->format;
  return is_text(items) || fixed_format(items) || wide_format(items);
}

// Each list becomes the text of its items, joined.
std::vector<int32_t> encode_lists(const std::string& name, const ArrowSchema& schema,
                                  const Slice& slice, LabelPool& labels) {
  const std::string_view format = schema.format;
  const auto number = [&](size_t buffer, size_t row) -> size_t {
    return format.ends_with('l') ? slice.buffer<int32_t>(buffer)[slice.first + row]
                                 : slice.buffer<int64_t>(buffer)[slice.first + row];
  };
  const auto items_of = [&](size_t row) -> Range {
    if (format.starts_with("+v")) return {number(1, row), number(1, row) + number(2, row)};
    if (!format.starts_with("+w:")) return {number(1, row), number(1, row + 1)};
    const auto size = static_cast<size_t>(parse_integer(format.substr(3)).value_or(0));
    return {(slice.first + row) * size, (slice.first + row + 1) * size};
  };
  LabelPool items;
  const std::vector<int32_t> item_codes =
      encode_entries(read_child(name, *schema.children[0], *slice.array->children[0]), items);
  std::vector<int32_t> codes(slice.rows, -1);
  for (size_t row = 0; row < slice.rows; ++row) {
    if (!slice.is_present(row)) continue;
    std::string joined;
    for (auto [at, end] = items_of(row); at < end; ++at) {
      if (item_codes[at] >= 0) joined.append(items.labels()[item_codes[at]]).append(kListSeparator);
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
                 const std::vector<Slice>& slices) {
  Copy copy;
  for (const Slice& slice : slices) {
    if (slice.rows == 0) continue;
    const Column values = read_child(name, *schema.children[1], *slice.array->children[1]);
    copy.add(values.repeat(runs_of(name, schema, slice)), nullptr);
  }
  return std::move(copy).take(name);
}

Column read_column(const std::string& name, const ArrowSchema& schema,
                   const std::vector<Slice>& slices) {
  const std::string_view format = schema.format;
  if (format == "+r") return read_runs(name, schema, slices);
  const std::optional<FixedFormat> fixed = fixed_format(format);
  const std::optional<WideFormat> wide = wide_format(format);
  std::vector<Chunk> chunks;
  LabelPool labels;
  bool readable = true;
  bool ordered = schema.dictionary != nullptr && (schema.flags & kDictionaryIsOrdered) != 0;
  for (const Slice& slice : slices) {
    if (slice.rows == 0) continue;
    std::optional<Chunk> chunk;
    if (fixed) chunk = view_of(slice, *fixed);
    if (is_text(format)) chunk = own_chunk(encode_text(slice, format, labels));
    if (is_list(schema)) chunk = own_chunk(encode_lists(name, schema, slice, labels));
    if (wide) chunk = decode_wide(slice, *wide);
    readable = chunk || format == "n";
    chunks.push_back(chunk.value_or(missing_chunk(slice.rows)));
    if (schema.dictionary == nullptr) continue;
    std::vector<int32_t> codes =
        encode_entries(read_child(name, *schema.dictionary, *slice.array->dictionary), labels);
    ordered = ordered && std::ranges::is_sorted(codes);  // the batches' dictionaries may disagree
    chunks.back().recode = std::make_shared<const std::vector<int32_t>>(std::move(codes));
  }
  if (is_bytes(format) && std::ranges::any_of(labels.labels(), [](const std::string& label) {
        return find_invalid_utf8(label) != std::string::npos;
      }))
    return {name, ColumnType::kUnreadable, std::move(chunks)};
  const ColumnType type = !readable                      ? ColumnType::kUnreadable
                          : schema.dictionary != nullptr ? ColumnType::kCategory
                          : is_list(schema)              ? ColumnType::kList
                          : is_text(format)              ? ColumnType::kText
                          : fixed                        ? fixed->type
                                                         : ColumnType::kNumber;
  Column column(name, type, std::move(chunks), std::move(labels).take());
  column.traits.ordered = ordered;
  column.traits.has_text_labels =
      schema.dictionary != nullptr && is_text(schema.dictionary->format);
  return column;
}

}  // namespace

std::vector<Column> read_arrow_stream(const Context& context, ArrowArrayStream& stream,
                                      ChunkKeeper* keeper) {
  if (stream.release == nullptr) fail("the Arrow stream has been read already");
  const auto check = [&](int status) {
    if (status == 0) return;
    const char* reason = stream.get_last_error(&stream);
    fail("the Arrow stream failed: {}", reason != nullptr ? reason : "no reason given");
  };
  const auto schema = released_when_done<ArrowSchema>();
  check(stream.get_schema(&stream, schema.get()));
  if (std::string_view(schema->format) != "+s")
    fail("the Arrow stream holds one column, not a table");

  std::vector<std::vector<Slice>> slices(schema->n_children);
  const auto is_named = [&](size_t column) {
    const char* name = schema->children[column]->name;
    return name != nullptr && *name != '\0';
  };
  const auto read = [&](size_t column) {
    const ArrowSchema& field = *schema->children[column];
    return read_column(is_named(column) ? field.name : std::to_string(column), field,
                       std::exchange(slices[column], {}));
  };
  std::vector<Copy> copies(slices.size());
  for (;;) {
    throw_if_cancelled(context);
    const auto batch = released_when_done<ArrowArray>();
    check(stream.get_next(&stream, batch.get()));
    if (batch->release == nullptr) break;
    if (batch->null_count > 0) fail("the Arrow stream has null rows; drop them");
    for (size_t column = 0; column < slices.size(); ++column) {
      const ArrowArray* array = batch->children[column];
      const auto first = static_cast<size_t>(array->offset + batch->offset);
      slices[column].push_back({array, first, static_cast<size_t>(batch->length), batch});
    }
    if (keeper == nullptr) continue;
    for_each_task(context, slices.size(),
                  [&](size_t column, size_t) { copies[column].add(read(column), keeper); });
  }
  return make_columns(context, slices.size(), [&](size_t column) {
    Column whole = read(column);
    if (!copies[column].chunks.empty()) whole = std::move(copies[column]).take(whole.name());
    if (!is_named(column)) whole.traits.origin = ColumnTraits::Origin::kUnnamed;
    return whole;
  });
}

}  // namespace gradfold

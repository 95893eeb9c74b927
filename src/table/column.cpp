#include "table/column.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "core/buffer.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "core/platform/spool.h"
#include "core/portable_math.h"
#include "core/text.h"
#include "core/unicode.h"
#include "table/dates.h"
#include "table/device_matrix.h"
#include "table/label_pool.h"

namespace gradfold {
namespace {

bool bit_at(const void* bits, size_t index) {
  return (static_cast<const uint8_t*>(bits)[index / 8] >> (index % 8) & 1) != 0;
}

double half_to_double(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int mantissa = bits & 1023;
  double magnitude = mantissa == 0 ? HUGE_VAL : kMissing;
  if (exponent < 31) {
    magnitude = exponent == 0 ? mantissa * 0x1p-24 : std::ldexp(mantissa + 1024, exponent - 25);
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

// Whole seconds and the fraction are converted apart, so an instant reads the same in any unit.
double ticks_to_seconds(int64_t ticks, const Chunk& chunk) {
  if (ticks == INT64_MIN) return kMissing;
  int64_t seconds = ticks / chunk.ticks_per_second;
  int64_t rest = ticks % chunk.ticks_per_second;
  if (rest < 0) {
    --seconds;
    rest += chunk.ticks_per_second;
  }
  return static_cast<double>(seconds) * static_cast<double>(chunk.seconds_per_tick) +
         static_cast<double>(rest) / static_cast<double>(chunk.ticks_per_second);
}

const char* host_data(const Chunk& chunk) {
  return static_cast<const char*>(chunk.matrix != nullptr ? chunk.matrix->on_host(chunk.data)
                                                          : chunk.data);
}

// out[i] = the chunk's stored value at row_of(i).
template <class RowOf>
void load_dense(const Chunk& chunk, RowOf row_of, std::span<double> out) {
  const bool timestamp = chunk.ticks_per_second != 0;
  const auto as = [&]<class T>(T /*type*/, auto convert) {
    const char* bytes = host_data(chunk);
    const ptrdiff_t stride = chunk.stride;
    for (size_t i = 0; i < out.size(); ++i) {
      T value;
      std::memcpy(&value, bytes + static_cast<ptrdiff_t>(row_of(i)) * stride, sizeof value);
      out[i] = convert(value);
    }
  };
  const auto cast = [](auto value) { return static_cast<double>(value); };
  const auto seconds = [&](int64_t ticks) { return ticks_to_seconds(ticks, chunk); };
  // clang-format off
  switch (chunk.storage) {
    case Storage::kFloat16: as(uint16_t{}, half_to_double); break;
    case Storage::kFloat32: as(float{}, cast); break;
    case Storage::kFloat64: as(double{}, cast); break;
    case Storage::kInt8: as(int8_t{}, cast); break;
    case Storage::kInt16: as(int16_t{}, cast); break;
    case Storage::kInt32: timestamp ? as(int32_t{}, seconds) : as(int32_t{}, cast); break;
    case Storage::kInt64: timestamp ? as(int64_t{}, seconds) : as(int64_t{}, cast); break;
    case Storage::kUint8: as(uint8_t{}, cast); break;
    case Storage::kUint16: as(uint16_t{}, cast); break;
    case Storage::kUint32: as(uint32_t{}, cast); break;
    case Storage::kUint64: as(uint64_t{}, cast); break;
    case Storage::kBit:
      for (size_t i = 0; i < out.size(); ++i) {
        out[i] = bit_at(chunk.data, chunk.first_bit + row_of(i)) ? 1 : 0;
      }
      break;
  }
  // clang-format on
  if (chunk.validity == nullptr) return;
  for (size_t i = 0; i < out.size(); ++i) {
    if (!bit_at(chunk.validity, chunk.first_bit + row_of(i))) out[i] = kMissing;
  }
}

// Does what load_dense does, for a chunk that may be sparse or on disk. The rows must ascend.
template <class RowOf>
void load(const Chunk& chunk, RowOf row_of, std::span<double> out) {
  if (chunk.spool != nullptr && !out.empty()) {
    const size_t first = row_of(0);
    const auto stride = static_cast<size_t>(chunk.stride);
    Buffer<char> bytes((row_of(out.size() - 1) + 1 - first) * stride);
    chunk.spool->read(chunk.spool_offset + first * stride, bytes);
    return load_dense(
        {.data = bytes.data(), .storage = chunk.storage, .stride = chunk.stride},
        [&](size_t i) { return row_of(i) - first; }, out);
  }
  if (!chunk.stored) return load_dense(chunk, row_of, out);
  std::fill(out.begin(), out.end(), 0);
  if (out.empty()) return;
  const std::span<const uint32_t> stored = *chunk.stored;
  size_t place = 0;
  for (auto at = std::lower_bound(stored.begin(), stored.end(), row_of(0));
       at != stored.end() && *at <= row_of(out.size() - 1); ++at) {
    while (row_of(place) < *at) ++place;
    const auto entry = static_cast<size_t>(at - stored.begin());
    if (row_of(place) == *at)
      load_dense(
          chunk, [entry](size_t) { return entry; }, out.subspan(place, 1));
  }
}

template <class T>
Chunk own(std::vector<T> values, Storage storage) {
  auto owner = std::make_shared<const std::vector<T>>(std::move(values));
  return {.data = owner->data(),
          .rows = owner->size(),
          .storage = storage,
          .stride = sizeof(T),
          .owner = owner};
}

bool stores_64_bit_integers(const Chunk& chunk) {
  return (chunk.storage == Storage::kInt64 || chunk.storage == Storage::kUint64) &&
         chunk.ticks_per_second == 0;
}

// The value at a row of a chunk of 64-bit integers, or nothing if it is missing.
std::optional<__int128_t> integer_at(const Chunk& chunk, size_t row) {
  if (chunk.validity != nullptr && !bit_at(chunk.validity, chunk.first_bit + row))
    return std::nullopt;
  uint64_t bits = 0;
  std::memcpy(&bits, host_data(chunk) + static_cast<ptrdiff_t>(row) * chunk.stride, sizeof bits);
  return chunk.storage == Storage::kInt64 ? __int128_t{static_cast<int64_t>(bits)} : bits;
}

std::vector<std::optional<__int128_t>> integers_of(const Chunk& chunk) {
  std::vector<std::optional<__int128_t>> values(chunk.rows);
  for (size_t row = 0; row < chunk.rows; ++row) values[row] = integer_at(chunk, row);
  return values;
}

bool stores_long_integers(const Chunk& chunk) {
  for (size_t row = 0; stores_64_bit_integers(chunk) && row < chunk.rows; ++row) {
    const __int128_t value = integer_at(chunk, row).value_or(0);
    if (value > kLargestExact || value < -kLargestExact) return true;
  }
  return false;
}

}  // namespace

Column::Column(std::string name, ColumnType type, std::vector<Chunk> chunks,
               std::vector<std::string> labels)
    : name_(std::move(name)), type_(type), chunks_(std::move(chunks)), labels_(std::move(labels)) {
  std::erase_if(chunks_, [](const Chunk& chunk) { return chunk.rows == 0; });
  starts_.push_back(0);
  for (const Chunk& chunk : chunks_) starts_.push_back(starts_.back() + chunk.rows);
  if (rows() > std::numeric_limits<uint32_t>::max()) {
    fail("column {} has {} rows, and a table holds fewer than 2^32", quote(name_), rows());
  }
  const auto check_text = [&](const std::string& text) {
    if (!is_utf8(text)) {
      fail("column {} holds {}, which is not UTF-8 text", quote(name_), quote(text));
    }
  };
  check_text(name_);
  std::for_each(labels_.begin(), labels_.end(), check_text);
}

Column::Column(std::string name, Images images)
    : Column(std::move(name), ColumnType::kImage, {missing_chunk(images.count)}) {
  images_ = std::make_shared<const Images>(std::move(images));
}

size_t Column::chunk_of(size_t row) const {
  return std::upper_bound(starts_.begin(), starts_.end(), row) - starts_.begin() - 1;
}

// Checks a chunk's category codes, and turns them into the column's.
void Column::decode(const Chunk& chunk, std::span<double> values) const {
  if (type_ == ColumnType::kImage)
    fail("column {} holds images, which need a net such as cnn", quote(name_));
  if (type_ == ColumnType::kList)
    fail("column {} holds lists, which only a network can learn from, as a bag; drop it",
         quote(name_));
  if (type_ == ColumnType::kUnreadable) {
    fail("column {} holds nested or binary values, which cannot be learned from; drop it",
         quote(name_));
  }
  if (!has_labels()) return;
  const size_t codes = chunk.recode ? chunk.recode->size() : labels_.size();
  for (double& value : values) {
    if (value >= static_cast<double>(codes)) {
      fail("column {} has the code {}, but only {}", quote(name_), value, count_of(codes, "label"));
    }
    if (value >= 0 && chunk.recode) value = (*chunk.recode)[static_cast<size_t>(value)];
    if (value < 0) value = kMissing;
  }
}

std::string Column::text_of(double value) const {
  if (has_labels()) return labels_[static_cast<size_t>(value)];
  if (type_ == ColumnType::kBoolean) return value != 0 ? "true" : "false";
  return format_number(value);
}

std::vector<std::string> Column::texts() const {
  std::vector<double> values(rows());
  read(0, values);
  std::vector<std::string> texts(rows());
  for (size_t row = 0; row < rows(); ++row) {
    if (std::isnan(values[row])) continue;
    texts[row] =
        type_ == ColumnType::kTimestamp ? format_timestamp(values[row]) : text_of(values[row]);
    const Chunk& chunk = chunks_[chunk_of(row)];
    if (type_ == ColumnType::kNumber && stores_64_bit_integers(chunk))
      texts[row] = fmt::to_string(integer_at(chunk, row - starts_[chunk_of(row)]).value_or(0));
  }
  return texts;
}

bool Column::has_long_integers() const {
  return type_ == ColumnType::kNumber && std::ranges::any_of(chunks_, stores_long_integers);
}

std::optional<Column> Column::exact_labels() const {
  return has_long_integers() ? std::optional(category_column(name_, texts())) : std::nullopt;
}

std::optional<std::vector<Chunk>> Column::exact_copy() const {
  if (!std::ranges::all_of(chunks_, stores_64_bit_integers) || !has_long_integers())
    return std::nullopt;
  std::vector<Chunk> copies;
  for (const Chunk& chunk : chunks_) copies.push_back(integer_chunk(integers_of(chunk)).value());
  return copies;
}

Column Column::repeat(std::span<const uint32_t> picked) const {
  const auto pick = [&](const auto& all) {
    std::remove_cvref_t<decltype(all)> some;
    some.reserve(picked.size());
    for (const uint32_t row : picked) {
      if (row >= rows()) fail("column {} refers to a value that it lacks", quote(name_));
      some.push_back(all[row]);
    }
    return some;
  };
  Chunk chunk = missing_chunk(picked.size());
  if (chunks_.size() == 1 && stores_long_integers(chunks_[0])) {
    chunk = integer_chunk(pick(integers_of(chunks_[0]))).value();
  } else if (type_ <= ColumnType::kList) {
    std::vector<double> values(rows());
    (type_ == ColumnType::kList ? joined_lists() : *this).read(0, values);
    chunk = own_chunk(pick(values));
  }
  Column result(name_, type_, {chunk}, labels_);
  result.traits = traits;
  return result;
}

Column Column::with_missing(const std::vector<std::string>& words) const {
  Column result = *this;
  result.traits.notation = std::make_shared<const Notation>(Notation{.missing = words});
  if (type_ != ColumnType::kNumber && !has_labels()) return result;
  std::vector<double> listed = has_labels() ? std::vector<double>() : numbers_among(words);
  for (size_t code = 0; code < labels_.size(); ++code) {
    if (is_listed(words, labels_[code], '.')) listed.push_back(static_cast<double>(code));
  }
  std::vector<double> values;
  for (size_t index = 0; index < chunks_.size() && !listed.empty(); ++index) {
    Chunk& chunk = result.chunks_[index];
    values.resize(chunk.rows);
    read(starts_[index], values);
    const auto is_marker = [&](double value) { return std::ranges::count(listed, value) > 0; };
    if (std::ranges::none_of(values, is_marker)) continue;
    if (stores_long_integers(chunk)) {
      std::vector<std::optional<__int128_t>> wholes = integers_of(chunk);
      for (size_t row = 0; row < chunk.rows; ++row) {
        if (is_marker(values[row])) wholes[row].reset();
      }
      chunk = integer_chunk(wholes).value();
    } else {
      std::ranges::replace_if(values, is_marker, kMissing);
      chunk = narrow_chunk(values);
    }
  }
  return result;
}

const Chunk* Column::plain_chunk() const {
  if (type_ != ColumnType::kNumber || chunks_.size() != 1) return nullptr;
  const Chunk& chunk = chunks_.front();
  const bool is_plain = chunk.validity == nullptr && chunk.ticks_per_second == 0 && !chunk.stored &&
                        chunk.spool == nullptr;
  return is_plain ? &chunk : nullptr;
}

void Column::read_stored(std::span<double> out) const {
  load_dense(
      chunks_[0], [](size_t i) { return i; }, out);
}

void Column::read(size_t first, std::span<double> out) const {
  for (size_t index = chunk_of(first); !out.empty(); ++index) {
    const size_t offset = first - starts_[index];
    const auto part = out.first(std::min(out.size(), chunks_[index].rows - offset));
    const auto row_of = [offset](size_t i) { return offset + i; };
    load(chunks_[index], row_of, part);
    decode(chunks_[index], part);
    first += part.size();
    out = out.subspan(part.size());
  }
}

void Column::gather(std::span<const uint32_t> rows, double* out) const {
  while (!rows.empty()) {
    const size_t index = chunk_of(rows.front());
    const size_t count =
        std::lower_bound(rows.begin(), rows.end(), starts_[index + 1]) - rows.begin();
    const auto row_of = [rows, start = starts_[index]](size_t i) { return rows[i] - start; };
    load(chunks_[index], row_of, {out, count});
    decode(chunks_[index], {out, count});
    rows = rows.subspan(count);
    out += count;
  }
}

Chunk own_chunk(std::vector<double> values) { return own(std::move(values), Storage::kFloat64); }

Chunk own_chunk(std::vector<int32_t> values) { return own(std::move(values), Storage::kInt32); }

std::optional<Chunk> integer_chunk(std::span<const std::optional<__int128_t>> values) {
  // The words hold the values, and after them a bit for each that is present.
  std::vector<uint64_t> words(values.size() + ceil_div(values.size(), 64));
  __int128_t low = 0;
  __int128_t high = 0;
  for (size_t row = 0; row < values.size(); ++row) {
    const __int128_t value = values[row].value_or(0);
    low = std::min(low, value);
    high = std::max(high, value);
    words[row] = static_cast<uint64_t>(value);
    words[values.size() + row / 64] |= uint64_t{values[row].has_value()} << row % 64;
  }
  if (low < INT64_MIN || high > (low < 0 ? uint64_t{INT64_MAX} : UINT64_MAX)) return std::nullopt;
  Chunk chunk = own(std::move(words), low < 0 ? Storage::kInt64 : Storage::kUint64);
  chunk.rows = values.size();
  chunk.validity = static_cast<const uint8_t*>(chunk.data) + values.size() * sizeof(uint64_t);
  return chunk;
}

Chunk narrow_chunk(std::span<const double> values) {
  uint64_t not_float = 0;
  uint64_t not_short = 0;
  uint64_t not_byte = 0;
  for (const double value : values) {
    const auto bits = std::bit_cast<uint64_t>(value);
    const auto whole =
        std::bit_cast<uint64_t>(value + kRoundingShift) - std::bit_cast<uint64_t>(kRoundingShift);
    const auto changed = bits ^ std::bit_cast<uint64_t>(value + kRoundingShift - kRoundingShift);
    not_byte |= changed | whole >> 8;
    not_short |= changed | (whole + 0x8000) >> 16;
    not_float |= bits ^ std::bit_cast<uint64_t>(static_cast<double>(static_cast<float>(value)));
  }
  const auto copy_as = [&]<class T>(T, Storage storage) {
    return own(std::vector<T>(values.begin(), values.end()), storage);
  };
  return not_byte == 0    ? copy_as(uint8_t{}, Storage::kUint8)
         : not_short == 0 ? copy_as(int16_t{}, Storage::kInt16)
         : not_float == 0 ? copy_as(float{}, Storage::kFloat32)
                          : copy_as(double{}, Storage::kFloat64);
}

Chunk missing_chunk(size_t rows) { return {.data = &kMissing, .rows = rows, .stride = 0}; }

Column category_column(std::string name, const std::vector<std::string>& texts) {
  LabelPool labels;
  std::vector<int32_t> codes;
  for (const std::string& text : texts) codes.push_back(text.empty() ? -1 : labels.code_of(text));
  return {std::move(name),
          ColumnType::kCategory,
          {own_chunk(std::move(codes))},
          std::move(labels).take()};
}

std::vector<Column> make_columns(const Context& context, size_t count,
                                 const std::function<Column(size_t)>& make) {
  std::vector<Column> columns(count, Column("", ColumnType::kNumber, {}));
  for_each_task(context, count, [&](size_t index, size_t) { columns[index] = make(index); });
  return columns;
}

std::vector<uint32_t> RowSet::positions() const {
  std::vector<uint32_t> found(size_ > 0 ? (*this)[size_ - 1] + 1 : 0, kAbsent);
  for (size_t position = 0; position < size_; ++position)
    found[(*this)[position]] = static_cast<uint32_t>(position);
  return found;
}

RowSet RowSet::within(const RowSet& all) const {
  size_t next = 0;
  return RowSet(all.size()).filter([&](size_t position) {
    const bool is_here = next < size_ && (*this)[next] == all[position];
    next += is_here ? 1 : 0;
    return is_here;
  });
}

void RowSet::read(const Column& column, size_t first, std::span<double> out) const {
  if (list_.empty()) {
    column.read(first, out);
  } else {
    column.gather(std::span(list_).subspan(first, out.size()), out.data());
  }
}

}  // namespace gradfold

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gradfold/table.h"
#include "table/images.h"
#include "table/notation.h"

namespace gradfold {

class DeviceMatrix;
class Spool;

enum class ColumnType {
  kNumber,
  kBoolean,     // reads as 0 or 1
  kTimestamp,   // reads as seconds since 1970, UTC
  kText,        // reads as a position in the labels, which may yet prove to be dates or booleans
  kCategory,    // reads as kText does, but was declared categorical
  kList,        // stored as text, with each list's items joined; only a bag can read it
  kImage,       // only a network can read it
  kUnreadable,  // bytes, records and the like; reading it is an error
};

inline constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
// Up to this size, every whole number is a double.
inline constexpr int64_t kLargestExact = int64_t{1} << 53;
inline constexpr std::string_view kListSeparator = "\x1f";

enum class Storage {
  kFloat16,
  kFloat32,
  kFloat64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kBit,
};

// Consecutive rows of a column, in the memory and the type in which their owner keeps them.
struct Chunk {
  const void* data = nullptr;
  size_t rows = 0;
  Storage storage = Storage::kFloat64;
  ptrdiff_t stride = sizeof(double);  // bytes
  const uint8_t* validity = nullptr;  // a bit for each row, set if present; null if all are
  size_t first_bit = 0;               // the bit of row 0, in `validity` and in kBit data
  // If set, values are ticks of time, and read as ticks × seconds_per_tick / ticks_per_second.
  // The lowest int64 is then missing.
  int64_t ticks_per_second = 0;
  int64_t seconds_per_tick = 1;
  // The column's code for each of this chunk's, or −1 for missing. It is null if they are the same.
  std::shared_ptr<const std::vector<int32_t>> recode = {};
  std::shared_ptr<const void> owner = {};
  // If set, `data` has values for these rows alone, which ascend, and the rest are 0.
  std::optional<std::span<const uint32_t>> stored = {};
  // If set, the values are in this file at `spool_offset`, and `data` is null.
  const Spool* spool = nullptr;
  size_t spool_offset = 0;
  // If set, `data` is an address within this matrix, on its device.
  const DeviceMatrix* matrix = nullptr;
};

// What the source of a column says about it, beyond its values.
struct ColumnTraits {
  enum class Origin : uint8_t {
    kNamed,
    kUnnamed,   // its name in the header is empty
    kRowIndex,  // a frame's index, which its file stores among the columns
    kArgument,  // an array that the caller passed beside the table
  };

  // What held the column in Python. Imported models take categories from each by different rules.
  enum class Container : uint8_t { kOther, kMatrix, kPandasCategorical };

  Origin origin = Origin::kNamed;
  Container container = Container::kOther;
  bool has_text_labels = false;  // it is categorical, and its categories are strings
  bool ordered = false;          // its labels are listed from the lowest to the highest
  uint32_t sparse_width = 0;     // the width of its sparse matrix, if some columns were left out
  std::shared_ptr<const Notation> notation = {};  // null if there is nothing to remember
};

// Whatever the storage, a column reads as doubles, with NaN for missing.
class Column {
 public:
  Column(std::string name, ColumnType type, std::vector<Chunk> chunks,
         std::vector<std::string> labels = {});

  Column(std::string name, Images images);

  const std::string& name() const { return name_; }
  ColumnType type() const { return type_; }
  bool has_labels() const { return type_ == ColumnType::kText || type_ == ColumnType::kCategory; }
  const std::vector<std::string>& labels() const { return labels_; }
  const Images* images() const { return images_.get(); }  // null for any other type
  size_t rows() const { return starts_.back(); }

  // The text for a value that read() gave: its label, its number, or "true" or "false".
  std::string text_of(double value) const;

  // The text of every row, with whole numbers exact and missing values empty.
  std::vector<std::string> texts() const;

  // Whether the column holds whole numbers that a double would round.
  bool has_long_integers() const;

  // The column with its numbers as labels, if it has long integers.
  std::optional<Column> exact_labels() const;

  // A copy in which these labels, and these numbers in any spelling, are missing.
  Column with_missing(const std::vector<std::string>& words) const;

  // Exact copies of the chunks, if the column has long integers.
  std::optional<std::vector<Chunk>> exact_copy() const;

  // A column of the picked rows, which may repeat and come in any order.
  Column repeat(std::span<const uint32_t> picked) const;

  // Turns a column of lists into text, with kListSeparator between the items.
  Column joined_lists() const { return {name_, ColumnType::kText, chunks_, labels_}; }

  // A copy of a pandas categorical in which the empty text is a category, and not missing.
  Column with_empty_label() const {
    Column copy = *this;
    for (Chunk& chunk : copy.chunks_) chunk.recode = nullptr;
    return copy;
  }

  // The rows that a sparse column stores, or nothing if it is dense. read_stored reads them.
  std::optional<std::span<const uint32_t>> stored_rows() const {
    return chunks_.size() == 1 ? chunks_[0].stored : std::nullopt;
  }
  void read_stored(std::span<double> out) const;

  // The column's one chunk, if its numbers lie there as they read, at an even stride. Or else null.
  const Chunk* plain_chunk() const;

  void read(size_t first, std::span<double> out) const;
  // Reads the values at `rows`, which must ascend.
  void gather(std::span<const uint32_t> rows, double* out) const;

  ColumnTraits traits;

 private:
  size_t chunk_of(size_t row) const;
  void decode(const Chunk& chunk, std::span<double> values) const;

  std::string name_;
  ColumnType type_;
  std::vector<Chunk> chunks_;
  std::vector<size_t> starts_;  // each chunk's first row, then the row count
  std::vector<std::string> labels_;
  std::shared_ptr<const Images> images_;
};

Chunk own_chunk(std::vector<double> values);
Chunk own_chunk(std::vector<int32_t> values);
// A chunk of signed or unsigned 64-bit integers, or nothing if the values fit neither.
std::optional<Chunk> integer_chunk(std::span<const std::optional<__int128_t>> values);
// Copies the values into the narrowest type that holds them all exactly.
Chunk narrow_chunk(std::span<const double> values);
Chunk missing_chunk(size_t rows);

// A categorical column with a row for each text. An empty text is missing.
Column category_column(std::string name, const std::vector<std::string>& texts);

// Calls make(index) for each index below `count`, in parallel.
std::vector<Column> make_columns(const Context& context, size_t count,
                                 const std::function<Column(size_t)>& make);

// All rows of a table, or an ascending list of them.
class RowSet {
 public:
  explicit RowSet(size_t rows = 0) : size_(rows) {}
  explicit RowSet(std::vector<uint32_t> list) : size_(list.size()), list_(std::move(list)) {}

  size_t size() const { return size_; }
  size_t operator[](size_t position) const { return list_.empty() ? position : list_[position]; }

  std::span<const uint32_t> list() const { return list_; }  // empty if it is all rows

  // The positions of these rows among `all`, which must hold them.
  RowSet within(const RowSet& all) const;

  size_t count_below(size_t row) const {
    return list_.empty() ? std::min(row, size_)
                         : std::ranges::lower_bound(list_, row) - list_.begin();
  }

  // The column's values for the rows from position `first` on.
  void read(const Column& column, size_t first, std::span<double> out) const;

  // For each row of the table up to the last in this set: its position in the set, or kAbsent.
  static constexpr uint32_t kAbsent = UINT32_MAX;
  std::vector<uint32_t> positions() const;

  template <class Keep>
  RowSet filter(const Keep& keep_position) const {
    size_t position = 0;
    while (position < size_ && keep_position(position)) ++position;
    if (position == size_) return *this;
    std::vector<uint32_t> kept(position);
    for (size_t earlier = 0; earlier < position; ++earlier)
      kept[earlier] = static_cast<uint32_t>((*this)[earlier]);
    while (++position < size_) {
      if (keep_position(position)) kept.push_back(static_cast<uint32_t>((*this)[position]));
    }
    return RowSet(std::move(kept));
  }

 private:
  size_t size_;
  std::vector<uint32_t> list_;
};

}  // namespace gradfold

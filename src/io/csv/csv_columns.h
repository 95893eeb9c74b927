// Parses delimited text in parallel pieces, each of which becomes a chunk of every column.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cluster/workers.h"
#include "io/csv/csv_layout.h"
#include "table/column.h"

namespace gradfold {

inline constexpr size_t kCsvPieceBytes = size_t{1} << 20;

enum class Reading {
  kInfer,     // plain numbers, unless the column proves to hold anything else
  kText,      // labels, which may yet be numbers or dates
  kCategory,  // labels, because the user or the model says so
  kVerbatim,  // labels, of which none is missing
  kSkip,
};

// One of the files that make up a table.
struct CsvPart : CsvLayout {
  std::vector<size_t> columns = {};  // the table's column for each column of this file
};

inline constexpr std::string_view kElsewhere = "a line that another worker read";

// How many rows have something in common, such as a label, and where the first of them is.
struct LabelUse {
  const CsvText* file = nullptr;  // null if another worker read the first row
  size_t first_offset = 0;        // in bytes
  size_t rows = 0;
  std::optional<uint32_t> field = {};  // in a sheet, the label's place in that row

  std::string where() const {
    return file != nullptr ? file->where(first_offset, field) : std::string(kElsewhere);
  }
};

void add_use(LabelUse& all, const LabelUse& more);

struct RawColumn {
  Reading reading = Reading::kSkip;
  std::vector<Chunk> chunks;        // of numbers, or of the labels' codes
  std::vector<std::string> labels;  // including the words that mean missing
  std::vector<LabelUse> uses;       // by label

  // Gives the chunks' labels new codes, indexed by the old ones. −1 is missing.
  void renumber(const std::vector<int32_t>& new_codes);
};

// How workers divide the reading: each takes whole files, or some pieces of the same files.
enum class Distribution { kNone, kByFile, kByPiece };

// The workers that read the table together, and so must agree on what its text means.
inline Workers readers_of(const Context& context, Distribution distribution) {
  return distribution == Distribution::kNone ? Workers() : Workers(context, {});
}

struct CsvRules {
  std::vector<Reading> readings;      // by column
  std::vector<std::string> missing;   // words for missing, besides the usual ones
  std::vector<bool> keeps_digits;     // by column: whole numbers past 2^53 are read as text
  std::vector<const char*> left_out;  // where each row of totals starts, ascending
  char decimal = '.';
  bool keeps_empty_rows = false;  // rows that hold nothing but separators
  size_t piece_bytes = kCsvPieceBytes;
  size_t memory = 0;  // the job's limit in bytes, or 0
  Distribution distribution = Distribution::kNone;
};

// The rows that end before a column which is to be read.
struct ShortRows {
  LabelUse first;           // where the first such row is, and how many there are
  size_t first_fields = 0;  // how many fields the first has
  size_t footnotes = 0;     // how many of them end the text and have a single field
};

struct RawTable {
  std::vector<RawColumn> columns;
  std::vector<size_t> rows;         // by file: the rows that this worker read
  std::vector<size_t> rows_before;  // by file: the rows that workers of lower rank read
  LabelUse empty_rows;
  LabelUse comments;
  LabelUse last_row;
  ShortRows short_rows;
};

[[noreturn]] void fail_row_width(const LabelUse& row, size_t fields, size_t wanted);

RawTable read_columns(const Context& context, std::span<const CsvPart> parts,
                      const CsvRules& rules);

// The byte offset of each of `rows`, which are ascending positions within the file.
std::vector<size_t> row_offsets(const CsvPart& part, const CsvRules& rules,
                                std::span<const size_t> rows);

}  // namespace gradfold

// Parses delimited text in parallel pieces, each of which becomes a chunk of every column.
#pragma once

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

// One of a table's files.
struct CsvPart : CsvLayout {
  std::vector<size_t> columns = {};  // the table's, for each of this file's
};

inline constexpr std::string_view kElsewhere = "a line that another worker read";

struct LabelUse {
  const CsvText* file = nullptr;  // null if another worker read it
  size_t first_offset = 0;        // of its record
  size_t rows = 0;

  std::string where() const {
    return file != nullptr ? file->where(first_offset) : std::string(kElsewhere);
  }
};

// Adds `more` to a count of rows that remembers where its first one is.
void add_use(LabelUse& all, const LabelUse& more);

struct RawColumn {
  Reading reading = Reading::kSkip;
  std::vector<Chunk> chunks;        // of numbers, or of the labels' codes
  std::vector<std::string> labels;  // the words for missing among them
  std::vector<LabelUse> uses;       // by label

  // Gives the chunks' labels new codes, indexed by the old ones. −1 is missing.
  void renumber(const std::vector<int32_t>& new_codes);
};

// On a cluster each worker reads files of its own, or else its stretch of the same files.
enum class Distribution { kNone, kByFile, kByPiece };

// Those who must agree on what the text means.
inline Workers readers_of(const Context& context, Distribution distribution) {
  return distribution == Distribution::kNone ? Workers() : Workers(context, {});
}

struct CsvRules {
  std::vector<Reading> readings;      // by column
  std::vector<std::string> missing;   // more spellings
  std::vector<bool> keeps_digits;     // by column: whole numbers past 2^53 are read as text
  std::vector<const char*> left_out;  // the starts of some rows, ascending
  char decimal = '.';
  bool keeps_empty_rows = false;  // those of separators alone
  size_t piece_bytes = kCsvPieceBytes;
  size_t memory = 0;  // as ChunkKeeper takes it
  Distribution distribution = Distribution::kNone;
};

// The rows that end before a column which is to be read.
struct ShortRows {
  LabelUse first;  // and how many there are
  size_t first_fields = 0;
  size_t footnotes = 0;  // how many of the very last rows are among them with a single field
};

struct RawTable {
  std::vector<RawColumn> columns;
  std::vector<size_t> rows;         // of each part
  std::vector<size_t> rows_before;  // likewise, those that earlier workers read
  LabelUse empty_rows;              // that were left out
  LabelUse comments;                // likewise
  LabelUse last_row;
  ShortRows short_rows;
};

[[noreturn]] void fail_row_width(const LabelUse& row, size_t fields, size_t wanted);

RawTable read_columns(const Context& context, std::span<const CsvPart> parts,
                      const CsvRules& rules);

// The offsets of some of a file's rows, which are given by their ascending positions.
std::vector<size_t> row_offsets(const CsvPart& part, const CsvRules& rules,
                                std::span<const size_t> rows);

}  // namespace gradfold

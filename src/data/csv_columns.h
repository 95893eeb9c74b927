// Parses delimited text in parallel pieces, each of which becomes a chunk of every column.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/share.h"
#include "data/column.h"
#include "data/csv_layout.h"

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

struct RawColumn {
  Reading reading = Reading::kSkip;
  std::vector<Chunk> chunks;  // of numbers, or of the labels' codes
  std::vector<std::string> labels;
  std::vector<LabelUse> uses;  // by label
};

// On a cluster each worker reads files of its own, or else its stretch of the same files.
enum class Sharing { kNone, kByFile, kByPiece };

// Those who must agree on what the text means.
inline Share readers_of(const Context& context, Sharing sharing) {
  return sharing == Sharing::kNone ? Share() : Share(context, {});
}

struct CsvRules {
  std::vector<Reading> readings;     // by column
  std::vector<std::string> missing;  // more spellings
  char decimal = '.';
  bool keeps_empty_rows = false;  // those of separators alone
  size_t piece_bytes = kCsvPieceBytes;
  size_t memory = 0;  // as ChunkKeeper takes it
  Sharing sharing = Sharing::kNone;
};

struct RawTable {
  std::vector<RawColumn> columns;
  std::vector<size_t> rows;         // of each part
  std::vector<size_t> rows_before;  // likewise, those that earlier workers read
  LabelUse empty_rows;              // that were left out
  LabelUse last_row;
};

RawTable read_columns(const Context& context, std::span<const CsvPart> parts,
                      const CsvRules& rules);

}  // namespace gradfold

#include "data/csv_columns.h"

#include <algorithm>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/chunk_keeper.h"
#include "data/label_pool.h"
#include "data/spellings.h"

namespace gradfold {
namespace {

constexpr size_t kPieceBytesPerColumn = 2048;  // so that a wide table's chunks are not tiny

// One column's share of one piece of the text.
struct Cells {
  Reading reading = Reading::kInfer;
  bool saw_word = false;
  Chunk values;  // numbers, or codes
  LabelPool labels;
  std::vector<LabelUse> uses;
};

// A thread's values by column, until its piece is done.
using Scratch = std::vector<std::vector<double>>;

bool is_listed_missing(const CsvRules& rules, std::string_view field) {
  return std::find(rules.missing.begin(), rules.missing.end(), field) != rules.missing.end();
}

class Piece {
 public:
  Piece(const CsvPart& file, Range range, const CsvRules& rules)
      : part(&file), bytes_(range), rules_(&rules) {}

  void parse(const std::vector<Reading>& readings, Scratch& scratch, ChunkKeeper& keeper) {
    scratch.resize(readings.size());
    for (std::vector<double>& numbers : scratch) numbers.clear();
    *this = {*part, bytes_, *rules_};
    columns.resize(readings.size());
    for (size_t column = 0; column < readings.size(); ++column)
      columns[column].reading = readings[column];
    CsvScanner scanner(part->csv, bytes_.begin, bytes_.end);
    // In a file of one column, a blank line is a missing value.
    const bool several = part->columns.size() > 1;
    const bool in_place = rules_->missing.empty() && scanner.can_take_numbers(rules_->decimal);
    while (true) {
      if (several) scanner.skip_blank_lines();
      if (scanner.done()) break;
      const size_t offset = scanner.offset();
      if (several && !rules_->keeps_empty_rows && scanner.skip_empty_record()) {
        if (empty_rows.rows++ == 0) empty_rows = {&part->csv, offset, 1};
        continue;
      }
      parse_record(scanner, last_offset = offset, in_place, scratch);
      ++rows;
    }
    part->csv.release(bytes_.begin, bytes_.end);
    for (size_t column = 0; column < columns.size(); ++column) {
      columns[column].values = columns[column].reading == Reading::kSkip
                                   ? missing_chunk(rows)
                                   : keeper.keep(scratch[column]);
    }
  }

  const CsvPart* part;
  std::vector<Cells> columns;
  size_t rows = 0;
  size_t last_offset = 0;
  LabelUse empty_rows;

 private:
  void parse_record(CsvScanner& scanner, size_t offset, bool in_place, Scratch& scratch) {
    const std::span<const size_t> places = part->columns;
    const char decimal = rules_->decimal;
    size_t fields = 0;
    bool last = false;
    for (; !last && fields < places.size(); ++fields) {
      Cells& cells = columns[places[fields]];
      std::vector<double>& numbers = scratch[places[fields]];
      if (double number = 0; cells.reading == Reading::kInfer && in_place &&
                             scanner.take_number(decimal, number, last)) {
        numbers.push_back(number);
        continue;
      }
      const std::string_view field = scanner.field(last);
      if (cells.reading == Reading::kInfer) add_number(cells, numbers, field);
      if (cells.reading != Reading::kInfer && cells.reading != Reading::kSkip)
        numbers.push_back(add_label(cells, field, offset));
    }
    bool fits = fields == places.size();
    for (; !last; ++fields)
      fits = scanner.field(last).empty() && fits && fields < part->most_fields;
    if (!fits) {
      fail(
          "{}: the row has {}, but the first row has {}; mend it, or set --sep, --quote or "
          "--skip-rows",
          part->csv.where(offset), count_of(fields, "field"), places.size());
    }
  }

  void add_number(Cells& cells, std::vector<double>& numbers, std::string_view field) const {
    const std::optional<double> number =
        is_listed_missing(*rules_, field) ? kMissing : parse_number(field, rules_->decimal);
    if (number || spells_missing_number(field)) {
      numbers.push_back(number.value_or(kMissing));
      return;
    }
    cells.saw_word = true;
    // With no earlier rows to read again, the piece can go straight on with text.
    cells.reading = numbers.empty() ? Reading::kText : Reading::kSkip;
  }

  int32_t add_label(Cells& cells, std::string_view field, size_t offset) const {
    const int32_t code = cells.labels.code_of(field);
    if (cells.uses.size() < cells.labels.labels().size())
      cells.uses.push_back({&part->csv, offset, 0});
    ++cells.uses[code].rows;
    return code;
  }

  Range bytes_;
  const CsvRules* rules_;
};

RawColumn join_pieces(std::vector<Piece>& pieces, size_t index, Reading reading,
                      const CsvRules& rules) {
  RawColumn column;
  column.reading = reading;
  LabelPool labels;
  for (Piece& piece : pieces) {
    Cells cells = std::move(piece.columns[index]);
    Chunk& chunk = column.chunks.emplace_back(std::move(cells.values));
    if (reading == Reading::kSkip || reading == Reading::kInfer) continue;
    std::vector<int32_t> recode;
    for (const std::string& label : cells.labels.labels()) {
      const LabelUse use = cells.uses[recode.size()];
      const bool missing = reading != Reading::kVerbatim &&
                           (spells_missing(label) || is_listed_missing(rules, label));
      recode.push_back(missing ? -1 : labels.code_of(label));
      if (column.uses.size() < labels.labels().size())
        column.uses.push_back({use.file, use.first_offset, 0});
      if (!missing) column.uses[recode.back()].rows += use.rows;
    }
    chunk.recode = std::make_shared<const std::vector<int32_t>>(std::move(recode));
  }
  column.labels = std::move(labels).take();
  return column;
}

// Gives the column the labels of every worker, so that all decide alike what it holds.
void unite_labels(const Context& context, RawColumn& column) {
  Packet own;
  for (size_t code = 0; code < column.labels.size(); ++code)
    own.put_all(column.labels[code]).put(column.uses[code].rows);
  std::vector<Packet> packets = all_gather(context, std::move(own));
  LabelPool labels;
  std::vector<LabelUse> uses;
  std::vector<int32_t> united;  // for each of this worker's codes
  for (size_t rank = 0; rank < packets.size(); ++rank) {
    const bool is_own = rank == collective_of(context)->rank;
    while (!packets[rank].is_empty()) {
      const int32_t code = labels.code_of(packets[rank].take_all<std::string>());
      const LabelUse place = is_own ? column.uses[united.size()] : LabelUse{};
      if (uses.size() < labels.labels().size()) uses.push_back({place.file, place.first_offset, 0});
      uses[code].rows += packets[rank].take<size_t>();
      if (is_own) united.push_back(code);
    }
  }
  for (Chunk& chunk : column.chunks) {
    std::vector<int32_t> recode = *chunk.recode;
    for (int32_t& code : recode) code = code < 0 ? code : united[code];
    chunk.recode = std::make_shared<const std::vector<int32_t>>(std::move(recode));
  }
  column.labels = std::move(labels).take();
  column.uses = std::move(uses);
}

std::vector<Piece> cut_pieces(const Context& context, std::span<const CsvPart> parts,
                              const CsvRules& rules) {
  size_t piece_bytes =
      rules.piece_bytes < kCsvPieceBytes
          ? rules.piece_bytes
          : std::max(rules.piece_bytes, rules.readings.size() * kPieceBytesPerColumn);
  const Collective* workers = rules.sharing == Sharing::kByPiece ? collective_of(context) : nullptr;
  if (workers != nullptr)
    piece_bytes = std::min(piece_bytes, parts.front().csv.text.size() / (8 * workers->size) + 1);
  std::vector<Piece> pieces;
  for (const CsvPart& part : parts) {
    const std::vector<size_t> cuts = part.csv.cut(part.body, piece_bytes);
    for (size_t cut = 1; cut < cuts.size(); ++cut)
      pieces.emplace_back(part, Range{cuts[cut - 1], cuts[cut]}, rules);
  }
  if (workers == nullptr) return pieces;
  const Range own = part_of(pieces.size(), workers->size, workers->rank);
  return {pieces.begin() + static_cast<ptrdiff_t>(own.begin),
          pieces.begin() + static_cast<ptrdiff_t>(own.end)};
}

}  // namespace

RawTable read_columns(const Context& context, std::span<const CsvPart> parts,
                      const CsvRules& rules) {
  std::vector<Piece> pieces = cut_pieces(context, parts, rules);
  const Share workers = readers_of(context, rules.sharing);
  size_t text_bytes = 0;
  for (const CsvPart& part : parts) text_bytes += part.csv.text.size();
  ChunkKeeper keeper(rules.memory, text_bytes);
  std::vector<Scratch> scratch(context.threads());
  for_each_task(context, pieces.size(), [&](size_t index, size_t worker) {
    pieces[index].parse(rules.readings, scratch[worker], keeper);
  });

  // A piece took a column for numbers until it met a word. If any piece did, all need the text.
  std::vector<Reading> settled = rules.readings;
  for (const Piece& piece : pieces) {
    for (size_t column = 0; column < settled.size(); ++column) {
      if (piece.columns[column].saw_word) settled[column] = Reading::kText;
    }
  }
  const std::vector<Reading> everywhere = workers.pool(settled);
  for (size_t index = 0; index < everywhere.size(); ++index) {
    if (everywhere[index] == Reading::kText) settled[index % settled.size()] = Reading::kText;
  }
  for_each_task(context, pieces.size(), [&](size_t index, size_t worker) {
    if (!std::ranges::equal(pieces[index].columns, settled, {}, &Cells::reading))
      pieces[index].parse(settled, scratch[worker], keeper);
  });

  RawTable table{std::vector<RawColumn>(settled.size()),
                 std::vector<size_t>(parts.size()),
                 std::vector<size_t>(parts.size()),
                 {},
                 {}};
  for (const Piece& piece : pieces) {
    table.rows[piece.part - parts.data()] += piece.rows;
    if (piece.rows > 0) table.last_row = {&piece.part->csv, piece.last_offset, 1};
    if (table.empty_rows.rows == 0)
      table.empty_rows = {piece.empty_rows.file, piece.empty_rows.first_offset, 0};
    table.empty_rows.rows += piece.empty_rows.rows;
  }
  for_each_task(context, settled.size(), [&](size_t column, size_t) {
    table.columns[column] = join_pieces(pieces, column, settled[column], rules);
  });
  for (RawColumn& column : table.columns) {
    if (!workers.is_whole() && column.reading == Reading::kText) unite_labels(context, column);
  }
  if (rules.sharing == Sharing::kByPiece) {
    const std::vector<size_t> rows = workers.pool(table.rows);
    for (size_t index = 0; index < collective_of(context)->rank * parts.size(); ++index)
      table.rows_before[index % parts.size()] += rows[index];
  }
  return table;
}

}  // namespace gradfold

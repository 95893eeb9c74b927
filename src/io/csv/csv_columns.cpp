#include "io/csv/csv_columns.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "io/chunk_keeper.h"
#include "table/label_pool.h"
#include "table/spellings.h"

namespace gradfold {
namespace {

constexpr size_t kPieceBytesPerColumn = 2048;  // so that a wide table's chunks are not tiny

// What one piece of the text holds of one column.
struct PieceColumn {
  Reading reading = Reading::kInfer;
  bool saw_word = false;
  Chunk values;  // numbers, or codes of `labels`
  LabelPool labels;
  std::vector<LabelUse> uses;
};

// The values of each column, while a thread parses a piece.
using Scratch = std::vector<std::vector<double>>;

// Whether the numbers must be read again as text, since doubles may have made some of them equal.
// For `labels`, any number past 2^53 may have. Otherwise all must also lie very close together.
bool needs_digits(std::span<const double> numbers, bool labels) {
  const auto is_long = [](double number) { return std::fabs(number) >= kLargestExact; };
  if (labels) return std::ranges::any_of(numbers, is_long);
  const auto first =
      std::ranges::find_if(numbers, [](double number) { return !std::isnan(number); });
  return first != numbers.end() && is_long(*first) &&
         std::ranges::none_of(numbers, [&](double number) {
           return std::fabs(number - *first) > 0x1p-44 * std::fabs(*first);
         });
}

// Finds each row of data, past blank lines, comments, empty rows and rows that are left out.
class RowFinder {
 public:
  RowFinder(const CsvPart& part, Range bytes, const CsvRules& rules)
      : scanner(part.csv, bytes.begin, bytes.end), part_(part), rules_(rules) {}

  bool next() {
    // In a file of one column, a blank line is a missing value.
    const bool several = part_.columns.size() > 1;
    while (true) {
      if (several) scanner.skip_blank_lines();
      if (scanner.done()) return false;
      const LabelUse here{&part_.csv, scanner.offset(), 1};
      if (scanner.skip_comment()) {
        add_use(comments, here);
      } else if (several && !rules_.keeps_empty_rows && scanner.skip_empty_record()) {
        add_use(empty_rows, here);
      } else if (!rules_.left_out.empty() &&
                 std::ranges::binary_search(rules_.left_out, &part_.csv.text[here.first_offset])) {
        scanner.record();
      } else {
        return true;
      }
    }
  }

  CsvScanner scanner;
  LabelUse comments;
  LabelUse empty_rows;

 private:
  const CsvPart& part_;
  const CsvRules& rules_;
};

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
    RowFinder finder(*part, bytes_, *rules_);
    CsvScanner& scanner = finder.scanner;
    const bool in_place = scanner.can_take_numbers(rules_->decimal);
    for (; finder.next(); ++rows)
      parse_record(scanner, last_offset = scanner.offset(), in_place, scratch);
    empty_rows = finder.empty_rows;
    comments = finder.comments;
    part->csv.release(bytes_.begin, bytes_.end);
    const std::vector<double> markers = numbers_among(rules_->missing);
    for (size_t column = 0; column < columns.size(); ++column) {
      if (columns[column].reading == Reading::kInfer) {
        for (const double marker : markers) std::ranges::replace(scratch[column], marker, kMissing);
        if (needs_digits(scratch[column], rules_->keeps_digits[column]))
          columns[column].saw_word = true;
      }
      columns[column].values = columns[column].reading == Reading::kSkip
                                   ? missing_chunk(rows)
                                   : keeper.keep(scratch[column]);
    }
  }

  const CsvPart* part;
  std::vector<PieceColumn> columns;
  size_t rows = 0;
  size_t last_offset = 0;
  LabelUse empty_rows;
  LabelUse comments;
  ShortRows short_rows;

 private:
  // The loop over plain numbers is a tenth faster with the rarer paths kept out of it.
  [[gnu::noinline]] void parse_record(CsvScanner& scanner, size_t offset, bool in_place,
                                      Scratch& scratch) {
    const std::span<const size_t> places = part->columns;
    const char decimal = rules_->decimal;
    size_t fields = 0;
    bool last = false;
    for (; !last && fields < places.size(); ++fields) {
      PieceColumn& column = columns[places[fields]];
      std::vector<double>& numbers = scratch[places[fields]];
      if (double number = 0; column.reading == Reading::kInfer && in_place &&
                             scanner.take_number(decimal, number, last)) {
        numbers.push_back(number);
        continue;
      }
      add_field(column, numbers, scanner.field(last), offset);
    }
    if (fields < places.size()) return fill_short_row(fields, offset, scratch);
    short_rows.footnotes = 0;
    bool fits = true;
    for (; !last; ++fields)
      fits = scanner.field(last).empty() && fits && fields < part->most_fields;
    if (!fits) fail_row_width({&part->csv, offset}, fields, places.size());
  }

  [[gnu::noinline]] void fill_short_row(size_t fields, size_t offset, Scratch& scratch) {
    bool lacks_a_value = false;
    for (const size_t column : std::span(part->columns).subspan(fields)) {
      add_field(columns[column], scratch[column], "", offset);
      lacks_a_value = lacks_a_value || rules_->readings[column] != Reading::kSkip;
    }
    short_rows.footnotes = lacks_a_value && fields == 1 ? short_rows.footnotes + 1 : 0;
    if (!lacks_a_value) return;
    if (short_rows.first.rows == 0) short_rows.first_fields = fields;
    add_use(short_rows.first, {&part->csv, offset, 1});
  }

  void add_field(PieceColumn& column, std::vector<double>& numbers, std::string_view field,
                 size_t offset) const {
    if (column.reading == Reading::kInfer) add_number(column, numbers, field);
    if (column.reading != Reading::kInfer && column.reading != Reading::kSkip)
      numbers.push_back(add_label(column, field, offset));
  }

  void add_number(PieceColumn& column, std::vector<double>& numbers, std::string_view field) const {
    const std::optional<double> number = std::ranges::count(rules_->missing, field) > 0
                                             ? kMissing
                                             : parse_number(field, rules_->decimal);
    if (number || spells_missing_number(field)) {
      numbers.push_back(number.value_or(kMissing));
      return;
    }
    column.saw_word = true;
    // With no earlier rows to read again, the piece can go straight on with text.
    column.reading = numbers.empty() ? Reading::kText : Reading::kSkip;
  }

  int32_t add_label(PieceColumn& column, std::string_view field, size_t offset) const {
    const int32_t code = column.labels.code_of(field);
    if (column.uses.size() < column.labels.labels().size())
      column.uses.push_back({&part->csv, offset, 0});
    ++column.uses[code].rows;
    return code;
  }

  Range bytes_;
  const CsvRules* rules_;
};

RawColumn join_pieces(std::vector<Piece>& pieces, size_t index, Reading reading) {
  RawColumn column;
  column.reading = reading;
  LabelPool labels;
  for (Piece& piece : pieces) {
    PieceColumn own = std::move(piece.columns[index]);
    Chunk& chunk = column.chunks.emplace_back(std::move(own.values));
    if (reading == Reading::kSkip || reading == Reading::kInfer) continue;
    std::vector<int32_t> recode;
    if (const CsvPart& part = *piece.part; part.csv.is_sheet()) {
      const auto field = std::ranges::find(part.columns, index) - part.columns.begin();
      for (LabelUse& use : own.uses) use.field = static_cast<uint32_t>(field);
    }
    for (const std::string& label : own.labels.labels()) {
      const LabelUse use = own.uses[recode.size()];
      recode.push_back(labels.code_of(label));
      column.uses.resize(labels.labels().size());
      add_use(column.uses[recode.back()], use);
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
  std::vector<int32_t> united;  // the new code for each of this worker's old ones
  for (size_t rank = 0; rank < packets.size(); ++rank) {
    const bool is_own = rank == collective_of(context)->rank;
    while (!packets[rank].is_empty()) {
      const int32_t code = labels.code_of(packets[rank].take_all<std::string>());
      const LabelUse place = is_own ? column.uses[united.size()] : LabelUse{};
      if (uses.size() < labels.labels().size())
        uses.push_back({place.file, place.first_offset, 0, place.field});
      uses[code].rows += packets[rank].take<size_t>();
      if (is_own) united.push_back(code);
    }
  }
  column.renumber(united);
  column.labels = std::move(labels).take();
  column.uses = std::move(uses);
}

std::vector<Piece> cut_pieces(const Context& context, std::span<const CsvPart> parts,
                              const CsvRules& rules) {
  size_t piece_bytes =
      rules.piece_bytes < kCsvPieceBytes
          ? rules.piece_bytes
          : std::max(rules.piece_bytes, rules.readings.size() * kPieceBytesPerColumn);
  const bool is_divided = rules.distribution == Distribution::kByPiece;
  if (is_divided) {
    const size_t fewest_pieces = 8 * collective_of(context)->size;
    piece_bytes = std::min(piece_bytes, parts.front().csv.text.size() / fewest_pieces + 1);
  }
  std::vector<Piece> pieces;
  for (const CsvPart& part : parts) {
    const std::vector<size_t> cuts = part.csv.cut(part.body, piece_bytes);
    for (size_t cut = 1; cut < cuts.size(); ++cut)
      pieces.emplace_back(part, Range{cuts[cut - 1], cuts[cut]}, rules);
  }
  if (!is_divided) return pieces;
  const Range own = own_part(context, pieces.size());
  return {pieces.data() + own.begin, pieces.data() + own.end};
}

}  // namespace

void RawColumn::renumber(const std::vector<int32_t>& new_codes) {
  for (Chunk& chunk : chunks) {
    std::vector<int32_t> recode = *chunk.recode;
    for (int32_t& code : recode) code = new_codes[code];
    chunk.recode = std::make_shared<const std::vector<int32_t>>(std::move(recode));
  }
}

void fail_row_width(const LabelUse& row, size_t fields, size_t wanted) {
  fail(
      "{}: the row has {}, but the first row has {}; mend it, or set --sep, --quote or --skip-rows",
      row.where(), count_of(fields, "field"), wanted);
}

void add_use(LabelUse& all, const LabelUse& more) {
  if (all.rows == 0) all = {more.file, more.first_offset, 0, more.field};
  all.rows += more.rows;
}

std::vector<size_t> row_offsets(const CsvPart& part, const CsvRules& rules,
                                std::span<const size_t> rows) {
  std::vector<size_t> offsets;
  RowFinder finder(part, {part.body, part.csv.text.size()}, rules);
  for (size_t row = 0; offsets.size() < rows.size() && finder.next(); ++row) {
    if (row == rows[offsets.size()]) offsets.push_back(finder.scanner.offset());
    finder.scanner.record();
  }
  return offsets;
}

RawTable read_columns(const Context& context, std::span<const CsvPart> parts,
                      const CsvRules& rules) {
  std::vector<Piece> pieces = cut_pieces(context, parts, rules);
  const Workers workers = readers_of(context, rules.distribution);
  size_t text_bytes = 0;
  for (const CsvPart& part : parts) text_bytes += part.csv.text.size();
  ChunkKeeper keeper(rules.memory, text_bytes);
  std::vector<Scratch> scratch(context.threads());
  for_each_task(context, pieces.size(), [&](size_t index, size_t thread) {
    pieces[index].parse(rules.readings, scratch[thread], keeper);
  });

  // A piece reads a column as numbers until it meets a word. If any did, all must read it as text.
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
  for_each_task(context, pieces.size(), [&](size_t index, size_t thread) {
    if (!std::ranges::equal(pieces[index].columns, settled, {}, &PieceColumn::reading))
      pieces[index].parse(settled, scratch[thread], keeper);
  });

  RawTable table;
  table.columns.resize(settled.size());
  table.rows = table.rows_before = std::vector<size_t>(parts.size());
  for (const Piece& piece : pieces) {
    table.rows[piece.part - parts.data()] += piece.rows;
    if (piece.rows > 0) table.last_row = {&piece.part->csv, piece.last_offset, 1};
    add_use(table.empty_rows, piece.empty_rows);
    add_use(table.comments, piece.comments);
    ShortRows& all = table.short_rows;
    const ShortRows& more = piece.short_rows;
    if (all.first.rows == 0) all.first_fields = more.first_fields;
    add_use(all.first, more.first);
    all.footnotes = more.footnotes + (more.footnotes == piece.rows ? all.footnotes : 0);
  }
  for_each_task(context, settled.size(), [&](size_t column, size_t) {
    table.columns[column] = join_pieces(pieces, column, settled[column]);
  });
  for (RawColumn& column : table.columns) {
    const bool has_labels =
        column.reading == Reading::kText || column.reading == Reading::kCategory;
    if (!workers.is_alone() && has_labels) unite_labels(context, column);
  }
  if (rules.distribution == Distribution::kByPiece) {
    const std::vector<size_t> rows = workers.pool(table.rows);
    for (size_t index = 0; index < collective_of(context)->rank * parts.size(); ++index)
      table.rows_before[index % parts.size()] += rows[index];
  }
  return table;
}

}  // namespace gradfold

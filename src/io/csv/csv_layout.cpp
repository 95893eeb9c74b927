#include "io/csv/csv_layout.h"

#include <algorithm>
#include <span>
#include <unordered_set>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "io/csv/csv_dialect.h"
#include "table/names.h"
#include "table/spellings.h"

namespace gradfold {
namespace {

constexpr int64_t kEarliestYear = 1000;

using Names = std::unordered_set<std::string_view>;

bool is_word(const std::string& field) { return !spells_missing_number(field) && !is_value(field); }

enum class Header { kNo, kMaybe, kYes };

// Whether the first record's numbers count up in even steps: from 0, as pandas names an array's
// columns, or as years do above columns whose numbers are not whole.
bool counts_up(std::span<const CsvRecord> records) {
  const std::vector<std::string>& first = records.front().fields;
  std::vector<int64_t> numbers;
  bool over_decimals = false;
  for (size_t column = 0; column < first.size(); ++column) {
    if (!is_value(first[column])) continue;
    const std::optional<int64_t> number = parse_integer(first[column]);
    if (!number || *number < 0) return false;
    numbers.push_back(*number);
    for (const CsvRecord& record : records.subspan(1)) {
      over_decimals =
          over_decimals || (column < record.fields.size() && is_value(record.fields[column]) &&
                            !parse_integer(record.fields[column]));
    }
  }
  if (numbers.size() < 3 || numbers[1] <= numbers[0]) return false;
  for (size_t index = 2; index < numbers.size(); ++index) {
    if (numbers[index] - numbers[index - 1] != numbers[1] - numbers[0]) return false;
  }
  const bool from_zero = numbers[0] == 0 && numbers[1] == 1;
  if (from_zero) return numbers.size() == records.front().filled();
  return over_decimals && numbers[0] >= kEarliestYear;
}

// Whether the record holds every expected name, and some of those are not positions of columns.
bool holds_expected_numbers(const CsvRecord& first, const Names& expected) {
  const Names present(first.fields.begin(), first.fields.end());
  const auto is_no_position = [&](std::string_view name) {
    const int64_t position = parse_integer(name).value_or(-1);
    return !name.empty() && (position < 0 || std::cmp_greater(position, first.fields.size()));
  };
  return std::ranges::all_of(expected, [&](auto name) { return present.contains(name); }) &&
         std::ranges::any_of(expected, is_no_position);
}

Header judge_first(std::span<const CsvRecord> records, const Names& expected) {
  const std::vector<std::string>& first = records.front().fields;
  bool repeats = false;
  for (size_t column = 0, extent = records.front().extent(); column < extent; ++column) {
    const std::string& name = first[column];
    if (!is_word(name)) continue;
    size_t values = 0;
    size_t words = 0;
    for (const CsvRecord& record : records.subspan(1)) {
      if (column >= record.fields.size()) continue;
      repeats = repeats || record.fields[column] == name;
      values += is_value(record.fields[column]) ? 1 : 0;
      words += is_word(record.fields[column]) ? 1 : 0;
    }
    if (expected.contains(name) || (values > 0 && words == 0)) return Header::kYes;
  }
  if (counts_up(records) || holds_expected_numbers(records.front(), expected)) return Header::kYes;
  const bool mostly_empty =
      2 * records.front().filled() < std::ranges::max(records, {}, &CsvRecord::extent).extent();
  return repeats || mostly_empty || std::any_of(first.begin(), first.end(), is_value)
             ? Header::kNo
             : Header::kMaybe;
}

// How many of the first records are a title or the like: much emptier than the table, or of
// another width.
size_t count_titles(std::span<const CsvRecord> records, const Names& expected, bool has_header) {
  const size_t width = usual_width(records).fields;
  size_t fullest = 0;
  size_t extent = 0;
  for (const CsvRecord& record : records) {
    if (record.fields.size() != width) continue;
    fullest = std::max(fullest, record.filled());
    extent = std::max(extent, record.extent());
  }
  const auto is_title = [&](const CsvRecord& record) {
    const size_t filled = record.filled();
    const auto is_expected = [&](const std::string& field) {
      return !field.empty() && expected.contains(field);
    };
    if (filled > 1 && std::any_of(record.fields.begin(), record.fields.end(), is_expected))
      return false;
    if (record.fields.size() < extent || record.extent() > width) return true;
    // pandas leaves the name of its index empty.
    return filled == 0 ||
           (2 * filled <= fullest && !(record.fields.front().empty() && filled + 1 == fullest));
  };
  const size_t titles =
      std::find_if_not(records.begin(), records.end(), is_title) - records.begin();
  if (titles == 0 || titles == records.size()) return 0;
  const auto all_are = [&](auto test) { return std::ranges::all_of(records.first(titles), test); };
  const Header next = judge_first(records.subspan(titles), expected);
  const bool remarks = all_are([](const CsvRecord& record) {
    return record.filled() == 0 || (record.extent() == 1 && is_word(record.fields[0]));
  });
  // Above rows of data, a lone word with its separators may be a row too.
  const bool unpadded = all_are([](const CsvRecord& record) { return record.fields.size() == 1; });
  return next == Header::kYes || (remarks && (next == Header::kMaybe || has_header || unpadded))
             ? titles
             : 0;
}

// The lines above the table that look like comments. The `last` of them may be the header.
struct Preamble {
  Preamble(const CsvText& csv, size_t start) : end(start) {
    CsvText prose = csv;
    prose.dialect.comments.fields = 0;
    CsvText plain = csv;
    plain.dialect.comments = {};
    for (CsvScanner scanner(prose, start, csv.text.size());; end = scanner.offset()) {
      scanner.skip_blank_lines();
      const size_t line = scanner.offset();
      if (scanner.done() || !scanner.skip_comment()) return;
      plain.text = csv.text.substr(0, scanner.offset());
      const std::vector<CsvRecord> record = first_records(plain, line);
      const bool has_values = !record.empty() && std::ranges::any_of(record[0].fields, is_value);
      if (has_values && !csv.is_comment(line)) return;
      last = record.empty() || has_values ? std::nullopt : std::optional(record.front());
    }
  }

  size_t end;
  std::optional<CsvRecord> last;
};

// NumPy writes its header as a comment.
bool names_the_columns(const CsvRecord& comment, std::span<const CsvRecord> records,
                       const ExpectedColumns& expected, const Names& names) {
  if (comment.fields.size() != usual_width(records).fields) return false;
  const Header below = judge_first(records, names);
  const auto matches = match_names(expected.names, comment.fields);
  return below == Header::kNo ||
         (below == Header::kMaybe &&
          std::ranges::any_of(matches, [](const auto& match) { return match.has_value(); }));
}

// A column with no name gets its position, or pandas' name for it if another column has that.
void name_blanks(CsvLayout& layout) {
  const std::unordered_set<std::string> taken(layout.names.begin(), layout.names.end());
  for (size_t column = 0; column < layout.names.size(); ++column) {
    std::string& name = layout.names[column];
    if (layout.has_header && !name.empty()) continue;
    name = std::to_string(column);
    if (!layout.has_header) continue;
    if (taken.contains(name)) name.insert(0, "Unnamed: ");
    layout.unnamed.push_back(column);
  }
}

}  // namespace

CsvLayout detect_layout(const Context& context, CsvText csv, ReadingSpec options,
                        const ExpectedColumns& expected) {
  // Under the header of a model's only feature, commas are part of its numbers.
  const std::string_view first_line = csv.text.substr(0, csv.text.find_first_of("\r\n"));
  const bool is_one_column = expected.fewest == 1 && first_line == expected.names.front();
  if (is_one_column) options.sep.set_if_unset("tab");
  const size_t skipped = detect_dialect(context, csv, options);
  const Preamble preamble(csv, skipped);
  const size_t start = preamble.end;
  const std::vector<CsvRecord> sample = first_records(csv, start);
  if (sample.empty()) {
    widest_record(csv, start, 1);  // throws if the first record is malformed
    fail("{} is empty", csv.path);
  }
  const Names names(expected.names.begin(), expected.names.end());
  const HasHeader header = options.header;
  const size_t titles =
      options.skip_rows.is_set() ? 0 : count_titles(sample, names, header == HasHeader::kYes);
  const std::span<const CsvRecord> records = std::span(sample).subspan(titles);
  CsvLayout layout{csv, records.front().offset, records.front().offset};
  if (titles > 0) {
    note(context,
         fmt::format(
             "{}: the table starts here, so the lines above are skipped (--skip-rows overrides)",
             csv.where(layout.start)));
  }
  layout.has_header =
      header == HasHeader::kAuto
          ? judge_first(records, names) >= (expected.continues ? Header::kYes : Header::kMaybe)
          : header == HasHeader::kYes;
  if (preamble.last && titles == 0 && header != HasHeader::kNo &&
      names_the_columns(*preamble.last, records, expected, names)) {
    layout.start = preamble.last->offset;
    layout.has_header = true;
  }
  CsvScanner scanner(csv, layout.start, csv.text.size());
  layout.names = scanner.record();
  if (layout.has_header) layout.body = scanner.offset();

  const size_t fields = layout.names.size();
  layout.most_fields = std::max(fields, usual_width(records.subspan(1)).fields);
  layout.names.resize(std::clamp(
      std::max(widest_record(csv, layout.body, fields),
               layout.has_header ? CsvRecord{0, layout.names}.extent() : expected.fewest),
      size_t{1}, fields));
  name_blanks(layout);
  if (!layout.has_header && header == HasHeader::kAuto && !expected.continues) {
    note(context,
         fmt::format("{} has no header, so its columns are named 0 to {} (--header yes overrides)",
                     csv.path, layout.names.size() - 1));
  }
  return layout;
}

}  // namespace gradfold

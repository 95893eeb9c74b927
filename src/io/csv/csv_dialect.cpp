#include "io/csv/csv_dialect.h"

#include <map>
#include <set>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "core/unicode.h"
#include "table/dates.h"
#include "table/spellings.h"

namespace gradfold {
namespace {

constexpr size_t kSampleRecords = 100;
constexpr size_t kSampleFields = size_t{1} << 21;

char single_character(const std::string& text, std::string_view name) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text.size() != 1 || text == "\n" || text == "\r" || !is_ascii(text)) {
    fail_usage("{} must be one character; got {}", name, quote(text));
  }
  return text.front();
}

char steadiest_separator(CsvText csv, size_t start) {
  char best = ',';
  size_t most_steady = 0;
  // A tie goes to the separator least likely to occur within a field.
  for (const char separator : {'\t', ';', '|', ','}) {
    csv.dialect.separator = separator;
    std::vector<CsvRecord> records = first_records(csv, start);
    if (records.size() < 2)
      records = first_records({csv.path, csv.text, {separator, csv.dialect.quote, true}}, start);
    // Tab-separated text often has quotes that enclose nothing.
    if (separator == '\t' && records.size() < 2)
      records = first_records({csv.path, csv.text, {separator, '\0'}}, start);
    const size_t steady = usual_width(records).records;
    if (steady > most_steady) {
      most_steady = steady;
      best = separator;
    }
  }
  return best;
}

// Whether the quotes do not pair up, while all lines that are not blank have equally many tabs.
bool has_stray_quotes(const CsvText& csv, size_t start) {
  const std::string_view text = csv.text.substr(start);
  if (csv.find_quote(start) == std::string_view::npos) return false;
  try {
    widest_record(csv, start, SIZE_MAX);
    return false;
  } catch (const BadQuote&) {
    std::set<ptrdiff_t> counts;
    for (size_t at = 0, end = 0; at < text.size(); at = end + 1) {
      end = std::min(text.find_first_of("\r\n", at), text.size());
      if (end > at) counts.insert(std::count(text.begin() + at, text.begin() + end, '\t'));
    }
    return counts.size() == 1;
  }
}

// Whether every quote is closed, and no record is wider than the first ones.
bool reads_evenly(const CsvText& csv, size_t start) {
  const std::vector<CsvRecord> sample = first_records(csv, start);
  if (sample.empty()) return false;
  const size_t width = std::max(usual_width(sample).fields, sample.front().fields.size());
  try {
    return widest_record(csv, start, SIZE_MAX) <= width;
  } catch (const BadQuote&) {
    return false;
  }
}

// A backslash before a quote may also just end a field, as in "C:\data\".
bool escapes_with_backslashes(CsvText csv, size_t start) {
  constexpr size_t kAbsent = std::string_view::npos;
  const char quote = csv.dialect.quote;
  if (csv.find_quote(start) == kAbsent) return false;
  bool any = false;
  bool within_a_field = false;
  for (size_t at = csv.find('\\', start); at != kAbsent && !within_a_field;
       at = csv.find('\\', at + 1)) {
    const std::string_view next = csv.text.substr(at + 1, 2);
    if (!next.starts_with(quote)) continue;
    any = true;
    within_a_field = next.size() == 2 && next[1] != quote && next[1] != csv.dialect.separator &&
                     next[1] != '\r' && next[1] != '\n';
  }
  if (!any || (!within_a_field && reads_evenly(csv, start))) return false;
  csv.dialect.has_escapes = true;
  return reads_evenly(csv, start);
}

// Records what the rows look like, so that comments can be told from rows that start with #.
void describe_rows(CsvText& csv, size_t start) {
  const std::vector<CsvRecord> sample = first_records(csv, start);
  const auto count = [&](auto test) {
    return std::ranges::count_if(sample, [&](const CsvRecord& row) { return test(row.fields[0]); });
  };
  Comments& comments = csv.dialect.comments;
  const auto is_marked = [&](const std::string& field) { return field.starts_with(comments.mark); };
  comments.fields = usual_width(sample).fields;
  comments.start_with_values =
      count(is_value) > 0 &&
      2 * count(is_value) >= std::ssize(sample) - count(is_marked) - count(spells_missing);
  comments.all_have_values =
      sample.size() > 1 && std::all_of(sample.begin() + 1, sample.end(), [](const CsvRecord& row) {
        return std::ranges::any_of(row.fields, is_value);
      });
  // If every line looks like a comment, they are rows after all.
  if (sample.empty() && !comments.is_sure) comments.mark = 0;
}

// A sheet's dialect is known, and the lines to skip are its rows.
size_t start_of_sheet(CsvText& csv, int64_t skipped_rows) {
  csv.dialect = {.separator = ';'};
  CsvScanner scanner(csv, 0, csv.text.size());
  for (; skipped_rows > 0 && !scanner.done(); --skipped_rows) scanner.record();
  return scanner.offset();
}

}  // namespace

std::vector<CsvRecord> first_records(const CsvText& csv, size_t start) {
  std::vector<CsvRecord> records;
  CsvScanner scanner(csv, start, csv.text.size());
  try {
    for (size_t fields = 0; records.size() < kSampleRecords && fields < kSampleFields;
         fields += records.back().fields.size()) {
      if (!scanner.find_record()) break;
      records.push_back({scanner.offset(), scanner.record()});
    }
  } catch (const BadQuote&) {
    return records;
  }
  return records;
}

UsualWidth usual_width(std::span<const CsvRecord> records) {
  std::map<size_t, size_t> counts;
  UsualWidth usual;
  for (const CsvRecord& record : records) {
    const size_t fields = record.fields.size();
    if (fields > 1 && ++counts[fields] > usual.records) usual = {fields, counts[fields]};
  }
  return usual;
}

size_t widest_record(const CsvText& csv, size_t start, size_t most) {
  size_t widest = 0;
  for (CsvScanner scanner(csv, start, csv.text.size()); widest < most && scanner.find_record();) {
    bool last = false;
    for (size_t fields = 1; !last; ++fields) {
      if (!scanner.field(last).empty()) widest = std::max(widest, fields);
    }
  }
  return std::min(widest, most);
}

bool is_value(const std::string& field) {
  const auto is_amount = [&](char decimal) {
    const std::optional<Amount> amount = parse_amount(field, decimal);
    return amount && (amount->unit.empty() || is_currency(amount->unit) ||
                      amount->unit == "%");  // not "2020 sales"
  };
  return !spells_missing(field) &&
         (is_amount('.') || is_amount(',') || parse_timestamp(field, DateOrder::kDayFirst) ||
          parse_timestamp(field, DateOrder::kMonthFirst));
}

size_t detect_dialect(const Context& context, CsvText& csv, const ReadingSpec& options) {
  if (csv.is_sheet()) return start_of_sheet(csv, options.skip_rows);
  csv.dialect.quote = *options.quote == "none" ? '\0' : single_character(options.quote, "quote");
  if (*options.comment != "none") {
    const bool is_sure = options.comment.is_set();
    csv.dialect.comments = {is_sure ? single_character(options.comment, "comment") : '#', is_sure};
  }
  size_t start = 0;
  for (int64_t line = options.skip_rows; line > 0 && start < csv.text.size(); --line)
    start = csv.next_line(start);
  // Excel takes its separator from a first line such as "sep=;".
  const std::string_view line = csv.text.substr(0, csv.text.find_first_of("\r\n"));
  const size_t quotes = line.starts_with('"') ? 1 : 0;
  const bool declared = line.size() == 5 + 2 * quotes && line.substr(quotes, 4) == "sep=";
  if (declared) start = std::max(start, csv.next_line(0));
  csv.dialect.separator = options.sep.is_set() ? single_character(options.sep, "sep")
                          : declared           ? line[4 + quotes]
                                               : steadiest_separator(csv, start);
  if (csv.dialect.separator == csv.dialect.quote)
    fail_usage("the separator and the quote are the same; set --sep or --quote");
  if (csv.dialect.separator == csv.dialect.comments.mark) csv.dialect.comments = {};
  csv.first_quote = csv.find_quote(0);
  csv.dialect.has_escapes = escapes_with_backslashes(csv, start);
  describe_rows(csv, start);
  if (csv.dialect.separator == '\t' && !options.quote.is_set() && has_stray_quotes(csv, start)) {
    note(context, fmt::format("{} has quotes that enclose no field, so all are read as plain text "
                              "(--quote overrides)",
                              csv.path));
    csv.dialect.quote = '\0';
  }
  return start;
}

}  // namespace gradfold

#include "io/csv/decimal_mark.h"

#include <algorithm>
#include <optional>

#include "core/fail.h"
#include "core/text.h"
#include "table/spellings.h"

namespace gradfold {
namespace {

constexpr size_t kRecordsBetweenVerdicts = 1000;

struct Sighting {
  size_t column = 0;
  std::string text;
  LabelUse place;
};

struct Tally {
  size_t numbers = 0;
  size_t words = 0;
  std::optional<Sighting> point;  // the first field whose decimal mark must be a point
  std::optional<Sighting> comma;
  std::optional<Sighting> either;  // the first field with a comma that reads both ways
  // The first field like 1.200 in a column that also has one like 950. Its point likely marks
  // thousands, since few columns have three decimals in some rows and none in others.
  std::optional<Sighting> grouped;
  std::optional<Sighting> three_digits;
  bool has_plain_hundreds = false;

  void add(std::string_view field, size_t column, LabelUse place) {
    if (spells_missing_number(field)) return;
    const bool by_point = parse_amount(field, '.').has_value();
    const bool by_comma = field.find_first_of(".,") == std::string_view::npos
                              ? by_point
                              : parse_amount(field, ',').has_value();
    ++(by_point || by_comma ? numbers : words);
    if (by_point && by_comma && !grouped && field.find(',') == std::string_view::npos) {
      if (!three_digits && field.find('.') != std::string_view::npos)
        three_digits = {column, std::string(field), place};
      has_plain_hundreds =
          has_plain_hundreds || (field.size() == 3 && std::ranges::all_of(field, is_digit));
      if (has_plain_hundreds) grouped = three_digits;
    }
    if (by_point == by_comma && !(by_point && field.find(',') != std::string_view::npos)) return;
    std::optional<Sighting>& first = by_point == by_comma ? either : by_point ? point : comma;
    if (!first) first = {column, std::string(field), place};
  }
};

// The first sighting of that kind, in a column where over four fifths of the fields are numbers.
const Sighting* first_of(const std::vector<Tally>& tallies, std::optional<Sighting> Tally::*kind) {
  for (const Tally& tally : tallies) {
    if (const std::optional<Sighting>& seen = tally.*kind; seen && tally.numbers > 4 * tally.words)
      return &*seen;
  }
  return nullptr;
}

bool may_have_comma_in_a_field(const CsvLayout& layout) {
  const CsvText& csv = layout.csv;
  const size_t sign =
      csv.dialect.separator == ',' ? csv.find_quote(layout.body) : csv.find(',', layout.body);
  return sign != std::string_view::npos;
}

}  // namespace

char detect_decimal_mark(std::span<const CsvPart> parts, const std::vector<std::string>& names,
                         const std::vector<Reading>& readings, const Workers& workers, char usual) {
  std::vector<Tally> tallies(names.size());
  const auto has_verdict = [&] {
    return first_of(tallies, &Tally::point) != nullptr ||
           first_of(tallies, &Tally::comma) != nullptr;
  };
  // Past the first records, only files that may hold a comma can change the answer.
  for (const CsvPart& part : parts) {
    CsvScanner scanner(part.csv, part.body, part.csv.text.size());
    for (size_t records = 1; scanner.find_record(); ++records) {
      const size_t offset = scanner.offset();
      bool last = false;
      for (size_t index = 0; !last; ++index) {
        const bool is_typed = part.csv.is_sheet() && part.csv.text[scanner.offset()] != '"';
        std::string_view field = scanner.field(last);
        // A sheet's true numbers tell nothing of the mark in those that it stores as text.
        if (is_typed && !field.empty()) field = "0";
        if (index >= part.columns.size() || readings[part.columns[index]] != Reading::kInfer)
          continue;
        Tally& tally = tallies[part.columns[index]];
        if (records <= kRecordsBetweenVerdicts ||
            field.find_first_of(".,") != std::string_view::npos)
          tally.add(field, part.columns[index],
                    {&part.csv, offset, 1, static_cast<uint32_t>(index)});
      }
      if (records % kRecordsBetweenVerdicts == 0 && has_verdict()) break;
      if (records == kRecordsBetweenVerdicts && !may_have_comma_in_a_field(part)) break;
    }
    if (has_verdict()) break;
  }
  const Sighting* point = first_of(tallies, &Tally::point);
  const Sighting* comma = first_of(tallies, &Tally::comma);
  const auto describe = [&](const Sighting& seen) {
    return fmt::format("{}: column {} has {}", seen.place.where(), quote(names[seen.column]),
                       quote(seen.text));
  };
  if (point != nullptr && comma != nullptr) {
    fail(
        "{}, with a decimal comma, but {}; mend one, or pass its column to --categorical or --drop",
        describe(*comma), describe(*point));
  }
  for (const char mark : workers.pool<char>({comma != nullptr   ? ','
                                             : point != nullptr ? '.'
                                                                : '\0'})) {
    if (mark != 0) return mark;
  }
  if (usual != 0) return usual;
  if (const Sighting* either = first_of(tallies, &Tally::either)) {
    fail(
        "{}, whose comma may mark decimals or thousands; pass --decimal , for decimals or "
        "--decimal . for thousands",
        describe(*either));
  }
  if (const Sighting* grouped = first_of(tallies, &Tally::grouped)) {
    fail(
        "{}, whose point may mark thousands or decimals; pass --decimal , for thousands or "
        "--decimal . for decimals",
        describe(*grouped));
  }
  return '.';
}

}  // namespace gradfold

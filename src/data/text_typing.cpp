#include "data/text_typing.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/spellings.h"

namespace gradfold {
namespace {

constexpr size_t kChunkRows = 8192;
constexpr size_t kFewWords = 3;
// Smaller numbers among dates are a spreadsheet's days or digits like 20240131, and not seconds.
constexpr double kFewestSeconds = 1e8;

using Parse = std::function<std::optional<double>(const std::string& label)>;

// A column's labels, read one way.
struct Attempt {
  // Gives up once half of the rows have failed.
  Attempt(const RawColumn& column, const Parse& parse) {
    size_t all_rows = 0;
    for (const LabelUse& use : column.uses) all_rows += use.rows;
    for (size_t code = 0; code < column.labels.size() && 2 * failed_rows <= all_rows; ++code) {
      const std::string& label = column.labels[code];
      const bool missing = spells_missing_number(label);
      const std::optional<double> value = missing ? kMissing : parse(label);
      values.push_back(value.value_or(kMissing));
      if (!missing) (value ? read_rows : failed_rows) += column.uses[code].rows;
      if (!value && failed_labels++ == 0) culprit = code;
    }
  }

  bool is_whole() const { return failed_labels == 0; }
  bool is_mostly_read() const { return read_rows > failed_rows; }

  std::vector<double> values;  // by label
  size_t read_rows = 0;
  size_t failed_rows = 0;
  size_t failed_labels = 0;
  size_t culprit = 0;  // the first label that failed
};

Attempt as_dates(const RawColumn& column, DateOrder order, bool takes_seconds = false) {
  return {column, [&](const std::string& label) {
            const std::optional<double> seconds =
                takes_seconds ? parse_number(label) : std::nullopt;
            return seconds && std::fabs(*seconds) >= kFewestSeconds ? seconds
                                                                    : parse_timestamp(label, order);
          }};
}

// The order that a column's dates prove, if they do.
DateOrder proven_order(const RawColumn& column) {
  if (column.reading != Reading::kText || as_dates(column, DateOrder::kUnknown).is_whole())
    return DateOrder::kUnknown;
  const Attempt day_first = as_dates(column, DateOrder::kDayFirst);
  const Attempt month_first = as_dates(column, DateOrder::kMonthFirst);
  if (day_first.read_rows == month_first.read_rows ||
      !(day_first.is_mostly_read() || month_first.is_mostly_read()))
    return DateOrder::kUnknown;
  return day_first.read_rows > month_first.read_rows ? DateOrder::kDayFirst
                                                     : DateOrder::kMonthFirst;
}

class Typing {
 public:
  Typing(const std::string& name, RawColumn column, Spelling spelling, ChunkKeeper& keeper)
      : name_(name), raw_(std::move(column)), spelling_(spelling), keeper_(keeper) {}

  Column settle(std::optional<FieldType> wanted) {
    if (raw_.reading != Reading::kText) {
      const bool numbers = raw_.reading == Reading::kInfer || raw_.reading == Reading::kSkip;
      return unchanged(numbers ? ColumnType::kNumber : ColumnType::kCategory);
    }
    if (wanted == FieldType::kTimestamp) return required(read_dates(true), ColumnType::kTimestamp);
    const Attempt numbers = read_numbers(wanted);
    if (numbers.is_whole() && numbers.read_rows > 0) return required(numbers, ColumnType::kNumber);
    if (wanted)
      return wanted == FieldType::kCategory ? unchanged(ColumnType::kText)
                                            : required(numbers, ColumnType::kNumber);
    const Attempt dates = read_dates(false);
    if (dates.is_whole() && dates.read_rows > 0) return required(dates, ColumnType::kTimestamp);
    if (numbers.is_mostly_read()) judge_strays(numbers, ColumnType::kNumber);
    if (dates.is_mostly_read()) judge_strays(dates, ColumnType::kTimestamp);
    return unchanged(ColumnType::kText);
  }

  std::string remark;  // for the user

 private:
  // A column has one unit. Only a currency's sign may be left off some of its numbers.
  bool fits_unit(const Amount& amount) {
    if (unit_.empty()) unit_ = amount.unit;
    const bool bare = amount.unit.empty() && amount.value != 0;
    saw_bare_ = saw_bare_ || bare;
    if (amount.unit.empty() && !bare) return true;
    return (bare || amount.unit == unit_) && (unit_.empty() || !saw_bare_ || is_currency(unit_));
  }

  // A model's number may come as a boolean too.
  Attempt read_numbers(std::optional<FieldType> wanted) {
    return {raw_, [&](const std::string& label) -> std::optional<double> {
              const std::optional<Amount> amount = parse_amount(label, spelling_.decimal);
              if (amount) return fits_unit(*amount) ? std::optional(amount->value) : std::nullopt;
              if (wanted == FieldType::kBoolean) return parse_answer(label);
              return wanted == FieldType::kNumber ? parse_boolean(label) : std::nullopt;
            }};
  }

  Attempt read_dates(bool takes_seconds) const {
    Attempt dates = as_dates(raw_, spelling_.order, takes_seconds);
    if (dates.is_whole() || spelling_.order != DateOrder::kUnknown) return dates;
    dates = as_dates(raw_, DateOrder::kDayFirst, takes_seconds);
    const Attempt other = as_dates(raw_, DateOrder::kMonthFirst, takes_seconds);
    for (size_t code = 0; dates.is_whole() && other.is_whole() && code < dates.values.size();
         ++code) {
      if (std::isnan(dates.values[code]) || dates.values[code] == other.values[code]) continue;
      fail(
          "{}: column {} has {}, and no date there tells the day from the month; pass --date-order "
          "dmy or --date-order mdy",
          raw_.uses[code].where(), quote(name_), quote(raw_.labels[code]));
    }
    return dates;
  }

  std::string describe(const Attempt& attempt, ColumnType type) const {
    return fmt::format("{}: column {} holds {}, but {} is not one that can be read",
                       raw_.uses[attempt.culprit].where(), quote(name_),
                       type == ColumnType::kNumber ? "numbers" : "dates",
                       quote(raw_.labels[attempt.culprit]));
  }

  // A few stray words are mistakes. Many are a column of codes.
  void judge_strays(const Attempt& attempt, ColumnType type) {
    if (attempt.failed_labels <= kFewWords || attempt.failed_rows * 50 <= attempt.read_rows) {
      fail(
          "{}; mend it, list it in --na if it means missing, or pass the column to --categorical "
          "or --drop{}",
          describe(attempt, type), other_way(attempt));
    }
    remark = fmt::format(
        "{}, nor are {} others, so the column is read as categories (--na and --categorical settle "
        "it)",
        describe(attempt, type), attempt.failed_labels - 1);
  }

  const char* other_way(const Attempt& attempt) const {
    const bool other_mark =
        parse_amount(raw_.labels[attempt.culprit], spelling_.decimal == '.' ? ',' : '.') &&
        !parse_amount(raw_.labels[attempt.culprit], spelling_.decimal);
    return other_mark ? "; --decimal sets the decimal mark" : "";
  }

  Column unchanged(ColumnType type) {
    return {name_, type, std::move(raw_.chunks), std::move(raw_.labels)};
  }

  Column required(const Attempt& attempt, ColumnType type) {
    if (!attempt.is_whole())
      fail("{}; mend it, or list it in --na if it means missing{}", describe(attempt, type),
           other_way(attempt));
    if (type == ColumnType::kNumber && !unit_.empty()) {
      remark =
          fmt::format("column {} is read as numbers, {} (--categorical overrides)", quote(name_),
                      unit_ == "%" ? "with 100% as 1" : "without the " + quote(unit_));
    }
    std::vector<Chunk> chunks;
    const Column codes = unchanged(ColumnType::kText);
    std::vector<double> values;
    for (size_t first = 0; first < codes.rows(); first += values.size()) {
      values.resize(std::min(kChunkRows, codes.rows() - first));
      codes.read(first, values);
      for (double& value : values)
        value = std::isnan(value) ? value : attempt.values[static_cast<size_t>(value)];
      chunks.push_back(keeper_.keep(values));
    }
    return {name_, type, std::move(chunks)};
  }

  const std::string& name_;
  RawColumn raw_;
  Spelling spelling_;
  ChunkKeeper& keeper_;
  std::string unit_;
  bool saw_bare_ = false;
};

}  // namespace

std::vector<Column> settle_types(const Context& context, const std::vector<std::string>& names,
                                 std::vector<RawColumn> columns,
                                 const std::vector<std::optional<FieldType>>& wanted,
                                 Spelling spelling, ChunkKeeper& keeper) {
  // A column whose dates read both ways follows the others, if they agree.
  std::vector<DateOrder> orders(columns.size(), spelling.order);
  if (spelling.order == DateOrder::kUnknown) {
    for_each_task(context, columns.size(),
                  [&](size_t column, size_t) { orders[column] = proven_order(columns[column]); });
    const auto some_are = [&](DateOrder order) { return std::ranges::count(orders, order) > 0; };
    if (some_are(DateOrder::kDayFirst) != some_are(DateOrder::kMonthFirst)) {
      const DateOrder common =
          some_are(DateOrder::kDayFirst) ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
      for (size_t column = 0; column < columns.size(); ++column) {
        if (!as_dates(columns[column], DateOrder::kUnknown).is_whole()) orders[column] = common;
      }
    }
  }
  std::vector<std::string> remarks(columns.size());
  std::vector<Column> settled = make_columns(context, columns.size(), [&](size_t column) {
    Typing typing(names[column], std::move(columns[column]), {spelling.decimal, orders[column]},
                  keeper);
    Column result = typing.settle(wanted[column]);
    remarks[column] = typing.remark;
    return result;
  });
  for (const std::string& remark : remarks) {
    if (!remark.empty() && is_first_worker(context)) note(context, remark);
  }
  return settled;
}

}  // namespace gradfold

#include "io/csv/text_typing.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <functional>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "core/unicode.h"
#include "table/label_matcher.h"
#include "table/spellings.h"

namespace gradfold {
namespace {

constexpr size_t kChunkRows = 8192;
constexpr size_t kFewWords = 3;
// Smaller numbers among dates are a spreadsheet's days or digits like 20240131, and not seconds.
constexpr double kFewestSeconds = 1e8;

using Parse = std::function<std::optional<double>(const std::string& label)>;

// The result of parsing all of a column's labels as one type.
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

// The order of day and month that the column's dates prove, or kUnknown.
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

// Whether the label is another date when its day and month are swapped.
bool depends_on_order(const std::string& label) {
  const bool starts_with_year = label.size() > 2 && is_digit(label[1]) && is_digit(label[2]);
  return !starts_with_year && parse_timestamp(label, DateOrder::kDayFirst) !=
                                  parse_timestamp(label, DateOrder::kMonthFirst);
}

std::optional<__int128_t> parse_long_integer(std::string_view text) {
  if (const std::optional<int64_t> number = parse_integer(text)) return *number;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

class Typing {
 public:
  Typing(const std::string& name, RawColumn column, const ColumnPlan& plan, Notation spelling,
         ChunkKeeper& keeper)
      : name_(name),
        raw_(std::move(column)),
        plan_(plan),
        spelling_(std::move(spelling)),
        keeper_(keeper) {
    noted_.missing = spelling_.missing;
    if (plan.field != nullptr && plan.field->notation && !plan.is_target)
      trained_unit_ = plan.field->notation->unit;
  }

  Column settle() {
    if (!spelling_.encoding.empty() &&
        !(is_ascii(name_) && std::ranges::all_of(raw_.labels, is_ascii)))
      noted_.encoding = spelling_.encoding;
    Column column = settle_type();
    if (column.type() == ColumnType::kNumber && spelling_.decimal == ',') noted_.decimal = ',';
    if (noted_ != Notation()) column.traits.notation = std::make_shared<const Notation>(noted_);
    if (plan_.is_unnamed) column.traits.origin = ColumnTraits::Origin::kUnnamed;
    return column;
  }

  std::string remark;  // a note for the user on how the column was read, or ""

 private:
  Column settle_type() {
    const std::optional<FieldType> wanted = plan_.wanted;
    if (raw_.reading != Reading::kText) {
      const bool numbers = raw_.reading == Reading::kInfer || raw_.reading == Reading::kSkip;
      return unchanged(numbers ? ColumnType::kNumber : ColumnType::kCategory);
    }
    if (wanted == FieldType::kTimestamp) return required(read_dates(true), ColumnType::kTimestamp);
    const Attempt numbers = read_numbers(wanted);
    if (numbers.is_whole() && numbers.read_rows > 0) {
      return std::ranges::any_of(raw_.labels, is_long_integer)
                 ? exact_integers(numbers)
                 : required(numbers, ColumnType::kNumber);
    }
    if (wanted)
      return wanted == FieldType::kCategory ? unchanged(ColumnType::kText)
                                            : required(numbers, ColumnType::kNumber);
    const Attempt dates = read_dates(false);
    if (dates.is_whole() && dates.read_rows > 0) return required(dates, ColumnType::kTimestamp);
    if (numbers.is_mostly_read()) judge_strays(numbers, ColumnType::kNumber);
    if (dates.is_mostly_read()) judge_strays(dates, ColumnType::kTimestamp);
    return unchanged(ColumnType::kText);
  }

  // Stores the numbers as 64-bit integers. If they do not fit, they stay text in a column that must
  // keep its digits, and become doubles in any other.
  Column exact_integers(const Attempt& numbers) {
    std::vector<std::optional<__int128_t>> by_label;
    bool fit = true;
    for (const std::string& label : raw_.labels) {
      by_label.push_back(parse_long_integer(label));
      fit = fit && (by_label.back() || spells_missing_number(label));
    }
    if (!fit || !integer_chunk(by_label))
      return plan_.keeps_digits ? unchanged(ColumnType::kText)
                                : required(numbers, ColumnType::kNumber);
    const Column text = unchanged(ColumnType::kText);
    std::vector<double> codes(text.rows());
    text.read(0, codes);
    std::vector<std::optional<__int128_t>> values;
    values.reserve(codes.size());
    for (const double code : codes)
      values.push_back(std::isnan(code) ? std::nullopt : by_label[static_cast<size_t>(code)]);
    return {name_, ColumnType::kNumber, {integer_chunk(values).value()}};
  }

  // A column has one unit. Only a currency's sign may be left off some of its numbers.
  bool shares_unit(const Amount& amount) {
    if (!trained_unit_.empty()) return fits_unit(trained_unit_, amount.unit, amount.value);
    if (unit_.empty()) unit_ = amount.unit;
    const bool bare = amount.unit.empty() && amount.value != 0;
    saw_bare_ = saw_bare_ || bare;
    if (amount.unit.empty() && !bare) return true;
    return (bare || amount.unit == unit_) && (unit_.empty() || !saw_bare_ || is_currency(unit_));
  }

  // Where a model wants numbers or booleans, words such as "true" are read too.
  Attempt read_numbers(std::optional<FieldType> wanted) {
    return {raw_, [&](const std::string& label) -> std::optional<double> {
              const std::optional<Amount> amount = parse_amount(label, spelling_.decimal);
              if (amount) return shares_unit(*amount) ? std::optional(amount->value) : std::nullopt;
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

  std::string other_way(const Attempt& attempt) const {
    const std::string& label = raw_.labels[attempt.culprit];
    if (!trained_unit_.empty() && parse_amount(label, spelling_.decimal))
      return fmt::format("; the model was trained on numbers in {}", quote(trained_unit_));
    if (label.starts_with('#')) return "; --comment '#' skips the lines that start so";
    if (spelling_.order != DateOrder::kUnknown && depends_on_order(label)) {
      return fmt::format("; these dates have their {} first, unless --date-order says otherwise",
                         spelling_.order == DateOrder::kDayFirst ? "day" : "month");
    }
    const bool other_mark = parse_amount(label, spelling_.decimal == '.' ? ',' : '.') &&
                            !parse_amount(label, spelling_.decimal);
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
    remember_notation(type);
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

  void remember_notation(ColumnType type) {
    if (type == ColumnType::kTimestamp) {
      if (std::ranges::any_of(raw_.labels, depends_on_order))
        noted_.order =
            spelling_.order != DateOrder::kUnknown ? spelling_.order : DateOrder::kDayFirst;
      return;
    }
    noted_.unit = trained_unit_.empty() ? unit_ : trained_unit_;
    const auto has_comma = [](const std::string& label) {
      return label.find(',') != std::string::npos;
    };
    if (std::ranges::any_of(raw_.labels, has_comma)) noted_.decimal = spelling_.decimal;
  }

  const std::string& name_;
  RawColumn raw_;
  const ColumnPlan& plan_;
  Notation spelling_;
  Notation noted_;
  std::string trained_unit_;
  ChunkKeeper& keeper_;
  std::string unit_;
  bool saw_bare_ = false;
};

}  // namespace

std::vector<Column> settle_types(const Context& context, const std::vector<std::string>& names,
                                 std::vector<RawColumn> columns,
                                 const std::vector<ColumnPlan>& plans, const Notation& given,
                                 ChunkKeeper& keeper) {
  // A column keeps the order of day and month that its model knows. A column whose dates read both
  // ways follows the other columns, if they agree.
  std::vector<DateOrder> orders(columns.size(), given.order);
  if (given.order == DateOrder::kUnknown) {
    for_each_task(context, columns.size(), [&](size_t column, size_t) {
      const Field* field = plans[column].field;
      if (field != nullptr && field->notation) orders[column] = field->notation->order;
      if (orders[column] == DateOrder::kUnknown) orders[column] = proven_order(columns[column]);
    });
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
    Typing typing(names[column], std::move(columns[column]), plans[column],
                  {given.decimal, orders[column], {}, given.missing, given.encoding}, keeper);
    Column result = typing.settle();
    remarks[column] = typing.remark;
    return result;
  });
  for (const std::string& remark : remarks) {
    if (!remark.empty() && is_first_worker(context)) note(context, remark);
  }
  return settled;
}

}  // namespace gradfold

#include "interchange/onnx/onnx_dates.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <string_view>
#include <utility>

#include "core/text.h"
#include "interchange/onnx/onnx_text.h"
#include "table/dates.h"

namespace gradfold {
namespace {

constexpr double kSecondsPerDay = 86400;
// The calendar is simplest in years that start on 1 March, so that a leap day comes last. These
// repeat in eras of 400 years, and the first era starts in the year 0.
constexpr double kDaysPerEra = 146097;
constexpr double kDaysBefore1970 = 719468;

// A value of doubles, whose operators add nodes to its graph.
struct Term {
  OnnxGraph* graph;
  std::string name;

  Term constant(double value) const { return {graph, graph->add_doubles({value})}; }
  Term with(const char* op, const Term& other) const {
    return {graph, graph->add_node(op, {name, other.name})};
  }
  Term operator+(const Term& other) const { return with("Add", other); }
  Term operator-(const Term& other) const { return with("Sub", other); }
  Term operator*(const Term& other) const { return with("Mul", other); }
  Term operator+(double other) const { return *this + constant(other); }
  Term operator-(double other) const { return *this - constant(other); }
  Term operator*(double other) const { return *this * constant(other); }
  Term operator/(double other) const { return with("Div", constant(other)); }

  // Division that rounds down, and what it leaves.
  Term quotient(double divisor) const {
    return {graph, graph->add_node("Floor", {(*this / divisor).name})};
  }
  Term modulo(double divisor) const { return *this - quotient(divisor) * divisor; }

  // These name values of booleans.
  std::string is_below(const Term& other) const { return with("Less", other).name; }
  std::string is_below(double other) const { return is_below(constant(other)); }
  std::string is_above(double other) const { return constant(other).is_below(*this); }

  Term only_if(const std::string& condition, const Term& otherwise) const {
    return {graph, graph->add_node("Where", {condition, name, otherwise.name})};
  }
};

Term days_before_march_of(const Term& year) {
  return year * 365 + year.quotient(4) - year.quotient(100) + year.quotient(400);
}

// Every five months from March have 153 days.
Term days_from_march(const Term& months) { return (months * 153 + 2).quotient(5); }

// Days since 1970 of a month's first day. Month 13 is January of the next year.
Term first_day_of(const Term& year, const Term& month) {
  const Term since_march = month - 3;
  return days_before_march_of(year + since_march.quotient(12)) +
         days_from_march(since_march.modulo(12)) - kDaysBefore1970;
}

// The regular expression, in RE2's syntax, of what DateReader can read in plain text.
std::string date_pattern(DateOrder order) {
  const std::string year = R"((\d\d|\d{4}))";
  const std::string middle = R"((-\d\d?-|/\d\d?/))";
  const std::string month = R"([a-z]{3,9})";
  const std::string time = R"(\d\d?:[0-5]\d(:([0-5]\d|60))?([.,]\d+)?\x{202f}? ?([ap]m)? ?)"
                           R"((z|utc|gmt|[+-]([01]\d|2[0-3])(:?[0-5]\d)?)?)";
  Texts numeric{R"(\d{4})" + middle + R"(\d\d?)", R"(\d{4}\.\d\d\.\d\d)", R"(\d\d?\.\d\d?\.\d{4})",
                R"(\d\d\.\d\d\.\d\d)"};
  if (order != DateOrder::kUnknown) numeric.push_back(R"(\d\d?)" + middle + year);
  const std::string between = R"([-/. ])" + month + R"((\. |[-/. ]))";
  const Texts named{R"(\d{4})" + between + R"(\d\d?)", R"(\d\d?)" + between + year,
                    month + R"((\. |[ -])\d\d?,?[ -])" + year};
  return fmt::format("({0})(,?[t ]{2})?|({1})(,? {2})?", join(numeric, "|"), join(named, "|"),
                     time);
}

// Takes apart plain texts that match date_pattern().
class DateReader {
 public:
  DateReader(OnnxGraph& graph, std::string texts) : graph_(graph), texts_(std::move(texts)) {}

  // Returns the seconds, and names whether the calendar and the clock have such a time.
  std::pair<Term, std::string> read(DateOrder order) {
    const Texts words = split_into_words();
    const std::string year_first = matches(words[0], R"(\d{4})");
    const std::string month_first =
        matches(texts_, order == DateOrder::kMonthFirst ? R"([a-z].*|\d\d?[-/.]\d.*)" : "[a-z].*");
    const Term year = whole_year(choose(year_first, words[0], words[2]));
    const Term month = month_number(choose(month_first, words[0], words[1]));
    const Term day = number(choose(year_first, words[2], choose(month_first, words[1], words[0])));
    const Term days = first_day_of(year, month) + day - 1;

    const Texts clock = add_pieces(graph_, words[3], ":", 3);
    const Term written_hour = number(clock[0]);
    const std::string has_half = matches(texts_, ".*[ap]m.*");
    const Term hour = (written_hour.modulo(12) + flag(matches(texts_, ".*pm.*")) * 12)
                          .only_if(has_half, written_hour);
    const std::string has_fraction = matches(texts_, R"(.*:\d\d[.,].*)");
    const std::string empty = text("");
    const Term whole = days * kSecondsPerDay + hour * 3600 + number(clock[1]) * 60 +
                       number(clock[2]) - zone(choose(has_fraction, words[5], words[4]));
    const Term fraction = number(joined(text("."), choose(has_fraction, words[4], empty)));

    std::string exists = written_hour.is_below(flag(has_half) * -11 + 24);
    for (const std::string& condition :
         {(written_hour - flag(has_half)).is_above(-1), month.is_above(0), day.is_above(0),
          days.is_below(first_day_of(year, month + 1))})
      exists = graph_.add_node("And", {exists, condition});
    return {whole + fraction, exists};
  }

 private:
  std::string text(const char* value) { return graph_.add_constant(Texts{value}); }
  std::string joined(const std::string& front, const std::string& back) {
    return graph_.add_node("StringConcat", {front, back});
  }
  std::string matches(const std::string& texts, const std::string& pattern) {
    return add_matches(graph_, texts, pattern);
  }
  std::string choose(const std::string& condition, const std::string& yes, const std::string& no) {
    return graph_.add_node("Where", {condition, yes, no});
  }
  Term flag(const std::string& condition) {
    return {&graph_, graph_.add_cast(condition, OnnxGraph::Type::kDouble)};
  }
  // An empty text is 0.
  Term number(const std::string& digits) {
    return {&graph_, graph_.add_cast(joined(text("0"), digits), OnnxGraph::Type::kDouble)};
  }

  // The date's three parts, the clock, and then the fraction and the zone, if they are there.
  Texts split_into_words() {
    using Mark = std::pair<const char*, size_t>;
    std::string rest = texts_;
    for (const auto& [mark, most] : {Mark{"-", 3},
                                     {"/", 2},
                                     {".", 3},
                                     {",", 3},
                                     {"+", 1},
                                     {"\u202f", 1},
                                     {"am", 1},
                                     {"pm", 1},
                                     {"utc", 1},
                                     {"gmt", 1},
                                     {"z", 1}})
      rest = add_replaced(graph_, rest, mark, " ", most);
    rest =
        choose(matches(texts_, R"(.*[\d,]t\d.*)"), add_replaced(graph_, rest, "t", " ", 1), rest);
    return add_pieces(graph_, rest, "", 6);
  }

  // Two digits mean a year from 1969 to 2068.
  Term whole_year(const std::string& digits) {
    const Term written = number(digits);
    return ((written - 69).modulo(100) + 1969).only_if(matches(digits, R"(\d\d)"), written);
  }

  // Anything but a month's number or name gives 0.
  Term month_number(const std::string& word) {
    constexpr std::array<std::string_view, 12> kNames{
        "january", "february", "march",     "april",   "may",      "june",
        "july",    "august",   "september", "october", "november", "december"};
    Texts keys;
    Integers months;
    for (int64_t month = 1; month <= 12; ++month) {
      keys.push_back(std::to_string(month));
      if (month < 10) keys.push_back("0" + keys.back());
      const std::string_view name = kNames[month - 1];
      for (size_t size = 3; size <= name.size(); ++size) keys.emplace_back(name.substr(0, size));
      months.resize(keys.size(), month);
    }
    const std::string found = graph_.add_node(
        "ml.LabelEncoder", {word},
        {{"keys_strings", keys}, {"values_int64s", months}, {"default_int64", int64_t{0}}});
    return {&graph_, graph_.add_cast(found, OnnxGraph::Type::kDouble)};
  }

  // Seconds ahead of UTC, from "", "02", "0200" or "02:00" and the sign in the whole text.
  Term zone(const std::string& word) {
    const Texts pieces = add_pieces(graph_, word, ":", 2);
    const Term front = number(pieces[0]);
    const Term minutes =
        (front.quotient(100) * 60 + front.modulo(100))
            .only_if(matches(pieces[0], R"(\d{4})"), front * 60 + number(pieces[1]));
    return minutes * (flag(matches(texts_, ".*:.*-.*")) * -120 + 60);
  }

  OnnxGraph& graph_;
  std::string texts_;
};

}  // namespace

std::string add_timestamps(OnnxGraph& graph, const std::string& texts, const Field& field) {
  const DateOrder order = field.notation ? field.notation->order : DateOrder::kUnknown;
  const std::string plain = add_plain_texts(graph, texts);
  const std::string is_missing = add_is_missing(graph, plain, field);
  const std::string is_date = add_matches(graph, plain, date_pattern(order));
  const std::string dates =
      graph.add_node("Where", {is_date, plain, graph.add_constant(Texts{"1970-01-01"})});
  const auto [seconds, exists] = DateReader(graph, dates).read(order);
  return graph.add_check(
      seconds.constant(NAN).only_if(is_missing, seconds).name,
      graph.add_node("Or", {is_missing, graph.add_node("And", {is_date, exists})}),
      fmt::format(
          "column {} must hold dates such as 2024-01-31 12:00:00, or empty text for missing",
          quote(field.name)));
}

std::string add_calendar_part(OnnxGraph& graph, const std::string& seconds, Derived::Kind kind) {
  constexpr double kLatest = 9e11;  // as in Derived::of
  const Term given{&graph, seconds};
  const Term size{&graph, graph.add_node("Abs", {seconds})};
  const Term time = given.only_if(size.is_below(kLatest), given.constant(NAN));
  if (kind == Derived::Kind::kHour) return (time.modulo(kSecondsPerDay) / 3600).name;
  const Term days = time.quotient(kSecondsPerDay);
  if (kind == Derived::Kind::kWeekday)
    return ((days + 3).modulo(7) + 1).name;  // day 0 is a Thursday

  const Term of_era = (days + kDaysBefore1970).modulo(kDaysPerEra);
  // Without the leap days so far, every year has 365.
  const Term year =
      (of_era - of_era.quotient(1460) + of_era.quotient(36524) - of_era.quotient(kDaysPerEra - 1))
          .quotient(365);
  const Term since_march = of_era - days_before_march_of(year);
  const Term months = (since_march * 5 + 2).quotient(153);
  if (kind == Derived::Kind::kMonth) return ((months + 2).modulo(12) + 1).name;
  if (kind == Derived::Kind::kDayOfMonth) return (since_march - days_from_march(months) + 1).name;
  const Term new_year = first_day_of(year + months.quotient(10), time.constant(1));
  return (of_era - (new_year + kDaysBefore1970) + 1).name;
}

}  // namespace gradfold

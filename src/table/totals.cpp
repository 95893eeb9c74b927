#include "table/totals.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/text.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

constexpr size_t kFewestTerms = 3;
constexpr size_t kFewestTermsToBreakATie = 10;
constexpr size_t kMostSummaryRows = 3;
constexpr double kLargestRounding = 0.005;  // as a fraction of the total, or of the largest entry
constexpr double kFloatRounding = 2e-7;     // of a float32, with room for its sum's

// The place of the last digit of a number, such as 0.01 for 3.25; 0 if it has very many.
double last_place(double value) {
  double scale = 1;
  for (int digits = 0; digits <= 6; ++digits, scale *= 10) {
    if (std::fabs(value * scale - std::round(value * scale)) < 1e-7) return 1 / scale;
  }
  return 0;
}

// Some values of a column, added up.
struct Terms {
  void add(double value) {
    if (!std::isfinite(value)) return;
    sum += value;
    magnitude += std::fabs(value);
    largest = std::max(largest, std::fabs(value));
    ++count;
    if (value != 0 && nonzero++ < kFewestTermsToBreakATie)
      place = std::min(place, last_place(value));
  }

  // Each term may be shown rounded, while the total was taken before the rounding.
  bool add_up_to(double total) const {
    const double error = std::fabs(total - sum) - kFloatRounding * magnitude;
    return error <= kLargestRounding * std::fabs(total) &&
           error <= last_place(total) / 2 + place * std::sqrt(static_cast<double>(nonzero));
  }

  bool average_to(double mean) const {
    const double error = std::fabs(mean - sum / static_cast<double>(std::max<size_t>(count, 1))) -
                         kFloatRounding * largest;
    return error <= kLargestRounding * largest && error <= (last_place(mean) + place) / 2;
  }

  // Whether an ordinary entry would hardly equal the sum by chance: it is larger than any, or
  // agrees to five digits.
  bool prove(double total) const {
    return nonzero >= kFewestTerms && add_up_to(total) &&
           (std::fabs(total) > largest || (last_place(total) < 1e-4 * std::fabs(total) &&
                                           std::fabs(total - sum) < 1e-5 * std::fabs(total)));
  }

  double sum = 0;
  double magnitude = 0;
  double largest = 0;
  double place = 1;  // the smallest last_place() among the first few terms
  size_t count = 0;
  size_t nonzero = 0;
};

Terms terms_of(std::span<const double> values) {
  Terms terms;
  for (const double value : values) terms.add(value);
  return terms;
}

// The claim that `row` sums up the rows `of`, leaving out the rows of other claims.
struct Claim {
  size_t row;
  Range of;
};
using Claims = std::vector<Claim>;  // by ascending row

// Finds a subtotal after each group of rows, up to the end or up to a grand total.
Claims subtotals_in(std::span<const double> values) {
  Claims claims;
  Terms group;
  size_t begin = 0;
  for (size_t row = 0; row < values.size(); ++row) {
    if (!group.prove(values[row])) {
      group.add(values[row]);
      continue;
    }
    claims.push_back({row, {begin, row}});
    begin = row + 1;
    group = {};
  }
  if (claims.size() < 2 || begin + 1 < values.size()) return {};
  if (begin < values.size()) claims.push_back({begin, {0, begin}});
  return claims;
}

// A quick test, for a long column: whether its first entry or one of its last is half of its sum,
// or a third of it, as a total is without and with subtotals.
bool may_hold_a_total(std::span<const double> values) {
  double sum = 0;
  for (const double value : values) sum += std::isfinite(value) ? value : 0;
  const auto is_total = [&](double entry) {
    return std::fabs(sum / entry - 2) < 0.02 || std::fabs(sum / entry - 3) < 0.03;
  };
  return is_total(values.front()) || std::ranges::any_of(values.last(kMostSummaryRows), is_total);
}

// The sets of claims that one column suggests, with the largest first.
std::vector<Claims> suggested_by(std::span<const double> values) {
  if (values.size() > kMostRowsSearchedClosely && !may_hold_a_total(values)) return {};
  std::vector<Claims> suggested{subtotals_in(values)};
  const size_t rows = values.size();
  size_t end = rows - std::min(rows, kMostSummaryRows);
  for (Terms above = terms_of(values.first(end)); end < rows; above.add(values[end++])) {
    const auto summary = values.subspan(end);
    const auto fits = [&](double entry) { return above.prove(entry) || above.average_to(entry); };
    if (!std::ranges::all_of(summary, fits)) continue;
    Claims& claims = suggested.emplace_back();
    for (size_t row = end; row < rows; ++row) claims.push_back({row, {0, end}});
  }
  if (rows > 0 && terms_of(values.subspan(1)).prove(values.front()))
    suggested.push_back({{0, {1, rows}}});
  std::erase_if(suggested, [](const Claims& claims) { return claims.empty(); });
  return suggested;
}

// Counts the columns in which a claimed row holds the sum, the mean, or neither.
struct Votes {
  size_t sums = 0;
  size_t means = 0;
  size_t against = 0;
  size_t most_terms = 0;  // in any sum that proves the claim

  void add(const Terms& terms, double entry) {
    if (!std::isfinite(entry) || (entry == 0 && terms.nonzero == 0)) return;
    ++(terms.add_up_to(entry) ? sums : terms.average_to(entry) ? means : against);
    if (terms.prove(entry)) most_terms = std::max(most_terms, terms.nonzero);
  }

  bool for_a_total() const {
    return most_terms > 0 &&
           (sums > against || (sums == against && most_terms >= kFewestTermsToBreakATie));
  }
  bool for_an_average() const { return means > 0 && against == 0; }
  // Giving up early saves checking an ordinary row in every column of a wide table.
  bool is_hopeless() const { return against > sums + kFewestTermsToBreakATie; }
};

bool hold(const Claims& claims, size_t columns,
          const std::function<std::vector<double>(size_t)>& read) {
  std::vector<Votes> votes(claims.size());
  for (size_t column = 0; column < columns; ++column) {
    std::vector<double> values = read(column);
    if (values.empty()) continue;
    std::vector<double> entries;
    for (const Claim& claim : claims) entries.push_back(std::exchange(values[claim.row], kMissing));
    for (size_t index = 0; index < claims.size(); ++index) {
      const Range of = claims[index].of;
      votes[index].add(terms_of(std::span(values).subspan(of.begin, of.size())), entries[index]);
      if (votes[index].is_hopeless()) return false;
    }
  }
  return std::ranges::any_of(votes, &Votes::for_a_total) &&
         std::ranges::all_of(
             votes, [](const Votes& row) { return row.for_a_total() || row.for_an_average(); });
}

}  // namespace

std::vector<size_t> find_totals(std::span<const double> probe, size_t columns,
                                const std::function<std::vector<double>(size_t)>& read) {
  for (const Claims& claims : suggested_by(probe)) {
    if (!hold(claims, columns, read)) continue;
    std::vector<size_t> rows;
    for (const Claim& claim : claims) rows.push_back(claim.row);
    return rows;
  }
  return {};
}

std::vector<bool> mark_totals(const Context& context, const Table& table, const RowSet& rows,
                              size_t target) {
  const Workers workers = workers_of(context, table, rows);
  bool searched = workers.all_rows(rows.size()) <= kMostRowsWithTotals;
  for (size_t column = 0; searched && column < column_count(table); ++column)
    searched =
        !column_at(table, column).stored_rows() && column_at(table, column).images() == nullptr;
  if (workers.any(!searched)) return std::vector<bool>(rows.size());

  const auto read = [&](size_t column) {
    if (workers.any(rows.size() > 0 && column_at(table, column).type() != ColumnType::kNumber))
      return std::vector<double>();
    std::vector<double> own(rows.size());
    rows.read(column_at(table, column), 0, own);
    return workers.gather(own);
  };
  std::vector<double> probe = read(target);
  for (size_t column = column_count(table); probe.empty() && column > 0;) probe = read(--column);
  const std::vector<size_t> totals = find_totals(probe, column_count(table), read);
  std::vector<bool> marks(workers.all_rows(rows.size()));
  for (const size_t row : totals) marks[row] = true;
  marks = workers.keep_own(marks);
  if (const auto first = std::ranges::find(marks, true); first != marks.end())
    note(context, totals_note(totals.size(), describe_row(table, rows[first - marks.begin()])));
  return marks;
}

std::string totals_note(size_t count, const std::string& first_place) {
  return fmt::format("left out {} of totals, from {} (--keep-totals overrides)",
                     count_of(count, "row"), first_place);
}

}  // namespace gradfold

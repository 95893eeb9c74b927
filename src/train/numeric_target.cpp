#include "train/numeric_target.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <unordered_map>

namespace gradfold {
namespace {

constexpr size_t kMostInferredCodes = 32;
constexpr double kRowsPerCode = 5;
constexpr double kRowsPerPossibleCode = 3;
// With fewer values than this, a few rare classes can look like any shape.
constexpr size_t kFewestValuesForShape = 8;

using Frequencies = std::span<const Frequency>;

double mean_rows(Frequencies values) {
  size_t rows = 0;
  for (const Frequency& each : values) rows += each.rows;
  return static_cast<double>(rows) / static_cast<double>(values.size());
}

// Whether the largest values get rarer step by step, down to a small part of their peak.
bool ends_in_tail(Frequencies values) {
  const auto rows = [&](size_t index) { return static_cast<double>(values[index].rows); };
  const size_t last = values.size() - 1;
  size_t peak = last;
  for (size_t index = last; index > 0; --index) {
    const double noise = 2 * std::sqrt(rows(index - 1) + rows(peak));
    if (rows(peak) > rows(index - 1) + noise) break;
    if (rows(index - 1) > rows(peak)) peak = index - 1;
  }
  const size_t steps = last - peak;
  if (steps < (values.front().value == 0 && peak == 0 ? 2 : 3)) return false;
  // A short tail must be steep, and none may be within chance of an even spread.
  const double fall = steps == 2 ? 50 : 5;
  return rows(peak) >= fall * rows(last) && rows(peak) >= 2 * rows(last - 1) &&
         rows(peak) - rows(last) > 3 * std::sqrt(rows(peak) + rows(last));
}

bool upper_half_is_rare(Frequencies values) {
  return mean_rows(values.last(values.size() / 2)) < 0.4 * mean_rows(values);
}

bool both_ends_are_rare(Frequencies values) {
  const size_t quarter = std::max<size_t>(values.size() / 4, 1);
  return std::max(mean_rows(values.first(quarter)), mean_rows(values.last(quarter))) <
         0.5 * mean_rows(values);
}

// Whether all have as many digits, as 10, 20 and 30 do, or 200, 404 and 500.
bool have_one_width(Frequencies values) {
  double limit = 100;
  while (limit <= values.front().value) limit *= 10;
  return values.front().value >= 10 && values.back().value < limit;
}

}  // namespace

std::vector<Frequency> count_values(const Column& column, const RowSet& rows,
                                    const Workers& workers) {
  std::unordered_map<double, size_t> counts;
  for_each_present(
      column, rows, [&](double value) { ++counts[value + 0.0]; },
      [&] { return counts.size() > kMostClasses; });
  std::vector<Frequency> found;
  found.reserve(counts.size());
  for (const auto& [value, count] : counts) found.push_back({value, count});
  std::map<double, size_t> merged;
  for (const Frequency& each : workers.pool(std::move(found))) merged[each.value] += each.rows;
  std::vector<Frequency> all;
  if (merged.size() > kMostClasses) return all;
  all.reserve(merged.size());
  for (const auto& [value, count] : merged) all.push_back({value, count});
  return all;
}

NumbersAre judge_numbers(const std::vector<Frequency>& values) {
  if (values.size() == 2) return NumbersAre::kClasses;
  const auto is_whole = [](const Frequency& each) {
    return std::isfinite(each.value) && each.value == std::floor(each.value);
  };
  if (values.size() < 2 || !std::ranges::all_of(values, is_whole) ||
      mean_rows(values) < kRowsPerPossibleCode)
    return NumbersAre::kAmounts;

  const bool few = values.size() <= kMostInferredCodes;
  const bool shaped = values.size() >= kFewestValuesForShape;
  const bool thins_out = ends_in_tail(values) || (shaped && upper_half_is_rare(values));
  const bool humped = both_ends_are_rare(values);
  const double lowest = values.front().value;
  const bool from_start = lowest == 0 || lowest == 1;
  // The fraction of the whole numbers from the lowest to the highest that occur.
  const double filled = static_cast<double>(values.size()) / (values.back().value - lowest + 1);

  if (from_start && filled == 1) {
    if (!few) return humped ? NumbersAre::kAmounts : NumbersAre::kUnclear;
    // Classes that are numbered from the commonest down thin out just as counts do.
    if (thins_out || (shaped && humped)) return NumbersAre::kUnclear;
    return mean_rows(values) >= kRowsPerCode ? NumbersAre::kClasses : NumbersAre::kUnclear;
  }
  // Of many classes, a few of the rarest may be absent.
  if (from_start && !few && !humped && filled >= 0.8) return NumbersAre::kUnclear;
  if (thins_out || humped) return NumbersAre::kAmounts;
  if (from_start && filled >= 0.75) return NumbersAre::kUnclear;
  const bool all_repeat = std::ranges::all_of(
      values, [](const Frequency& each) { return static_cast<double>(each.rows) >= kRowsPerCode; });
  return few && all_repeat && (filled >= 0.75 || have_one_width(values)) ? NumbersAre::kUnclear
                                                                         : NumbersAre::kAmounts;
}

}  // namespace gradfold

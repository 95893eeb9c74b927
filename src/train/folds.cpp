#include "train/folds.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/random.h"

namespace gradfold {
namespace {

std::vector<Fold> random_folds(const Targets& targets, size_t classes, size_t count,
                               Random random) {
  const bool grouped = targets.groups.count() > 0;
  std::vector<uint32_t> units(grouped ? targets.groups.count() : targets.rows());
  std::iota(units.begin(), units.end(), 0);
  shuffle(std::span(units), random);
  if (!grouped && classes > 0) {
    std::vector<std::vector<uint32_t>> by_class(classes);
    for (const uint32_t row : units)
      by_class[static_cast<size_t>(targets.values[row])].push_back(row);
    units.clear();
    for (const std::vector<uint32_t>& rows : by_class) {
      if (rows.size() > 1) units.insert(units.end(), rows.begin(), rows.end());
    }
  }
  if (units.size() < 2) return {};
  std::vector<Fold> folds(std::min(count, units.size()), {std::vector<bool>(targets.rows(), true),
                                                          std::vector<bool>(targets.rows())});
  std::vector<size_t> sizes(folds.size());
  for (const uint32_t& unit : units) {
    const size_t fold = std::min_element(sizes.begin(), sizes.end()) - sizes.begin();
    for (const uint32_t row : grouped ? targets.groups[unit] : std::span(&unit, 1)) {
      folds[fold].trains[row] = false;
      folds[fold].held[row] = true;
      ++sizes[fold];
    }
  }
  return folds;
}

// Where each span but the first starts, and then infinity. Rows of one time are in one span.
std::vector<double> span_starts(std::vector<double> times, size_t count) {
  kernels::sort_values(times);
  std::vector<double> starts{times.front()};
  for (size_t span = 1; span <= count; ++span) {
    const auto later = std::ranges::upper_bound(times, starts.back());
    if (later == times.end()) break;
    starts.push_back(std::max(*later, times[times.size() * span / (count + 1)]));
  }
  starts.erase(starts.begin());
  starts.push_back(HUGE_VAL);
  return starts;
}

std::vector<Fold> folds_in_time(const Targets& targets, size_t count, Random random) {
  const std::vector<double> starts = span_starts(targets.times, count);
  std::vector<Fold> folds;
  for (size_t span = 0; span + 1 < starts.size(); ++span) {
    Fold fold;
    for (const double time : targets.times) {
      fold.trains.push_back(time < starts[span]);
      fold.held.push_back(time >= starts[span] && time < starts[span + 1]);
    }
    // A group with rows on both sides keeps only one: the later in one fold, and else the earlier.
    for (size_t group = 0; group < targets.groups.count(); ++group) {
      const std::span<const uint32_t> rows = targets.groups[group];
      const auto has = [&](const std::vector<bool>& marks) {
        return std::ranges::any_of(rows, [&](uint32_t row) { return marks[row]; });
      };
      if (!has(fold.trains) || !has(fold.held)) continue;
      const bool is_held = (random.bits(0) % count + group) % count == span;
      for (const uint32_t row : rows) (is_held ? fold.trains : fold.held)[row] = false;
    }
    if (std::ranges::count(fold.trains, true) > 0 && std::ranges::count(fold.held, true) > 0)
      folds.push_back(std::move(fold));
  }
  return folds;
}

}  // namespace

std::vector<Fold> make_folds(const Targets& own, size_t classes, size_t count, uint64_t seed) {
  const Targets& targets = own.whole();
  const Random random(seed, Purpose::kHoldOut);
  std::vector<Fold> folds = targets.times.empty() ? random_folds(targets, classes, count, random)
                                                  : folds_in_time(targets, count, random);
  for (Fold& fold : folds)
    fold = {own.workers.keep_own(fold.trains), own.workers.keep_own(fold.held)};
  return folds;
}

std::vector<bool> ever_held(const std::vector<Fold>& folds) {
  std::vector<bool> marks(folds.front().held.size());
  for (const Fold& fold : folds) {
    for (size_t row = 0; row < marks.size(); ++row) marks[row] = marks[row] || fold.held[row];
  }
  return marks;
}

std::vector<double> pool_held_out(const std::vector<Fold>& folds,
                                  const std::vector<std::vector<double>>& by_fold, size_t scores) {
  std::vector<double> raw;
  std::vector<size_t> next(folds.size());
  for (size_t score = 0; score < scores; ++score) {
    for (size_t row = 0; row < folds.front().held.size(); ++row) {
      for (size_t fold = 0; fold < folds.size(); ++fold) {
        if (folds[fold].held[row]) raw.push_back(by_fold[fold][next[fold]++]);
      }
    }
  }
  return raw;
}

}  // namespace gradfold

#include "trees/split_search.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/parallel.h"

namespace gradfold {
namespace {

using kernels::Sums;

// A gain below this share of the parent's score is rounding error, as in a node that is pure.
constexpr double kNoiseFloor = 1e-12;

// Far above any sum, and low enough that no product in a score overflows.
double capped(double units) { return std::min(units, 0x1p200); }

}  // namespace

// One feature of one node, and the best split that it has shown so far.
struct SplitSearch::Candidate {
  kernels::BinSums cumulative;
  size_t bins;
  Sums total;
  Split split;

  Sums in_bin(size_t bin) const {
    return bin == 0 ? sums_at(cumulative, 0)
                    : sums_at(cumulative, bin) - sums_at(cumulative, bin - 1);
  }
};

SplitSearch::SplitSearch(const TreeSettings& settings, const CellScale& scale, double largest_step)
    : settings_(settings),
      scale_(scale),
      rules_{.l1 = capped(settings.reg_alpha * scale.gradient),
             .l2 = capped(settings.reg_lambda * scale.hessian),
             .min_hessian = static_cast<int64_t>(
                 std::clamp(std::ceil(settings.min_child_weight * scale.hessian), 1.0, 0x1p60)),
             .min_count = std::max<int64_t>(settings.min_child_samples, 1)},
      score_per_gain_(scale.gradient * scale.gradient / scale.hessian),
      largest_step_(largest_step) {}

double SplitSearch::gain(const Split& split, Sums parent) const {
  return (split.score - rules_.score(parent)) / score_per_gain_;
}

double SplitSearch::leaf_value(Sums leaf) const {
  if (leaf.hessian == 0) return 0;
  const double size = rules_.shrunk(leaf) / (static_cast<double>(leaf.hessian) + rules_.l2);
  const double step =
      std::min(size * (scale_.hessian / scale_.gradient) * settings_.learning_rate, largest_step_);
  return leaf.gradient > 0 ? -step : step;
}

void SplitSearch::improve(size_t feature, const FeatureBins& bins, kernels::BinSums cumulative,
                          Split& best, Scratch& scratch) const {
  const Sums total = sums_at(cumulative, bins.count - 1);
  if (!can_split(total)) return;
  const bool wins_ties = best.found() && feature < best.feature;
  const double to_beat = std::max(
      wins_ties ? std::nextafter(best.score, 0) : best.score,
      rules_.score(total) * (1 + kNoiseFloor) + settings_.min_split_gain * score_per_gain_);
  Candidate candidate{cumulative, bins.count, total, {.score = to_beat, .feature = feature}};
  if (!bins.categorical) {
    try_thresholds(candidate);
  } else if (bins.count - 1 <= settings_.max_cat_to_onehot ||
             total.count < 2 * settings_.min_data_per_group) {
    try_single_categories(candidate);
  } else {
    try_category_groups(candidate, scratch);
  }
  if (candidate.split.score > to_beat) best = std::move(candidate.split);
}

void SplitSearch::try_thresholds(Candidate& candidate) const {
  Split& split = candidate.split;
  const Sums missing = candidate.in_bin(0);
  const size_t bins = round_up(candidate.bins, kernels::kBinPadding);
  for (const bool missing_left : {false, true}) {
    if (missing_left && missing.count == 0) break;
    const Sums excluded = missing_left ? Sums{} : missing;
    const kernels::ScanResult found =
        scan_splits(candidate.cumulative, bins, excluded, candidate.total, rules_, split.score);
    if (found.score == split.score) continue;
    split.score = found.score;
    split.last_left = static_cast<uint16_t>(found.bin);
    split.left = sums_at(candidate.cumulative, found.bin) - excluded;
    // With no missing value to learn from, one met later follows the weightier side.
    split.missing_left =
        missing.count > 0 ? missing_left : 2 * split.left.hessian > candidate.total.hessian;
    // Values above any seen here are present too, so a split on presence must send them left.
    if (split.left + missing == candidate.total) {
      split.last_left = static_cast<uint16_t>(candidate.bins - 1);
    }
  }
}

void SplitSearch::try_single_categories(Candidate& candidate) const {
  Split& split = candidate.split;
  for (size_t bin = 0; bin < candidate.bins; ++bin) {
    const Sums left = candidate.in_bin(bin);
    if (!rules_.allows(left) || !rules_.allows(candidate.total - left)) continue;
    const double score = rules_.score(left, candidate.total - left);
    if (score <= split.score) continue;
    split = {.score = score, .feature = split.feature, .missing_left = bin == 0, .left = left};
    if (bin > 0) split.left_bins.push_back(static_cast<uint16_t>(bin));
  }
}

// Ranks the categories by their smoothed gradient over hessian, and tries runs from either end.
// Missing values rank as one more category. Whatever is not picked goes right.
void SplitSearch::try_category_groups(Candidate& candidate, Scratch& ranked) const {
  const double smoothing = capped(settings_.cat_smooth * scale_.hessian);
  const auto fewest_rows =
      static_cast<int64_t>(std::clamp(std::ceil(settings_.cat_smooth), 1.0, 0x1p60));
  ranked.clear();
  for (size_t bin = 0; bin < candidate.bins; ++bin) {
    const Sums sums = candidate.in_bin(bin);
    if (sums.count < fewest_rows) continue;
    ranked.push_back(
        {static_cast<double>(sums.gradient) / (static_cast<double>(sums.hessian) + smoothing),
         static_cast<uint16_t>(bin)});
  }
  const size_t most = std::min(settings_.max_cat_threshold, (ranked.size() + 1) / 2);
  kernels::SplitRules rules = rules_;
  rules.l2 += capped(settings_.cat_l2 * scale_.hessian);

  const auto try_run = [&](auto order) {
    std::partial_sort(ranked.begin(), ranked.begin() + static_cast<ptrdiff_t>(most), ranked.end(),
                      order);
    Split& split = candidate.split;
    Sums left;
    int64_t last_tried = 0;
    size_t best_length = 0;
    for (size_t length = 1; length <= most; ++length) {
      left = left + candidate.in_bin(ranked[length - 1].bin);
      const Sums right = candidate.total - left;
      if (!rules.allows(right) || right.count < settings_.min_data_per_group) break;
      if (!rules.allows(left) || left.count - last_tried < settings_.min_data_per_group) continue;
      last_tried = left.count;
      const double score = rules.score(left, right);
      if (score <= split.score) continue;
      split = {.score = score, .feature = split.feature, .left = left};
      best_length = length;
    }
    for (const RankedCategory& picked : std::span(ranked).first(best_length)) {
      if (picked.bin == 0) split.missing_left = true;
      if (picked.bin > 0) split.left_bins.push_back(picked.bin);
    }
  };
  try_run(std::less<>());
  try_run(std::greater<>());
  std::sort(candidate.split.left_bins.begin(), candidate.split.left_bins.end());
}

}  // namespace gradfold

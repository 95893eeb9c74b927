// The best split of one feature in one node. The CPU and the devices run this same code.
#pragma once

#include <cstdint>
#include <limits>

#include "core/portable_math.h"
#include "core/random.h"
#include "kernels/split_scan.h"

namespace gradfold {

// A feature of more categories than this pays cat_penalty.
inline constexpr size_t kFewCategories = 32;

struct FeatureFacts {
  uint32_t feature = 0;
  uint32_t bins = 0;  // with bin 0
  bool categorical = false;
  int8_t monotone = 0;
  float gain_factor = 1;  // feature_contri

  constexpr bool has_many_categories() const { return categorical && bins - 1 > kFewCategories; }
};

struct NodeLimits {
  static constexpr double kNone = std::numeric_limits<double>::infinity();

  // Bounds on the steps of its leaves, which monotone splits above it have set.
  double low = -kNone;
  double high = kNone;
  double largest_step = kNone;  // max_delta_step
  double smoothing = 0;         // path_smooth
  double step = 0;              // the node's own, unless it is the root
  double monotone_factor = 1;   // on the gains of constrained features, from monotone_penalty
  Random random{0, Purpose::kNode};
  bool is_root = false;
  bool binds = false;  // whether any of the first four is set
};

// The tree options that the search needs, in the integer units of the sums.
struct SearchRules {
  kernels::SplitRules leaf;
  double least_gain = 0;
  bool weighs_gains = false;  // whether any gain may have a factor other than 1
  bool extra_trees = false;
  size_t max_cat_to_onehot = 0;
  size_t max_cat_threshold = 0;
  int64_t min_data_per_group = 0;
  int64_t fewest_ranked_rows = 1;
  double cat_smooth = 0;
  double cat_l2 = 0;
  double cat_penalty = 0;
  double dispersion = 0;  // see WaveSteps; 0 where no feature pays cat_penalty

  constexpr bool can_split(kernels::Sums node) const {
    return node.count >= 2 * leaf.min_count && node.hessian / 2 >= leaf.min_hessian;
  }
};

// The value of a child of `rows` rows, drawn towards its parent's, which counts as `smoothing`
// rows.
constexpr double smoothed(double value, int64_t rows, double parent, double smoothing) {
  const auto own = static_cast<double>(rows);
  return parent + (value - parent) * (own / (own + smoothing));
}

// A leaf's Newton step, no larger than max_delta_step.
constexpr double newton_step(const kernels::SplitRules& rules, kernels::Sums leaf,
                             const NodeLimits& limits) {
  const double free = rules.shrunk(leaf) / (static_cast<double>(leaf.hessian) + rules.l2);
  const double size = free > limits.largest_step ? limits.largest_step : free;
  return leaf.gradient > 0 ? -size : size;
}

// The step that a node would take as a leaf. The root's sums are not known before its search.
constexpr double own_step(const kernels::SplitRules& rules, kernels::Sums node,
                          const NodeLimits& limits) {
  return limits.is_root ? newton_step(rules, node, limits) : limits.step;
}

// The step of a child of the node that has these limits, and `parent` for its own step.
constexpr double limited_step(const kernels::SplitRules& rules, kernels::Sums child,
                              const NodeLimits& limits, double parent) {
  double step = newton_step(rules, child, limits);
  if (limits.smoothing > 0) step = smoothed(step, child.count, parent, limits.smoothing);
  return step < limits.low ? limits.low : step > limits.high ? limits.high : step;
}

// Twice the fall in loss from that step. It is never above rules.score(child), so whatever bounds
// that score bounds this one.
constexpr double limited_score(const kernels::SplitRules& rules, kernels::Sums child,
                               const NodeLimits& limits, double parent) {
  const double step = limited_step(rules, child, limits, parent);
  const double gradient = child.gradient > 0 ? rules.shrunk(child) : -rules.shrunk(child);
  return -(2 * gradient + (static_cast<double>(child.hessian) + rules.l2) * step) * step;
}

// The score from which a node's gains are measured: that of one child with all its rows.
constexpr double unsplit_score(const kernels::SplitRules& rules, kernels::Sums node,
                               const NodeLimits& limits) {
  return limits.binds ? limited_score(rules, node, limits, own_step(rules, node, limits))
                      : rules.score(node);
}

// A split's score must be above this, or it gains too little.
constexpr double least_score(const SearchRules& rules, kernels::Sums node,
                             const NodeLimits& limits) {
  // A smaller fraction of the parent's score is rounding error, as in a node that is pure.
  constexpr double kNoiseFloor = 1e-12;
  const double score = unsplit_score(rules.leaf, node, limits);
  return score * (score > 0 ? 1 + kNoiseFloor : 1 - kNoiseFloor) + rules.least_gain;
}

constexpr double gain_factor(FeatureFacts facts, const NodeLimits& limits) {
  return facts.gain_factor * (facts.monotone != 0 ? limits.monotone_factor : 1);
}

// A split on the feature can beat `rival`, a Candidate's merit, only if its score is above this.
constexpr double score_to_beat(const SearchRules& rules, kernels::Sums node,
                               const NodeLimits& limits, FeatureFacts facts, double rival) {
  if (!rules.weighs_gains && rival > 0) return rival;  // which is above the least score already
  const double least = least_score(rules, node, limits);
  double needed = rival;
  if (rules.weighs_gains) {
    const double factor = gain_factor(facts, limits);
    if (factor == 0) return NodeLimits::kNone;
    // The room is far more than the rounding of a merit.
    const double gain = rival > 0 ? rival / factor : 0;
    needed = least + gain - 1e-12 * (gain + (least < 0 ? -least : least));
  }
  return needed > least ? needed : least;
}

struct Candidate {
  static constexpr uint16_t kEveryBin = 65535;

  // What ranks a node's splits: the score of the two children or, where gains are weighed, the
  // feature's factor times the amount by which that is above the least score.
  double merit = -NodeLimits::kNone;
  kernels::Sums left = {};
  uint32_t feature = 0;
  uint16_t last_left = 0;  // numeric: bins 1 to this go left
  uint16_t picked = 0;     // categorical: how many bins go left, besides bin 0
  bool missing_left = false;

  constexpr bool found() const { return left.count > 0; }
  constexpr bool beats(const Candidate& other) const {
    return found() && (merit > other.merit || (merit == other.merit && feature < other.feature));
  }
};

struct RankedCategory {
  double ratio;
  int32_t bin;

  constexpr bool precedes(const RankedCategory& other) const {
    return ratio < other.ratio || (ratio == other.ratio && bin < other.bin);
  }
};

class FeatureSearch {
 public:
  // `cumulative` is the node's histogram of the feature, after cumulate(). A categorical feature
  // needs room for every bin in `ranked`, and writes up to max_cat_threshold bins to `picked`.
  constexpr FeatureSearch(const SearchRules& rules, const NodeLimits& limits, FeatureFacts facts,
                          kernels::BinSums cumulative, RankedCategory* ranked, uint16_t* picked)
      : rules_(rules),
        limits_(limits),
        facts_(facts),
        cumulative_(cumulative),
        total_(sums_at(cumulative, facts.bins - 1)),
        ranked_(ranked),
        picked_(picked) {}

  // Finds a split only if it gains enough and has more merit than `rival`. `fast_scan` is either
  // kernels::scan_splits, or a function of (bins, score_of) that returns the lowest bin with the
  // highest score_of(bin).
  template <class Scan>
  constexpr Candidate run(double rival, Scan fast_scan) {
    if (!rules_.can_split(total_)) return {};
    best_score_ = score_to_beat(rules_, total_, limits_, facts_, rival);
    if (limits_.smoothing > 0) own_step_ = own_step(rules_.leaf, total_, limits_);
    if (!facts_.categorical) {
      try_thresholds(false, fast_scan);
      if (cumulative_.count[0] > 0) try_thresholds(true, fast_scan);
    } else if (facts_.bins - 1 <= rules_.max_cat_to_onehot ||
               total_.count < 2 * rules_.min_data_per_group ||
               // Categories too small to group at the root are split off singly, or none would be.
               (!try_category_groups() && limits_.is_root)) {
      try_single_categories();
    }
    if (!best_.found()) return {};
    best_.merit = rules_.weighs_gains ? gain_factor(facts_, limits_) *
                                            (best_score_ - least_score(rules_, total_, limits_))
                                      : best_score_;
    return best_.merit > rival ? best_ : Candidate{};
  }

 private:
  using Sums = kernels::Sums;

  constexpr Sums in_bin(size_t bin) const {
    return bin == 0 ? sums_at(cumulative_, 0)
                    : sums_at(cumulative_, bin) - sums_at(cumulative_, bin - 1);
  }

  // The score of the split less its cost, if it is allowed and beats the best. Or else -infinity.
  constexpr double better_score(const kernels::SplitRules& rules, Sums left, double cost) const {
    constexpr double kNoBetter = -NodeLimits::kNone;
    const Sums right = total_ - left;
    if (!rules.allows(left) || !rules.allows(right)) return kNoBetter;
    const double score = (limits_.binds ? limited_score(rules, left, limits_, own_step_) +
                                              limited_score(rules, right, limits_, own_step_)
                                        : rules.score(left, right)) -
                         cost;
    if (!(score > best_score_)) return kNoBetter;
    const bool breaks_order = facts_.monotone != 0 &&
                              facts_.monotone * limited_step(rules, left, limits_, own_step_) >
                                  facts_.monotone * limited_step(rules, right, limits_, own_step_);
    return breaks_order ? kNoBetter : score;
  }

  // Takes `left` as the best split if it is allowed and, less its cost, better.
  constexpr bool improves(const kernels::SplitRules& rules, Sums left, double cost = 0) {
    const double score = better_score(rules, left, cost);
    if (!(score > best_score_)) return false;
    best_score_ = score;
    best_ = {.left = left, .feature = facts_.feature};
    return true;
  }

  // The first bin whose cumulative count is at least `count`, or else the last.
  constexpr size_t bin_reaching(int64_t count) const {
    size_t low = 0;
    for (size_t high = facts_.bins - 1; low < high;) {
      const size_t middle = (low + high) / 2;
      if (cumulative_.count[middle] < count) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  template <class Scan>
  constexpr void try_thresholds(bool missing_left, Scan fast_scan) {
    const Sums missing = in_bin(0);
    const Sums excluded = missing_left ? Sums{} : missing;
    const auto place = [&](size_t bin) {
      // Values above any seen here are present too, so a split on presence must send them left.
      best_.last_left =
          best_.left + missing == total_ ? Candidate::kEveryBin : static_cast<uint16_t>(bin);
      // With no missing value to learn from, one met later follows the weightier side.
      best_.missing_left =
          missing.count > 0 ? missing_left : 2 * best_.left.hessian > total_.hessian;
    };
    // Bin 0 has no threshold. Its split is the one on presence, with the sides changed.
    const auto try_bin = [&](size_t bin) {
      if (bin > 0 && improves(rules_.leaf, sums_at(cumulative_, bin) - excluded)) place(bin);
    };
    if (rules_.extra_trees) {
      // One of the bins that leave enough rows on both sides, each as likely as the next.
      const size_t first = bin_reaching(excluded.count + rules_.leaf.min_count);
      const size_t end = bin_reaching(excluded.count + total_.count - rules_.leaf.min_count + 1);
      const double draw = limits_.random.uniform(facts_.feature);
      if (end > first)
        try_bin(first + static_cast<size_t>(draw * static_cast<double>(end - first)));
      return;
    }
    if constexpr (!std::is_pointer_v<Scan>) {
      try_bin(fast_scan(facts_.bins, [&](size_t bin) {
        return bin > 0 ? better_score(rules_.leaf, sums_at(cumulative_, bin) - excluded, 0)
                       : -NodeLimits::kNone;
      }));
    } else if (facts_.monotone == 0 && !limits_.binds) {
      const kernels::ScanResult found = fast_scan(cumulative_, kernels::padded_bins(facts_.bins),
                                                  excluded, total_, rules_.leaf, best_score_);
      if (found.score > best_score_) try_bin(found.bin);
    } else {
      for (size_t bin = 0; bin < facts_.bins; ++bin) try_bin(bin);
    }
  }

  constexpr void pick(size_t bin) {
    if (bin == 0) best_.missing_left = true;
    if (bin > 0) picked_[best_.picked++] = static_cast<uint16_t>(bin);
  }

  // Lists in `ranked_` the categories that have this many rows, and returns their number.
  constexpr size_t list_categories(int64_t fewest_rows) {
    size_t count = 0;
    for (size_t bin = 0; bin < facts_.bins; ++bin) {
      // Whether a category is common enough cannot be predicted, so this has no branch.
      const int64_t before = bin > 0 ? cumulative_.count[bin - 1] : 0;
      ranked_[count].bin = static_cast<int32_t>(bin);
      count += cumulative_.count[bin] - before >= fewest_rows ? 1 : 0;
    }
    return count;
  }

  // The best of n splits gains from chance alone, as ln n does. This returns what a split on the
  // listed categories gives up for each unit of that. It fades as the spread between them outgrows
  // what chance would give.
  constexpr double cost_of_choice(size_t count) const {
    if (!facts_.has_many_categories() || rules_.dispersion == 0 || count == 0) return 0;
    const double mean = static_cast<double>(total_.gradient) / static_cast<double>(total_.hessian);
    double spread = 0;
    for (size_t i = 0; i < count; ++i) {
      const Sums sums = in_bin(ranked_[i].bin);
      const auto hessian = static_cast<double>(sums.hessian);
      const double excess = static_cast<double>(sums.gradient) - mean * hessian;
      spread += excess * excess / hessian;
    }
    // Normal noise would need 2. Heavy tails, and nodes that are noisier than the root, need more.
    constexpr double kDispersions = 6;
    const double by_chance = rules_.dispersion * static_cast<double>(count);
    const double share = spread > by_chance ? by_chance / spread : 1;
    return rules_.cat_penalty * kDispersions * rules_.dispersion * share * share;
  }

  constexpr void try_single_categories() {
    const size_t count = list_categories(rules_.leaf.min_count);
    double cost = cost_of_choice(count);
    if (cost > 0) cost *= portable_log(static_cast<double>(count));
    for (size_t i = 0; i < count; ++i) {
      if (improves(rules_.leaf, in_bin(ranked_[i].bin), cost)) pick(ranked_[i].bin);
    }
  }

  // `ranked_` is a heap of `size` entries, greatest first, but for the one at `place`.
  constexpr void sift_down(size_t place, size_t size) {
    const RankedCategory moving = ranked_[place];
    for (size_t child = 2 * place + 1; child < size; place = child, child = 2 * place + 1) {
      if (child + 1 < size) child += ranked_[child].precedes(ranked_[child + 1]) ? 1 : 0;
      if (!moving.precedes(ranked_[child])) break;
      ranked_[place] = ranked_[child];
    }
    ranked_[place] = moving;
  }

  constexpr void replace_top(size_t other, size_t size) {
    const RankedCategory top = ranked_[0];
    ranked_[0] = ranked_[other];
    ranked_[other] = top;
    sift_down(0, size);
  }

  // Moves the `wanted` lowest of `count` to the front, in order. Most others cost one comparison.
  constexpr void sort_lowest(size_t wanted, size_t count) {
    for (size_t place = wanted / 2; place-- > 0;) sift_down(place, wanted);
    for (size_t place = wanted; place < count && wanted > 0; ++place) {
      if (ranked_[place].precedes(ranked_[0])) replace_top(place, wanted);
    }
    for (size_t size = wanted; size-- > 1;) replace_top(size, size);
  }

  // Tries the lowest-ranked category, the lowest two, and so on. Returns whether any was allowed.
  constexpr bool try_run(size_t count, double unit_cost) {
    kernels::SplitRules rules = rules_.leaf;
    rules.l2 += rules_.cat_l2;
    const auto bin_at = [&](size_t place) {
      return static_cast<size_t>(ranked_[place].bin < 0 ? -ranked_[place].bin : ranked_[place].bin);
    };
    const size_t half = (count + 1) / 2;
    const size_t longest = half < rules_.max_cat_threshold ? half : rules_.max_cat_threshold;
    sort_lowest(longest, count);
    Sums left;
    int64_t last_tried = 0;
    size_t best_length = 0;
    double cost = 0;  // follows the log of the number of groups of this length
    for (size_t length = 1; length <= longest; ++length) {
      left = left + in_bin(bin_at(length - 1));
      if (unit_cost > 0) {
        cost += unit_cost *
                portable_log(static_cast<double>(count + 1 - length) / static_cast<double>(length));
      }
      const Sums right = total_ - left;
      if (!rules.allows(right) || right.count < rules_.min_data_per_group) break;
      if (!rules.allows(left) || left.count - last_tried < rules_.min_data_per_group) continue;
      last_tried = left.count;
      if (improves(rules, left, cost)) best_length = length;
    }
    for (size_t place = 0; place < best_length; ++place) pick(bin_at(place));
    return last_tried > 0;
  }

  // Ranks the categories by their smoothed gradient over hessian, and tries runs from either end.
  // Missing values rank as one more category. Whatever is not picked goes right. Returns false
  // if the categories make no two groups that are large enough.
  constexpr bool try_category_groups() {
    const size_t count = list_categories(rules_.fewest_ranked_rows);
    for (size_t i = 0; i < count; ++i) {
      const Sums sums = in_bin(ranked_[i].bin);
      ranked_[i].ratio = static_cast<double>(sums.gradient) /
                         (static_cast<double>(sums.hessian) + rules_.cat_smooth);
    }
    const double cost = cost_of_choice(count);
    const bool from_below = try_run(count, cost);
    for (size_t i = 0; i < count; ++i) ranked_[i] = {-ranked_[i].ratio, -ranked_[i].bin};
    return try_run(count, cost) || from_below;
  }

  const SearchRules& rules_;
  const NodeLimits& limits_;
  FeatureFacts facts_;
  kernels::BinSums cumulative_;
  Sums total_;
  RankedCategory* ranked_;
  uint16_t* picked_;
  Candidate best_;
  double best_score_ = 0;
  double own_step_ = 0;  // only smoothing needs it
};

}  // namespace gradfold

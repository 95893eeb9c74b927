// A leaf solves (Zᵀ H Z + penalty) β = −Zᵀ g, where Z is a column of ones and then its features.
// Each feature is first mapped onto [−1, 1], and the derivatives are divided by their largest. So
// offsets and units cannot spoil the system, and every product can be rounded to an integer, whose
// sums have no order.
#include "trees/boost/linear_leaves.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "trees/forest/walk_kernel.h"

namespace gradfold {
namespace {

using LeafSegment = LeafRows::Segment;
using SegmentValues = std::array<double, LeafRows::kSliceRows>;

// A product of 1 becomes this integer. A slice's sum of them fits 63 bits.
constexpr double kWholeProduct = 0x1p50;
// A feature adds nothing if the earlier ones leave less than this of its variance on [−1, 1].
constexpr double kLeastPivot = 1e-9;
// A feature varies only by rounding if its spread is below these fractions of its size, or of its
// distance from the nearest split.
constexpr double kLeastSpreadBySize = 0x1p-40;
constexpr double kLeastSpreadByGap = 1e-6;
// No row moves by more than this many times the leaf's largest gradient over its mean hessian.
constexpr double kFarthestLeap = 4;

struct ValueRange {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;

  void merge(const ValueRange& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
  void add(const double* values, size_t count) {
    ValueRange own = *this;
    for (size_t i = 0; i < count; ++i) own.merge({values[i], values[i]});
    *this = own;
  }
  double largest_size() const { return std::max({-low, high, 0.0}); }
};

struct WideSum {
  __int128_t total = 0;

  void merge(const WideSum& other) { total += other.total; }
};

// Adding 1.5 × 2^52 rounds a product to an integer, which then lies in the sum's low bits.
int64_t sum_of_rounded_products(const double* a, const double* b, size_t count) {
  constexpr double kShift = 0x1.8p52;
  uint64_t sum = 0;
  for (size_t i = 0; i < count; ++i) sum += std::bit_cast<uint64_t>(a[i] * b[i] + kShift);
  return static_cast<int64_t>(sum - count * std::bit_cast<uint64_t>(kShift));
}

// Calls visit(leaf, the nodes from the root to it).
template <class Visit>
void for_each_leaf_path(const Tree& tree, const Visit& visit) {
  std::vector<const Node*> path;
  std::vector<std::pair<int32_t, size_t>> pending{{tree.root(), 0}};  // a child, and its depth
  while (!pending.empty()) {
    const auto [child, depth] = pending.back();
    pending.pop_back();
    path.resize(depth);
    if (child < 0) {
      visit(static_cast<size_t>(~child), path);
      continue;
    }
    const Node* node = path.emplace_back(&tree.nodes[child]);
    pending.insert(pending.end(), {{node->left, depth + 1}, {node->right, depth + 1}});
  }
}

// Solves by elimination. `system` is (size, size + 1): the upper triangle of a symmetric matrix,
// beside the right-hand side. An unknown whose pivot is not above `least_pivot` is left at 0.
std::vector<double> solve_symmetric(std::vector<double> system, size_t size, double least_pivot) {
  const auto at = [&](size_t row, size_t column) -> double& {
    return system[row * (size + 1) + column];
  };
  for (size_t pivot = 0; pivot < size; ++pivot) {
    for (size_t row = pivot + 1; row < size && at(pivot, pivot) > least_pivot; ++row) {
      const double factor = at(pivot, row) / at(pivot, pivot);
      for (size_t column = row; column <= size; ++column)
        at(row, column) -= factor * at(pivot, column);
    }
  }
  std::vector<double> solution(size);
  for (size_t row = size; row-- > 0;) {
    if (at(row, row) <= least_pivot) continue;
    double rest = at(row, size);
    for (size_t column = row + 1; column < size; ++column)
      rest -= at(row, column) * solution[column];
    solution[row] = rest / at(row, row);
  }
  return solution;
}

class LinearFit {
 public:
  LinearFit(const Context& context, const Workers& workers, const LeafRows& rows, RowArrays arrays,
            LinearRules rules, Tree& tree)
      : context_(context),
        workers_(workers),
        rows_(rows),
        arrays_(arrays),
        rules_(rules),
        tree_(tree),
        samples_(context.threads()),
        plans_(tree.leaves.size()) {}

  void run() {
    const auto ranges =
        fold<ValueRange>([](size_t features) { return features + 2; },
                         [&](const LeafSegment& segment, Sample& sample, ValueRange* own) {
                           take_sample(segment, sample);
                           for (size_t column = 0; column < features_of(segment.leaf) + 2; ++column)
                             own[column].add(sample.column(column), sample.rows);
                         });
    for_each_leaf_path(tree_, [&](size_t leaf, const std::vector<const Node*>& path) {
      plan(leaf, path, ranges[leaf]);
    });
    const auto sums =
        fold<WideSum>([](size_t features) { return 1 + (features + 1) * (features + 4) / 2; },
                      [&](const LeafSegment& segment, Sample& sample, WideSum* own) {
                        take_sample(segment, sample);
                        add_products(segment.leaf, sample, own);
                      });
    for (size_t leaf = 0; leaf < plans_.size(); ++leaf) solve(leaf, sums[leaf]);
    const auto steps = fold<ValueRange>([](size_t) { return size_t{1}; },
                                        [&](const LeafSegment& segment, Sample&, ValueRange* own) {
                                          SegmentValues values;
                                          segment.evaluate(tree_, values.data());
                                          own->add(values.data(), segment.size());
                                        });
    for (size_t leaf = 0; leaf < plans_.size(); ++leaf)
      rein_in(leaf, steps[leaf].front().largest_size());
  }

 private:
  // A segment's sampled rows that have every feature.
  struct Sample {
    size_t rows = 0;
    Buffer<double> values;  // (features + 2, rows): the features, the gradient and the hessian

    double* column(size_t index) { return values.data() + index * rows; }
  };

  // A column enters the system as (value − centre) × scale.
  struct Axis {
    double centre = 0;
    double scale = 0;
  };

  struct LeafPlan {
    std::vector<Axis> axes;  // by column of a Sample
    double largest_step = HUGE_VAL;
  };

  size_t features_of(size_t leaf) const { return tree_.linear[leaf].features.size(); }

  // Calls add(segment, scratch, its leaf's partials) for every segment, and returns each leaf's
  // partials merged over threads and workers. count(features) is how many a leaf has.
  template <class Partial, class Count, class Add>
  std::vector<std::vector<Partial>> fold(const Count& count, const Add& add) {
    std::vector<size_t> firsts{0};
    for (const LinearLeaf& leaf : tree_.linear)
      firsts.push_back(firsts.back() + count(leaf.features.size()));
    std::vector<std::vector<Partial>> by_thread(context_.threads());
    rows_.for_each(context_, [&](const LeafSegment& segment, size_t thread) {
      by_thread[thread].resize(firsts.back());
      add(segment, samples_[thread], &by_thread[thread][firsts[segment.leaf]]);
    });
    std::vector<Partial> all(firsts.back());
    for (const std::vector<Partial>& own : by_thread) {
      for (size_t i = 0; i < own.size(); ++i) all[i].merge(own[i]);
    }
    workers_.merge(std::span(all));
    std::vector<std::vector<Partial>> by_leaf(plans_.size());
    for (size_t leaf = 0; leaf < by_leaf.size(); ++leaf)
      by_leaf[leaf].assign(all.data() + firsts[leaf], all.data() + firsts[leaf + 1]);
    return by_leaf;
  }

  void take_sample(const LeafSegment& segment, Sample& sample) const {
    const size_t features = features_of(segment.leaf);
    const size_t rows = segment.size();
    SegmentValues gaps;  // 0 if a row's values are all finite, or else NaN
    std::fill_n(gaps.begin(), rows, 0);
    for (size_t column = 0; column < features; ++column) {
      const double* values = segment.column(column);
      for (size_t row = 0; row < rows; ++row) gaps[row] += 0 * values[row];
    }
    std::array<uint16_t, LeafRows::kSliceRows> kept;
    size_t count = 0;
    for (size_t row = 0; row < rows; ++row) {
      kept[count] = static_cast<uint16_t>(row);
      const size_t drawn =
          arrays_.in_sample != nullptr ? arrays_.in_sample[segment.positions[row]] : 1;
      count += gaps[row] == 0 ? drawn : 0;
    }
    sample.rows = count;
    sample.values.reset_roomily((features + 2) * count);
    for (size_t column = 0; column < features; ++column) {
      const double* values = segment.column(column);
      double* out = sample.column(column);
      for (size_t row = 0; row < count; ++row) out[row] = values[kept[row]];
    }
    double* gradients = sample.column(features);
    double* hessians = sample.column(features + 1);
    for (size_t row = 0; row < count; ++row) {
      const size_t at = tree_.output * arrays_.rows + segment.positions[kept[row]];
      gradients[row] = finite_or(arrays_.gradients[at], 0);
      hessians[row] = arrays_.hessians != nullptr ? finite_or(arrays_.hessians[at], 0) : 1;
    }
  }

  void plan(size_t leaf, const std::vector<const Node*>& path, std::span<const ValueRange> ranges) {
    std::vector<Axis>& axes = plans_[leaf].axes;
    for (const uint32_t feature : tree_.linear[leaf].features) {
      const auto [low, high] = ranges[axes.size()];
      const double centre = low / 2 + high / 2;
      const double spread = high / 2 - low / 2;
      double gap = HUGE_VAL;
      for (const Node* node : path) {
        if (node->feature == feature) gap = std::min(gap, std::fabs(node->threshold - centre));
      }
      const bool varies = low < high && spread > kLeastSpreadBySize * std::fabs(centre) &&
                          spread > kLeastSpreadByGap * finite_or(gap, 0) && spread > 1e-150;
      axes.push_back(varies ? Axis{centre, 1 / spread} : Axis());
    }
    for (const ValueRange& range : ranges.last(2))
      axes.push_back({0, range.largest_size() > 0 ? 1 / range.largest_size() : 1});
  }

  // Adds the number of rows, and then the system's upper triangle and right-hand side by rows.
  void add_products(size_t leaf, Sample& sample, WideSum* sums) const {
    const size_t features = features_of(leaf);
    const size_t rows = sample.rows;
    for (size_t column = 0; column < features + 2; ++column) {
      const auto [centre, scale] = plans_[leaf].axes[column];
      const double factor = column < features ? scale : scale * kWholeProduct;
      double* values = sample.column(column);
      for (size_t row = 0; row < rows; ++row) values[row] = (values[row] - centre) * factor;
    }
    SegmentValues ones;
    std::fill_n(ones.begin(), rows, 1);
    const auto column_of = [&](size_t unknown) -> const double* {
      return unknown == 0 ? ones.data() : sample.column(unknown - 1);
    };
    const double* gradients = sample.column(features);
    const double* hessians = sample.column(features + 1);
    SegmentValues weighted;
    (sums++)->total += rows;
    for (size_t first = 0; first <= features; ++first) {
      const double* values = column_of(first);
      for (size_t row = 0; row < rows; ++row) weighted[row] = values[row] * hessians[row];
      for (size_t second = first; second <= features; ++second)
        (sums++)->total += sum_of_rounded_products(weighted.data(), column_of(second), rows);
      (sums++)->total += sum_of_rounded_products(values, gradients, rows);
    }
  }

  void solve(size_t leaf, std::span<const WideSum> sums) {
    LinearLeaf& linear = tree_.linear[leaf];
    const std::vector<Axis>& axes = plans_[leaf].axes;
    const size_t size = linear.features.size() + 1;
    const double gradient_scale = axes[size - 1].scale;
    const double hessian_scale = axes[size].scale;
    const auto rows = static_cast<double>(sums.front().total);
    std::vector<double> system(size * (size + 1));
    for (size_t row = 0, next = 1; row < size; ++row) {
      for (size_t column = row; column <= size; ++column)
        system[row * (size + 1) + column] = static_cast<double>(sums[next++].total) / kWholeProduct;
      const double scale = row > 0 ? axes[row - 1].scale : 0;
      system[row * (size + 2)] += rules_.penalty * scale * scale * hessian_scale;
    }
    const double hessian = system.front();
    const double least_pivot = kLeastPivot * std::fabs(hessian) + 64 * rows / kWholeProduct;
    const std::vector<double> solution = solve_symmetric(std::move(system), size, least_pivot);
    const double unit = rules_.rate * hessian_scale / gradient_scale;
    linear.constant = -unit * solution.front();
    for (size_t index = 1; index < size; ++index) {
      linear.slopes.push_back(-unit * solution[index] * axes[index - 1].scale);
      linear.constant -= linear.slopes.back() * axes[index - 1].centre;
    }
    // A slope that is not finite leaves the constant so too.
    if (rows < static_cast<double>(size) || hessian <= least_pivot ||
        !std::isfinite(linear.constant)) {
      linear = {tree_.leaves[leaf].value};
      return;
    }
    plans_[leaf].largest_step =
        std::min(rules_.largest_step, kFarthestLeap * unit * rows / hessian);
  }

  // A row that is far from the sampled ones, or whose hessian is tiny, hardly shapes the fit, which
  // can throw it anywhere. This moves the leaf towards its plain value until no row goes too far.
  void rein_in(size_t leaf, double farthest) {
    const double plain = tree_.leaves[leaf].value;
    const double allowed = std::max(plans_[leaf].largest_step, std::fabs(plain));
    if (farthest <= allowed) return;
    const double kept = (allowed - std::fabs(plain)) / (farthest - std::fabs(plain));
    LinearLeaf& linear = tree_.linear[leaf];
    linear.constant = kept * linear.constant + (1 - kept) * plain;
    for (double& slope : linear.slopes) slope *= kept;
  }

  const Context& context_;
  const Workers& workers_;
  const LeafRows& rows_;
  RowArrays arrays_;
  LinearRules rules_;
  Tree& tree_;
  std::vector<Sample> samples_;  // by thread
  std::vector<LeafPlan> plans_;
};

}  // namespace

void choose_leaf_features(const RawRows& raw, Tree& tree) {
  const Schema& schema = *raw.schema;
  const auto is_amount = [&](size_t feature) {
    return feature < schema.features.size()
               ? schema.features[feature].type != FieldType::kCategory
               : !schema.derived[feature - schema.features.size()].is_of_time();
  };
  tree.linear.resize(tree.leaves.size());
  for_each_leaf_path(tree, [&](size_t leaf, const std::vector<const Node*>& path) {
    std::vector<uint32_t>& features = tree.linear[leaf].features;
    for (const Node* node : path) {
      if (is_amount(node->feature)) features.push_back(node->feature);
    }
    std::ranges::sort(features);
    features.erase(std::unique(features.begin(), features.end()), features.end());
  });
}

void fit_linear_leaves(const Context& context, const Workers& workers, const LeafRows& rows,
                       RowArrays arrays, LinearRules rules, Tree& tree) {
  LinearFit(context, workers, rows, arrays, rules, tree).run();
}

}  // namespace gradfold

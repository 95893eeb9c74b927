#include "reference/boosting.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dataset/binning.h"
#include "dataset/description.h"
#include "dataset/targets.h"
#include "model/model_state.h"
#include "options/declarations.h"
#include "trees/growth/tree_settings.h"

namespace gradfold::testing {
namespace {

struct Totals {
  double gradient = 0;
  double hessian = 0;
  int64_t rows = 0;

  void add(const Totals& other, int sign = 1) {
    gradient += sign * other.gradient;
    hessian += sign * other.hessian;
    rows += sign * other.rows;
  }
};

struct OpenLeaf {
  std::vector<uint32_t> rows;
  int64_t depth = 0;
  double value = 0;  // before the learning rate
  Totals totals = {};
  Node best = {};
  size_t last_left = 0;
};

class TreeBuilder {
 public:
  TreeBuilder(const TreeSettings& settings, const std::vector<FeatureBins>& binning,
              const std::vector<std::vector<uint16_t>>& bins, const std::vector<Totals>& rows)
      : settings_(settings), binning_(binning), bins_(bins), rows_(rows) {
    double hessians = 0;
    for (const Totals& row : rows) {
      dispersion_ += row.gradient * row.gradient;
      hessians += row.hessian;
    }
    dispersion_ /= hessians;
  }

  // Adds the tree's values to `scores`.
  Tree grow(std::vector<double>& scores, double largest_step) {
    std::vector<uint32_t> all(rows_.size());
    std::iota(all.begin(), all.end(), 0);
    std::vector<OpenLeaf> leaves{open(std::move(all), nullptr)};
    Tree tree;
    while (leaves.size() < settings_.num_leaves) {
      const auto chosen =
          std::max_element(leaves.begin(), leaves.end(),
                           [](const auto& a, const auto& b) { return a.best.gain < b.best.gain; });
      if (chosen->best.gain <= settings_.min_split_gain) break;
      split(tree, leaves, static_cast<int32_t>(chosen - leaves.begin()));
    }
    for (const OpenLeaf& leaf : leaves) {
      const double value =
          std::clamp(leaf.value * settings_.learning_rate, -largest_step, largest_step);
      tree.leaves.push_back({value, leaf.totals.hessian, leaf.totals.rows});
      for (const uint32_t row : leaf.rows) scores[row] += value;
    }
    return tree;
  }

 private:
  double shrunk(Totals totals) const {
    return std::copysign(std::max(std::fabs(totals.gradient) - settings_.reg_alpha, 0.0),
                         totals.gradient);
  }
  double value_of(Totals totals, const OpenLeaf* parent, double more_l2 = 0) const {
    const double largest = settings_.max_delta_step.value_or(HUGE_VAL);
    const double newton = std::clamp(
        -shrunk(totals) / (totals.hessian + settings_.reg_lambda + more_l2), -largest, largest);
    if (parent == nullptr) return newton;
    const auto rows = static_cast<double>(totals.rows);
    return (rows * newton + settings_.path_smooth * parent->value) / (rows + settings_.path_smooth);
  }
  double gain_of(const OpenLeaf& leaf, uint32_t feature, Totals left, Totals right,
                 double more_l2 = 0, double cost = 0) const {
    const auto score = [&](Totals totals, double l2) {
      const double value = value_of(totals, &leaf, l2);
      return -2 * shrunk(totals) * value -
             (totals.hessian + settings_.reg_lambda + l2) * value * value;
    };
    const double before = score(leaf.totals, 0);
    const double gain = score(left, more_l2) + score(right, more_l2) - before - cost;
    if (gain <= settings_.min_split_gain + 1e-10 * std::fabs(before)) return 0;
    const TextList& factors = settings_.feature_contri;
    return settings_.min_split_gain +
           (factors.empty() ? 1 : std::stod(factors[feature])) * (gain - settings_.min_split_gain);
  }
  bool allowed(Totals totals) const {
    return totals.rows >= std::max<int64_t>(1, settings_.min_child_samples) &&
           totals.hessian >= settings_.min_child_weight;
  }

  static std::vector<uint32_t> bins_with(double rows, const std::vector<Totals>& histogram) {
    std::vector<uint32_t> bins;
    for (uint32_t bin = 0; bin < histogram.size(); ++bin) {
      if (static_cast<double>(histogram[bin].rows) >= std::max(rows, 1.0)) bins.push_back(bin);
    }
    return bins;
  }

  // What cat_penalty takes from a split that picks so many of the `eligible` bins.
  double cost_of(const OpenLeaf& leaf, const std::vector<Totals>& histogram,
                 const std::vector<uint32_t>& eligible, size_t picked) const {
    if (histogram.size() <= 33) return 0;
    double spread = 0;
    for (const uint32_t bin : eligible) {
      const Totals& one = histogram[bin];
      spread +=
          one.hessian *
          std::pow(one.gradient / one.hessian - leaf.totals.gradient / leaf.totals.hessian, 2);
    }
    const auto n = static_cast<double>(eligible.size());
    const auto k = static_cast<double>(picked);
    return settings_.cat_penalty.value_or(1) * 6 * dispersion_ *
           std::pow(std::min(1.0, n * dispersion_ / spread), 2) *
           (std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1));
  }

  // Takes the split that sends those bins left if it is the best so far. Returns whether it is
  // allowed. Bin 0 holds the missing values, and category c is in bin c + 1.
  bool try_categories(OpenLeaf& leaf, uint32_t feature, const std::vector<Totals>& histogram,
                      const std::vector<uint32_t>& bins, const std::vector<uint32_t>& eligible,
                      double more_l2) const {
    Totals left;
    Node node{.feature = feature, .missing_left = false};
    for (const uint32_t bin : bins) {
      left.add(histogram[bin]);
      if (bin == 0) node.missing_left = true;
      if (bin > 0) node.categories.push_back(bin - 1);
    }
    Totals right = leaf.totals;
    right.add(left, -1);
    if (!allowed(left) || !allowed(right)) return false;
    std::sort(node.categories.begin(), node.categories.end());
    node.gain = gain_of(leaf, feature, left, right, more_l2,
                        cost_of(leaf, histogram, eligible, bins.size()));
    if (node.gain > leaf.best.gain * (1 + 1e-9)) leaf.best = node;
    return true;
  }

  // Returns whether any two groups were allowed.
  bool search_groups(OpenLeaf& leaf, uint32_t feature, const std::vector<Totals>& histogram) const {
    std::vector<uint32_t> ranked = bins_with(settings_.fewest_ranked_rows, histogram);
    std::ranges::stable_sort(ranked, {}, [&](uint32_t bin) {
      return histogram[bin].gradient / (histogram[bin].hessian + settings_.cat_smooth);
    });
    const size_t longest = std::min((ranked.size() + 1) / 2, *settings_.max_cat_threshold);
    bool any = false;
    for (int end = 0; end < 2; ++end, std::ranges::reverse(ranked)) {
      std::vector<uint32_t> group;
      int64_t rows = 0;
      int64_t rows_last_tried = 0;
      while (group.size() < longest) {
        group.push_back(ranked[group.size()]);
        rows += histogram[group.back()].rows;
        if (std::min(rows - rows_last_tried, leaf.totals.rows - rows) >=
                settings_.min_data_per_group &&
            try_categories(leaf, feature, histogram, group, ranked, settings_.cat_l2)) {
          rows_last_tried = rows;
          any = true;
        }
      }
    }
    return any;
  }

  void search(OpenLeaf& leaf, uint32_t feature) const {
    const std::vector<double>& edges = binning_[feature].edges;
    std::vector<Totals> histogram(binning_[feature].count);
    for (const uint32_t row : leaf.rows) histogram[bins_[feature][row]].add(rows_[row]);
    if (binning_[feature].categorical) {
      const bool few = histogram.size() - 1 <= settings_.max_cat_to_onehot ||
                       leaf.totals.rows < 2 * settings_.min_data_per_group;
      if (!few && (search_groups(leaf, feature, histogram) || leaf.depth > 0)) return;
      const auto eligible = bins_with(static_cast<double>(settings_.min_child_samples), histogram);
      for (const uint32_t bin : eligible)
        try_categories(leaf, feature, histogram, {bin}, eligible, 0);
      return;
    }
    for (const bool missing_left : {false, true}) {
      Totals left = missing_left ? histogram[0] : Totals{};
      for (size_t bin = 1; bin < histogram.size(); ++bin) {
        left.add(histogram[bin]);
        Totals right = leaf.totals;
        right.add(left, -1);
        if (!allowed(left) || !allowed(right)) continue;
        const double gain = gain_of(leaf, feature, left, right);
        if (gain <= leaf.best.gain * (1 + 1e-9)) continue;
        leaf.best = {
            .feature = feature,
            .threshold = bin <= edges.size() ? edges[bin - 1] : HUGE_VAL,
            .missing_left = histogram[0].rows > 0 ? missing_left : left.hessian > right.hessian,
            .gain = gain};
        leaf.last_left = bin;
      }
    }
  }

  OpenLeaf open(std::vector<uint32_t> rows, const OpenLeaf* parent) const {
    OpenLeaf leaf{std::move(rows), parent != nullptr ? parent->depth + 1 : 0};
    for (const uint32_t row : leaf.rows) leaf.totals.add(rows_[row]);
    leaf.value = value_of(leaf.totals, parent);
    if (settings_.max_depth > 0 && leaf.depth >= settings_.max_depth) return leaf;
    for (uint32_t feature = 0; feature < bins_.size(); ++feature) search(leaf, feature);
    return leaf;
  }

  void split(Tree& tree, std::vector<OpenLeaf>& leaves, int32_t index) const {
    OpenLeaf parent = std::move(leaves[index]);
    std::vector<uint32_t> left;
    std::vector<uint32_t> right;
    for (const uint32_t row : parent.rows) {
      const size_t bin = bins_[parent.best.feature][row];
      const bool goes_left = bin == 0 ? parent.best.missing_left
                             : binning_[parent.best.feature].categorical
                                 ? std::ranges::binary_search(parent.best.categories, bin - 1)
                                 : bin <= parent.last_left;
      (goes_left ? left : right).push_back(row);
    }
    for (Node& node : tree.nodes) {
      if (node.left == ~index) node.left = static_cast<int32_t>(tree.nodes.size());
      if (node.right == ~index) node.right = static_cast<int32_t>(tree.nodes.size());
    }
    parent.best.left = ~index;
    parent.best.right = ~static_cast<int32_t>(leaves.size());
    tree.nodes.push_back(parent.best);
    leaves[index] = open(std::move(left), &parent);
    leaves.push_back(open(std::move(right), &parent));
  }

  const TreeSettings& settings_;
  const std::vector<FeatureBins>& binning_;
  const std::vector<std::vector<uint16_t>>& bins_;
  const std::vector<Totals>& rows_;
  double dispersion_ = 0;
};

// `scores` is (outputs, rows).
Totals derivatives(size_t classes, const std::vector<std::vector<double>>& scores, size_t output,
                   size_t row, double target) {
  if (classes == 0) return {scores[0][row] - target, 1, 1};
  if (classes == 2) {
    const double p = 1 / (1 + std::exp(-scores[0][row]));
    return {p - target, p * (1 - p), 1};
  }
  double total = 0;
  for (const std::vector<double>& of_class : scores) total += std::exp(of_class[row]);
  const double p = std::exp(scores[output][row]) / total;
  const auto count = static_cast<double>(classes);
  return {p - (target == static_cast<double>(output) ? 1 : 0), count / (count - 1) * p * (1 - p),
          1};
}

std::vector<double> starting_scores(size_t classes, const Targets& targets) {
  std::vector<double> sums(std::max<size_t>(classes, 1));
  double total = 0;
  for (size_t row = 0; row < targets.rows(); ++row) {
    const double y = targets.values[row];
    sums[classes == 0 ? 0 : static_cast<size_t>(y)] += targets.weight(row) * (classes == 0 ? y : 1);
    total += targets.weight(row);
  }
  if (classes == 2) return {std::log(sums[1] / sums[0])};
  for (double& sum : sums) sum = classes == 0 ? sum / total : std::log(sum / total);
  return sums;
}

}  // namespace

Forest reference_forest(const Recipe& recipe, const Table& table, const Options& options) {
  TreeSettings settings(parse_options(options));
  const Targets targets{values_of(table, "y"),
                        recipe.weight_decades > 0 ? values_of(table, "w") : std::vector<double>()};
  double log_weights = 0;
  for (const double weight : targets.weights) log_weights += std::log(weight);
  if (const double unit = std::exp(log_weights / static_cast<double>(table.rows())); unit > 16)
    settings.scale_defaults(unit);
  std::vector<FeatureColumn> columns;
  const size_t features = recipe.features + (recipe.categories ? 2 : 0);
  for (size_t feature = 0; feature < features; ++feature) columns.push_back({feature});
  const Schema schema = choose_tree_schema(Context(1), table, columns, RowSet(table.rows()));
  const std::vector<FieldReader> readers = feature_readers(table, schema);
  const std::vector<FeatureBins> binning =
      choose_bins(Context(1), {&table, {}, RowSet(table.rows()), targets.weights}, schema.features,
                  readers, bin_rules(settings, schema));
  std::vector<std::vector<uint16_t>> bins(features);
  std::vector<double> values(table.rows());
  for (size_t feature = 0; feature < features; ++feature) {
    const std::vector<double>& edges = binning[feature].edges;
    readers[feature].read(RowSet(table.rows()), 0, values);
    for (const double value : values) {
      const double below =
          binning[feature].categorical
              ? value
              : static_cast<double>(std::ranges::lower_bound(edges, value) - edges.begin());
      bins[feature].push_back(static_cast<uint16_t>(std::isnan(value) ? 0 : below + 1));
    }
  }

  Forest forest{starting_scores(recipe.classes, targets), {}};
  std::vector<std::vector<double>> scores;
  for (const double base : forest.base) scores.emplace_back(table.rows(), base);
  std::vector<Totals> rows(table.rows());
  for (int64_t round = 0; round < settings.n_estimators; ++round) {
    const std::vector<std::vector<double>> before = scores;
    for (uint32_t output = 0; output < scores.size(); ++output) {
      for (size_t row = 0; row < rows.size(); ++row) {
        rows[row] = derivatives(recipe.classes, before, output, row, targets.values[row]);
        rows[row].gradient *= targets.weight(row);
        rows[row].hessian *= targets.weight(row);
      }
      forest.trees.push_back(TreeBuilder(settings, binning, bins, rows)
                                 .grow(scores[output], recipe.classes > 0 ? 4 : HUGE_VAL));
      forest.trees.back().output = output;
    }
  }
  return forest;
}

std::vector<double> reference_predict(const Forest& forest, const Schema& schema,
                                      const Table& table) {
  const std::vector<FieldReader> readers = feature_readers(table, schema);
  std::vector<double> scores;
  for (size_t row = 0; row < table.rows(); ++row) {
    scores.insert(scores.end(), forest.base.begin(), forest.base.end());
    for (const Tree& tree : forest.trees) {
      int32_t at = tree.root();
      while (at >= 0) {
        const Node& node = tree.nodes[at];
        double value = 0;
        readers[node.feature].read(RowSet(table.rows()), row, {&value, 1});
        bool left = value <= node.threshold;
        if (std::isnan(value)) {
          left = node.missing_left;
        } else if (schema.features[node.feature].is_categorical()) {
          left = std::count(node.categories.begin(), node.categories.end(),
                            static_cast<uint32_t>(value)) > 0;
        }
        at = left ? node.left : node.right;
      }
      scores[row * forest.base.size() + tree.output] += tree.leaves[~at].value;
    }
  }
  return scores;
}

std::pair<double, double> held_out_losses(const Recipe& recipe, const Options& given) {
  const Context context;
  const Options options = options_for(recipe, given);
  const Table table = make_table(recipe);
  const Model ours = train(context, table, options);
  ModelParts parts = static_cast<const ModelParts&>(state_of(ours));
  parts.forest = reference_forest(recipe, table, options);

  Recipe fresh = recipe;
  fresh.seed += 1000;
  fresh.rows = std::min<size_t>(recipe.rows, 1'000'000);
  const Table held_out = make_table(fresh);
  return {ours.evaluate(context, held_out, options).front().value,
          make_model(std::move(parts)).evaluate(context, held_out, options).front().value};
}

}  // namespace gradfold::testing

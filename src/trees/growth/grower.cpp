#include "trees/growth/grower.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <queue>
#include <utility>

#include "core/portable_math.h"
#include "gradfold/error.h"
#include "trees/growth/node_features.h"

namespace gradfold {
namespace {

// A wave prepares the splits that rank within this fraction of those still allowed, and whose gain
// is at least this fraction of the best. Children can displace the others, which would waste their
// work.
struct WaveLimits {
  double rank;
  double gain;
};
constexpr WaveLimits kCareful{1.0 / 3, 1.0 / 3};
constexpr WaveLimits kEager{0.7, 0.03};

// Far above any sum, and low enough that no product in a score overflows.
double capped(double units) { return std::min(units, 0x1p200); }

int64_t at_least_one(double amount) {
  return static_cast<int64_t>(std::clamp(std::ceil(amount), 1.0, 0x1p60));
}

double score_per_gain(CellScale scale) { return scale.gradient * scale.gradient / scale.hessian; }

// What monotone_penalty leaves of a constrained feature's gain at this depth. It is never quite
// nothing, so that a node in which no other feature can split still does.
double monotone_factor(double penalty, int64_t depth) {
  constexpr double kLeast = 1e-15;
  const auto level = static_cast<double>(depth);
  if (penalty >= level + 1) return kLeast;
  const double lost = std::min(penalty, 1.0) *
                      portable_exp(std::numbers::ln2 * (std::max(penalty - 1, 0.0) - level));
  return std::max(1 - lost, kLeast);
}

}  // namespace

double leaf_value(double step, double largest_step) {
  const double value = std::clamp(step, -largest_step, largest_step);
  if (std::fabs(value) < 1e300) return value;
  throw Error(Error::Kind::kData,
              "training diverged: a leaf value overflowed; lower learning_rate");
}

// Branches that have a split, in the order in which they would be accepted.
class Grower::Queue {
 public:
  Queue(const std::vector<Branch>& branches, bool by_depth)
      : branches_(&branches), by_depth_(by_depth) {}

  bool empty() const { return heap_.empty(); }
  size_t top() const { return heap_.top().index; }

  void push(size_t index) {
    const Branch& branch = (*branches_)[index];
    if (!branch.split.found()) return;
    heap_.push({by_depth_ ? -branch.depth : 0, branch.gain, -branch.rows_to_the_left, index});
  }

  // Removes the top, and adds its children if it has been prepared.
  size_t advance() {
    const size_t index = top();
    heap_.pop();
    if (const size_t left = (*branches_)[index].left) {
      push(left);
      push(left + 1);
    }
    return index;
  }

 private:
  struct Entry {
    int64_t height;
    double gain;
    int64_t leftness;
    size_t index;

    auto operator<=>(const Entry&) const = default;
  };

  const std::vector<Branch>* branches_;
  bool by_depth_;
  std::priority_queue<Entry> heap_;
};

void Grower::set_rules(CellScale scale) {
  scale_ = scale;
  rules_ = {.leaf = {.l1 = capped(settings_.reg_alpha * scale.gradient),
                     .l2 = capped(settings_.reg_lambda * scale.hessian),
                     .min_hessian = at_least_one(settings_.min_child_weight * scale.hessian),
                     .min_count = std::max<int64_t>(settings_.min_child_samples, 1)},
            .least_gain = settings_.min_split_gain * score_per_gain(scale),
            .weighs_gains = !settings_.gain_factors.empty() ||
                            (settings_.monotone_penalty > 0 && !settings_.monotone.empty()),
            .extra_trees = settings_.extra_trees,
            .max_cat_to_onehot = settings_.max_cat_to_onehot,
            .max_cat_threshold = settings_.max_cat_threshold,
            .min_data_per_group = settings_.min_data_per_group,
            .fewest_ranked_rows = at_least_one(settings_.fewest_ranked_rows),
            .cat_smooth = capped(settings_.cat_smooth * scale.hessian),
            .cat_l2 = capped(settings_.cat_l2 * scale.hessian),
            .cat_penalty = capped(settings_.cat_penalty),
            .dispersion = plan_->needs_dispersion
                              ? capped(steps_.dispersion(*plan_) * score_per_gain(scale))
                              : 0};
}

GrownTree Grower::grow(const TreePlan& plan) {
  plan_ = &plan;
  set_rules(steps_.start_tree(plan));
  branches_.assign(1, {});
  NodeLimits& limits = branches_.front().limits;
  if (settings_.max_delta_step.is_set())
    limits.largest_step = settings_.max_delta_step * (scale_.gradient / scale_.hessian);
  limits.is_root = true;
  limits.smoothing = settings_.path_smooth;
  limits.binds = limits.largest_step < NodeLimits::kNone || limits.smoothing > 0;
  search({}, {{&branches_.front()}});

  Queue queue(branches_, by_depth_);
  queue.push(0);
  std::vector<size_t> accepted;
  while (!queue.empty() && accepted.size() + 1 < settings_.num_leaves) {
    if (branches_[queue.top()].left == 0) {
      const size_t splits_left = settings_.num_leaves - 1 - accepted.size();
      prepare(choose_wave(queue, splits_left), splits_left == 1);
    }
    accepted.push_back(queue.advance());
  }
  return assemble(accepted);
}

bool Grower::may_split(const Branch& branch) const {
  return (settings_.max_depth <= 0 || branch.depth < settings_.max_depth) &&
         rules_.can_split(branch.sums);
}

// Plays the rest of the growth through on the splits known so far. Unknown ones can only push a
// split later, so those beyond the last place are ruled out, and give up their histograms.
std::vector<size_t> Grower::choose_wave(Queue queue, size_t splits_left) {
  const WaveLimits limits = eager_ ? kEager : kCareful;
  const double least_gain = branches_[queue.top()].gain * limits.gain;
  const auto places = static_cast<size_t>(static_cast<double>(splits_left) * limits.rank);
  std::vector<size_t> wave{queue.advance()};
  for (size_t place = 1; !queue.empty(); ++place) {
    const size_t index = queue.advance();
    const Branch& branch = branches_[index];
    if (branch.left != 0) continue;
    if (place >= splits_left) {
      steps_.release(index);
    } else if ((by_depth_ || (place <= places && branch.gain >= least_gain)) &&
               branches_.size() + 2 * (wave.size() + splits_left) <
                   most_nodes(settings_.num_leaves)) {
      wave.push_back(index);
    }
  }
  return wave;
}

Routing Grower::routing_of(size_t index) const {
  const Branch& branch = branches_[index];
  const Split& split = branch.split;
  const uint8_t* table = branch.goes_right.empty() ? nullptr : branch.goes_right.data();
  return {index, branch.left, split.feature, {split.last_left, split.missing_left, table}};
}

void Grower::add_children(size_t index) {
  const size_t first = branches_.size();
  branches_.resize(first + 2);
  Branch& parent = branches_[index];
  Branch& left = branches_[first];
  Branch& right = branches_[first + 1];
  const Split& split = parent.split;
  parent.left = first;
  const double parent_step = own_step(rules_.leaf, parent.sums, parent.limits);
  for (const size_t side : {0, 1}) {
    Branch& child = branches_[first + side];
    child.node = first + side;
    child.sums = side == 0 ? split.left : parent.sums - split.left;
    child.limits = parent.limits;
    child.limits.is_root = false;
    child.limits.step = limited_step(rules_.leaf, child.sums, parent.limits, parent_step);
    child.depth = parent.depth + 1;
    child.rows_to_the_left = parent.rows_to_the_left + (side == 0 ? 0 : split.left.count);
    if (settings_.interactions.empty()) continue;
    child.path = parent.path;
    child.path.push_back(split.feature);
  }
  if (const int direction = settings_.monotone_of(split.feature)) {
    const double middle = left.limits.step / 2 + right.limits.step / 2;
    left.limits.binds = right.limits.binds = true;
    (direction > 0 ? left : right).limits.high = middle;
    (direction > 0 ? right : left).limits.low = middle;
  }
  if (bins_[split.feature].categorical) {
    parent.goes_right.assign(bins_[split.feature].count, 1);
    parent.goes_right[0] = split.missing_left ? 0 : 1;
    for (const uint16_t bin : split.left_bins) parent.goes_right[bin] = 0;
  }
}

// Partitions each branch's rows, and finds its children's splits.
void Grower::prepare(const std::vector<size_t>& wave, bool last_split) {
  for (const size_t index : wave) add_children(index);
  std::vector<Routing> routings;
  std::vector<SearchPair> pairs;
  for (const size_t index : wave) {
    routings.push_back(routing_of(index));
    Branch* smaller = &branches_[branches_[index].left];
    Branch* larger = smaller + 1;
    if (smaller->sums.count > larger->sums.count) std::swap(smaller, larger);
    if (last_split || (!may_split(*smaller) && !may_split(*larger))) {
      steps_.release(index);
    } else {
      pairs.push_back({smaller, larger, index});
    }
  }
  search(routings, pairs);
}

void Grower::search(std::span<const Routing> routings, const std::vector<SearchPair>& pairs) {
  std::vector<Branch*> searched;
  for (const SearchPair& pair : pairs) {
    searched.push_back(&branches_[pair.built->node]);
    if (pair.sibling != nullptr) searched.push_back(&branches_[pair.sibling->node]);
  }
  for (Branch* branch : searched) {
    // Keyed on the node's place in the tree, since its index depends on the waves.
    const Random random = plan_->random.branch(branch->depth).branch(branch->rows_to_the_left);
    branch->limits.random = random;
    if (rules_.weighs_gains)
      branch->limits.monotone_factor = monotone_factor(settings_.monotone_penalty, branch->depth);
    branch->is_last = branch->depth + 1 == settings_.max_depth;
    branch->allowed =
        allowed_features(settings_, bins_.size(), plan_->features, branch->path, random.branch(0));
  }
  steps_.expand(routings, pairs, rules_);
  for (Branch* branch : searched) {
    branch->allowed = std::vector<uint8_t>();
    if (!branch->split.found()) {
      steps_.release(branch->node);
      continue;
    }
    const double merit = branch->split.merit;
    branch->gain =
        (rules_.weighs_gains ? merit + rules_.least_gain
                             : merit - unsplit_score(rules_.leaf, branch->sums, branch->limits)) /
        score_per_gain(scale_);
  }
}

Leaf Grower::leaf_of(const Branch& branch) const {
  const kernels::Sums sums = branch.sums;
  const double step = sums.hessian == 0 ? 0 : own_step(rules_.leaf, sums, branch.limits);
  return {leaf_value(step * (scale_.hessian / scale_.gradient) * plan_->rate, plan_->largest_step),
          static_cast<double>(sums.hessian) / scale_.hessian, sums.count};
}

GrownTree Grower::assemble(const std::vector<size_t>& accepted) {
  GrownTree grown;
  grown.tree.output = static_cast<uint32_t>(plan_->output);
  std::vector<int32_t> node_of(branches_.size(), -1);
  for (size_t node = 0; node < accepted.size(); ++node)
    node_of[accepted[node]] = static_cast<int32_t>(node);
  const auto child = [&](size_t index) {
    if (node_of[index] >= 0) return node_of[index];
    grown.tree.leaves.push_back(leaf_of(branches_[index]));
    grown.binned.leaves.push_back({index, grown.tree.leaves.back().value});
    return ~static_cast<int32_t>(grown.tree.leaves.size() - 1);
  };
  if (accepted.empty()) child(0);
  for (const size_t index : accepted) {
    Branch& branch = branches_[index];
    const Split& split = branch.split;
    const FeatureBins& bins = bins_[split.feature];
    Node node{.feature = split.feature,
              .missing_left = split.missing_left,
              .left = child(branch.left),
              .right = child(branch.left + 1),
              .gain = branch.gain};
    for (const uint16_t bin : split.left_bins) node.categories.push_back(bin - 1U);
    std::sort(node.categories.begin(), node.categories.end());
    if (!bins.categorical) {
      node.threshold = split.last_left <= bins.edges.size()
                           ? bins.edges[split.last_left - 1]
                           : std::numeric_limits<double>::infinity();
    }
    grown.tree.nodes.push_back(std::move(node));
    grown.binned.routings.push_back(routing_of(index));
    if (bins.categorical) grown.binned.tables.push_back(std::move(branch.goes_right));
  }
  return grown;
}

}  // namespace gradfold

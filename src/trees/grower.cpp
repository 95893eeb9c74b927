#include "trees/grower.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "core/fail.h"

namespace gradfold {
namespace {

// A wave prepares the splits that rank within this share of those still allowed, and whose gain is
// at least this share of the best. Children can displace the others, which would waste their work.
constexpr double kWaveRankShare = 1.0 / 3;
constexpr double kWaveGainShare = 1.0 / 3;

}  // namespace

// Branches that have a split, highest gain first.
class Grower::Queue {
 public:
  explicit Queue(const std::vector<Branch>& branches) : branches_(&branches) {}

  bool empty() const { return heap_.empty(); }
  size_t top() const { return heap_.front().index; }

  void push(size_t index) {
    const Branch& branch = (*branches_)[index];
    if (!branch.split.found()) return;
    heap_.push_back({branch.gain, -branch.rows_to_the_left, index});
    std::push_heap(heap_.begin(), heap_.end());
  }

  // Removes the top, and adds its children if it has been prepared.
  size_t advance() {
    const size_t index = top();
    std::pop_heap(heap_.begin(), heap_.end());
    heap_.pop_back();
    if (const size_t left = (*branches_)[index].left) {
      push(left);
      push(left + 1);
    }
    return index;
  }

 private:
  struct Entry {
    double gain;
    int64_t leftness;
    size_t index;

    auto operator<=>(const Entry&) const = default;
  };

  const std::vector<Branch>* branches_;
  std::vector<Entry> heap_;
};

GrownTree Grower::grow(const TreeInputs& inputs) {
  search_.emplace(settings_, inputs.cells.scale(), largest_step_);
  for (Branch& branch : branches_) pool_.give_back(branch.histogram);
  branches_.clear();
  branches_.push_back({.sums = {.count = static_cast<int64_t>(inputs.partition.count(0))}});
  if (!inputs.layout.slots().empty()) search(inputs, {Pair{}});

  Queue queue(branches_);
  queue.push(0);
  std::vector<size_t> accepted;
  while (!queue.empty() && accepted.size() + 1 < settings_.num_leaves) {
    if (branches_[queue.top()].left == 0) {
      const size_t splits_left = settings_.num_leaves - 1 - accepted.size();
      prepare(inputs, choose_wave(queue, splits_left), splits_left == 1);
    }
    accepted.push_back(queue.advance());
  }
  return assemble(accepted);
}

bool Grower::may_split(const Branch& branch) const {
  return (settings_.max_depth <= 0 || branch.depth < settings_.max_depth) &&
         search_->can_split(branch.sums);
}

// Plays the rest of the growth through on the splits known so far. Unknown ones can only push a
// split later, so those beyond the last place are ruled out, and give up their histograms.
std::vector<size_t> Grower::choose_wave(Queue queue, size_t splits_left) {
  const double least_gain = branches_[queue.top()].gain * kWaveGainShare;
  const auto places = static_cast<size_t>(static_cast<double>(splits_left) * kWaveRankShare);
  std::vector<size_t> wave{queue.advance()};
  for (size_t place = 1; !queue.empty(); ++place) {
    const size_t index = queue.advance();
    Branch& branch = branches_[index];
    if (branch.left != 0) continue;
    if (place >= splits_left) {
      pool_.give_back(branch.histogram);
    } else if (place <= places && branch.gain >= least_gain) {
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

// Partitions each branch's rows, and finds its children's splits.
void Grower::prepare(const TreeInputs& inputs, const std::vector<size_t>& wave, bool last_split) {
  std::vector<Routing> routings;
  std::vector<Pair> pairs;
  for (const size_t index : wave) {
    const size_t left = branches_.size();
    branches_.resize(left + 2);
    Branch& parent = branches_[index];
    const Split& split = parent.split;
    parent.left = left;
    branches_[left] = {split.left, parent.depth + 1, parent.rows_to_the_left};
    branches_[left + 1] = {parent.sums - split.left, parent.depth + 1,
                           parent.rows_to_the_left + split.left.count};
    if (bins_[split.feature].categorical) {
      parent.goes_right.assign(bins_[split.feature].count, 1);
      parent.goes_right[0] = split.missing_left ? 0 : 1;
      for (const uint16_t bin : split.left_bins) parent.goes_right[bin] = 0;
    }
    routings.push_back(routing_of(index));

    if (last_split || (!may_split(branches_[left]) && !may_split(branches_[left + 1]))) {
      pool_.give_back(parent.histogram);
      continue;
    }
    const bool left_is_smaller = 2 * split.left.count <= parent.sums.count;
    const size_t larger = left_is_smaller ? left + 1 : left;
    branches_[larger].histogram = std::exchange(parent.histogram, {});
    pairs.push_back({left_is_smaller ? left : left + 1, larger});
  }
  // Splits on one feature then find its column in cache.
  std::sort(routings.begin(), routings.end(),
            [](const Routing& a, const Routing& b) { return a.feature < b.feature; });
  inputs.partition.split(context_, inputs.layout.table(), routings);
  if (!pairs.empty()) search(inputs, pairs);
}

void Grower::search(const TreeInputs& inputs, const std::vector<Pair>& pairs) {
  std::vector<HistogramJob> jobs;
  for (const Pair& pair : pairs) {
    Branch& built = branches_[pair.built];
    built.histogram = pool_.take(inputs.layout.bins());
    jobs.push_back({pair.built, static_cast<size_t>(built.sums.count), built.histogram.sums()});
  }
  workers_.resize(context_.threads());
  for (WorkerState& worker : workers_) worker.best.assign(2 * pairs.size(), {});

  builder_.build(context_, inputs, jobs, pool_, [&](size_t job, Range slots, size_t worker) {
    WorkerState& state = workers_[worker];

    std::array<Split, 2> best;
    for (size_t index = slots.begin; index < slots.end; ++index) {
      const Slot& slot = inputs.layout.slots()[index];
      const kernels::BinSums built = jobs[job].into.at(slot.offset);
      cumulate(built, slot.bins);
      search_->improve(slot.feature, bins_[slot.feature], built, best[0], state.scratch);
      if (!pairs[job].sibling) continue;
      const kernels::BinSums sibling =
          branches_[*pairs[job].sibling].histogram.sums().at(slot.offset);
      subtract_sums(sibling, built, slot.bins);
      search_->improve(slot.feature, bins_[slot.feature], sibling, best[1], state.scratch);
    }
    for (size_t side = 0; side < 2; ++side) {
      Split& held = state.best[2 * job + side];
      if (best[side].beats(held)) held = std::move(best[side]);
    }
  });

  const auto settle = [&](Branch& branch, size_t place) {
    for (WorkerState& worker : workers_) {
      if (worker.best[place].beats(branch.split)) branch.split = std::move(worker.best[place]);
    }
    if (branch.split.found()) {
      branch.gain = search_->gain(branch.split, branch.sums);
    } else {
      pool_.give_back(branch.histogram);
    }
  };
  for (size_t job = 0; job < pairs.size(); ++job) {
    if (const std::optional<size_t> sibling = pairs[job].sibling) {
      settle(branches_[*sibling], 2 * job + 1);
    } else {
      branches_[0].sums = sums_at(jobs[job].into, inputs.layout.slots().front().bins - 1);
    }
    settle(branches_[pairs[job].built], 2 * job);
  }
}

GrownTree Grower::assemble(const std::vector<size_t>& accepted) const {
  GrownTree grown;
  std::vector<int32_t> node_of(branches_.size(), -1);
  for (size_t node = 0; node < accepted.size(); ++node)
    node_of[accepted[node]] = static_cast<int32_t>(node);
  const auto child = [&](size_t index) {
    if (node_of[index] >= 0) return node_of[index];
    const kernels::Sums sums = branches_[index].sums;
    const double value = search_->leaf_value(sums);
    if (!(std::fabs(value) < 1e300))
      fail("training diverged: a leaf value overflowed; lower learning_rate");
    grown.leaves.push_back({index, value});
    grown.tree.leaves.push_back({value, search_->hessian(sums), sums.count});
    return ~static_cast<int32_t>(grown.leaves.size() - 1);
  };
  if (accepted.empty()) child(0);
  for (const size_t index : accepted) {
    const Branch& branch = branches_[index];
    const Split& split = branch.split;
    const FeatureBins& bins = bins_[split.feature];
    Node node{.feature = static_cast<uint32_t>(split.feature),
              .missing_left = split.missing_left,
              .left = child(branch.left),
              .right = child(branch.left + 1),
              .gain = branch.gain};
    for (const uint16_t bin : split.left_bins) node.categories.push_back(bin - 1U);
    if (!bins.categorical) {
      node.threshold = split.last_left <= bins.edges.size()
                           ? bins.edges[split.last_left - 1]
                           : std::numeric_limits<double>::infinity();
    }
    grown.tree.nodes.push_back(std::move(node));
    grown.routings.push_back(routing_of(index));
  }
  return grown;
}

}  // namespace gradfold

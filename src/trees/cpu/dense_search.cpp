#include "trees/cpu/dense_search.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gradfold {
namespace {

using namespace kernels;

constexpr size_t kClusterSlotsPerTask = 16;

}  // namespace

DenseSearch::DenseSearch(const Context& context, const std::vector<FeatureFacts>& facts,
                         bool distributed)
    : context_(context), facts_(facts), scratch_(context.threads()) {
  if (distributed) cluster_.emplace(context);
}

void DenseSearch::start_tree(const std::vector<size_t>& features, CellFormat format) {
  format_ = format;
  if (cluster_) cluster_->start_tree(features, facts_, format);
  for (size_t node = 0; node < kept_.size(); ++node) release(node);
  kept_.clear();
}

void DenseSearch::release(size_t node) {
  if (node < kept_.size() && !kept_[node].empty()) free_.push_back(std::exchange(kept_[node], {}));
}

void DenseSearch::search_slot(const Wave& wave, size_t job, const Slot& slot, RawSums raw,
                              size_t thread) {
  const SearchPair& pair = wave.pairs[job];
  const FeatureFacts facts = facts_[slot.feature];
  SplitSearch& best = wave.searches[thread];
  Scratch& scratch = scratch_[thread];
  const auto sums_of = [&](size_t node, Sums total) {
    const Packing packing = packing_for(format_, total.count);
    if (!kept_[node].empty()) return PackedSums{packing, &kept_[node][slot.offset], wave.bins};
    scratch.unkept.reset(3 * slot.bins);
    return PackedSums{packing, scratch.unkept.data(), slot.bins};
  };
  if (pair.sibling == nullptr) {
    const BinSums sums = raw.widened(slot.bins);
    cumulate(sums, slot.bins);
    pack_sums(sums, slot.bins, sums_of(pair.built->node, sums_at(sums, slot.bins - 1)));
    best.improve(job, 0, wave.rules, *pair.built, facts, sums);
    return;
  }
  const std::array nodes{pair.built, pair.sibling};
  std::array<Child, 2> children;
  for (const size_t side : {0, 1}) {
    const NodeSearch& node = *nodes[side];
    children[side] = {sums_of(node.node, node.sums), node.sums, HUGE_VAL};
    if (facts.categorical || !wave.rules.can_split(node.sums) || !node.allows(facts.feature))
      continue;
    children[side].to_beat = score_to_beat(wave.rules, node.sums, node.limits, facts,
                                           best.rival(job, side, facts.feature));
  }
  const PackedSums parent = sums_of(pair.sibling->node, pair.built->sums + pair.sibling->sums);
  const std::array<bool, 2> passed = divide_sums(raw, slot.bins, parent, children, wave.rules.leaf);
  for (const size_t side : {0, 1}) {
    const NodeSearch& node = *nodes[side];
    if (!passed[side] || !wave.rules.can_split(node.sums) || !node.allows(facts.feature)) continue;
    const BinSums sums = scratch.unpacked.reset(slot.bins);
    unpack_sums(children[side].cumulative, slot.bins, sums);
    best.improve(job, side, wave.rules, node, facts, sums);
  }
}

void DenseSearch::search_owned(const Wave& wave, std::span<const Slot> slots,
                               ClusterSearch& cluster) {
  cluster.add_up();
  const size_t parts = ceil_div(slots.size(), kClusterSlotsPerTask);
  for_each_task(context_, wave.pairs.size() * parts, [&](size_t task, size_t thread) {
    const Range part = part_of(slots.size(), parts, task % parts);
    for (const Slot& slot : slots.subspan(part.begin, part.size())) {
      if (!cluster.owns(slot.feature)) continue;
      const BinSums sums = scratch_[thread].unpacked.reset(slot.bins);
      cluster.take(task / parts, slot.feature, sums);
      search_slot(wave, task / parts, slot, {.wide = sums}, thread);
    }
  });
}

void DenseSearch::search(const TreeInputs& inputs, std::span<const SearchPair> pairs,
                         const SearchRules& rules, std::span<SplitSearch> searches) {
  const Wave wave{pairs, rules, searches, inputs.layout.bins()};
  std::vector<size_t> nodes;
  for (const SearchPair& pair : pairs) {
    const size_t node = nodes.emplace_back(pair.built->node);
    kept_.resize(std::max(kept_.size(), node + 2));
    if (pair.sibling != nullptr) kept_[pair.sibling->node] = std::exchange(kept_[pair.parent], {});
    if (pair.built->is_last) continue;
    if (!free_.empty()) {
      kept_[node] = std::move(free_.back());
      free_.pop_back();
    }
    kept_[node].reset(3 * wave.bins);
  }
  if (cluster_) cluster_->start(pairs);
  const std::span<const Slot> slots = inputs.layout.slots();
  Sums root;
  builder_.build(context_, inputs, nodes,
                 [&](size_t job, const Slot& slot, RawSums raw, size_t thread) {
                   if (pairs[job].sibling == nullptr && &slot == slots.data()) {
                     const BinSums sums = raw.widened(slot.bins);
                     for (size_t bin = 0; bin < slot.bins; ++bin) root = root + sums_at(sums, bin);
                   }
                   cluster_ ? cluster_->put(job, slot.feature, raw.widened(slot.bins))
                            : search_slot(wave, job, slot, raw, thread);
                 });
  if (pairs.front().sibling == nullptr) pairs.front().built->sums = root;
  if (cluster_) search_owned(wave, slots, *cluster_);
}

void DenseSearch::agree(std::span<const SearchPair> pairs) const {
  if (cluster_) cluster_->agree(pairs);
}

}  // namespace gradfold

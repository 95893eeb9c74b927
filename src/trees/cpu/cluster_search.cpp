#include "trees/cpu/cluster_search.h"

#include <algorithm>

namespace gradfold {

using namespace kernels;

void ClusterSearch::start_tree(const std::vector<size_t>& features,
                               const std::vector<FeatureFacts>& facts, CellFormat format) {
  format_ = format;
  places_.resize(facts.size());
  owned_bins_.assign(collective_of(context_)->size, 0);
  for (const size_t feature : features) {
    const auto least = std::ranges::min_element(owned_bins_);
    places_[feature] = {static_cast<size_t>(least - owned_bins_.begin()), *least,
                        padded_bins(facts[feature].bins)};
    *least += places_[feature].bins;
  }
}

void ClusterSearch::start(std::span<const SearchPair> pairs) {
  packings_.clear();
  word_ends_.assign(1, 0);
  for (const SearchPair& pair : pairs) {
    const size_t rows = pair.sibling != nullptr ? pair.built->sums.count : SIZE_MAX;
    packings_.push_back(packing_for(format_, rows));
    word_ends_.push_back(word_ends_.back() + packing_words(packings_.back()));
  }
  cuts_.assign(1, 0);
  for (const size_t bins : owned_bins_) cuts_.push_back(cuts_.back() + bins * word_ends_.back());
  words_.reset_roomily(cuts_.back());
}

PackedSums ClusterSearch::sums_of(size_t pair, size_t feature) {
  const Place place = places_[feature];
  const size_t first = cuts_[place.owner] + word_ends_[pair] * owned_bins_[place.owner] +
                       packing_words(packings_[pair]) * place.offset;
  return {packings_[pair], &words_[first], place.bins};
}

void ClusterSearch::put(size_t pair, size_t feature, BinSums sums) {
  pack_sums(sums, places_[feature].bins, sums_of(pair, feature));
}

void ClusterSearch::take(size_t pair, size_t feature, BinSums into) {
  unpack_sums(sums_of(pair, feature), places_[feature].bins, into);
}

void ClusterSearch::agree(std::span<const SearchPair> pairs) const {
  std::vector<NodeSearch*> nodes;
  for (const SearchPair& pair : pairs) {
    nodes.push_back(pair.built);
    if (pair.sibling != nullptr) nodes.push_back(pair.sibling);
  }
  Packet own;
  own.put(nodes.front()->sums);
  for (const NodeSearch* node : nodes)
    own.put<Candidate>(node->split).put_all(node->split.left_bins);
  Sums total;
  for (Packet& packet : all_gather(context_, std::move(own))) {
    total = total + packet.take<Sums>();
    for (NodeSearch* node : nodes) {
      Split split{packet.take<Candidate>(), packet.take_all<std::vector<uint16_t>>()};
      if (split.beats(node->split)) node->split = std::move(split);
    }
  }
  if (pairs.front().sibling == nullptr) nodes.front()->sums = total;
}

}  // namespace gradfold

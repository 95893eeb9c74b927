// The kernels that find each node's best split.
#pragma once

#include "trees/device/histogram_kernels.h"
#include "trees/growth/feature_search.h"

namespace gradfold::on_device {

// One of the tree's features.
struct Slot {
  FeatureFacts facts;
  uint32_t offset;        // of its bins in a histogram
  uint32_t first_rank;    // where a categorical feature ranks its bins
  uint32_t first_picked;  // where it lists the bins that go left
};

// A node to search. Its histogram is as HistogramKernel left it, or else is its parent's, from
// which that of the query before it must be taken.
struct Query {
  NodeLimits limits;
  uint32_t histogram;
  bool subtracts;
};

// What an item has found. Of two with one score, the lower place wins.
struct Leader {
  double score = -NodeLimits::kNone;
  size_t place = 0;

  static constexpr Leader better(Leader a, Leader b) {
    return b.score > a.score || (b.score == a.score && b.place < a.place) ? b : a;
  }
};

struct Search {
  static constexpr size_t kLanes = 64;  // each then takes one sector of 256 bins' sums
  static constexpr size_t kLocalBytes = kLanes * sizeof(kernels::Sums);

  const Query* queries;
  size_t query_count;
  const Slot* slots;
  size_t slot_count;
  Pool pool;
  Candidate* candidates;  // (queries, slots)
  uint16_t* picked;       // (queries, picked_width)
  size_t picked_width;

  // The lowest place below `count` that has the highest score_of(place). All the group calls it.
  template <class Item, class ScoreOf>
  GRADFOLD_DEVICE static size_t find_best(const Item& item, size_t count, const ScoreOf& score_of) {
    Leader own;
    for_own_items_in_group(item, count, [&](size_t place) {
      own = Leader::better(own, {score_of(place), place});
    });
    return fold_in_group(item, static_cast<Leader*>(item.local()), own,
                         [](Leader a, Leader b) { return Leader::better(a, b); })
        .place;
  }
};

// A group takes one slot of one built node, and of the sibling that subtracts it. It makes their
// sums cumulative by a scan, and searches them.
struct SearchKernel : Search {
  static constexpr const char* kName = "search";

  const uint32_t* built;  // the places of the queries that do not subtract
  SearchRules rules;
  const uint8_t* allowed;  // (queries, slots), or null
  RankedCategory* ranked;  // (queries, ranked_width)
  size_t ranked_width;

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    const size_t first = built[item.group() / slot_count];
    const size_t column = item.group() % slot_count;
    const bool has_sibling = first + 1 < query_count && queries[first + 1].subtracts;
    cumulate(item, slots[column], first, has_sibling);
    for (size_t place = first; place <= first + (has_sibling ? 1 : 0); ++place) {
      const Candidate found = search(item, place, column);
      if (item.lane() == 0) candidates[place * slot_count + column] = found;
    }
  }

  template <class Item>
  GRADFOLD_DEVICE void cumulate(const Item& item, Slot slot, size_t first, bool has_sibling) const {
    const kernels::BinSums own = pool[queries[first].histogram].at(slot.offset);
    const kernels::BinSums other =
        pool[queries[first + (has_sibling ? 1 : 0)].histogram].at(slot.offset);
    const size_t each = (slot.facts.bins + item.lanes() - 1) / item.lanes();
    const size_t begin = item.lane() * each;
    const size_t end = begin + each < slot.facts.bins ? begin + each : slot.facts.bins;
    kernels::Sums total;
    for (size_t bin = begin; bin < end; ++bin) total = total + sums_at(own, bin);
    kernels::Sums running =
        scan_in_group(item, static_cast<kernels::Sums*>(item.local()), total, Plus()) - total;
    for (size_t bin = begin; bin < end; ++bin) {
      running = running + sums_at(own, bin);
      store_sums(own, bin, running);
      if (has_sibling) store_sums(other, bin, sums_at(other, bin) - running);
    }
    item.barrier();
  }

  // The items share out a number's thresholds. One item ranks a category's labels.
  template <class Item>
  GRADFOLD_DEVICE Candidate search(const Item& item, size_t place, size_t column) const {
    const Slot slot = slots[column];
    if ((allowed != nullptr && allowed[place * slot_count + column] == 0) ||
        (slot.facts.categorical && item.lane() > 0))
      return {};
    return FeatureSearch(rules, queries[place].limits, slot.facts,
                         pool[queries[place].histogram].at(slot.offset),
                         ranked + place * ranked_width + slot.first_rank,
                         picked + place * picked_width + slot.first_picked)
        .run(Candidate{}.merit,
             [&](size_t bins, const auto& score_of) { return find_best(item, bins, score_of); });
  }
};

// The bins that go left follow it in memory.
struct Answer {
  Candidate best;
  kernels::Sums total;
};

// A group picks one query's best slot. The slots ascend, so a tie goes to the lower feature.
struct PickKernel : Search {
  static constexpr const char* kName = "pick";

  char* answers;  // (queries, answer_bytes)
  size_t answer_bytes;

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    const size_t place = item.group();
    const Candidate* found = candidates + place * slot_count;
    const size_t winner =
        find_best(item, slot_count, [&](size_t slot) { return found[slot].merit; });
    auto* answer = reinterpret_cast<Answer*>(answers + place * answer_bytes);
    if (item.lane() == 0)
      *answer = {found[winner], sums_at(pool[queries[place].histogram], slots[0].facts.bins - 1)};
    for_own_items_in_group(item, found[winner].picked, [&](size_t i) {
      reinterpret_cast<uint16_t*>(answer + 1)[i] =
          picked[place * picked_width + slots[winner].first_picked + i];
    });
  }
};

}  // namespace gradfold::on_device

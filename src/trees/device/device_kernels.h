// The kernels that grow trees on a device. Each sees one page of rows. All that they sum is
// integers, so the order of their atomic additions cannot reach a result.
#pragma once

#include <bit>

#include "device/device.h"
#include "kernels/partition.h"
#include "trees/growth/feature_search.h"

namespace gradfold::on_device {

inline constexpr uint32_t kNothing = UINT32_MAX;

// Where a feature's bin lies in a row of the binned table.
struct BinPlace {
  uint32_t byte = 0;
  bool wide = false;

  constexpr uint32_t read(const uint8_t* row) const {
    return wide ? row[byte] | row[byte + 1] << 8 : row[byte];
  }
};

// A node of a tree, or of the latest wave.
struct Fork {
  double value = 0;  // of a leaf
  BinPlace place = {};
  kernels::BinRule rule = {};
  uint32_t left = 0;        // 0 if it does not split
  uint32_t job = kNothing;  // the histogram that its rows are summed into

  constexpr uint32_t next(const uint8_t* row) const {
    return left + (rule.sends_right(place.read(row)) ? 1 : 0);
  }
};

// Raises `totals` to the gradients' and hessians' largest magnitudes, as the complements of their
// bits, or else adds up the magnitudes on the given scales.
struct MagnitudeKernel {
  static constexpr const char* kName = "magnitudes";
  static constexpr size_t kLocalBytes = 8;  // for each lane

  size_t rows;
  const float* arrays[2];
  double scales[2];  // 0 to find the largest magnitudes
  int64_t* totals;

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    auto* partials = static_cast<int64_t*>(item.local());
    const bool summing = scales[0] != 0;
    const auto join = [summing](int64_t a, int64_t b) { return summing ? a + b : a > b ? a : b; };
    for (size_t which = 0; which < 2 && arrays[which] != nullptr; ++which) {
      int64_t total = 0;
      for_own_items(item, rows, [&](size_t row) {
        const float value = arrays[which][row];
        total = join(total, summing ? kernels::scaled_magnitude(value, scales[which])
                                    : kernels::magnitude_bits(value));
      });
      partials[item.lane()] = total;
      item.barrier();
      if (item.lane() == 0) {
        for (size_t lane = 1; lane < item.lanes(); ++lane) total = join(total, partials[lane]);
        if (summing) item.add(totals + which, total);
        if (!summing) item.lower(reinterpret_cast<uint64_t*>(totals + which), ~uint64_t(total));
      }
      item.barrier();
    }
  }
};

struct Partition {
  size_t rows;
  size_t stride;
  const uint8_t* bins;  // (rows, stride)
  uint32_t* node;       // by row
  const Fork* forks;    // by node
  size_t jobs;
  uint32_t* counts;  // the rows of each job, then how many of each have been listed
  uint32_t* list;    // the rows, by job

  constexpr uint32_t job_of(size_t row) const {
    return node[row] == kNothing ? kNothing : forks[node[row]].job;
  }
  constexpr size_t first_of(size_t job) const {
    size_t first = 0;
    for (size_t earlier = 0; earlier < job; ++earlier) first += counts[earlier];
    return first;
  }
};

// Moves each row to its new node, and counts the rows of each job.
struct RouteKernel : Partition {
  static constexpr const char* kName = "route";

  bool restart;  // the new node is the root
  const uint8_t* in_sample;

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    auto* seen = static_cast<uint32_t*>(item.local());
    for_own_items_in_group(item, jobs, [&](size_t job) { seen[job] = 0; });
    item.barrier();
    for_own_items(item, rows, [&](size_t row) {
      if (restart) {
        node[row] = in_sample == nullptr || in_sample[row] != 0 ? 0 : kNothing;
      } else if (node[row] != kNothing && forks[node[row]].left != 0) {
        node[row] = forks[node[row]].next(bins + row * stride);
      }
      if (const uint32_t job = job_of(row); job != kNothing) item.add_local(seen + job, 1U);
    });
    item.barrier();
    for_own_items_in_group(item, jobs, [&](size_t job) { item.add(counts + job, seen[job]); });
  }
};

// Lists each job's rows. A group claims room for its own, and then fills it.
struct ListKernel : Partition {
  static constexpr const char* kName = "list";

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    auto* next = static_cast<uint32_t*>(item.local());
    const size_t first = rows * item.group() / item.groups();
    const size_t count = rows * (item.group() + 1) / item.groups() - first;
    for_own_items_in_group(item, jobs, [&](size_t job) { next[job] = 0; });
    item.barrier();
    for_own_items_in_group(item, count, [&](size_t i) {
      if (const uint32_t job = job_of(first + i); job != kNothing) item.add_local(next + job, 1U);
    });
    item.barrier();
    for_own_items_in_group(item, jobs, [&](size_t job) {
      next[job] = static_cast<uint32_t>(first_of(job)) + item.add(counts + jobs + job, next[job]);
    });
    item.barrier();
    for_own_items_in_group(item, count, [&](size_t i) {
      if (const uint32_t job = job_of(first + i); job != kNothing)
        list[item.add_local(next + job, 1U)] = static_cast<uint32_t>(first + i);
    });
  }
};

// One of the tree's features.
struct Slot {
  FeatureFacts facts;
  BinPlace place;
  uint32_t offset;        // of its bins in a histogram
  uint32_t first_rank;    // where a categorical feature ranks its bins
  uint32_t first_picked;  // where it lists the bins that go left
};

// Neighbouring slots whose bins fit in local memory, or one slot whose bins do not.
struct Section {
  uint32_t first_slot;
  uint32_t slots;
  uint32_t bins;
};

// Histograms of `bins` sums each.
struct Pool {
  int64_t* words;
  size_t bins;

  constexpr kernels::BinSums operator[](size_t index) const {
    int64_t* first = words + 3 * bins * index;
    return {first, first + bins, first + 2 * bins};
  }
};

struct HistogramPart {
  uint32_t job;
  uint32_t histogram;
  uint32_t part;  // of the job's rows
  uint32_t parts;
};

// A group sums one part of one job's rows, for one section.
struct HistogramKernel : Partition {
  static constexpr const char* kName = "histogram";

  const float* gradients;
  const float* hessians;  // or null
  double gradient_scale;
  double hessian_scale;
  const Slot* slots;
  const Section* sections;
  size_t section_count;
  size_t local_bins;
  const HistogramPart* parts;
  Pool pool;

  // Calls add(bin, gradient, hessian) for each of the section's bins in some of the listed rows.
  template <class Item, class Add>
  GRADFOLD_DEVICE void for_each_bin(const Item& item, Section section, size_t first, size_t count,
                                    const Add& add) const {
    for_own_items_in_group(item, count, [&](size_t i) {
      const size_t row = list[first + i];
      const int64_t gradient = kernels::whole_gradient(gradients[row], gradient_scale);
      const int64_t hessian =
          hessians != nullptr ? kernels::whole_hessian(hessians[row], hessian_scale) : 1;
      for (size_t slot = section.first_slot; slot < section.first_slot + section.slots; ++slot)
        add(slots[slot].offset + slots[slot].place.read(bins + row * stride), gradient, hessian);
    });
  }

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    const HistogramPart part = parts[item.group() / section_count];
    const Section section = sections[item.group() % section_count];
    const size_t start = first_of(part.job);
    const size_t begin = start + size_t{counts[part.job]} * part.part / part.parts;
    const size_t end = start + size_t{counts[part.job]} * (part.part + 1) / part.parts;
    const auto add_globally = [&, sums = pool[part.histogram]](size_t bin, int64_t gradient,
                                                               int64_t hessian, int64_t count = 1) {
      item.add(sums.gradient + bin, gradient);
      item.add(sums.hessian + bin, hessian);
      item.add(sums.count + bin, count);
    };
    if (section.bins > local_bins)
      return for_each_bin(item, section, begin, end - begin, add_globally);

    // Local memory holds two words a bin, as in CellFormat::kFine.
    constexpr size_t kBlockRows = kernels::block_limit(kernels::CellFormat::kFine);
    auto* cells = static_cast<int64_t*>(item.local());
    const size_t base = slots[section.first_slot].offset;
    for (size_t first = begin; first < end; first += kBlockRows) {
      for_own_items_in_group(item, section.bins,
                             [&](size_t bin) { cells[2 * bin] = cells[2 * bin + 1] = 0; });
      item.barrier();
      for_each_bin(item, section, first, end - first < kBlockRows ? end - first : kBlockRows,
                   [&](size_t bin, int64_t gradient, int64_t hessian) {
                     item.add_local(cells + 2 * (bin - base), gradient);
                     item.add_local(cells + 2 * (bin - base) + 1,
                                    (hessian << kernels::kCountBits) + 1);
                   });
      item.barrier();
      for_own_items_in_group(item, section.bins, [&](size_t bin) {
        const int64_t word = cells[2 * bin + 1];
        if (word != 0)
          add_globally(base + bin, cells[2 * bin], word >> kernels::kCountBits,
                       word & int64_t{kBlockRows});
      });
    }
  }
};

// A node to search. Its histogram is as HistogramKernel left it, or else is its parent's.
struct Query {
  NodeLimits limits;
  uint32_t histogram;
  uint32_t less;  // the sibling's histogram, to take from the parent's; or kNothing
};

struct Search {
  const Query* queries;
  size_t query_count;
  const Slot* slots;
  size_t slot_count;
  Pool pool;
  Candidate* candidates;  // (queries, slots)
  uint16_t* picked;       // (queries, picked_width)
  size_t picked_width;
};

// An item makes one histogram's slot cumulative, and searches it. The queries that subtract are
// launched after the others.
struct SearchKernel : Search {
  static constexpr const char* kName = "search";

  bool subtracting;
  SearchRules rules;
  const uint8_t* allowed;  // (queries, slots), or null
  RankedCategory* ranked;  // (queries, ranked_width)
  size_t ranked_width;

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    for_own_items(item, query_count * slot_count, [&](size_t index) {
      const size_t place = index / slot_count;
      const Query query = queries[place];
      if ((query.less != kNothing) != subtracting) return;
      const Slot slot = slots[index % slot_count];
      const kernels::BinSums sums = pool[query.histogram].at(slot.offset);
      kernels::Sums running;
      for (size_t bin = 0; bin < slot.facts.bins; ++bin) {
        running = subtracting ? sums_at(sums, bin) - sums_at(pool[query.less], slot.offset + bin)
                              : running + sums_at(sums, bin);
        store_sums(sums, bin, running);
      }
      candidates[index] = allowed != nullptr && allowed[index] == 0
                              ? Candidate{}
                              : FeatureSearch(rules, query.limits, slot.facts, sums,
                                              ranked + place * ranked_width + slot.first_rank,
                                              picked + place * picked_width + slot.first_picked)
                                    .run(Candidate{}.merit, nullptr);
    });
  }
};

struct Answer {
  Candidate best;
  kernels::Sums total;
};

// Picks each query's best feature, and moves its list of bins to the front.
struct PickKernel : Search {
  static constexpr const char* kName = "pick";

  Answer* answers;

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    for_own_items(item, query_count, [&](size_t place) {
      const Candidate* found = candidates + place * slot_count;
      size_t winner = 0;
      for (size_t slot = 1; slot < slot_count; ++slot)
        winner = found[slot].beats(found[winner]) ? slot : winner;
      answers[place] = {found[winner],
                        sums_at(pool[queries[place].histogram], slots[0].facts.bins - 1)};
      uint16_t* list = picked + place * picked_width;
      for (size_t i = 0; i < found[winner].picked; ++i)
        list[i] = list[slots[winner].first_picked + i];
    });
  }
};

struct AddTreeKernel {
  static constexpr const char* kName = "add tree";

  size_t rows;
  size_t stride;
  const uint8_t* bins;
  const Fork* forks;
  double* scores;

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    for_own_items(item, rows, [&](size_t row) {
      uint32_t node = 0;
      while (forks[node].left != 0) node = forks[node].next(bins + row * stride);
      scores[row] += forks[node].value;
    });
  }
};

}  // namespace gradfold::on_device

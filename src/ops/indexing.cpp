#include "ops/indexing.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/fail.h"

namespace gradfold::ops {
namespace {

constexpr size_t kSliceLength = 32768;
constexpr size_t kMostDigitBits = 11;

// One pass of a radix sort. Null `positions` count from 0.
template <class Key>
void sort_by_digit(const Context& context, const Key* keys, const uint32_t* positions, size_t shift,
                   size_t bits, Buffer<uint32_t>& places, SortedKeys& out) {
  const size_t count = out.keys.size();
  const size_t digits = size_t{1} << bits;
  const size_t slices =
      std::min<size_t>(ceil_div(count, kSliceLength), size_t{2} * context.threads());
  const auto digit_of = [shift, digits](Key key) {
    return static_cast<size_t>(key) >> shift & (digits - 1);
  };
  places.reset(slices * digits);
  std::fill(places.begin(), places.end(), 0);
  for_each_task(context, slices, [&](size_t slice, size_t) {
    const Range range = part_of(count, slices, slice);
    uint32_t* __restrict counts = &places[slice * digits];
    for (size_t i = range.begin; i < range.end; ++i) ++counts[digit_of(keys[i])];
  });
  uint32_t next = 0;
  for (size_t digit = 0; digit < digits; ++digit) {
    for (size_t slice = 0; slice < slices; ++slice)
      next += std::exchange(places[slice * digits + digit], next);
  }
  for_each_task(context, slices, [&](size_t slice, size_t) {
    const Range range = part_of(count, slices, slice);
    uint32_t* __restrict place_of = &places[slice * digits];
    uint32_t* __restrict out_keys = out.keys.data();
    uint32_t* __restrict out_positions = out.positions.data();
    for (size_t i = range.begin; i < range.end; ++i) {
      const Key key = keys[i];
      const uint32_t place = place_of[digit_of(key)]++;
      out_keys[place] = static_cast<uint32_t>(key);
      out_positions[place] = positions != nullptr ? positions[i] : static_cast<uint32_t>(i);
    }
  });
}

}  // namespace

kernels::IndexSummary check_indices(const Context& context, std::string_view name, Indices list,
                                    size_t limit) {
  struct Summary : kernels::IndexSummary {
    void merge(const Summary& other) {
      ascending = ascending && other.ascending;
      largest = std::max(largest, other.largest);
    }
  };
  if (list.size() > kMostIndexed || limit > kMostIndexed) {
    fail("{} has {} entries for a range of {}, and the limit for each is {}", name, list.size(),
         limit, kMostIndexed);
  }
  const auto summary = fold_slices<Summary>(context, list.size(), kSliceLength, [&](Range range) {
    return Summary{kernels::summarise_indices(list, range)};
  });
  if (list.size() == 0 || summary.largest < limit) return summary;
  Internals::visit(list, [&](const auto* indices) {
    for (size_t i = 0; i < list.size(); ++i) {
      if (indices[i] < 0 || std::cmp_greater_equal(indices[i], limit)) {
        fail("{}[{}] is {}, outside the range [0, {})", name, i, indices[i], limit);
      }
    }
  });
  fail("{} changed while it was being read", name);
}

Buffer<uint32_t> count_by_slice(const Context& context, Indices ids, size_t count, size_t slices) {
  Buffer<uint32_t> counts(slices * count);
  for_each_task(context, slices, [&](size_t slice, size_t) {
    uint32_t* __restrict own = &counts[slice * count];
    std::fill_n(own, count, 0);
    Internals::visit(ids, [own, range = part_of(ids.size(), slices, slice)](const auto* list) {
      for (size_t i = range.begin; i < range.end; ++i) ++own[list[i]];
    });
  });
  return counts;
}

void KeySorter::reserve(const Context& context, size_t count) {
  for (SortedKeys* held : {&sorted_, &previous_}) {
    held->keys.reset(count);
    held->positions.reset(count);
  }
  places_.reset(size_t{2} * context.threads() << kMostDigitBits);
}

template <class Key>
SortedKeys& KeySorter::sort(const Context& context, const Key* keys, const uint32_t* payload,
                            size_t count, size_t largest) {
  const size_t key_bits = std::bit_width(largest | 1);
  const size_t passes = ceil_div(key_bits, kMostDigitBits);
  const size_t bits = ceil_div(key_bits, passes);
  for (size_t pass = 0; pass < passes; ++pass) {
    if (pass > 0) std::swap(sorted_, previous_);
    sorted_.keys.reset(count);
    sorted_.positions.reset(count);
    if (pass == 0) {
      sort_by_digit(context, keys, payload, 0, bits, places_, sorted_);
    } else {
      sort_by_digit(context, previous_.keys.data(), previous_.positions.data(), pass * bits, bits,
                    places_, sorted_);
    }
  }
  return sorted_;
}

void find_runs(Buffer<uint32_t>& keys, Buffer<uint64_t>& offsets) {
  const size_t count = keys.size();
  offsets.reset(count + 1);
  uint32_t* list = keys.data();
  uint64_t* starts = offsets.data();
  size_t distinct = 0;
  uint32_t previous = UINT32_MAX;
  for (size_t i = 0; i < count;) {
    // Within a long run, whole stretches can be passed over.
    constexpr size_t kStretch = 16;
    const size_t end = std::min(i + kStretch, count);
    if (list[end - 1] == previous) i = end;
    for (; i < end; ++i) {
      const uint32_t key = list[i];
      list[distinct] = key;
      starts[distinct] = i;
      distinct += key != std::exchange(previous, key) ? 1 : 0;
    }
  }
  starts[distinct] = count;
  keys.reset(distinct);
  offsets.reset(distinct + 1);
}

template <class Key>
Buffer<uint64_t> run_offsets(const Context& context, const Key* keys, size_t count, size_t groups) {
  Buffer<uint64_t> offsets(groups + 1);
  // A slice owns the groups after the key that precedes it, up to its own last key. It notes where
  // runs start with no branch, by going backwards, and then fills in the empty groups.
  for_each_slice(context, count, kSliceLength, [&](Range range, size_t) {
    uint64_t* __restrict starts = offsets.data();
    const size_t low = range.begin > 0 ? static_cast<size_t>(keys[range.begin - 1]) + 1 : 0;
    const auto high = static_cast<size_t>(keys[range.end - 1]);
    if (low > high) return;
    std::fill(starts + low, starts + high + 1, range.end);
    const size_t first =
        std::lower_bound(keys + range.begin, keys + range.end, static_cast<Key>(low)) - keys;
    for (size_t i = range.end; i-- > first;) starts[keys[i]] = i;
    for (size_t group = high; group-- > low;)
      starts[group] = std::min(starts[group], starts[group + 1]);
  });
  std::fill(offsets.begin() + (count > 0 ? static_cast<size_t>(keys[count - 1]) + 1 : 0),
            offsets.end(), count);
  return offsets;
}

template SortedKeys& KeySorter::sort(const Context&, const uint32_t*, const uint32_t*, size_t,
                                     size_t);
template SortedKeys& KeySorter::sort(const Context&, const int32_t*, const uint32_t*, size_t,
                                     size_t);
template SortedKeys& KeySorter::sort(const Context&, const int64_t*, const uint32_t*, size_t,
                                     size_t);
template Buffer<uint64_t> run_offsets(const Context&, const int32_t*, size_t, size_t);
template Buffer<uint64_t> run_offsets(const Context&, const int64_t*, size_t, size_t);
template Buffer<uint64_t> run_offsets(const Context&, const uint32_t*, size_t, size_t);

}  // namespace gradfold::ops

#include "ops/grouping.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"

namespace gradfold::ops {

void GroupedEntries::check(const Context& context, size_t entries) const {
  if (offsets.empty() || offsets.front() != 0 || !std::ranges::is_sorted(offsets))
    fail("a grouping's offsets must rise from 0");
  if (offsets.back() != entries || (!positions.empty() && positions.size() != entries))
    fail("the grouping is of {} entries, but there are {}", offsets.back(), entries);
  check_indices(context, "the grouping's order",
                std::span(reinterpret_cast<const int32_t*>(positions.data()), positions.size()),
                entries);
}

size_t segment_of(std::span<const uint64_t> offsets, size_t slot) {
  return std::ranges::upper_bound(offsets, slot) - offsets.begin() - 1;
}

Grouping::Grouping(const Context& context, const Segments& segments, size_t value_rows,
                   std::optional<Indices> indices, std::optional<int64_t> padding_idx)
    : entries_(indices ? indices->size() : value_rows), has_indices_(indices.has_value()) {
  if (padding_idx && !indices) fail_usage("padding_idx needs indices");
  if (padding_idx && (*padding_idx < 0 || std::cmp_greater_equal(*padding_idx, value_rows))) {
    fail("padding_idx is {}, outside the range [0, {})", *padding_idx, value_rows);
  }
  if (indices) check_indices(context, "indices", *indices, value_rows);
  switch (segments.kind) {
    case Segments::Kind::kOffsets:
      read_offsets(context, segments.list);
      break;
    case Segments::Kind::kLengths:
      read_lengths(segments.list);
      break;
    case Segments::Kind::kIds:
      read_ids(context, segments.list, segments.count);
      break;
    case Segments::Kind::kEqual: {
      segments_ = segments.count.value_or(1);
      const size_t length = segments_ > 0 ? entries_ / segments_ : 0;
      if (length * segments_ != entries_ || segments_ == SIZE_MAX)
        fail("{} entries do not make {} equal segments", entries_, segments_);
      offsets_.reset(segments_ + 1);
      for (size_t segment = 0; segment <= segments_; ++segment)
        offsets_[segment] = segment * length;
    }
  }
  if (segments.count.value_or(segments_) != segments_) {
    fail("the segment count is given as {}, but there are {} segments", *segments.count, segments_);
  }
  if (!indices) return;
  group(context);
  unsorted_ids_.reset();
  read_indices(context, *indices);
  if (padding_idx) drop_padding(*padding_idx);
}

void Grouping::read_offsets(const Context& context, Indices list) {
  if (list.size() == 0) fail("offsets is empty, but needs one entry more than there are segments");
  segments_ = list.size() - 1;
  offsets_.reset(list.size());
  Internals::visit(list, [&](const auto* offsets) {
    if (offsets[0] != 0) fail("offsets[0] is {}, but must be 0", offsets[0]);
    for_each_slice(context, list.size(), task_length(1), [&](const Range range, size_t) {
      uint64_t* __restrict out = offsets_.data();
      std::copy(offsets + range.begin, offsets + range.end, out + range.begin);
      if (kernels::summarise_indices(list, range).ascending && out[range.end - 1] <= entries_)
        return;
      for (size_t i = std::max<size_t>(range.begin, 1); i < range.end; ++i) {
        if (offsets[i] >= offsets[i - 1] && out[i] <= entries_) continue;
        fail("offsets[{}] is {}, outside the range [{}, {}]", i, offsets[i], offsets[i - 1],
             entries_);
      }
    });
  });
  if (slots() != entries_)
    fail("offsets[{}] is {}, but the last must be the number of entries, {}", segments_, slots(),
         entries_);
}

void Grouping::read_lengths(Indices list) {
  segments_ = list.size();
  offsets_.reset(segments_ + 1);
  offsets_[0] = 0;
  Internals::visit(list, [&, entries = entries_, out = offsets_.data()](const auto* lengths) {
    uint64_t total = 0;
    for (size_t i = 0; i < list.size(); ++i) {
      const auto length = static_cast<uint64_t>(int64_t{lengths[i]});
      if (length > entries - total)
        fail("lengths[{}] is {}, outside the range [0, {}] of the entries left", i, lengths[i],
             entries - total);
      out[i + 1] = total += length;
    }
  });
  if (slots() != entries_)
    fail("lengths add up to {}, but there are {} entries", slots(), entries_);
}

void Grouping::read_ids(const Context& context, Indices list, std::optional<size_t> count) {
  if (list.size() != entries_) fail("there are {} ids for {} entries", list.size(), entries_);
  const kernels::IndexSummary summary =
      check_indices(context, "ids", list, count.value_or(kMostIndexed));
  segments_ = count.value_or(entries_ > 0 ? summary.largest + 1 : 0);
  if (summary.ascending) {
    offsets_ = Internals::visit(
        list, [&](const auto* ids) { return run_offsets(context, ids, entries_, segments_); });
  } else {
    unsorted_ids_ = list;
  }
}

void Grouping::group(const Context& context) {
  if (!offsets_.empty() || !unsorted_ids_) return;
  // One pass does it if the counts of all segments stay in cache.
  constexpr size_t kMostCountedSegments = size_t{1} << 17;
  if (segments_ <= kMostCountedSegments) return group_by_counting(context, *unsorted_ids_);
  SortedKeys sorted = Internals::visit(*unsorted_ids_, [&](const auto* ids) {
    return std::move(KeySorter().sort(context, ids, nullptr, entries_, segments_ - 1));
  });
  offsets_ = run_offsets(context, sorted.keys.data(), entries_, segments_);
  positions_ = std::move(sorted.positions);
}

void Grouping::group_by_counting(const Context& context, Indices ids) {
  const size_t slices = std::min<size_t>(context.threads(), slices_for_copies(entries_, segments_));
  Buffer<uint32_t> places = count_by_slice(context, ids, segments_, slices);
  offsets_.reset(segments_ + 1);
  positions_.reset(entries_);
  uint32_t next = 0;
  for (size_t segment = 0; segment < segments_; ++segment) {
    offsets_[segment] = next;
    for (size_t slice = 0; slice < slices; ++slice)
      next += std::exchange(places[slice * segments_ + segment], next);
  }
  offsets_[segments_] = next;
  for_each_task(context, slices, [&](size_t slice, size_t) {
    uint32_t* __restrict place_of = &places[slice * segments_];
    uint32_t* __restrict out = positions_.data();
    Internals::visit(ids, [=, range = part_of(entries_, slices, slice)](const auto* list) {
      for (size_t i = range.begin; i < range.end; ++i)
        out[place_of[list[i]]++] = static_cast<uint32_t>(i);
    });
  });
}

void Grouping::adopt(const Context& context, const GroupedEntries& known) {
  if (is_grouped()) return;
  known.check(context, entries_);
  if (known.segments() != segments_ || known.positions.empty())
    fail("the grouping was made from other ids");
  offsets_.reset(known.offsets.size());
  positions_.reset(entries_);
  std::ranges::copy(known.offsets, offsets_.begin());
  std::ranges::copy(known.positions, positions_.begin());
}

void Grouping::read_indices(const Context& context, Indices indices) {
  rows_.reset(entries_);
  for_each_slice(context, entries_, task_length(1), [&](Range range, size_t) {
    Internals::visit(indices, [range, order = positions(), rows = rows_.data()](const auto* list) {
      for (size_t slot = range.begin; slot < range.end; ++slot)
        rows[slot] = static_cast<uint32_t>(list[order != nullptr ? order[slot] : slot]);
    });
  });
}

void Grouping::drop_padding(int64_t padding_idx) {
  const bool in_order = positions_.empty();
  positions_.reset(entries_);
  size_t kept = 0;
  size_t slot = 0;
  for (size_t segment = 0; segment < segments_; ++segment) {
    for (; slot < offsets_[segment + 1]; ++slot) {
      const uint32_t row = rows_[slot];
      rows_[kept] = row;
      positions_[kept] = in_order ? static_cast<uint32_t>(slot) : positions_[slot];
      kept += row != padding_idx ? 1 : 0;
    }
    offsets_[segment + 1] = kept;
  }
}

size_t task_length(size_t width) {
  constexpr size_t kTaskElements = 65536;  // a float piece stays in L2 between tiles of columns
  return std::clamp<size_t>(kTaskElements / std::max<size_t>(width, 1), 16, 8192);
}

WorkPlan::WorkPlan(std::span<const uint64_t> offsets, size_t width) {
  const size_t length = task_length(width);
  const size_t groups = offsets.size() - 1;
  for (size_t first = 0; first < groups;) {
    if (offsets[first + 1] - offsets[first] > length) {
      const size_t first_piece = pieces.size();
      for (size_t slot = offsets[first]; slot < offsets[first + 1]; slot += length) {
        pieces.push_back({slot, std::min<size_t>(slot + length, offsets[first + 1])});
      }
      long_groups.push_back({first++, {first_piece, pieces.size()}});
      continue;
    }
    // As many groups as fit in `length` slots, and no more than `length` of them.
    const auto window = offsets.subspan(first + 1, std::min(length, groups - first));
    const size_t count =
        std::upper_bound(window.begin(), window.end(), offsets[first] + length) - window.begin();
    runs.push_back({first, first + count});
    first += count;
  }
}

}  // namespace gradfold::ops

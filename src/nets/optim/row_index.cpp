#include "nets/optim/row_index.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/fail.h"

namespace gradfold {
namespace {

constexpr size_t kFewestPieceEntries = 8192;
constexpr size_t kCountsPerTask = 32768;
constexpr size_t kAhead = 16;  // a cache line of sources

}  // namespace

void RowIndex::reserve(const Context& context, size_t entries) {
  room_ = entries + entries / 2;
  keys_.reset(room_ + 1);
  sources_.reset(room_ + kAhead);
  offsets_.reset(room_ + 1);
  // Each piece counts into an array as long as the table, which its entries must pay for.
  const size_t affordable = room_ / uses_.size() / std::max(embedding_rows_, kFewestPieceEntries);
  pieces_ = std::min(affordable, ceil_div(context.threads(), uses_.size()));
  places_.reset(uses_.size() * pieces_ * embedding_rows_);
  pieces_ > 0 ? starts_.reset(embedding_rows_) : sorter_.reserve(context, room_);
}

template <class Visit>
void RowIndex::for_each_entry(const Feeds& feeds, size_t use, Range samples,
                              const Visit& visit) const {
  const uint64_t* offsets = feeds.inputs[uses_[use].input].offsets;
  const uint32_t* indices = feeds.inputs[uses_[use].input].indices;
  const size_t first_source = first_sources_[use];
  const bool by_index = uses_[use].by_index;
  for (size_t sample = samples.begin; sample < samples.end; ++sample) {
    for (size_t entry = offsets[sample], end = offsets[sample + 1]; entry < end; ++entry)
      visit(entry, indices[entry],
            static_cast<uint32_t>(first_source + (by_index ? entry : sample)));
  }
}

void RowIndex::build_by_counting(const Context& context, const Feeds& feeds) {
  const size_t tasks = uses_.size() * pieces_;
  const auto samples_of = [&](size_t task) { return part_of(feeds.rows, pieces_, task % pieces_); };
  for_each_task(context, tasks, [&](size_t task, size_t) {
    const Feed& feed = feeds.inputs[uses_[task / pieces_].input];
    uint32_t* counts = &places_[task * embedding_rows_];
    std::fill_n(counts, embedding_rows_, 0);
    const Range samples = samples_of(task);
    for (const uint32_t row : std::span(feed.indices + feed.offsets[samples.begin],
                                        feed.indices + feed.offsets[samples.end]))
      ++counts[row];
  });
  // Each piece's count becomes its place within the row, and the row's own count its first place.
  for_each_slice(context, embedding_rows_, ceil_div(kCountsPerTask, tasks),
                 [&](Range rows, size_t) {
                   uint32_t* __restrict totals = starts_.data();
                   std::fill(totals + rows.begin, totals + rows.end, 0);
                   for (size_t task = 0; task < tasks; ++task) {
                     uint32_t* __restrict places = &places_[task * embedding_rows_];
                     for (size_t row = rows.begin; row < rows.end; ++row)
                       totals[row] += std::exchange(places[row], totals[row]);
                   }
                 });
  size_t used = 0;
  uint32_t next = 0;
  for (size_t row = 0; row < embedding_rows_; ++row) {
    const uint32_t count = std::exchange(starts_[row], next);
    keys_[used] = static_cast<uint32_t>(row);
    offsets_[used] = next;
    used += count > 0 ? 1 : 0;
    next += count;
  }
  offsets_[used] = next;
  for_each_task(context, tasks, [&](size_t task, size_t) {
    uint32_t* places = &places_[task * embedding_rows_];
    std::transform(places, places + embedding_rows_, starts_.data(), places, std::plus<>());
    for_each_entry(feeds, task / pieces_, samples_of(task),
                   [places, sources = sources_.data()](size_t, uint32_t row, uint32_t source) {
                     const uint32_t place = places[row]++;
                     sources[place] = source;
                     __builtin_prefetch(sources + place + kAhead, 1, 2);
                   });
  });
  rows_ = {keys_.data(), used};
  listed_ = {sources_.data(), next};
}

void RowIndex::build_by_sorting(const Context& context, const Feeds& feeds) {
  for_each_slice(context, feeds.rows, 2048, [&](Range samples, size_t) {
    for (size_t use = 0; use < uses_.size(); ++use) {
      for_each_entry(feeds, use, samples,
                     [keys = &keys_[first_entries_[use]], sources = &sources_[first_entries_[use]]](
                         size_t entry, uint32_t row, uint32_t source) {
                       keys[entry] = row;
                       sources[entry] = source;
                     });
    }
  });
  ops::SortedKeys& sorted = sorter_.sort(context, keys_.data(), sources_.data(),
                                         first_entries_.back(), embedding_rows_ - 1);
  ops::find_runs(sorted.keys, offsets_);
  rows_ = sorted.keys;
  listed_ = sorted.positions;
}

void RowIndex::build(const Context& context, const Feeds& feeds) {
  for (size_t use = 0; use < uses_.size(); ++use) {
    const size_t count = feeds.inputs[uses_[use].input].offsets[feeds.rows];
    first_entries_[use + 1] = first_entries_[use] + count;
    first_sources_[use + 1] = first_sources_[use] + (uses_[use].by_index ? count : feeds.rows);
  }
  const size_t entries = first_entries_.back();
  if (std::max(entries, sources()) > ops::kMostIndexed)
    fail("a batch has {} indices for one table, and the limit is {}; use a smaller one", entries,
         ops::kMostIndexed);
  if (offsets_.empty() || entries > room_) reserve(context, entries);
  pieces_ > 0 ? build_by_counting(context, feeds) : build_by_sorting(context, feeds);
}

}  // namespace gradfold

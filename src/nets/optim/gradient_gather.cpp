#include "nets/optim/gradient_gather.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include "core/platform/cpu_limits.h"

namespace gradfold {
namespace {

constexpr size_t kRunEntries = 12;  // enough to pay for loading and storing a row's sum
// With this many entries for each source, a chunk is taken to read them all.
constexpr size_t kEntriesOfAll = 8;
// With this many sources for each entry, looking through the marks costs more than it saves.
constexpr size_t kMostSourcesPerEntry = 64;

}  // namespace

std::span<const uint32_t> GradientGather::Chunk::band(size_t index) const {
  const Range part = part_of(sources.size(), bands, index);
  return sources.subspan(part.begin, part.size());
}

size_t GradientGather::entries_of(const Chunk& chunk) const {
  return index_.lists().offsets[chunk.rows.end] - index_.lists().offsets[chunk.rows.begin];
}

size_t GradientGather::part_start(size_t part, size_t parts) const {
  const uint64_t* offsets = index_.lists().offsets;
  const size_t count = index_.rows().size();
  const size_t cost = (offsets[count] + kRowCost * count) * part / parts;
  return std::partition_point(offsets, offsets + count,
                              [&](const uint64_t& offset) {
                                return offset + kRowCost * (&offset - offsets) < cost;
                              }) -
         offsets;
}

void GradientGather::list_sources(Chunk& chunk, Buffer<uint8_t>& marks) {
  const size_t first = index_.lists().offsets[chunk.rows.begin];
  const std::span entries(index_.lists().indices + first, entries_of(chunk));
  uint32_t* listed = sources_.data() + first;
  const size_t sources = index_.sources();
  if (entries.size() * kMostSourcesPerEntry < sources) return;
  if (entries.size() >= kEntriesOfAll * sources) {
    std::iota(listed, listed + sources, 0);
    chunk.sources = {listed, sources};
    return;
  }
  uint8_t* marked = marks.data();
  for (const uint32_t source : entries) marked[source] = 1;
  size_t count = 0;
  for (size_t source = 0; source < sources; source += sizeof(uint64_t)) {
    uint64_t eight = 0;
    std::memcpy(&eight, marked + source, sizeof eight);
    std::memset(marked + source, 0, sizeof eight);
    for (; eight != 0; eight &= eight - 1)
      listed[count++] = static_cast<uint32_t>(source + std::countr_zero(eight) / 8);
  }
  chunk.sources = {listed, count};
}

void GradientGather::plan(const Context& context, size_t parts, size_t width, size_t stored_width) {
  const size_t most_rows = std::clamp<size_t>(kChunkFloats / width, 1, kMostChunkRows);
  chunks_.clear();
  first_chunks_.clear();
  // The lists get room to spare, so that later steps allocate nothing.
  if (const size_t most = parts + index_.rows().size() / most_rows; chunks_.capacity() < most + 1) {
    chunks_.reserve(2 * most + 1);
    first_chunks_.reserve(2 * most + 2);
  }
  for (size_t part = 0; part < parts; ++part) {
    first_chunks_.push_back(chunks_.size());
    const size_t end = part_start(part + 1, parts);
    for (size_t first = part_start(part, parts); first < end; first += most_rows)
      chunks_.push_back({.rows = {first, std::min(first + most_rows, end)},
                         .ends_part = first + most_rows >= end});
  }
  first_chunks_.push_back(chunks_.size());

  const size_t band_sources = ceil_div(cache_sizes().l2 / 4, stored_width * sizeof(float));
  if (index_.sources() <= band_sources) return;
  sources_.reset_roomily(index_.entries());
  marks_.resize(context.threads());
  for (Buffer<uint8_t>& marks : marks_) {
    if (marks.size() < index_.sources() + sizeof(uint64_t))
      marks = Buffer<uint8_t>(2 * index_.sources() + sizeof(uint64_t), 0);
  }
  for_each_task(context, chunks_.size(), [&](size_t index, size_t thread) {
    Chunk& chunk = chunks_[index];
    list_sources(chunk, marks_[thread]);
    chunk.bands =
        std::max<size_t>(1, std::min(ceil_div(chunk.sources.size(), band_sources),
                                     entries_of(chunk) / (chunk.rows.size() * kRunEntries)));
  });
}

void GradientGather::sum(size_t index, kernels::Summands strip, float* sums) const {
  const Chunk& chunk = chunks_[index];
  const kernels::Lists lists{index_.lists().offsets + chunk.rows.begin, index_.lists().indices};
  std::array<uint64_t, kMostChunkRows> cursors;
  std::copy_n(lists.offsets, chunk.rows.size(), cursors.begin());
  for (size_t band = 0; band < chunk.bands; ++band) {
    const bool last = band + 1 == chunk.bands;
    kernels::Upcoming upcoming{.entries = entries_of(chunk) / chunk.bands};
    if (!last || !chunk.ends_part)
      upcoming.rows = last ? chunks_[index + 1].band(0) : chunk.band(band + 1);
    kernels::add_lists_below(strip, lists, {cursors.data(), chunk.rows.size()},
                             last ? UINT32_MAX : upcoming.rows.front(),
                             {{sums, strip.width}, band > 0}, upcoming);
  }
}

}  // namespace gradfold

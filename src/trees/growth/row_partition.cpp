#include "trees/growth/row_partition.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/platform/cpu_limits.h"

namespace gradfold {
namespace {

constexpr size_t kLargestShard = 32768;
constexpr size_t kShardRowBytes = 16;  // a row's score and a few bins; a shard's must fit L2
constexpr size_t kSmallestShard = 2048;

}  // namespace

void RowPartition::reset(const Context& context, const BinnedView& view, const uint8_t* mask,
                         uint8_t wanted) {
  view_ = &view;
  const size_t rows = view.table->rows();
  const size_t threads = context.threads();
  const size_t size = even_slice_size(
      context, rows, {kSmallestShard, std::min(kLargestShard, cache_sizes().l2 / kShardRowBytes)});
  shards_.resize(ceil_div(rows, size));
  rows_.reset(rows);
  scratch_.resize(threads);
  spread_.resize(threads);
  for_each_slice(context, rows, size, [&](Range slice, size_t) {
    uint16_t* local = &rows_[slice.begin];
    size_t kept = slice.size();
    if (!view.is_whole()) {
      kept = 0;
      const uint32_t* listed = view.rows.list().data();
      const size_t end = view.rows.count_below(slice.end);
      for (size_t position = view.rows.count_below(slice.begin); position < end; ++position) {
        local[kept] = static_cast<uint16_t>(listed[position] - slice.begin);
        kept += mask == nullptr || mask[position] == wanted ? 1 : 0;
      }
    } else if (mask == nullptr) {
      std::iota(local, local + kept, uint16_t{0});
    } else {
      kept = 0;
      for (size_t row = 0; row < slice.size(); ++row) {
        local[kept] = static_cast<uint16_t>(row);
        kept += mask[slice.begin + row] == wanted ? 1 : 0;
      }
    }
    Shard& shard = shards_[slice.begin / size];
    shard.first_row = slice.begin;
    shard.rows = slice.size();
    shard.segments.assign(1, {0, kept});
  });
}

void RowPartition::split(const Context& context, std::span<const Routing> routings) {
  const BinnedTable& table = *view_->table;
  if (table.is_spilled() && routings.size() > kSpilledColumnsAtOnce) {
    for (size_t first = 0; first < routings.size(); first += kSpilledColumnsAtOnce)
      split(context,
            routings.subspan(first, std::min(kSpilledColumnsAtOnce, routings.size() - first)));
    return;
  }
  size_t nodes = 0;
  for (const Routing& routing : routings) nodes = std::max(nodes, routing.left + 2);
  for_each_slice(context, shards_.size(), 1, [&](Range one, size_t thread) {
    Shard& shard = shards_[one.begin];
    shard.segments.resize(std::max(nodes, shard.segments.size()));
    scratch_[thread].reset(kernels::partition_scratch(kLargestShard));
    for (const Routing& routing : routings) {
      const Range parent = shard.segments[routing.parent];
      const std::span rows(rows_.data() + shard.first_row + parent.begin, parent.size());
      size_t middle = parent.begin;
      table.visit_rows(routing.feature, {shard.first_row, shard.first_row + shard.rows},
                       spread_[thread], [&](const auto* bins) {
                         middle +=
                             partition_rows(rows, bins, routing.rule, scratch_[thread].data());
                       });
      shard.segments[routing.left] = {parent.begin, middle};
      shard.segments[routing.left + 1] = {middle, parent.end};
    }
  });
  table.release();
}

template <class Visit>
void RowPartition::for_each_row(const Context& context, std::span<const NodeValue> nodes,
                                const Visit& visit) const {
  for_each_slice(context, shards_.size(), 1, [&](Range one, size_t) {
    const Shard& shard = shards_[one.begin];
    const uint16_t* rows = &rows_[shard.first_row];
    const auto walk = [&](auto position_of) {
      for (size_t place = 0; place < nodes.size(); ++place) {
        const Range segment = shard.segments[nodes[place].node];
        const auto on_row = visit(place);
        for (size_t i = segment.begin; i < segment.end; ++i)
          on_row(position_of(shard.first_row + rows[i]));
      }
    };
    if (view_->is_whole()) return walk(std::identity());
    walk([positions = view_->positions.data()](size_t row) { return positions[row]; });
  });
}

void RowPartition::add_values(const Context& context, std::span<const NodeValue> values,
                              double* scores) const {
  for_each_row(context, values, [&](size_t place) {
    return [scores, value = values[place].value](size_t position) { scores[position] += value; };
  });
}

void RowPartition::number_leaves(const Context& context, std::span<const NodeValue> leaves,
                                 uint16_t* out) const {
  for_each_row(context, leaves, [&](size_t place) {
    return [out, place](size_t position) { out[position] = static_cast<uint16_t>(place); };
  });
}

void RowPartition::add_tree(const Context& context, const BinnedView& view, const BinnedTree& tree,
                            double* scores, const uint8_t* skipped) {
  reset(context, view, skipped, 0);
  split(context, tree.routings);
  add_values(context, tree.leaves, scores);
}

size_t RowPartition::count(size_t node) const {
  size_t total = 0;
  for (const Shard& shard : shards_) total += shard.segments[node].size();
  return total;
}

size_t RowPartition::list(size_t node, Range positions, uint32_t* out) const {
  size_t skip = positions.begin;
  size_t written = 0;
  for (const Shard& shard : shards_) {
    const Range segment = shard.segments[node];
    if (skip >= segment.size()) {
      skip -= segment.size();
      continue;
    }
    const size_t count = std::min(segment.size() - skip, positions.size() - written);
    const uint16_t* rows = &rows_[shard.first_row + segment.begin + skip];
    const auto first_row = static_cast<uint32_t>(shard.first_row);
    for (size_t i = 0; i < count; ++i) out[written + i] = first_row + rows[i];
    written += count;
    skip = 0;
    if (written == positions.size()) break;
  }
  return written;
}

}  // namespace gradfold

#include "cluster/workers.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"

namespace gradfold {

Workers::Workers(const Context& context, const std::vector<Part>& parts) : context_(&context) {
  for (Packet& packet : all_gather(context, Packet().put_all(parts))) {
    std::vector<PlacedPart>& placed = parts_.emplace_back();
    for (const auto& [order, rows] : packet.take_all<std::vector<Part>>()) {
      const size_t begin = placed.empty() ? 0 : placed.back().rows.end;
      placed.push_back({order, {begin, begin + rows}});
    }
  }
  std::vector<PlacedPart*> in_order;
  for (std::vector<PlacedPart>& placed : parts_) {
    for (PlacedPart& part : placed) in_order.push_back(&part);
  }
  std::ranges::stable_sort(in_order, {}, &PlacedPart::order);
  for (PlacedPart* part : in_order) {
    part->first = all_rows_;
    all_rows_ += part->rows.size();
  }
  if (all_rows_ > UINT32_MAX)
    fail("the workers have {} rows, and a table holds fewer than 2^32", all_rows_);
}

Workers Workers::pick(std::span<const uint32_t> positions) const {
  if (is_alone()) return {};
  std::vector<Part> parts;
  for (const PlacedPart& part : own_parts()) {
    const auto count = std::ranges::lower_bound(positions, part.rows.end) -
                       std::ranges::lower_bound(positions, part.rows.begin);
    parts.push_back({part.order, static_cast<size_t>(count)});
  }
  return {*context_, parts};
}

std::vector<double> Workers::gather(std::span<const double> own) const {
  if (is_alone()) return {own.begin(), own.end()};
  std::vector<double> all;
  std::vector<Packet> packets = all_gather(*context_, Packet().put_all(own));
  for (size_t rank = 0; rank < parts_.size(); ++rank) {
    const auto values = std::exchange(packets[rank], Packet()).take_all<std::vector<double>>();
    const size_t rows = parts_[rank].empty() ? 0 : parts_[rank].back().rows.end;
    for (size_t plane = 0; plane * rows < values.size(); ++plane) {
      all.resize(std::max(all.size(), values.size() / rows * all_rows_));
      for (const PlacedPart& part : parts_[rank])
        std::copy_n(values.data() + plane * rows + part.rows.begin, part.rows.size(),
                    all.data() + plane * all_rows_ + part.first);
    }
  }
  return all;
}

size_t Workers::sum(size_t own) const {
  if (is_alone()) return own;
  const std::vector<size_t> all = pool<size_t>({own});
  return std::accumulate(all.begin(), all.end(), size_t{0});
}

size_t Workers::largest(size_t own) const {
  return is_alone() ? own : std::ranges::max(pool<size_t>({own}));
}

}  // namespace gradfold

#include "cluster/workers.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"

namespace gradfold {

Workers::Workers(const Context& context, const std::vector<Part>& parts) : context_(&context) {
  for (Packet& packet : all_gather(context, Packet().put_all(parts))) {
    std::vector<Run>& runs = runs_.emplace_back();
    for (const Part& part : packet.take_all<std::vector<Part>>()) {
      const size_t begin = runs.empty() ? 0 : runs.back().rows.end;
      runs.push_back({part.order, {begin, begin + part.rows}});
    }
  }
  std::vector<Run*> in_order;
  for (std::vector<Run>& runs : runs_) {
    for (Run& run : runs) in_order.push_back(&run);
  }
  std::ranges::stable_sort(in_order, {}, &Run::order);
  for (Run* run : in_order) {
    run->first = all_rows_;
    all_rows_ += run->rows.size();
  }
  if (all_rows_ > UINT32_MAX)
    fail("the workers have {} rows, and a table holds fewer than 2^32", all_rows_);
}

Workers Workers::pick(std::span<const uint32_t> positions) const {
  if (is_alone()) return {};
  std::vector<Part> parts;
  for (const Run& run : own_runs()) {
    const auto count = std::ranges::lower_bound(positions, run.rows.end) -
                       std::ranges::lower_bound(positions, run.rows.begin);
    parts.push_back({run.order, static_cast<size_t>(count)});
  }
  return {*context_, parts};
}

std::vector<double> Workers::gather(std::span<const double> own) const {
  if (is_alone()) return {own.begin(), own.end()};
  std::vector<double> all;
  std::vector<Packet> packets = all_gather(*context_, Packet().put_all(own));
  for (size_t rank = 0; rank < runs_.size(); ++rank) {
    const auto values = std::exchange(packets[rank], Packet()).take_all<std::vector<double>>();
    const size_t rows = runs_[rank].empty() ? 0 : runs_[rank].back().rows.end;
    for (size_t plane = 0; plane * rows < values.size(); ++plane) {
      all.resize(std::max(all.size(), values.size() / rows * all_rows_));
      for (const Run& run : runs_[rank])
        std::copy_n(values.data() + plane * rows + run.rows.begin, run.rows.size(),
                    all.data() + plane * all_rows_ + run.first);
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

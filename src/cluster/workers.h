#pragma once

#include <span>
#include <vector>

#include "cluster/cluster.h"

namespace gradfold {

// Where this worker's rows lie among those of all workers. Whatever involves the others is a
// collective call. A default one is a job that has every row, and each call then does nothing.
class Workers {
 public:
  // Consecutive rows. `order` places them among every worker's parts, and ascends within one's.
  struct Part {
    size_t order = 0;
    size_t rows = 0;
  };

  Workers() = default;
  // The context must outlive it.
  Workers(const Context& context, const std::vector<Part>& parts);

  bool is_alone() const { return context_ == nullptr; }
  const Context& context() const { return *context_; }
  size_t all_rows(size_t own_rows) const { return is_alone() ? own_rows : all_rows_; }

  // That of some of the rows, by their ascending positions.
  Workers pick(std::span<const uint32_t> positions) const;

  // Calls visit(rows, shift) for each run within `rows`. A row plus the shift is its place among
  // all.
  template <class Visit>
  void for_each_run(Range rows, const Visit& visit) const {
    if (is_alone()) return visit(rows, size_t{0});
    for (const Run& run : own_runs()) {
      const Range common{std::max(rows.begin, run.rows.begin), std::min(rows.end, run.rows.end)};
      if (common.begin < common.end) visit(common, run.first - run.rows.begin);
    }
  }

  // From (planes, own rows) to (planes, all rows), and back.
  std::vector<double> gather(std::span<const double> own) const;
  template <class Values>
  Values keep_own(const Values& all) const {
    if (is_alone()) return all;
    Values own;
    for (size_t plane = 0; plane < all.size(); plane += all_rows_) {
      for (const Run& run : own_runs()) {
        const auto first = all.begin() + static_cast<ptrdiff_t>(plane + run.first);
        own.insert(own.end(), first, first + static_cast<ptrdiff_t>(run.rows.size()));
      }
    }
    return own;
  }

  // Every worker's values, in an order that means nothing.
  template <class T>
  std::vector<T> pool(std::vector<T> own) const {
    if (is_alone()) return own;
    std::vector<T> all;
    for (Packet& packet : all_gather(*context_, Packet().put_all(own))) {
      const auto more = packet.take_all<std::vector<T>>();
      all.insert(all.end(), more.begin(), more.end());
    }
    return all;
  }

  // Of partial results that merge exactly.
  template <class Partial>
  void merge(std::span<Partial> partials) const {
    if (is_alone()) return;
    const std::vector<Partial> all = pool(std::vector(partials.begin(), partials.end()));
    std::fill(partials.begin(), partials.end(), Partial{});
    for (size_t index = 0; index < all.size(); ++index)
      partials[index % partials.size()].merge(all[index]);
  }
  template <class Partial>
  Partial merged(Partial own) const {
    merge(std::span(&own, 1));
    return own;
  }

  size_t sum(size_t own) const;
  size_t largest(size_t own) const;
  bool any(bool own) const { return largest(own ? 1 : 0) > 0; }

 private:
  struct Run {
    size_t order = 0;
    Range rows;        // among its worker's
    size_t first = 0;  // among all
  };

  const std::vector<Run>& own_runs() const { return runs_[collective_of(*context_)->rank]; }

  const Context* context_ = nullptr;
  std::vector<std::vector<Run>> runs_;  // by rank
  size_t all_rows_ = 0;
};

}  // namespace gradfold

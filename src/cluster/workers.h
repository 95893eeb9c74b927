#pragma once

#include <span>
#include <vector>

#include "cluster/cluster.h"

namespace gradfold {

// Where this worker's rows lie among those of all workers, with the collective calls on them. By
// default it stands for a job that has every row, and the calls then communicate nothing.
class Workers {
 public:
  // Consecutive rows. The whole table is all workers' parts, sorted by `order`. Each worker lists
  // its own parts in that order.
  struct Part {
    size_t order = 0;
    size_t rows = 0;
  };

  Workers() = default;
  // A collective call. The context must outlive the result.
  Workers(const Context& context, const std::vector<Part>& parts);

  bool is_alone() const { return context_ == nullptr; }
  const Context& context() const { return *context_; }
  size_t all_rows(size_t own_rows) const { return is_alone() ? own_rows : all_rows_; }

  // The Workers for a subset of the rows, which are given by their ascending positions.
  Workers pick(std::span<const uint32_t> positions) const;

  // Calls visit(rows, shift) for the overlap of `rows` with each of this worker's parts. A row's
  // position plus the shift is its position among all workers' rows.
  template <class Visit>
  void for_each_part(Range rows, const Visit& visit) const {
    if (is_alone()) return visit(rows, size_t{0});
    for (const PlacedPart& part : own_parts()) {
      const Range common{std::max(rows.begin, part.rows.begin), std::min(rows.end, part.rows.end)};
      if (common.begin < common.end) visit(common, part.first - part.rows.begin);
    }
  }

  // gather turns (planes, own rows) into (planes, all rows), and keep_own does the reverse.
  std::vector<double> gather(std::span<const double> own) const;
  template <class Values>
  Values keep_own(const Values& all) const {
    if (is_alone()) return all;
    Values own;
    for (size_t plane = 0; plane < all.size(); plane += all_rows_) {
      for (const PlacedPart& part : own_parts()) {
        const auto first = all.begin() + static_cast<ptrdiff_t>(plane + part.first);
        own.insert(own.end(), first, first + static_cast<ptrdiff_t>(part.rows.size()));
      }
    }
    return own;
  }

  // Returns all workers' values, by rank, which need not be the order of their rows.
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

  // Merges each partial result with the other workers' at the same index. Merging must be exact.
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
  struct PlacedPart {
    size_t order = 0;
    Range rows;        // positions among its own worker's rows
    size_t first = 0;  // the first row's position among all rows
  };

  const std::vector<PlacedPart>& own_parts() const {
    return parts_[collective_of(*context_)->rank];
  }

  const Context* context_ = nullptr;
  std::vector<std::vector<PlacedPart>> parts_;  // by rank
  size_t all_rows_ = 0;
};

}  // namespace gradfold

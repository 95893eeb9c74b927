// The kernels that round a tree's derivatives, keep its rows grouped by node, and add it to the
// scores. Each sees one page of rows.
#pragma once

#include <bit>
#include <cfloat>

#include "dataset/bin_rows.h"
#include "kernels/partition.h"
#include "ops/cell_scale.h"

namespace gradfold::on_device {

// Figures of one output's derivatives over all pages. Each array has the gradients', and then the
// hessians'.
struct DerivativeTotals {
  uint64_t complements[2] = {~uint64_t{0}, ~uint64_t{0}};  // of the largest magnitude's bits
  int64_t sums[2] = {};                                    // as in Magnitudes
  int64_t for_dispersion[2] = {};                          // see DispersionScales

  constexpr float largest(size_t which) const {
    return std::bit_cast<float>(static_cast<uint32_t>(~complements[which]));
  }
};

// The first launch finds the largest magnitudes, and the second adds up on the scales that follow.
struct MagnitudeKernel {
  static constexpr const char* kName = "magnitudes";

  struct Partial {
    int64_t words[4] = {};
  };

  size_t rows;
  const float* gradients;
  const float* hessians;     // or null
  const uint8_t* in_sample;  // or null
  bool is_summing;
  DerivativeTotals* totals;

  constexpr float hessian(size_t row) const { return hessians != nullptr ? hessians[row] : 1; }

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    const auto join = [this](Partial a, const Partial& b) {
      for (size_t i = 0; i < 4; ++i)
        a.words[i] = is_summing                ? a.words[i] + b.words[i]
                     : a.words[i] > b.words[i] ? a.words[i]
                                               : b.words[i];
      return a;
    };
    Partial own;
    if (!is_summing) {
      for_own_items(item, rows, [&](size_t row) {
        own = join(own, {{kernels::magnitude_bits(gradients[row]),
                          kernels::magnitude_bits(hessian(row))}});
      });
    } else if (totals->largest(0) <= FLT_MAX && totals->largest(1) <= FLT_MAX) {
      const double gradient_scale = scale_for(totals->largest(0), kSummedBits);
      const DispersionScales scales(totals->largest(0), totals->largest(1));
      for_own_items(item, rows, [&](size_t row) {
        const int64_t marked = in_sample != nullptr ? in_sample[row] : 1;
        const int64_t size = kernels::scaled_magnitude(hessian(row), scales.hessian);
        const double gradient = gradients[row] * scales.gradient;
        own = join(own, {{kernels::scaled_magnitude(gradients[row], gradient_scale), size,
                          static_cast<int32_t>(gradient * gradient) * marked, size * marked}});
      });
    }
    const Partial all = fold_in_group(item, static_cast<Partial*>(item.local()), own, join);
    for (size_t which = 0; which < 2 && item.lane() == 0; ++which) {
      if (is_summing) {
        item.add(totals->sums + which, all.words[which]);
        item.add(totals->for_dispersion + which, all.words[2 + which]);
      } else {
        item.lower(totals->complements + which, ~static_cast<uint64_t>(all.words[which]));
      }
    }
  }
};

// Writes each row's cell, as (words, rows). Counted and fine cells are as on the CPU. A packed one
// is gradient:32 hessian:32.
struct QuantiseKernel {
  static constexpr const char* kName = "quantise";

  size_t rows;
  const float* gradients;
  const float* hessians;
  CellScale scale;
  int64_t* cells;

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    using namespace kernels;
    for_own_items(item, rows, [&](size_t row) {
      const int64_t gradient = whole_gradient(gradients[row], scale.gradient);
      if (scale.format == CellFormat::kCounted) {
        cells[row] = (gradient << kCountBits) + 1;
      } else if (scale.format == CellFormat::kPacked) {
        cells[row] = (gradient << 32) + whole_hessian(hessians[row], scale.hessian);
      } else {
        cells[row] = gradient;
        cells[rows + row] = (whole_hessian(hessians[row], scale.hessian) << kCountBits) + 1;
      }
    });
  }
};

// A node of a tree. Its children are `left` and the next.
struct alignas(16) Fork {
  BinPlace place = {};
  uint16_t last_left = 0;
  bool missing_left = false;
  uint32_t table = kNothing;  // for a category: where its answers start among the tree's
  uint32_t left = 0;          // 0 for a leaf

  constexpr bool sends_right(const uint8_t* row, const uint8_t* tables) const {
    return kernels::BinRule{last_left, missing_left, table != kNothing ? tables + table : nullptr}
        .sends_right(place.read(row));
  }
};

// A page keeps two lists of its rows. A node's rows lie together in one of them, and its children
// share that same stretch of the other: the left one from its start, and the right from its end.
struct Extent {
  uint32_t count;
  uint32_t edge;  // the start of the stretch or, for a right child, its end
};

enum class List : uint8_t { kFirst, kSecond, kAllRows };  // the last needs no memory

// One of the equal parts of a node's rows.
struct NodePart {
  uint32_t node;
  uint32_t part;
  uint32_t parts;
  List list;
};

struct Places {
  uint32_t begin;
  uint32_t end;
};

struct NodeRows {
  size_t rows;
  size_t stride;
  const uint8_t* bins;  // (rows, stride)
  uint32_t* lists;      // (2, rows)
  Extent* extents;      // by node

  constexpr const uint32_t* list_of(NodePart of) const {
    return of.list == List::kAllRows ? nullptr : lists + (of.list == List::kSecond ? rows : 0);
  }
  constexpr Places whole(NodePart of) const {
    if (of.list == List::kAllRows) return {0, static_cast<uint32_t>(rows)};
    const Extent extent = extents[of.node];
    const uint32_t begin = extent.edge - (of.node > 0 && of.node % 2 == 0 ? extent.count : 0);
    return {begin, begin + extent.count};
  }
  constexpr Places places_of(NodePart of) const {
    const Places all = whole(of);
    const uint64_t count = all.end - all.begin;
    return {all.begin + static_cast<uint32_t>(count * of.part / of.parts),
            all.begin + static_cast<uint32_t>(count * (of.part + 1) / of.parts)};
  }
};

// The sample is a split of all the rows, whose left child is the root and whose right is dropped.
struct RowSplit {
  NodePart part;
  Fork fork;
};

// A group splits one part, a tile at a time. A scan places the rows within the tile, and two atomic
// additions claim room for it. The order of the tiles varies, but no sum depends on that.
struct PartitionKernel : NodeRows {
  static constexpr const char* kName = "partition";
  static constexpr uint32_t kItemRows = 8;

  static constexpr size_t local_bytes(size_t lanes) { return (lanes + 2) * sizeof(uint32_t); }

  const RowSplit* splits;
  const uint8_t* tables;
  const uint8_t* in_sample;  // null unless this splits off the sample

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    const RowSplit split = splits[item.group()];
    const Places all = whole(split.part);
    const Places own = places_of(split.part);
    Extent* children = extents + split.fork.left;
    if (split.part.part == 0 && item.lane() == 0 && in_sample == nullptr) {
      children[0].edge = all.begin;
      children[1].edge = all.end;
    }
    const size_t tile_rows = item.lanes() * kItemRows;
    for (size_t first = own.begin; first < own.end; first += tile_rows) {
      const size_t left = own.end - first;
      split_tile(item, split, all, first,
                 static_cast<uint32_t>(left < tile_rows ? left : tile_rows));
    }
  }

  template <class Item>
  GRADFOLD_DEVICE void split_tile(const Item& item, const RowSplit& split, Places all, size_t first,
                                  uint32_t count) const {
    const uint32_t* from = list_of(split.part);
    const auto before = static_cast<uint32_t>(item.lane() * kItemRows);
    uint32_t taken[kItemRows];
    uint32_t goes_left = 0;  // a bit for each
    uint32_t lefts = 0;
    GRADFOLD_UNROLL
    for (uint32_t i = 0; i < kItemRows; ++i) {
      const size_t place = first + (before + i < count ? before + i : 0);
      taken[i] = from != nullptr ? from[place] : static_cast<uint32_t>(place);
    }
    GRADFOLD_UNROLL
    for (uint32_t i = 0; i < kItemRows; ++i) {
      const bool is_left = in_sample != nullptr
                               ? in_sample[taken[i]] != 0
                               : !split.fork.sends_right(bins + taken[i] * stride, tables);
      const uint32_t bit = is_left && before + i < count ? 1 : 0;
      goes_left |= bit << i;
      lefts += bit;
    }
    auto* room = static_cast<uint32_t*>(item.local());
    uint32_t* starts = room + item.lanes();
    const uint32_t lefts_so_far = scan_in_group(item, room, lefts, Plus());
    if (item.lane() + 1 == item.lanes()) {
      Extent* children = extents + split.fork.left;
      const uint32_t rights = count - lefts_so_far;
      starts[0] = all.begin + item.add(&children[0].count, lefts_so_far);
      starts[1] =
          in_sample == nullptr ? all.end - rights - item.add(&children[1].count, rights) : 0;
    }
    item.barrier();
    uint32_t* to = lists + (split.part.list == List::kFirst ? rows : 0);
    uint32_t next_left = starts[0] + (lefts_so_far - lefts);
    uint32_t next_right = starts[1] + before - (lefts_so_far - lefts);
    GRADFOLD_UNROLL
    for (uint32_t i = 0; i < kItemRows; ++i) {
      if ((goes_left >> i & 1) != 0) {
        to[next_left++] = taken[i];
      } else if (before + i < count && in_sample == nullptr) {
        to[next_right++] = taken[i];
      }
    }
  }
};

// Every row walks the tree, since those outside the sample and the last level are in no list.
struct AddTreeKernel {
  static constexpr const char* kName = "add tree";

  size_t rows;
  size_t stride;
  const uint8_t* bins;
  const Fork* forks;     // by node, as are the values
  const double* values;  // of the leaves
  const uint8_t* tables;
  double* scores;

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    for_own_items(item, rows, [&](size_t row) {
      uint32_t node = 0;
      for (Fork fork = forks[0]; fork.left != 0; fork = forks[node])
        node = fork.left + (fork.sends_right(bins + row * stride, tables) ? 1 : 0);
      scores[row] += values[node];
    });
  }
};

}  // namespace gradfold::on_device

#pragma once

#include <span>
#include <vector>

#include "ops/row_cells.h"
#include "trees/cpu/split_search.h"
#include "trees/growth/row_partition.h"

namespace gradfold {

// Histograms and split search for a table's sparse features, at a cost that follows the entries.
// A node's histogram lists only the bins that its rows touch; the usual bin is the node less those.
// A split leaves most features of the larger child untouched, and a bound then shows, without a
// scan, that nearly all of them cannot win.
class SparseSearch {
 public:
  // Leaves out the features with fewer than `fewest_rows` entries, which can never split.
  SparseSearch(const Context& context, const BinnedTable& table,
               const std::vector<FeatureFacts>& facts, int64_t fewest_rows);

  struct Inputs {
    const RowCells& cells;
    const RowPartition& partition;
    const uint8_t* in_sample;             // or null
    const std::vector<uint8_t>& in_tree;  // by feature
    const SearchRules& rules;
  };

  // The nodes' sums must be known.
  void search(const Inputs& inputs, std::span<const SearchPair> pairs,
              std::vector<SplitSearch>& searches);
  void release(size_t node);

 private:
  struct Member {
    FeatureFacts facts;
    const SparseBins* column = nullptr;
    uint32_t first_bin = 0;  // in its section
  };

  // Some of the features, row-wise. One task serves one section of one pair.
  struct Section {
    std::vector<Member> members;
    size_t bins = 0;
    Buffer<uint32_t> offsets;  // (rows + 1): where each row's entries start
    Buffer<uint32_t> entries;  // bins of the section
  };

  struct Bin {
    int64_t gradient;
    int64_t hessian;
    uint32_t count;
    uint32_t bin;

    kernels::Sums sums() const { return {gradient, hessian, count}; }
  };

  // One feature's bins in a node. The side of a split that lacks the usual bin, with sums G and H
  // (the L2 penalty included), has H <= root_weight² and |G − centre × H| <= reach × √H.
  struct Run {
    uint32_t member = 0;
    uint32_t begin = 0;
    uint32_t end = 0;
    double reach = -1;  // negative if the feature can no longer split
    double centre = 0;
    double root_weight = 0;
  };

  struct Sparse {
    std::vector<Run> runs;
    std::vector<Bin> bins;
  };

  struct Scratch {
    std::vector<kernels::Sums> sums;  // all zero between tasks, as is `touched`
    std::vector<uint64_t> touched;
    std::vector<uint32_t> rows;
    std::vector<int64_t> cumulative;
    std::vector<uint32_t> real_bins;
  };

  struct Task;

  void fill_section(Section& section) const;

  const Context& context_;
  size_t rows_;
  std::vector<Section> sections_;
  std::vector<std::vector<Sparse>> histograms_;  // by node, then by section
  std::vector<Sparse> largest_;                  // the root's memory, kept between trees
  std::vector<Scratch> scratch_;
};

}  // namespace gradfold

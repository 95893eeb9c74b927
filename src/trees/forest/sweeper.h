#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/buffer.h"
#include "kernels/ranks.h"
#include "kernels/sweep.h"
#include "trees/forest/category_tables.h"

namespace gradfold {

// Predicts a block of rows with kernels/sweep.h, after turning each value into a byte: its rank
// among the forest's thresholds, or its category's table entry. `tables` must outlive it.
class Sweeper {
 public:
  struct Scratch {
    Buffer<int8_t> planes;
    Buffer<uint32_t> entries;
  };
  using ReadFeature = std::function<void(size_t feature, std::span<double> values)>;

  static bool can_sweep(const Forest& forest);

  Sweeper(const Forest& forest, const std::vector<Field>& features, const CategoryTables& tables);

  // For at most kSweepRows rows. `scores` is (outputs, kSweepRows).
  void predict(size_t rows, const ReadFeature& read, Scratch& scratch, double* scores) const;

 private:
  // Up to 254 of a feature's thresholds. Window w fills plane 2w, in which missing values are
  // lowest, and plane 2w + 1, in which they are highest.
  struct Window {
    uint32_t feature = 0;
    kernels::EdgeSearch search;
  };

  struct CodedFeature {
    uint32_t feature = 0;
    uint32_t codes = 0;
  };

  struct SweepTree {
    uint32_t output = 0;
    bool repeats_splits =
        false;  // those of the tree before, as under vector leaves; it then has no nodes
    std::vector<kernels::SweepNode> nodes;
    std::vector<double> leaf_values;
  };

  struct Thresholds;

  void add_subtree(const Tree& tree, int32_t child, const std::vector<Thresholds>& thresholds);

  const CategoryTables& tables_;
  std::vector<double> base_;
  std::vector<Window> windows_;
  std::vector<CodedFeature> coded_;
  std::vector<uint32_t> coded_index_;  // for each feature, its place in `coded_`
  std::vector<SweepTree> trees_;
  size_t most_tables_ = 0;  // in one tree; their planes follow the windows'
};

}  // namespace gradfold

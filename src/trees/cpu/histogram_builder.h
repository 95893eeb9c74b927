#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/buffer.h"
#include "kernels/bin_sums.h"
#include "ops/row_cells.h"
#include "trees/cpu/histogram_layout.h"
#include "trees/growth/row_partition.h"

namespace gradfold {

// Room for the wide sums of some bins.
class WideSums {
 public:
  kernels::BinSums reset(size_t bins) {
    words_.reset(3 * bins);
    return sums();
  }
  kernels::BinSums sums() {
    const size_t bins = words_.size() / 3;
    return {words_.data(), words_.data() + bins, words_.data() + 2 * bins};
  }

 private:
  Buffer<int64_t> words_;
};

// What a tree is grown from.
struct TreeInputs {
  const HistogramLayout& layout;
  const RowCells& cells;
  RowPartition& partition;
  bool root_reads_table;  // the root sums every row of the table in order, and needs no list

  bool reads_table(size_t node) const { return node == 0 && root_reads_table; }
  size_t rows_of(size_t node) const {
    return reads_table(node) ? layout.table().rows() : partition.count(node);
  }
};

// Builds many nodes' histograms at once. A task is one section of one node. If that is too much of
// the work, it is cut by features or, when its rows pay for private sums and their fold, by rows.
class HistogramBuilder {
 public:
  // Gets each slot's sums as soon as they are whole, on the thread that has them in cache. It must
  // leave narrow cells zeroed.
  using Finish =
      std::function<void(size_t job, const Slot& slot, kernels::RawSums sums, size_t thread)>;

  // The `job` that `finish` gets is the node's position in `nodes`.
  void build(const Context& context, const TreeInputs& inputs, std::span<const size_t> nodes,
             const Finish& finish);

 private:
  static constexpr size_t kWhole = SIZE_MAX;

  struct Task {
    size_t job = 0;
    size_t node = 0;
    const Section* section = nullptr;
    Range lanes;
    Range positions;  // among the node's rows
    size_t partial = kWhole;
    size_t cost = 0;
  };

  struct Fold {
    size_t job = 0;
    Range slots;
    size_t first_bin = 0;  // of the section
    Range partials;
  };

  struct alignas(64) Scratch {
    Buffer<int64_t> narrow;     // all zero between tasks
    Buffer<int64_t> unbundled;  // one feature's narrow cells, likewise
    WideSums wide;
    WideSums bundled;  // (lanes, kMostBundleCodes)
    Buffer<int64_t> ordered;
    Buffer<uint32_t> rows;
  };

  void plan(size_t threads, const TreeInputs& inputs, std::span<const Section> sections,
            std::span<const size_t> nodes);
  void cut_by_rows(const Task& whole, size_t parts);
  void run_task(const TreeInputs& inputs, const Task& task, size_t thread, const Finish& finish);
  void run_fold(const TreeInputs& inputs, const Fold& fold, size_t thread, const Finish& finish);
  static void add_block(const TreeInputs& inputs, const Task& task, Range positions,
                        Scratch& scratch);

  std::vector<Task> tasks_;
  std::vector<Fold> folds_;
  std::vector<WideSums> partials_;
  size_t partials_used_ = 0;
  std::vector<Scratch> scratch_;
};

}  // namespace gradfold

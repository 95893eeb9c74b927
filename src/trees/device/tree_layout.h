#pragma once

#include <vector>

#include "trees/device/search_kernels.h"

namespace gradfold {

// Where one tree's features lie in a histogram, in a search's scratch, and in local memory.
struct TreeLayout {
  // `facts` is by feature, and `features` ascends.
  TreeLayout(const std::vector<FeatureFacts>& facts, const std::vector<size_t>& features,
             size_t max_cat_threshold);

  // Covers the slots with the widest panels that fit in `local_bytes`.
  std::vector<on_device::Panel> panels(const on_device::RowLayout& row, kernels::CellFormat format,
                                       size_t local_bytes) const;

  // The room for an Answer, with the bins that go left.
  size_t answer_bytes() const { return sizeof(on_device::Answer) + (most_picked + 3) / 4 * 8; }

  std::vector<on_device::Slot> slots;
  size_t bins = 0;
  size_t ranked_width = 0;
  size_t picked_width = 0;
  size_t most_picked = 0;  // by one feature
};

size_t local_bytes_of(const on_device::Panel& panel, kernels::CellFormat format);

}  // namespace gradfold

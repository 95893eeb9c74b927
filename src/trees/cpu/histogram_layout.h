#pragma once

#include <span>
#include <vector>

#include "core/buffer.h"
#include "core/parallel.h"
#include "dataset/binned_table.h"
#include "kernels/histogram.h"
#include "options/fit_spec.h"
#include "trees/cpu/bundles.h"

namespace gradfold {

// Where one feature's bins lie in a node's histogram.
struct Slot {
  size_t feature = 0;
  size_t offset = 0;
  size_t bins = 0;  // padded
  const BundleMember* member = nullptr;
};

// A feature, or a bundle of them, that costs one histogram update for each row.
struct Lane {
  Range slots;
  const Bundle* bundle = nullptr;
  size_t first_cell = 0;  // among its section's narrow cells
  size_t cells = 0;       // padded
};

// Features that one pass over a node's rows serves. Their slots and bins are consecutive.
struct Section {
  enum class Kind { kPanel, kByteColumns, kWideColumns };

  Kind kind = Kind::kPanel;
  Range slots;
  Range bins;
  std::vector<Lane> lanes = {};
  kernels::Panel panel = {};
};

// Arranges the features that a tree may use into sections, and holds the row-major copy of the
// bins that row-wise sections read. The arrangement changes the speed, never a sum.
class HistogramLayout {
 public:
  // `features` ascend. `bundles` are of this table, and must outlive the arrangement.
  void arrange(const Context& context, const BinnedTable& table,
               const std::vector<size_t>& features, std::span<const Bundle> bundles,
               BinLayout choice);

  const BinnedTable& table() const { return *table_; }
  const std::vector<Slot>& slots() const { return slots_; }
  const std::vector<Section>& sections() const { return sections_; }
  size_t bins() const { return slots_.empty() ? 0 : slots_.back().offset + slots_.back().bins; }

 private:
  struct Group {
    std::vector<Slot> slots;
    const Bundle* bundle = nullptr;
  };

  static std::vector<Group> group(const std::vector<size_t>& features,
                                  std::span<const Bundle> bundles);
  void add_sections(Section::Kind kind, const std::vector<Group>& groups, size_t most_lanes);
  void fill_panels(const Context& context);

  const BinnedTable* table_ = nullptr;
  std::vector<Slot> slots_;
  std::vector<Section> sections_;
  Buffer<uint8_t> panels_;
};

}  // namespace gradfold

#include "trees/cpu/histogram_layout.h"

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/transpose.h"

namespace gradfold {
namespace {

// A row of a panel costs one cache miss, as one column's bin does, but a panel must be built and
// its rows are padded. It pays from this many features.
constexpr size_t kFewestPanelFeatures = 4;
constexpr size_t kByteColumnsPerSection = 12;
constexpr size_t kWideColumnsPerSection = 2;

}  // namespace

void HistogramLayout::arrange(const Context& context, const BinnedTable& table,
                              const std::vector<size_t>& features, std::span<const Bundle> bundles,
                              BinLayout choice) {
  table_ = &table;
  slots_.clear();
  sections_.clear();
  std::vector<size_t> narrow;
  std::vector<size_t> wide;
  for (const size_t feature : features) (table.is_wide(feature) ? wide : narrow).push_back(feature);
  if (table.is_spilled()) {
    add_sections(Section::Kind::kByteColumns, group(narrow, {}), kSpilledColumnsAtOnce);
  } else if (choice == BinLayout::kRows ||
             (choice == BinLayout::kAuto && narrow.size() >= kFewestPanelFeatures)) {
    add_sections(Section::Kind::kPanel, group(narrow, bundles), kernels::kMaxPanelFeatures);
    fill_panels(context);
  } else {
    add_sections(Section::Kind::kByteColumns, group(narrow, {}), kByteColumnsPerSection);
  }
  add_sections(Section::Kind::kWideColumns, group(wide, {}), kWideColumnsPerSection);
}

std::vector<HistogramLayout::Group> HistogramLayout::group(const std::vector<size_t>& features,
                                                           std::span<const Bundle> bundles) {
  std::vector<Group> groups;
  std::vector<bool> bundled(features.size());
  for (const Bundle& bundle : bundles) {
    Group used{{}, &bundle};
    for (const BundleMember& member : bundle.members) {
      const auto found = std::lower_bound(features.begin(), features.end(), member.feature);
      if (found == features.end() || *found != member.feature) continue;
      bundled[found - features.begin()] = true;
      used.slots.push_back({.feature = member.feature, .member = &member});
    }
    if (!used.slots.empty()) groups.push_back(std::move(used));
  }
  for (size_t index = 0; index < features.size(); ++index) {
    if (!bundled[index]) groups.push_back({{Slot{features[index]}}});
  }
  return groups;
}

void HistogramLayout::add_sections(Section::Kind kind, const std::vector<Group>& groups,
                                   size_t most_lanes) {
  const size_t count = ceil_div(groups.size(), most_lanes);
  for (size_t index = 0; index < count; ++index) {
    const Range part = slice_of(groups.size(), most_lanes, index);
    Section section{kind, {slots_.size(), 0}, {bins(), 0}};
    for (const Group& group : std::span(groups).subspan(part.begin, part.size())) {
      const size_t codes =
          group.bundle != nullptr ? group.bundle->codes : table_->bins(group.slots[0].feature);
      section.lanes.push_back({{slots_.size(), slots_.size() + group.slots.size()},
                               group.bundle,
                               kind == Section::Kind::kPanel
                                   ? section.lanes.size() * kernels::kPanelFeatureStride
                                   : bins() - section.bins.begin,
                               kernels::padded_bins(codes)});
      for (const Slot& slot : group.slots) {
        slots_.push_back({slot.feature, bins(),
                          round_up(table_->bins(slot.feature), kernels::kBinPadding), slot.member});
      }
    }
    section.slots.end = slots_.size();
    section.bins.end = bins();
    sections_.push_back(std::move(section));
  }
}

void HistogramLayout::fill_panels(const Context& context) {
  const size_t rows = table_->rows();
  std::vector<size_t> offsets{0};
  for (Section& section : sections_) {
    section.panel.features = section.panel.stamp = section.lanes.size();
    // A row never straddles two cache lines.
    section.panel.stride = std::bit_ceil(
        std::max(section.lanes.size() + kernels::kStampBytes, kernels::kTransposeTile));
    offsets.push_back(offsets.back() + round_up(rows * section.panel.stride, 64));
  }
  panels_.reset(offsets.back());
  for (size_t i = 0; i < sections_.size(); ++i)
    sections_[i].panel.bins = panels_.data() + offsets[i];
  for_each_slice(context, rows, 4096, [&](Range slice, size_t) {
    for (const Section& section : sections_) {
      std::array<const uint8_t*, kernels::kMaxPanelFeatures> columns;
      for (size_t i = 0; i < section.lanes.size(); ++i) {
        const Lane& lane = section.lanes[i];
        columns[i] = lane.bundle != nullptr
                         ? lane.bundle->column.data()
                         : table_->column<uint8_t>(slots_[lane.slots.begin].feature);
      }
      kernels::columns_to_rows({columns.data(), section.lanes.size()}, slice.begin, slice.size(),
                               section.panel.stride, section.panel.bins);
    }
  });
}

}  // namespace gradfold

#include "trees/histogram_layout.h"

#include <array>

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
                              const std::vector<size_t>& features, std::string_view choice) {
  table_ = &table;
  slots_.clear();
  sections_.clear();
  std::vector<size_t> narrow;
  std::vector<size_t> wide;
  for (const size_t feature : features) (table.is_wide(feature) ? wide : narrow).push_back(feature);
  if (choice == "rows" || (choice == "auto" && narrow.size() >= kFewestPanelFeatures)) {
    add_sections(Section::Kind::kPanel, narrow, kernels::kMaxPanelFeatures);
    fill_panels(context);
  } else {
    add_sections(Section::Kind::kByteColumns, narrow, kByteColumnsPerSection);
  }
  add_sections(Section::Kind::kWideColumns, wide, kWideColumnsPerSection);
}

void HistogramLayout::add_sections(Section::Kind kind, const std::vector<size_t>& features,
                                   size_t most_features) {
  const size_t count = ceil_div(features.size(), most_features);
  for (size_t index = 0; index < count; ++index) {
    const Range part = part_of(features.size(), count, index);
    Section section{kind, {slots_.size(), slots_.size() + part.size()}, {bins(), 0}};
    for (size_t i = part.begin; i < part.end; ++i) {
      slots_.push_back(
          {features[i], bins(), round_up(table_->bins(features[i]), kernels::kBinPadding)});
    }
    section.bins.end = bins();
    sections_.push_back(section);
  }
}

void HistogramLayout::fill_panels(const Context& context) {
  const size_t rows = table_->rows();
  std::vector<size_t> offsets{0};
  for (Section& section : sections_) {
    section.panel.features = section.slots.size();
    section.panel.stride =
        round_up(section.slots.size() + kernels::kStampBytes, kernels::kTransposeTile);
    offsets.push_back(offsets.back() + round_up(rows * section.panel.stride, 64));
  }
  panels_.reset(offsets.back());
  for (size_t i = 0; i < sections_.size(); ++i)
    sections_[i].panel.bins = panels_.data() + offsets[i];
  for_each_slice(context, rows, 4096, [&](Range slice, size_t) {
    for (const Section& section : sections_) {
      std::array<const uint8_t*, kernels::kMaxPanelFeatures> columns;
      for (size_t i = 0; i < section.slots.size(); ++i) {
        columns[i] = table_->column<uint8_t>(slots_[section.slots.begin + i].feature);
      }
      kernels::columns_to_rows({columns.data(), section.slots.size()}, slice.begin, slice.size(),
                               section.panel.stride, section.panel.bins);
    }
  });
}

}  // namespace gradfold

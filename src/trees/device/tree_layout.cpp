#include "trees/device/tree_layout.h"

#include <algorithm>
#include <bit>

namespace gradfold {

TreeLayout::TreeLayout(const std::vector<FeatureFacts>& facts, const std::vector<size_t>& features,
                       size_t max_cat_threshold) {
  for (const size_t feature : features) {
    const FeatureFacts own = facts[feature];
    slots.push_back({own, static_cast<uint32_t>(bins), static_cast<uint32_t>(ranked_width),
                     static_cast<uint32_t>(picked_width)});
    bins += (own.bins + 3) / 4 * 4;  // whole sectors
    if (!own.categorical) continue;
    const size_t picked = std::min<size_t>(own.bins, max_cat_threshold);
    ranked_width += own.bins;
    picked_width += picked;
    most_picked = std::max(most_picked, picked);
  }
}

size_t local_bytes_of(const on_device::Panel& panel, kernels::CellFormat format) {
  return on_device::local_words(format) * panel.height * panel.columns() * sizeof(uint32_t);
}

std::vector<on_device::Panel> TreeLayout::panels(const on_device::RowLayout& row,
                                                 kernels::CellFormat format,
                                                 size_t local_bytes) const {
  std::vector<const on_device::Slot*> by_byte(row.bytes());
  for (const on_device::Slot& slot : slots) by_byte[row.places[slot.facts.feature].byte] = &slot;
  const auto panel_at = [&](uint32_t word, uint32_t word_bits) {
    on_device::Panel panel{word, word_bits, 0, 0, word >= row.narrow_words, {}};
    for (uint32_t column = 0; column < panel.columns(); ++column) {
      const size_t byte = 4 * word + column * (panel.wide ? 2 : 1);
      const on_device::Slot* slot = by_byte[byte];
      if (slot == nullptr || (byte / 4 >= row.narrow_words) != panel.wide) continue;
      panel.used |= 1U << column;
      panel.height = std::max(panel.height, slot->facts.bins);
      panel.offsets[column] = slot->offset;
    }
    return panel;
  };
  std::vector<on_device::Panel> found;
  for (uint32_t word = 0; word < row.words;) {
    constexpr size_t kMostWords = on_device::Panel::kMostColumns / 4;
    const bool wide = word >= row.narrow_words;
    const size_t end = wide ? row.words : row.narrow_words;
    // It may reach past its own kind of word, but not past the row.
    const size_t words =
        std::min({kMostWords, std::bit_ceil(end - word), std::bit_floor(row.words - word)});
    on_device::Panel panel = panel_at(word, std::countr_zero(words));
    while (panel.word_bits > 0 && local_bytes_of(panel, format) > local_bytes)
      panel = panel_at(word, panel.word_bits - 1);
    if (local_bytes_of(panel, format) > local_bytes) panel.height = 0;
    if (panel.used != 0) found.push_back(panel);
    word = static_cast<uint32_t>(std::min<size_t>(word + (1U << panel.word_bits), end));
  }
  return found;
}

}  // namespace gradfold

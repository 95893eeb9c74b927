#include "dataset/row_turns.h"

#include <algorithm>
#include <numeric>

namespace gradfold {

RowTurns::RowTurns(const Targets& targets, Random random, std::vector<uint32_t>& units,
                   bool keeps_groups)
    : asks(targets.times) {
  const Groups& groups = targets.groups;
  const bool grouped = keeps_groups && groups.count() > 0;
  const auto in_order = [&](const std::vector<double>& keys) {
    std::vector<uint32_t> rows(keys.size());
    std::iota(rows.begin(), rows.end(), 0);
    std::ranges::stable_sort(rows, {}, [&](uint32_t row) { return keys[row]; });
    return rows;
  };

  if (asks.empty()) {
    if (units.empty()) {
      units.resize(grouped ? groups.count() : targets.rows());
      std::iota(units.begin(), units.end(), 0);
    }
    shuffle(std::span(units), random);
    asks.resize(targets.rows());
    for (size_t turn = 0; turn < units.size(); ++turn) {
      for (const uint32_t row : grouped ? groups[units[turn]] : std::span(&units[turn], 1)) {
        asks[row] = static_cast<double>(turn);
        asking.push_back(row);
      }
    }
    tells = asks;
    telling = asking;
    return;
  }

  tells = asks;
  for (size_t group = 0; grouped && group < groups.count(); ++group) {
    double last = -HUGE_VAL;
    for (const uint32_t row : groups[group]) last = std::max(last, asks[row]);
    for (const uint32_t row : groups[group]) tells[row] = last;
  }
  asking = in_order(asks);
  telling = grouped ? in_order(tells) : asking;
}

}  // namespace gradfold

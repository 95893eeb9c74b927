#include "trees/forest/category_tables.h"

#include <map>

namespace gradfold {

CategoryTables::CategoryTables(const Forest& forest, const std::vector<Field>& features) {
  constexpr uint8_t kLastBit = 64;  // the sweep compares signed bytes
  for (const Tree& tree : forest.trees) {
    std::vector<Table>& tables = tables_.emplace_back();
    std::vector<Test>& tests = tests_.emplace_back(tree.nodes.size());
    std::map<uint32_t, Test> latest;  // by feature
    for (size_t index = 0; index < tree.nodes.size(); ++index) {
      const Node& node = tree.nodes[index];
      if (!features[node.feature].is_categorical()) continue;
      const auto codes = static_cast<uint32_t>(code_count(features[node.feature]));
      Test& test = latest[node.feature];
      if (test.bit == 0 || test.bit == kLastBit) {
        test = {static_cast<uint32_t>(tables.size()), 1};
        tables.push_back({node.feature, codes, bytes_.size()});
        bytes_.resize(bytes_.size() + codes + 1);
      } else {
        test.bit *= 2;
      }
      const uint8_t bit = test.bit;
      const std::span<uint8_t> entries(&bytes_[tables[test.table].offset], codes + 1);
      for (uint8_t& entry : entries) entry |= bit;
      if (node.missing_left) entries[0] ^= bit;
      for (const uint32_t code : node.categories) entries[code + 1] ^= bit;
      tests[index] = test;
    }
  }
}

}  // namespace gradfold

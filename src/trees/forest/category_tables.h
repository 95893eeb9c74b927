#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trees/forest/forest.h"

namespace gradfold {

// A forest's categorical splits as lookup tables. A table has a byte for missing and one for each
// code, and serves up to 7 nodes of one tree and feature: a node's bit is set for "go right".
class CategoryTables {
 public:
  struct Table {
    uint32_t feature = 0;
    uint32_t codes = 0;
    size_t offset = 0;
  };

  struct Test {
    uint32_t table = 0;  // among its tree's
    uint8_t bit = 0;     // 0 for a numeric node
  };

  CategoryTables(const Forest& forest, const std::vector<Field>& features);

  const std::vector<Table>& tables(size_t tree) const { return tables_[tree]; }
  Test test(size_t tree, size_t node) const { return tests_[tree][node]; }
  std::span<const uint8_t> bytes() const { return bytes_; }
  bool empty() const { return bytes_.empty(); }

 private:
  std::vector<std::vector<Table>> tables_;
  std::vector<std::vector<Test>> tests_;
  std::vector<uint8_t> bytes_;
};

}  // namespace gradfold

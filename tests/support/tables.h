#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "gradfold/gradfold.h"

namespace gradfold::testing {

// A seeded table, the same on every platform: features "x0", "x1", ..., the target "y" and, if
// asked, the categories "few" and "many" and the weights "w".
struct Recipe {
  size_t rows = 2000;
  size_t features = 6;
  size_t classes = 0;  // 0 for a regression
  double missing = 0;
  bool categories = false;
  double logit_shift = 0;     // lowers the fraction of positives
  double weight_decades = 0;  // weights span 10 to this power
  uint64_t seed = 1;
};

Table make_table(const Recipe& recipe);

// `options`, with the recipe's target, weight and objective.
Options options_for(const Recipe& recipe, Options options);

// A table that owns its numbers.
Table table_of(const std::vector<std::pair<std::string, std::vector<double>>>& columns);

std::vector<double> values_of(const Table& table, const std::string& column);

// The same values, stored both ways, with the target "y".
struct SparseAndDense {
  Table sparse;
  Table dense;
};

SparseAndDense sparse_and_dense(size_t rows, size_t features, uint64_t seed);

// A small fit for each objective and each way of growing trees.
struct FeatureCase {
  std::string name;
  Table table;
  Options options;
};

std::vector<FeatureCase> feature_cases();

// CSV text that reads back as the table.
std::string as_csv(const Table& table);

// A few rows on which an automatic fit blends in nets. The target y is a sum of the numbers a to d,
// and of a word in `text`. `day` and `shop`, which repeat, do not matter.
Table blending_table();

}  // namespace gradfold::testing

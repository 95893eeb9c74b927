// Segment reductions in double precision, one segment and one column at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "gradfold/ops.h"

namespace gradfold::testing {

struct PlainReduction {
  ops::Reducer reducer = ops::Reducer::kSum;
  size_t width = 1;
  std::vector<double> values;                // (rows, width)
  std::vector<std::vector<size_t>> entries;  // of each segment, ascending, without padding
  std::vector<int64_t> rows;                 // of each entry
  std::vector<double> weights;               // of each entry
};

struct PlainResult {
  std::vector<double> out;
  std::vector<int64_t> argument;
  std::vector<double> values_gradient;
  std::vector<double> weights_gradient;
};

// The result of one column of one segment, and its derivative with respect to each term.
inline double reduce_terms(ops::Reducer reducer, const std::vector<double>& terms,
                           std::vector<double>& slopes) {
  using enum ops::Reducer;
  const auto count = static_cast<double>(terms.size());
  slopes.assign(terms.size(), reducer == kMean ? 1 / count : 1);
  if (terms.empty()) return reducer == kLogSumExp || reducer == kLogMeanExp ? -HUGE_VAL : 0;
  const auto extreme = reducer == kMin ? std::min_element(terms.begin(), terms.end())
                                       : std::max_element(terms.begin(), terms.end());
  if (reducer == kMax || reducer == kMin) {
    slopes.assign(terms.size(), 0);
    slopes[extreme - terms.begin()] = 1;
    return *extreme;
  }
  double sum = 0;
  if (reducer != kLogSumExp && reducer != kLogMeanExp) {
    for (size_t i = 0; i < terms.size(); ++i) sum += slopes[i] * terms[i];
    return sum;
  }
  for (size_t i = 0; i < terms.size(); ++i) sum += slopes[i] = std::exp(terms[i] - *extreme);
  for (double& slope : slopes) slope /= sum;
  return *extreme + std::log(reducer == kLogMeanExp ? sum / count : sum);
}

inline PlainResult reduce_plainly(const PlainReduction& problem,
                                  const std::vector<double>& gradient) {
  PlainResult result{
      {}, {}, std::vector<double>(problem.values.size()), std::vector<double>(problem.rows.size())};
  for (const std::vector<size_t>& entries : problem.entries) {
    for (size_t column = 0; column < problem.width; ++column) {
      const auto cell = [&](size_t entry) { return problem.rows[entry] * problem.width + column; };
      std::vector<double> terms;
      terms.reserve(entries.size());
      for (const size_t entry : entries)
        terms.push_back(problem.values[cell(entry)] * problem.weights[entry]);
      std::vector<double> slopes;
      const double upstream = gradient[result.out.size()];
      result.out.push_back(reduce_terms(problem.reducer, terms, slopes));
      result.argument.push_back(-1);
      for (size_t i = 0; i < entries.size(); ++i) {
        result.values_gradient[cell(entries[i])] +=
            upstream * slopes[i] * problem.weights[entries[i]];
        result.weights_gradient[entries[i]] += upstream * problem.values[cell(entries[i])];
        if (slopes[i] == 1) result.argument.back() = static_cast<int64_t>(entries[i]);
      }
    }
  }
  return result;
}

}  // namespace gradfold::testing

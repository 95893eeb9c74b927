// Whether a target of numbers holds classes or amounts, judged by how often each value occurs.
#pragma once

#include <vector>

#include "table/schema.h"

namespace gradfold {

inline constexpr size_t kMostClasses = 4096;

struct Frequency {
  double value = 0;
  size_t rows = 0;
};

// Each value of `rows` over all workers, ascending. None if there are more than kMostClasses.
std::vector<Frequency> count_values(const Column& column, const RowSet& rows,
                                    const Workers& workers);

enum class NumbersAre { kClasses, kAmounts, kUnclear };

NumbersAre judge_numbers(const std::vector<Frequency>& values);

}  // namespace gradfold

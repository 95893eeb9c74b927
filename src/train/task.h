#pragma once

#include <string>

#include "data/schema.h"

namespace gradfold {

inline constexpr size_t kMostClasses = 4096;

struct Task {
  std::string objective;
  Field target;  // its labels are the classes
};

// What to learn from a target column. `objective` is that option's value, or "" to infer it.
Task choose_task(const Column& column, const RowSet& rows, const std::string& objective);

std::string describe_task(const Task& task);

}  // namespace gradfold

#pragma once

#include <string>

#include "table/schema.h"

namespace gradfold {

struct Task {
  std::string objective;
  Field target;                           // its labels are the classes
  std::vector<std::string> targets = {};  // their names, if there are several
};

// What to learn from the target columns. `objective` is that option's value, or "" to infer it.
Task choose_task(const Table& table, const std::vector<size_t>& columns, const RowSet& rows,
                 const std::string& objective, const Workers& workers);

std::string describe_task(const Task& task);

}  // namespace gradfold

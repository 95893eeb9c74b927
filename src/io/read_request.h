#pragma once

#include "options/fit_spec.h"
#include "table/schema.h"

namespace gradfold {

// How a file is to be read.
struct ReadRequest {
  FitSpec options;
  // If given, it decides how values are spelt, which columns are read, and their types.
  const Schema* schema = nullptr;
  // Training goes on from the schema's model, so the file may bring more columns than that has.
  bool trains_on = false;
};

}  // namespace gradfold

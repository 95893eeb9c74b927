#pragma once

#include "options/fit_spec.h"
#include "table/schema.h"

namespace gradfold {

struct ReadRequest {
  FitSpec options;
  // A model's schema decides how values are spelt, which columns are read, and their types.
  const Schema* schema = nullptr;
  // Set if training goes on from that model. The file may then add columns to the schema's.
  bool trains_on = false;
};

}  // namespace gradfold

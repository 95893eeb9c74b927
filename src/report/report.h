#pragma once

#include <span>
#include <string>

#include "model/fit_result.h"

namespace gradfold {

// The tables that a model was trained and validated on, and the options that name their targets.
struct FitTables {
  const Table* training = nullptr;
  std::span<const Table> validation = {};
  FitSpec options = {};
};

// Returns the report as a fragment of HTML, without the sections that the arguments cannot fill. A
// column that seems to leak the target is also named in a note to the context.
std::string summarise(const Context& context, const Model& model, const FitRecord& record = {},
                      const FitTables& tables = {});

void write_report(const std::string& path, const Model& model, const std::string& summary);

}  // namespace gradfold

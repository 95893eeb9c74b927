#pragma once

#include <optional>
#include <vector>

#include "gradfold/error.h"
#include "gradfold/train.h"
#include "report/report.h"
#include "train/checkpoint/checkpoint.h"

namespace gradfold {

// What train() does, with what the front ends report.
struct Fit {
  Model model;
  FitRecord record;  // its scores are on the validation or held-out rows, at `rounds`
  int rounds = 0;    // or epochs
  bool stopped_by_caller = false;
  std::string summary = {};  // HTML, if the option `report` is set; an empty name writes no file
  std::optional<Error> report_failure = {};  // for the caller to throw once the model is safe

  Model checked_model() const {
    if (report_failure) throw Error(*report_failure);
    return model;
  }
};

// `start` stands in for the option `init_model`, for trees.
Fit fit(const Context& context, const Table& table, const Options& given,
        const std::vector<Table>& valid, const Custom& custom = {},
        std::optional<Model> start = {});
Fit fit_trees(const Context& context, const Table& table, const Options& given,
              const std::vector<Table>& valid, const Custom& custom, std::optional<Model> start);
Fit fit_table_net(const Context& context, const Table& table, const Options& given,
                  const std::vector<Table>& valid);

// Runs `train`, and then makes the report that the options ask for.
Fit with_report(const Context& context, const FitTables& tables, const std::function<Fit()>& train);

bool asks_for_net(const Options& options);

}  // namespace gradfold

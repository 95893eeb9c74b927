// The front door of training, for the library's public functions, the command and Python.
#pragma once

#include "gradfold/error.h"
#include "train/fit.h"

namespace gradfold {

struct DatasetState {
  Table table;
  FitSpec options;
  Schema schema;  // of the features alone
  std::vector<std::string> feature_names;
  std::shared_ptr<const BinnedFeatures> bins;
};

// Reads the model and the network that the options name, unless the request has a model already.
void read_sources(FitRequest& request);
// The options of `dataset`, if it is given, stand where `options` set none.
FitRequest make_request(const Options& options, const Custom& custom = {},
                        const Dataset* dataset = nullptr, std::optional<Model> start = {});

struct ReportedFit : Fit {
  std::string summary = {};  // HTML, if the option `report` is set; an empty name writes no file
  std::optional<Error> report_failure = {};  // for the caller to throw once the model is safe

  Model checked_model() const {
    if (report_failure) throw Error(*report_failure);
    return model;
  }
};

// These check the files that the fit would write, train, and make the report.
ReportedFit fit(const Context& context, const Table& table, const FitRequest& request,
                const std::vector<Table>& valid);
ReportedFit fit_positions(const Context& context, const std::vector<std::string>& files,
                          const FitRequest& request, const std::vector<std::string>& valid);

}  // namespace gradfold

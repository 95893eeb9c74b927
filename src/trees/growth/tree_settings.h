#pragma once

#include <cstdint>
#include <vector>

#include "options/fit_spec.h"
#include "table/schema.h"

namespace gradfold {

inline constexpr double kUsualMvsRate = 0.2;

// The tree options, with what follows from them.
struct TreeSettings : TreeSpec {
  explicit TreeSettings(const FitSpec& options)
      : TreeSpec(options.trees),
        learning_rate(options.training.learning_rate),
        seed(options.training.random_state) {
    if (mvs) subsample.set_if_unset(kUsualMvsRate);
  }

  // Reads the constraints and feature_contri, which name the schema's features.
  void constrain(const Schema& schema);

  // The defaults that are sums of hessians suit rows whose hessian is near 1. This multiplies those
  // that still have their default by the size of a row's.
  void scale_defaults(double hessian_unit) {
    for (const auto field :
         {&TreeSpec::min_child_weight, &TreeSpec::cat_smooth, &TreeSpec::cat_l2}) {
      if (this->*field == TreeSpec().*field) this->*field = this->*field * hessian_unit;
    }
  }

  bool is_dart() const { return boosting_type == Boosting::kDart; }
  bool is_random_forest() const { return boosting_type == Boosting::kRandomForest; }
  int monotone_of(size_t feature) const { return monotone.empty() ? 0 : monotone[feature]; }
  bool samples_by_gradient() const { return goss || mvs; }
  double sampled_fraction() const { return goss ? top_rate + other_rate : subsample; }

  double learning_rate;
  uint64_t seed;
  bool goss = boosting_type == Boosting::kGoss || data_sample_strategy == Sampling::kGoss;
  bool mvs = data_sample_strategy == Sampling::kMvs;
  double fewest_ranked_rows = cat_smooth;              // which scale_defaults leaves as it is
  std::vector<int8_t> monotone = {};                   // by feature, or empty
  std::vector<float> gain_factors = {};                // by feature, or empty
  std::vector<std::vector<size_t>> interactions = {};  // each ascends
};

}  // namespace gradfold

#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "options/option_specs.h"
#include "table/schema.h"

namespace gradfold {

// The tree options, read once. Each is described in options/option_specs.cpp.
struct TreeSettings {
  enum Mode { kBoosted, kDart, kForest };

  explicit TreeSettings(const Options& options)
      : mode(get_text(options, "boosting_type") == "dart" ? kDart
             : get_text(options, "boosting_type") == "rf" ? kForest
                                                          : kBoosted),
        goss(get_text(options, "boosting_type") == "goss" ||
             get_text(options, "data_sample_strategy") == "goss"),
        top_rate(get_real(options, "top_rate")),
        other_rate(get_real(options, "other_rate")),
        drop_rate(get_real(options, "drop_rate")),
        max_drop(get_integer(options, "max_drop")),
        skip_drop(get_real(options, "skip_drop")),
        depthwise(get_text(options, "grow_policy") == "depthwise"),
        extra_trees(get_flag(options, "extra_trees")),
        learning_rate(get_real(options, "learning_rate")),
        num_leaves(get_integer(options, "num_leaves")),
        max_depth(get_integer(options, "max_depth")),
        min_child_samples(get_integer(options, "min_child_samples")),
        min_child_weight(get_real(options, "min_child_weight")),
        min_split_gain(get_real(options, "min_split_gain")),
        reg_alpha(get_real(options, "reg_alpha")),
        reg_lambda(get_real(options, "reg_lambda")),
        subsample(get_real(options, "subsample")),
        subsample_freq(get_integer(options, "subsample_freq")),
        colsample_bytree(get_real(options, "colsample_bytree")),
        colsample_bynode(get_real(options, "colsample_bynode")),
        max_bin(get_integer(options, "max_bin")),
        max_cat_to_onehot(get_integer(options, "max_cat_to_onehot")),
        max_cat_threshold(get_integer(options, "max_cat_threshold")),
        min_data_per_group(get_integer(options, "min_data_per_group")),
        fewest_ranked_rows(get_real(options, "cat_smooth")),
        cat_smooth(get_real(options, "cat_smooth")),
        cat_l2(get_real(options, "cat_l2")),
        seed(get_integer(options, "random_state")),
        histogram_layout(get_text(options, "histogram_layout")) {}

  // Reads the constraints, which name features.
  void constrain(const Options& options, const Schema& schema);

  // The defaults that are sums of hessians suit rows whose hessian is near 1. This multiplies those
  // that still have their default by the size of a row's.
  void scale_defaults(double hessian_unit) {
    for (const auto& [name, value] : {std::pair("min_child_weight", &min_child_weight),
                                      {"cat_smooth", &cat_smooth},
                                      {"cat_l2", &cat_l2}}) {
      if (*value == get_real({}, name)) *value *= hessian_unit;
    }
  }

  int monotone_of(size_t feature) const { return monotone.empty() ? 0 : monotone[feature]; }
  double sampled_fraction() const { return goss ? top_rate + other_rate : subsample; }

  std::vector<int8_t> monotone;                   // by feature, or empty
  std::vector<std::vector<size_t>> interactions;  // each ascends
  Mode mode;
  bool goss;
  double top_rate;
  double other_rate;
  double drop_rate;
  size_t max_drop;
  double skip_drop;
  bool depthwise;
  bool extra_trees;
  double learning_rate;
  size_t num_leaves;
  int64_t max_depth;
  int64_t min_child_samples;
  double min_child_weight;
  double min_split_gain;
  double reg_alpha;
  double reg_lambda;
  double subsample;
  size_t subsample_freq;
  double colsample_bytree;
  double colsample_bynode;
  size_t max_bin;
  size_t max_cat_to_onehot;
  size_t max_cat_threshold;
  int64_t min_data_per_group;
  double fewest_ranked_rows;
  double cat_smooth;
  double cat_l2;
  uint64_t seed;
  std::string histogram_layout;
};

}  // namespace gradfold

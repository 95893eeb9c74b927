#include "core/option_specs.h"

#include <array>

namespace gradfold {
namespace {

using enum OptionType;
using enum OptionScope;

constexpr double kLargestInt = std::numeric_limits<int32_t>::max();

// clang-format off
constexpr auto kSpecs = std::to_array<OptionSpec>({
    {.name = "target", .scope = kData,
     .help = "The column to predict, by name or by position from 0"},
    {.name = "weight", .scope = kData,
     .help = "A column of row weights; rows of weight 0 are left out"},
    {.name = "drop", .type = kList, .scope = kData,
     .help = "Columns to ignore"},
    {.name = "categorical", .type = kList, .scope = kData, .alias = "categorical_feature",
     .help = "Columns to treat as categories even if they hold numbers or dates"},
    {.name = "sep", .scope = kData,
     .help = "The field separator: one character, or 'tab'; detected if unset"},
    {.name = "header", .scope = kData, .fallback = "auto", .choices = "auto yes no true=yes false=no",
     .help = "Whether the first row names the columns"},
    {.name = "quote", .scope = kData, .fallback = "\"",
     .help = "The character that encloses fields, or 'none'"},
    {.name = "na", .type = kList, .scope = kData,
     .help = "More spellings of a missing value"},

    {.name = "objective",
     .choices = "regression binary multiclass classification l2=regression mse=regression regression_l2=regression softmax=multiclass",
     .help = "The loss to minimise; inferred from the target if unset. classification picks binary or multiclass"},
    {.name = "n_estimators", .type = kInteger, .low = 1, .high = 1e7,
     .help = "Boosting rounds; chosen by validation if unset"},
    {.name = "learning_rate", .type = kReal, .fallback = "0.1", .above_low = true,
     .help = "The factor on each tree's leaf values"},
    {.name = "num_leaves", .type = kInteger, .fallback = "31", .low = 2, .high = 131072,
     .help = "The most leaves in a tree"},
    {.name = "max_depth", .type = kInteger, .fallback = "-1", .low = -1, .high = kLargestInt,
     .help = "The most splits from the root to a leaf; -1 or 0 sets no limit"},
    {.name = "min_child_samples", .type = kInteger, .fallback = "20", .high = kLargestInt,
     .help = "The fewest rows in a leaf, counted exactly"},
    {.name = "min_child_weight", .type = kReal, .fallback = "0.001",
     .help = "The smallest sum of hessians in a leaf"},
    {.name = "min_split_gain", .type = kReal, .fallback = "0",
     .help = "The gain that a split must exceed"},
    {.name = "reg_alpha", .type = kReal, .fallback = "0",
     .help = "The L1 penalty on leaf values"},
    {.name = "reg_lambda", .type = kReal, .fallback = "0",
     .help = "The L2 penalty on leaf values"},
    {.name = "subsample", .type = kReal, .fallback = "1", .high = 1, .above_low = true,
     .help = "The chance that a row takes part in a round"},
    {.name = "subsample_freq", .type = kInteger, .fallback = "0", .high = kLargestInt,
     .help = "Rounds between new row samples; 0 and 1 both sample every round"},
    {.name = "colsample_bytree", .type = kReal, .fallback = "1", .high = 1, .above_low = true,
     .help = "The share of the features that each tree may use"},
    {.name = "max_bin", .type = kInteger, .fallback = "255", .low = 2, .high = 65535,
     .help = "The most bins for a numeric feature, besides one for missing values"},
    {.name = "max_cat_to_onehot", .type = kInteger, .fallback = "4", .low = 1, .high = kLargestInt,
     .help = "A feature with at most this many categories splits off one at a time"},
    {.name = "max_cat_threshold", .type = kInteger, .fallback = "32", .low = 1, .high = kLargestInt,
     .help = "The most categories that one split may single out"},
    {.name = "min_data_per_group", .type = kInteger, .fallback = "100", .low = 1, .high = kLargestInt,
     .help = "The fewest rows on each side of a split that groups categories"},
    {.name = "cat_smooth", .type = kReal, .fallback = "10",
     .help = "Added to a category's hessian to rank it; also the fewest rows it needs to be ranked"},
    {.name = "cat_l2", .type = kReal, .fallback = "10",
     .help = "An extra L2 penalty on splits that group categories"},
    {.name = "scale_pos_weight", .type = kReal, .fallback = "1", .above_low = true,
     .help = "A factor on the training weights of a binary target's second class"},
    {.name = "metric", .type = kList,
     .choices = "rmse mse mae logloss auc accuracy error l2=mse l1=mae l2_root=rmse log_loss=logloss binary_logloss=logloss multi_logloss=logloss binary_error=error multi_error=error",
     .alias = "eval_metric",
     .help = "What to measure; the first decides early stopping. Follows the objective if unset"},
    {.name = "early_stopping_rounds", .type = kInteger, .fallback = "0", .high = kLargestInt,
     .help = "Stop after this many rounds without a better validation score, and keep the best round; 0 never stops"},
    {.name = "random_state", .type = kInteger, .fallback = "0", .alias = "seed",
     .help = "The seed for sampling rows and features"},

    {.name = "histogram_layout", .scope = kRun, .fallback = "auto", .choices = "auto rows columns",
     .help = "How histograms read the binned table"},
});
// clang-format on

}  // namespace

std::span<const OptionSpec> option_specs() { return kSpecs; }

}  // namespace gradfold

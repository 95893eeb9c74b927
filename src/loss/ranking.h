// Learning to rank. A query is a group, and a target is a relevance, which has a gain.
// Only rank_xendcg's draws depend on the order of the rows.
#pragma once

#include <vector>

#include "loss/objective.h"

namespace gradfold {

inline constexpr size_t kHighestRelevance = 30;  // unless label_gain is set

// By relevance: the option `label_gain`, or else 2^relevance − 1.
std::vector<double> label_gains(const LossSpec& options);

// LambdaRank, over the pairs that have a row near the top. Among equal scores the less relevant
// rank first, and rows that are equal in both share their derivatives.
void lambda_gradients(const Context& context, const Targets& targets, const LossSpec& options,
                      GradientArrays arrays);

// XE-NDCG (Bruch, 2021): the cross entropy between the softmax of a query's scores and shares of
// 2^relevance, less a draw from 0 to 1 for each row.
void xendcg_gradients(const Context& context, const Targets& targets, const Round& round,
                      GradientArrays arrays);

// Each row's score plus the bias of its position. Empty `biases` become zeros.
std::vector<double> with_biases(const Targets& targets, const double* scores,
                                std::vector<double>& biases);
// Moves each bias by `rate` times a Newton step. The L2 penalty counts once for each of its rows.
void step_biases(const Targets& targets, GradientArrays arrays, double rate, double penalty,
                 std::vector<double>& biases);

// The mean over queries, each weighted by its rows' mean weight. One with no relevant row scores 1.
// A query's value is the mean over every order of its rows that tie.
double mean_ndcg(const Context& context, const Targets& targets, const LossSpec& options,
                 const double* scores, size_t top);
double mean_average_precision(const Context& context, const Targets& targets, const double* scores,
                              size_t top);

}  // namespace gradfold

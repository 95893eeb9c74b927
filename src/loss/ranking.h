// Learning to rank. A query is a group, and a target is a relevance, whose gain is 2^relevance − 1.
// Nothing here depends on the order of rows that have the same score.
#pragma once

#include "loss/objective.h"

namespace gradfold {

inline constexpr size_t kHighestRelevance = 30;

// LambdaRank, over the pairs that have a row in the top 30. Among equal scores the less relevant
// rank first, and rows that are equal in both share their derivatives.
void lambda_gradients(const Context& context, const Targets& targets, GradientArrays arrays);

// The mean over queries, each weighted by its rows' mean weight. One with no relevant row scores 1.
// A query's value is the mean over every order of its rows that tie.
double mean_ndcg(const Context& context, const Targets& targets, const double* scores, size_t top);
double mean_average_precision(const Context& context, const Targets& targets, const double* scores,
                              size_t top);

}  // namespace gradfold

// Losses and metrics that are Python functions.
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings.h"
#include "core/fail.h"

namespace gradfold::python {
namespace {

// Calls `function` with copies of the targets, values, weights and groups, each of (rows, ...).
nb::object call_with(const nb::object& function, const Custom::Rows& rows) {
  const auto copy = [&](const auto& values) {
    Doubles array = new_matrix(rows.count, values.size() / rows.count);
    std::copy(values.begin(), values.end(), array.data());
    return array.cast();
  };
  return function(copy(rows.targets), copy(rows.values), copy(rows.weights), copy(rows.groups));
}

}  // namespace

ScoreTuples as_tuples(const std::vector<Score>& scores) {
  ScoreTuples tuples;
  for (const Score& score : scores)
    tuples.emplace_back(score.set, score.metric, score.value, score.higher_is_better);
  return tuples;
}

Custom to_custom(const Functions& functions) {
  const nb::object& loss = functions.first;
  const nb::object& metrics = functions.second;
  Custom custom;
  if (!loss.is_none()) {
    custom.loss = [&](const Custom::Rows& rows, std::span<double> gradients,
                      std::span<double> hessians) {
      const nb::gil_scoped_acquire gil;
      const auto both = nb::cast<Array<const double>>(call_with(loss, rows));
      if (both.size() != 2 * gradients.size())
        fail_usage("the custom loss returned the wrong number of values");
      std::copy_n(both.data(), gradients.size(), gradients.begin());
      std::copy_n(both.data() + gradients.size(), hessians.size(), hessians.begin());
    };
  }
  if (!metrics.is_none()) {
    custom.metrics = [&](const Custom::Rows& rows) {
      const nb::gil_scoped_acquire gil;
      std::vector<Score> scores;
      for (const auto& [set, name, value, higher] : nb::cast<ScoreTuples>(call_with(metrics, rows)))
        scores.push_back({set, name, value, higher});
      return scores;
    };
  }
  return custom;
}

}  // namespace gradfold::python

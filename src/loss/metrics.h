// Weighted metrics. None depends on how the rows are sliced, so early stopping does not either.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/buffer.h"
#include "dataset/targets.h"
#include "gradfold/context.h"
#include "loss/link.h"

namespace gradfold {

// Returns `asked`, or the objective's usual metrics if that is empty. Throws if a metric does not
// suit the target. `classes` is 0 unless the target is a class.
std::vector<std::string> choose_metrics(std::vector<std::string> asked, size_t classes,
                                        std::string_view objective = "");

// From raw scores of (scores, rows) to predictions of (rows, outputs).
Buffer<double> apply_link(const Context& context, Link link, std::span<const double> raw,
                          size_t rows);

// As apply_link, but as what the targets can be compared with. The sigmoids of several classes add
// up to 1, and a rate of events becomes the chance of any, for which a weight is the exposure.
Buffer<double> predictions_for(const Context& context, const Targets& targets, Link link,
                               std::span<const double> raw);

// `raw` is (scores, rows). With several outputs, a metric is its mean over them. AUC and average
// precision take each class against the rest, and are NaN where the rows hold a single class.
// `options` has the metrics' parameters.
std::vector<Score> measure(const Context& context, const std::string& set,
                           const std::vector<std::string>& metrics, const Targets& targets,
                           Link link, std::span<const double> raw, const LossSpec& options = {});

}  // namespace gradfold

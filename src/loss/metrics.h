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

// `asked`, if they suit a target of that many classes (0 for any other) and that objective, or else
// the usual ones.
std::vector<std::string> choose_metrics(std::vector<std::string> asked, size_t classes,
                                        std::string_view objective = "");

// From raw scores of (scores, rows) to predictions of (rows, outputs).
Buffer<double> apply_link(const Context& context, Link link, std::span<const double> raw,
                          size_t rows);

// `raw` is (scores, rows). With several outputs, a metric is its mean over them. AUC and average
// precision take each class against the rest, and are NaN where the rows hold a single class.
// `options` has the metrics' parameters.
std::vector<Score> measure(const Context& context, const std::string& set,
                           const std::vector<std::string>& metrics, const Targets& targets,
                           Link link, std::span<const double> raw, const LossSpec& options = {});

}  // namespace gradfold

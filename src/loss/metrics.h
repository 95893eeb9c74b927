// Weighted metrics. None depends on the order of the rows, so early stopping does not either.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/targets.h"
#include "gradfold/context.h"
#include "loss/link.h"

namespace gradfold {

bool higher_is_better(std::string_view metric);

// `asked`, if they suit a target of that many classes (0 for a regression), or else the usual ones.
std::vector<std::string> choose_metrics(std::vector<std::string> asked, size_t classes);

// `raw` is (scores, rows). AUC is the mean over classes of one against the rest, and NaN where the
// rows hold a single class.
std::vector<Score> measure(const Context& context, const std::string& set,
                           const std::vector<std::string>& metrics, const Targets& targets,
                           Link link, std::span<const double> raw);

}  // namespace gradfold

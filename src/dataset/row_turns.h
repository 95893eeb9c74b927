#pragma once

#include <cstdint>
#include <vector>

#include "core/random.h"
#include "dataset/targets.h"

namespace gradfold {

// Which rows' targets each training row may see: those that tell before it asks. Rows take turns
// at random, or as whole groups, or in order of time, where a group tells once it is over.
struct RowTurns {
  // `targets` are those of every worker. A random order is a shuffle of `units`, which is empty or
  // as an earlier call left it.
  RowTurns(const Targets& targets, Random random, std::vector<uint32_t>& units,
           bool keeps_groups = true);

  std::vector<double> asks;  // by row, as is the next
  std::vector<double> tells;
  std::vector<uint32_t> asking;  // the rows in the order of `asks`
  std::vector<uint32_t> telling;
};

}  // namespace gradfold

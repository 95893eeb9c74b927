#pragma once

#include "gradfold/net.h"
#include "loss/net_loss.h"
#include "nets/graph/blueprint.h"

namespace gradfold {

// Checks a caller's batch against a net's inputs, before any of it is used.
class BatchChecker {
 public:
  // With a loss, the batch needs targets too. The result lasts until the next call.
  const Feeds& check(const Blueprint& net, const Batch& batch, const NetLoss* loss);

 private:
  Feeds feeds_;
  std::vector<Buffer<uint64_t>> even_offsets_;  // by input
};

}  // namespace gradfold

#pragma once

#include <span>

#include "chess/features.h"
#include "nets/graph/blueprint.h"
#include "ops/indexing.h"

namespace gradfold {

// Turns positions into a chess net's inputs and targets.
class ChessFeeds {
 public:
  // Throws if the net has inputs besides its chess layer. `options` set the targets.
  ChessFeeds(const Blueprint& net, const FitSpec& options);

  // In the order given. The result lasts until the next call.
  const Feeds& in_order(const Context& context, std::span<const chess::Sample> samples);
  // In an order that keeps neighbours on the same rows of the table, and their lists equally long.
  const Feeds& grouped(const Context& context, std::span<const chess::Sample> samples);

 private:
  const chess::FeatureSet& features_;
  double wdl_;
  double eval_scale_;
  Buffer<uint32_t> keys_;
  ops::KeySorter sorter_;
  Buffer<chess::Sample> sorted_;
  Buffer<uint64_t> offsets_;
  Buffer<uint64_t> counting_;
  Buffer<uint32_t> mover_;
  Buffer<uint32_t> other_;
  Buffer<uint32_t> buckets_;
  Buffer<float> targets_;
  Feeds feeds_;
};

}  // namespace gradfold

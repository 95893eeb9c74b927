// What is particular to nets that read chess positions: their input layer, options and batches.
#pragma once

#include <span>

#include "nets/graph/blueprint.h"
#include "nets/inputs/chess_features.h"
#include "ops/indexing.h"

namespace gradfold {

// Builds a layer of the type "chess".
std::unique_ptr<Layer> add_chess(Site& site);
// Returns the features of the net's chess layer, or null if it has none.
const chess::FeatureSet* chess_features(const Blueprint& net);

// Returns the options with wdl held where its schedule ends.
ChessSpec at_final_wdl(ChessSpec options);
NetLoss chess_loss(const ChessSpec& options);

inline Family family_of(const GraphSpec& graph) {
  return graph.find_type("chess") != nullptr ? kChessNets : kNets;
}
// Returns the options given, with those left unset taken from the graph and then from its family.
FitSpec net_options(const FitSpec& given, const GraphSpec& graph);

// Turns positions into a chess net's inputs and targets.
class ChessFeeds {
 public:
  // Throws if the net has inputs besides its chess layer. `options` set the targets.
  ChessFeeds(const Blueprint& net, const ChessSpec& options);

  void set_wdl(double wdl) { options_.wdl = wdl; }

  // Keeps the samples' order. The result lasts until the next call.
  const Feeds& in_order(const Context& context, std::span<const chess::Sample> samples);
  // Sorts the samples so that neighbours read the same embedding rows, in equally long lists.
  const Feeds& grouped(const Context& context, std::span<const chess::Sample> samples);

 private:
  const chess::FeatureSet& features_;
  ChessSpec options_;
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

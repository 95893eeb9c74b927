#pragma once

#include <span>
#include <vector>

#include "loss/objective.h"
#include "ops/cell_scale.h"
#include "trees/growth/tree_router.h"
#include "trees/growth/tree_settings.h"

namespace gradfold {

// Names a setting that vector leaves cannot follow, or is null.
const char* obstacle_to_vector_leaves(const TreeSettings& settings, const Objective& objective);

// One tree a round for all the outputs. Its splits are found on a sketch, which is the derivatives
// along one random direction in the space of the scores. Each leaf then takes a Newton step in
// every output. A forest holds such a tree as one tree for each output, all with the same nodes.
class VectorLeaves {
 public:
  // `all` are the arrays of every output. What is passed must outlive it.
  VectorLeaves(const Context& context, const TreeSettings& settings, const Objective& objective,
               const Workers& workers, RowArrays all);

  // What the engine grows on: one output, and no scores.
  RowArrays sketch();
  // Call it whenever the derivatives have been worked out.
  void draw_sketch(size_t round);

  // Returns the trees that have the splits of `shape`. `view` has the training rows.
  std::vector<Tree> fit(const BinnedView& view, const GrownTree& shape, double rate,
                        double largest_step);

  // Adds the trees that were last fitted to the scores of the training rows, and to those of
  // others.
  void add_to_training(std::span<const Tree> trees) const { add(trees, all_.scores); }
  void add_to_others(const BinnedView& view, const BinnedTree& shape, std::span<const Tree> trees,
                     double* scores);

 private:
  void measure();
  std::vector<double> gradient_factors() const;
  CellScale scale_of(size_t output) const;
  void sum_part(size_t output, Range rows, kernels::BinSums sums, size_t bins) const;
  void add(std::span<const Tree> trees, double* scores) const;

  const Context& context_;
  const TreeSettings& settings_;
  const Workers& workers_;
  RowArrays all_;
  bool has_units_;  // whether each output's gradients are in a unit of its own
  Buffer<float> gradients_;
  Buffer<float> hessians_;
  std::vector<Magnitudes> magnitudes_;  // by output
  TreeRouter router_;
  Buffer<uint16_t> leaves_;  // by position in the view that was last routed
};

}  // namespace gradfold

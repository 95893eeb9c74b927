#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/side_by_side.h"
#include "dataset/bin_store.h"
#include "loss/objective.h"
#include "trees/boost/leaf_rows.h"
#include "trees/boost/vector_leaves.h"
#include "trees/growth/feature_search.h"
#include "trees/growth/tree_router.h"
#include "trees/growth/tree_settings.h"

namespace gradfold {

// Binned rows, with their raw scores as (outputs, rows).
struct ScoredRows {
  BinnedView view;
  Buffer<double> scores;
  RawRows raw = {};  // for linear trees alone
};

// Gradient boosting, DART or a random forest, a round at a time. What is passed by reference must
// outlive it.
class Booster {
 public:
  // `training` is a view of the features' table. The scores of `watched` are kept up to date, for
  // validation. `first_round` is above 0 when training goes on from a model.
  Booster(const Context& context, const TreeSettings& settings, const Objective& objective,
          const BinnedFeatures& features, const Targets& targets, ScoredRows training,
          std::vector<ScoredRows> watched, size_t first_round = 0);

  // Adds one tree for each score, and returns them. A resumed run passes the trees that it grew
  // before as `known`.
  std::span<const Tree> grow_round(std::span<const Tree> known = {});

  // Takes the last round's trees out of the scores and forgets them. The next round draws its rows
  // and features afresh. It is for plain boosting alone.
  void drop_last_round();
  // Call it after a change to the settings, other than to the learning rate. `linear_tree` must
  // stay as it was.
  void settings_changed();

  // As (outputs, rows). In a random forest they stay at their start, since every tree is grown from
  // there.
  std::span<const double> training_scores();

  std::span<const double> watched_scores(size_t set) const { return watched_[set].scores; }

  // What a device would leave to the CPU in each round, as a plural. Null if there is nothing.
  const char* work_on_host() const;

  // Marks the rounds so far as those that kept_trees() returns.
  void keep();
  std::vector<Tree> kept_trees() const;

 private:
  // What it takes to grow one tree at a time, and to add it to the scores.
  struct Workshop {
    explicit Workshop(const Context& whole) : context(whole) {}
    Workshop(const Context& whole, size_t workshops)
        : share(std::in_place, whole, workshops), context(*share) {}

    std::optional<Share> share;
    const Context& context;
    std::unique_ptr<TreeEngine> engine;
    TreeRouter router;
    LeafRows leaf_rows;
  };

  RowArrays all_arrays();
  RowArrays arrays();  // those that the trees grow on
  void set_up_engines();
  std::unique_ptr<TreeEngine> make_device_engine(Device& device);
  size_t trees_side_by_side() const;
  bool gradients_on_host() const;
  void prepare_gradients(size_t round);
  GrownTree grow_tree(Workshop& shop, size_t output, size_t round, double rate);
  std::vector<GrownTree> grow_vector_tree(size_t round, double rate);
  std::vector<GrownTree> grow_each_tree(size_t round, double rate, std::span<const Tree> known);
  double largest_step() const;
  GrownTree recall(const Tree& known, size_t output) const;
  bool grows_linear_leaves() const;
  // These add `factor` times a tree. `binned` is the same tree in terms of bins.
  void add_to_training(Workshop& shop, const Tree& tree, const BinnedTree& binned, double factor,
                       bool just_grown = false);
  void add_to_watched(Workshop& shop, const Tree& tree, const BinnedTree& binned, double factor);
  void average_into_watched(Workshop& shop, const GrownTree& grown);
  std::vector<size_t> draw_dropped(size_t round) const;
  void add_rounds_again(const std::vector<size_t>& rounds, double to_training, double to_watched);

  const Context& context_;
  const TreeSettings& settings_;
  const Objective& objective_;
  const Targets& targets_;
  ScoredRows training_;
  std::vector<ScoredRows> watched_;
  size_t first_round_;
  bool goes_on_ = first_round_ > 0;
  const BinnedFeatures& features_;
  bool has_gradients_ = false;

  std::vector<FeatureFacts> facts_;
  Buffer<float> gradients_;  // (outputs, rows), as are the hessians
  Buffer<float> hessians_;
  Buffer<uint8_t> in_sample_;
  std::vector<double> position_biases_;  // what a ranker has learned of each position
  size_t weighed_rows_ = 0;              // see TreePlan
  bool needs_dispersion_ = false;
  std::optional<VectorLeaves> vector_leaves_;
  Workshop main_{context_};
  std::deque<Workshop> sides_;  // one for each thread, where a round's trees grow side by side
  size_t side_trees_ = 0;

  std::vector<Tree> trees_;
  std::vector<double> factors_;  // by round: what DART and forests multiply its leaves by
  std::vector<double> rates_;    // by round: the rate that it was grown with
  std::vector<double> kept_factors_;
  std::vector<BinnedTree> binned_trees_;             // kept by DART, which adds them again
  std::vector<std::vector<double>> watched_starts_;  // a random forest's scores before any tree
};

}  // namespace gradfold

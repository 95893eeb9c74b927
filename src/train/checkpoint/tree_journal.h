// A tree fit's state is the trees that it has grown. A resumed fit runs again from the start, and
// takes each tree from here in place of growing it.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "train/checkpoint/checkpoint.h"
#include "trees/forest/forest.h"

namespace gradfold {

class TreeJournal {
 public:
  using MakeModel = std::function<Model(Forest forest, const FitSpec& options)>;

  TreeJournal(Checkpoint& checkpoint, const Schema& schema, size_t scores, MakeModel make_model);

  // The trees of the fit's next run, to which that run adds.
  std::vector<Tree>& next_run();

  // Calls `loop`, and saves if it is interrupted. `so_far` gives the forest that it has kept.
  void follow(const FitSpec& options, std::function<Forest()> so_far,
              const std::function<void()>& loop);
  bool is_due() const { return checkpoint_.is_due(); }
  // Saves use this forest as the best model from now on, since a later run is not whole until it
  // ends.
  void settle(Forest forest, const FitSpec& options) {
    settled_ = make_model_(std::move(forest), options);
  }
  void save();
  void save(const Model& best);

 private:
  size_t trees() const;

  Checkpoint& checkpoint_;
  MakeModel make_model_;
  std::deque<std::vector<Tree>> runs_;
  size_t runs_begun_ = 0;
  size_t trees_saved_ = 0;
  std::function<std::optional<Model>()> current_;
  std::optional<Model> settled_;
};

}  // namespace gradfold

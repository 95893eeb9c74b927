// A network fit's state: the scores of its finished epochs, which a resumed fit goes through again
// without training, and its trainer as it stands between two steps.
#pragma once

#include <optional>
#include <vector>

#include "nets/optim/trainer.h"
#include "train/checkpoint/checkpoint.h"
#include "train/loop.h"

namespace gradfold {

// Where a run of epochs stands.
struct EpochPosition {
  int64_t passes = 0;  // begun, over the data
  int64_t taken = 0;   // samples of this pass
  int64_t rows = 0;    // samples of this epoch
  int64_t first_rows = 0;
  int64_t largest_batch = 0;
  double loss = 0;  // summed over this epoch
};

class NetJournal {
 public:
  explicit NetJournal(Checkpoint& file);

  // Returns the next run's scores, to which it adds. If the checkpoint was saved in that run, this
  // restores the trainer and the position.
  History& next_run(Trainer& trainer, EpochPosition& position);
  void save(const Model& best, Trainer& trainer, const EpochPosition& position);

  Checkpoint& checkpoint;
  std::optional<Model> resumed_best;
  std::optional<Model> settled;  // a trial's model, which is the best until the last run ends

 private:
  std::optional<TensorFile> resumed_;
  std::vector<History> runs_;
  size_t runs_begun_ = 0;
};

}  // namespace gradfold

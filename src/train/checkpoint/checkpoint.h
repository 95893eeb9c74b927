// A checkpoint is the best model so far, in a file that also holds the trainer's state.
#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "core/stopwatch.h"
#include "gradfold/model.h"
#include "model/file/safetensors.h"
#include "train/checkpoint/checkpoint_file.h"
#include "train/checkpoint/digests.h"

namespace gradfold {

class Checkpoint {
 public:
  // Fails now if the file cannot be written or, with `resume`, is of another run. `identify` is
  // not called until it is needed. On a cluster, the first worker alone reads and writes the file.
  Checkpoint(const Context& context, const FitSpec& given, std::function<Digests()> identify);

  bool is_on() const { return !file_.path().empty(); }
  bool is_due() const { return is_on() && writes_ && since_saved_.seconds() >= interval_; }
  bool keeps_last() const { return keeps_last_; }

  // The file that the run resumes from, if any, until it is handed over.
  const std::optional<TensorFile>& resumed() const { return resumed_; }
  std::optional<TensorFile> take_resumed() { return std::exchange(resumed_, {}); }

  void save(const Model& best, const std::function<void(TensorFile&)>& put_state);

  // Calls `run`, and then `save` if that is cancelled, the device fails or a callback throws.
  void guard(const std::function<void()>& run, const std::function<void()>& save) const;

 private:
  const Digests& digests();
  void check(const TensorFile& file);

  const Context& context_;
  CheckpointFile file_;
  FitSpec options_;  // those that a resumed run must share
  std::function<Digests()> identify_;
  Digests digests_;
  bool writes_;
  bool keeps_last_;
  bool interval_is_given_;
  double interval_;
  Stopwatch since_saved_;
  std::optional<TensorFile> resumed_;
};

}  // namespace gradfold

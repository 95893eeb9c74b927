#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gradfold/api.h"

namespace gradfold {

class Device;

/// A metric's value on one data set.
struct Score {
  std::string set;                ///< the data's name, such as "valid_0"
  std::string metric;             ///< such as "rmse"
  double value = 0;               ///< over the whole set
  bool higher_is_better = false;  ///< as for "auc", and not for a loss
};

/// The state of a training run after one step (a round of trees, or a network's epoch).
struct Progress {
  int step = 0;               ///< steps done
  int steps = 0;              ///< steps planned; early stopping may end the run sooner
  double seconds = 0;         ///< since the run began
  std::vector<Score> scores;  ///< every metric on every validation set
};

/// Threads, device, progress and cancellation for a job. Jobs with their own contexts share
/// nothing. The callbacks run on the thread that called into Gradfold, and may throw.
class GRADFOLD_API Context {
 public:
  /// Starts a pool of `threads`. 0 asks for one for each core that affinity, the CPU quota and
  /// OMP_NUM_THREADS allow. Throws if the count is negative or too large.
  explicit Context(int threads = 0);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Returns the size of the pool.
  int threads() const noexcept;

  /// Runs trees and segment reductions on "sycl" or "cuda", each with an optional ":n", or on
  /// "cpu". A job holds at most `memory` bytes there; 0 allows most of it. Throws if the device is
  /// absent.
  void use_device(const std::string& name, std::size_t memory = 0);

  /// Called after each step. Returning false ends training, and keeps the model so far.
  std::function<bool(const Progress&)> on_progress;
  /// Told what was inferred, chosen or left out.
  std::function<void(const std::string&)> on_note;
  /// Polled often, so keep it cheap. Returning true ends the job with Error::Kind::kCancelled.
  std::function<bool()> should_cancel;

 private:
  friend struct Internals;
  struct Pool;
  std::unique_ptr<Pool> pool_;
  std::shared_ptr<Device> device_;
};

}  // namespace gradfold

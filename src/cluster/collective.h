// How the workers of one job talk. Every worker makes the same calls in the same order, on the
// thread that runs the job. MPI and Dask each implement this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gradfold {

// A call throws if a worker is lost, or has not made the same call within `timeout_seconds`.
class Collective {
 public:
  virtual ~Collective() = default;

  // Returns every worker's bytes, by rank.
  virtual std::vector<std::string> all_gather(std::string_view own) = 0;
  // The first half of an all-reduce. The words are cut into a part for each worker, which starts at
  // cuts[rank]. Each worker's own part becomes the sum over all of them.
  virtual void reduce_scatter(std::span<int64_t> words, std::span<const size_t> cuts) = 0;
  // Ends the job on every worker, after this one has failed.
  virtual void abort(int /*status*/) {}

  size_t rank = 0;
  size_t size = 1;
  double timeout_seconds = 0;
  size_t bytes_sent = 0;  // by this worker
};

// What the MPI plug-in exports as `gradfold_plugin`.
struct ClusterPlugin {
  const char* version;
  Collective* (*open)();
};

}  // namespace gradfold

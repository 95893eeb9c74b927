#pragma once

#include <deque>
#include <string>
#include <vector>

#include "gradfold/net.h"

namespace gradfold::testing {

// Seeded inputs and targets for any graph.
class RandomBatch : public Batch {
 public:
  RandomBatch(const Graph& graph, size_t row_count, unsigned seed,
              const std::string& objective = "regression");
  RandomBatch(const RandomBatch&) = delete;
  RandomBatch& operator=(const RandomBatch&) = delete;

 private:
  std::deque<std::vector<float>> floats_;
  std::deque<std::vector<uint32_t>> indices_;
  std::deque<std::vector<uint64_t>> offsets_;
};

// Compares a step's gradient with the change in the loss, for some weights of every tensor.
void expect_finite_differences(const Graph& graph, const std::string& objective = "regression",
                               size_t rows = 7, double smoothing = 0);

// The model's bytes after a few steps on seeded batches.
std::vector<std::byte> bytes_after_training(const Graph& graph, int threads, size_t rows,
                                            const Options& options = {});

}  // namespace gradfold::testing

#pragma once

#include <optional>
#include <vector>

#include "train/nets/net_run.h"

namespace gradfold {

// Makes batches of a table's rows, in a new order each pass. `options` must outlive it.
class TableSource : public BatchSource {
 public:
  // The targets are `pictures` if those are given, and otherwise the values of `targets`.
  TableSource(const Context& context, EncodedTable table, const Targets& targets,
              std::optional<EncodedImages> pictures, const NetReading& reading,
              const FitSpec& options);

  void start_pass(uint64_t pass) override;
  const Feeds* next(size_t rows) override;
  void skip(size_t rows) override { taken_ = std::min(rows, order_.size()); }
  double fraction_done() const override {
    return static_cast<double>(taken_) / static_cast<double>(order_.size());
  }

 private:
  bool augments() const { return options_.net.flip || options_.net.shift > 0; }
  void finish_images(std::span<const uint32_t> chosen);

  const Context& context_;
  EncodedTable table_;
  std::optional<EncodedImages> pictures_;
  std::vector<float> targets_;
  std::vector<float> weights_;
  const FitSpec& options_;
  uint64_t pass_ = 0;
  std::vector<uint32_t> order_;
  size_t taken_ = 0;

  EncodedTable batch_;
  std::vector<float> batch_targets_;
  std::vector<float> batch_weights_;
  Feeds feeds_;
};

}  // namespace gradfold

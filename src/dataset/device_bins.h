#pragma once

#include <memory>
#include <span>
#include <vector>

#include "dataset/bin_rows.h"
#include "dataset/binning.h"

namespace gradfold {

// Every row's bins, made on a device and kept there.
struct DeviceBins {
  // Returns null if the context has no device, if a feature is sparse, or if the bins would take
  // more than a quarter of the memory that a job may hold.
  static std::shared_ptr<const DeviceBins> make(const Context& context,
                                                std::span<const FieldReader> readers,
                                                const std::vector<FeatureBins>& bins,
                                                const RowSet& rows);

  DeviceBins(std::shared_ptr<Device> where, on_device::RowLayout row, size_t rows)
      : device(std::move(where)),
        layout(std::move(row)),
        bytes(rows * layout.bytes()),
        memory(device->queue(), bytes) {}

  std::shared_ptr<Device> device;
  on_device::RowLayout layout;
  size_t bytes;
  stream::Memory memory;
  std::vector<size_t> varying_features;  // those whose rows are not all in one bin
};

on_device::RowLayout row_layout(const std::vector<FeatureBins>& bins);

}  // namespace gradfold

// Brings a table's features to a device's kernels.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/parallel.h"
#include "device/job.h"
#include "device/row_values.h"
#include "table/field_reader.h"

namespace gradfold {

// Where the kernels' results go, as (rows, row_bytes).
struct RowResults {
  void* data = nullptr;
  size_t row_bytes = 0;
  bool on_device = false;
};

// Some features of some rows. If they are all plain floats or doubles in one matrix on the job's
// device, kernels read them there. Otherwise they go in batches through pinned memory, and the host
// reads one batch while the device works on the last. What is passed must outlive it.
class DeviceRows {
 public:
  DeviceRows(const Context& context, DeviceJob& job, std::span<const FieldReader> readers,
             std::span<const uint32_t> features, const RowSet& rows);

  bool are_in_place() const { return matrix_ != nullptr; }

  // Calls launch(values, results) for each batch, with the features numbered by their place in the
  // list. It takes the rest of the job's memory as needed, and returns when the results are there.
  using Launch = std::function<void(const on_device::RowValues&, void*)>;
  void run(RowResults results, const Launch& launch);

  // The features as columns on the host, which hold these rows alone.
  std::vector<Column> fetch();

 private:
  size_t value_bytes() const { return whole_.are_doubles ? sizeof(double) : sizeof(float); }
  on_device::RowValues in_place(Range batch) const;
  template <class T>
  void stage(Range batch, T* staged) const;

  const Context& context_;
  DeviceJob& job_;
  std::span<const FieldReader> readers_;
  std::span<const uint32_t> features_;
  const RowSet& rows_;
  const DeviceMatrix* matrix_ = nullptr;
  on_device::RowValues whole_;
};

}  // namespace gradfold

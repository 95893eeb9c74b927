#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/buffer.h"
#include "table/column.h"

namespace gradfold {

// A caller's array of (rows, columns) in a device's memory. Nothing may still be writing to it.
struct DeviceArray {
  std::shared_ptr<Device> device;
  const char* data = nullptr;
  Storage storage = Storage::kFloat32;
  size_t value_bytes = sizeof(float);
  size_t rows = 0;
  size_t columns = 1;
  ptrdiff_t row_step = 1;  // this and the next count values
  ptrdiff_t column_step = 1;
  std::shared_ptr<const void> owner = {};
};

// The values behind a table's columns, while they are on a device.
class DeviceMatrix : public DeviceArray {
 public:
  explicit DeviceMatrix(DeviceArray array) : DeviceArray(std::move(array)) {}

  // Where the host can read the value at a device address. The first call copies the whole array.
  const void* on_host(const void* address) const;

 private:
  mutable std::once_flag copied_;
  mutable Buffer<char> copy_;
};

// A column for each name, which views the array.
std::vector<Column> device_columns(DeviceArray array, const std::vector<std::string>& names,
                                   ColumnType type);

}  // namespace gradfold

#include "table/device_matrix.h"

#include <algorithm>

#include "core/fail.h"
#include "device/device.h"

namespace gradfold {

const void* DeviceMatrix::on_host(const void* address) const {
  const auto size = static_cast<ptrdiff_t>(value_bytes);
  ptrdiff_t lowest = 0;  // bytes from `data`, since a step may be negative
  ptrdiff_t highest = 0;
  for (const auto& [count, step] : {std::pair(rows, row_step), std::pair(columns, column_step)})
    (step < 0 ? lowest : highest) += static_cast<ptrdiff_t>(count - 1) * step * size;
  std::call_once(copied_, [&] {
    copy_.reset(highest - lowest + size);
    device->queue().download_now(copy_.data(), data + lowest, copy_.size());
  });
  return copy_.data() + (static_cast<const char*>(address) - data - lowest);
}

std::vector<Column> device_columns(DeviceArray array, const std::vector<std::string>& names,
                                   ColumnType type) {
  if (array.columns != names.size())
    fail_usage("{} names for {} columns", names.size(), array.columns);
  const auto matrix = std::make_shared<const DeviceMatrix>(std::move(array));
  const auto size = static_cast<ptrdiff_t>(matrix->value_bytes);
  std::vector<Column> columns;
  columns.reserve(names.size());
  for (const std::string& name : names) {
    const Chunk chunk{.data = matrix->data + std::ssize(columns) * matrix->column_step * size,
                      .rows = matrix->rows,
                      .storage = matrix->storage,
                      .stride = matrix->row_step * size,
                      .owner = matrix,
                      .matrix = matrix.get()};
    columns.emplace_back(name, type, std::vector{chunk}).traits.container =
        ColumnTraits::Container::kMatrix;
  }
  return columns;
}

}  // namespace gradfold

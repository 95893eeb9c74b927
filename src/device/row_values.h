#pragma once

#include "device/device.h"

namespace gradfold::on_device {

// Some rows' features in device memory, as floats or doubles with NaN for missing.
struct RowValues {
  size_t rows = 0;
  const void* data = nullptr;
  bool are_doubles = false;
  int64_t row_step = 1;  // this and the next count values
  int64_t column_step = 0;
  const uint32_t* listed = nullptr;   // each row's place in `data`; null if that is its number
  const uint32_t* columns = nullptr;  // likewise for each feature

  constexpr int64_t start_of(size_t row) const {
    return static_cast<int64_t>(listed != nullptr ? listed[row] : row) * row_step;
  }
  // `start` is start_of(row).
  constexpr double at(int64_t start, uint32_t feature) const {
    const int64_t index = start + (columns != nullptr ? columns[feature] : feature) * column_step;
    return are_doubles ? static_cast<const double*>(data)[index]
                       : static_cast<const float*>(data)[index];
  }
};

// Copies the values to `out`, as (rows, features) of their own type.
struct GatherKernel {
  static constexpr const char* kName = "gather";

  RowValues values;
  size_t features;
  void* out;

  template <class Item>
  GRADFOLD_DEVICE void operator()(const Item& item) const {
    for_own_items(item, values.rows * features, [&](size_t index) {
      const double value =
          values.at(values.start_of(index / features), static_cast<uint32_t>(index % features));
      if (values.are_doubles) {
        static_cast<double*>(out)[index] = value;
      } else {
        static_cast<float*>(out)[index] = static_cast<float>(value);
      }
    });
  }
};

}  // namespace gradfold::on_device

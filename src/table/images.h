// Images of one size, left where and as their owner keeps them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/image.h"

namespace gradfold {

struct Images {
  // `axes` are (count, height, width) or (count, channels, height, width), or with the channels
  // last where only that can be meant. `source` names them in errors.
  static Images of_axes(std::span<const size_t> axes, std::string_view source);

  size_t count = 0;
  Shape shape;
  bool channels_last = false;
  const uint8_t* bytes = nullptr;  // one of these two is set
  const float* floats = nullptr;
  std::shared_ptr<const void> owner = {};
  std::vector<std::string> files = {};  // if they came from a folder

  // Writes (value − mean) × scale as planes of (channels, height, width). A grey image fills them
  // all.
  void read(size_t index, size_t channels, float mean, float scale, float* planes) const;
};

// Mirrors one image of planes, and moves it. What comes into view is `blank`.
void flip_and_shift(Shape shape, bool flip, ptrdiff_t down, ptrdiff_t right, float blank,
                    float* planes);

}  // namespace gradfold

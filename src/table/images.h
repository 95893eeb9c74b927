// Images of one size, in the memory and the layout in which their owner keeps them.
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
  std::vector<std::string> files = {};  // paths within the folder, if they came from one

  // Writes (value − mean) × scale as (channels, height, width). A grey image fills every channel.
  void read(size_t index, size_t channels, float mean, float scale, float* planes) const;
};

// Mirrors an image of (channels, height, width) if `flip`, and shifts it. `blank` fills the gaps.
void flip_and_shift(Shape shape, bool flip, ptrdiff_t down, ptrdiff_t right, float blank,
                    float* planes);

}  // namespace gradfold

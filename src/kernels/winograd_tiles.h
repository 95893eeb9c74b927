// The transforms of Winograd's F(4 × 4, 3 × 3), after Lavin and Gray (2016). A tile of an image
// becomes 36 values for each channel, and there a convolution is 36 separate matrix products.
#pragma once

#include "core/parallel.h"
#include "kernels/image.h"

namespace gradfold::kernels {

inline constexpr size_t kTilePlanes = 36;
inline constexpr size_t kTileStride = 4;  // in pixels

// What a tile holds: 6 × 6 pixels of input, 4 × 4 of output, or a 3 × 3 filter.
enum class TileForm { kInput, kOutput, kFilter };

struct TileGrid {
  TileForm form = TileForm::kInput;
  Shape shape;  // whose channels fill whole vectors
  size_t down = 1;
  size_t across = 1;
  ptrdiff_t top = 0;  // how far the first tile starts before the image
  ptrdiff_t left = 0;
};

struct TiledImages {
  TileGrid grid;
  View images;
  Range tiles;            // counted along the lines, and on through the images
  Rows planes;            // each is (tiles, channels)
  float* edge = nullptr;  // room for one pixel, which stands for all those outside the image
};

// Pixels outside the image count as 0.
void to_tiles(const TiledImages& job);

// What becomes of a pixel that is worked out.
struct PixelEnding {
  const float* bias = nullptr;
  bool relu = false;
};
// The adjoint of to_tiles. Tiles of input overlap, so they add to the image; the others overwrite.
void from_tiles(const TiledImages& job, PixelEnding ending = {});

}  // namespace gradfold::kernels

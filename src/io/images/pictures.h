// Reads PNG and JPEG and writes PNG, through libpng and libjpeg.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/image.h"

namespace gradfold {

// A grey or RGB picture, whose values are (height, width, channels).
struct Picture {
  Shape shape;
  std::vector<uint8_t> values;
};

// `planes` are (channels, height, width), from 0 to 1. Unless there are three, the first is used.
Picture picture_of(Shape shape, const float* planes);

// Whether each pixel's red, green and blue are equal.
bool is_grey(std::span<const uint8_t> rgb);

// The picture as a viewer shows it. `exif` starts at its TIFF header, and may be empty or damaged.
Picture turn_upright(Picture picture, std::string_view exif);

// Decodes the stored values with no change of gamma or colour profile, and turns them upright.
// Transparency is dropped, unless it alone draws the picture. Errors do not name the file.
Picture decode_picture(std::string_view bytes);
std::string encode_png(const Picture& picture);

}  // namespace gradfold

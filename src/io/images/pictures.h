// PNG and JPEG, through libpng and libjpeg.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/image.h"

namespace gradfold {

// Grey or RGB, channels last.
struct Picture {
  Shape shape;
  std::vector<uint8_t> values;
};

// From planes of values between 0 and 1. Of other than three channels, it shows the first.
Picture picture_of(Shape shape, const float* planes);

// Whether each pixel's red, green and blue are equal.
bool is_grey(std::span<const uint8_t> rgb);

// The picture as a viewer shows it. `exif` starts at its TIFF header, and may be empty or damaged.
Picture turn_upright(Picture picture, std::string_view exif);

// The stored values, with no change of gamma or colour profile, turned as EXIF says. Transparency
// is dropped, unless it alone draws the picture. Errors say what is wrong, and leave it to the
// caller to name the file.
Picture decode_picture(std::string_view bytes);
std::string encode_png(const Picture& picture);

}  // namespace gradfold

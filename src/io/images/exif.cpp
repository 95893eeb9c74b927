// Turns a picture as its EXIF data says.
#include <algorithm>

#include "io/images/pictures.h"

namespace gradfold {
namespace {

constexpr size_t kOrientationTag = 0x0112;
constexpr size_t kEntryBytes = 12;  // a tag, a type, a count and a value

size_t orientation_of(std::string_view exif) {
  const bool big_endian = exif.starts_with("MM");
  const auto number = [&](size_t at, size_t bytes) {
    size_t value = 0;
    for (size_t i = 0; i < bytes && at + bytes <= exif.size(); ++i)
      value = value << 8 | static_cast<uint8_t>(exif[at + (big_endian ? i : bytes - 1 - i)]);
    return value;
  };
  if (number(2, 2) != 42) return 1;
  const size_t directory = number(4, 4);
  for (size_t index = 0; index < number(directory, 2); ++index) {
    const size_t entry = directory + 2 + index * kEntryBytes;
    // The standard asks for a short, type 3, but some editors write a long.
    if (number(entry, 2) == kOrientationTag)
      return number(entry + 8, number(entry + 2, 2) == 3 ? 2 : 4);
  }
  return 1;
}

}  // namespace

Picture turn_upright(Picture picture, std::string_view exif) {
  const size_t orientation = orientation_of(exif);
  if (orientation < 2 || orientation > 8) return picture;
  const auto [height, width, channels] = picture.shape;
  // The stored pixels are mirrored first, and transposed last.
  const bool mirrors_columns =
      orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool mirrors_rows =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool transposes = orientation >= 5;
  Picture upright{transposes ? Shape{width, height, channels} : picture.shape,
                  std::vector<uint8_t>(picture.values.size())};
  for (size_t y = 0; y < height; ++y) {
    const size_t row = mirrors_rows ? height - 1 - y : y;
    for (size_t x = 0; x < width; ++x) {
      const size_t column = mirrors_columns ? width - 1 - x : x;
      const size_t place = transposes ? column * height + row : row * width + column;
      std::copy_n(&picture.values[(y * width + x) * channels], channels,
                  &upright.values[place * channels]);
    }
  }
  return upright;
}

}  // namespace gradfold

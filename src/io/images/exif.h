#pragma once

#include <string_view>

#include "io/images/pictures.h"

namespace gradfold {

// The picture as a viewer shows it. `exif` starts at its TIFF header; if it is empty or malformed,
// the picture stays as it is.
Picture turn_upright(Picture picture, std::string_view exif);

}  // namespace gradfold

#pragma once

#include <string>
#include <vector>

#include "gradfold/table.h"

namespace gradfold {

// The columns that read_images() makes.
inline constexpr const char* kImageColumn = "image";
inline constexpr const char* kLabelColumn = "label";

// Whether the path is a folder, or an IDX or .npy file, plain or gzip.
bool holds_images(const std::string& path);

// The paths of the pictures that read_images() finds in a folder.
std::vector<std::string> pictures_in(const std::string& folder);

// Reads images as read_images() does, for a net that takes this many channels. For one channel,
// grey pictures that were saved as colour become grey.
Table read_images_for(const Context& context, const std::string& path, const std::string& labels,
                      size_t channels);

}  // namespace gradfold

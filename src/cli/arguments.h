#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"

namespace gradfold::cli {

// Fills `request` and returns the command to run, or null once help or the version is printed.
Command parse_arguments(const std::vector<std::string>& arguments, Request& request);

}  // namespace gradfold::cli

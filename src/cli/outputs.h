// What a command writes, and the check before any work that this is possible and loses nothing.
#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"

namespace gradfold::cli {

// Names the checkpoint after the output, unless it has a name.
void name_checkpoint(Request& request);

// Every file and folder that the command's arguments make it read.
std::vector<std::string> input_files(const Request& request);

void check_outputs(Command command, const Request& request);

// Whether writing to the path would lose anything. An empty file or a stream has nothing to lose.
bool holds_bytes(const std::string& path);

}  // namespace gradfold::cli

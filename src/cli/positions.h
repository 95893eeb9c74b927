// What the commands do with files of chess positions.
#pragma once

#include <vector>

#include "cli/commands.h"
#include "cli/console.h"

namespace gradfold::cli {

bool is_chess_net(const Model& model);
// Whether a file or a folder can be seen to hold positions. A pipe cannot.
bool holds_positions(const std::string& path);

// The value of each position in the request's file, for the side to move.
std::vector<double> predict_position_file(const Context& context, const Model& model,
                                          const Request& request);

Json describe_positions(const Context& context, const Request& request);

}  // namespace gradfold::cli

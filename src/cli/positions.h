// What the commands do with files of chess positions.
#pragma once

#include <vector>

#include "cli/commands.h"
#include "cli/console.h"

namespace gradfold::cli {

bool is_chess_net(const Model& model);

// The mover's value of each position of the request's file.
std::vector<double> predict_position_file(const Context& context, const Model& model,
                                          const Request& request);

Json describe_positions(const Context& context, const std::string& path);

}  // namespace gradfold::cli

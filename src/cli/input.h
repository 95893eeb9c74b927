#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "io/text_table.h"

namespace gradfold::cli {

// Files of any supported kind as one table, or images.
struct Input {
  // On a cluster, a fit of trees gets a distributed table; a net needs every row on every worker.
  Input(const Context& context, const Request& request, const std::vector<std::string>& paths,
        const ReadRequest& reading, const std::string& labels = "");

  std::optional<TextTable> text;  // if it is text
  Table table;
};

// A pattern such as parts/*.csv becomes the files that match, in byte order.
std::vector<std::string> expand_patterns(const std::vector<std::string>& words);

// For data that cannot be several files.
const std::string& only_file(const std::vector<std::string>& paths);

}  // namespace gradfold::cli

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "io/text_table.h"

namespace gradfold::cli {

// Reads files of any supported format, or images, as one table.
struct Input {
  // On a cluster, a fit of trees gets a distributed table; a net needs every row on every worker.
  Input(const Context& context, const Request& request, const std::vector<std::string>& paths,
        const ReadRequest& reading, const std::string& labels = "");

  std::optional<TextTable> text;  // set for CSV, LibSVM and workbooks
  Table table;
};

// Replaces each pattern, such as parts/*.csv, by the files that match it, in byte order.
std::vector<std::string> expand_patterns(const std::vector<std::string>& words);

// The only path, for data that cannot be several files. A second path is an error.
const std::string& only_file(const std::vector<std::string>& paths);

}  // namespace gradfold::cli

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "chess/files.h"
#include "gradfold/model.h"

namespace gradfold {

// Hashes of what a run trains on, by the words that name each in an error.
using Digests = std::map<std::string, std::string>;

// Large files are hashed in 1,024 evenly spread places, and by their size.
Digests digest_files(std::span<const chess::PositionFile> files,
                     std::span<const chess::PositionFile> valid);
// The hashes do not depend on how the rows are distributed among workers.
Digests digest_tables(const Context& context, const Table& table, const std::vector<Table>& valid);
// Adds the model that training goes on from, and a net's graph.
Digests with_start(Digests digests, const std::optional<Model>& start, std::string_view graph = {});

// Whether the validation data is the training data.
bool holds_one_set(const Digests& digests);

}  // namespace gradfold

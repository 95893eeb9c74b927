// Tells the formats of positions apart by a file's first bytes.
#pragma once

#include <optional>
#include <string_view>

#include "chess/formats.h"
#include "core/file_kinds.h"

namespace gradfold::chess {

std::optional<Format> recognise_format(std::string_view start);

// Names the kind of any file, positions included, for the errors of other readers. Lines that start
// with a FEN have no kind, since they may be a table's.
std::optional<FileKind> identify_any(std::string_view start);

}  // namespace gradfold::chess

#pragma once

#include <string>
#include <string_view>

#include "data/schema.h"
#include "gradfold/context.h"
#include "gradfold/options.h"
#include "gradfold/table.h"

namespace gradfold {

inline constexpr size_t kCsvPieceBytes = size_t{1} << 20;

// Parses delimited text in parallel pieces, each of which becomes a chunk of every column. With a
// `schema`, it decides the column types, and columns that it does not name are left unread.
Table parse_csv(const Context& context, const std::string& path, std::string_view text,
                const Options& options, const Schema* schema = nullptr,
                size_t piece_bytes = kCsvPieceBytes);

}  // namespace gradfold

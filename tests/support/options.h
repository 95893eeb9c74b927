// Lets tests give options by name to what takes them typed.
#pragma once

#include <string_view>

#include "core/internals.h"
#include "io/csv/csv_reader.h"
#include "options/declarations.h"

namespace gradfold {

// `options`, with whatever `defaults` sets besides.
inline Options merged(Options options, const Options& defaults) {
  Internals::values(options).insert(Internals::values(defaults).begin(),
                                    Internals::values(defaults).end());
  return options;
}

inline Table parse_csv(const Context& context, std::string_view path, std::string_view text,
                       const Options& options, size_t piece_bytes = kCsvPieceBytes) {
  const CsvText file{path, text, {}};
  return CsvReader(context, {&file, 1}, {parse_options(options)}, piece_bytes).read();
}

}  // namespace gradfold

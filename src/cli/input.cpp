#include "cli/input.h"

#include "core/fail.h"
#include "core/files.h"
#include "core/internals.h"
#include "data/csv_reader.h"

namespace gradfold::cli {
namespace {

bool is_arrow_file(const std::string& path) {
  const std::string start = peek_file(path);
  return start.starts_with("PAR1\x15") || start.starts_with(std::string_view("ARROW1\0\0", 8));
}

}  // namespace

Table read_input(const Context& context, const Request& request, const std::string& path,
                 const Options& options, const Schema* schema) {
  if (!is_arrow_file(path))
    return parse_csv(context, path, read_file(path, &context), options, schema);
  if (!request.read_arrow_file) {
    fail(
        "{} is Parquet or Feather, which the command reads when installed with pip install "
        "'.[arrow]'",
        path);
  }
  Table table = request.read_arrow_file(path);
  Internals::file(table) = path;
  return table;
}

}  // namespace gradfold::cli

#include "cli/input.h"

#include <filesystem>

#include "chess/recognition.h"
#include "core/fail.h"
#include "core/file_bytes.h"
#include "core/platform/files.h"
#include "core/text.h"
#include "io/images/image_reader.h"
#include "nets/inputs/table_encoding.h"
#include "table/table_access.h"

namespace gradfold::cli {
namespace {

bool is_arrow_file(const std::string& path) {
  const std::string start = peek_file(path);
  return start.starts_with("PAR1\x15") || start.starts_with(std::string_view("ARROW1\0\0", 8));
}

}  // namespace

std::vector<std::string> expand_patterns(const std::vector<std::string>& words) {
  std::vector<std::string> paths;
  for (const std::string& word : words) {
    std::error_code absent;
    const bool is_pattern =
        word.find_first_of("*?[") != std::string::npos && !std::filesystem::exists(word, absent);
    const std::vector<std::string> found = is_pattern ? files_matching(word) : std::vector{word};
    if (found.empty()) fail_file("no file matches {}", word);
    paths.insert(paths.end(), found.begin(), found.end());
  }
  return paths;
}

const std::string& only_file(const std::vector<std::string>& paths) {
  if (paths.size() > 1)
    fail_usage("unexpected argument {}; data of this kind is one file", quote(paths[1]));
  return paths.front();
}

Input::Input(const Context& context, const Request& request, const std::vector<std::string>& paths,
             const ReadRequest& reading, const std::string& labels) {
  const Schema* schema = reading.schema;
  const std::string& path = paths.front();
  if (holds_images(path)) {
    table = schema != nullptr && is_image(*schema)
                ? read_images_for(context, only_file(paths), labels,
                                  schema->features.front().shape.channels)
                : read_images(context, only_file(paths), labels);
    return;
  }
  if (!labels.empty() || (schema != nullptr && is_image(*schema))) {
    if (const auto kind = chess::identify_any(peek_contents(path, kBytesThatTellKinds)))
      fail("{} is {}", path, describe_mismatch(*kind, Content::kArray));
    std::error_code absent;
    fail("{} {}; images are IDX, .npy or a folder of PNG or JPEG files", name_of_file(path),
         path == "-" || std::filesystem::is_other(path, absent) ? "is not a file"
         : std::filesystem::exists(path, absent)                ? "holds no images"
                                                                : "does not exist");
  }
  const Collective* collective = request.is_net() ? nullptr : collective_of(context);
  if (!is_arrow_file(path)) {
    table =
        text.emplace(context, paths, reading, collective != nullptr, request.readers.sheet).read();
    return;
  }
  for (const std::string& other : paths) {
    std::error_code absent;
    if (!is_arrow_file(other) && std::filesystem::exists(other, absent))
      fail("{} is Parquet or Feather, but {} is not; files of one table need one format", path,
           other);
  }
  if (!request.readers.arrow) {
    fail(
        "{} is Parquet or Feather, which only the command that pip installs can read; run pip "
        "install on Gradfold's wheel or its source folder, or save the table as CSV",
        path);
  }
  const bool by_file = collective != nullptr && paths.size() >= collective->size;
  const Range own = by_file ? own_part(context, paths.size()) : Range{0, paths.size()};
  std::vector<size_t> rows;
  std::tie(table, rows) = request.readers.arrow({paths.data() + own.begin, paths.data() + own.end});
  mark_missing(table, reading.options.reading.na);
  for (size_t index = 0; index < rows.size(); ++index)
    add_file(table, paths[own.begin + index], rows[index]);
  if (collective != nullptr)
    own_rows(table, collective->rank,
             by_file ? Range{0, table.rows()} : own_part(context, table.rows()));
}

}  // namespace gradfold::cli

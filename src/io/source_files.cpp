#include "io/source_files.h"

#include <filesystem>

#include "chess/files.h"
#include "core/internals.h"
#include "core/platform/files.h"
#include "io/images/image_reader.h"
#include "io/sheet.h"

namespace gradfold {

std::vector<std::string> query_files(const std::string& path) {
  const size_t suffix = path.ends_with(".gz") ? 3 : path.ends_with(".zst") ? 4 : 0;
  const std::string bare = path.substr(0, path.size() - suffix);
  return {path + ".query", bare + ".query", bare + ".query.gz"};
}

void add_source_files(std::vector<std::string>& files, const std::string& path) {
  const std::optional<SheetRequest> workbook = find_workbook(path);
  files.push_back(workbook ? workbook->file : path);
  std::error_code absent;
  const bool is_folder = std::filesystem::is_directory(path, absent);
  std::vector<std::string> more = is_folder ? pictures_in(path) : query_files(path);
  if (is_folder && more.empty()) more = chess::position_files_in(path);
  files.insert(files.end(), more.begin(), more.end());
}

void add_source_files(std::vector<std::string>& files, const Table& table) {
  for (const auto& [path, rows] : Internals::parts(table))
    add_source_files(files, path == name_of_file("-") ? "-" : path);
}

void add_side_file(Table& table, const std::string& path) {
  Internals::parts(table).push_back({path, {0, 0}});
}

}  // namespace gradfold

#include "io/sheet.h"

#include <filesystem>

#include "core/file_bytes.h"
#include "core/file_kinds.h"
#include "core/text.h"

namespace gradfold {
namespace {

bool is_workbook(const std::string& path) {
  if (!peek_file(path).starts_with("PK\x03\x04")) return false;
  const std::optional<FileKind> kind = identify_file(peek_file(path, kBytesThatTellKinds));
  // A large thumbnail may come before the members that tell a workbook from another zip archive.
  return kind && (kind->name == "an Excel workbook" ||
                  (kind->name == "a zip archive" && lower_case(path).ends_with(".xlsx")));
}

}  // namespace

std::optional<SheetRequest> find_workbook(const std::string& path) {
  if (is_workbook(path)) return SheetRequest{path, std::nullopt};
  const size_t colon = path.rfind(':');  // no sheet's name has one
  std::error_code absent;
  if (colon == std::string::npos || std::filesystem::exists(path, absent) ||
      !is_workbook(path.substr(0, colon)))
    return std::nullopt;
  return SheetRequest{path.substr(0, colon), path.substr(colon + 1)};
}

}  // namespace gradfold

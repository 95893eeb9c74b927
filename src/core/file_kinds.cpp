#include "core/file_kinds.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/compression.h"
#include "core/text.h"
#include "core/unicode.h"

namespace gradfold {
namespace {

using namespace std::string_view_literals;

constexpr FileKind packed_kind(std::string_view name) {
  return {name, Content::kAnything, "unpack it first"};
}
constexpr FileKind table_kind(std::string_view name) {
  return {name, Content::kTable, "save the table as CSV"};
}
constexpr FileKind arrow_kind(std::string_view name) {
  return {name, Content::kTable,
          "Python and the command that pip installs read it by its name, if it is neither "
          "compressed, piped nor mixed with text files"};
}
constexpr FileKind array_kind(std::string_view name) {
  return {name, Content::kArray, "give images by their file's name, and save a table as CSV"};
}
constexpr FileKind picture_kind(std::string_view name) {
  return {name, Content::kPicture, "convert it to PNG or JPEG"};
}
constexpr FileKind model_kind(std::string_view name) {
  return {name, Content::kModel, "a model goes before the data, or after --init"};
}

constexpr FileKind kWorkbook = table_kind("an Excel workbook");
constexpr std::string_view kGiveTheFolder = "pictures are read from a folder, so give that";
constexpr std::string_view kExportFromPython =
    "open it in Python, and save a table as CSV, images as .npy, or a model in LightGBM's text "
    "or XGBoost's JSON";

struct Signature {
  std::string_view mark;
  FileKind kind;
  size_t at = 0;
};

// A signature counts only in a binary file, since a CSV header may well start with "ORC".
constexpr std::array kSignatures{
    Signature{"\x1f\x8b\x08", packed_kind("compressed with gzip")},
    Signature{"\xfd\x37zXZ\0"sv, packed_kind("compressed with xz")},
    Signature{"\x5d\0\0"sv, packed_kind("compressed with LZMA")},
    Signature{"\x04\x22\x4d\x18", packed_kind("compressed with LZ4")},
    Signature{"\xff\x06\0\0sNaPpY"sv, packed_kind("compressed with Snappy")},
    Signature{"\x1f\x9d", packed_kind("compressed with Unix compress")},
    Signature{"7z\xbc\xaf\x27\x1c", packed_kind("a 7-Zip archive")},
    Signature{"Rar!\x1a\x07", packed_kind("a RAR archive")},
    Signature{"ustar", packed_kind("a tar archive"), 257},
    Signature{"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
              table_kind("an old or encrypted Excel workbook, or another Office file")},
    Signature{"PAR1", arrow_kind("a Parquet file")},
    Signature{"ARROW1", arrow_kind("a Feather file")},
    Signature{"FEA1", table_kind("a Feather file of version 1")},
    Signature{"\xff\xff\xff\xff", table_kind("an Arrow stream")},
    Signature{"ORC", table_kind("an ORC file")},
    Signature{"Obj\x01", table_kind("an Avro file")},
    Signature{"SQLite format 3\0"sv, table_kind("an SQLite database")},
    Signature{"DUCK", table_kind("a DuckDB database"), 8},
    Signature{"<stata_dta>", table_kind("a Stata file")},
    Signature{"$FL2", table_kind("an SPSS file")},
    Signature{"$FL3", table_kind("an SPSS file")},
    Signature{"\xc2\xea\x81\x60\xb3\x14\x11\xcf", table_kind("a SAS file"), 12},
    Signature{"X\n\0\0\0"sv, table_kind("an R data file")},
    Signature{"RDX", table_kind("an R data file")},
    Signature{"MATLAB ", table_kind("a MATLAB file")},
    Signature{"\x89HDF\r\n", {"an HDF5 file", Content::kAnything, kExportFromPython}},
    Signature{"\x93NUMPY", array_kind("a NumPy array")},
    Signature{"\0\0\x08"sv, array_kind("an IDX array")},
    Signature{"\x89PNG", {"a PNG picture", Content::kPicture, kGiveTheFolder}},
    Signature{"\xff\xd8\xff", {"a JPEG picture", Content::kPicture, kGiveTheFolder}},
    Signature{"GIF8", picture_kind("a GIF picture")},
    Signature{"II*\0"sv, picture_kind("a TIFF picture")},
    Signature{"MM\0*"sv, picture_kind("a TIFF picture")},
    Signature{"WEBPVP8", picture_kind("a WebP picture"), 8},
    Signature{"ftyphei", picture_kind("a HEIC picture"), 4},
    Signature{"ftypmif1", picture_kind("a HEIF picture"), 4},
    Signature{"ftypavi", picture_kind("an AVIF picture"), 4},
    Signature{"\0\0\0\x0cjP  "sv, picture_kind("a JPEG 2000 picture")},
    Signature{"\0\0\0\x0cJXL "sv, picture_kind("a JPEG XL picture")},
    Signature{"8BPS", picture_kind("a Photoshop picture")},
    Signature{"DICM", picture_kind("a DICOM picture"), 128},
    Signature{"\x2f\xf3\x7a", model_kind("a Stockfish net"), 1},
    Signature{"{L\0"sv, model_kind("an XGBoost model")},
    Signature{"CBM1", {"a CatBoost model", Content::kModel, "train anew on its data"}},
};

// A zip file names its members in plain text.
FileKind identify_zip(std::string_view start) {
  const auto holds = [&](std::string_view name) { return start.find(name) != start.npos; };
  if (holds("opendocument.spreadsheet")) return table_kind("an OpenDocument workbook");
  if (holds("xl/work") || holds("xl/theme/") || holds("xl/_rels/")) return kWorkbook;
  if (holds("word/_rels/") || holds("word/document")) return table_kind("a Word document");
  if (holds("/data.pkl")) return {"a PyTorch file", Content::kAnything, kExportFromPython};
  if (holds(".npy")) return packed_kind("a NumPy .npz archive");
  return packed_kind("a zip archive");
}

std::optional<FileKind> identify_binary(std::string_view start) {
  if (start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06"))
    return identify_zip(start);
  if (start.size() > 9 && start.substr(6).starts_with("\0\0{\""sv)) {
    return model_kind(start.find(R"("checksum":")") != start.npos ? "a Gradfold model"
                                                                  : "a safetensors file");
  }
  for (const Signature& signature : kSignatures) {
    if (start.substr(std::min(signature.at, start.size())).starts_with(signature.mark))
      return signature.kind;
  }
  if (is_compressed(start) && start[0] != '\x1f') return packed_kind("compressed with zstd");
  if (start.size() < 10) return std::nullopt;
  if (start.starts_with("BM") && start.substr(6, 4) == "\0\0\0\0"sv)
    return picture_kind("a BMP picture");
  // A pickle's second byte is the version of its protocol.
  if (start[0] == '\x80' && start[1] >= 2 && start[1] <= 5)
    return FileKind{"a Python pickle", Content::kAnything, kExportFromPython};
  // ONNX starts with the version of its format, and then the name of the program that wrote it.
  if (start[0] == '\x08' && start[1] > 0 && start[1] < 20 && start[2] == '\x12')
    return FileKind{"an ONNX model", Content::kModel, "use the model that it was exported from"};
  return std::nullopt;
}

std::optional<FileKind> identify_text(std::string_view start) {
  start = without_byte_order_mark(start);
  start.remove_prefix(std::min(start.find_first_not_of(" \r\n"), start.size()));
  const std::string_view line = trim(start.substr(0, start.find_first_of("\r\n")));
  const std::string lower = lower_case(start.substr(0, 16));
  if (line == "tree" && start.substr(0, 16).find("\nversion=") != start.npos)
    return model_kind("a LightGBM model");
  if (line.starts_with(R"({"learner":)")) return model_kind("an XGBoost model");
  if (line.starts_with("version https://git-lfs."))
    return FileKind{"a Git LFS pointer", Content::kAnything, "fetch the file with git lfs pull"};
  if (lower.starts_with("<!doctype html") || lower.starts_with("<html"))
    return table_kind("a web page");
  if (lower.starts_with("<?xml ")) return table_kind("XML");
  if (line.starts_with("{\\rtf")) return table_kind("an RTF document");
  // A table's first column may hold JSON, but then another column follows it.
  const bool is_one_value =
      line.find('\t') == line.npos && (line.size() == start.size() || line.ends_with('}') ||
                                       line.ends_with("}]") || line.ends_with("},"));
  if (line == "{" || line == "[" || line == "[{" ||
      (is_one_value && (line.starts_with("{\"") || line.starts_with("[{\""))))
    return table_kind("JSON");
  while (start.starts_with('%') || start.starts_with('\n') || start.starts_with('\r'))
    start.remove_prefix(std::min(start.find('\n'), start.size() - 1) + 1);
  if (lower_case(start.substr(0, 10)) == "@relation ") return table_kind("an ARFF file");
  return std::nullopt;
}

}  // namespace

std::optional<FileKind> identify_file(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, kBytesThatTellKinds);
  if (start.starts_with("%PDF-")) return table_kind("a PDF document");
  if (start.starts_with("BZh") && start.find("1AY&SY") == 4)
    return packed_kind("compressed with bzip2");
  const bool is_binary = std::ranges::any_of(start.substr(0, 512), [](unsigned char byte) {
    return byte < '\t' || (byte > '\r' && byte < '\x1a');
  });
  return is_binary ? identify_binary(start) : identify_text(start);
}

std::string describe_mismatch(const FileKind& kind, Content wanted) {
  // For each Content: its name, and the advice for a file that holds something quite different.
  constexpr std::array<std::array<std::string_view, 2>, 6> kWanted{{
      {"CSV or TSV text or LibSVM", ""},
      {"IDX or .npy", "give one of those, or for images a folder of PNG or JPEG files"},
      {"PNG or JPEG", "give one of those"},
      {"positions that Gradfold reads",
       "give binpack, bulletformat, viriformat, PGN or another that docs/chess.md lists"},
      {"a model that Gradfold reads",
       "give a Gradfold model, LightGBM text, XGBoost JSON or UBJSON, or a Stockfish net"},
      {"a net's file", "give TOML or a preset's name, or start from a model with --init"},
  }};
  const auto [name, instead] = kWanted.at(static_cast<size_t>(wanted));
  const bool helps =
      instead.empty() || kind.content == wanted || kind.content == Content::kAnything;
  return fmt::format("{}, not {}; {}", kind.name, name, helps ? kind.advice : instead);
}

}  // namespace gradfold

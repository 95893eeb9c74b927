// Files of positions, in any format.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chess/formats.h"
#include "core/parallel.h"

namespace gradfold::chess {

// Tells the format from the contents of a file, or of a folder's, or else from its suffix.
std::optional<Format> detect_format(const std::string& path);

// The files that lie directly in a folder, in byte order, less those that are plainly no positions.
std::vector<std::string> position_files_in(const std::string& folder);

// A file, cut into pieces that can be read by themselves.
struct PositionFile : ByteSource {
  // Throws if the format cannot be told. The path "-" is standard input.
  PositionFile(const Context& context, const std::string& file_path,
               size_t piece_bytes = size_t{1} << 20);

  const FormatSpec& spec() const { return spec_of(format); }

  Format format = Format::kFens;
  std::vector<Range> pieces;  // ranges of bytes
  size_t set = 0;             // which of the paths that were opened together it comes from
};

// Opens each file, and those in each folder. A note names what else a folder holds.
std::vector<PositionFile> open_positions(const Context& context,
                                         const std::vector<std::string>& paths);

// Reads the records of one piece of a file. Damage is an error that gives the byte offset.
class PieceReader {
 public:
  PieceReader(const PositionFile& file, Range piece);

  // Returns null after the last record. A record lasts until the next call.
  const Record* next();
  uint64_t offset() const { return decoder_->place; }

 private:
  const PositionFile& file_;
  ByteWindow bytes_;
  std::unique_ptr<Decoder> decoder_;
  Record record_;
};

// Reads a whole file in order.
class FileReader {
 public:
  FileReader(const Context& context, const PositionFile& file) : context_(context), file_(file) {}

  // As PieceReader::next.
  const Record* next();

 private:
  const Context& context_;
  const PositionFile& file_;
  std::optional<PieceReader> piece_;
  size_t pieces_begun_ = 0;
  size_t records_ = 0;
};

template <class Visit>
void for_each_record(const Context& context, const PositionFile& file, const Visit& visit) {
  for (FileReader reader(context, file); const Record* record = reader.next();) visit(*record);
}

}  // namespace gradfold::chess

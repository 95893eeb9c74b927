// Files of positions, in any format.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chess/codecs.h"
#include "core/parallel.h"
#include "core/platform/files.h"

namespace gradfold::chess {

enum class Format { kBinpack, kPacked, kPlain, kBullet, kBulletText, kFens };

std::string_view format_name(Format format);
// Throws for an unknown name.
Format format_named(const std::string& name);
std::optional<Format> format_of_suffix(std::string_view path);
// Tells the format from the file's contents, or else from its suffix.
std::optional<Format> detect_format(const std::string& path);

constexpr bool keeps_moves(Format format) { return format <= Format::kPlain; }
// Whoever reads bulletformat would take kNoScore for a win.
constexpr bool needs_scores(Format format) {
  return format == Format::kBullet || format == Format::kBulletText;
}

// A file, cut into pieces that can be read by themselves.
struct PositionFile {
  // Throws if the format cannot be told. A pipe is taken for FENs, unless its name says otherwise.
  explicit PositionFile(std::string file_path, size_t piece_bytes = size_t{1} << 20);

  bool is_pipe() const { return !pieces.empty() && pieces.front().end == SIZE_MAX; }

  std::string path;
  Format format;
  std::vector<Range> pieces;  // ranges of bytes
};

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

template <class Visit>
void for_each_record(const Context& context, const PositionFile& file, const Visit& visit) {
  for (const Range piece : file.pieces) {
    PieceReader reader(file, piece);
    for (size_t count = 0; const Record* record = reader.next(); ++count) {
      if (count % 4096 == 0) throw_if_cancelled(context);
      visit(*record);
    }
  }
}

// The file appears only on commit().
class PositionWriter {
 public:
  PositionWriter(const std::string& path, Format format);

  void add(const Record& record);
  void commit();
  size_t records() const { return records_; }

 private:
  OutputFile file_;
  Format format_;
  std::unique_ptr<Encoder> encoder_;  // null for a format that writes each record by itself
  std::string pending_;
  size_t records_ = 0;
};

}  // namespace gradfold::chess

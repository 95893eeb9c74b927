#include "chess/files.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "chess/recognition.h"
#include "core/compression.h"
#include "core/fail.h"
#include "core/text.h"

namespace gradfold::chess {
namespace {

namespace fs = std::filesystem;

// Names a place for an error. The lines of a text file are counted only now.
std::string where(const PositionFile& file, uint64_t offset) {
  if (!file.spec().has(FormatSpec::kText)) return fmt::format("{}, byte {}", file.path, offset);
  size_t line = 1;
  ByteWindow bytes(file, 0);
  for (std::string_view part = " "; !part.empty(); bytes.skip(part.size())) {
    part = bytes.peek(std::min<uint64_t>(offset - bytes.offset(), 65536));
    line += std::count(part.begin(), part.end(), '\n');
  }
  return fmt::format("{}, line {} (byte {})", file.path, line, offset);
}

[[noreturn]] void fail_at(const PositionFile& file, uint64_t offset, const Error& error) {
  if (error.kind() != Error::Kind::kData) throw error;
  fail("{}: {}; {}", where(file, offset), error.what(),
       file.format == Format::kPgn ? "mend or remove the game"
       : file.spec().has(FormatSpec::kText)
           ? "mend or remove the record"
           : fmt::format("the file is damaged or is not in the format {}, so get a new copy",
                         file.spec().name));
}

std::vector<Range> find_chunks(const PositionFile& file) {
  std::vector<Range> chunks;
  for (size_t at = 0; at < file.size; at = chunks.back().end) {
    try {
      const size_t length = chunk_length(ByteWindow(file, at).peek(kChunkHeaderBytes));
      const size_t begin = at + kChunkHeaderBytes;
      if (begin + length > file.size)
        fail("the file ends at byte {}, within a chunk of {} bytes", file.size, length);
      chunks.push_back({begin, begin + length});
    } catch (const Error& error) {
      fail_at(file, at, error);
    }
  }
  return chunks;
}

// Nothing marks the start of a game, so this reads the whole file.
std::vector<Range> find_games(const Context& context, const PositionFile& file,
                              size_t piece_bytes) {
  std::vector<Range> pieces;
  ByteWindow bytes(file, 0);
  for (bool has_more = true; has_more && bytes.offset() < file.size;) {
    throw_if_cancelled(context);
    const size_t begin = bytes.offset();
    while (has_more && bytes.offset() - begin < piece_bytes)
      has_more = file.spec().skip_game(bytes);
    pieces.push_back({begin, bytes.offset()});
  }
  return pieces;
}

std::optional<Format> format_of(std::string_view start, const std::string& path) {
  const std::optional<Format> named = format_of_suffix(path);
  if (const std::optional<Format> format = recognise_format(start))
    return format == Format::kFens && named == Format::kEpd ? named : format;
  return identify_file(start) || named == Format::kBulletText ? std::nullopt : named;
}

// Those that are not hidden, in byte order.
std::vector<std::string> entries_of(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code problem;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, problem)) {
    if (!entry.path().filename().string().starts_with('.')) paths.push_back(entry.path());
  }
  if (problem) fail_file("cannot read {}: {}", folder, problem.message());
  std::ranges::sort(paths);
  return paths;
}

// Whether a file is neither text nor of any kind that is known, and so could be damaged positions.
bool may_be_damaged(const std::string& path) {
  const std::string start = peek_contents(path, kBytesThatTellKinds);
  return is_compressed(peek_file(path)) ||
         (!identify_file(start) && start.find('\0') != std::string::npos);
}

bool is_folder(const std::string& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

}  // namespace

std::optional<Format> detect_format(const std::string& path) {
  if (!is_folder(path)) return format_of(peek_contents(path, kBytesThatTellKinds), path);
  for (const std::string& file : position_files_in(path)) {
    if (const std::optional<Format> format = detect_format(file)) return format;
  }
  return std::nullopt;
}

std::vector<std::string> position_files_in(const std::string& folder) {
  std::vector<std::string> paths = entries_of(folder);
  std::erase_if(paths, [](const std::string& path) {
    return is_folder(path) || (!detect_format(path) && !may_be_damaged(path));
  });
  return paths;
}

PositionFile::PositionFile(const Context& context, const std::string& file_path, size_t piece_bytes)
    : ByteSource(context, file_path) {
  ByteWindow first_bytes(*this, 0);
  const std::string_view start = first_bytes.peek(kBytesThatTellKinds);
  const std::optional<Format> found = format_of(start, path);
  if (const std::optional<FileKind> kind = found ? std::nullopt : identify_file(start))
    fail("{} is {}", path, describe_mismatch(*kind, Content::kPositions));
  if (!found && start.find('\0') < 256) {
    fail(
        "{} is in no known format of positions; if it is one, name it .binpack, .bin, .bullet, .vf "
        "or .marlin",
        path);
  }
  format = found.value_or(Format::kFens);
  if (format == Format::kBinpack || spec().skip_game != nullptr) {
    pieces =
        format == Format::kBinpack ? find_chunks(*this) : find_games(context, *this, piece_bytes);
    return;
  }
  const size_t step = round_up(piece_bytes, std::max<size_t>(spec().record_bytes, 1));
  for (size_t piece = 0; piece < ceil_div(size, step); ++piece)
    pieces.push_back(slice_of(size, step, piece));
}

std::vector<PositionFile> open_positions(const Context& context,
                                         const std::vector<std::string>& paths) {
  std::vector<PositionFile> files;
  for (size_t set = 0; set < paths.size(); ++set) {
    const std::string& path = paths[set];
    const std::vector<std::string> found =
        is_folder(path) ? position_files_in(path) : std::vector{path};
    if (found.empty()) fail("the folder {} holds no file of positions", path);
    for (const std::string& file : found) files.emplace_back(context, file).set = set;
    std::vector<std::string> others;
    if (is_folder(path))
      std::ranges::set_difference(entries_of(path), found, std::back_inserter(others));
    if (others.empty()) continue;
    note(context,
         fmt::format("left out {}{}, which {} of positions", others.front(),
                     others.size() > 1 ? fmt::format(" and {} more", others.size() - 1) : "",
                     others.size() > 1 ? "are no files" : "is no file"));
  }
  return files;
}

PieceReader::PieceReader(const PositionFile& file, Range piece)
    : file_(file), bytes_(file, piece.begin), decoder_(file.spec().decoder(bytes_, piece.end)) {}

const Record* PieceReader::next() {
  try {
    return decoder_->next(record_) ? &record_ : nullptr;
  } catch (const Error& error) {
    fail_at(file_, decoder_->place, error);
  }
}

const Record* FileReader::next() {
  if (records_++ % 4096 == 0) throw_if_cancelled(context_);
  for (;; piece_.emplace(file_, file_.pieces[pieces_begun_++])) {
    if (const Record* record = piece_ ? piece_->next() : nullptr) return record;
    piece_.reset();
    if (pieces_begun_ == file_.pieces.size()) return nullptr;
  }
}

}  // namespace gradfold::chess

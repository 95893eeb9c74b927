#include "chess/files.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "chess/recognition.h"
#include "core/fail.h"
#include "core/file_bytes.h"
#include "core/text.h"

namespace gradfold::chess {
namespace {

template <size_t kBytes, Record (*kDecode)(std::string_view)>
class FixedDecoder : public Decoder {
 public:
  using Decoder::Decoder;
  static std::unique_ptr<Decoder> make(ByteWindow& bytes, uint64_t end) {
    return std::make_unique<FixedDecoder>(bytes, end);
  }

  bool next(Record& record) override {
    place = bytes_.offset();
    if (place >= end_) return false;
    const std::string_view bytes = bytes_.peek(kBytes);
    if (bytes.size() < kBytes) fail("the file ends within a record of {} bytes", kBytes);
    record = kDecode(bytes);
    bytes_.skip(kBytes);
    return true;
  }
};

struct FormatSpec {
  std::string_view name;
  std::string_view suffixes;
  size_t record_bytes;  // 0 where they vary
  bool is_text;
  MakeDecoder decoder;
  void (*encode)(const Record&, std::string&);  // null for .binpack, whose records form chains
};

// The entries are in the order of the enum Format.
constexpr std::array kFormats{
    FormatSpec{"binpack", ".binpack", 0, false, binpack_decoder, nullptr},
    FormatSpec{"bin", ".bin", kPackedBytes, false, FixedDecoder<kPackedBytes, decode_packed>::make,
               encode_packed},
    FormatSpec{"plain", ".plain", 0, true, plain_decoder, encode_plain},
    FormatSpec{"bullet", ".bullet .bf", kBulletBytes, false,
               FixedDecoder<kBulletBytes, decode_bullet>::make, encode_bullet},
    FormatSpec{"bullet-text", ".txt", 0, true, bullet_text_decoder, encode_bullet_text},
    FormatSpec{"fen", ".fen .fens", 0, true, fen_decoder, encode_fen},
};

const FormatSpec& spec_of(Format format) { return kFormats[static_cast<size_t>(format)]; }

void refuse_unreadable(const std::string& path, std::string_view start) {
  if (const std::optional<FileKind> kind = identify_unreadable(start))
    fail("{} is {}", path, describe_mismatch(*kind, Content::kPositions));
}

// Names a place for an error. The lines of a text file that is not a pipe are counted only now.
std::string where(const PositionFile& file, uint64_t offset, size_t lines_taken) {
  if (!spec_of(file.format).is_text) return fmt::format("{}, byte {}", file.path, offset);
  if (file.is_pipe()) return fmt::format("{}, line {} (byte {})", file.path, lines_taken, offset);
  size_t line = 1;
  ByteWindow bytes(file.path, 0);
  for (std::string_view part = " "; !part.empty(); bytes.skip(part.size())) {
    part = bytes.peek(std::min<uint64_t>(offset - bytes.offset(), 65536));
    line += std::count(part.begin(), part.end(), '\n');
  }
  return fmt::format("{}, line {} (byte {})", file.path, line, offset);
}

[[noreturn]] void fail_at(const PositionFile& file, uint64_t offset, const Error& error,
                          size_t lines_taken = 0) {
  if (error.kind() != Error::Kind::kData) throw error;
  fail("{}: {}; {}", where(file, offset, lines_taken), error.what(),
       spec_of(file.format).is_text
           ? "mend or remove the record"
           : fmt::format("the file is damaged or is not in the format {}, so get a new copy",
                         format_name(file.format)));
}

std::vector<Range> find_chunks(const PositionFile& file, size_t size) {
  std::vector<Range> chunks;
  std::ifstream stream(file.path, std::ios::binary);
  for (size_t at = 0; at < size; at = chunks.back().end) {
    std::array<char, kChunkHeaderBytes> header{};
    stream.seekg(static_cast<std::streamoff>(at)).read(header.data(), header.size());
    try {
      const size_t length = chunk_length({header.data(), static_cast<size_t>(stream.gcount())});
      if (at + header.size() + length > size)
        fail("the file ends at byte {}, within a chunk of {} bytes", size, length);
      chunks.push_back({at + header.size(), at + header.size() + length});
    } catch (const Error& error) {
      fail_at(file, at, error);
    }
  }
  return chunks;
}

}  // namespace

std::string_view format_name(Format format) { return spec_of(format).name; }

Format format_named(const std::string& name) {
  std::vector<std::string> names;
  for (const FormatSpec& spec : kFormats) {
    if (spec.name == name) return static_cast<Format>(names.size());
    names.emplace_back(spec.name);
  }
  fail_usage("unknown format {}; {}", quote(name), suggest(name, names));
}

std::optional<Format> format_of_suffix(std::string_view path) {
  for (size_t index = 0; index < kFormats.size(); ++index) {
    for (const std::string& suffix : split(kFormats[index].suffixes, ' ')) {
      if (path.ends_with(suffix)) return static_cast<Format>(index);
    }
  }
  return std::nullopt;
}

std::optional<Format> detect_format(const std::string& path) {
  const std::string start = peek_file(path, kBytesThatTellKinds);
  if (const std::optional<Format> format = recognise_format(start)) return format;
  if (const auto kind = identify_unreadable(start); kind && kind->content != Content::kPositions)
    return std::nullopt;
  return path.ends_with(".txt") ? std::nullopt : format_of_suffix(path);
}

PositionFile::PositionFile(std::string file_path, size_t piece_bytes)
    : path(std::move(file_path)), format(detect_format(path).value_or(Format::kFens)) {
  std::error_code problem;
  if (std::filesystem::is_other(path, problem) && spec_of(format).is_text) {
    pieces.push_back({0, SIZE_MAX});
    return;
  }
  const size_t size = std::filesystem::file_size(path, problem);
  if (problem) fail_file("cannot read {}: {}", path, problem.message());
  const std::string start = peek_file(path, kBytesThatTellKinds);
  refuse_unreadable(path, start);
  if (format == Format::kFens && start.find('\0') < 256)
    fail("{} is in no known format of positions; if it is one, name it .binpack, .bin or .bullet",
         path);
  if (format == Format::kBinpack) {
    pieces = find_chunks(*this, size);
    return;
  }
  const size_t step = round_up(piece_bytes, std::max<size_t>(spec_of(format).record_bytes, 1));
  for (size_t piece = 0; piece < ceil_div(size, step); ++piece)
    pieces.push_back(slice_of(size, step, piece));
}

PieceReader::PieceReader(const PositionFile& file, Range piece)
    : file_(file),
      bytes_(file.path, piece.begin),
      decoder_(spec_of(file.format).decoder(bytes_, piece.end)) {
  if (!file.is_pipe()) return;
  const std::string_view start = bytes_.peek(kBytesThatTellKinds);
  refuse_unreadable(file.path, start);
  if (const auto format = recognise_format(start); format && !spec_of(*format).is_text)
    fail("{} holds the format {}, which is read from a file, not a pipe", file.path,
         format_name(*format));
}

const Record* PieceReader::next() {
  try {
    return decoder_->next(record_) ? &record_ : nullptr;
  } catch (const Error& error) {
    fail_at(file_, decoder_->place, error, bytes_.lines_taken());
  }
}

PositionWriter::PositionWriter(const std::string& path, Format format)
    : file_(path),
      format_(format),
      encoder_(format == Format::kBinpack ? binpack_encoder() : nullptr) {}

void PositionWriter::add(const Record& record) {
  ++records_;
  try {
    encoder_ ? encoder_->add(record, pending_) : spec_of(format_).encode(record, pending_);
  } catch (const Error& error) {
    fail("position {} does not fit the format {}: {}; use plain", records_, format_name(format_),
         error.what());
  }
  if (pending_.size() < 65536) return;
  file_.write(pending_);
  pending_.clear();
}

void PositionWriter::commit() {
  if (encoder_) encoder_->finish(pending_);
  file_.write(pending_);
  file_.commit();
}

}  // namespace gradfold::chess

#include "core/compression.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>
#include <span>

#include "core/fail.h"

namespace gradfold {
namespace {

constexpr std::string_view kGzipMark = "\x1f\x8b";
constexpr size_t kStep = size_t{1} << 20;
// Real tables shrink 3 to 50 times. Data that grows much more is made to exhaust memory.
constexpr size_t kUncheckedBytes = size_t{256} << 20;
constexpr size_t kMostGrowth = 400;

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest(bytes) {
    if (!bytes.starts_with(kGzipMark)) zstd_ = ZSTD_createDCtx();
    const bool ready = bytes.starts_with(kGzipMark) ? inflateInit2(&gzip_, 16 + MAX_WBITS) == Z_OK
                                                    : zstd_ != nullptr;
    if (!ready) throw std::bad_alloc();
    if (zstd_ != nullptr) ZSTD_DCtx_setParameter(zstd_, ZSTD_d_windowLogMax, 31);  // for --long
  }
  ~Decoder() {
    ZSTD_freeDCtx(zstd_);
    inflateEnd(&gzip_);
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  // Fills `out` unless the data ends or is damaged, and returns the number of bytes written.
  size_t fill(std::span<char> out) {
    size_t written = 0;
    while (written < out.size() && !is_whole() && !damaged) {
      const size_t unread = rest.size();
      const size_t made =
          zstd_ != nullptr ? step_zstd(out.subspan(written)) : step_gzip(out.subspan(written));
      damaged = damaged || (made == 0 && rest.size() == unread && !is_whole());
      written += made;
    }
    return written;
  }

  bool is_whole() const { return between_members_ && rest.empty(); }

  std::string_view rest;
  bool damaged = false;

 private:
  size_t step_zstd(std::span<char> out) {
    ZSTD_inBuffer from{rest.data(), rest.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    const size_t status = ZSTD_decompressStream(zstd_, &to, &from);
    damaged = ZSTD_isError(status) != 0;
    between_members_ = status == 0;
    rest.remove_prefix(from.pos);
    return to.pos;
  }

  size_t step_gzip(std::span<char> out) {
    const size_t offered = std::min(rest.size(), kStep);
    gzip_.next_in = reinterpret_cast<const Bytef*>(rest.data());
    gzip_.avail_in = static_cast<uInt>(offered);
    gzip_.next_out = reinterpret_cast<Bytef*>(out.data());
    gzip_.avail_out = static_cast<uInt>(out.size());
    const int status = inflate(&gzip_, Z_NO_FLUSH);
    rest.remove_prefix(offered - gzip_.avail_in);
    between_members_ = status == Z_STREAM_END;
    damaged = status != Z_OK && !between_members_;
    const size_t made = out.size() - gzip_.avail_out;
    if (between_members_) {
      rest.remove_prefix(std::min(rest.find_first_not_of('\0'), rest.size()));  // a tape's padding
      inflateReset(&gzip_);
    }
    return made;
  }

  z_stream gzip_{};
  ZSTD_DCtx* zstd_ = nullptr;
  bool between_members_ = false;
};

}  // namespace

bool is_compressed(std::string_view bytes) {
  // The last test is for the 16 marks of a skippable frame, which parallel zstd writes first.
  return bytes.starts_with(kGzipMark) || bytes.starts_with("\x28\xb5\x2f\xfd") ||
         (bytes.size() >= 4 && (bytes[0] & 0xf0) == 0x50 && bytes.substr(1, 3) == "\x2a\x4d\x18");
}

void decompress(const std::string& path, std::string_view bytes,
                const std::function<void(std::string_view, size_t)>& take) {
  if (ZSTD_getDictID_fromFrame(bytes.data(), bytes.size()) != 0)
    fail("{} is compressed with a zstd dictionary; decompress it first, with zstd -d -D", path);
  Decoder decoder(bytes);
  std::string out(std::min(16 * bytes.size(), kStep), '\0');
  for (size_t made = 0; !decoder.is_whole();) {
    const size_t count = decoder.fill(out);
    const size_t read = bytes.size() - decoder.rest.size();
    made += count;
    if (made > kUncheckedBytes && made / kMostGrowth > read) {
      fail(
          "{} grows to over {} times its size as it is decompressed, which is the limit; if it is "
          "real data, decompress it first",
          path, kMostGrowth);
    }
    if (decoder.damaged) {
      fail("{}: the {} data is damaged or cut short; get a new copy", path,
           bytes.starts_with(kGzipMark) ? "gzip" : "zstd");
    }
    take(std::string_view(out).substr(0, count), read);
  }
}

std::string decompress_start(std::string_view bytes, size_t count) {
  std::string out(count, '\0');
  out.resize(Decoder(bytes).fill(out));
  return out;
}

}  // namespace gradfold

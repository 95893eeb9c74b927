#include "io/images/pictures.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <csetjmp>
#include <cstdio>
#include <cstring>

// These need <cstdio> before them.
#include <jpeglib.h>
#include <png.h>
// This needs <jpeglib.h> before it.
#include <jerror.h>

#include "chess/recognition.h"
#include "core/fail.h"

namespace gradfold {
namespace {

constexpr size_t kMostPixels = size_t{1} << 24;

void make_room(Picture& picture, Shape shape) {
  if (shape.pixels() > kMostPixels)
    fail("it is {} × {} pixels, and the limit is 2^24; scale it down", shape.width, shape.height);
  picture = {shape, std::vector<uint8_t>(shape.size())};
}

// Keeps only the first `channels` of each pixel.
void keep_channels(Picture& picture, size_t channels) {
  for (size_t pixel = 0; pixel < picture.shape.pixels(); ++pixel) {
    for (size_t k = 0; k < channels; ++k)
      picture.values[pixel * channels + k] = picture.values[pixel * picture.shape.channels + k];
  }
  picture.shape.channels = channels;
  picture.values.resize(picture.shape.size());
  picture.values.shrink_to_fit();
}

// Alpha is the last channel. A drawing in one ink on a clear sheet has the same colour everywhere,
// so it is laid on white, or on black if the ink is light.
void drop_alpha(Picture& picture) {
  const size_t colours = picture.shape.channels - 1;
  std::vector<uint8_t>& values = picture.values;
  bool has_one_ink = true;
  bool alpha_varies = false;
  for (size_t at = 0; at < values.size() && has_one_ink; at += colours + 1) {
    has_one_ink = std::memcmp(&values[at], values.data(), colours) == 0;
    alpha_varies = alpha_varies || values[at + colours] != values[colours];
  }
  const int sheet = *std::min_element(values.data(), &values[colours]) < 128 ? 255 : 0;
  for (size_t at = 0; at < values.size() && has_one_ink && alpha_varies; at += colours + 1) {
    const int alpha = values[at + colours];
    for (size_t i = at; i < at + colours; ++i)
      values[i] = static_cast<uint8_t>((values[i] * alpha + sheet * (255 - alpha) + 127) / 255);
  }
  keep_channels(picture, colours);
}

// JPEG stores each ink as 255 less its amount.
void inks_to_rgb(Picture& picture) {
  std::vector<uint8_t>& values = picture.values;
  for (size_t at = 0; at < values.size(); at += 4) {
    for (size_t i = at; i < at + 3; ++i)
      values[i] = static_cast<uint8_t>((values[i] * values[at + 3] + 127) / 255);
  }
  keep_channels(picture, 3);
}

// Errors in libpng leave by a long jump, so nothing with a destructor may be made after a setjmp.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      : rest_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up,
                                    [](png_structp, const char*) {})),
        info_(png_create_info_struct(png_)) {}
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;

  Picture read() {
    if (info_ == nullptr) throw std::bad_alloc();
    Picture picture;
    read_pixels(picture);
    read_last_chunks();
    if (picture.shape.channels % 2 == 0) drop_alpha(picture);
    if (has_palette_ && is_grey(picture.values)) keep_channels(picture, 1);
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(png_, info_, &size, &exif);
    return turn_upright(std::move(picture), {reinterpret_cast<const char*>(exif), size});
  }

 private:
  void read_pixels(Picture& picture) {
    if (setjmp(png_jmpbuf(png_)) != 0) fail("it is a damaged PNG ({})", message_.data());
    png_set_read_fn(png_, this, [](png_structp png, png_bytep out, size_t count) {
      std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
      if (rest.size() < count) png_error(png, "it is cut short");
      rest.remove_prefix(rest.copy(reinterpret_cast<char*>(out), count));
    });
    png_read_info(png_, info_);
    has_palette_ = png_get_color_type(png_, info_) == PNG_COLOR_TYPE_PALETTE;
    png_set_expand(png_);
    png_set_scale_16(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    make_room(picture, {png_get_image_height(png_, info_), png_get_image_width(png_, info_),
                        png_get_channels(png_, info_)});
    const size_t line = picture.shape.width * picture.shape.channels;
    for (int pass = 0; pass < passes; ++pass) {
      for (size_t y = 0; y < picture.shape.height; ++y)
        png_read_row(png_, &picture.values[y * line], nullptr);
    }
  }

  // EXIF may follow the pixels. They are whole by now, so damage here does not matter.
  void read_last_chunks() {
    if (setjmp(png_jmpbuf(png_)) == 0) png_read_end(png_, info_);
  }

  [[noreturn]] static void give_up(png_structp png, const char* message) {
    auto& kept = static_cast<PngReader*>(png_get_error_ptr(png))->message_;
    std::snprintf(kept.data(), kept.size(), "%s", message);
    png_longjmp(png, 1);
  }

  std::string_view rest_;
  std::array<char, 128> message_{};
  png_structp png_;
  png_infop info_;
  bool has_palette_ = false;
};

// Errors in libjpeg also leave by a long jump, so the same rule holds as for PngReader.
class JpegReader {
 public:
  JpegReader() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = give_up;
    errors_.emit_message = [](j_common_ptr jpeg, int level) {
      if (level < 0 && static_cast<JpegReader*>(jpeg->client_data)->is_damaged()) give_up(jpeg);
    };
  }
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;

  Picture read(std::string_view bytes) {
    Picture picture;
    read_pixels(bytes, picture);
    if (picture.shape.channels == 4) inks_to_rgb(picture);
    constexpr std::string_view kExifMark("Exif\0\0", 6);
    for (jpeg_saved_marker_ptr saved = jpeg_.marker_list; saved != nullptr; saved = saved->next) {
      const std::string_view segment(reinterpret_cast<const char*>(saved->data),
                                     saved->data_length);
      if (segment.starts_with(kExifMark))
        return turn_upright(std::move(picture), segment.substr(kExifMark.size()));
    }
    return picture;
  }

 private:
  void read_pixels(std::string_view bytes, Picture& picture) {
    if (setjmp(exit_) != 0) fail("it is a damaged or unusual JPEG ({})", message_.data());
    jpeg_create_decompress(&jpeg_);
    jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&jpeg_, TRUE);
    const size_t channels = jpeg_.num_components == 1 ? 1 : jpeg_.num_components == 4 ? 4 : 3;
    jpeg_.out_color_space = channels == 1 ? JCS_GRAYSCALE : channels == 4 ? JCS_CMYK : JCS_RGB;
    make_room(picture, {jpeg_.image_height, jpeg_.image_width, channels});
    jpeg_start_decompress(&jpeg_);
    while (jpeg_.output_scanline < jpeg_.output_height) {
      JSAMPROW line =
          &picture.values[jpeg_.output_scanline * picture.shape.width * picture.shape.channels];
      jpeg_read_scanlines(&jpeg_, &line, 1);
    }
  }

  // Whether the latest warning is of lost pixels, which libjpeg would paint over in grey, rather
  // than of a writer's quirk.
  bool is_damaged() const {
    switch (errors_.msg_code) {
      case JWRN_EXTRANEOUS_DATA:
      case JWRN_JFIF_MAJOR:
      case JWRN_ADOBE_XFORM:
      case JWRN_NOT_SEQUENTIAL:
        return false;
      case JWRN_JPEG_EOF:
        // A lone Huffman scan gives a warning of its own if more than the end mark is missing.
        return jpeg_.progressive_mode != 0 || jpeg_.arith_code != 0 ||
               jpeg_.comps_in_scan != jpeg_.num_components;
      default:
        return true;
    }
  }

  [[noreturn]] static void give_up(j_common_ptr jpeg) {
    auto* reader = static_cast<JpegReader*>(jpeg->client_data);
    jpeg->err->format_message(jpeg, reader->message_.data());
    std::longjmp(reader->exit_, 1);
  }

  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf exit_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
};

}  // namespace

bool is_grey(std::span<const uint8_t> rgb) {
  for (size_t at = 0; at < rgb.size(); at += 3) {
    if (rgb[at] != rgb[at + 1] || rgb[at] != rgb[at + 2]) return false;
  }
  return true;
}

Picture decode_picture(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG")) {
    if (bytes.substr(0, 16).ends_with("CgBI"))
      fail("it is Apple's own variant of PNG, from an app's bundle; convert it to standard PNG");
    return PngReader(bytes).read();
  }
  if (bytes.starts_with("\xff\xd8")) return JpegReader().read(bytes);
  const std::optional<FileKind> kind = chess::identify_any(bytes);
  fail("it is {}", kind ? describe_mismatch(*kind, Content::kPicture) : "neither PNG nor JPEG");
}

Picture picture_of(Shape shape, const float* planes) {
  if (shape.channels != 3) shape.channels = 1;
  Picture picture{shape, std::vector<uint8_t>(shape.size())};
  for (size_t i = 0; i < shape.size(); ++i) {
    const float value = planes[i % shape.channels * shape.pixels() + i / shape.channels];
    picture.values[i] =
        static_cast<uint8_t>(std::lround(value > 0 ? std::min(value, 1.0F) * 255 : 0));
  }
  return picture;
}

std::string encode_png(const Picture& picture) {
  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  png.width = static_cast<png_uint_32>(picture.shape.width);
  png.height = static_cast<png_uint_32>(picture.shape.height);
  png.format = picture.shape.channels == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&png, bytes.data(), &size, 0, picture.values.data(), 0, nullptr) ==
      0)
    fail("cannot make a PNG ({})", png.message);
  bytes.resize(size);
  return bytes;
}

}  // namespace gradfold

#include "io/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <utility>

#include "chess/recognition.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"
#include "io/csv/csv_scanner.h"

namespace gradfold {
namespace {

constexpr size_t kNowhere = std::string::npos;

[[noreturn]] void refuse(const TextFile& file, std::string_view text_before) {
  fail("{}: the text is not {}; name its encoding with --encoding",
       CsvText{file.path, text_before, {}}.where(text_before.size()), file.encoding);
}

void convert(TextFile& file) {
  iconv_t opened = iconv_open("UTF-8", file.encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1)
    fail_usage("the encoding {} is unknown; iconv --list names those that are known",
               quote(file.encoding));
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text;
  char* from = const_cast<char*>(file.text.view.data());  // iconv only reads it
  for (size_t unread = file.text.view.size(); unread > 0;) {
    const size_t held = text.size();
    size_t room = unread + 64;
    text.resize(held + room);
    char* to = &text[held];
    const bool failed = iconv(opened, &from, &unread, &to, &room) == kNowhere && errno != E2BIG;
    text.resize(text.size() - room);
    if (failed) refuse(file, text);
  }
  file.text = FileBytes(std::move(text));
}

size_t find_invalid_utf8(const Context& context, const FileBytes& text) {
  constexpr size_t kSliceBytes = size_t{1} << 22;
  const std::string_view view = text.view;
  const auto character_start = [&](size_t at) {
    for (int back = 0; back < 3 && at > 0 && at < view.size() && (view[at] & 0xc0) == 0x80; ++back)
      --at;
    return at;
  };
  std::vector<size_t> found(ceil_div(view.size(), kSliceBytes) + 1, kNowhere);
  for_each_slice(context, view.size(), kSliceBytes, [&](Range bytes, size_t) {
    const size_t first = character_start(bytes.begin);
    const std::string_view slice = view.substr(first, character_start(bytes.end) - first);
    if (const size_t at = gradfold::find_invalid_utf8(slice); at != kNowhere)
      found[bytes.begin / kSliceBytes] = first + at;
    if (text.is_mapped) release_pages(slice);
  });
  return std::ranges::min(found);
}

// Without a mark, UTF-16 shows in the zero bytes of its first two characters.
std::string marked_encoding(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xef\xbb\xbf")) return "UTF-8";
  if (bytes.starts_with("\xff\xfe")) return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff")) return "UTF-16BE";
  if (bytes.size() < 4 || bytes.size() % 2 != 0) return "";
  const auto is_letter = [&](size_t at) { return bytes[at] != 0 && bytes[at ^ 1] == 0; };
  return is_letter(0) && is_letter(2) ? "UTF-16LE" : is_letter(1) && is_letter(3) ? "UTF-16BE" : "";
}

}  // namespace

TextFile decode_text(const Context& context, std::string path, FileBytes bytes,
                     std::string encoding, const std::string& usual) {
  const bool is_wide_text =
      bytes.view.starts_with("\xff\xfe") || bytes.view.starts_with("\xfe\xff");
  if (const auto kind = chess::identify_any(bytes.view); kind && !is_wide_text)
    fail("{} is {}", path, describe_mismatch(*kind, Content::kTable));
  if (lower_case(encoding) == "latin-1") encoding = "ISO-8859-1";  // as Python spells these two
  if (lower_case(encoding) == "utf-8-sig") encoding = "UTF-8";
  if (encoding.empty()) encoding = marked_encoding(bytes.view);
  TextFile file{std::move(path), std::move(bytes)};
  if (!encoding.empty() && encoding != file.encoding) {
    file.encoding = encoding;
    convert(file);
  }
  if (const size_t zero = file.text.view.substr(0, 4096).find('\0'); zero != kNowhere) {
    fail(
        "{}: there is a zero byte, so this is not CSV or TSV text or LibSVM; save it as one, or "
        "set --encoding",
        CsvText{file.path, file.text.view, {}}.where(zero));
  }
  if (const size_t invalid = find_invalid_utf8(context, file.text); invalid != kNowhere) {
    if (encoding.empty() && !usual.empty())
      return decode_text(context, std::move(file.path), std::move(file.text), usual);
    // After a valid character of several bytes, it is damaged UTF-8 or a mixture.
    const auto is_wide = [](char byte) { return (byte & 0x80) != 0; };
    if (!encoding.empty() || std::ranges::any_of(file.text.view.substr(0, invalid), is_wide))
      refuse(file, file.text.view.substr(0, invalid));
    const std::string place = CsvText{file.path, file.text.view, {}}.where(invalid);
    file.encoding = "Windows-1252";
    convert(file);
    note(context,
         place + ": the text is not UTF-8, so it is read as Windows-1252 (--encoding overrides)");
  }
  if (file.text.view.starts_with("\xef\xbb\xbf")) file.text.view.remove_prefix(3);
  return file;
}

}  // namespace gradfold

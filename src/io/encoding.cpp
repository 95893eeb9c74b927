// ICU recognises Unicode. The converter is iconv, because ICU lacks half of the names that users
// may give, and takes others, such as cp949, for different code pages.
#include "io/encoding.h"

#include <iconv.h>
#include <unicode/ucsdet.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "chess/recognition.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "core/platform/files.h"
#include "core/text.h"
#include "core/unicode.h"
#include "io/csv/csv_scanner.h"

namespace gradfold {
namespace {

constexpr size_t kNowhere = std::string::npos;
constexpr const char* kDefaultCodePage = "Windows-1252";

// As find_invalid_utf8, on all threads, and without keeping a mapped file in memory.
size_t find_damage(const Context& context, const FileBytes& bytes) {
  constexpr size_t kSliceBytes = size_t{1} << 22;
  const std::string_view text = bytes.view;
  const auto between_characters = [&](size_t at) {
    if (at < text.size()) U8_TRUNCATE_IF_INCOMPLETE(text, size_t{0}, at);
    return at;
  };
  std::vector<size_t> found(ceil_div(text.size(), kSliceBytes) + 1, kNowhere);
  for_each_slice(context, text.size(), kSliceBytes, [&](Range range, size_t) {
    const size_t first = between_characters(range.begin);
    const std::string_view slice = text.substr(first, between_characters(range.end) - first);
    if (const size_t at = find_invalid_utf8(slice); at != kNowhere)
      found[range.begin / kSliceBytes] = first + at;
    // Looking back for a character's start maps up to a huge page of the last slice again.
    const size_t last_slice = range.begin - std::min(range.begin, kSliceBytes);
    if (bytes.is_mapped) release_pages(text.substr(last_slice, range.end - last_slice));
  });
  return std::ranges::min(found);
}

// ICU's detector is not asked for a code page: it judges those by the letter frequencies of prose,
// and would misread a table. `damage` is where the bytes stop being UTF-8.
std::string unmarked_encoding(std::string_view bytes, size_t damage, const std::string& code_page) {
  constexpr int kChance = 20;  // the confidence in UTF-16 that one stray zero byte gives
  std::string start(bytes.substr(0, 64));
  std::ranges::replace(start, '\t', ' ');  // The detector does not count tabs as text.
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), start.data(), static_cast<int32_t>(start.size()), &status);
  int32_t count = 0;
  const UCharsetMatch** matches = ucsdet_detectAll(detector.getAlias(), &count, &status);
  for (const UCharsetMatch* match : std::span(matches, count)) {
    std::string name = ucsdet_getName(match, &status);
    if (name.starts_with("UTF-16") && ucsdet_getConfidence(match, &status) > kChance) return name;
  }
  if (damage == kNowhere) return "UTF-8";
  if (!code_page.empty()) return code_page;
  // The default does not cover UTF-8 that is damaged, or mixed with other text.
  return is_ascii(bytes.substr(0, damage)) ? kDefaultCodePage : "UTF-8";
}

// Where the bytes stop being of their encoding, the text ends with a byte that is not UTF-8.
std::string to_utf8(std::string_view bytes, std::string encoding) {
  if (lower_case(encoding) == "latin-1") encoding = "ISO-8859-1";  // as Python spells these two
  if (lower_case(encoding) == "utf-8-sig") encoding = "UTF-8";
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1)
    fail_usage("the encoding {} is unknown; iconv --list names those that are known",
               quote(encoding));
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text;
  text.reserve(bytes.size());
  std::array<char, 1 << 16> buffer;
  char* from = const_cast<char*>(bytes.data());  // iconv only reads it
  for (size_t unread = bytes.size(); from != nullptr;) {
    if (unread == 0) from = nullptr;  // asks for a last letter that was waiting for its accent
    char* to = buffer.data();
    size_t room = buffer.size();
    const bool failed = iconv(opened, &from, &unread, &to, &room) == kNowhere && errno != E2BIG;
    text.append(buffer.data(), to);
    if (failed) return std::move(text) + '\xff';
  }
  return text;
}

}  // namespace

TextFile decode_text(const Context& context, std::string path, FileBytes bytes,
                     std::string encoding, const std::string& code_page) {
  const std::string_view mark = marked_encoding(bytes.view);
  if (const auto kind = chess::identify_any(bytes.view); kind && (mark.empty() || mark == "UTF-8"))
    fail("{} is {}", path, describe_mismatch(*kind, Content::kTable));
  const size_t end_of_utf8 = find_damage(context, bytes);
  const bool is_named = !encoding.empty();
  if (!is_named)
    encoding = mark.empty() ? unmarked_encoding(bytes.view, end_of_utf8, code_page) : mark;
  if (encoding != "UTF-8") bytes = FileBytes(to_utf8(bytes.view, encoding));
  const size_t damage = encoding != "UTF-8" ? find_damage(context, bytes) : end_of_utf8;

  const auto where = [&](size_t at) { return CsvText{path, bytes.view, {}}.where(at); };
  if (const size_t zero = bytes.view.substr(0, 4096).find('\0'); zero != kNowhere) {
    fail(
        "{}: there is a zero byte, so this is not CSV or TSV text or LibSVM; save it as one, or "
        "set --encoding",
        where(zero));
  }
  if (damage != kNowhere)
    fail("{}: the text is not {}; name its encoding with --encoding", where(damage), encoding);
  if (!is_named && encoding == kDefaultCodePage) {
    note(context,
         fmt::format("{}: the text is not UTF-8, so it is read as {} (--encoding overrides)",
                     where(end_of_utf8), encoding));
  }
  bytes.view = without_byte_order_mark(bytes.view);
  return {std::move(path), std::move(bytes), std::move(encoding)};
}

}  // namespace gradfold

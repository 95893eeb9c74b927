#include "core/unicode.h"

#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "core/fail.h"
#include "core/text.h"

namespace gradfold {
namespace {

icu::UnicodeString in_form(const icu::Normalizer2* (*form)(UErrorCode&),
                           const icu::UnicodeString& text) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normalizer = form(status);
  if (normalizer == nullptr) fail("ICU cannot load its data: {}", u_errorName(status));
  return normalizer->normalize(text, status);
}

}  // namespace

bool is_ascii(std::string_view text) {
  return std::accumulate(text.begin(), text.end(), uint8_t{0}, std::bit_or<uint8_t>()) < 0x80;
}

int32_t next_character(std::string_view text, size_t& at) {
  UChar32 character = 0;
  U8_NEXT(text, at, text.size(), character);
  return character;
}

size_t find_invalid_utf8(std::string_view text) {
  constexpr size_t kBlock = 64;  // Most of a table is ASCII, which passes a block at a time.
  for (size_t at = 0; at < text.size();) {
    while (at + kBlock <= text.size() && is_ascii({&text[at], kBlock})) at += kBlock;
    at = std::find_if(text.begin() + at, text.end(), [](char c) { return !U8_IS_SINGLE(c); }) -
         text.begin();
    while (at < text.size() && !U8_IS_SINGLE(text[at])) {
      if (const size_t start = at; next_character(text, at) < 0) return start;
    }
  }
  return std::string_view::npos;
}

std::string_view marked_encoding(std::string_view bytes) {
  const icu::StringPiece start = bytes.substr(0, 8);
  UErrorCode status = U_ZERO_ERROR;
  const char* name = ucnv_detectUnicodeSignature(start.data(), start.size(), nullptr, &status);
  return name != nullptr ? name : "";
}

std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(marked_encoding(text) == "UTF-8" ? U8_LENGTH(0xfeff) : 0);
}

std::string composed(std::string_view text) {
  if (is_ascii(text) || !is_utf8(text)) return std::string(text);
  std::string form;
  in_form(icu::Normalizer2::getNFCInstance, icu::UnicodeString::fromUTF8(text)).toUTF8String(form);
  return form;
}

std::string folded(std::string_view text) {
  if (is_ascii(text) || !is_utf8(text)) return lower_case(text);
  icu::UnicodeString letters =
      in_form(icu::Normalizer2::getNFKDInstance, icu::UnicodeString::fromUTF8(text));
  std::string form;
  in_form(icu::Normalizer2::getNFKCInstance, letters.foldCase()).toUTF8String(form);
  return form;
}

std::vector<std::string> other_forms(std::string_view text) {
  const icu::UnicodeString letters = icu::UnicodeString::fromUTF8(composed(text));
  std::array<icu::UnicodeString, 5> forms;
  bool in_word = false;
  for (int32_t at = 0; at < letters.length(); at = letters.moveIndex32(at, 1)) {
    const UChar32 letter = letters.char32At(at);
    const std::array is_capital{false, true, at == 0, !in_word};
    for (size_t form = 0; form < is_capital.size(); ++form)
      forms[form].append(is_capital[form] ? u_toupper(letter) : u_tolower(letter));
    in_word = u_isalpha(letter) != 0;
  }
  forms.back() = in_form(icu::Normalizer2::getNFDInstance, letters);
  std::vector<std::string> texts(forms.size());
  for (size_t form = 0; form < forms.size(); ++form) forms[form].toUTF8String(texts[form]);
  return texts;
}

}  // namespace gradfold

// UTF-8 text, through ICU.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gradfold {

bool is_ascii(std::string_view text);

// The code point that starts at byte `at`, which moves past it. Negative if it is not UTF-8.
int32_t next_character(std::string_view text, size_t& at);

// The offset of the first byte that is not valid UTF-8, or npos.
size_t find_invalid_utf8(std::string_view text);
inline bool is_utf8(std::string_view text) { return find_invalid_utf8(text) == text.npos; }

// What a byte-order mark at the start announces, such as "UTF-16LE". Empty if there is none.
std::string_view marked_encoding(std::string_view bytes);
std::string_view without_byte_order_mark(std::string_view text);

// Normal form C, which is the same whether an accent is part of its letter or follows it. Here and
// below, bytes that are not UTF-8 stay as they are.
std::string composed(std::string_view text);

// Also the same in any case, and for variants such as a full-width letter or a no-break space.
std::string folded(std::string_view text);

// The usual other ways to write a text: in small letters, in capitals, with a capital first, with
// one for each word, and with its accents apart from their letters.
std::vector<std::string> other_forms(std::string_view text);

}  // namespace gradfold

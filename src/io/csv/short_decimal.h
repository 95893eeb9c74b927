// Reads the commonest numbers eight digits at a time, with no branch on their length.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace gradfold {

inline constexpr size_t kShortDecimalReach = 32;  // bytes that may be looked at

struct Digits {
  uint64_t value;
  size_t digits;
};

// Reads up to `most` digits from the start of the text. `most` is 8 or 0.
inline Digits leading_digits(const char* text, size_t most = 8) {
  uint64_t word = 0;
  std::memcpy(&word, text, sizeof word);
  word ^= 0x3030303030303030;
  const uint64_t others = ((word + 0x7676767676767676) | word) & 0x8080808080808080;
  const size_t found = static_cast<size_t>(std::countr_zero(others)) / 8;
  const size_t digits = found < most ? found : most;
  word = word << (32 - 4 * digits) << (32 - 4 * digits);
  word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
  word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
  return {(word * 10000 + (word >> 32)) & 0xffffffff, digits};
}

// Reads a sign, up to 8 digits and any decimals, with at most 15 digits in all. Their integer and
// its power of ten are then exact, so one division rounds rightly. Returns the end, or null.
inline const char* read_short_decimal(const char* text, char mark, double& number) {
  static constexpr std::array<int64_t, 16> kPowers = [] {
    std::array<int64_t, 16> powers{1};
    for (size_t k = 1; k < powers.size(); ++k) powers[k] = 10 * powers[k - 1];
    return powers;
  }();
  const uint64_t negative = *text == '-' ? 1 : 0;
  const Digits whole = leading_digits(text += negative);
  text += whole.digits;
  if (whole.digits == 0) return nullptr;
  number = static_cast<double>(static_cast<int64_t>(whole.value));
  if (*text == mark) {
    const Digits first = leading_digits(text + 1);
    const Digits second = leading_digits(text + 9, first.digits & 8);
    const size_t digits = first.digits + second.digits;
    if (whole.digits + digits >= kPowers.size()) return nullptr;
    const auto all = static_cast<int64_t>((whole.value * kPowers[first.digits] + first.value) *
                                              kPowers[second.digits] +
                                          second.value);
    number = static_cast<double>(all) / static_cast<double>(kPowers[digits]);
    text += 1 + digits;
  }
  number = std::bit_cast<double>(std::bit_cast<uint64_t>(number) | negative << 63);
  return text;
}

}  // namespace gradfold

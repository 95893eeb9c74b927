#include "core/unicode.h"

#include <string>

#include "support/checks.h"

namespace gradfold {
namespace {

TEST(Unicode, FindsInvalidUtf8AtAnyOffset) {
  for (size_t size = 0; size < 300; ++size) {
    const std::string valid = std::string(size, 'a') + "é€😀";
    const std::string rest(size, 'b');
    EXPECT_TRUE(is_utf8(valid + rest));
    for (const char* bad :
         {"\xe9", "\x80", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82"})
      EXPECT_EQ(find_invalid_utf8(std::string(valid).append(bad).append(rest)), valid.size());
  }
}

TEST(Unicode, FormsMakeLikeTextsEqual) {
  EXPECT_EQ(composed("Cafe\u0301 ²"), "Café ²");
  EXPECT_EQ(folded("STRAẞE\u00a0Ｅ\u0301 ㎒"), "strasse é mhz");
  EXPECT_EQ(composed("caf\xe9"), "caf\xe9");
  EXPECT_EQ(folded("caf\xe9"), "caf\xe9");
}

}  // namespace
}  // namespace gradfold

#include "core/fail.h"
#include "io/libsvm/libsvm_reader.h"
#include "support/checks.h"
#include "support/tables.h"

namespace gradfold {
namespace {

using namespace testing;

Table parse(std::string_view text) {
  const Context context(2);
  const TextFile file = decode_text(context, "t.svm", FileBytes(std::string(text)), "");
  return parse_libsvm(context, {&file, 1});
}

TEST(LibSvm, ReadsCommentsQueriesAndAnyOrder) {
  const Table table = parse("# title\r\n+1 qid:7 3:0.5 1:-2e1 # why\r\n\n0\tqid:7\n2 qid:9  0:4");
  EXPECT_EQ(table.names(), (std::vector<std::string>{"label", "qid", "0", "1", "2", "3"}));
  EXPECT_EQ(values_of(table, "label"), (std::vector<double>{1, 0, 2}));
  EXPECT_EQ(values_of(table, "qid"), (std::vector<double>{7, 7, 9}));
  EXPECT_EQ(values_of(table, "1"), (std::vector<double>{-20, 0, 0}));
  EXPECT_EQ(values_of(table, "0"), (std::vector<double>{0, 0, 4}));
}

TEST(LibSvm, LinesSpanThePiecesOfALargeFile) {
  std::string text;
  std::vector<double> numbers;
  while (text.size() < 2'500'000)
    text += fmt::format("{0} 5:{0}\n", numbers.emplace_back(numbers.size()));
  EXPECT_EQ(values_of(parse(text), "5"), numbers);
  EXPECT_FAILS(parse(text + "1 x"), fmt::format("line {} of t.svm", numbers.size() + 1));
}

TEST(LibSvm, BadLinesAreNamed) {
  for (const char* line : {"1 2:", "1 :3", "1 -1:2", "1 7", "a 1:1", "1,2 1:1", "1 2:1 2:1",
                           "1 qid:1 1:1", "1 99999999999:1"})
    EXPECT_FAILS(parse(std::string("1 1:1\n") + line), "line 2 of t.svm");
}

TEST(LibSvm, IsToldFromOtherText) {
  for (const char* text : {"1 1:2", "0\n-1 qid:3", "#c\n1.5\t0:1\t2:3\n"})
    EXPECT_TRUE(looks_like_libsvm(text)) << text;
  for (const char* text :
       {"", "1,2", "a 1:2", "1\n2\n", "1\t09:30\n", "1\t12:30\tx\n", "1 12:30:00"})
    EXPECT_FALSE(looks_like_libsvm(text)) << text;
}

TEST(LibSvm, DamagedTextIsReadOrRefused) {
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::string text = "1 qid:1 1:0.5 3:2\n0 qid:2 2:1 # c\n";
    for (int change = 0; change < 3; ++change)
      text[random() % text.size()] = ": \n#0-9q"[random() % 8];
    try {
      ASSERT_LE(parse(text).rows(), 5);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace gradfold

#include <bit>
#include "core/fail.h"
#include "core/text.h"
#include "support/checks.h"
#include "support/options.h"
#include "support/tables.h"
#include "table/dates.h"
#include "table/spellings.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

Table parse(std::string_view text, const Options& options = {},
            size_t piece_bytes = kCsvPieceBytes) {
  return parse_csv(Context(2), "t.csv", text, options, piece_bytes);
}

// The table with labels in quotes, so that types show too.
std::string reread(std::string_view text, const Options& options = {}) {
  return testing::as_csv(parse(text, options));
}

TEST(Csv, ReadsTheUsualSpellingsAlike) {
  for (const char* text : {
           "a,b\n1.5,x\n,y\n-2,\n",
           "a,b\r\n1.5,x\r\nNA,y\r\n-2,NA",
           "a,b\r1.5,x\rNone,y\r-2,?\r",
           "a\tb\n15e-1\tx\nnan\ty\n-2\t\n",
           "a;b\n+1.5;x\nnull;y\n-2.0;N/A\n",
           "a|b\n1.5|x\n-|y\n-2|\n",
           "\"a\",\"b\"\n\"1.5\",\"x\"\n\"\",\"y\"\n\"-2\",\"\"\n",
           "\n a , b \n\n 1.5,  \"x\" \n  \n , y\n-2, \n\n",
       }) {
    EXPECT_EQ(reread(text), "a,b\n1.5,\"x\"\n,\"y\"\n-2,\n") << text;
  }
}

TEST(Csv, QuotesHoldSeparatorsBreaksAndQuotes) {
  const Table table = parse("\"d, km\",note\n1,\"a,\r\nb\"\n2,\"say \"\"hi\"\"\"\n3,6\" nail\n");
  EXPECT_EQ(table.names(), (std::vector<std::string>{"d, km", "note"}));
  EXPECT_EQ(column_at(table, 1).labels(),
            (std::vector<std::string>{"a,\r\nb", "say \"hi\"", "6\" nail"}));
  EXPECT_EQ(column_at(parse("a,b\n1,\"x\n", {{"quote", "none"}}), 1).labels().front(), "\"x");
}

TEST(Csv, TellsAHeaderFromData) {
  EXPECT_EQ(reread("1,x\n2,y\n"), "0,1\n1,\"x\"\n2,\"y\"\n");
  EXPECT_EQ(reread("ham,hello\nham,there\n"), "0,1\n\"ham\",\"hello\"\n\"ham\",\"there\"\n");
  EXPECT_EQ(reread("price,2020\n1,2\n"), "price,2020\n1,2\n");
  EXPECT_EQ(reread("0,1,2\n5,6,7\n"), "0,1,2\n5,6,7\n");
  EXPECT_EQ(reread(",a\n0,7\n"), "0,a\n0,7\n");
  EXPECT_EQ(reread("7,8\n1,2\n", {{"header", "yes"}}), "7,8\n1,2\n");
  EXPECT_EQ(reread("a\n1\n\n3\n"), "a\n1\n\n3\n");
}

TEST(Csv, TheCutsNeverShow) {
  std::mt19937 random(1);
  const std::vector<std::string> words{"7", "x",  "\"a\nb\"", "\"\"\"\"", "5\" y", " \"p,\r\nq\" ",
                                       "",  "z z"};
  for (int trial = 0; trial < 50; ++trial) {
    std::string text = "n,t,late\n";
    for (int row = 0; row < 60; ++row) {
      text += std::to_string(row) + "," + words[random() % words.size()] + ",";
      text += row < 50 ? "01" : std::string(1, static_cast<char>('a' + row - 50));
      text += random() % 2 == 0 ? "\n" : "\r\n";
    }
    const std::string whole = reread(text);
    ASSERT_NE(whole.find("\"01\""), std::string::npos);
    ASSERT_EQ(testing::as_csv(parse(text, {}, 1 + random() % 90)), whole);
  }
}

TEST(Csv, TheCutsNeverShowAmongCommentsEscapesAndShortRows) {
  std::mt19937 random(2);
  const std::vector<std::array<std::string, 2>> endings{{"\n", ",\n"},
                                                        {",x\n# so,\"then\n", ",x\n"},
                                                        {",\"a\\\"\n# b\"\n", ",\"a\"\"\n# b\"\n"},
                                                        {",\"\\\\\"\n", ",\\\n"},
                                                        {",c\\,\\\"d\n", ",\"c,\"\"d\"\n"}};
  for (int trial = 0; trial < 50; ++trial) {
    std::string text = "n,t\n";
    std::string clean = text;
    for (int row = 0; row < 60; ++row) {
      const auto& [saved, plain] = endings[row < 10 ? 4 - row % 5 : random() % endings.size()];
      text += "1.5" + saved;
      clean += "1.5" + plain;
    }
    ASSERT_EQ(testing::as_csv(parse(text, {}, 1 + random() % 90)), reread(clean));
  }
}

TEST(Csv, ErrorsNameTheLine) {
  for (const size_t piece : {size_t{1}, kCsvPieceBytes}) {
    EXPECT_FAILS(parse("a,b\n1,\"x\ny\"\n2\n3\n", {}, piece),
                 "t.csv, line 4: the row has 1 field,");
    EXPECT_FAILS(parse("a,b\r\n1,2\r\n1,2,3\r\n", {}, piece), "line 3: the row has 3 fields");
    EXPECT_FAILS(parse("a,b\n1,2\n1,\"x\n2,y\n", {}, piece), "line 3: a quote is never closed");
    EXPECT_FAILS(parse("a,b\n1,2\n1,\"x\" y\n", {}, piece), "line 3: text follows a closing quote");
  }
  EXPECT_FAILS(parse(" \n"), "t.csv is empty");
  EXPECT_FAILS(parse("a,a\n1,2\n"), "two columns named 'a'");
  EXPECT_FAILS(parse("price,b\n1,2\n", {{"drop", "prise"}}), "did you mean 'price'");
}

TEST(Csv, NumbersNeverBecomeCategoriesInSilence) {
  const char* text = "a,b\n1,1\n2,2\noops,3\n4,4\n";
  EXPECT_FAILS(parse(text), "line 4: column 'a' holds numbers, but 'oops'");
  EXPECT_EQ(reread(text, {{"na", "oops"}}), "a,b\n1,1\n2,2\n,3\n4,4\n");
  EXPECT_EQ(column_at(parse(text, {{"categorical", "a"}}), 0).labels().size(), 4);
  EXPECT_FAILS(parse("a;b\n1,5;1\n2,5;2.5\n"),
               "line 2: column 'a' has '1,5', with a decimal comma, but t.csv, line 3");
  EXPECT_FAILS(parse("a,b\n5,1\n6,1\n6 kg,2\n"), "'6 kg'");
  EXPECT_FAILS(parse("a,b\n5%,1\n6%,1\n6,2\n"), "'6'");
  EXPECT_EQ(reread("a,b\n-999,1\n", {{"na", "-999"}}), "a,b\n,1\n");
}

TEST(Csv, NumbersOfEveryShapeReadAsStrtodReadsThem) {
  std::mt19937 random(1);
  const auto digits = [&](size_t most) {
    std::string text(random() % (most + 1), '0');
    for (char& digit : text) digit = static_cast<char>('0' + random() % 10);
    return text;
  };
  for (const size_t most : {1, 2, 4, 9, 18}) {
    for (const bool fractions : {false, true}) {
      std::string text = "a,b\n";
      std::vector<double> expected;
      while (expected.size() < 3000) {
        const std::string number =
            fmt::format("{}{}{}{}{}", most > 1 && random() % 2 == 0 ? "-" : "", random() % 10,
                        digits(most), fractions && random() % 4 > 0 ? "." + digits(most) : "",
                        fractions && random() % 20 == 0 ? "e-3" : "");
        text += number + ",0\n";
        expected.push_back(std::strtod(number.c_str(), nullptr));
      }
      const auto bits = [](double value) { return std::bit_cast<uint64_t>(value); };
      ASSERT_TRUE(std::ranges::equal(testing::values_of(parse(text, {{"decimal", "."}}, 200), "a"),
                                     expected, {}, bits, bits))
          << most;
    }
  }
}

TEST(Csv, ALateDecimalCommaDecidesForTheWholeFile) {
  std::string text = "a;b\n";
  for (int row = 0; row < 2500; ++row) text += "1.234;7\n";
  EXPECT_EQ(testing::values_of(parse(text), "a").front(), 1.234);
  EXPECT_EQ(testing::values_of(parse(text + "5;0,5\n"), "a").front(), 1234);
}

TEST(Csv, ADateColumnThatReadsBothWaysFollowsTheOthers) {
  const Table table = parse("a,b\n02/01/1970,13/01/1970\n");
  EXPECT_EQ(testing::values_of(table, "a").front(), 86400);
  EXPECT_FAILS(parse("a,b\n13/01/1970,1\n14/01/1970,1\n01/13/1970,1\n"),
               "line 4: column 'a' holds dates");
}

TEST(Csv, RowsOfDataAreNeverTakenForTitles) {
  EXPECT_EQ(parse("1,,,\n5,6,7,8\n5,6,7,8\n").rows(), 3);
  EXPECT_EQ(parse("x,,,\ny,6,7,8\nz,6,7,8\n").rows(), 3);
  EXPECT_EQ(parse(",a\nx,y\nz,w\n").rows(), 2);
  EXPECT_FAILS(parse("a,b\nr1,1,2\nr2,3,4\n"), "line 2: the row has 3 fields");
}

TEST(Spellings, Amounts) {
  for (const char* text : {"-1234.5", "-1,234.5", "−1 234.5", "(1'234.50)", "1234.5-", "-$1,234.5",
                           "$-1234.5", "-123450%", "-1234.5 kg"})
    EXPECT_EQ(parse_amount(text, '.').value_or(Amount{}).value, -1234.5) << text;
  for (const char* bad : {"1,23", "1,2345", "0,123", "1234,567", "1,234 567", "--1", "(-1)", "$",
                          "1.2.3", "1st", "1 2", "5-6", "$5%"})
    EXPECT_FALSE(parse_amount(bad, '.')) << bad;
}

TEST(Spellings, Timestamps) {
  for (const char* text : {"2 Jan 1970", "January 2, 1970", "02-JAN-70", "2.1.1970", "1970/1/2",
                           "1970-01-02 12:00 AM"})
    EXPECT_EQ(parse_timestamp(text), 86400) << text;
  EXPECT_EQ(format_timestamp(-0.75), "1969-12-31 23:59:59");
  EXPECT_EQ(parse_timestamp("1970-01-02"), 86400);
  EXPECT_EQ(parse_timestamp("2013-01-01T10:00:00Z"), 1357034400);
  EXPECT_EQ(parse_timestamp("2013-01-01 12:30+02:30"), 1357034400);
  EXPECT_EQ(parse_timestamp("1969-12-31 23:59:59.25"), -0.75);
  for (const char* bad : {"2013-02-29", "2013-01-01T25:00", "01/02/2013", "2013-01-01x", "2013",
                          "1.2.10", "2020.1.1", "2013-01-01 13:00 PM"}) {
    EXPECT_EQ(parse_timestamp(bad), std::nullopt) << bad;
  }
}

TEST(Table, ChecksWhatItIsGiven) {
  const std::vector<double> three{1, 2, 3};
  const std::vector<int32_t> codes{0, -1, 2};
  EXPECT_FAILS(Table().add("a", three).add("b", std::span(three).first(2)), "'b' has 2 rows");
  EXPECT_FAILS(Table().add_matrix({"a", "b"}, three), "3 values do not fill rows of 2");
  EXPECT_FAILS(testing::values_of(Table().add("c", codes, {"x", "y"}), "c"), "the code 2");
}

}  // namespace
}  // namespace gradfold

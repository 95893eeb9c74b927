#include "model/file/model_file.h"

#include <unistd.h>

#include <filesystem>
#include <locale>

#include "core/file_bytes.h"
#include "core/platform/files.h"
#include "interchange/foreign.h"
#include "model/file/safetensors.h"
#include "support/checks.h"
#include "support/tables.h"

namespace gradfold {
namespace {

using namespace testing;

constexpr Recipe kRecipe{
    .rows = 300, .features = 2, .classes = 3, .missing = 0.1, .categories = true};

Model small_model() {
  return train(Context(1), make_table(kRecipe),
               options_for(kRecipe, {{"n_estimators", 2}, {"num_leaves", 4}}));
}

TEST(ModelFile, RoundTrips) {
  const Model model = small_model();
  const Model loaded = load(model.to_bytes());
  EXPECT_EQ(loaded.to_bytes(), model.to_bytes());
  EXPECT_EQ(loaded.predict(Context(1), make_table(kRecipe)),
            model.predict(Context(1), make_table(kRecipe)));
}

TEST(ModelFile, IgnoresTheLocale) {
  struct DecimalComma : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::vector<std::byte> expected = small_model().to_bytes();
  const std::locale before =
      std::locale::global(std::locale(std::locale::classic(), new DecimalComma));
  EXPECT_EQ(load(small_model().to_bytes()).to_bytes(), expected);
  std::locale::global(before);
}

TEST(ModelFile, AnyChangedOrLostByteIsCaught) {
  const std::string file = serialise_model(small_model());
  for (size_t at = 0; at < file.size(); ++at) {
    std::string damaged = file;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 8));
    EXPECT_FAILS(parse_model(damaged, "m.gf"), "cannot load m.gf") << "byte " << at;
    EXPECT_FAILS(parse_model(file.substr(0, at), "m.gf"), "cannot load m.gf") << "length " << at;
  }
}

// A right checksum over wrong contents, as another program might write.
TEST(ModelFile, ContentsAreCheckedToo) {
  const TensorFile good = TensorFile::parse(serialise_model(small_model()));
  const auto with_first = [&](const char* tensor, auto value) {
    TensorFile file = good;
    auto values = file.get<decltype(value)>(tensor);
    values.front() = value;
    file.put(tensor, values);
    return file.serialise();
  };
  EXPECT_FAILS(parse_model(with_first("nodes.left", int32_t{0}), "m"), "do not form a tree");
  EXPECT_FAILS(parse_model(with_first("nodes.right", int32_t{-99}), "m"), "do not form a tree");
  EXPECT_FAILS(parse_model(with_first("nodes.feature", uint32_t{4}), "m"),
               "does not fit the features");
  EXPECT_FAILS(parse_model(with_first("trees.output", uint32_t{3}), "m"),
               "score that does not exist");
  EXPECT_FAILS(parse_model(with_first("trees.node_count", uint32_t{4000000000}), "m"),
               "has 18 values");
  TensorFile newer = good;
  newer.set_metadata("format_version", "3");
  EXPECT_FAILS(parse_model(newer.serialise(), "m"), "format version 3");
}

TEST(OutputFile, LeavesNothingHalfWritten) {
  const std::string folder = ::testing::TempDir() + "output-" + std::to_string(getpid());
  std::filesystem::create_directory(folder);
  write_file(folder + "/a", "old");
  OutputFile(folder + "/a").write("new, but never committed");
  EXPECT_EQ(read_file(folder + "/a"), "old");
  EXPECT_FAILS(write_file(folder + "/absent/b", ""), "No such file");
  EXPECT_EQ(std::filesystem::remove_all(folder), 2);
}

}  // namespace
}  // namespace gradfold

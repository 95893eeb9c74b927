#include <array>

#include "fuzz/targets.h"
#include "support/checks.h"

namespace gradfold::testing {
namespace {

std::string mutate(std::string bytes, std::mt19937& random) {
  constexpr std::array<std::string_view, 8> kWords{
      "0", "-1", "99999", "4294967296", "1e300", "\xff\xff\xff\xff", "\"", "\n"};
  for (size_t edits = 1 + random() % 3; edits > 0 && !bytes.empty(); --edits) {
    const size_t at = random() % bytes.size();
    switch (random() % 6) {
      case 0:
        bytes.erase(at, 1 + random() % 8);
        break;
      case 1:
        bytes.insert(at, bytes.substr(random() % bytes.size(), 1 + random() % 8));
        break;
      case 2:
        bytes.replace(at, 1, kWords[random() % kWords.size()]);
        break;
      case 3:
        bytes[at] = static_cast<char>('0' + random() % 10);
        break;
      default:
        bytes[at] = static_cast<char>(bytes[at] ^ 1 << random() % 8);
    }
  }
  return bytes;
}

class Mutations : public ::testing::TestWithParam<size_t> {};

TEST_P(Mutations, AreReadOrRefused) {
  const FuzzTarget& target = fuzz_targets()[GetParam()];
  const std::vector<std::string> seeds = target.seeds();
  const auto is_read = [&](const std::string& bytes) {
    return !fails_with("", [&] { target.run(bytes); });
  };
  for (const std::string& seed : seeds) EXPECT_TRUE(is_read(seed)) << seed.substr(0, 80);
  std::mt19937 random(1);
  int read = 0;
  for (int mutant = 0; mutant < target.mutants; ++mutant)
    read += is_read(mutate(seeds[mutant % seeds.size()], random)) ? 1 : 0;
  EXPECT_GT(read, 0);
  EXPECT_LT(read, target.mutants);
}

INSTANTIATE_TEST_SUITE_P(Of, Mutations, ::testing::Range(size_t{0}, fuzz_targets().size()),
                         [](const auto& test) { return fuzz_targets()[test.param].name; });

}  // namespace
}  // namespace gradfold::testing

// Each of our parsers, as libFuzzer and the seeded mutation test call it.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace gradfold::testing {

struct FuzzTarget {
  std::string name;
  // Parses the bytes and uses the result. It may throw gradfold::Error, and nothing else.
  std::function<void(std::string_view)> run;
  std::function<std::vector<std::string>()> seeds;  // all valid
  int mutants = 1500;                               // that the seeded test tries
};

const std::vector<FuzzTarget>& fuzz_targets();

}  // namespace gradfold::testing

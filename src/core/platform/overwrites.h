// The check that no output takes the place of an input, or of another output.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gradfold {

struct OutputName {
  std::string_view role;  // such as "the report"
  std::string path;
};

// Fails if two of the paths lead to one file or folder, by whatever links and spellings, unless
// both are inputs. The input "-" is standard input. Empty paths, devices and pipes are passed over.
void check_overwrites(const std::vector<std::string>& inputs,
                      const std::vector<OutputName>& outputs);

}  // namespace gradfold

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gradfold {

// Numbers distinct strings in the order in which they first appear.
class LabelPool {
 public:
  int32_t code_of(std::string_view label);

  const std::vector<std::string>& labels() const { return labels_; }
  std::vector<std::string> take() && { return std::move(labels_); }

 private:
  size_t slot_of(std::string_view label) const;

  std::vector<std::string> labels_;
  std::vector<int32_t> slots_;  // open addressing; −1 is free
};

}  // namespace gradfold

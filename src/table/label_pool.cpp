#include "table/label_pool.h"

#include <xxhash.h>

#include <algorithm>

#include "core/fail.h"

namespace gradfold {

size_t LabelPool::slot_of(std::string_view label) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = XXH3_64bits(label.data(), label.size()) & mask;
  while (slots_[slot] >= 0 && labels_[slots_[slot]] != label) slot = (slot + 1) & mask;
  return slot;
}

int32_t LabelPool::code_of(std::string_view label) {
  if (labels_.size() * 2 >= slots_.size()) {
    if (labels_.size() > INT32_MAX / 2) {
      fail("a text column has more than 2^30 distinct values; drop it");
    }
    slots_.assign(std::max<size_t>(16, slots_.size() * 2), -1);
    for (size_t code = 0; code < labels_.size(); ++code) {
      slots_[slot_of(labels_[code])] = static_cast<int32_t>(code);
    }
  }
  int32_t& code = slots_[slot_of(label)];
  if (code < 0) {
    code = static_cast<int32_t>(labels_.size());
    labels_.emplace_back(label);
  }
  return code;
}

}  // namespace gradfold

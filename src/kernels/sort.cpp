#include "kernels/sort.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sort.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {

bool has_vectors() { return HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128; }

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {
namespace {

HWY_EXPORT(has_vectors);

// Between a double's bits and an unsigned integer of the same order. Sorting integers keeps
// infinities clear of the sort's own padding value.
constexpr uint64_t kSign = uint64_t{1} << 63;
uint64_t to_ordered(uint64_t bits) { return bits > kSign ? ~bits : bits | kSign; }
uint64_t from_ordered(uint64_t word) { return (word & kSign) != 0 ? word ^ kSign : ~word; }

template <class Word, class Item>
void sort_as(std::span<Item> items) {
  static_assert(sizeof(Word) == sizeof(Item));
  if (items.empty()) return;  // Highway asserts that it has keys
  auto* bytes = reinterpret_cast<char*>(items.data());
  const auto recode = [&](auto convert) {
    for (size_t at = 0; at < items.size_bytes(); at += sizeof(uint64_t)) {
      uint64_t word = 0;
      std::memcpy(&word, bytes + at, sizeof word);
      word = convert(word);
      std::memcpy(bytes + at, &word, sizeof word);
    }
  };
  recode(to_ordered);
  auto* words = reinterpret_cast<Word*>(bytes);
  if (HWY_DYNAMIC_DISPATCH(has_vectors)()) {
    hwy::Sorter()(words, items.size(), hwy::SortAscending());
  } else {
    std::sort(words, words + items.size());  // Highway's portable sort aborts on 128-bit keys
  }
  recode(from_ordered);
}

}  // namespace

void sort_values(std::span<double> keys) { sort_as<uint64_t>(keys); }

void sort_keyed(std::span<Keyed> items) { sort_as<hwy::uint128_t>(items); }

}  // namespace gradfold::kernels
#endif

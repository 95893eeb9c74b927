#pragma once

#include <cstdint>
#include <span>
#include <utility>

namespace gradfold {

// What random numbers are drawn for. The values seed them, so changing one changes the models.
enum class Purpose : uint64_t {
  kBinSample = 1,
  kHoldOut = 2,
  kRowSample = 3,
  kColumnSample = 4,
  kPieceOrder = 5,
  kSampleOrder = 6,
  kPlayout = 7,
  kWeights = 8,
  kDropout = 9,
  kAugment = 10,
  kNode = 11,
  kDroppedTrees = 12,
  kStatistics = 13,
  kSketch = 14,
  kWordOrder = 15,
  kNetSample = 16,
  kExplanation = 17,
};

// Counter-based random numbers: the draw for an index depends on (seed, purpose, step, index)
// alone, so any thread may ask for any of them in any order.
class Random {
 public:
  constexpr Random(uint64_t seed, Purpose purpose, uint64_t step = 0)
      : key_(draw(draw(draw(0, seed), static_cast<uint64_t>(purpose)), step)) {}

  constexpr uint64_t bits(uint64_t index) const { return draw(key_, index); }

  // Another generator, independent of this one and of its other branches.
  constexpr Random branch(uint64_t index) const {
    Random other = *this;
    other.key_ = draw(~key_, index);
    return other;
  }

  // A number in [0, 1).
  constexpr double uniform(uint64_t index) const {
    return static_cast<double>(static_cast<int64_t>(bits(index) >> 11)) * 0x1p-53;
  }

 private:
  // Output `index` of the SplitMix64 sequence that starts at `key`.
  static constexpr uint64_t draw(uint64_t key, uint64_t index) {
    uint64_t x = key + (index + 1) * 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
  }

  uint64_t key_;
};

template <class T>
void shuffle(std::span<T> items, Random random) {
  for (size_t left = items.size(); left > 1; --left) {
    const auto pick = static_cast<size_t>(static_cast<__uint128_t>(random.bits(left)) * left >> 64);
    std::swap(items[left - 1], items[pick]);
  }
}

}  // namespace gradfold

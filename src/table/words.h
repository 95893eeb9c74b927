// Text as hashed words and pairs of words, from which no text can be read back.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace gradfold {

inline constexpr uint32_t kWordBuckets = 1 << 20;
// A pair's bucket is this times its first word's, plus its second word's, modulo kWordBuckets.
inline constexpr uint32_t kPairFactor = 40503;

// Appends the bucket of each of the text's words, and then of each pair of neighbours.
void add_word_buckets(std::string_view text, std::vector<uint32_t>& buckets);

// The buckets that a model has weights for.
class Vocabulary {
 public:
  static constexpr size_t kMostBuckets = 32768;

  // Throws unless they ascend, and are within the limits.
  explicit Vocabulary(std::vector<uint32_t> buckets);

  const std::vector<uint32_t>& buckets() const { return buckets_; }
  // A bucket's position among buckets(), counted from 1; or 0 if it is not there.
  size_t entry_of(uint32_t bucket) const { return entries_[bucket]; }

  // weights[0], plus the weight at each bucket's entry over the root of the number of buckets.
  double score(std::span<const uint32_t> text_buckets, std::span<const double> weights) const;

 private:
  std::vector<uint32_t> buckets_;
  std::vector<uint16_t> entries_;
};

}  // namespace gradfold

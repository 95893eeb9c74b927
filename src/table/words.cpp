#include "table/words.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>

#include "core/fail.h"
#include "core/unicode.h"
#include "table/bags.h"

namespace gradfold {
namespace {

// MurmurHash3 of 32 bits with the seed 0. It is part of the model's format, since it is the one
// hash of text that ONNX Runtime has.
uint32_t murmur_hash(std::string_view word) {
  uint32_t hash = 0;
  for (size_t at = 0; at < word.size(); at += 4) {
    const std::string_view bytes = word.substr(at, 4);
    uint32_t block = 0;
    std::memcpy(&block, bytes.data(), bytes.size());
    hash ^= std::rotl(block * 0xcc9e2d51U, 15) * 0x1b873593U;
    if (bytes.size() == 4) hash = std::rotl(hash, 13) * 5 + 0xe6546b64U;
  }
  hash ^= static_cast<uint32_t>(word.size());
  hash = (hash ^ (hash >> 16)) * 0x85ebca6bU;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35U;
  return hash ^ (hash >> 16);
}

}  // namespace

void add_word_buckets(std::string_view text, std::vector<uint32_t>& buckets) {
  const size_t first = buckets.size();
  for (const std::string& word : split_words(composed(text))) {
    if (word != "\u00a0") buckets.push_back(murmur_hash(word) % kWordBuckets);
  }
  for (size_t second = first + 1, end = buckets.size(); second < end; ++second)
    buckets.push_back((buckets[second - 1] * kPairFactor + buckets[second]) % kWordBuckets);
}

Vocabulary::Vocabulary(std::vector<uint32_t> buckets)
    : buckets_(std::move(buckets)), entries_(kWordBuckets) {
  if (buckets_.empty() || buckets_.size() > kMostBuckets || buckets_.back() >= kWordBuckets ||
      std::ranges::adjacent_find(buckets_, std::greater_equal()) != buckets_.end())
    fail("the buckets of a text's words are not ascending, or not within their limits");
  for (size_t index = 0; index < buckets_.size(); ++index)
    entries_[buckets_[index]] = static_cast<uint16_t>(index + 1);
}

double Vocabulary::score(std::span<const uint32_t> text_buckets,
                         std::span<const double> weights) const {
  double sum = 0;
  for (const uint32_t bucket : text_buckets) {
    if (const size_t entry = entry_of(bucket); entry > 0) sum += weights[entry];
  }
  return weights[0] + sum / std::sqrt(std::max(static_cast<double>(text_buckets.size()), 1.0));
}

}  // namespace gradfold

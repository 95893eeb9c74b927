// Turns a position into two lists of an embedding table's rows, one as each side sees it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "chess/sample.h"
#include "nets/graph/parameter.h"

namespace gradfold::chess {

struct FeatureSettings {
  std::string set = "chess768";  // or "halfkp" or "halfkav2_hm"
  // chess768 takes a bucket for each square of a side's own king: 64, or with `mirror` the 32 of
  // files a to d.
  std::vector<uint32_t> king_buckets = {};
  bool mirror = false;
  size_t output_buckets = 1;
};

class FeatureSet {
 public:
  explicit FeatureSet(const FeatureSettings& settings);

  const FeatureSettings& settings() const { return settings_; }
  size_t size() const { return size_; }
  size_t active(const Sample& sample) const { return sample.pieces - (has_kings_ ? 0 : 2); }

  // Writes active(sample) rows to each list.
  void list(const Sample& sample, uint32_t* mover, uint32_t* other) const;
  size_t blocks() const { return size_ / block_rows_; }
  // Returns which of at most 64 blocks of rows this side's king selects.
  uint32_t block(const Sample& sample, int colour) const {
    return perspectives_[colour][sample.kings[colour]].first_row / block_rows_;
  }
  uint32_t output_bucket(const Sample& sample) const;

  // The factor rows are the features with the king's square left out.
  Factoring factoring() const;

 private:
  struct Perspective {
    uint32_t first_row;
    uint32_t flip;  // is XORed into each square
  };

  void describe_chess768();

  FeatureSettings settings_;
  size_t size_ = 0;
  uint32_t block_rows_ = 768;
  bool has_kings_ = true;
  std::array<std::array<Perspective, 64>, 2> perspectives_{};  // by colour and its king's square
  std::array<uint32_t, 12> planes_{};  // by 2 × kind, plus 1 for the opponent's pieces
};

}  // namespace gradfold::chess

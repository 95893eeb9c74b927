#include "nets/inputs/chess_features.h"

#include <algorithm>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/text.h"

namespace gradfold::chess {

FeatureSet::FeatureSet(const FeatureSettings& settings) : settings_(settings) {
  if (settings.set == "chess768") {
    describe_chess768();
    return;
  }
  if (settings.set != "halfkp" && settings.set != "halfkav2_hm") {
    fail("unknown features {}; {}", quote(settings.set),
         suggest(settings.set, {"chess768", "halfkp", "halfkav2_hm"}));
  }
  if (settings.mirror || !settings.king_buckets.empty())
    fail("only the features chess768 take king_buckets and mirror");
  has_kings_ = settings.set != "halfkp";
  block_rows_ = has_kings_ ? 704 : 641;
  size_ = (has_kings_ ? 32 : 64) * block_rows_;
  for (uint32_t piece = 0; piece < 12; ++piece) planes_[piece] = 64 * std::min(piece, 10U);
  for (const uint32_t colour : {kWhite, kBlack}) {
    for (uint32_t king = 0; king < 64; ++king) {
      const uint32_t flip = has_kings_ ? (56 * colour) ^ (king % 8 < 4 ? 7 : 0) : 63 * colour;
      const uint32_t seen = king ^ flip;
      perspectives_[colour][king] = {
          has_kings_ ? 704 * (4 * (7 - seen / 8) + 7 - seen % 8) : 641 * seen + 1, flip};
    }
  }
}

void FeatureSet::describe_chess768() {
  const size_t squares = settings_.mirror ? 32 : 64;
  std::vector<uint32_t> buckets = settings_.king_buckets;
  if (buckets.empty()) buckets.resize(squares);
  if (buckets.size() != squares) {
    fail("king_buckets has {} entries, but needs {}{}", buckets.size(), squares,
         settings_.mirror ? ", for files a to d" : ", or 32 with mirror");
  }
  size_ = 768 * (1 + size_t{*std::max_element(buckets.begin(), buckets.end())});
  for (uint32_t piece = 0; piece < 12; ++piece)
    planes_[piece] = 384 * (piece % 2) + 64 * (piece / 2);
  for (const uint32_t colour : {kWhite, kBlack}) {
    for (uint32_t king = 0; king < 64; ++king) {
      const uint32_t flip = (56 * colour) ^ (settings_.mirror && king % 8 > 3 ? 7 : 0);
      const uint32_t seen = king ^ flip;
      perspectives_[colour][king] = {768 * buckets[seen / 8 * (squares / 8) + seen % 8], flip};
    }
  }
}

void FeatureSet::list(const Sample& sample, uint32_t* mover, uint32_t* other) const {
  const Perspective white = perspectives_[kWhite][sample.kings[kWhite]];
  const Perspective black = perspectives_[kBlack][sample.kings[kBlack]];
  uint32_t* whites = sample.mover == kWhite ? mover : other;
  uint32_t* blacks = sample.mover == kWhite ? other : mover;
  size_t index = 0;
  for (Bitboard squares = sample.occupied; squares != 0; ++index) {
    const auto square = static_cast<uint32_t>(pop_square(squares));
    const Piece piece = sample.piece(index);
    if (!has_kings_ && piece / 2 == kKing) continue;
    *whites++ = white.first_row + planes_[piece] + (square ^ white.flip);
    *blacks++ = black.first_row + planes_[piece ^ 1] + (square ^ black.flip);
  }
}

uint32_t FeatureSet::output_bucket(const Sample& sample) const {
  // Stockfish counts from one piece, and bullet from the two kings.
  const size_t from = settings_.set == "chess768" ? 2 : 1;
  return static_cast<uint32_t>((sample.pieces - from) / ceil_div(32, settings_.output_buckets));
}

Factoring FeatureSet::factoring() const {
  Factoring factoring{has_kings_ ? 768U : 640U + 64, has_kings_ ? 1U : 2U, {}};
  for (uint32_t row = 0; row < size_; ++row) {
    if (settings_.set == "chess768") {
      factoring.map.push_back(row % 768);
    } else if (!has_kings_) {
      factoring.map.insert(factoring.map.end(), {(row % 641 + 639) % 640, 640 + row / 641});
    } else {
      // Both kings share a plane, in which a side's own king is the one on the bucket's square.
      const uint32_t bucket = row / 704;
      const uint32_t own_king = 640 + 8 * (7 - bucket / 4) + 7 - bucket % 4;
      factoring.map.push_back(row % 704 + (row % 704 >= 640 && row % 704 != own_king ? 64 : 0));
    }
  }
  return factoring;
}

}  // namespace gradfold::chess

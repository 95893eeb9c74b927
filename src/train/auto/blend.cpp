#include "train/auto/blend.h"

#include <array>
#include <cmath>

#include "core/fail.h"
#include "train/loop.h"

namespace gradfold {

double gain_between(const Score& before, const Score& after) {
  const double loss = std::fabs(before.higher_is_better ? 1 - before.value : before.value);
  const double saved = (before.value - after.value) * (before.higher_is_better ? -1 : 1);
  return saved == 0 ? 0 : saved / loss;
}

double Blend::take_best(size_t part, std::span<const Move> moves, double least_gain) {
  const auto moved = [&](Move move) {
    std::vector<double> sum = sum_;
    for (size_t i = 0; i < sum.size(); ++i)
      sum[i] = move.first * sum[i] + move.second * raws_[part][i];
    return sum;
  };
  Move chosen{1, 0};
  Score leader = score_;
  for (const Move& move : moves) {
    const Score score = judge_(moved(move)).front();
    if (!is_better(score, leader)) continue;
    leader = score;
    chosen = move;
  }
  const double gain = gain_between(score_, leader);
  if (!(gain > least_gain)) return 0;
  sum_ = moved(chosen);
  score_ = leader;
  for (TriedPart& one : parts_) one.share *= chosen.first;
  parts_[part].share += chosen.second;
  return gain;
}

double Blend::offer(std::string name, std::vector<double> raw, std::span<const double> fractions,
                    double least_gain) {
  const Score alone = judge_(raw).front();
  parts_.push_back({std::move(name), alone, alone, parts_.empty() ? 1.0 : 0.0});
  raws_.push_back(std::move(raw));
  if (parts_.size() == 1) {
    sum_ = raws_.front();
    score_ = alone;
    return 1;
  }
  std::vector<Move> moves;
  for (const double fraction : fractions) moves.emplace_back(1 - fraction, fraction);
  const double gain = take_best(parts_.size() - 1, moves, least_gain);
  parts_.back().blended = score_;
  return gain;
}

void Blend::refine() {
  constexpr double kLeastMove = 2e-4;
  constexpr std::array<Move, 2> kMoves{{{0.9, 0.1}, {0.75, 0.25}}};
  for (double gained = 1; gained > 0;) {
    gained = 0;
    for (size_t part = 0; part < parts_.size(); ++part)
      gained += take_best(part, kMoves, kLeastMove);
  }
}

void Blend::calibrate(double least_gain) {
  constexpr std::array<Move, 4> kMoves{{{0.9, 0}, {1.1, 0}, {1.2, 0}, {1.35, 0}}};
  if (take_best(0, kMoves, least_gain) == 0) return;
  double factor = 0;
  for (const TriedPart& part : parts_) factor += part.share;
  parts_.push_back({fmt::format("calibration: all scores times {:.3g}", factor), score_, score_});
}

}  // namespace gradfold

#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "model/fit_result.h"

namespace gradfold {

// A weighted sum of some models' raw scores, chosen greedily on held-out rows.
class Blend {
 public:
  // Scores (scores, held-out rows). The first score decides.
  using Judge = std::function<std::vector<Score>(std::span<const double> raw)>;

  explicit Blend(Judge judge) : judge_(std::move(judge)) {}

  // Mixes a part in by the best of `fractions`, unless that would take less than `least_gain` of
  // the loss. The first part is taken whole. Returns the fraction of the loss that it took.
  double offer(std::string name, std::vector<double> raw, std::span<const double> fractions,
               double least_gain = 0);
  // Moves small shares to each part in turn, for as long as that helps.
  void refine();
  // Multiplies every share by one factor, where the sum is too timid or too sure.
  void calibrate(double least_gain);

  const std::vector<double>& raw() const { return sum_; }
  const std::vector<TriedPart>& parts() const { return parts_; }

 private:
  // Makes the sum `keep` times itself plus `add` times a part, for the best of the pairs.
  using Move = std::pair<double, double>;
  double take_best(size_t part, std::span<const Move> moves, double least_gain);

  Judge judge_;
  std::vector<TriedPart> parts_;
  std::vector<std::vector<double>> raws_;  // by part
  std::vector<double> sum_;
  Score score_;
};

// The fraction of the loss that `after` saves. Where higher is better, the loss is 1 less the
// score.
double gain_between(const Score& before, const Score& after);

}  // namespace gradfold

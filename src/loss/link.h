#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace gradfold {

// How a row's raw scores become its prediction.
struct Link {
  enum class Kind {
    kIdentity,
    kExp,
    kSigmoid,  // of each score by itself
    kBinary,   // one score to the probabilities of two classes
    kSoftmax,
  };
  static constexpr std::array<std::string_view, 5> kNames{"identity", "exp", "sigmoid", "binary",
                                                          "softmax"};

  Kind kind = Kind::kIdentity;
  double scale = 1;  // multiplies the scores first

  size_t outputs(size_t scores) const { return kind == Kind::kBinary ? 2 : scores; }

  // Reads raw[0], raw[stride], ... and writes outputs(scores) values. `out` may be `raw` if the
  // stride is 1.
  void apply(const double* raw, size_t stride, size_t scores, double* out) const;
};

}  // namespace gradfold

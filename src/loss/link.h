#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "core/portable_math.h"

namespace gradfold {

// How a row's raw scores become its prediction.
struct Link {
  enum class Kind {
    kIdentity,
    kExp,
    kSigmoid,  // of each score by itself
    kBinary,   // one score to the probabilities of two classes
    kSoftmax,
    kSorted,        // ascending, so that quantiles never cross
    kSoftplus,      // log(1 + e^score)
    kSignedSquare,  // score × |score|
  };
  static constexpr std::array<std::string_view, 8> kNames{
      "identity", "exp", "sigmoid", "binary", "softmax", "sorted", "softplus", "signed_square"};

  Kind kind = Kind::kIdentity;
  double scale = 1;  // multiplies the scores first

  constexpr size_t outputs(size_t scores) const { return kind == Kind::kBinary ? 2 : scores; }

  // Reads raw[0], raw[stride], ... and writes outputs(scores) values. `out` may be `raw` if the
  // stride is 1.
  constexpr void apply(const double* raw, size_t stride, size_t scores, double* out) const {
    for (size_t k = 0; k < scores; ++k) out[k] = scale * raw[k * stride];
    switch (kind) {
      case Kind::kIdentity:
        break;
      case Kind::kExp:
        for (size_t k = 0; k < scores; ++k) out[k] = portable_exp(out[k]);
        break;
      case Kind::kSigmoid:
        for (size_t k = 0; k < scores; ++k) out[k] = sigmoid(out[k]);
        break;
      case Kind::kBinary: {
        const double odds_against = portable_exp(-out[0]);
        out[0] = odds_against / (1 + odds_against);
        out[1] = 1 / (1 + odds_against);
        break;
      }
      case Kind::kSoftmax:
        return softmax(out, scores);
      case Kind::kSorted:
        return sort(out, scores);
      case Kind::kSoftplus:
        for (size_t k = 0; k < scores; ++k) out[k] = softplus(out[k]);
        break;
      case Kind::kSignedSquare:
        for (size_t k = 0; k < scores; ++k) out[k] *= out[k] < 0 ? -out[k] : out[k];
        break;
    }
  }

 private:
  static constexpr void softmax(double* values, size_t count) {
    double largest = values[0];
    for (size_t k = 1; k < count; ++k) largest = values[k] > largest ? values[k] : largest;
    double total = 0;
    for (size_t k = 0; k < count; ++k) total += values[k] = portable_exp(values[k] - largest);
    for (size_t k = 0; k < count; ++k) values[k] /= total;
  }

  // An insertion sort, since the quantiles are nearly in order already.
  static constexpr void sort(double* values, size_t count) {
    for (size_t next = 1; next < count; ++next) {
      const double value = values[next];
      size_t place = next;
      for (; place > 0 && values[place - 1] > value; --place) values[place] = values[place - 1];
      values[place] = value;
    }
  }
};

}  // namespace gradfold

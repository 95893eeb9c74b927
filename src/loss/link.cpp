#include "loss/link.h"

#include <algorithm>

#include "loss/pointwise.h"

namespace gradfold {

void Link::apply(const double* raw, size_t stride, size_t scores, double* out) const {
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
    case Kind::kSoftmax: {
      const double largest = *std::max_element(out, out + scores);
      double total = 0;
      for (size_t k = 0; k < scores; ++k) total += out[k] = portable_exp(out[k] - largest);
      for (size_t k = 0; k < scores; ++k) out[k] /= total;
      break;
    }
  }
}

}  // namespace gradfold

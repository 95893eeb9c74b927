#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/buffer.h"
#include "core/parallel.h"
#include "core/random.h"
#include "kernels/matrix.h"

namespace gradfold {

// A matrix stored as strips of columns, one after another, so that a pass over a strip reads memory
// with no gaps.
struct Tiling {
  size_t rows = 0;
  size_t width = 0;
  size_t tile_width = 0;

  size_t tiles() const { return ceil_div(width, tile_width); }
  // Counts the floats that hold its values two by two.
  Tiling packed() const { return {rows, width / 2, tile_width / 2}; }
  Range columns(size_t tile) const { return slice_of(width, tile_width, tile); }
  template <class T>
  kernels::Strided<T> tile(T* data, size_t index) const {
    return {data + index * tile_width * rows, columns(index).size()};
  }
};

// Which rows of an embedding table share a factor row. In training, a row is the sum of its own
// weights and its factor rows, so a rare row learns from the common ones that it shares them with.
struct Factoring {
  size_t rows = 0;            // how many factor rows there are
  size_t per_row = 0;         // how many of them each row of the table adds
  std::vector<uint32_t> map;  // (rows of the table, per_row)
};

struct Parameter {
  enum class Kind {
    kPlain,      // its gradient is summed for each slice, and the sums are folded
    kMatrix,     // (outputs, inputs); if large, its gradient is one product over the batch
    kEmbedding,  // (rows, width); only the rows in use have a gradient
    kStatistic,  // its layer measures it, so it has no gradient
  };
  // A layer's use of an embedding table. It hands in a row of gradient for each list, or each
  // index.
  struct Use {
    size_t input = 0;
    bool by_index = false;

    bool operator==(const Use&) const = default;
  };

  Kind kind = Kind::kPlain;
  std::vector<size_t> shape;
  double bound = 0;  // the first values are uniform within centre ± bound
  float centre = 0;
  bool is_variance = false;  // so it cannot be negative
  // If set, training adds one common set of weights to every stack along the first axis.
  bool shares_stacks = false;
  std::optional<Factoring> factoring = {};
  size_t tile_width = 0;  // of an embedding table's strips; 0 is the whole row
  // If set, training reads the table's rows, and keeps their gradients, packed as bfloat16.
  bool trains_packed = false;

  std::string name = {};
  size_t layer = 0;  // the layer whose options it follows
  bool is_bias = false;
  std::vector<Use> uses = {};
  Buffer<float> values = {};

  size_t size() const;
  Tiling tiling() const;

  void randomise(const Context& context, Random random);
  // These give and take the values in row-major order, however they are stored.
  std::vector<float> get() const;
  void set(std::span<const float> row_major);
};

}  // namespace gradfold

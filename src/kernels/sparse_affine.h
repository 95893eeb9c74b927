// Sums of listed rows of a table, which are both passes of a sparse layer: forward a sample lists
// rows of weights, and backward a row of weights lists the samples' gradients.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/elementwise.h"

namespace gradfold::kernels {

// List i is indices[offsets[i]] up to indices[offsets[i + 1]].
struct Lists {
  const uint64_t* offsets = nullptr;
  const uint32_t* indices = nullptr;
};

// A packed row holds kPackedWidth values as bfloat16, in the room of half as many floats: float j
// has value j in its high bits, and value j + kPackedWidth / 2 in its low bits.
inline constexpr size_t kPackedWidth = 64;

// The rows that are summed. Sums are float32 either way.
struct Summands {
  ConstRows rows;
  size_t width = 0;  // in values; kPackedWidth if they are packed
  bool are_packed = false;
};

// out[i] = start + the rows of list chosen[i]. `start` is one row, or null.
void sum_lists(Summands table, Lists lists, std::span<const uint32_t> chosen, const float* start,
               Rows out);

// Rows of the table to bring into cache, at an even pace over about `entries` additions.
struct Upcoming {
  std::span<const uint32_t> rows = {};
  size_t entries = 0;
};

// Adds to out[i] the rows of list i from cursors[i] on that are below `limit`, and moves the
// cursor past them. The lists ascend, so a table too large for the cache can go by in bands.
// Meanwhile it fetches what is `upcoming`.
void add_lists_below(Summands table, Lists lists, std::span<uint64_t> cursors, uint32_t limit,
                     Destination out, Upcoming upcoming = {});

// Each row of a table has `per_row` rows of another, smaller one that add to it.
struct Factors {
  const uint32_t* map = nullptr;
  size_t per_row = 0;
};

// out[row] = own[row] + its shared rows, kept within ±clip. All have rows of `width` with no gaps.
void add_factors(const float* own, const float* shared, size_t width, Factors factors,
                 std::span<const uint32_t> rows, float clip, float* out);
// The same for rows of kPackedWidth, which it writes packed.
void pack_with_factors(const float* own, const float* shared, Factors factors,
                       std::span<const uint32_t> rows, float clip, float* out);
// Adds gradients[i] to the shared rows of rows[i].
void spread_to_factors(const float* gradients, size_t width, Factors factors,
                       std::span<const uint32_t> rows, float* shared);

// Copies row i to to[places[i]]. `stream` writes past the cache, if the rows are aligned for it.
void scatter_rows(ConstRows from, size_t width, std::span<const uint32_t> places, Rows to,
                  bool stream);
// The same for rows of kPackedWidth, which it writes packed.
void scatter_packed(ConstRows from, std::span<const uint32_t> places, float* to, bool stream);
// Makes what this thread has streamed visible to the others.
void finish_streaming();

}  // namespace gradfold::kernels

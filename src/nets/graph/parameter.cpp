#include "nets/graph/parameter.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "kernels/elementwise.h"

namespace gradfold {
namespace {

// Calls copy(offset as stored, offset in row-major order, count) for every run of values in `rows`.
template <class Copy>
void for_each_part(const Tiling& tiling, Range rows, const Copy& copy) {
  for (size_t tile = 0; tile < tiling.tiles(); ++tile) {
    const Range columns = tiling.columns(tile);
    for (size_t row = rows.begin; row < rows.end; ++row)
      copy(columns.begin * tiling.rows + row * columns.size(), row * tiling.width + columns.begin,
           columns.size());
  }
}

}  // namespace

size_t Parameter::size() const {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies<>());
}

Tiling Parameter::tiling() const {
  const size_t width = size() / shape.front();
  return {shape.front(), width, tile_width > 0 ? std::min(tile_width, width) : width};
}

void Parameter::randomise(const Context& context, Random random) {
  constexpr size_t kTaskValues = size_t{1} << 19;
  values.reset(size());
  const size_t period = shares_stacks ? size() / shape.front() : size();  // stacks start alike
  const Tiling strips = tiling();
  for_each_slice(context, strips.rows, ceil_div(kTaskValues, strips.tile_width),
                 [&](Range rows, size_t) {
                   for_each_part(strips, rows, [&](size_t stored, size_t place, size_t count) {
                     place %= period;
                     for (size_t i = 0; i < count; ++i)
                       values[stored + i] =
                           centre + static_cast<float>(bound * (2 * random.uniform(place + i) - 1));
                   });
                 });
}

std::vector<float> Parameter::get() const {
  std::vector<float> row_major(size());
  for_each_part(tiling(), {0, shape.front()}, [&](size_t stored, size_t place, size_t count) {
    std::copy_n(&values[stored], count, &row_major[place]);
  });
  return row_major;
}

void Parameter::set(std::span<const float> row_major) {
  if (row_major.size() != size())
    fail("{} has {} values, but {} were given", name, size(), row_major.size());
  if (!kernels::all_finite(row_major.data(), row_major.size()))
    fail("{} would hold a value that is not finite", name);
  if (is_variance && std::ranges::min(row_major) < 0) fail("{} would hold a negative value", name);
  values.reset(size());
  for_each_part(tiling(), {0, shape.front()}, [&](size_t stored, size_t place, size_t count) {
    std::copy_n(&row_major[place], count, &values[stored]);
  });
}

}  // namespace gradfold

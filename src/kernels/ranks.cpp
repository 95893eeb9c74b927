#include "kernels/ranks.h"

#include <cmath>
#include <limits>

#include "core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ranks.cpp"
#include <hwy/foreach_target.h>

#include "kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace {

constexpr size_t kFan = EdgeSearch::kFan;

// Values do not wait for each other, so the processor overlaps their searches.
template <size_t kLevels, class Rank>
void rank_in(const double* nodes, size_t levels, std::span<const double> values,
             Rank* HWY_RESTRICT ranks) {
  using Tag = hn::CappedTag<double, kFan>;
  constexpr size_t kStep = hn::MaxLanes(Tag());
  const Tag d;
  for (const double value : values) {
    const auto wanted = hn::Set(d, value);
    const double* level = nodes;
    size_t place = 0;
    for (size_t depth = 0, width = kFan; depth < (kLevels > 0 ? kLevels : levels);
         ++depth, level += width, width *= kFan) {
      place *= kFan;
      const double* node = level + place;
      unrolled<kFan / kStep>([&](size_t i) HWY_ATTR {
        place += hn::CountTrue(d, hn::Lt(hn::Load(d, node + i * kStep), wanted));
      });
    }
    // NaN is above nothing, so it ends in the first place.
    *ranks++ = static_cast<Rank>(place + (std::isnan(value) ? 0 : 1));
  }
}

template <class Rank>
void rank_all(const double* nodes, size_t levels, std::span<const double> values, Rank* ranks) {
  const auto search = levels == 1   ? rank_in<1, Rank>
                      : levels == 2 ? rank_in<2, Rank>
                                    : rank_in<0, Rank>;
  search(nodes, levels, values, ranks);
}

constexpr auto& rank_bytes = rank_all<uint8_t>;
constexpr auto& rank_shorts = rank_all<uint16_t>;

}  // namespace
}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(rank_bytes);
HWY_EXPORT(rank_shorts);

EdgeSearch::EdgeSearch(std::span<const double> edges) {
  size_t width = kFan;  // of the last level
  size_t above = 0;
  for (; width <= edges.size(); width *= kFan, ++levels_) above += width;
  nodes_ = Buffer<double>(above + round_up(edges.size() + 1, kFan),
                          std::numeric_limits<double>::infinity());
  double* level = nodes_.data();
  for (size_t step = width / kFan; step > 0; level += width / step, step /= kFan) {
    for (size_t place = 0; (place + 1) * step <= edges.size(); ++place)
      level[place] = edges[(place + 1) * step - 1];
    if (step == 1) break;
  }
}

void EdgeSearch::rank(std::span<const double> values, uint8_t* ranks) const {
  HWY_DYNAMIC_DISPATCH(rank_bytes)(nodes_.data(), levels_, values, ranks);
}

void EdgeSearch::rank(std::span<const double> values, uint16_t* ranks) const {
  HWY_DYNAMIC_DISPATCH(rank_shorts)(nodes_.data(), levels_, values, ranks);
}

}  // namespace gradfold::kernels
#endif

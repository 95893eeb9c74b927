#include "kernels/sweep.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sweep.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

void sweep_tree(std::span<const SweepNode> nodes, const int8_t* planes, uint8_t* leaves) {
  using Tag = hn::ScalableTag<int8_t>;
  const Tag d;
  constexpr size_t kLanes = hn::MaxLanes(Tag());
  constexpr size_t kVectors = HWY_MIN(8, kSweepRows / kLanes);  // held in registers
  for (size_t first = 0; first < kSweepRows; first += kVectors * kLanes) {
    hn::Vec<Tag> at[kVectors];
    for (auto& leaf : at) leaf = hn::Zero(d);
    for (const SweepNode& node : nodes) {
      const int8_t* plane = planes + size_t{node.plane} * kSweepRows + first;
      const auto mask = hn::Set(d, node.mask);
      const auto limit = hn::Set(d, node.limit);
      const auto leaf = hn::Set(d, static_cast<int8_t>(node.leaf));
      const auto right_leaf = hn::Set(d, static_cast<int8_t>(node.right_leaf));
#pragma GCC unroll 8
      for (size_t i = 0; i < kVectors; ++i) {
        const auto above = hn::Gt(hn::And(hn::Load(d, plane + i * kLanes), mask), limit);
        at[i] = hn::IfThenElse(hn::And(above, hn::Eq(at[i], leaf)), right_leaf, at[i]);
      }
    }
    for (size_t i = 0; i < kVectors; ++i)
      hn::Store(at[i], d, reinterpret_cast<int8_t*>(leaves) + first + i * kLanes);
  }
}

}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(sweep_tree);

void sweep_tree(std::span<const SweepNode> nodes, const int8_t* planes, uint8_t* leaves) {
  HWY_DYNAMIC_DISPATCH(sweep_tree)(nodes, planes, leaves);
}

}  // namespace gradfold::kernels
#endif

#include "trees/cpu/bundles.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/parallel.h"
#include "dataset/binned_table.h"

namespace gradfold {
namespace {

constexpr size_t kMostMemberBins = 32;
constexpr size_t kBundleSliceRows = 32768;
// Every node pays to unbundle each code, so a small table affords fewer codes.
constexpr size_t kRowsPerCode = 128;

class BundleBuilder {
 public:
  BundleBuilder(const Context& context, const BinnedTable& table)
      : context_(context), table_(table), column_(table.rows(), 0) {}

  // Returns false, and changes nothing, if there would be too many codes.
  bool try_add(size_t feature) {
    const uint8_t* bins = table_.column<uint8_t>(feature);
    struct alignas(64) Pairs : std::array<uint8_t, 256 * kMostMemberBins> {};
    std::vector<Pairs> seen(context_.threads());
    for_each_slice(context_, table_.rows(), kBundleSliceRows, [&](Range slice, size_t thread) {
      uint8_t* __restrict pairs = seen[thread].data();
      for (size_t row = slice.begin; row < slice.end; ++row)
        pairs[column_[row] * kMostMemberBins + bins[row]] = 1;
    });

    Pairs recode{};
    std::vector<std::vector<uint8_t>> combinations;
    for (size_t pair = 0; pair < combinations_.size() * kMostMemberBins; ++pair) {
      if (std::none_of(seen.begin(), seen.end(),
                       [&](const Pairs& pairs) { return pairs[pair] != 0; }))
        continue;
      recode[pair] = static_cast<uint8_t>(combinations.size());
      combinations.push_back(combinations_[pair / kMostMemberBins]);
      combinations.back().push_back(pair % kMostMemberBins);
    }
    if (combinations.size() > std::min<size_t>(256, table_.rows() / kRowsPerCode)) return false;

    for_each_slice(context_, table_.rows(), kBundleSliceRows, [&](Range slice, size_t) {
      uint8_t* __restrict codes = column_.data();
      for (size_t row = slice.begin; row < slice.end; ++row)
        codes[row] = recode[codes[row] * kMostMemberBins + bins[row]];
    });
    combinations_ = std::move(combinations);
    features_.push_back(feature);
    return true;
  }

  // Hands over the bundle if it is worth having, and starts again.
  void finish(std::vector<Bundle>& bundles) {
    if (features_.empty()) return;
    Bundle bundle{
        combinations_.size(), {}, std::exchange(column_, Buffer<uint8_t>(table_.rows(), 0))};
    for (size_t index = 0; index < features_.size(); ++index)
      bundle.members.push_back(member(index));
    if (features_.size() > 1) bundles.push_back(std::move(bundle));
    features_.clear();
    combinations_.assign(1, {});
  }

 private:
  BundleMember member(size_t index) const {
    std::array<size_t, kMostMemberBins> codes_in_bin{};
    for (const std::vector<uint8_t>& bins : combinations_) ++codes_in_bin[bins[index]];
    const auto usual =
        std::max_element(codes_in_bin.begin(), codes_in_bin.end()) - codes_in_bin.begin();
    BundleMember member{features_[index], static_cast<uint8_t>(usual), {}};
    for (size_t code = 0; code < combinations_.size(); ++code) {
      const uint8_t bin = combinations_[code][index];
      if (bin != usual) member.entries.push_back({static_cast<uint8_t>(code), bin});
    }
    return member;
  }

  const Context& context_;
  const BinnedTable& table_;
  Buffer<uint8_t> column_;
  std::vector<size_t> features_;
  std::vector<std::vector<uint8_t>> combinations_ = {std::vector<uint8_t>()};  // (codes, features)
};

}  // namespace

void BundleMember::unbundle(kernels::BinSums bundled, kernels::Sums total,
                            kernels::BinSums into) const {
  const auto add = [into](size_t bin, kernels::Sums sums) {
    into.gradient[bin] += sums.gradient;
    into.hessian[bin] += sums.hessian;
    into.count[bin] += sums.count;
  };
  for (const Entry entry : entries) {
    const kernels::Sums sums = sums_at(bundled, entry.code);
    add(entry.bin, sums);
    total = total - sums;
  }
  add(usual_bin, total);
}

std::vector<Bundle> find_bundles(const Context& context, const BinnedTable& table,
                                 const std::vector<size_t>& features) {
  std::vector<Bundle> bundles;
  BundleBuilder builder(context, table);
  for (const size_t feature : features) {
    if (table.bins(feature) > kMostMemberBins || builder.try_add(feature)) continue;
    builder.finish(bundles);
    builder.try_add(feature);
  }
  builder.finish(bundles);
  return bundles;
}

}  // namespace gradfold

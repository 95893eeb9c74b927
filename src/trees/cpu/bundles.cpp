#include "trees/cpu/bundles.h"

#include <cmath>
#include <functional>
#include <list>
#include <numeric>
#include <utility>

#include "core/parallel.h"
#include "dataset/binned_table.h"

namespace gradfold {
namespace {

constexpr size_t kBundleSliceRows = 32768;
constexpr size_t kProbedRows = 1024;
constexpr size_t kMostOpenBundles = 24;

// A bundle that may take more features. While it has one, its codes are that feature's bins.
class OpenBundle {
 public:
  OpenBundle(const BinnedTable& table, size_t feature)
      : table_(&table), features_{feature}, bins_(1, std::vector<uint8_t>(table.bins(feature))) {
    std::iota(bins_[0].begin(), bins_[0].end(), 0);
  }

  size_t codes() const { return bins_.front().size(); }

  // The factor by which the feature multiplies the codes, in a few rows from all over the table.
  // It is infinite if those alone have more than `most`.
  double likely_growth(size_t feature, size_t most) const {
    const uint8_t* own = column();
    const uint8_t* bins = table_->column<uint8_t>(feature);
    const size_t width = table_->bins(feature);
    const size_t step = ceil_div(table_->rows(), kProbedRows);
    std::array<uint8_t, kMostBundleCodes> seen_codes{};
    std::vector<uint8_t> seen_pairs(codes() * width);
    size_t pairs = 0;
    for (size_t row = 0; row < table_->rows(); row += step) {
      seen_codes[own[row]] = 1;
      pairs += 1 - std::exchange(seen_pairs[own[row] * width + bins[row]], 1);
      if (pairs > most) return HUGE_VAL;
    }
    return static_cast<double>(pairs) / static_cast<double>(std::ranges::count(seen_codes, 1));
  }

  // Returns false, and changes nothing, if there would be more than `most` codes.
  bool try_add(const Context& context, size_t feature, size_t most) {
    const uint8_t* own = column();
    const uint8_t* bins = table_->column<uint8_t>(feature);
    const size_t width = table_->bins(feature);
    std::vector<Buffer<uint8_t>> seen(context.threads());
    for_each_slice(context, table_->rows(), kBundleSliceRows,
                   [&, own, bins, width](Range slice, size_t thread) {
                     if (seen[thread].empty()) seen[thread] = Buffer<uint8_t>(codes() * width, 0);
                     uint8_t* __restrict pairs = seen[thread].data();
                     for (size_t row = slice.begin; row < slice.end; ++row)
                       pairs[own[row] * width + bins[row]] = 1;
                   });
    std::erase_if(seen, std::mem_fn(&Buffer<uint8_t>::empty));

    std::vector<uint8_t> recode(codes() * width);
    std::vector<size_t> pairs;
    for (size_t pair = 0; pair < recode.size(); ++pair) {
      if (std::ranges::none_of(seen, [&](const auto& some) { return some[pair] != 0; })) continue;
      recode[pair] = static_cast<uint8_t>(pairs.size());
      pairs.push_back(pair);
    }
    if (pairs.size() > most) return false;

    if (column_.empty()) column_.reset(table_->rows());
    for_each_slice(
        context, table_->rows(), kBundleSliceRows,
        [own, bins, width, to = column_.data(), code = recode.data()](Range slice, size_t) {
          for (size_t row = slice.begin; row < slice.end; ++row)
            to[row] = code[own[row] * width + bins[row]];
        });
    features_.push_back(feature);
    const auto old = std::exchange(bins_, std::vector<std::vector<uint8_t>>(features_.size()));
    for (const size_t pair : pairs) {
      for (size_t index = 0; index < old.size(); ++index)
        bins_[index].push_back(old[index][pair / width]);
      bins_.back().push_back(static_cast<uint8_t>(pair % width));
    }
    return true;
  }

  // Hands over the bundle, unless it has only one feature.
  void close(std::vector<Bundle>& bundles) {
    if (features_.size() == 1) return;
    Bundle& bundle = bundles.emplace_back(Bundle{codes(), {}, std::move(column_)});
    for (size_t index = 0; index < features_.size(); ++index)
      bundle.members.push_back(member(index));
  }

 private:
  const uint8_t* column() const {
    return column_.empty() ? table_->column<uint8_t>(features_.front()) : column_.data();
  }

  BundleMember member(size_t index) const {
    std::vector<std::vector<uint8_t>> codes_in_bin(table_->bins(features_[index]));
    for (size_t code = 0; code < codes(); ++code)
      codes_in_bin[bins_[index][code]].push_back(static_cast<uint8_t>(code));
    const auto usual = std::ranges::max_element(codes_in_bin, {}, std::ranges::size);
    usual->clear();
    BundleMember member{
        features_[index], static_cast<uint8_t>(usual - codes_in_bin.begin()), {}, {}};
    for (size_t bin = 0; bin < codes_in_bin.size(); ++bin) {
      if (codes_in_bin[bin].empty()) continue;
      member.codes.insert(member.codes.end(), codes_in_bin[bin].begin(), codes_in_bin[bin].end());
      member.runs.push_back(
          {static_cast<uint16_t>(bin), static_cast<uint16_t>(member.codes.size())});
    }
    return member;
  }

  const BinnedTable* table_;
  std::vector<size_t> features_;
  std::vector<std::vector<uint8_t>> bins_;  // (features, codes)
  Buffer<uint8_t> column_;
};

}  // namespace

std::vector<Bundle> find_bundles(const Context& context, const BinnedTable& table,
                                 std::vector<size_t> features, size_t most_codes) {
  most_codes = std::min(most_codes, kMostBundleCodes);
  std::erase_if(features, [&](size_t feature) { return table.bins(feature) >= most_codes; });
  std::ranges::stable_sort(features, {}, [&](size_t feature) { return table.bins(feature); });
  std::vector<Bundle> bundles;
  std::list<OpenBundle> open;
  for (const size_t feature : features) {
    // The bundles that would grow least are tried first. A try reads the whole table, so one that
    // proves too full is closed.
    std::vector<std::pair<double, std::list<OpenBundle>::iterator>> growths;
    for (auto bundle = open.begin(); bundle != open.end(); ++bundle) {
      const double growth = bundle->likely_growth(feature, most_codes);
      if (growth * static_cast<double>(bundle->codes()) <= static_cast<double>(most_codes))
        growths.emplace_back(growth, bundle);
    }
    std::ranges::stable_sort(growths, {}, [](const auto& growth) { return growth.first; });
    const auto close = [&](std::list<OpenBundle>::iterator bundle) {
      bundle->close(bundles);
      open.erase(bundle);
    };
    auto next = growths.begin();
    for (; next != growths.end() && !next->second->try_add(context, feature, most_codes); ++next)
      close(next->second);
    if (next == growths.end()) open.emplace_back(table, feature);
    if (open.size() > kMostOpenBundles) close(open.begin());
  }
  for (OpenBundle& bundle : open) bundle.close(bundles);
  return bundles;
}

}  // namespace gradfold

#include "trees/booster.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/random.h"

namespace gradfold {
namespace {

constexpr size_t kSliceRows = 8192;

// At or below this rate, scattered reads of a sample cost more than copying it together.
constexpr double kCompactRate = 0.3;

}  // namespace

Booster::Booster(const Context& context, const TreeSettings& settings, const Objective& objective,
                 const std::vector<FeatureBins>& bins, const BinnedTable& table,
                 const Targets& targets, const std::vector<BinnedTable>& watched)
    : context_(context),
      settings_(settings),
      objective_(objective),
      table_(table),
      targets_(targets),
      watched_(watched),
      forest_{objective.starting_scores(targets), {}},
      scores_(starting_scores(table.rows())),
      gradients_(scores_.size()),
      hessians_(objective.has_unit_hessian(targets) ? 0 : scores_.size()),
      compact_(settings.subsample <= kCompactRate),
      grower_(context, settings, bins, objective.largest_step()) {
  for (size_t feature = 0; feature < table.features(); ++feature) {
    if (table.varies(feature)) usable_features_.push_back(feature);
  }
  if (!compact_) bundles_ = find_bundles(context, table, usable_features_);
  for (const BinnedTable& other : watched) watched_scores_.push_back(starting_scores(other.rows()));
}

Buffer<double> Booster::starting_scores(size_t rows) const {
  Buffer<double> scores(forest_.base.size() * rows);
  for (size_t output = 0; output < forest_.base.size(); ++output) {
    std::fill_n(scores.data() + output * rows, rows, forest_.base[output]);
  }
  return scores;
}

void Booster::draw_rows(size_t sample) {
  const Random random(settings_.seed, Purpose::kRowSample, sample);
  in_sample_.reset(table_.rows());
  for_each_slice(context_, table_.rows(), kSliceRows, [&](Range slice, size_t) {
    const double rate = settings_.subsample;
    uint8_t* __restrict drawn = in_sample_.data();
    for (size_t row = slice.begin; row < slice.end; ++row)
      drawn[row] = random.uniform(row) < rate ? 1 : 0;
  });
  if (!compact_) return;
  partition_.reset(context_, table_.rows(), in_sample_.data());
  sample_rows_.resize(partition_.count(0));
  partition_.list(0, {0, sample_rows_.size()}, sample_rows_.data());
  sample_table_.copy_rows(context_, table_, sample_rows_);
  layout_is_stale_ = true;
}

std::vector<size_t> Booster::draw_features() const {
  std::vector<size_t> features = usable_features_;
  const Random random(settings_.seed, Purpose::kColumnSample, forest_.trees.size());
  std::sort(features.begin(), features.end(),
            [&](size_t a, size_t b) { return random.bits(a) < random.bits(b); });
  const double share =
      std::round(settings_.colsample_bytree * static_cast<double>(features.size()));
  features.resize(std::min(features.size(), std::max<size_t>(1, static_cast<size_t>(share))));
  std::sort(features.begin(), features.end());
  return features;
}

void Booster::apply(const GrownTree& grown, const BinnedTable& table, double* scores,
                    const uint8_t* skipped) {
  partition_.reset(context_, table.rows(), skipped, 0);
  partition_.split(context_, table, grown.routings);
  partition_.add_values(context_, grown.leaves, scores);
}

void Booster::grow_tree(size_t output) {
  const size_t rows = table_.rows();
  const size_t first = output * rows;
  cells_.quantise(context_, {&gradients_[first], rows},
                  hessians_.empty() ? nullptr : &hessians_[first]);
  if (compact_) sample_cells_.copy_rows(context_, cells_, sample_rows_);
  const BinnedTable& source = compact_ ? sample_table_ : table_;
  if (std::exchange(layout_is_stale_, settings_.colsample_bytree < 1)) {
    layout_.arrange(context_, source, draw_features(), bundles_, settings_.histogram_layout);
  }
  const uint8_t* mask = compact_ || in_sample_.empty() ? nullptr : in_sample_.data();
  partition_.reset(context_, source.rows(), mask);
  GrownTree grown = grower_.grow({layout_, compact_ ? sample_cells_ : cells_, partition_});

  // The partition already knows the leaves of the rows that grew the tree.
  if (!compact_) partition_.add_values(context_, grown.leaves, &scores_[first]);
  if (compact_ || mask != nullptr) apply(grown, table_, &scores_[first], mask);
  for (size_t index = 0; index < watched_.size(); ++index) {
    apply(grown, watched_[index], &watched_scores_[index][output * watched_[index].rows()]);
  }
  grown.tree.output = static_cast<uint32_t>(output);
  forest_.trees.push_back(std::move(grown.tree));
}

void Booster::grow_round() {
  const size_t round = forest_.trees.size() / objective_.scores();
  const size_t period = std::max<size_t>(settings_.subsample_freq, 1);
  if (settings_.subsample < 1 && round % period == 0) draw_rows(round / period);
  for_each_slice(context_, table_.rows(), kSliceRows, [&](Range slice, size_t) {
    objective_.gradients(targets_, slice, {scores_.data(), gradients_.data(), hessians_.data()});
  });
  for (size_t output = 0; output < objective_.scores(); ++output) grow_tree(output);
}

Forest Booster::take_forest(size_t rounds) && {
  forest_.trees.resize(rounds * objective_.scores());
  return std::move(forest_);
}

}  // namespace gradfold

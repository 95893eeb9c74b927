#include "trees/boost/booster.h"

#include <algorithm>
#include <utility>

#include "device/plugins.h"
#include "trees/boost/leaf_quantiles.h"
#include "trees/boost/rebinning.h"
#include "trees/boost/row_sample.h"
#include "trees/cpu/cpu_engine.h"
#include "trees/device/device_engine.h"
#include "trees/growth/node_features.h"

namespace gradfold {
namespace {

std::vector<FeatureFacts> facts_of(const std::vector<FeatureBins>& bins,
                                   const TreeSettings& settings) {
  std::vector<FeatureFacts> facts;
  facts.reserve(bins.size());
  for (const FeatureBins& feature : bins) {
    facts.push_back({static_cast<uint32_t>(facts.size()), static_cast<uint32_t>(feature.count),
                     feature.categorical, static_cast<int8_t>(settings.monotone_of(facts.size()))});
  }
  return facts;
}

// The view's bins as a device holds them: row-major, and with no other rows.
DeviceTable by_rows(const Context& context, const BinnedView& view,
                    const std::vector<FeatureFacts>& facts) {
  DeviceTable turned(facts, view.rows.size());
  for_each_slice(context, view.rows.size(), 1024, [&](Range positions, size_t) {
    const Range rows{view.rows[positions.begin], view.rows[positions.end - 1] + 1};
    std::vector<uint16_t> scratch;
    for (size_t feature = 0; feature < facts.size(); ++feature) {
      const on_device::BinPlace place = turned.places[feature];
      view.table->visit_rows(feature, rows, scratch, [&](const auto* bins) {
        for (size_t position = positions.begin; position < positions.end; ++position) {
          const uint16_t bin = bins[view.rows[position] - rows.begin];
          uint8_t* bytes = &turned.bins[position * turned.stride + place.byte];
          bytes[0] = static_cast<uint8_t>(bin);
          if (place.wide) bytes[1] = static_cast<uint8_t>(bin >> 8);
        }
      });
    }
  });
  return turned;
}

BinnedTree scaled(const BinnedTree& tree, double factor) {
  BinnedTree copy;  // whose routings point into the other's tables
  copy.routings = tree.routings;
  copy.leaves = tree.leaves;
  for (NodeValue& leaf : copy.leaves) leaf.value *= factor;
  return copy;
}

}  // namespace

Booster::Booster(const Context& context, const TreeSettings& settings, const Objective& objective,
                 const BinnedFeatures& features, const Targets& targets, ScoredRows training,
                 std::vector<ScoredRows> watched, size_t first_round)
    : context_(context),
      settings_(settings),
      objective_(objective),
      targets_(targets),
      training_(std::move(training)),
      watched_(std::move(watched)),
      first_round_(first_round),
      features_(features),
      gradients_(training_.scores.size()) {
  set_up_engine();
  if (!settings.is_random_forest()) return;
  for (const ScoredRows& other : watched_)
    watched_starts_.emplace_back(other.scores.begin(), other.scores.end());
}

void Booster::set_up_engine() {
  facts_ = facts_of(features_.bins, settings_);
  hessians_ = Buffer<float>(
      objective_.has_unit_hessian(targets_) && !settings_.goss ? 0 : gradients_.size());
  in_sample_ = Buffer<uint8_t>(settings_.goss || settings_.subsample < 1 ? targets_.rows() : 0, 1);
  has_gradients_ = false;
  engine_ = make_engine();
}

void Booster::settings_changed() {
  engine_->fetch_scores();
  engine_.reset();
  set_up_engine();
}

RowArrays Booster::arrays() {
  return {targets_.rows(),   objective_.scores(), training_.scores.data(),
          gradients_.data(), hessians_.data(),    in_sample_.data()};
}

bool Booster::gradients_on_host() const { return settings_.goss || !objective_.is_rowwise(); }

std::unique_ptr<TreeEngine> Booster::make_engine() {
  Device* device = device_of(context_);
  if (device == nullptr) {
    return std::make_unique<CpuEngine>(EngineInputs{context_, settings_, objective_, features_,
                                                    training_.view, targets_, facts_, arrays()});
  }
  if (!targets_.workers.is_alone()) require_cpu(context_, "fits on a cluster");
  DeviceLoss loss;
  if (!gradients_on_host()) {
    loss = {objective_.losses(), targets_.values.data(), targets_.columns,
            targets_.weights.empty() ? nullptr : targets_.weights.data()};
  }
  return std::make_unique<DeviceEngine>(*device, by_rows(context_, training_.view, facts_),
                                        arrays(), loss, settings_, features_.bins);
}

void Booster::prepare_gradients(size_t round) {
  const bool first = !std::exchange(has_gradients_, true);
  const size_t period = std::max<size_t>(settings_.subsample_freq, 1);
  bool resampled = settings_.subsample < 1 && (first || round % period == 0);
  if (resampled) draw_rows(context_, settings_, round / period, arrays(), targets_.workers);
  if (gradients_on_host()) {
    engine_->fetch_scores();
    objective_.gradients(context_, targets_,
                         {training_.scores.data(), gradients_.data(), hessians_.data()},
                         {settings_.seed, round, settings_.learning_rate, &position_biases_});
    // In the first rounds every row's gradient is large, so none is left out.
    if (settings_.goss && static_cast<double>(round) * settings_.learning_rate >= 1) {
      draw_rows_by_gradient(context_, settings_, round, arrays(), targets_.workers);
      resampled = true;
    }
    engine_->gradients_changed();
  } else if (first || !settings_.is_random_forest()) {
    engine_->compute_gradients();
  }
  if (resampled || (first && settings_.goss)) engine_->sample_changed();
}

GrownTree Booster::grow_tree(size_t output, size_t round, double rate) {
  const size_t number = round * objective_.scores() + output;
  GrownTree grown = engine_->grow_tree(
      {output,
       draw_features(features_.splittable, settings_.colsample_bytree,
                     Random(settings_.seed, Purpose::kColumnSample, number)),
       Random(settings_.seed, Purpose::kNode, number), rate, objective_.largest_step()});
  if (const std::optional<double> level = objective_.leaf_quantile(output)) {
    engine_->fetch_scores();
    partition_.reset(context_, training_.view, in_sample_.data());
    partition_.split(context_, grown.binned.routings);
    fit_leaf_quantiles(context_, settings_, partition_, objective_.leaf_targets(targets_),
                       training_.scores.data() + output * targets_.rows(), *level,
                       objective_.leaf_reach(), rate, grown);
  }
  return grown;
}

void Booster::add_to_watched(const BinnedTree& tree, size_t output) {
  for (ScoredRows& other : watched_)
    partition_.add_tree(context_, other.view, tree,
                        other.scores.data() + output * other.view.rows.size());
}

// The scores become the start plus the mean of the trees so far.
void Booster::average_into_watched(const BinnedTree& tree, size_t output) {
  const double fraction = 1 / static_cast<double>(factors_.size());
  for (size_t index = 0; index < watched_.size(); ++index) {
    const size_t rows = watched_[index].view.rows.size();
    for (size_t at = output * rows; at < (output + 1) * rows; ++at)
      watched_[index].scores[at] -=
          fraction * (watched_[index].scores[at] - watched_starts_[index][at]);
  }
  add_to_watched(scaled(tree, fraction), output);
}

std::vector<size_t> Booster::draw_dropped(size_t round) const {
  const Random random(settings_.seed, Purpose::kDroppedTrees, round);
  std::vector<size_t> dropped;
  if (!settings_.is_dart() || random.uniform(factors_.size()) < settings_.skip_drop) return dropped;
  const double chance = std::min(*settings_.drop_rate, static_cast<double>(settings_.max_drop) /
                                                           static_cast<double>(factors_.size()));
  for (size_t earlier = 0; earlier < factors_.size() && dropped.size() < settings_.max_drop;
       ++earlier) {
    if (random.uniform(earlier) < chance) dropped.push_back(earlier);
  }
  return dropped;
}

void Booster::add_rounds_again(const std::vector<size_t>& rounds, double to_training,
                               double to_watched) {
  for (const size_t round : rounds) {
    for (size_t output = 0; output < objective_.scores(); ++output) {
      const BinnedTree& tree = binned_trees_[round * objective_.scores() + output];
      engine_->add_tree(scaled(tree, to_training * factors_[round]), output, false);
      if (to_watched != 0) add_to_watched(scaled(tree, to_watched * factors_[round]), output);
    }
  }
}

std::span<const Tree> Booster::grow_round(std::span<const Tree> known) {
  const size_t round = first_round_ + factors_.size();
  // DART grows a round without k earlier ones, and then scales all k + 1 to weigh what k did.
  const std::vector<size_t> dropped = draw_dropped(round);
  const double fraction = 1 / static_cast<double>(dropped.size() + 1);
  add_rounds_again(dropped, -1, 0);
  if (known.empty() || objective_.learns_biases()) prepare_gradients(round);
  factors_.push_back(1);
  for (size_t output = 0; output < objective_.scores(); ++output) {
    const double rate = settings_.is_random_forest() ? 1 : settings_.learning_rate * fraction;
    GrownTree grown = known.empty() ? grow_tree(output, round, rate)
                                    : GrownTree{.tree = known[output],
                                                .binned = in_bins(known[output], features_.bins)};
    if (settings_.is_random_forest()) {
      average_into_watched(grown.binned, output);
    } else {
      engine_->add_tree(grown.binned, output, known.empty());
      add_to_watched(grown.binned, output);
    }
    trees_.push_back(std::move(grown.tree));
    if (settings_.is_dart()) binned_trees_.push_back(std::move(grown.binned));
  }
  add_rounds_again(dropped, 1 - fraction, -fraction);
  for (const size_t earlier : dropped) factors_[earlier] *= 1 - fraction;
  return std::span(trees_).last(objective_.scores());
}

void Booster::drop_last_round() {
  for (size_t output = objective_.scores(); output-- > 0; trees_.pop_back()) {
    scale_leaves(trees_.back(), -1);
    const BinnedTree opposite = in_bins(trees_.back(), features_.bins);
    engine_->add_tree(opposite, output, false);
    add_to_watched(opposite, output);
  }
  factors_.pop_back();
  ++first_round_;
}

std::span<const double> Booster::training_scores() {
  engine_->fetch_scores();
  return training_.scores;
}

void Booster::keep() {
  if (settings_.is_dart()) kept_factors_ = factors_;
  kept_factors_.resize(factors_.size(), 1);
}

std::vector<Tree> Booster::kept_trees() const {
  const size_t rounds = kept_factors_.size();
  std::vector<Tree> trees(trees_.begin(),
                          trees_.begin() + static_cast<ptrdiff_t>(rounds * objective_.scores()));
  for (size_t index = 0; index < trees.size(); ++index) {
    const double factor = settings_.is_random_forest() ? 1 / static_cast<double>(rounds)
                                                       : kept_factors_[index / objective_.scores()];
    scale_leaves(trees[index], factor);
  }
  return trees;
}

}  // namespace gradfold

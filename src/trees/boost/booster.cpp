#include "trees/boost/booster.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.h"
#include "dataset/device_bins.h"
#include "device/plugins.h"
#include "trees/boost/leaf_quantiles.h"
#include "trees/boost/linear_leaves.h"
#include "trees/boost/rebinning.h"
#include "trees/boost/row_sample.h"
#include "trees/cpu/cpu_engine.h"
#include "trees/device/device_engine.h"
#include "trees/growth/node_features.h"

namespace gradfold {
namespace {

// Up to this size, each thread gets an engine and whole trees of its own.
constexpr size_t kMostBytesSideBySide = size_t{32} << 20;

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
                    const std::vector<FeatureBins>& features,
                    const std::vector<FeatureFacts>& facts) {
  const DeviceBins* there = view.table->on_device();
  if (there != nullptr && view.is_whole() && there->device->name == device_of(context)->name)
    return {facts, there->layout, there->memory.data()};
  DeviceTable turned{facts, row_layout(features)};
  const size_t stride = turned.layout.bytes();
  turned.bins.resize(view.rows.size() * stride);
  for_each_slice(context, view.rows.size(), 1024, [&](Range positions, size_t) {
    const Range rows{view.rows[positions.begin], view.rows[positions.end - 1] + 1};
    std::vector<uint16_t> scratch;
    for (size_t feature = 0; feature < facts.size(); ++feature) {
      const on_device::BinPlace place = turned.layout.places[feature];
      view.table->visit_rows(feature, rows, scratch, [&](const auto* bins) {
        for (size_t position = positions.begin; position < positions.end; ++position) {
          const uint16_t bin = bins[view.rows[position] - rows.begin];
          uint8_t* bytes = &turned.bins[position * stride + place.byte];
          bytes[0] = static_cast<uint8_t>(bin);
          if (place.wide != 0) bytes[1] = static_cast<uint8_t>(bin >> 8);
        }
      });
    }
  });
  return turned;
}

// Roughly what an engine holds: a copy of the bins, a few words a row, and the leaves' histograms.
size_t engine_bytes(const BinnedFeatures& features, size_t leaves) {
  size_t bins = 0;
  for (const size_t feature : features.splittable) bins += features.bins[feature].count;
  return features.table.rows() * (features.splittable.size() + 24) + leaves * bins * 16;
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
  set_up_engines();
  if (!settings.is_random_forest()) return;
  for (const ScoredRows& other : watched_)
    watched_starts_.emplace_back(other.scores.begin(), other.scores.end());
}

void Booster::set_up_engines() {
  facts_ = facts_of(features_.bins, settings_);
  needs_dispersion_ =
      settings_.cat_penalty > 0 && std::ranges::any_of(features_.splittable, [&](size_t feature) {
        return facts_[feature].has_many_categories();
      });
  const bool by_gradient = settings_.samples_by_gradient();
  hessians_ =
      Buffer<float>(objective_.has_unit_hessian(targets_) && !by_gradient ? 0 : gradients_.size());
  in_sample_ = Buffer<uint8_t>(by_gradient || settings_.subsample < 1 ? targets_.rows() : 0, 1);
  has_gradients_ = false;
  weighed_rows_ = side_trees_ = 0;
  sides_.clear();
  vector_leaves_.reset();
  if (settings_.vector_leaves.value_or(false) && objective_.scores() > 1)
    vector_leaves_.emplace(context_, settings_, objective_, targets_.workers, all_arrays());
  if (Device* device = device_of(context_)) {
    main_.engine = make_device_engine(*device);
    return;
  }
  const auto inputs = [&](const Workshop& shop) {
    return EngineInputs{shop.context,   settings_, objective_, features_,
                        training_.view, targets_,  facts_,     arrays()};
  };
  auto first = std::make_unique<CpuEngine>(inputs(main_));
  side_trees_ = trees_side_by_side();
  const size_t sides = std::min<size_t>(side_trees_, context_.threads());
  while (sides_.size() < sides) {
    Workshop& shop = sides_.emplace_back(context_, sides);
    shop.engine = std::make_unique<CpuEngine>(inputs(shop), first.get());
  }
  main_.engine = std::move(first);
}

// How many of a round's trees, from the first on, are each grown by a part of the threads.
size_t Booster::trees_side_by_side() const {
  const size_t threads = context_.threads();
  if (threads == 1 || vector_leaves_ || !targets_.workers.is_alone() || settings_.memory != 0 ||
      engine_bytes(features_, settings_.num_leaves) > kMostBytesSideBySide)
    return 0;
  // A tree that would be left to grow alone gets all the threads.
  return objective_.scores() - (objective_.scores() % threads == 1 ? 1 : 0);
}

void Booster::settings_changed() {
  main_.engine->fetch_scores();
  main_.engine.reset();
  set_up_engines();
}

RowArrays Booster::arrays() { return vector_leaves_ ? vector_leaves_->sketch() : all_arrays(); }

RowArrays Booster::all_arrays() {
  return {targets_.rows(),   objective_.scores(), training_.scores.data(),
          gradients_.data(), hessians_.data(),    in_sample_.data()};
}

bool Booster::gradients_on_host() const {
  return settings_.samples_by_gradient() || vector_leaves_ ||
         settings_.linear_tree.value_or(false) || !objective_.is_rowwise();
}

const char* Booster::work_on_host() const {
  if (vector_leaves_) return "the gradients and values of vector leaves";
  if (settings_.linear_tree.value_or(false)) return "the gradients and values of linear leaves";
  if (settings_.samples_by_gradient()) return "the gradients and samples of goss and mvs";
  if (!objective_.is_rowwise()) return "the gradients of this objective";
  return objective_.leaf_quantile(0) ? "the quantiles in the leaves" : nullptr;
}

std::unique_ptr<TreeEngine> Booster::make_device_engine(Device& device) {
  if (!targets_.workers.is_alone()) require_cpu(context_, "fits on a cluster");
  DeviceLoss loss;
  if (!gradients_on_host()) {
    loss = {objective_.losses(), targets_.values.data(), targets_.columns,
            targets_.weights.empty() ? nullptr : targets_.weights.data()};
  }
  return std::make_unique<DeviceEngine>(device,
                                        by_rows(context_, training_.view, features_.bins, facts_),
                                        arrays(), loss, settings_, features_.bins);
}

void Booster::prepare_gradients(size_t round) {
  const bool first = !std::exchange(has_gradients_, true);
  const size_t period = std::max<size_t>(settings_.subsample_freq, 1);
  bool resampled = settings_.subsample < 1 && !settings_.mvs && (first || round % period == 0);
  if (resampled) draw_rows(context_, settings_, round / period, arrays(), targets_);
  if (gradients_on_host()) {
    main_.engine->fetch_scores();
    objective_.gradients(context_, targets_,
                         {training_.scores.data(), gradients_.data(), hessians_.data()},
                         {settings_.seed, round, settings_.learning_rate, &position_biases_,
                          vector_leaves_.has_value()});
    if (vector_leaves_) vector_leaves_->draw_sketch(round);
    if (settings_.mvs) {
      weighed_rows_ = draw_rows_by_size(context_, settings_, round, arrays(), targets_.workers);
      resampled = true;
    }
    // In the first rounds every row's gradient is large, so none is left out.
    if (settings_.goss && static_cast<double>(round) * settings_.learning_rate >= 1) {
      draw_rows_by_gradient(context_, settings_, round, arrays(), targets_.workers);
      resampled = true;
    }
    main_.engine->gradients_changed();
  } else if (first || !settings_.is_random_forest()) {
    main_.engine->compute_gradients();
  }
  if (!resampled && !(first && settings_.goss)) return;
  main_.engine->sample_changed();
  for_each_task(context_, sides_.size(),
                [&](size_t index, size_t) { sides_[index].engine->sample_changed(); });
}

double Booster::largest_step() const {
  // A random forest's steps cannot diverge, so a limit that is given replaces the objective's.
  const bool has_own_limit = settings_.is_random_forest() && settings_.max_delta_step.is_set();
  return has_own_limit ? HUGE_VAL : objective_.largest_step();
}

GrownTree Booster::grow_tree(Workshop& shop, size_t output, size_t round, double rate) {
  const size_t number = round * objective_.scores() + output;
  GrownTree grown =
      shop.engine->grow_tree({output,
                              draw_features(features_.splittable, settings_.colsample_bytree,
                                            Random(settings_.seed, Purpose::kColumnSample, number)),
                              Random(settings_.seed, Purpose::kNode, number), rate, largest_step(),
                              weighed_rows_, needs_dispersion_});
  if (const std::optional<double> level = objective_.leaf_quantile(output)) {
    shop.engine->fetch_scores();
    RowPartition& partition = shop.router.partition();
    partition.reset(shop.context, training_.view, in_sample_.data());
    partition.split(shop.context, grown.binned.routings);
    fit_leaf_quantiles(shop.context, settings_, partition, objective_.leaf_targets(targets_),
                       training_.scores.data() + output * targets_.rows(), *level,
                       objective_.leaf_reach(), rate, grown);
  }
  if (grows_linear_leaves() && !grown.tree.nodes.empty()) {
    choose_leaf_features(training_.raw, grown.tree);
    shop.leaf_rows.gather(shop.context, training_.view, training_.raw, grown.tree, grown.binned);
    const double largest =
        std::min(largest_step(), rate * settings_.max_delta_step.value_or(HUGE_VAL));
    fit_linear_leaves(shop.context, targets_.workers, shop.leaf_rows, arrays(),
                      {rate, settings_.linear_lambda.value_or(0), largest}, grown.tree);
  }
  return grown;
}

// Grows the round's one tree and adds it to the scores. Returns it as a tree for each output.
std::vector<GrownTree> Booster::grow_vector_tree(size_t round, double rate) {
  const GrownTree shape = grow_tree(main_, 0, round, rate);
  std::vector<Tree> trees = vector_leaves_->fit(training_.view, shape, rate, largest_step());
  if (!settings_.is_random_forest()) {
    vector_leaves_->add_to_training(trees);
    for (ScoredRows& other : watched_)
      vector_leaves_->add_to_others(other.view, shape.binned, trees, other.scores.data());
  }
  std::vector<GrownTree> grown;
  for (Tree& tree : trees) {
    GrownTree& one = grown.emplace_back(GrownTree{std::move(tree), {}});
    if (settings_.is_dart() || settings_.is_random_forest())
      one.binned = in_bins(one.tree, features_.bins);
    if (settings_.is_random_forest()) average_into_watched(main_, one);
  }
  return grown;
}

// Grows a tree for each output, or recalls it, and adds it to the scores.
std::vector<GrownTree> Booster::grow_each_tree(size_t round, double rate,
                                               std::span<const Tree> known) {
  std::vector<GrownTree> made(objective_.scores());
  const auto make = [&](Workshop& shop, size_t output) {
    const GrownTree& grown = made[output] =
        known.empty() ? grow_tree(shop, output, round, rate) : recall(known[output], output);
    if (settings_.is_random_forest()) return average_into_watched(shop, grown);
    add_to_training(shop, grown.tree, grown.binned, 1, known.empty());
    add_to_watched(shop, grown.tree, grown.binned, 1);
  };
  for_each_task(context_, side_trees_,
                [&](size_t output, size_t thread) { make(sides_[thread], output); });
  for (size_t output = side_trees_; output < made.size(); ++output) make(main_, output);
  return made;
}

// As in LightGBM, boosting's first round is plain.
bool Booster::grows_linear_leaves() const {
  return settings_.linear_tree.value_or(false) &&
         (goes_on_ || settings_.is_random_forest() || trees_.size() >= objective_.scores());
}

void Booster::add_to_training(Workshop& shop, const Tree& tree, const BinnedTree& binned,
                              double factor, bool just_grown) {
  double* scores = training_.scores.data() + tree.output * targets_.rows();
  if (vector_leaves_)  // whose engine has no scores
    return shop.router.add_tree(shop.context, training_.view, scaled(binned, factor), scores);
  if (tree.linear.empty())
    return shop.engine->add_tree(scaled(binned, factor), tree.output, just_grown);
  if (!just_grown) shop.leaf_rows.gather(shop.context, training_.view, training_.raw, tree, binned);
  shop.engine->fetch_scores();
  shop.leaf_rows.add(shop.context, tree, factor, scores);
  shop.engine->scores_changed();
}

void Booster::add_to_watched(Workshop& shop, const Tree& tree, const BinnedTree& binned,
                             double factor) {
  for (ScoredRows& other : watched_) {
    double* scores = other.scores.data() + tree.output * other.view.rows.size();
    if (tree.linear.empty()) {
      shop.router.add_tree(shop.context, other.view, scaled(binned, factor), scores);
    } else {
      shop.leaf_rows.gather(shop.context, other.view, other.raw, tree, binned);
      shop.leaf_rows.add(shop.context, tree, factor, scores);
    }
  }
}

// The scores become the start plus the mean of the trees so far.
void Booster::average_into_watched(Workshop& shop, const GrownTree& grown) {
  const double fraction = 1 / static_cast<double>(factors_.size());
  const size_t output = grown.tree.output;
  for (size_t index = 0; index < watched_.size(); ++index) {
    const size_t rows = watched_[index].view.rows.size();
    for (size_t at = output * rows; at < (output + 1) * rows; ++at)
      watched_[index].scores[at] -=
          fraction * (watched_[index].scores[at] - watched_starts_[index][at]);
  }
  add_to_watched(shop, grown.tree, grown.binned, fraction);
}

std::vector<size_t> Booster::draw_dropped(size_t round) const {
  const Random random(settings_.seed, Purpose::kDroppedTrees, round);
  std::vector<size_t> dropped;
  if (!settings_.is_dart() || random.uniform(factors_.size()) < settings_.skip_drop) return dropped;
  const auto weight_of = [&](size_t earlier) {
    return settings_.uniform_drop.value_or(true) ? 1 : rates_[earlier] * factors_[earlier];
  };
  double total = 0;
  for (size_t earlier = 0; earlier < factors_.size(); ++earlier) total += weight_of(earlier);
  const double mean = total / static_cast<double>(factors_.size());
  // This is LightGBM's limit. Where every weight is 1, it drops max_drop rounds on average.
  const double chance =
      std::min(*settings_.drop_rate, static_cast<double>(settings_.max_drop) / (mean * total));
  for (size_t earlier = 0; earlier < factors_.size() && dropped.size() < settings_.max_drop;
       ++earlier) {
    if (random.uniform(earlier) < chance * weight_of(earlier) / mean) dropped.push_back(earlier);
  }
  return dropped;
}

void Booster::add_rounds_again(const std::vector<size_t>& rounds, double to_training,
                               double to_watched) {
  const size_t scores = objective_.scores();
  for (const size_t round : rounds) {
    for (size_t index = round * scores; index < (round + 1) * scores; ++index) {
      add_to_training(main_, trees_[index], binned_trees_[index], to_training * factors_[round]);
      if (to_watched != 0)
        add_to_watched(main_, trees_[index], binned_trees_[index], to_watched * factors_[round]);
    }
  }
}

GrownTree Booster::recall(const Tree& known, size_t output) const {
  if (known.output != output || (!known.linear.empty() && !grows_linear_leaves()))
    fail("the checkpoint's trees do not fit its options; to start again, leave out --resume");
  return {known, in_bins(known, features_.bins)};
}

std::span<const Tree> Booster::grow_round(std::span<const Tree> known) {
  const size_t round = first_round_ + factors_.size();
  // DART grows a round without k earlier ones, which then give up to it a fraction of their weight:
  // 1 / (k + 1), or in XGBoost's way rate / (k + rate).
  const std::vector<size_t> dropped = draw_dropped(round);
  const bool as_xgboost = !dropped.empty() && settings_.xgboost_dart_mode.value_or(false);
  const double own = as_xgboost ? settings_.learning_rate : 1;
  const double fraction = own / (static_cast<double>(dropped.size()) + own);
  const double rate = settings_.is_random_forest() ? 1
                      : as_xgboost                 ? fraction
                                                   : settings_.learning_rate * fraction;
  add_rounds_again(dropped, -1, 0);
  if (known.empty() || objective_.learns_biases()) prepare_gradients(round);
  factors_.push_back(1);
  rates_.push_back(rate);
  for (GrownTree& grown : vector_leaves_&& known.empty() ? grow_vector_tree(round, rate)
                                                         : grow_each_tree(round, rate, known)) {
    trees_.push_back(std::move(grown.tree));
    if (settings_.is_dart()) binned_trees_.push_back(std::move(grown.binned));
  }
  add_rounds_again(dropped, 1 - fraction, -fraction);
  for (const size_t earlier : dropped) factors_[earlier] *= 1 - fraction;
  return std::span(trees_).last(objective_.scores());
}

void Booster::drop_last_round() {
  for (size_t output = objective_.scores(); output-- > 0; trees_.pop_back()) {
    const BinnedTree binned = in_bins(trees_.back(), features_.bins);
    add_to_training(main_, trees_.back(), binned, -1);
    add_to_watched(main_, trees_.back(), binned, -1);
  }
  factors_.pop_back();
  rates_.pop_back();
  ++first_round_;
}

std::span<const double> Booster::training_scores() {
  main_.engine->fetch_scores();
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

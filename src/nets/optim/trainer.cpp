#include "nets/optim/trainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cluster/cluster.h"
#include "core/fail.h"
#include "core/text.h"
#include "device/plugins.h"

namespace gradfold {

Trainer::Trainer(const Context& context, const GraphSpec& graph, const FitSpec& options)
    : context_(context),
      options_(options),
      network_(graph),
      loss_(network_.features
                ? network_.features->loss(network_.outputs(), options)
                : NetLoss(*options.loss.objective).smoothed(options.net.label_smoothing)),
      rules_(network_, options),
      scratch_(context.threads()) {
  require_cpu(context, "networks");
  const size_t count = network_.parameters.size();
  index_of_.resize(count);
  learners_.resize(count);
  updates_.resize(count);
  deposits_.resize(count);
  task_ends_.resize(count);
  for (size_t index = 0; index < count; ++index) {
    const Parameter& table = network_.parameters[index];
    if (table.kind != Parameter::Kind::kEmbedding) continue;
    const auto serves = [&](const RowIndex& made) { return made.serves(table); };
    const auto found = std::ranges::find_if(indexes_, serves);
    index_of_[index] = found != indexes_.end() ? &*found : &indexes_.emplace_back(table);
  }
}

const Network& Trainer::network() {
  for (const auto& learner : learners_) {
    if (learner) learner->settle(context_);
  }
  if (network_.tallies() && network_.is_packed_for_training()) network_.repack();
  return network_;
}

void Trainer::set_weights(size_t parameter, std::span<const float> values) {
  network_.parameters[parameter].set(values);
  if (const auto& learner = learners_[parameter]) {
    learner->adopt();
    if (rules_.has_slow_weights()) learner->keep_slow_weights();
  }
  network_.repack();
}

void Trainer::set_all_weights(
    const std::function<std::vector<float>(const Parameter&)>& values_of) {
  for (Parameter& parameter : network_.parameters) parameter.set(values_of(parameter));
  network_.repack();
}

void Trainer::change_options(const FitSpec& changed) {
  rules_ = StepRules(network_, changed);
  options_ = changed;
}

void Trainer::set_option(const std::string& layer, const std::string& name,
                         const Options::Value& value) {
  std::vector<std::string> owners;
  for (const Parameter& parameter : network_.parameters) {
    LayerOptions& owner = network_.layers[parameter.layer];
    if (owner.name == layer) {
      owner.set(name, value);
      rules_ = StepRules(network_, options_);
      return;
    }
    owners.push_back(owner.name);
  }
  fail_usage("there is no layer {} with weights; {}", quote(layer), suggest(layer, owners));
}

void Trainer::make_learner(size_t parameter, const kernels::UpdateRule& rule) {
  Parameter& weights = network_.parameters[parameter];
  RowIndex* index = index_of_[parameter];
  learners_[parameter] = index != nullptr ? make_embedding_learner(context_, weights, rule, *index)
                                          : make_dense_learner(context_, weights, rule);
  if (rules_.has_slow_weights()) learners_[parameter]->keep_slow_weights();
}

std::vector<int64_t> Trainer::counters() const {
  std::vector<int64_t> counts(updates_.begin(), updates_.end());
  counts.push_back(static_cast<int64_t>(steps_));
  return counts;
}

void Trainer::visit_state(const VisitArray& visit) {
  network();
  for (size_t index = 0; index < learners_.size(); ++index) {
    visit(network_.parameters[index].values);
    if (updates_[index] == 0) continue;
    if (!learners_[index]) make_learner(index, rules_.rule(index, 1, 1));
    learners_[index]->visit_state(visit);
  }
}

void Trainer::restore(const std::vector<int64_t>& counters, const VisitArray& fill) {
  if (counters.size() != updates_.size() + 1) fail("the checkpoint's state does not fit its net");
  updates_.assign(counters.begin(), counters.end() - 1);
  steps_ = counters.back();
  visit_state(fill);
  network_.repack();
}

void Trainer::start(const Feeds& feeds, size_t slices, double epoch) {
  if (!network_.is_packed_for_training()) network_.repack_for_training(context_);
  const double rate_factor = rules_.rate_factor(steps_ + 1, epoch);
  for (RowIndex& rows : indexes_) rows.is_current = false;
  size_t scratch_floats = 2 * network_.outputs();
  for (size_t index = 0; index < learners_.size(); ++index) {
    std::unique_ptr<Learner>& learner = learners_[index];
    deposits_[index] = {};
    if (rules_.is_frozen(index)) {
      if (learner) learner->settle(context_);
      continue;
    }
    const kernels::UpdateRule rule = rules_.rule(index, rate_factor, updates_[index] + 1);
    RowIndex* rows = index_of_[index];
    if (rows != nullptr && !std::exchange(rows->is_current, true)) rows->build(context_, feeds);
    if (!learner) make_learner(index, rule);
    learner->rule = rule;
    deposits_[index] = learner->start(context_, feeds, slices);
    scratch_floats = std::max(scratch_floats, learner->scratch_floats());
  }
  for (Buffer<float>& scratch : scratch_) scratch.reset(scratch_floats);
  workspaces_.prepare(network_, std::min<size_t>(context_.threads(), slices), true);
  losses_.assign(slices, {});
}

Pass Trainer::pass_of(size_t slice, float* memory) const {
  const Random random(options_.training.random_state, Purpose::kDropout, steps_);
  return {network_.plan, network_.parameters, *feeds_, memory, deposits_.data(), slice, random};
}

Pass Trainer::begin_slice(size_t slice, size_t thread) {
  for (const Deposit& deposit : deposits_)
    std::fill_n(deposit.sums + slice * deposit.slice_floats, deposit.slice_floats, 0.0F);
  return pass_of(slice, workspaces_[thread]);
}

// Writes the outputs' gradients, and adds the group's part of the mean loss to its slice's.
void Trainer::take_loss(const Pass& pass, size_t thread) {
  float* scratch = scratch_[thread].data();
  const Shape shape = network_.output.shape;
  const size_t outputs = shape.size();
  const View gradients = pass.gradient(network_.output);
  double sum = 0;
  for (size_t row = 0; row < pass.rows(); ++row) {
    const size_t sample = pass.samples[row];
    const double weight =
        unit_weight_ * (pass.feeds.weights != nullptr ? pass.feeds.weights[sample] : 1);
    const float* targets = pass.feeds.targets + sample * loss_.targets(outputs);
    if (shape.pixels() == 1) {
      sum += weight * loss_.of_row({pass.value(network_.output).rows()[row], outputs}, targets,
                                   weight, gradients.rows()[row]);
      continue;
    }
    network_.copy_output(pass, row, scratch);
    sum += weight * loss_.of_row({scratch, outputs}, targets, weight, scratch + outputs);
    from_planes(shape, scratch + outputs, gradients.of_sample(row));
  }
  losses_[pass.slice].sum += sum;
}

double Trainer::run_slices(size_t slice_rows) {
  // On a cluster each worker takes some slices, and then all get what the others left.
  Range own{0, losses_.size()};
  std::vector<std::span<std::byte>> left;
  if (const Collective* collective = collective_of(context_)) {
    own = part_of(losses_.size(), collective->size, collective->rank);
    left.push_back(std::as_writable_bytes(std::span(losses_)));
    for (const Deposit& deposit : deposits_) {
      const std::span floats =
          deposit.sums != nullptr
              ? std::span(deposit.sums, losses_.size() * deposit.slice_floats)
              : std::span(deposit.rows, deposit.tiling.rows * deposit.tiling.width);
      if (!floats.empty()) left.push_back(std::as_writable_bytes(floats));
    }
    for (const std::span<std::byte> memory : left) std::ranges::fill(memory, std::byte{0});
  }
  if (network_.tallies()) {
    stages_.run(context_, *feeds_, own, workspaces_, *this);
  } else {
    for_each_task(context_, own.size(), [&](size_t task, size_t thread) {
      const size_t slice = own.begin + task;
      network_.run_slice(begin_slice(slice, thread), slice_of(feeds_->rows, slice_rows, slice),
                         [&](const Pass& group) { take_loss(group, thread); });
    });
  }
  for (const std::span<std::byte> memory : left) all_combine(context_, memory);
  double loss = 0;
  for (const SliceLoss& slice : losses_) loss += slice.sum;
  return loss;
}

void Trainer::finish() {
  for (size_t round = 0; round < 2; ++round) {
    size_t tasks = 0;
    for (size_t index = 0; index < learners_.size(); ++index)
      task_ends_[index] = tasks += rules_.is_frozen(index) ? 0 : learners_[index]->tasks(round);
    for_each_task(context_, tasks, [&](size_t task, size_t thread) {
      const FlushSubnormals flush;
      const size_t index =
          std::upper_bound(task_ends_.begin(), task_ends_.end(), task) - task_ends_.begin();
      learners_[index]->run(round, task - (index > 0 ? task_ends_[index - 1] : 0),
                            scratch_[thread].data());
    });
  }
  for (size_t index = 0; index < updates_.size(); ++index) {
    if (!rules_.is_frozen(index) && rules_.meets_after(++updates_[index]))
      learners_[index]->meet_slow_weights(context_);
  }
  network_.repack_for_training(context_);
  ++steps_;
}

double Trainer::step(const Feeds& feeds, double epoch, double divisor, double share) {
  feeds_ = &feeds;
  unit_weight_ = 1 / divisor;
  const size_t slice_rows = network_.slice_rows(feeds.rows);
  start(feeds, ceil_div(feeds.rows, slice_rows), epoch);
  const double loss = run_slices(slice_rows);
  if (!std::isfinite(loss))
    throw Diverged(fmt::format("the loss became {} at step {}; lower learning_rate",
                               std::isnan(loss) ? "NaN" : "infinite", steps_ + 1));
  stages_.remember(pass_of(0, nullptr), network_.parameters, share);
  finish();
  return loss;
}

void Trainer::predict(const Feeds& feeds, float* out) {
  gradfold::predict(context_, network(), feeds, workspaces_, out);
}

}  // namespace gradfold

#include "nets/optim/stages.h"

#include <algorithm>

#include "cluster/cluster.h"

namespace gradfold {

Stages::Stages(const Network& network) : network_(network) {
  for (size_t step = 0; step < network.steps.size(); ++step) {
    const size_t size = network.steps[step].layer->tally_size();
    if (size == 0) continue;
    starts_.push_back(step);
    totals_.emplace_back(2 * size);
    tally_stride_ = std::max(tally_stride_, round_up(size, 8));
  }
  starts_.push_back(network.steps.size());
}

void Stages::begin(Slice& slice, const Pass& pass) {
  if (slice.memory.empty()) slice.memory = Buffer<float>(pass.plan.floats_without_scratch(), 0);
  const Range rows = slice_of(pass.feeds.rows, network_.slice_rows(pass.feeds.rows), pass.slice);
  slice.samples.resize(rows.size());
  network_.order_samples(pass.feeds, rows, slice.samples.data());
  slice.pass.emplace(pass);
  slice.pass->memory = slice.memory.data();
  slice.pass->samples = slice.samples;
  for (const Network::Step& step : network_.steps) step.layer->start_slice(*slice.pass);
}

void Stages::forward(Pass& pass, size_t stage) {
  pass.totals = totals_[stage].data();
  const Range steps = steps_of(stage);
  for (size_t step = steps.begin; step < steps.end; ++step)
    network_.steps[step].layer->forward(pass);
  if (stage + 1 < totals_.size()) first_layer(stage + 1).tally(pass, tally_of(pass.slice));
}

// A stage's first layer waits for its sums, and so goes backward with the stage before it.
void Stages::backward(Pass& pass, size_t stage) {
  if (stage + 1 < totals_.size()) {
    pass.totals = totals_[stage + 1].data();
    first_layer(stage + 1).backward(pass);
  }
  const Range steps = steps_of(stage);
  for (size_t step = steps.end; step-- > steps.begin + (stage > 0 ? 1 : 0);) {
    if (network_.steps[step].learns) network_.steps[step].layer->backward(pass);
    network_.steps[step].layer->end_slice(pass);
  }
  pass.totals = totals_[stage].data();
  if (stage > 0) first_layer(stage).tally_gradient(pass, tally_of(pass.slice));
}

void Stages::add_tallies(const Context& context, size_t stage, bool of_gradients) {
  const bool is_shared = collective_of(context) != nullptr;
  if (is_shared) all_combine(context, std::as_writable_bytes(std::span(tallies_)));
  const size_t size = first_layer(stage).tally_size();
  double* totals = &totals_[stage][of_gradients ? size : 0];
  std::fill_n(totals, size, 0.0);
  for (size_t at = 0; at < tallies_.size(); at += tally_stride_)
    std::transform(totals, totals + size, &tallies_[at], totals, std::plus<>());
  if (is_shared) std::ranges::fill(tallies_, 0.0);
}

void Stages::run(const Context& context, const Feeds& feeds, Range own, Workspaces& workspaces,
                 Ends& ends) {
  tallies_.assign(ceil_div(feeds.rows, network_.slice_rows(feeds.rows)) * tally_stride_, 0);
  if (slices_.size() < own.size()) slices_.resize(own.size());
  const size_t last = totals_.size() - 1;
  // The last stage goes forward and backward in one turn.
  for (size_t turn = 0; turn <= 2 * last; ++turn) {
    const size_t stage = std::min(turn, 2 * last - turn);
    const auto take_slice = [&](size_t task, size_t thread) {
      const FlushSubnormals flush;
      if (turn == 0) begin(slices_[task], ends.begin_slice(own.begin + task, thread));
      Pass& pass = *slices_[task].pass;
      pass.thread_memory = workspaces[thread];
      if (turn <= last) forward(pass, stage);
      if (turn == last) {
        pass.plan.clear_gradients(pass.memory, pass.rows());
        ends.take_loss(pass, thread);
      }
      if (turn >= last) backward(pass, stage);
    };
    for_each_task(context, own.size(), take_slice, Dealing::kInRuns);
    if (turn < 2 * last) add_tallies(context, turn < last ? stage + 1 : stage, turn >= last);
  }
}

void Stages::remember(Pass pass, std::span<Parameter> parameters, double share) const {
  for (size_t stage = 1; stage < totals_.size(); ++stage) {
    pass.totals = totals_[stage].data();
    first_layer(stage).remember(pass, parameters, share);
  }
}

}  // namespace gradfold

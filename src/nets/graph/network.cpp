#include "nets/graph/network.h"

#include <algorithm>
#include <numeric>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "core/fail.h"
#include "core/text.h"

namespace gradfold {
namespace {

constexpr size_t kSlices = 64;  // in a batch, which is enough for that many cores
constexpr size_t kImageSliceRows = 8;
constexpr size_t kTalliedSliceRows = 32;
constexpr size_t kGroupFloats = 48 * 1024;       // a part of L2
constexpr size_t kNarrowGroupFloats = 8192;      // L1, where no product needs many rows
constexpr size_t kMostFloats = size_t{1} << 31;  // for one sample

#if defined(__x86_64__)
constexpr uint64_t kFlushBits = 0x8040;
uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr uint64_t kFlushBits = uint64_t{1} << 24;
uint64_t float_mode() {
  uint64_t mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
constexpr uint64_t kFlushBits = 0;
uint64_t float_mode() { return 0; }
void set_float_mode(uint64_t /*mode*/) {}
#endif

}  // namespace

FlushSubnormals::FlushSubnormals() : saved_(float_mode()) { set_float_mode(saved_ | kFlushBits); }
FlushSubnormals::~FlushSubnormals() { set_float_mode(saved_); }

Network::Network(const GraphSpec& graph) : Blueprint(graph) {
  const size_t floats = plan.sample_floats();
  if (floats > kMostFloats)
    fail("the net's layers hold {} values a sample, and the limit is {}", floats, kMostFloats);
  // Matrix products want several rows, even if those overflow the cache. An image is work enough.
  const bool images =
      std::ranges::any_of(shapes, [](const auto& layer) { return layer.second.pixels() > 1; });
  const bool matrices = graph.find_type("dense") != nullptr;
  group_rows_ =
      floats > kGroupFloats / 2 ? 4 : std::clamp<size_t>(kGroupFloats / floats / 12, 1, 4) * 12;
  if (images) group_rows_ = matrices && floats < 4 * kGroupFloats ? kImageSliceRows : 1;
  fewest_slice_rows_ = images ? kImageSliceRows : std::min<size_t>(32, group_rows_ * 4 / 3 / 4 * 4);
  if (!images && !multiplies_matrices)
    group_rows_ = std::clamp<size_t>(kNarrowGroupFloats / floats / 4 * 4, 4, group_rows_);
  if (tallies()) group_rows_ = images ? kImageSliceRows : kTalliedSliceRows;
  plan.finish(group_rows_, tallies() ? group_rows_ : kMostSliceRows);
  for (const Step& step : steps) step.layer->settle_memory(plan);
}

void Network::randomise(const Context& context, uint64_t seed) {
  const Uninterrupted whole(context);
  for (size_t index = 0; index < parameters.size(); ++index)
    parameters[index].randomise(context, Random(seed, Purpose::kWeights, index));
  repack();
}

void Network::repack() {
  for (const Step& step : steps) step.layer->repack(parameters, false);
  is_packed_for_training_ = false;
}

void Network::repack_for_training(const Context& context) {
  const Uninterrupted whole(context);
  for_each_task(context, steps.size(),
                [&](size_t step, size_t) { steps[step].layer->repack(parameters, true); });
  is_packed_for_training_ = true;
}

size_t Network::find_parameter(const std::string& name) const {
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters) {
    if (parameter.name == name) return names.size();
    names.push_back(parameter.name);
  }
  fail_usage("the net has no tensor {}; {}", quote(name), suggest(name, names));
}

size_t Network::slice_rows(size_t batch_rows) const {
  if (tallies()) return group_rows_;
  return std::clamp(round_up(ceil_div(batch_rows, kSlices), 4), fewest_slice_rows_, kMostSliceRows);
}

void Network::order_samples(const Feeds& feeds, Range rows, uint32_t* samples) const {
  std::iota(samples, samples + rows.size(), static_cast<uint32_t>(rows.begin));
  if (!order_by) return;
  const uint32_t* buckets = feeds.inputs[*order_by].indices;
  std::ranges::sort(samples, samples + rows.size(), {},
                    [=](uint32_t sample) { return std::pair(buckets[sample], sample); });
}

void Network::copy_output(const Pass& pass, size_t row, float* out) const {
  const View from = pass.value(output).of_sample(row);
  output.shape.pixels() == 1 ? void(std::copy_n(from.data, outputs(), out))
                             : to_planes(output.shape, from, out);
}

void Workspaces::prepare(const Network& network, size_t threads, bool training) {
  if (memory_.size() < threads) memory_.resize(threads);
  for (size_t thread = 0; thread < threads; ++thread) {
    if (memory_[thread].size() < network.plan.floats(training))
      memory_[thread] = Buffer<float>(network.plan.floats(training), 0);
  }
}

void predict_slice(const Network& network, const Feeds& feeds, Range rows, float* memory,
                   float* out) {
  network.run_slice({network.plan, network.parameters, feeds, memory}, rows, [&](const Pass& pass) {
    for (size_t row = 0; row < pass.rows(); ++row)
      network.copy_output(pass, row, out + pass.samples[row] * network.outputs());
  });
}

void predict(const Context& context, const Network& network, const Feeds& feeds,
             Workspaces& workspaces, float* out) {
  const size_t slice = network.slice_rows(feeds.rows);
  workspaces.prepare(network, std::min<size_t>(context.threads(), ceil_div(feeds.rows, slice)),
                     false);
  for_each_slice(context, feeds.rows, slice, [&](Range rows, size_t thread) {
    predict_slice(network, feeds, rows, workspaces[thread], out);
  });
}

}  // namespace gradfold

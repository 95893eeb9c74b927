// The layers that read rows of an embedding table.
#include <array>
#include <cmath>

#include "core/fail.h"
#include "core/text.h"
#include "kernels/segment.h"
#include "kernels/sparse_affine.h"
#include "nets/graph/blueprint.h"

namespace gradfold {
namespace {

constexpr size_t kTileWidth = kernels::kPackedWidth;  // floats that fit in registers
// Gradients of this size will have left the cache by the end of the step.
constexpr size_t kStreamFloats = size_t{2} << 20;

// Each input's rows are summed with the bias, and the sums stand side by side.
class Sparse : public Layer {
 public:
  explicit Sparse(Site& site) : width_(site.settings.count("size", 1, kMostValues)) {
    for (size_t i = 0; i < site.inputs(); ++i) inputs_.push_back(site.lists(i));
    const InputSpec& first = site.blueprint.inputs[inputs_.front()];
    Parameter table{.kind = Parameter::Kind::kEmbedding,
                    .shape = {first.range, width_},
                    .bound = 1 / std::sqrt(static_cast<double>(first.range)),
                    .tile_width = kTileWidth};
    // Below 1, where most of these weights lie, an engine rounds more coarsely than bfloat16.
    table.trains_packed = first.features != nullptr && width_ % kTileWidth == 0;
    for (const size_t input : inputs_) {
      const InputSpec& other = site.blueprint.inputs[input];
      if (other.weighted) fail("{} has weights, which only a bag can use", quote(other.name));
      if (other.range != first.range) {
        fail("its inputs share a table, but {} has the size {} and {} has {}", quote(first.name),
             first.range, quote(other.name), other.range);
      }
    }
    if (site.settings.flag("factorise", false)) {
      if (first.features == nullptr) fail("only chess features can be factorised");
      table.factoring = first.features->factoring();
    }
    const double bound = table.bound;
    weight_ = site.add_parameter("weight", std::move(table));
    first_use_ = site.blueprint.parameters[weight_].uses.size();
    for (const size_t input : inputs_) site.add_use(weight_, {input});
    if (site.settings.flag("bias", true))
      bias_ = site.add_parameter("bias", {.shape = {width_}, .bound = bound});
    out_ = site.add_output({.channels = inputs_.size() * width_}, true, true);
  }

  // A strip of the table stays in cache while a whole slice reads it.
  void start_slice(const Pass& pass) const override {
    const Tiling tiling = pass.parameters[weight_].tiling();
    const kernels::Rows out = pass.value(out_).rows();
    const float* packed = pass.training() ? pass.deposits[weight_].packed_weights : nullptr;
    for (size_t tile = 0; tile < tiling.tiles(); ++tile) {
      const Range columns = tiling.columns(tile);
      const kernels::Summands strip{packed != nullptr ? tiling.packed().tile(packed, tile)
                                                      : tiling.tile(pass.weights(weight_), tile),
                                    columns.size(), packed != nullptr};
      for (size_t i = 0; i < inputs_.size(); ++i) {
        const Feed& feed = pass.feeds.inputs[inputs_[i]];
        kernels::sum_lists(strip, {feed.offsets, feed.indices}, pass.samples,
                           bias_ ? pass.weights(*bias_) + columns.begin : nullptr,
                           out.from(0, i * width_ + columns.begin));
      }
    }
  }

  void backward(const Pass& pass) const override {
    const Deposit& deposit = pass.deposits[weight_];
    const bool stream = deposit.tiling.rows * deposit.tiling.width >= kStreamFloats;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const kernels::Rows gradient = pass.gradient(out_).rows().from(0, i * width_);
      if (float* sum = bias_ ? pass.sum(*bias_) : nullptr)
        kernels::add_up_rows({pass.rows(), width_}, gradient, sum);
      for (size_t tile = 0; deposit.rows != nullptr && tile < deposit.tiling.tiles(); ++tile) {
        const kernels::Rows from = gradient.from(0, tile * kTileWidth);
        const kernels::Rows to =
            deposit.tiling.tile(deposit.rows, tile).from(deposit.first_rows[first_use_ + i]);
        deposit.packed_weights != nullptr
            ? kernels::scatter_packed(from, pass.samples, to.data, stream)
            : kernels::scatter_rows(from, to.stride, pass.samples, to, stream);
      }
    }
    if (stream) kernels::finish_streaming();
  }

 private:
  size_t width_;
  std::vector<size_t> inputs_;
  size_t weight_;
  size_t first_use_;
  std::optional<size_t> bias_;
  Value out_;
};

class Bag : public Layer {
 public:
  explicit Bag(Site& site) : width_(site.settings.count("size", 1, kMostValues)) {
    input_ = site.lists(0);
    const InputSpec& input = site.blueprint.inputs[input_];
    // The names are in the order of the enum ops::Reducer.
    reducer_ = static_cast<ops::Reducer>(site.settings.choice(
        "reducer", {"sum", "weighted_sum", "mean", "max", "min", "logsumexp", "logmeanexp"}));
    if (input.weighted && reducer_ == ops::Reducer::kSum) reducer_ = ops::Reducer::kWeightedSum;
    const kernels::ReducerTraits traits = kernels::segment_kernels<float>(reducer_)->traits;
    if (traits.weighted != input.weighted)
      fail("a weighted sum, and no other reducer, goes with an input that has weighted = true");
    weight_ = site.add_parameter(
        "weight",
        {.kind = Parameter::Kind::kEmbedding, .shape = {input.range, width_}, .bound = 0.05});
    use_ = site.add_use(weight_, {input_, true});
    saved_ = site.new_value({.channels = traits.saved_width(width_)}, false);
    out_ = site.add_output({.channels = width_}, true);
  }

  void forward(const Pass& pass) const override {
    const auto reduce = kernels::segment_kernels<float>(reducer_)->reduce;
    for (size_t row = 0; row < pass.rows(); ++row) {
      std::array<uint64_t, 2> offsets{};
      const kernels::SegmentArrays<float> arrays = arrays_of(pass, row, offsets);
      // The logarithm of an empty sum would be −infinity, which no later layer could use.
      offsets[1] > 0 ? reduce(arrays, {0, 1}) : void(std::fill_n(arrays.out, width_, 0.0F));
    }
  }

  void backward(const Pass& pass) const override {
    const Deposit& deposit = pass.deposits[weight_];
    const auto spread = kernels::segment_kernels<float>(reducer_)->spread_slots;
    for (size_t row = 0; deposit.rows != nullptr && row < pass.rows(); ++row) {
      std::array<uint64_t, 2> offsets{};
      kernels::SegmentArrays<float> arrays = arrays_of(pass, row, offsets);
      arrays.gradient = pass.gradient(out_).rows()[row];
      const size_t first =
          deposit.first_rows[use_] + pass.feeds.inputs[input_].offsets[pass.samples[row]];
      spread(arrays, 0, deposit.rows + first * width_);
    }
  }

 private:
  // Describes one sample's list as a reduction of one segment.
  kernels::SegmentArrays<float> arrays_of(const Pass& pass, size_t row,
                                          std::array<uint64_t, 2>& offsets) const {
    const Feed& feed = pass.feeds.inputs[input_];
    const uint64_t first = feed.offsets[pass.samples[row]];
    offsets[1] = feed.offsets[pass.samples[row] + 1] - first;
    return {.values = {pass.weights(weight_), pass.parameters[weight_].shape.front(), width_},
            .weights = feed.values != nullptr ? feed.values + first : nullptr,
            .offsets = offsets.data(),
            .rows = feed.indices + first,
            .out = pass.value(out_).rows()[row],
            .saved = pass.value(saved_).rows()[row]};
  }

  size_t width_;
  size_t input_;
  ops::Reducer reducer_;
  size_t weight_;
  size_t use_;
  Value saved_;
  Value out_;
};

}  // namespace

std::vector<LayerType> sparse_layers() {
  return {{"sparse", make_layer<Sparse>, 1, SIZE_MAX}, {"bag", make_layer<Bag>}};
}

}  // namespace gradfold

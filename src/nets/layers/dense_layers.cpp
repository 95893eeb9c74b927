// Matrix products, and the choice of a stack or of a part by each sample's bucket.
#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "nets/graph/blueprint.h"

namespace gradfold {
namespace {

// Calls visit(rows, bucket) for each run of the group's samples that share a bucket.
template <class Visit>
void for_each_bucket(const Pass& pass, std::optional<size_t> input, const Visit& visit) {
  if (!input) return visit(Range{0, pass.rows()}, 0);
  const uint32_t* buckets = pass.feeds.inputs[*input].indices;
  for (Range run; run.end < pass.rows(); run.begin = run.end) {
    const uint32_t bucket = buckets[pass.samples[run.begin]];
    while (run.end < pass.rows() && buckets[pass.samples[run.end]] == bucket) ++run.end;
    visit(run, bucket);
  }
}

class Dense : public Layer {
 public:
  explicit Dense(Site& site) : in_order_(site.settings.flag("in_order", false)) {
    Value input = site.vector(0);
    inputs_ = input.shape.channels;
    outputs_ = site.settings.count("size", 1, kMostValues);
    // With one output the time goes in passes over the input, so the activation joins those passes.
    if (const auto handed = outputs_ == 1 && !in_order_ ? site.take_activation() : std::nullopt) {
      activation_ = handed->activation;
      input = handed->input;
    }
    in_ = site.port(input);
    site.blueprint.multiplies_matrices |= !activation_;
    const double bound = 1 / std::sqrt(static_cast<double>(inputs_));
    Parameter weight{
        .kind = Parameter::Kind::kMatrix, .shape = {outputs_, inputs_}, .bound = bound};
    Parameter bias{.shape = {outputs_}, .bound = bound};
    if (site.settings.has("bucket")) {
      bucket_ = site.bucket();
      for (Parameter* stacked : {&weight, &bias}) {
        stacked->kind = Parameter::Kind::kPlain;
        stacked->shape.insert(stacked->shape.begin(), site.blueprint.inputs[*bucket_].range);
        stacked->shares_stacks = site.settings.flag("factorise", false);
      }
    }
    weight_ = site.add_parameter("weight", std::move(weight));
    use_ = site.add_use(weight_);
    if (site.settings.flag("bias", true)) bias_ = site.add_parameter("bias", std::move(bias));
    out_ = site.add_output({.channels = outputs_}, true);
  }

  // Transposes the weights where running along the outputs is faster: if dot products are so short
  // that adding their lanes dominates, or if the outputs fill whole vectors and weights are few.
  void repack(std::span<const Parameter> parameters, bool /*training*/) override {
    const Buffer<float>& weights = parameters[weight_].values;
    constexpr size_t kMostTurned = 16384;
    const bool fills_vectors = outputs_ % 16 == 0 && inputs_ * outputs_ <= kMostTurned;
    if (!in_order_ && (outputs_ < 8 || (inputs_ >= 256 && !fills_vectors))) return;
    transposed_.reset(weights.size());
    for (size_t stack = 0; stack < weights.size(); stack += inputs_ * outputs_)
      kernels::transpose({outputs_, inputs_}, {&weights[stack], inputs_},
                         {&transposed_[stack], outputs_});
  }

  void forward(const Pass& pass) const override {
    for_each_bucket(pass, bucket_, [&](Range run, size_t bucket) {
      const size_t stack = bucket * inputs_ * outputs_;
      kernels::Product product{run.size(),
                               outputs_,
                               inputs_,
                               pass.value(in_).rows().from(run.begin),
                               {pass.weights(weight_) + stack, inputs_},
                               {bias_ ? pass.weights(*bias_) + bucket * outputs_ : nullptr, 0},
                               pass.value(out_).rows().from(run.begin)};
      if (activation_) return kernels::project(*activation_, product);
      if (transposed_.empty()) return kernels::multiply_transposed_b(product);
      product.b = {&transposed_[stack], outputs_};
      kernels::multiply(product);
    });
  }

  void backward(const Pass& pass) const override {
    for_each_bucket(pass, bucket_, [&](Range run, size_t bucket) {
      const size_t stack = bucket * inputs_ * outputs_;
      const kernels::Rows gradient = pass.gradient(out_).rows().from(run.begin);
      if (float* sum = bias_ ? pass.sum(*bias_) : nullptr)
        kernels::add_up_rows({run.size(), outputs_}, gradient, sum + bucket * outputs_);
      if (activation_) return project_backward(pass, *activation_, run, stack);
      if (float* sum = pass.sum(weight_)) {
        const kernels::Rows total{sum + stack, inputs_};
        kernels::multiply_transposed_a({outputs_, inputs_, run.size(), gradient,
                                        pass.value(in_).rows().from(run.begin), total, total});
      }
      if (!in_.learns) return;
      const kernels::Rows to = pass.gradient(in_).rows().from(run.begin);
      kernels::multiply({run.size(),
                         inputs_,
                         outputs_,
                         gradient,
                         {pass.weights(weight_) + stack, inputs_},
                         pass.adds(in_) ? to : kernels::Rows{},
                         to});
    });
    const Deposit& deposit = pass.deposits[weight_];
    for (size_t row = 0; deposit.rows != nullptr && row < pass.rows(); ++row) {
      float* kept =
          deposit.rows + (deposit.first_rows[use_] + pass.samples[row]) * deposit.tiling.width;
      std::copy_n(pass.value(in_).rows()[row], inputs_, kept);
      std::copy_n(pass.gradient(out_).rows()[row], outputs_, kept + inputs_);
    }
  }

 private:
  void project_backward(const Pass& pass, kernels::Activation activation, Range run,
                        size_t stack) const {
    float* sum = pass.sum(weight_);
    kernels::project_backward(
        activation, {run.size(), inputs_}, pass.value(in_).rows().from(run.begin),
        pass.weights(weight_) + stack, pass.gradient(out_).rows().from(run.begin),
        sum != nullptr ? sum + stack : nullptr,
        {in_.learns ? pass.gradient(in_).rows().from(run.begin) : kernels::Rows{}, pass.adds(in_)});
  }

  bool in_order_;  // each sum takes its terms one by one, so no width of vector can change it
  Port in_;
  std::optional<kernels::Activation> activation_;  // is applied to the input
  size_t inputs_;
  size_t outputs_;
  std::optional<size_t> bucket_;
  size_t weight_;
  size_t use_;
  std::optional<size_t> bias_;
  Buffer<float> transposed_;
  Value out_;
};

// The input holds one equal part for each bucket, and each sample takes its own bucket's.
class Select : public Layer {
 public:
  explicit Select(Site& site) : bucket_(site.bucket()), in_(site.port(site.vector(0))) {
    const size_t parts = site.blueprint.inputs[bucket_].range;
    if (in_.shape.channels % parts != 0)
      fail("its input of {} does not divide into {} buckets", in_.shape.channels, parts);
    out_ = site.add_output({.channels = in_.shape.channels / parts}, in_.learns);
  }

  void forward(const Pass& pass) const override {
    const size_t width = out_.shape.channels;
    for_each_bucket(pass, bucket_, [&](Range run, size_t bucket) {
      kernels::combine({run.size(), width}, {pass.value(out_).rows().from(run.begin)},
                       pass.value(in_).rows().from(run.begin, bucket * width));
    });
  }

  void backward(const Pass& pass) const override {
    const size_t width = out_.shape.channels;
    const kernels::Rows to = pass.gradient(in_).rows();
    for (size_t row = 0; !pass.adds(in_) && row < pass.rows(); ++row)
      std::fill_n(to[row], in_.shape.channels, 0.0F);
    for_each_bucket(pass, bucket_, [&](Range run, size_t bucket) {
      kernels::combine({run.size(), width}, {to.from(run.begin, bucket * width), true},
                       pass.gradient(out_).rows().from(run.begin));
    });
  }

 private:
  size_t bucket_;
  Port in_;
  Value out_;
};

}  // namespace

std::vector<LayerType> dense_layers() {
  return {{"dense", make_layer<Dense>}, {"select", make_layer<Select>}};
}

}  // namespace gradfold

#include "train/nets/inheritance.h"

#include <algorithm>
#include <optional>

#include "core/fail.h"
#include "nets/inputs/chess_input.h"

namespace gradfold {
namespace {

// For each new bucket, the old one that it copies. A bucket that no position uses has none.
class Parents {
 public:
  Parents(size_t buckets, std::string_view setting) : parents_(buckets), setting_(setting) {}

  void add(size_t bucket, size_t parent) {
    if (parents_[bucket].value_or(parent) != parent) {
      fail(
          "{}: bucket {} takes positions from two buckets of the model to start from; each must "
          "lie within one",
          setting_, bucket);
    }
    parents_[bucket] = parent;
  }

  std::vector<float> copy(const Parameter& from, size_t bucket_size) const {
    const std::vector<float> old = from.get();
    std::vector<float> values;
    for (const std::optional<size_t> parent : parents_) {
      const auto part = std::span(old).subspan(parent.value_or(0) * bucket_size, bucket_size);
      values.insert(values.end(), part.begin(), part.end());
    }
    return values;
  }

 private:
  std::vector<std::optional<size_t>> parents_;
  std::string_view setting_;
};

Parents king_parents(const chess::FeatureSet& features, const chess::FeatureSet& old) {
  if (features.settings().mirror != old.settings().mirror) {
    fail(
        "the model to start from has mirror = {}, so no net with the other setting can evaluate as "
        "it does; give both nets the same",
        old.settings().mirror);
  }
  Parents parents(features.blocks(), "king_buckets");
  chess::Sample sample{};
  for (; sample.kings[chess::kWhite] < 64; ++sample.kings[chess::kWhite])
    parents.add(features.block(sample, chess::kWhite), old.block(sample, chess::kWhite));
  return parents;
}

Parents output_parents(const chess::FeatureSet& features, const chess::FeatureSet& old) {
  Parents parents(features.settings().output_buckets, "output_buckets");
  chess::Sample sample{};
  for (sample.pieces = 2; sample.pieces <= 32; ++sample.pieces)
    parents.add(features.output_bucket(sample), old.output_bucket(sample));
  return parents;
}

// Returns the shape of a dense layer's weights or biases for one output bucket.
std::vector<size_t> stack_shape(const Parameter& parameter, const chess::FeatureSet& features) {
  std::vector<size_t> shape = parameter.shape;
  if (shape.size() == (parameter.is_bias ? 2 : 3) && shape[0] == features.settings().output_buckets)
    shape.erase(shape.begin());
  return shape;
}

std::vector<float> inherited_weights(const Blueprint& net, const Parameter& parameter,
                                     const Blueprint& start) {
  const auto same = std::ranges::find(start.parameters, parameter.name, &Parameter::name);
  const chess::FeatureSet* features = chess_features(net);
  const chess::FeatureSet* old = chess_features(start);
  if (same != start.parameters.end() && features != nullptr && old != nullptr &&
      features->settings().set == old->settings().set) {
    const bool are_features = parameter.kind == Parameter::Kind::kEmbedding &&
                              parameter.shape[0] == features->size() &&
                              same->shape[0] == old->size();
    if (are_features && parameter.shape.back() == same->shape.back())
      return king_parents(*features, *old).copy(*same, parameter.size() / features->blocks());
    const std::vector<size_t> stack = stack_shape(parameter, *features);
    if (stack != parameter.shape && stack == stack_shape(*same, *old)) {
      const chess::FeatureSet unbucketed({});
      return output_parents(*features, stack == same->shape ? unbucketed : *old)
          .copy(*same, parameter.size() / parameter.shape[0]);
    }
  }
  if (same == start.parameters.end() || same->shape != parameter.shape)
    fail("the model to start from has no {} of this net's shape; leave out net to use its own",
         parameter.name);
  return same->get();
}

}  // namespace

void inherit_weights(Trainer& trainer, const Network& start) {
  const Network& net = trainer.layout();
  trainer.set_all_weights(
      [&](const Parameter& tensor) { return inherited_weights(net, tensor, start); });
}

}  // namespace gradfold

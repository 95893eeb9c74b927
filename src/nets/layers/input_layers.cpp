// The layers that bring a batch into the graph.
#include <algorithm>
#include <array>

#include "core/fail.h"
#include "nets/graph/blueprint.h"
#include "nets/graph/image_settings.h"

namespace gradfold {
namespace {

class Numbers : public Layer {
 public:
  Numbers(Site& site, Shape shape) {
    site.expect_inputs(0, 0);
    out_ = site.new_value(shape, false);
    input_ = site.add_input({site.name(), out_.shape});
    site.set_output(out_);
  }

  void forward(const Pass& pass) const override {
    const size_t size = out_.shape.size();
    for (size_t row = 0; row < pass.rows(); ++row) {
      const float* values = pass.feeds.inputs[input_].values + pass.samples[row] * size;
      const View out = pass.value(out_).of_sample(row);
      out_.shape.pixels() == 1 ? void(std::copy_n(values, size, out.data))
                               : from_planes(out_.shape, values, out);
    }
  }

 private:
  size_t input_;
  Value out_;
};

std::unique_ptr<Layer> add_vector(Site& site) {
  return std::make_unique<Numbers>(site,
                                   Shape{.channels = site.settings.count("size", 1, kMostValues)});
}

std::unique_ptr<Layer> add_image(Site& site) {
  return std::make_unique<Numbers>(site, read_shape(site.settings));
}

std::unique_ptr<Layer> add_indices(Site& site) {
  site.expect_inputs(0, 0);
  site.add_input({site.name(),
                  {},
                  site.settings.count("size", 1, kMostRows),
                  site.settings.flag("weighted", false)});
  return nullptr;
}

std::unique_ptr<Layer> add_chess(Site& site) {
  site.expect_inputs(0, 0);
  if (site.blueprint.features) fail("a net has only one chess layer");
  const std::vector<int64_t> buckets = site.settings.integers("king_buckets", 0, 63);
  const chess::FeatureSet& features = site.blueprint.features.emplace(
      chess::FeatureSettings{site.settings.text("features", "chess768"),
                             {buckets.begin(), buckets.end()},
                             site.settings.flag("mirror", false),
                             site.settings.count("output_buckets", 1, 32, 1)});
  for (const char* view : {".mover", ".other"})
    site.add_input(
        {.name = site.name() + view, .shape = {}, .range = features.size(), .of_chess = true});
  if (features.settings().output_buckets > 1)
    site.add_input({site.name() + ".bucket", {}, features.settings().output_buckets});
  return nullptr;
}

std::unique_ptr<Layer> refuse_table(Site& /*site*/) {
  fail(
      "it takes its columns from a table, so this net cannot be fed otherwise; use an input layer");
}

}  // namespace

std::span<const LayerType> input_layers() {
  static constexpr std::array kTypes{
      LayerType{"input", add_vector, true}, LayerType{"image", add_image, true},
      LayerType{"indices", add_indices, true}, LayerType{"chess", add_chess, true},
      LayerType{"table", refuse_table, true}};
  return kTypes;
}

}  // namespace gradfold

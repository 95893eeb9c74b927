// The layers that bring a batch into the graph.
#include <algorithm>

#include "core/fail.h"
#include "nets/graph/blueprint.h"
#include "nets/graph/image_settings.h"
#include "nets/inputs/chess_input.h"

namespace gradfold {
namespace {

class Numbers : public Layer {
 public:
  Numbers(Site& site, Shape shape) : Numbers(site, shape, shape) {}
  // The two shapes have their values in the same order.
  Numbers(Site& site, Shape given, Shape shape)
      : input_(site.add_input({site.name(), given})), out_(site.add_output(shape, false)) {}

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

std::unique_ptr<Layer> add_signal(Site& site) {
  const Shape lines = read_shape(site.settings);
  if (lines.channels != 1)
    fail("signals are (rows, channels, length), but these have the three axes {}", describe(lines));
  site.blueprint.reads_signals = true;
  return std::make_unique<Numbers>(site, lines, Shape{1, lines.width, lines.height});
}

std::unique_ptr<Layer> add_indices(Site& site) {
  const size_t range = site.settings.count("size", 1, kMostRows);
  site.add_input({site.name(), {}, range, site.settings.flag("weighted", false)});
  return nullptr;
}

std::unique_ptr<Layer> refuse_table(Site& /*site*/) {
  fail(
      "it takes its columns from a table, so this net cannot be fed otherwise; use an input layer");
}

}  // namespace

std::vector<LayerType> input_layers() {
  return {{"input", add_vector, 0, 0},  {"image", add_image, 0, 0},
          {"signal", add_signal, 0, 0}, {"indices", add_indices, 0, 0},
          {"chess", add_chess, 0, 0},   {"table", refuse_table, 0, 0}};
}

}  // namespace gradfold

#include "model/blend_nets.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "model/net_model.h"

namespace gradfold {

void NetInput::encode(std::span<const double> values, float* out, size_t stride) const {
  const auto write = [&](const auto& input_of) {
    for (size_t row = 0; row < values.size(); ++row)
      out[row * stride] = static_cast<float>(input_of(values[row]));
  };
  switch (kind) {
    case Kind::kMissing:
      return write([](double value) { return std::isnan(value); });
    case Kind::kCode:
      return write([&](double value) { return value == centre; });
    case Kind::kAbove:
      return write([&](double value) { return value > centre; });
    case Kind::kNumber:
      return write([&](double value) {
        const auto z =
            static_cast<float>(std::clamp((value - centre) * scale, -kHardLimit, kHardLimit));
        constexpr auto kBend = static_cast<float>(1 / (kSoftLimit * kSoftLimit));
        return std::isnan(z) ? 0 : z / std::sqrt(1 + z * z * kBend);
      });
  }
}

void BlendNet::run(const float* encoded, size_t rows, double* scores) const {
  thread_local Feeds feeds;
  thread_local Workspaces workspaces;
  thread_local std::vector<float> outputs;
  const Network& network = net->network;
  feeds.inputs.assign(1, {encoded});
  workspaces.prepare(network, 1, false);
  outputs.resize(rows * network.outputs());
  for (size_t slice = 0; slice * Network::kMostSliceRows < rows; ++slice)
    predict_slice(network, feeds, slice_of(rows, Network::kMostSliceRows, slice), workspaces[0],
                  outputs.data());
  for (const float output : outputs)
    *scores++ = share * std::clamp(net->reading.score(output), low, high);
}

void add_net_scores(std::span<const BlendNet> nets, size_t rows, const ReadValues& read,
                    double* raw, size_t stride) {
  struct Scratch {
    std::vector<std::pair<uint32_t, size_t>> places;  // each feature that was read, and where to
    std::vector<double> values;
    std::vector<float> encoded;
    std::vector<double> scores;
  };
  thread_local Scratch scratch;
  auto& [places, values, encoded, scores] = scratch;
  places.clear();
  for (const BlendNet& net : nets) {
    const size_t width = net.inputs.size();
    encoded.resize(rows * width);
    for (size_t index = 0; index < width; ++index) {
      const uint32_t feature = net.inputs[index].feature;
      auto place = std::ranges::lower_bound(places, std::pair(feature, size_t{0}));
      if (place == places.end() || place->first != feature) {
        place = places.emplace(place, feature, places.size() * rows);
        values.resize(std::max(values.size(), places.size() * rows));
        read(feature, std::span(values).subspan(place->second, rows));
      }
      net.inputs[index].encode(std::span(values).subspan(place->second, rows), &encoded[index],
                               width);
    }
    const size_t count = net.net->network.outputs();
    scores.resize(rows * count);
    net.run(encoded.data(), rows, scores.data());
    for (size_t k = 0; k < count; ++k) {
      for (size_t row = 0; row < rows; ++row) raw[k * stride + row] += scores[row * count + k];
    }
  }
}

void add_net_scores(const Context& context, std::span<const BlendNet> nets,
                    const std::vector<FieldReader>& readers, const RowSet& rows, double* raw) {
  if (nets.empty()) return;
  for_each_slice(context, rows.size(), Network::kMostSliceRows, [&](Range block, size_t) {
    const auto read = [&](size_t feature, std::span<double> out) {
      readers[feature].read(rows, block.begin, out);
    };
    add_net_scores(nets, block.size(), read, raw + block.begin, rows.size());
  });
}

void check_blend_nets(std::span<const BlendNet> nets, const std::vector<Field>& features,
                      size_t scores) {
  const auto fits = [&](const NetInput& input) {
    if (input.feature >= features.size() || input.kind > NetInput::Kind::kAbove ||
        !std::isfinite(input.centre + input.scale + input.usual))
      return false;
    const Field& field = features[input.feature];
    if (input.kind != NetInput::Kind::kCode) return !field.is_categorical();
    return input.centre >= 0 && input.centre < static_cast<double>(code_count(field));
  };
  for (const BlendNet& net : nets) {
    const Network& network = net.net->network;
    if (network.inputs.size() != 1 || network.inputs.front().is_lists() || network.features ||
        network.inputs.front().shape.size() != net.inputs.size() || network.outputs() != scores ||
        !std::ranges::all_of(net.inputs, fits) || !(net.low <= net.high) ||
        !std::isfinite(net.share * (net.high - net.low) + net.net->reading.score(1)))
      fail("a net of the blend does not fit the model's features and scores");
  }
}

void with_inputs_as_nodes(std::vector<BlendNet>& nets, Forest& forest,
                          const std::function<void()>& change) {
  using enum NetInput::Kind;
  std::vector<Node>& nodes = forest.trees.emplace_back().nodes;
  for (const BlendNet& net : nets) {
    for (const NetInput& input : net.inputs) {
      Node& node = nodes.emplace_back(Node{input.feature, input.kind == kAbove ? input.centre : 0});
      if (input.kind == kCode) node.categories = {static_cast<uint32_t>(input.centre)};
    }
  }
  change();
  auto node = forest.trees.back().nodes.begin();
  for (BlendNet& net : nets) {
    for (NetInput& input : net.inputs) {
      input.feature = node->feature;
      if (input.kind == kAbove) input.centre = node->threshold;
      if (input.kind == kCode && !node->categories.empty()) input.centre = node->categories.front();
      ++node;
    }
  }
  forest.trees.pop_back();
}

}  // namespace gradfold

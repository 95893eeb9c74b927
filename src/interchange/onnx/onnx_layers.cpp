#include "core/fail.h"
#include "core/text.h"
#include "interchange/onnx/onnx_parts.h"
#include "nets/graph/image_settings.h"

namespace gradfold {
namespace {

using Names = std::vector<std::string>;

Integers integers(auto... values) { return {static_cast<int64_t>(values)...}; }

Names sources_of(const GraphSpec& graph, size_t index) {
  const Names& named = graph.layers[index].inputs;
  return named.empty() ? Names{graph.layers[index - 1].name} : named;
}

// Returns the batch normalisation whose work the layer does, or null.
const ChannelNorm* norm_folded_into(const NetModel& net, const std::string& layer) {
  for (size_t index = 0; index < net.graph.layers.size(); ++index) {
    const auto norm = net.network.norms.find(net.graph.layers[index].name);
    if (norm != net.network.norms.end() && norm->second->is_folded &&
        sources_of(net.graph, index).front() == layer)
      return norm->second;
  }
  return nullptr;
}

// Writes one layer. A vector is held as (rows, channels), and an image as (rows, channels, height,
// width).
class LayerWriter {
 public:
  LayerWriter(OnnxGraph& graph, const NetModel& net, std::map<std::string, std::string>& values,
              size_t index)
      : graph_(graph),
        net_(net.network),
        values_(values),
        spec_(net.graph.layers[index]),
        settings_(spec_.settings),
        sources_(sources_of(net.graph, index)),
        folded_(norm_folded_into(net, spec_.name)) {}

  std::string write() {
    const std::string& type = spec_.type;
    const std::map<std::string, const char*> operators{{"relu", "Relu"},
                                                       {"sigmoid", "Sigmoid"},
                                                       {"tanh", "Tanh"},
                                                       {"dropout", "Identity"},
                                                       {"flatten", "Flatten"}};
    if (operators.contains(type)) return node(operators.at(type), {in()});
    if (type == "clipped_relu" || type == "squared_clipped_relu") return clipped();
    if (type == "silu") return node("Mul", {in(), node("Sigmoid", {in()})});
    if (type == "slice") return slice();
    if (type == "concat" || type == "sparse") return side_by_side();
    if (type == "add") return sum();
    if (type == "product") return product();
    if (type == "pairwise") return pairwise();
    if (type == "dense") return dense();
    if (type == "select") return pick_bucket(in());
    if (type == "bag") return pool_list(sources_[0], settings_.text("reducer", "sum"));
    if (type.starts_with("conv")) return convolution();
    if (type == "reshape") return as_output(in());
    if (type == "group_norm") return group_norm();
    if (type == "layer_norm") return layer_norm();
    if (type == "batch_norm") return batch_norm();
    if (type.find("_pool") != std::string::npos) return pool();
    fail_usage("layer {} cannot be exported to ONNX", quote(spec_.name));
  }

 private:
  std::string node(std::string_view op, const Names& inputs,
                   const std::vector<OnnxGraph::Attribute>& attributes = {}) {
    return graph_.add_node(op, inputs, attributes);
  }
  std::string number(double value) { return graph_.add_scalar(value); }
  std::string list(const Integers& values) { return graph_.add_constant(values); }
  std::string reshape(const std::string& value, const Integers& shape) {
    return node("Reshape", {value, list(shape)});
  }
  std::string in(size_t index = 0) const { return values_.at(sources_[index]); }
  Shape in_shape() const { return net_.shapes.at(sources_[0]); }
  Shape shape() const { return net_.shapes.at(spec_.name); }

  std::string as_image(const std::string& value, Shape of) {
    return reshape(value, integers(0, of.channels, of.height, of.width));
  }
  std::string as_output(const std::string& value) {
    return shape().pixels() == 1 ? node("Flatten", {value}) : as_image(value, shape());
  }

  const Parameter& parameter(const std::string& role) {
    const std::string owner = role == "weight" ? settings_.text("tie", spec_.name) : spec_.name;
    return net_.parameters[net_.find_parameter(owner + "." + role)];
  }
  // Each tensor is written once, however often it is used.
  std::string tensor(const std::string& role) {
    const Parameter& held = parameter(role);
    if (!values_.contains(held.name))
      values_[held.name] = graph_.add_constant(held.get(), held.shape, held.name);
    return values_[held.name];
  }
  std::string plus_bias(const std::string& value, const Integers& bias_shape) {
    return settings_.flag("bias", true) ? node("Add", {value, reshape(tensor("bias"), bias_shape)})
                                        : value;
  }

  std::string clipped() {
    const std::string value = node("Clip", {in(), number(0), number(1)});
    return spec_.type == "clipped_relu" ? value : node("Mul", {value, value});
  }

  std::string slice() {
    const size_t offset = settings_.count("offset", 0, kMostValues, 0);
    return node("Slice", {in(), list(integers(offset)), list(integers(offset + shape().channels)),
                          list({1})});
  }

  // A concat layer joins its inputs, and a sparse layer the sums of its lists.
  std::string side_by_side() {
    Names parts;
    for (const std::string& source : sources_)
      parts.push_back(spec_.type == "concat" ? values_.at(source)
                                             : plus_bias(pool_list(source, "sum"), {-1}));
    return node("Concat", parts, {{"axis", int64_t{1}}});
  }

  std::string sum() {
    const std::vector<double> scales = settings_.reals("scales");
    Names terms;
    for (size_t i = 0; i < sources_.size(); ++i)
      terms.push_back(scales.empty() ? in(i) : node("Mul", {in(i), number(scales[i])}));
    return node("Sum", terms);
  }

  std::string product() {
    return node("Mul", {node("Mul", {in(0), in(1)}), number(settings_.real("scale", 1))});
  }

  std::string pairwise() {
    const size_t parts = settings_.count("parts", 1, kMostValues, 2);
    const std::string halves = reshape(in(), integers(0, parts, 2, shape().channels / parts));
    return node("Mul", {node("Flatten", {graph_.add_reduction("ReduceProd", halves, 2)}),
                        number(settings_.real("scale", 1))});
  }

  std::string pick_bucket(const std::string& parts) {
    const std::string stacked = reshape(parts, integers(0, -1, shape().channels));
    return node("GatherND", {stacked, values_.at(settings_.text("bucket"))},
                {{"batch_dims", int64_t{1}}});
  }

  std::string dense() {
    const std::string weights = reshape(tensor("weight"), integers(-1, in_shape().channels));
    const std::string all =
        plus_bias(node("Gemm", {in(), weights}, {{"transB", int64_t{1}}}), {-1});
    return settings_.has("bucket") ? pick_bucket(all) : all;
  }

  std::string pool_list(const std::string& source, const std::string& reducer) {
    const std::string indices = values_.at(source);
    const std::string used =
        node("Unsqueeze", {node("GreaterOrEqual", {indices, list({0})}), list({2})});
    std::string rows = node("Gather", {tensor("weight"), indices});
    if (values_.contains(source + ".weights"))
      rows = node("Mul", {rows, node("Unsqueeze", {values_.at(source + ".weights"), list({2})})});
    const auto add_up = [&](const std::string& terms) {
      return graph_.add_reduction("ReduceSum", node("Where", {used, terms, number(0)}), 1);
    };
    if (reducer.ends_with("sum")) return add_up(rows);
    const std::string count = add_up(number(1));
    const std::string divisor = node("Max", {count, number(1)});
    if (reducer == "mean") return node("Div", {add_up(rows), divisor});
    std::string pooled = graph_.add_reduction(
        reducer == "max"   ? "ReduceMax"
        : reducer == "min" ? "ReduceMin"
                           : "ReduceLogSumExp",
        node("Where", {used, rows, number(reducer == "min" ? 1e30 : -1e30)}), 1);
    if (reducer == "logmeanexp") pooled = node("Sub", {pooled, node("Log", {divisor})});
    return node("Where", {node("Greater", {count, number(0)}), pooled, number(0)});
  }

  // Pads where a number is positive, and crops where it is negative.
  std::string pad(std::string value, const Integers& top_left_bottom_right) {
    for (const int64_t sign : {1, -1}) {
      Integers pads(8);
      for (size_t i = 0; i < 4; ++i)
        pads[2 + i + i / 2 * 2] =
            top_left_bottom_right[i] * sign > 0 ? top_left_bottom_right[i] : 0;
      if (pads != Integers(8)) value = node("Pad", {value, list(pads)});
    }
    return value;
  }

  std::string convolution() {
    const ops::ConvGeometry geometry =
        read_convolution(settings_, in_shape(), spec_.type,
                         [&](const std::string& name) { return net_.shapes.at(name); });
    const auto [y, x] = geometry.window;
    const auto [bottom, right] = geometry.overhang();
    std::string weights;
    std::string bias;
    if (folded_ != nullptr) {
      Floats filters = parameter("weight").get();
      Floats biases =
          settings_.flag("bias", true) ? parameter("bias").get() : Floats(shape().channels);
      folded_->fold_into(net_.parameters, filters, biases);
      weights = graph_.add_constant(filters, geometry.weight_shape());
      bias = graph_.add_constant(biases, std::vector<size_t>{biases.size(), 1, 1});
    } else {
      weights = tensor("weight");
      if (is_one_dimensional(spec_.type)) weights = node("Unsqueeze", {weights, list({2})});
    }
    if (geometry.shared)
      weights = node("Expand", {weights, list(integers(geometry.small.channels, 1, 1, 1))});
    const std::vector<OnnxGraph::Attribute> attributes{
        {"strides", integers(y.stride, x.stride)},
        {"dilations", integers(y.dilation, x.dilation)},
        {"group", static_cast<int64_t>(geometry.groups)}};
    const std::string image = as_image(in(), in_shape());
    const std::string result =
        geometry.transposed
            ? pad(node("ConvTranspose", {image, weights}, attributes),
                  {-y.padding, -x.padding, -bottom, -right})
            : node("Conv", {pad(image, {y.padding, x.padding, bottom, right}), weights},
                   attributes);
    return as_output(bias.empty() ? plus_bias(result, {-1, 1, 1}) : node("Add", {result, bias}));
  }

  std::string pool() {
    const auto [y, x] = read_pooling(settings_, in_shape(), spec_.type).window;
    std::vector<OnnxGraph::Attribute> attributes{
        {"kernel_shape", integers(y.size, x.size)},
        {"strides", integers(y.stride, x.stride)},
        {"pads", Integers{y.padding, x.padding, y.padding, x.padding}}};
    const bool largest = spec_.type.find("max_pool") != std::string::npos;
    if (!largest) attributes.push_back({"count_include_pad", int64_t{1}});
    return as_output(
        node(largest ? "MaxPool" : "AveragePool", {as_image(in(), in_shape())}, attributes));
  }

  std::string group_norm() {
    const size_t groups = settings_.count("groups", 1, kMostValues);
    const std::string normal =
        node("InstanceNormalization",
             {reshape(in(), integers(0, groups, shape().size() / groups)),
              graph_.add_constant(Floats(groups, 1)), graph_.add_constant(Floats(groups, 0))},
             {{"epsilon", read_norm_epsilon(settings_)}});
    return by_channel(normal, tensor("weight"), tensor("bias"));
  }

  std::string layer_norm() {
    const auto mean = [&](const std::string& of) {
      return node("Unsqueeze", {graph_.add_reduction("ReduceMean", of, 1), list({1})});
    };
    const std::string image = as_image(in(), shape());
    const std::string centred = node("Sub", {image, mean(image)});
    const std::string variance =
        node("Add", {mean(node("Mul", {centred, centred})), number(read_norm_epsilon(settings_))});
    return by_channel(node("Div", {centred, node("Sqrt", {variance})}), tensor("weight"),
                      tensor("bias"));
  }

  std::string batch_norm() {
    const ChannelNorm& norm = *net_.norms.at(spec_.name);
    if (norm.is_folded) return in();
    Floats factors(shape().channels);
    Floats offsets(shape().channels);
    norm.write_lines(net_.parameters, factors.data(), offsets.data());
    return by_channel(in(), graph_.add_constant(factors), graph_.add_constant(offsets));
  }

  std::string by_channel(const std::string& value, const std::string& factors,
                         const std::string& offsets) {
    const std::string scaled =
        node("Mul", {as_image(value, shape()), reshape(factors, {-1, 1, 1})});
    return as_output(node("Add", {scaled, reshape(offsets, {-1, 1, 1})}));
  }

  OnnxGraph& graph_;
  const Network& net_;
  std::map<std::string, std::string>& values_;
  const LayerSpec& spec_;
  SettingReader settings_;
  Names sources_;
  const ChannelNorm* folded_;
};

}  // namespace

std::string add_net_layers(OnnxGraph& graph, const NetModel& net,
                           std::map<std::string, std::string> inputs) {
  for (size_t index = 0; index < net.graph.layers.size(); ++index) {
    const LayerSpec& layer = net.graph.layers[index];
    if (layer.type == "signal") {
      const Shape shape = net.network.shapes.at(layer.name);
      const Integers axes = shape.pixels() == 1 ? integers(0, shape.channels)
                                                : integers(0, shape.channels, 1, shape.width);
      inputs[layer.name] =
          graph.add_node("Reshape", {inputs.at(layer.name), graph.add_constant(axes)});
    }
    if (!inputs.contains(layer.name) && layer.type != "chess")
      inputs[layer.name] = LayerWriter(graph, net, inputs, index).write();
  }
  return inputs.at(net.graph.layers.back().name);
}

}  // namespace gradfold

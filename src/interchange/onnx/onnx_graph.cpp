#include "interchange/onnx/onnx_graph.h"

#include <array>
#include <utility>

#include "core/fail.h"

namespace gradfold {
namespace {

// The field numbers below are those of onnx.proto.

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string field(uint64_t number, int64_t value) {
  return varint(number << 3) + varint(static_cast<uint64_t>(value));
}

std::string field(uint64_t number, float value) {
  return varint(number << 3 | 5).append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::string field(uint64_t number, std::string_view bytes) {
  return varint(number << 3 | 2).append(varint(bytes.size())).append(bytes);
}

std::string whole(uint64_t number, size_t value) {
  return field(number, static_cast<int64_t>(value));
}

// `numbers` has the field for a list of floats, of integers and of strings.
std::string repeated(std::array<uint64_t, 3> numbers, const OnnxGraph::List& list) {
  std::string bytes;
  std::visit(
      [&](const auto& values) {
        for (const auto& value : values) bytes += field(numbers[list.index()], value);
      },
      list);
  return bytes;
}

template <class T>
std::string raw_data(const std::vector<T>& values) {
  return field(9, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
}

std::string tensor_head(OnnxGraph::Type type, const std::vector<size_t>& shape) {
  std::string bytes;
  for (const size_t extent : shape) bytes += whole(1, extent);
  return bytes + whole(2, static_cast<size_t>(type));
}

std::string double_tensor(const std::vector<double>& values, const std::vector<size_t>& shape) {
  return tensor_head(OnnxGraph::Type::kDouble, shape) + raw_data(values);
}

std::string attribute_message(const OnnxGraph::Attribute& attribute) {
  const auto& value = attribute.value;
  const std::string name = field(1, attribute.name);
  if (const auto* list = std::get_if<OnnxGraph::List>(&value)) {
    return name + repeated({7, 8, 9}, *list) + whole(20, 6 + list->index());
  }
  if (const auto* doubles = std::get_if<OnnxGraph::Doubles>(&value))
    return name + field(5, double_tensor(doubles->values, {doubles->values.size()})) + whole(20, 4);
  const std::string single = value.index() == 0   ? field(2, std::get<float>(value))
                             : value.index() == 1 ? field(3, std::get<int64_t>(value))
                                                  : field(4, std::get<std::string>(value));
  return name + single + whole(20, 1 + value.index());
}

std::string value_info(const std::string& name, OnnxGraph::Type type,
                       const std::vector<size_t>& axes) {
  std::string shape = field(1, field(2, "rows"));
  for (const size_t extent : axes)
    shape += field(1, extent == OnnxGraph::kAnyLength ? "" : whole(1, extent));
  return field(1, name) + field(2, field(1, whole(1, static_cast<size_t>(type)) + field(2, shape)));
}

std::string node_message(std::string_view op, const Texts& inputs, const Texts& outputs) {
  const size_t dot = op.find('.');
  const std::string ends = repeated({0, 0, 1}, inputs) + repeated({0, 0, 2}, outputs);
  if (dot == op.npos) return ends + field(4, op);
  return ends + field(4, op.substr(dot + 1)) +
         field(7, op.starts_with("ml.") ? "ai.onnx.ml" : "com.microsoft");
}

}  // namespace

std::string OnnxGraph::claim(std::string name) {
  while (name.empty() || !names_.insert(name).second) name += '_';
  return name;
}

std::string OnnxGraph::add_input(std::string name, Type type, const std::vector<size_t>& axes) {
  name = claim(std::move(name));
  graph_ += field(11, value_info(name, type, axes));
  return name;
}

void OnnxGraph::add_output(std::string name, const std::string& value, Type type,
                           const std::vector<size_t>& axes) {
  name = claim(std::move(name));
  graph_ += field(1, node_message("Identity", {value}, {name}));
  graph_ += field(12, value_info(name, type, axes));
}

std::string OnnxGraph::add_constant(const List& values,
                                    const std::optional<std::vector<size_t>>& shape,
                                    std::string name) {
  constexpr std::array kTypes{Type::kFloat, Type::kInt64, Type::kString};
  const size_t count = std::visit([](const auto& list) { return list.size(); }, values);
  name = name.empty() ? fresh_name() : claim(std::move(name));
  const auto* floats = std::get_if<Floats>(&values);
  graph_ += field(5, tensor_head(kTypes[values.index()], shape.value_or(std::vector{count})) +
                         (floats != nullptr ? raw_data(*floats) : repeated({4, 7, 6}, values)) +
                         field(8, name));
  return name;
}

std::string OnnxGraph::add_scalar(double value) {
  return add_constant(Floats{static_cast<float>(value)}, std::vector<size_t>{});
}

std::string OnnxGraph::add_integer(int64_t value) {
  return add_constant(Integers{value}, std::vector<size_t>{});
}

std::string OnnxGraph::add_doubles(const std::vector<double>& values,
                                   const std::optional<std::vector<size_t>>& shape) {
  std::string name = fresh_name();
  graph_ +=
      field(5, double_tensor(values, shape.value_or(std::vector{values.size()})) + field(8, name));
  return name;
}

std::string OnnxGraph::add_cast(const std::string& value, Type type) {
  return add_node("Cast", {value}, {{"to", static_cast<int64_t>(type)}});
}

std::string OnnxGraph::add_node(std::string_view op, const std::vector<std::string>& inputs,
                                const std::vector<Attribute>& attributes) {
  Texts outputs{fresh_name()};
  // These must name a second output, which no export reads.
  if (op == "StringSplit" || op == "TopK") outputs.push_back(fresh_name());
  std::string node = node_message(op, inputs, outputs);
  needs_runtime_ = needs_runtime_ || op.starts_with("ms.");
  for (const Attribute& attribute : attributes) {
    node += field(5, attribute_message(attribute));
    if (std::holds_alternative<Doubles>(attribute.value)) ml_version_ = 3;  // 2 has no doubles
  }
  graph_ += field(1, node);
  return outputs.front();
}

std::string OnnxGraph::add_reduction(std::string_view op, const std::string& value, int64_t axis) {
  const Attribute drop{"keepdims", int64_t{0}};
  if (version_ >= 18 || op == "ReduceSum")
    return add_node(op, {value, add_constant(Integers{axis})}, {drop});
  return add_node(op, {value}, {{"axes", Integers{axis}}, drop});
}

std::string OnnxGraph::add_joined(const std::vector<std::string>& values) {
  return values.size() == 1 ? values.front() : add_node("Concat", values, {{"axis", int64_t{1}}});
}

// ONNX has no assertion, but an index out of range is an error, which names its node.
std::string OnnxGraph::add_check(const std::string& doubles, const std::string& is_valid,
                                 const std::string& complaint) {
  const Texts inputs{add_doubles({0}), add_cast(add_node("Not", {is_valid}), Type::kInt64)};
  const std::string zeros = fresh_name();
  graph_ += field(1, node_message("Gather", inputs, {zeros}) + field(3, claim(complaint)));
  return add_node("Add", {doubles, zeros});
}

void OnnxGraph::add_metadata(const std::string& key, const std::string& value) {
  metadata_ += field(14, field(1, key) + field(2, value));
}

std::string OnnxGraph::serialise() const {
  if (graph_.size() + metadata_.size() > INT32_MAX - 1024)
    fail("ONNX cannot represent a model of more than 2 GB");
  const size_t ir_version = version_ < 19 ? 8 : 9;
  const auto operator_set = [](std::string_view domain, size_t version) {
    return field(8, field(1, domain) + whole(2, version));
  };
  return whole(1, ir_version) + field(2, "gradfold") + field(7, graph_ + field(2, "gradfold")) +
         operator_set("", version_) + operator_set("ai.onnx.ml", ml_version_) +
         (needs_runtime_ ? operator_set("com.microsoft", 1) : "") + metadata_;
}

}  // namespace gradfold

// Writes the few ONNX messages that an export needs, in the protocol buffer wire format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace gradfold {

using Floats = std::vector<float>;
using Integers = std::vector<int64_t>;

class OnnxGraph {
 public:
  enum class Type { kFloat = 1, kInt64 = 7, kString = 8, kDouble = 11 };
  using List = std::variant<Floats, Integers, std::vector<std::string>>;

  // ONNX has no attribute for a list of doubles, so this is written as a tensor of one axis.
  struct Doubles {
    std::vector<double> values;
  };

  struct Attribute {
    std::string name;
    std::variant<float, int64_t, std::string, List, Doubles> value;
  };

  static constexpr size_t kAnyLength = 0;

  // `axes` are those after the first, which is any number of rows.
  void add_input(const std::string& name, Type type, const std::vector<size_t>& axes);
  void add_output(const std::string& name, Type type, const std::vector<size_t>& axes);

  // These return the name of what they add, to be used as an input. An operator of the domain
  // ai.onnx.ml is written "ml.Name".
  std::string add_constant(const List& values, const std::optional<std::vector<size_t>>& shape = {},
                           std::string name = "");
  std::string add_scalar(double value);
  std::string add_doubles(const std::vector<double>& values);
  std::string add_cast(const std::string& value, Type type);
  std::string add_node(std::string_view op, const std::vector<std::string>& inputs,
                       const std::vector<Attribute>& attributes = {}, std::string output = "");

  void add_metadata(const std::string& key, const std::string& value);

  std::string serialise() const;

 private:
  std::string fresh_name() { return "value:" + std::to_string(names_++); }

  std::string graph_;
  std::string metadata_;
  size_t names_ = 0;
  size_t ml_version_ = 2;  // of the operator set ai.onnx.ml
};

}  // namespace gradfold

// Writes the few ONNX messages that an export needs, in the protocol buffer wire format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <variant>
#include <vector>

namespace gradfold {

using Floats = std::vector<float>;
using Integers = std::vector<int64_t>;
using Texts = std::vector<std::string>;

class OnnxGraph {
 public:
  enum class Type { kFloat = 1, kInt64 = 7, kString = 8, kDouble = 11 };
  using List = std::variant<Floats, Integers, Texts>;

  // ONNX has no attribute for a list of doubles, so this is written as a tensor of one axis.
  struct Doubles {
    std::vector<double> values;
  };

  struct Attribute {
    std::string name;
    std::variant<float, int64_t, std::string, List, Doubles> value;
  };

  static constexpr size_t kAnyLength = 0;

  // Moves the graph to operator set 20, which has the operators on text. Call it before any node is
  // added, since older operators differ there.
  void allow_text() { version_ = 20; }

  // `axes` are those after the first, which is any number of rows. Here and below, a name that is
  // empty or taken gains underscores until it is free.
  void add_output(std::string name, const std::string& value, Type type,
                  const std::vector<size_t>& axes);

  // These return the name of what they add, to be used as an input. An operator of the domain
  // ai.onnx.ml is written "ml.Name", and one of ONNX Runtime's own "ms.Name".
  std::string add_input(std::string name, Type type, const std::vector<size_t>& axes);
  std::string add_constant(const List& values, const std::optional<std::vector<size_t>>& shape = {},
                           std::string name = "");
  std::string add_scalar(double value);
  std::string add_integer(int64_t value);
  std::string add_doubles(const std::vector<double>& values,
                          const std::optional<std::vector<size_t>>& shape = {});
  std::string add_cast(const std::string& value, Type type);
  std::string add_node(std::string_view op, const std::vector<std::string>& inputs,
                       const std::vector<Attribute>& attributes = {});
  // Reduces along `axis`, and drops it.
  std::string add_reduction(std::string_view op, const std::string& value, int64_t axis);
  // Joins values of (rows, any) side by side.
  std::string add_joined(const std::vector<std::string>& values);
  // Gives `doubles` back, but makes a run fail wherever `is_valid`, of the same shape, is false.
  // The runtime's error quotes `complaint`.
  std::string add_check(const std::string& doubles, const std::string& is_valid,
                        const std::string& complaint);

  void add_metadata(const std::string& key, const std::string& value);

  std::string serialise() const;

 private:
  std::string claim(std::string name);
  std::string fresh_name() { return claim("value:" + std::to_string(names_.size())); }

  std::string graph_;
  std::string metadata_;
  std::unordered_set<std::string> names_;
  size_t version_ = 15;         // of the default operator set
  size_t ml_version_ = 2;       // of the operator set ai.onnx.ml
  bool needs_runtime_ = false;  // some operator is ONNX Runtime's own
};

}  // namespace gradfold

#include "interchange/onnx/onnx_features.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/float_rounding.h"
#include "core/text.h"
#include "interchange/export_inputs.h"

namespace gradfold {

OnnxFeatures::OnnxFeatures(OnnxGraph& graph, const Schema& schema, OnnxGraph::Type type)
    : graph_(graph), schema_(schema), type_(type) {
  graph.add_input(matrix_, type, {input_width(schema)});
  describe();
  if (schema.sparse_width > 0) {
    std::vector<int64_t> columns(schema.features.size());
    for (size_t feature = 0; feature < columns.size(); ++feature)
      columns[feature] = static_cast<int64_t>(input_column(schema, feature));
    matrix_ =
        graph.add_node("Gather", {matrix_, graph.add_constant(columns)}, {{"axis", int64_t{1}}});
  }
  mark_missing();
}

void OnnxFeatures::describe() {
  nlohmann::json categories = nlohmann::json::object();
  for (const Field& feature : schema_.features) {
    if (feature.type != FieldType::kCategory) continue;
    nlohmann::json& by_label = categories[feature.name] = nlohmann::json::object();
    const std::vector<int64_t> codes = input_codes(feature);
    for (size_t label = 0; label < codes.size(); ++label) {
      if (!feature.labels[label].empty() || feature.foreign.empty_label == label)
        by_label[feature.labels[label]] = codes[label];
    }
  }
  graph_.add_metadata("feature_names", nlohmann::json(schema_.feature_names()).dump());
  graph_.add_metadata("category_codes", categories.dump());
}

// Turns the numbers that mean missing into NaN. Pass n handles each feature's nth interval.
void OnnxFeatures::mark_missing() {
  const size_t features = schema_.features.size();
  std::vector<std::vector<double>> lows;
  std::vector<std::vector<double>> highs;
  for (size_t feature = 0; feature < features; ++feature) {
    size_t pass = 0;
    for (auto [low, high] : schema_.features[feature].missing_numbers()) {
      if (pass == lows.size()) {
        lows.emplace_back(features, HUGE_VAL);
        highs.emplace_back(features, -HUGE_VAL);
      }
      lows[pass][feature] = low;
      highs[pass++][feature] = high;
    }
  }
  for (size_t pass = 0; pass < lows.size(); ++pass) {
    const std::string is_marker =
        graph_.add_node("And", {graph_.add_node("GreaterOrEqual", {matrix_, constant(lows[pass])}),
                                graph_.add_node("LessOrEqual", {matrix_, constant(highs[pass])})});
    matrix_ = graph_.add_node("Where", {is_marker, constant({NAN}), matrix_});
  }
}

std::string OnnxFeatures::column(size_t feature) {
  return graph_.add_node("Gather",
                         {matrix_, graph_.add_constant(std::vector{static_cast<int64_t>(feature)})},
                         {{"axis", int64_t{1}}});
}

// An imported model truncates its codes, and LightGBM does so toward zero.
std::string OnnxFeatures::whole_codes(size_t feature) {
  const Library library = schema_.features[feature].foreign.library;
  std::string given = column(feature);
  if (library == Library::kNone) return given;
  if (library == Library::kLightgbm) {
    given = graph_.add_node("Where", {graph_.add_node("Greater", {given, constant({-1})}),
                                      graph_.add_node("Abs", {given}), given});
  }
  return graph_.add_node("Floor", {given});
}

std::string OnnxFeatures::label_positions(size_t feature, int64_t other) {
  constexpr int64_t kLargestFloatCode = int64_t{1} << 24;
  const Field& field = schema_.features[feature];
  const std::vector<int64_t> codes = input_codes(field);
  std::vector<float> keys{kNoCode};  // so that the list is never empty
  std::vector<int64_t> positions{other};
  for (size_t label = 0; label < codes.size(); ++label) {
    if (codes[label] == kNoCode) continue;
    if (codes[label] >= kLargestFloatCode)
      fail("ONNX cannot tell the codes of {} apart past 2^24; export to lightgbm",
           quote(field.name));
    keys.push_back(static_cast<float>(codes[label]));
    positions.push_back(static_cast<int64_t>(label));
  }
  return graph_.add_node(
      "ml.LabelEncoder", {to_float(whole_codes(feature))},
      {{"keys_floats", keys}, {"values_int64s", positions}, {"default_int64", other}});
}

std::string OnnxFeatures::constant(const std::vector<double>& values) {
  if (type_ == OnnxGraph::Type::kDouble) return graph_.add_doubles(values);
  std::vector<float> floats(values.size());
  std::ranges::transform(values, floats.begin(), as_float);
  return graph_.add_constant(floats);
}

std::string OnnxFeatures::to_float(const std::string& value) {
  return type_ == OnnxGraph::Type::kFloat ? value : graph_.add_cast(value, OnnxGraph::Type::kFloat);
}

}  // namespace gradfold

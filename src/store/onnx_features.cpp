#include "store/onnx_features.h"

#include <nlohmann/json.hpp>
#include <numeric>

#include "store/interchange.h"

namespace gradfold {

void add_feature_matrix(OnnxGraph& graph, const Schema& schema) {
  graph.add_input("input", OnnxGraph::Type::kFloat, {schema.features.size()});
  nlohmann::json categories = nlohmann::json::object();
  for (const Field& feature : schema.features) {
    const std::vector<float> codes = input_codes(feature);
    for (size_t label = 0; label < codes.size(); ++label)
      categories[feature.name][feature.labels[label]] = static_cast<int64_t>(codes[label]);
  }
  graph.add_metadata("feature_names", nlohmann::json(schema.feature_names()).dump());
  graph.add_metadata("category_codes", categories.dump());
}

std::string add_feature_column(OnnxGraph& graph, size_t feature) {
  return graph.add_node("Gather",
                        {"input", graph.add_constant(std::vector{static_cast<int64_t>(feature)})},
                        {{"axis", int64_t{1}}});
}

std::vector<float> input_codes(const Field& feature) {
  if (const auto own = labels_as_codes(feature)) return {own->begin(), own->end()};
  std::vector<float> codes(feature.labels.size());
  std::iota(codes.begin(), codes.end(), 0.0F);
  return codes;
}

}  // namespace gradfold

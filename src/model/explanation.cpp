#include "model/explanation.h"

#include <numeric>

#include "core/fail.h"
#include "device/plugins.h"
#include "model/model_state.h"
#include "model/offsets.h"
#include "trees/forest/explain.h"

namespace gradfold {
namespace {

const ModelState& trees_of(const Model& model) {
  if (state_of(model).net)
    fail_usage("explanations, importances and leaves are for trees, and this is a network");
  return state_of(model);
}

}  // namespace

std::vector<uint32_t> features_in_use(const Model& model) {
  const std::vector<double> splits = model.importances(Importance::kSplits);
  std::vector<uint32_t> features;
  for (uint32_t feature = 0; feature < splits.size(); ++feature) {
    if (splits[feature] > 0) features.push_back(feature);
  }
  return features;
}

void explain_into(const Context& context, const Model& model, const Table& table,
                  const std::vector<uint32_t>& features, double* out) {
  const ModelState& state = trees_of(model);
  require_cpu(context, "explanations");
  std::vector<uint32_t> column_of(state.schema.features.size());
  for (uint32_t column = 0; column < features.size(); ++column)
    column_of[features[column]] = column;
  for (const Derived& derived : state.schema.derived)
    column_of.push_back(uint32_t{column_of[derived.source]});
  explain_rows(context, state.forest, feature_readers(table, state.schema), table.rows(), column_of,
               features.size() + 1, out);
  // A row's offset is part of its base value, so that the whole still adds up to its raw score.
  const std::vector<double> offsets = read_offsets(state.schema, table);
  for (size_t i = 0; i < offsets.size(); ++i) {
    const size_t row = i % table.rows();
    const size_t score = i / table.rows();
    out[(row * state.scores() + score + 1) * (features.size() + 1) - 1] += offsets[i];
  }
}

std::vector<double> Model::explain(const Context& context, const Table& table) const {
  std::vector<uint32_t> features(trees_of(*this).schema.features.size());
  std::iota(features.begin(), features.end(), 0);
  std::vector<double> values(table.rows() * outputs(Output::kRaw) * (features.size() + 1));
  explain_into(context, *this, table, features, values.data());
  return values;
}

std::vector<int32_t> Model::leaves(const Context& context, const Table& table) const {
  const ModelState& state = trees_of(*this);
  require_cpu(context, "leaf searches");
  std::vector<int32_t> found(table.rows() * state.forest.trees.size());
  find_leaves(context, state.forest, feature_readers(table, state.schema), table.rows(),
              found.data());
  return found;
}

std::vector<double> Model::importances(Importance kind) const {
  const ModelState& state = trees_of(*this);
  std::vector<double> totals(state.schema.features.size());
  for (const Tree& tree : state.forest.trees) {
    for (const Node& node : tree.nodes)
      totals[state.schema.source_of(node.feature)] += kind == Importance::kGain ? node.gain : 1;
  }
  return totals;
}

}  // namespace gradfold

#include "model/explanation.h"

#include <numeric>

#include "core/fail.h"
#include "core/platform/memory_limit.h"
#include "core/text.h"
#include "device/plugins.h"
#include "model/model_state.h"
#include "model/net_explanation.h"
#include "model/offsets.h"
#include "trees/forest/explain.h"

namespace gradfold {
namespace {

const ModelState& trees_of(const Model& model) {
  if (state_of(model).net)
    fail_usage("explanations, importances and leaves are for trees, and this is a network");
  return state_of(model);
}

const ModelState& explainable(const Model& model) {
  const ModelState& state = trees_of(model);
  if (has_linear_trees(state.forest))
    fail_usage("SHAP values need constant leaves; train the model without linear_tree");
  // XGBoost stored no sums for vector leaves before its release 3.2.
  for (const Tree& tree : state.forest.trees) {
    if (tree.nodes.empty() || !continues_earlier_tree(tree)) continue;
    if (node_totals(tree).front().hessian == 0) {
      fail_usage(
          "SHAP values need to know how many training rows reached each leaf, which this model's "
          "file did not say; train it with XGBoost 3.2 or later");
    }
  }
  return state;
}

// Returns the position among `features` of each feature of the trees, or of its source.
std::vector<uint32_t> columns_among(const Schema& schema, const std::vector<uint32_t>& features) {
  std::vector<uint32_t> column_of(schema.features.size());
  for (uint32_t column = 0; column < features.size(); ++column)
    column_of[features[column]] = column;
  for (const Derived& derived : schema.derived)
    column_of.push_back(uint32_t{column_of[derived.source]});
  return column_of;
}

// A row's offset is part of its base value, so that the whole still adds up to its raw score. `out`
// is (rows, scores, cells), with the base value last.
void add_offsets_to_bases(const ModelState& state, const Table& table, size_t cells, double* out) {
  const std::vector<double> offsets = read_offsets(state.schema, table);
  for (size_t i = 0; i < offsets.size(); ++i) {
    const size_t row = i % table.rows();
    const size_t score = i / table.rows();
    out[(row * state.scores() + score + 1) * cells - 1] += offsets[i];
  }
}

}  // namespace

std::vector<uint32_t> features_in_use(const Model& model) {
  std::vector<double> splits = model.importances(Importance::kSplits);
  const ModelState& state = state_of(model);
  for (const BlendNet& net : state.blend_nets) {
    for (const NetInput& input : net.inputs) ++splits[state.schema.source_of(input.feature)];
  }
  std::vector<uint32_t> features;
  for (uint32_t feature = 0; feature < splits.size(); ++feature) {
    if (splits[feature] > 0) features.push_back(feature);
  }
  return features;
}

std::vector<uint32_t> all_features(const Model& model) {
  std::vector<uint32_t> features(trees_of(model).schema.features.size());
  std::iota(features.begin(), features.end(), 0);
  return features;
}

void explain_into(const Context& context, const Model& model, const Table& table,
                  const std::vector<uint32_t>& features, ResultPlace out) {
  const ModelState& state = explainable(model);
  const size_t width = features.size() + 1;
  const size_t rows = table.rows();
  const std::vector<FieldReader> readers = feature_readers(table, state.schema);
  const std::vector<uint32_t> columns = columns_among(state.schema, features);
  const auto explain_on_device = [&](ResultPlace to) {
    Device* device = device_of(context);
    return device != nullptr && state.predictor->explain_on(*device, context, state.forest, readers,
                                                            rows, columns, width, to);
  };
  const bool is_trees_alone = state.blend_nets.empty() && state.schema.offsets.empty();
  if (is_trees_alone && explain_on_device(out)) return;
  write_from_host(context, out, rows * state.scores() * width, [&](double* values) {
    if (is_trees_alone || !explain_on_device(values)) {
      note_on_cpu(context, "the explanations of so large a forest");
      explain_rows(context, state.forest, readers, rows, columns, width, values);
    }
    explain_nets(context, state.blend_nets, readers, rows, columns, width, 1, values);
    add_offsets_to_bases(state, table, width, values);
  });
}

size_t interactions_in_a_row(const Model& model, size_t rows, size_t features) {
  const size_t outputs = model.outputs(Output::kRaw);
  const auto width = static_cast<double>(features + 1);
  const double row_bytes = static_cast<double>(outputs * sizeof(double)) * width * width;
  const double bytes = row_bytes * static_cast<double>(rows);
  if (const auto limit = static_cast<double>(memory_limit()); bytes > limit) {
    fail_usage(
        "the interaction values of {} and {} take {:.1f} GB, and the memory holds {:.1f} GB; {}",
        count_of(rows, "row"), count_of(features, "feature"), bytes / 1e9, limit / 1e9,
        row_bytes > limit ? "train on fewer features" : "explain fewer rows at a time");
  }
  return outputs * (features + 1) * (features + 1);
}

void explain_interactions_into(const Context& context, const Model& model, const Table& table,
                               const std::vector<uint32_t>& features, double* out) {
  const ModelState& state = explainable(model);
  const size_t width = features.size() + 1;
  const std::vector<FieldReader> readers = feature_readers(table, state.schema);
  const std::vector<uint32_t> columns = columns_among(state.schema, features);
  note_on_cpu(context, "interaction values");
  explain_pairs(context, state.forest, readers, table.rows(), columns, width, out);
  explain_nets(context, state.blend_nets, readers, table.rows(), columns, width * width, width + 1,
               out);
  add_offsets_to_bases(state, table, width * width, out);
}

std::vector<double> Model::explain(const Context& context, const Table& table) const {
  const std::vector<uint32_t> features = all_features(*this);
  std::vector<double> values(table.rows() * outputs(Output::kRaw) * (features.size() + 1));
  explain_into(context, *this, table, features, values.data());
  return values;
}

std::vector<double> Model::explain_interactions(const Context& context, const Table& table) const {
  const std::vector<uint32_t> features = all_features(*this);
  std::vector<double> values(table.rows() *
                             interactions_in_a_row(*this, table.rows(), features.size()));
  explain_interactions_into(context, *this, table, features, values.data());
  return values;
}

std::vector<int32_t> Model::leaves(const Context& context, const Table& table) const {
  const ModelState& state = trees_of(*this);
  note_on_cpu(context, "leaf searches");
  std::vector<int32_t> found(table.rows() * distinct_trees(state.forest).size());
  find_leaves(context, state.forest, feature_readers(table, state.schema), table.rows(),
              found.data());
  return found;
}

std::vector<double> Model::importances(Importance kind) const {
  const ModelState& state = trees_of(*this);
  std::vector<double> totals(state.schema.features.size());
  for (const Tree* tree : distinct_trees(state.forest)) {
    for (const Node& node : tree->nodes)
      totals[state.schema.source_of(node.feature)] += kind == Importance::kGain ? node.gain : 1;
  }
  return totals;
}

}  // namespace gradfold

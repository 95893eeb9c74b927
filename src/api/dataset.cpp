#include "api/fit.h"

#include "core/internals.h"
#include "dataset/fields.h"
#include "dataset/selection.h"
#include "options/declarations.h"

namespace gradfold {

Dataset::Dataset(const Context& context, const Table& table, const Options& options) {
  const FitSpec parsed = parse_options(options);
  const auto [columns, features, rows, workers] = Selection(context, table, parsed);
  const std::vector<double> weights = read_weights(table, columns, rows, workers);
  const Schema schema = choose_tree_schema(context, table, features, rows, workers);
  BinStore store({&table, columns.indices(), rows, weights, workers});
  const BinRules rules{.max_bin = parsed.trees.max_bin, .spills = parsed.trees.memory.is_set()};
  state_ = std::make_shared<const DatasetState>(
      DatasetState{table, parsed, schema.feature_names(), store.get(context, schema, rules)});
}

size_t Dataset::rows() const noexcept { return state_->bins->table.rows(); }

const std::vector<std::string>& Dataset::feature_names() const noexcept {
  return state_->feature_names;
}

Model train(const Context& context, const Dataset& dataset, const Options& options,
            const std::vector<Table>& valid, const Custom& custom) {
  return fit(context, Internals::state(dataset).table, make_request(options, custom, &dataset),
             valid)
      .checked_model();
}

std::vector<Score> cross_validate(const Context& context, const Dataset& dataset,
                                  const Options& options, int folds, const Custom& custom) {
  return score_folds(context, Internals::state(dataset).table,
                     make_request(options, custom, &dataset), folds);
}

}  // namespace gradfold

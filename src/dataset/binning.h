// Chooses each feature's bins. Bin 0 is for missing values; a category's bin is its code + 1.
#pragma once

#include <span>
#include <vector>

#include "kernels/sort.h"
#include "options/fit_spec.h"
#include "table/field_reader.h"
#include "table/schema.h"

namespace gradfold {

struct FeatureBins {
  bool categorical = false;
  size_t count = 0;  // with bin 0
  // Numeric: bin b holds the values in (edges[b − 2], edges[b − 1]].
  std::vector<double> edges = {};
  bool unused = false;  // every row is then in bin 1
};

// The rows to bin, and their weights for the edges. The table and the weights are not copied.
struct BinSource {
  const Table* table = nullptr;
  std::vector<size_t> set_aside;  // the columns that hold no feature
  RowSet rows;
  std::span<const double> weights = {};  // by position in `rows`; empty if all are 1
  Workers workers = {};
};

struct BinRules {
  size_t max_bin = 0;
  bool as_version_1 = false;                    // as Schema::trains_as_version_1
  bool spills = false;                          // whether the rows' bins lie on disk
  std::vector<size_t> max_bin_by_feature = {};  // or empty; derived features have `max_bin`
  size_t min_data_in_bin = 0;                   // 0 if it is unset, as is the next
  size_t sample_rows = 0;

  size_t max_bin_of(size_t feature) const {
    return feature < max_bin_by_feature.size() ? max_bin_by_feature[feature] : max_bin;
  }
};

// The rules that the options give for the schema's features. They do not spill.
BinRules bin_rules(const TreeSpec& options, const Schema& schema);

// Bins for what each reader reads. Edges are weighted quantiles of all rows or, in a large table,
// of a sample, and use no target. `fields` and `unused` are by feature, and may be shorter; a
// reader without a field reads a derived feature.
std::vector<FeatureBins> choose_bins(const Context& context, const BinSource& source,
                                     std::span<const Field> fields,
                                     std::span<const FieldReader> readers, const BinRules& rules,
                                     const std::vector<bool>& unused = {});

// A collective call comes from the job's own thread, so on a cluster the features take turns.
template <class Task>
void for_each_feature(const Context& context, const Workers& workers, size_t count,
                      const Task& task) {
  constexpr size_t kMostTasks = 1024;
  if (!workers.is_alone()) return task(Range{0, count}, 0);
  for_each_slice(context, count, ceil_div(count, kMostTasks), task);
}

// Edges for at most `max_bins` bins of about equal weight. `distinct` holds ascending values as
// keys, with their weights. A value that is heavy enough gets a bin to itself.
std::vector<double> quantile_edges(std::span<const kernels::Keyed> distinct, size_t max_bins);

// Moves each edge to where rounding to float32 takes no value across it, so that a model predicts
// alike from doubles and from floats. An edge stays if that would empty a bin, or goes if it parts
// only the errors of rounding.
std::vector<double> float_edges(std::span<const kernels::Keyed> distinct,
                                std::span<const double> edges);

}  // namespace gradfold

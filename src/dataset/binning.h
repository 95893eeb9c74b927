// Chooses each feature's bins. Bin 0 is for missing values; a category's bin is its code + 1.
#pragma once

#include <span>
#include <vector>

#include "dataset/targets.h"
#include "kernels/sort.h"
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

// Types and categories for the given columns. Categories are counted exactly.
std::vector<Field> choose_fields(const Context& context, const Table& table,
                                 const std::vector<FeatureColumn>& columns, const RowSet& rows,
                                 const Workers& workers = {});

// The `most` commonest labels with at least `fewest_rows` rows, in byte order.
std::vector<std::string> frequent_labels(const Column& column, const RowSet& rows,
                                         size_t fewest_rows, size_t most, const Workers& workers);

// By feature: whether it is categorical, and serves only as the source of lookups.
std::vector<bool> unsplittable_features(const Schema& schema);

// Bins for each of the schema's tree features. Edges are weighted quantiles of all rows or, in a
// large table, of rows drawn by their position in `rows`, so they do not depend on how the table is
// cut into chunks. `unused` is by feature, or empty.
std::vector<FeatureBins> choose_bins(const Context& context, const Schema& schema,
                                     const std::vector<FieldReader>& readers, const RowSet& rows,
                                     const Targets& targets, size_t max_bin,
                                     const std::vector<bool>& unused = {});

// Edges for at most `max_bins` bins of about equal weight. `distinct` holds ascending values as
// keys, with their weights. A value that is heavy enough gets a bin to itself.
std::vector<double> quantile_edges(std::span<const kernels::Keyed> distinct, size_t max_bins);

// Moves each edge to where rounding to float32 takes no value across it, so that a model predicts
// alike from doubles and from floats. An edge stays if that would empty a bin, or goes if it parts
// only the errors of rounding.
std::vector<double> float_edges(std::span<const kernels::Keyed> distinct,
                                std::span<const double> edges);

}  // namespace gradfold

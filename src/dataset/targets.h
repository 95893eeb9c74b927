#pragma once

#include <optional>
#include <span>
#include <vector>

#include "dataset/binning.h"
#include "gradfold/context.h"
#include "options/fit_spec.h"
#include "table/column.h"
#include "table/schema.h"

namespace gradfold {

// Gradients are held as floats, which the product of a target and a weight must fit.
inline constexpr double kLargestTarget = 1e18;

// The columns that are not features.
struct TargetColumns {
  std::vector<size_t> targets;
  std::optional<size_t> weight = {};
  std::optional<size_t> group = {};
  std::vector<size_t> offsets = {};
  std::optional<size_t> position = {};
  std::optional<size_t> time = {};
  bool time_is_feature = true;  // unless it is an array that the caller passed beside the table
  bool keeps_totals = false;    // as the option of that name
  bool holds_bounds = false;  // the targets are the bounds of a time, so a gap is not a row to skip

  std::vector<size_t> indices() const;
};

// Whether the objective orders the rows of each group.
inline bool is_ranking(std::string_view objective) {
  return objective == "lambdarank" || objective == "rank_xendcg";
}

// The columns that the options `target`, `weight`, `group`, `init_score` and `position` name.
// `usual` stands in for the first. A column named "qid" stands in for the group if `needs_group`,
// or if the objective ranks.
TargetColumns find_target_columns(const Table& table, const FitSpec& options,
                                  const std::vector<std::string>& usual = {},
                                  bool needs_group = false);

// Returns (columns, rows). A value that is missing or infinite is an error.
std::vector<double> read_finite(const Table& table, const std::vector<size_t>& columns,
                                const RowSet& rows);

// The rows of each group, ascending.
struct Groups {
  std::vector<uint32_t> of_row;  // numbered in order of first appearance; empty if there are none
  std::vector<uint32_t> offsets = {0};
  std::vector<uint32_t> rows;

  Groups() = default;
  explicit Groups(std::span<const double> keys);

  size_t count() const { return offsets.size() - 1; }
  std::span<const uint32_t> operator[](size_t group) const {
    return std::span(rows).subspan(offsets[group], offsets[group + 1] - offsets[group]);
  }
};

struct Targets {
  std::vector<double> values;   // (columns, rows): numbers, or class codes
  std::vector<double> weights;  // above 0; empty if all are 1
  size_t columns = 1;
  std::vector<double> offsets = {};  // (scores, rows): added to the starting scores; or empty
  Groups groups = {};
  // On a cluster these are one worker's targets, and this says where they lie among all.
  Workers workers = {};
  std::vector<double> group_keys = {};  // by row: the same on every worker, as `groups` is not
  bool cuts_groups = false;             // a group has rows on several workers
  // By row: where a ranker's training row was shown, as a code from 0; or empty.
  std::vector<double> positions = {};
  std::vector<double> times = {};  // by row: what the option `time` orders them by; or empty
  mutable std::shared_ptr<const Targets> kept_whole = {};
  mutable std::shared_ptr<const std::vector<uint32_t>> kept_order = {};

  size_t rows() const { return values.size() / columns; }
  size_t all_rows() const { return workers.all_rows(rows()); }
  bool is_weighted() const { return workers.any(!weights.empty()); }
  double mean_weight() const;
  double weight(size_t row) const { return weights.empty() ? 1 : weights[row]; }
  // The targets of one output. A single column serves every output.
  const double* column(size_t output) const {
    return values.data() + (columns > 1 ? output * rows() : 0);
  }

  Targets pick(std::span<const uint32_t> picked) const;
  void set_groups(std::vector<double> keys);
  // The targets of every worker's rows, gathered once and kept.
  const Targets& whole() const;
  // The rows by their first target, ascending, sorted once and kept.
  const std::vector<uint32_t>& order() const;
};

// Some rows of a table, with their targets.
struct LabelledRows {
  std::string name;
  const Table* table = nullptr;
  TargetColumns columns;
  RowSet rows;
  Targets targets;

  // The rows at the positions where `marks` is `wanted`.
  LabelledRows part(std::string part_name, const std::vector<bool>& marks, bool wanted) const;
  BinSource bin_source() const {
    return {table, columns.indices(), rows, targets.weights, targets.workers};
  }
};

// Adds the targets' offsets to raw scores of (scores, rows).
void add_offsets(const Targets& targets, std::span<double> raw);

// The rows that have every target and a weight above 0, and are not totals of the others. A missing
// target is left out of a file, with a note, and is an error in a table that the caller built. So
// is a bad weight in either.
RowSet usable_rows(const Context& context, const Table& table, const TargetColumns& columns);

// The values that an objective can learn.
struct TargetRange {
  // The last two are times that may be censored: see lifetimes.h.
  enum class Form { kPlain, kTimeAndEvent, kBoundedTime };

  double low = -kLargestTarget;
  double high = kLargestTarget;
  bool whole = false;
  std::string_view description = "a finite number within ±1e+18";
  Form form = Form::kPlain;
};

// The rows' weights, or nothing if all are 1.
std::vector<double> read_weights(const Table& table, const TargetColumns& columns,
                                 const RowSet& rows, const Workers& workers);

// The codes for Targets::positions, from a column of whole numbers or labels.
std::vector<double> read_positions(const Table& table, size_t column, const RowSet& rows,
                                   const Workers& workers);

// The times for Targets::times, from a column of dates or numbers.
std::vector<double> read_times(const Table& table, size_t column, const RowSet& rows,
                               const Workers& workers);

// `rows` come from usable_rows. A label outside the target's classes is an error.
Targets read_targets(const Table& table, const TargetColumns& columns, const Field& target,
                     const RowSet& rows, const TargetRange& range = {},
                     const Workers& workers = {});

}  // namespace gradfold

// The parts of the core that gradfold.lightgbm calls on plain arrays and text.
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "api/fit.h"
#include "bindings.h"
#include "core/fail.h"
#include "core/internals.h"
#include "core/platform/files.h"
#include "core/text.h"
#include "interchange/foreign.h"
#include "loss/metrics.h"
#include "options/declarations.h"
#include "table/table_access.h"
#include "train/trees/stepper.h"

namespace gradfold::python {
namespace {

// `predictions` is (outputs, rows). With several outputs, the targets are the codes of classes.
// `weights` and `groups` may be empty.
ScoreTuples measure_arrays(const Array<const double>& values, const Array<const double>& weights,
                           const Array<const double>& groups,
                           const Array<const double>& predictions, const nb::dict& given,
                           int threads) {
  const FitSpec options = parse_options(to_options(given));
  Targets targets{copy_of(values), copy_of(weights)};
  if (groups.size() > 0) targets.set_groups(copy_of(groups));
  const nb::gil_scoped_release released;
  return as_tuples(measure(InterruptibleContext(threads), "", options.loss.metric, targets, {},
                           span_of(predictions), options.loss));
}

// From (rows, scores) to (rows, outputs).
Doubles link_scores(const Model& model, const Array<const double>& raw) {
  const size_t scores = model.outputs(Output::kRaw);
  const size_t outputs = model.outputs();
  Doubles out = new_matrix(raw.size() / scores, outputs);
  for (size_t row = 0; row < out.shape(0); ++row)
    state_of(model).link.apply(raw.data() + row * scores, 1, scores, out.data() + row * outputs);
  return out;
}

// Returns the names and the columns, each of (rows, 1). A sparse one is (entries, 2): the rows that
// it stores, and their values.
nb::tuple read_numbers(const nb::bytes& path, bool has_header) {
  const Table table = read_table(Context(), as_string(path),
                                 {{"header", has_header ? "yes" : "no"}, {"keep_totals", "true"}});
  nb::list columns;
  for (size_t index = 0; index < column_count(table); ++index) {
    const Column& column = column_at(table, index);
    if (column.has_labels()) {
      fail("{}: column {} holds text; {}", as_string(path), quote(column.name()),
           has_header ? "pass a pandas frame that has it as a category"
                      : "if the first line is a header, set the parameter header");
    }
    const auto stored = column.stored_rows();
    std::vector<double> values(stored ? stored->size() : column.rows());
    stored ? column.read_stored(values) : column.read(0, values);
    Doubles out = new_matrix(values.size(), stored ? 2 : 1);
    for (size_t at = 0; at < values.size(); ++at) {
      if (stored) out(at, 0) = (*stored)[at];
      out(at, stored ? 1 : 0) = values[at];
    }
    columns.append(out.cast());
  }
  return nb::make_tuple(table.names(), columns);
}

std::string lightgbm_text(const Model& model) {
  if (!state_of(model).schema.offsets.empty())
    fail("LightGBM's format cannot add a column of offsets to the scores");
  return export_lightgbm(state_of(model));
}

std::vector<size_t> bin_counts(const Dataset& binned) {
  std::vector<size_t> counts;
  for (const FeatureBins& feature : Internals::state(binned).bins->bins)
    counts.push_back(feature.count);
  return counts;
}

}  // namespace

void bind_lightgbm(nb::module_& module) {
  module.def("apply_link", link_scores);
  module.def("bin_counts", bin_counts);
  module.def("copy_table", [](const HeldTable& held) { return held; });
  module.def("count_scores", [](const Model& model) { return model.outputs(Output::kRaw); });
  module.def("lightgbm_text", lightgbm_text);
  module.def("measure", measure_arrays);
  module.def("pick_rounds",
             [](const Model& model, const std::vector<size_t>& rounds, double factor) {
               return pick_rounds(state_of(model), rounds, factor);
             });
  module.def("read_numbers", read_numbers);
  module.def("write_file", [](const nb::bytes& path, const nb::bytes& bytes) {
    write_file(as_string(path), {bytes.c_str(), bytes.size()});
  });
}

}  // namespace gradfold::python

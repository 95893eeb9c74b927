#include "train/fit.h"

#include <utility>

#include "cluster/cluster.h"
#include "core/fail.h"
#include "core/platform/files.h"
#include "io/source_files.h"
#include "model/file/model_file.h"
#include "options/option_specs.h"
#include "train/checkpoint/run_files.h"

namespace gradfold {

bool asks_for_net(const Options& options) {
  return is_set(options, "net") || (is_set(options, "init_model") &&
                                    !stores_trees(read_file(get_text(options, "init_model"))));
}

Fit fit(const Context& context, const Table& table, const Options& given,
        const std::vector<Table>& valid, const Custom& custom, std::optional<Model> start) {
  const bool net = asks_for_net(given);
  if (net && (custom.loss || custom.metrics)) fail_usage("a custom loss or metric is for trees");
  if (is_first_worker(context) && (is_set(given, "report") || is_set(given, "checkpoint"))) {
    std::vector<std::string> inputs;
    add_source_files(inputs, table);
    for (const Table& set : valid) add_source_files(inputs, set);
    check_run_files(given, std::move(inputs));
  }
  return with_report(context, {&table, valid, given}, [&] {
    return net ? fit_table_net(context, table, given, valid)
               : fit_trees(context, table, given, valid, custom, std::move(start));
  });
}

Fit with_report(const Context& context, const FitTables& tables,
                const std::function<Fit()>& train) {
  const std::string path = get_text(tables.options, "report");
  Fit result = train();
  if (!is_set(tables.options, "report") || !is_first_worker(context)) return result;
  // The model is done, so neither an interrupt nor a failure here may lose it.
  const Uninterrupted shield(context);
  try {
    result.summary = summarise(context, result.model, result.record, tables);
    if (!path.empty()) write_report(path, result.model, result.summary);
  } catch (const Error& error) {
    result.report_failure = error;
  }
  return result;
}

Model train(const Context& context, const Table& table, const Options& options,
            const std::vector<Table>& valid, const Custom& custom) {
  return fit(context, table, options, valid, custom).checked_model();
}

}  // namespace gradfold

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "api/fit.h"
#include "bindings.h"
#include "cluster/cluster.h"
#include "core/fail.h"

namespace gradfold::python {
namespace {

// A report that could not be made is a warning, so that the model is not lost.
nb::tuple as_tuple(const ReportedFit& fit) {
  if (fit.report_failure)
    nb::module_::import_("warnings")
        .attr("warn")(fmt::format("there is no report: {}", fit.report_failure->what()));
  return nb::make_tuple(fit.model, as_tuples(fit.record.scores), fit.summary);
}

// Forwards to a Python object that has the same members, and that must outlive this one.
class PythonCollective : public Collective {
 public:
  explicit PythonCollective(nb::handle peers) : peers_(peers) {
    rank = nb::cast<size_t>(peers.attr("rank"));
    size = nb::cast<size_t>(peers.attr("size"));
  }

  std::vector<std::string> all_gather(std::string_view own) override {
    const nb::gil_scoped_acquire gil;
    const nb::object all = peers_.attr("all_gather")(nb::bytes(own.data(), own.size()));
    return as_strings(nb::cast<std::vector<nb::bytes>>(all));
  }

  void reduce_scatter(std::span<int64_t> words, std::span<const size_t> cuts) override {
    const nb::gil_scoped_acquire gil;
    nb::ndarray<nb::numpy, int64_t> view(words.data(), {words.size()}, nb::handle());
    peers_.attr("reduce_scatter")(view.cast(nb::rv_policy::reference),
                                  std::vector(cuts.begin(), cuts.end()));
  }

 private:
  nb::handle peers_;
};

// Runs `job` without the GIL. `reporter` has the methods on_progress and say.
template <class Job>
auto run_reporting(int threads, const DeviceChoice& device, const nb::object& reporter,
                   const Job& job) {
  InterruptibleContext context(threads, device);
  context.on_progress = [&](const Progress& progress) {
    const nb::gil_scoped_acquire gil;
    return nb::cast<bool>(
        reporter.attr("on_progress")(progress.step, progress.steps, as_tuples(progress.scores)));
  };
  context.on_note = [&](const std::string& text) {
    const nb::gil_scoped_acquire gil;
    reporter.attr("say")(text);
  };
  const nb::gil_scoped_release released;
  return job(context);
}

Dataset bin_table(const HeldTable& held, const nb::dict& given, int threads,
                  const nb::object& reporter) {
  const Options options = to_options(given);
  return run_reporting(
      threads, {held.device.empty() ? "cpu" : held.device, ""}, reporter,
      [&](const Context& context) { return Dataset(context, held.table, options); });
}

nb::tuple fit_model(const HeldTable& held, const Dataset* binned, const nb::dict& given,
                    const std::vector<const HeldTable*>& valid, const std::optional<Model>& start,
                    const Functions& functions, int threads, const DeviceChoice& device,
                    const nb::object& reporter, const nb::object& peers) {
  const Options options = to_options(given);
  const auto collective = peers.is_none() ? nullptr : std::make_shared<PythonCollective>(peers);
  std::vector<Table> tables;
  tables.reserve(valid.size());
  for (const HeldTable* other : valid) tables.push_back(other->table);
  const Custom custom = to_custom(functions);
  return as_tuple(run_reporting(threads, device, reporter, [&](Context& context) {
    join_cluster(context, collective);
    return fit(context, held.table, make_request(options, custom, binned, start), tables);
  }));
}

ScoreTuples validate_folds(const HeldTable& held, const Dataset* binned, const nb::dict& given,
                           int folds, const Functions& functions, int threads,
                           const DeviceChoice& device, const nb::object& reporter) {
  const Options options = to_options(given);
  const Custom custom = to_custom(functions);
  return as_tuples(run_reporting(threads, device, reporter, [&](const Context& context) {
    return score_folds(context, held.table, make_request(options, custom, binned), folds);
  }));
}

nb::tuple fit_chess_net(const std::vector<nb::bytes>& files, const nb::dict& given,
                        const std::vector<nb::bytes>& valid, int threads,
                        const nb::object& reporter) {
  const Options options = to_options(given);
  const std::vector<std::string> paths = as_strings(files);
  const std::vector<std::string> valid_paths = as_strings(valid);
  return as_tuple(run_reporting(threads, {"cpu", ""}, reporter, [&](const Context& context) {
    return fit_positions(context, paths, make_request(options), valid_paths);
  }));
}

}  // namespace

void bind_fit(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<Dataset>(module, "Dataset").def_prop_ro("rows", &Dataset::rows);
  module.def("bin_table", bin_table);
  module.def("fit", fit_model, any, any, any, any, any, any, any, any, any, any);
  module.def("cross_validate", validate_folds, any, any, any, any, any, any, any, any);
  module.def("fit_chess", fit_chess_net);
}

}  // namespace gradfold::python

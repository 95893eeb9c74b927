#include "cli/commands.h"
#include "cli/console.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "interchange/foreign.h"

namespace gradfold::cli {
namespace {

void report(const Context& context, const Request& request, const std::vector<Score>& errors = {}) {
  note(context, "wrote " + request.output);
  Json result;
  for (const Score& error : errors) {
    result["metrics"][error.set + "." + error.metric] = error.value;
    if (!request.json) print(fmt::format("{} {} {:.4g}\n", error.set, error.metric, error.value));
  }
  if (request.json) print_json(result, &request.stopwatch);
}

}  // namespace

void export_command(Context& context, const Request& request) {
  const Model model = load(request.model);
  report(context, request,
         export_model(state_of(model), request.output, request.format, request.options));
}

void import_command(Context& context, const Request& request) {
  const Setting<std::string>& net = request.options.sources.net;
  load_with_shape(request.model, net.is_set() ? std::optional(load_graph(*net)) : std::nullopt)
      .save(request.output);
  report(context, request);
}

}  // namespace gradfold::cli

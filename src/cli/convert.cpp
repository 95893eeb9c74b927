#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/console.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "interchange/foreign.h"

namespace gradfold::cli {
namespace {

void report(const Context& context, const Request& request, const std::vector<Score>& errors = {}) {
  note(context, "wrote " + request.output);
  nlohmann::ordered_json result;
  for (const Score& error : errors) {
    result["metrics"][error.set + "." + error.metric] = error.value;
    if (!request.json) print(fmt::format("{} {} {:.4g}\n", error.set, error.metric, error.value));
  }
  result["seconds"] = request.stopwatch.seconds();
  if (request.json) print(result.dump() + "\n");
}

}  // namespace

void export_command(Context& context, const Request& request) {
  report(
      context, request,
      export_model(state_of(load(request.model)), request.output, request.format, request.options));
}

void import_command(Context& context, const Request& request) {
  load(request.model).save(request.output);
  report(context, request);
}

}  // namespace gradfold::cli

#include "cli/commands.h"
#include "cli/console.h"
#include "core/fail.h"
#include "core/parallel.h"

namespace gradfold::cli {
namespace {

void report(const Context& context, const Request& request) {
  note(context, "wrote " + request.output);
  if (request.json) print(fmt::format("{{\"seconds\":{}}}\n", request.stopwatch.seconds()));
}

}  // namespace

void export_command(Context& context, const Request& request) {
  load(request.model).export_to(request.output, request.format);
  report(context, request);
}

void import_command(Context& context, const Request& request) {
  load(request.model).save(request.output);
  report(context, request);
}

}  // namespace gradfold::cli

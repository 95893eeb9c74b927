#include "cli/cli.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <new>
#include <thread>

#include "api/fit.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/mpi.h"
#include "cli/outputs.h"
#include "cluster/cluster.h"
#include "core/fail.h"
#include "core/platform/process.h"
#include "core/text.h"

namespace gradfold::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;
constexpr int kInterrupted = 130;

void execute(const std::vector<std::string>& arguments, const PythonReaders& readers,
             Launch& launch, std::shared_ptr<Collective>& collective) {
  const bool trains = !arguments.empty() && arguments.front() == "train";
  if (launch.rank > 0 && !trains) return;
  if (trains) collective = launch.join();
  Request request;
  request.readers = readers;
  const Command command = parse_arguments(arguments, request);
  if (command == nullptr) return;
  request.files = expand_patterns(request.files);
  if (command == train_command) name_checkpoint(request);
  if (launch.rank == 0) check_outputs(command, request);
  if (command == train_command) read_sources(request);
  catch_interrupts();
  // A run must not be lost because whatever reads its progress has gone.
  if (command == train_command) outlive_closed_pipes();

  Console console(request.is_net() ? "epoch" : "round");
  const int cores = collective ? meet_workers(*collective, request) : 0;
  Context context(request.threads == -1 || request.threads == 0 ? cores : request.threads);
  if (collective) {
    if (std::ranges::count(request.files, "-") > 0)
      fail_usage("under mpirun the data must be files, and not standard input");
    join_cluster(context, collective);
  }
  context.use_device(request.device, request.device_memory.empty()
                                         ? 0
                                         : parse_bytes(request.device_memory, "--device-memory"));
  context.should_cancel = is_interrupted;
  // A worker that reads files of its own prints its own notes on them.
  if (!request.quiet && (launch.rank == 0 || request.files.size() >= launch.ranks))
    context.on_note = [&](const std::string& text) { console.note(text); };
  if (!request.quiet && launch.rank == 0) {
    context.on_progress = [&](const Progress& progress) {
      console.progress(progress);
      return true;
    };
  }
  command(context, request);
}

int report(std::string_view message, int status, const Launch& launch, Collective* collective) {
  // Workers often fail for the same reason, so they take turns, and the first to print aborts the
  // job. A worker that cannot name the faulty line waits longer.
  using namespace std::chrono_literals;
  const auto turn = 500ms + 50ms * std::min<int>(static_cast<int>(launch.rank), 20);
  if (collective != nullptr && launch.rank > 0)
    std::this_thread::sleep_for(is_interrupted() || message == "interrupted" ? 60s : turn);
  if (collective != nullptr && message.find(kElsewhere) != std::string_view::npos)
    std::this_thread::sleep_for(5s);
  std::fprintf(stderr, "gradfold: %s\n", std::string(message).c_str());
  if (is_interrupted()) status = kInterrupted;
  if (collective != nullptr) collective->abort(status);
  return status;
}

}  // namespace

int run(const std::vector<std::string>& arguments, const PythonReaders& readers) {
  Launch launch;
  std::shared_ptr<Collective> collective;
  try {
    execute(arguments, readers, launch, collective);
    return 0;
  } catch (const Error& error) {
    const int status = error.kind() == Error::Kind::kUsage       ? kBadUsage
                       : error.kind() == Error::Kind::kCancelled ? kInterrupted
                                                                 : kFailed;
    return report(error.what(), status, launch, collective.get());
  } catch (const std::bad_alloc&) {
    return report("out of memory; use --memory, less data, a smaller batch or a smaller model",
                  kFailed, launch, collective.get());
  } catch (const std::exception& error) {
    return report(error.what(), kFailed, launch, collective.get());
  }
}

}  // namespace gradfold::cli

#include "cli/mpi.h"

#include <algorithm>
#include <optional>

#include "cluster/cluster.h"
#include "core/fail.h"
#include "core/platform/cpu_limits.h"
#include "core/platform/plugin_file.h"
#include "core/platform/process.h"
#include "core/text.h"

namespace gradfold::cli {
namespace {

// The value of the first of these environment variables that holds a count.
std::optional<size_t> launcher_value(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const int64_t value = parse_integer(environment_variable(name).value_or("")).value_or(-1);
    if (value >= 0) return static_cast<size_t>(value);
  }
  return std::nullopt;
}

// The first variable is Open MPI's. The second is set by MPICH and by Slurm's PMI-2.
std::optional<size_t> mpi_ranks() { return launcher_value({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}); }

// PMIx tells a process only its rank. Slurm's count applies unless another launcher runs within it.
std::optional<size_t> slurm_ranks() {
  if (!environment_variable("PMIX_NAMESPACE").value_or("slurm").starts_with("slurm"))
    return std::nullopt;
  return launcher_value({"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"});
}

std::shared_ptr<Collective> open_mpi() {
  try {
    return std::shared_ptr<Collective>(
        static_cast<const ClusterPlugin*>(load_plugin_file("mpi"))->open());
  } catch (const Error& error) {
    fail("cannot use MPI: {}", error.what());
  }
}

void check_same_job(Collective& collective, const Request& request) {
  std::vector<std::string> words = request.files;
  words.push_back(request.output);
  for (const auto& [name, value] : options_as_text(request.options))
    words.insert(words.end(), {name, value});
  const std::vector<std::string> jobs = collective.all_gather(join(words, "\n"));
  for (size_t rank = 1; rank < jobs.size(); ++rank) {
    if (jobs[rank] == jobs[0]) continue;
    fail_usage(
        "the ranks train one model, but ranks 0 and {} have different files or options; give them "
        "the same, or start separate runs without MPI, as by srun --mpi=none",
        rank);
  }
}

int own_cores(Collective& collective) {
  const std::string machine = host_name();
  const CoreSet own = allowed_cores();
  std::vector<CoreSet> on_this_machine;
  for (std::string& bytes : collective.all_gather(Packet().put_all(machine).put_all(own).bytes())) {
    Packet other(std::move(bytes));
    if (other.take_all<std::string>() == machine)
      on_this_machine.push_back(other.take_all<CoreSet>());
  }
  return std::min(own_core_count(own, on_this_machine, quota_cores()), usable_cores());
}

}  // namespace

Launch::Launch()
    : rank(launcher_value({"OMPI_COMM_WORLD_RANK", "PMI_RANK"}).value_or(0)),
      ranks(std::max<size_t>(mpi_ranks().value_or(1), 1)) {}

std::shared_ptr<Collective> Launch::join() {
  const std::optional<size_t> pmix_rank = launcher_value({"PMIX_RANK"});
  const std::optional<size_t> started = pmix_rank && !mpi_ranks() ? slurm_ranks() : ranks;
  if (started && *started <= 1) return nullptr;
  std::shared_ptr<Collective> collective = open_mpi();
  // An MPI that does not speak the launcher's protocol makes each process a world of its own.
  const size_t fewest = started.value_or(pmix_rank.value_or(0) + 1);
  if (collective->size < fewest) {
    fail(
        "{} or more ranks were started, but MPI joins only {}; build the plug-in against the MPI "
        "that the launcher serves, or choose that one with srun --mpi",
        fewest, collective->size);
  }
  rank = collective->rank;
  ranks = collective->size;
  return ranks > 1 ? collective : nullptr;
}

int meet_workers(Collective& collective, const Request& request) {
  collective.timeout_seconds = request.worker_timeout;
  check_same_job(collective, request);
  return own_cores(collective);
}

}  // namespace gradfold::cli

// What the command does under mpirun or srun.
#pragma once

#include <memory>

#include "cli/commands.h"
#include "cluster/collective.h"

namespace gradfold::cli {

// This process's rank, as the launcher's environment gives it; with no launcher, rank 0 of 1. PMIx
// alone counts as none until `join`, since a cluster may set it up for unrelated tasks.
struct Launch {
  Launch();

  // Connects to the other workers, or returns null if there are none.
  std::shared_ptr<Collective> join();

  size_t rank = 0;
  size_t ranks = 1;
};

// Every worker calls this first. It checks that all have the same files and options, and returns
// how many of its machine's cores this worker may use.
int meet_workers(Collective& collective, const Request& request);

}  // namespace gradfold::cli

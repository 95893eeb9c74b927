// What the command does under mpirun or srun.
#pragma once

#include <memory>

#include "cli/commands.h"
#include "cluster/collective.h"

namespace gradfold::cli {

// From the launcher's environment. Without one, it is rank 0 of 1. So it is too under PMIx alone
// until `join`, since a cluster may set that up for every srun, and its tasks may be unrelated.
struct Launch {
  Launch();

  // Connects to the other ranks. Null if there are none.
  std::shared_ptr<Collective> join();

  size_t rank = 0;
  size_t ranks = 1;
};

// Every rank calls this first. It checks that all have the same job, and returns this one's share
// of its machine's cores.
int meet_workers(Collective& workers, const Request& request);

}  // namespace gradfold::cli

// The collective, over MPI_COMM_WORLD. Calls do not block, so that a wait can be given up.
#include "cluster/collective.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <thread>

#include "core/stopwatch.h"
#include "gradfold/error.h"

namespace gradfold {
namespace {

// Most messages fit this, and so travel along with their length.
struct Opening {
  uint64_t length = 0;
  std::array<char, 2040> bytes{};
};

int as_count(size_t count) {
  if (count > INT_MAX)
    throw Error(
        Error::Kind::kData,
        "a message is over MPI's limit of 2 GiB; use a manual fit, and a metric that is a mean");
  return static_cast<int>(count);
}

class MpiCollective : public Collective {
 public:
  MpiCollective() {
    int threading = 0;
    int own = 0;
    int count = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &own);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    rank = own;
    size = count;
  }
  ~MpiCollective() override { MPI_Finalize(); }
  MpiCollective(const MpiCollective&) = delete;
  MpiCollective& operator=(const MpiCollective&) = delete;

  std::vector<std::string> all_gather(std::string_view own) override {
    openings_.resize(size);
    openings_[rank].length = own.size();
    own.remove_prefix(own.copy(openings_[rank].bytes.data(), openings_[rank].bytes.size()));
    MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, openings_.data(), sizeof(Opening), MPI_BYTE,
                   MPI_COMM_WORLD, &request_);
    wait();
    std::vector<std::string> all;
    std::vector<int> starts{0};
    counts_.clear();
    for (const Opening& opening : openings_) {
      all.emplace_back(opening.bytes.data(), std::min(opening.length, opening.bytes.size()));
      counts_.push_back(as_count(opening.length - all.back().size()));
      starts.push_back(as_count(size_t{0} + starts.back() + counts_.back()));
    }
    if (starts.back() == 0) return all;
    std::string rest(starts.back(), '\0');
    own.copy(rest.data() + starts[rank], own.size());
    MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_BYTE, rest.data(), counts_.data(), starts.data(), MPI_BYTE,
                    MPI_COMM_WORLD, &request_);
    wait();
    for (size_t other = 0; other < size; ++other)
      all[other].append(rest, starts[other], counts_[other]);
    return all;
  }

  // Open MPI's own form of this, where it does not block, passes everything through one rank.
  void reduce_scatter(std::span<int64_t> words, std::span<const size_t> cuts) override {
    const size_t own = cuts[rank + 1] - cuts[rank];
    std::vector<int> starts;
    std::vector<int> incoming;
    std::vector<int> places;
    counts_.clear();
    for (size_t other = 0; other < size; ++other) {
      counts_.push_back(other == rank ? 0 : as_count(cuts[other + 1] - cuts[other]));
      starts.push_back(as_count(cuts[other]));
      incoming.push_back(other == rank ? 0 : as_count(own));
      places.push_back(as_count((other > rank ? other - 1 : other) * own));
    }
    received_.resize(std::max(received_.size(), (size - 1) * own + 1));
    MPI_Ialltoallv(words.data(), counts_.data(), starts.data(), MPI_INT64_T, received_.data(),
                   incoming.data(), places.data(), MPI_INT64_T, MPI_COMM_WORLD, &request_);
    wait();
    int64_t* __restrict sums = words.data() + cuts[rank];
    for (const int64_t* part = received_.data(); part < received_.data() + (size - 1) * own;
         part += own) {
      for (size_t i = 0; i < own; ++i) sums[i] += part[i];
    }
  }

  void abort(int status) override { MPI_Abort(MPI_COMM_WORLD, status); }

 private:
  // After a timeout the request stays open, so the only thing left to do is to abort.
  void wait() {
    constexpr double kSpinSeconds = 0.001;
    const Stopwatch waiting;
    for (int done = 0; MPI_Test(&request_, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0;) {
      if (waiting.seconds() > timeout_seconds) {
        throw Error(Error::Kind::kData, "a worker has not answered for " +
                                            std::to_string(static_cast<int64_t>(timeout_seconds)) +
                                            " s, so it is taken for lost (--worker-timeout sets "
                                            "the wait); --resume goes on from the last checkpoint");
      }
      // Ranks may outnumber the cores.
      std::this_thread::yield();
      if (waiting.seconds() > kSpinSeconds)
        std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }

  MPI_Request request_ = MPI_REQUEST_NULL;
  std::vector<Opening> openings_;
  std::vector<int> counts_;
  std::vector<int64_t> received_;
};

Collective* open_collective() { return new MpiCollective; }

}  // namespace
}  // namespace gradfold

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const gradfold::ClusterPlugin gradfold_plugin{
    GRADFOLD_VERSION, gradfold::open_collective};

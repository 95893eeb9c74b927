#include "gradfold/context.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "core/fail.h"
#include "core/internals.h"
#include "core/parallel.h"
#include "core/platform/cpu_limits.h"

#ifdef GRADFOLD_SANITIZE_THREADS
#include <sanitizer/tsan_interface.h>
#endif

namespace gradfold {
namespace {

// Tells the thread sanitizer, which cannot see into oneTBB, that what threads did before they left
// comes before what a thread does once it has arrived. In other builds it does nothing.
struct Crossing {
#ifdef GRADFOLD_SANITIZE_THREADS
  void leave() { __tsan_release(this); }
  void arrive() { __tsan_acquire(this); }
#else
  void leave() {}
  void arrive() {}
#endif
};

}  // namespace

struct Context::Pool {
  explicit Pool(int count) : threads(count), arena(count) {
    // An arena gets no more threads than cores unless the process-wide limit is raised.
    if (count > 1 && count > tbb::info::default_concurrency()) {
      extra_threads.emplace(tbb::global_control::max_allowed_parallelism, count);
    }
  }

  int threads;
  std::shared_ptr<Collective> collective;
  std::atomic<int> shields = 0;  // how many Uninterrupted objects exist
  std::optional<tbb::global_control> extra_threads;
  tbb::task_arena arena;
};

Context::Context(int threads) {
  if (threads < 0 || threads > kMaxThreads) {
    fail_usage("threads must be from 1 to {}, or 0 for all cores; got {}", kMaxThreads, threads);
  }
  pool_ = std::make_unique<Pool>(threads == 0 ? usable_cores() : threads);
}

Context::~Context() = default;

int Context::threads() const noexcept { return pool_->threads; }

void join_cluster(Context& context, std::shared_ptr<Collective> collective) {
  Internals::pool(context).collective = std::move(collective);
}

Collective* collective_of(const Context& context) {
  return Internals::pool(context).collective.get();
}

void note(const Context& context, const std::string& text) {
  if (context.on_note) context.on_note(text);
}

void throw_if_cancelled(const Context& context) {
  if (context.should_cancel && Internals::pool(context).shields == 0 &&
      collective_of(context) == nullptr && context.should_cancel()) {
    throw Error(Error::Kind::kCancelled, "interrupted");
  }
}

Uninterrupted::Uninterrupted(const Context& context) : context_(context) {
  ++Internals::pool(context).shields;
}

Uninterrupted::~Uninterrupted() { --Internals::pool(context_).shields; }

void run_tasks(const Context& context, size_t count, TaskCall call, const void* task) {
  const size_t threads = std::min(count, static_cast<size_t>(context.threads()));
  if (threads <= 1) {
    for (size_t index = 0; index < count; ++index) {
      throw_if_cancelled(context);
      call(task, index, 0);
    }
    return;
  }

  const std::thread::id caller = std::this_thread::get_id();
  alignas(64) std::atomic<size_t> next = 0;
  std::mutex failure_mutex;
  std::exception_ptr failure;
  size_t failed_index = count;
  Crossing fork;
  Crossing join;
  const auto work = [&](size_t thread) {
    fork.arrive();
    const bool polls = std::this_thread::get_id() == caller;
    for (size_t index = next++; index < count; index = next++) {
      try {
        if (polls) throw_if_cancelled(context);
        call(task, index, thread);
      } catch (...) {
        next = count;
        const std::lock_guard lock(failure_mutex);
        if (index < failed_index) {
          failed_index = index;
          failure = std::current_exception();
        }
      }
    }
    join.leave();
  };
  fork.leave();
  Internals::pool(context).arena.execute(
      [&] { tbb::parallel_for(size_t{0}, threads, work, tbb::simple_partitioner()); });
  join.arrive();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace gradfold

#include "gradfold/context.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>
#include <cfenv>
#include <exception>
#include <mutex>
#include <optional>
#include <tuple>

#include "core/crew.h"
#include "core/fail.h"
#include "core/internals.h"
#include "core/parallel.h"
#include "core/platform/cpu_limits.h"
#include "core/platform/process.h"
#include "core/side_by_side.h"

namespace gradfold {
namespace {

std::fenv_t float_environment() {
  std::fenv_t environment;
  std::fegetenv(&environment);
  return environment;
}

// While this exists, a helper rounds as its caller does, which may flush subnormal numbers. A
// result would otherwise depend on the thread that worked it out.
class BorrowedFloatEnvironment {
 public:
  explicit BorrowedFloatEnvironment(const std::fenv_t& callers) { std::fesetenv(&callers); }
  ~BorrowedFloatEnvironment() { std::fesetenv(&own_); }
  BorrowedFloatEnvironment(const BorrowedFloatEnvironment&) = delete;
  BorrowedFloatEnvironment& operator=(const BorrowedFloatEnvironment&) = delete;

 private:
  std::fenv_t own_ = float_environment();
};

// One call of run_tasks. The tasks lie in queues of consecutive indices, whose next places are the
// crew's counters. A thread starts with its own queue, and then helps with the others.
class Tasks final : public Crew::Work {
 public:
  Tasks(const Context& context, Crew& crew, size_t count, size_t queues, TaskCall call,
        const void* task)
      : context_(context), crew_(crew), count_(count), queues_(queues), call_(call), task_(task) {
    for (size_t queue = 0; queue < queues; ++queue)
      crew.counter(queue).store(part_of(count, queues, queue).begin, std::memory_order_relaxed);
    fork_.leave();
  }

  void run(size_t thread) override {
    fork_.arrive();
    std::optional<BorrowedFloatEnvironment> borrowed;
    if (thread > 0) borrowed.emplace(callers_);
    for (size_t step = 0; step < queues_; ++step) {
      const size_t queue = (thread + step) % queues_;
      const size_t end = part_of(count_, queues_, queue).end;
      std::atomic<size_t>& next = crew_.counter(queue);
      for (size_t index = 0; next < end && (index = next++) < std::min<size_t>(end, limit_);)
        run_one(index, thread);
    }
    join_.leave();
  }

  void finish() {
    join_.arrive();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void run_one(size_t index, size_t thread) {
    size_t place = 0;  // a cancellation comes before every task
    try {
      if (thread == 0) throw_if_cancelled(context_);
      place = index;
      call_(task_, index, thread);
    } catch (...) {
      const std::lock_guard lock(failure_mutex_);
      if (place >= limit_) return;
      limit_ = place;
      failure_ = std::current_exception();
    }
  }

  const Context& context_;
  Crew& crew_;
  size_t count_;
  size_t queues_;
  TaskCall call_;
  const void* task_;
  std::fenv_t callers_ = float_environment();
  std::atomic<size_t> limit_ = count_;  // the lowest task that has failed
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  Crossing fork_;
  Crossing join_;
};

}  // namespace

struct Context::Pool {
  explicit Pool(int count) : threads(count), crew(count > 1 ? Crew::hire(count) : nullptr) {
    // An arena gets no more threads than cores unless the process-wide limit is raised.
    if (count > 1 && count > tbb::info::default_concurrency()) {
      extra_threads = std::make_unique<tbb::global_control>(
          tbb::global_control::max_allowed_parallelism, count);
    }
  }
  ~Pool() {
    if (has_lost_threads()) std::ignore = extra_threads.release();
  }

  int threads;
  Crew::Hired crew;  // null for one thread
  std::shared_ptr<Collective> collective;
  std::atomic<int> shields = 0;  // how many Uninterrupted objects exist
  std::unique_ptr<tbb::global_control> extra_threads;
};

Context::Context(int threads) {
  if (threads < 0 || threads > kMaxThreads) {
    fail_usage("threads must be from 1 to {}, or 0 for all cores; got {}", kMaxThreads, threads);
  }
  if (has_lost_threads()) threads = 1;
  pool_ = std::make_unique<Pool>(threads == 0 ? usable_cores() : threads);
}

Context::~Context() = default;

// A forked process must not call oneTBB, where it may wait for ever on a helper of its parent.
int Context::threads() const noexcept { return has_lost_threads() ? 1 : pool_->threads; }

Share::Share(const Context& whole, size_t jobs) : Context(1) {
  auto& pool = Internals::pool(*this);
  pool.threads = static_cast<int>(std::max<size_t>(whole.threads() / jobs, 1));
  if (pool.threads > 1) pool.crew = Crew::hire(pool.threads, Internals::pool(whole).crew.get());
}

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

void run_tasks(const Context& context, size_t count, Dealing dealing, TaskCall call,
               const void* task) {
  const size_t threads = std::min(count, static_cast<size_t>(context.threads()));
  if (threads <= 1) {
    for (size_t index = 0; index < count; ++index) {
      throw_if_cancelled(context);
      call(task, index, 0);
    }
    return;
  }

  watch_for_forks();
  auto& pool = Internals::pool(context);
  // A call from inside a task, or from a second thread, gets a crew of its own.
  const Crew::Hired spare =
      pool.crew->try_to_lead() ? nullptr : Crew::hire(context.threads(), pool.crew.get());
  Crew& crew = spare ? *spare : *pool.crew;
  Tasks tasks(context, crew, count, dealing == Dealing::kInRuns ? threads : 1, call, task);
  crew.lead(threads, tasks);
  tasks.finish();
}

void run_with_aside(const Context& context, const std::function<void()>& main,
                    const std::function<void(const std::atomic<bool>&)>& aside) {
  if (context.threads() == 1) return main();
  watch_for_forks();
  std::atomic<bool> is_wanted = true;
  tbb::task_arena& arena = Internals::pool(context).crew->arena();
  tbb::task_group group;
  const std::fenv_t callers = float_environment();
  Crossing fork;
  Crossing join;
  fork.leave();
  arena.execute([&] {
    group.run([&] {
      fork.arrive();
      const BorrowedFloatEnvironment borrowed(callers);
      aside(is_wanted);
      join.leave();
    });
  });
  std::exception_ptr failure;
  try {
    main();
  } catch (...) {
    failure = std::current_exception();
  }
  is_wanted = false;
  arena.execute([&] { group.wait(); });
  join.arrive();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace gradfold

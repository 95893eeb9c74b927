// Hands work to the threads of a oneTBB arena. Growing a tree forks every few microseconds, and
// what a thread needs for a fork is still in its cache from the last one. So a helper keeps its
// seat, and waits there for a moment before it returns to the arena.
#pragma once

#include <hwy/cache_control.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>
#include <vector>

#ifdef GRADFOLD_SANITIZE_THREADS
#include <sanitizer/tsan_interface.h>
#endif

namespace gradfold {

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

// One thread leads a crew at a time. Crews are reused and never freed, for two reasons. A helper
// may arrive long after its work is done, and a forked process would wait for it for ever. And a
// process that makes an arena for each short call grows larger and slower with every one.
class Crew {
 public:
  class Work {
   public:
    // Must not throw. Seat 0 is the leader's, and must finish whatever the others do not come for.
    virtual void run(size_t seat) = 0;

   protected:
    ~Work() = default;
  };

  // Sends the helpers back to the arena without their wait, and lets the crew be hired again.
  struct Dismissal {
    void operator()(Crew* crew) const { crew->is_hired_ = false; }
  };
  using Hired = std::unique_ptr<Crew, Dismissal>;

  // The helpers come from the arena of `whole`, or from one of its own if that is null.
  static Hired hire(size_t seats, Crew* whole = nullptr) {
    tbb::task_arena* shared = whole != nullptr ? &whole->arena() : nullptr;
    static std::atomic<Crew*> newest = nullptr;
    for (Crew* crew = newest; crew != nullptr; crew = crew->older_) {
      crew->made_.arrive();
      if (crew->seats_.size() == seats && crew->shared_arena_ == shared && !crew->is_hired_ &&
          !crew->is_hired_.exchange(true))
        return Hired(crew);
    }
    Hired crew(new Crew(seats, shared));
    crew->older_ = newest;
    do {
      crew->made_.leave();
    } while (!newest.compare_exchange_weak(crew->older_, crew.get()));
    return crew;
  }

  tbb::task_arena& arena() { return shared_arena_ != nullptr ? *shared_arena_ : own_arena_; }
  // Returns false if another call is leading the crew.
  bool try_to_lead() { return !is_led_.exchange(true); }
  // A number for each seat, in the cache line that its helper is watching.
  std::atomic<size_t>& counter(size_t seat) { return seats_[seat].counter; }

  // Offers the work to the first `seats` seats, waits for those that took it, and ends the lead.
  void lead(size_t seats, Work& work) {
    struct Ending {
      Crew& crew;
      size_t seats = 1;
      ~Ending() {
        for (size_t seat = 1; seat < seats; ++seat) crew.take_back(crew.seats_[seat].state);
        crew.is_led_.store(false, std::memory_order_release);
      }
    } ending{*this};
    while (ending.seats < seats) {
      const size_t seat = ending.seats++;
      seats_[seat].work = &work;
      if (seats_[seat].state.exchange(kOffered) != kEmpty) continue;
      arena().enqueue([this, seat] { help(seat); });
    }
    work.run(0);
  }

 private:
  // A helper that has been sent for counts as waiting.
  enum State : int { kEmpty, kWaiting, kOffered, kWorking };

  struct alignas(128) Seat {
    std::atomic<int> state = kEmpty;
    Work* work = nullptr;
    std::atomic<size_t> counter = 0;
  };

  Crew(size_t seats, tbb::task_arena* shared)
      : seats_(seats), own_arena_(static_cast<int>(seats)), shared_arena_(shared) {}

  // Spins until the condition holds, and returns false if it has not after a short while.
  template <class Condition>
  static bool soon(const Condition& holds) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::microseconds kKeepsTheCore{10};
    constexpr std::chrono::microseconds kGivesUp{200};
    for (const auto start = Clock::now();;) {
      for (int spin = 0; spin < 16; ++spin) {
        if (holds()) return true;
        hwy::Pause();
      }
      const auto waited = Clock::now() - start;
      if (waited > kGivesUp) return false;
      if (waited > kKeepsTheCore) std::this_thread::yield();
    }
  }

  static bool change(std::atomic<int>& state, int from, int to) {
    return state.compare_exchange_strong(from, to);
  }

  static void take_back(std::atomic<int>& state) {
    if (state == kOffered && change(state, kOffered, kWaiting)) return;
    if (!soon([&] { return state != kWorking; })) state.wait(kWorking);
  }

  void help(size_t index) {
    made_.arrive();
    Seat& seat = seats_[index];
    for (;;) {
      const bool is_called = soon([&] { return seat.state == kOffered || !is_hired_; });
      if (change(seat.state, kOffered, kWorking)) {
        seat.work->run(index);
        seat.state = kWaiting;
        seat.state.notify_one();
      } else if ((!is_called || !is_hired_) && change(seat.state, kWaiting, kEmpty)) {
        return;
      }
    }
  }

  std::vector<Seat> seats_;
  tbb::task_arena own_arena_;  // which costs nothing until it is used
  tbb::task_arena* shared_arena_;
  std::atomic<bool> is_hired_ = true;
  Crew* older_ = nullptr;
  Crossing made_;
  alignas(128) std::atomic<bool> is_led_ = false;
};

}  // namespace gradfold

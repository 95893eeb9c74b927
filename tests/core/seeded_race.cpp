// Two tasks write one number, which the thread sanitizer must report. The second is handed out only
// after the first has ended, so the report also shows that handing out tasks hides no race.
#include <atomic>
#include <thread>

#include "core/parallel.h"

int main() {
  std::atomic<int> stage = 0;  // only ever used relaxed, which orders no other memory
  const auto reach = [&](int next) { stage.store(next, std::memory_order_relaxed); };
  const auto await = [&](int wanted) {
    while (stage.load(std::memory_order_relaxed) < wanted) std::this_thread::yield();
  };
  size_t contested = 0;
  // One thread runs the tasks 0 and 2, and the other 1 and 3.
  gradfold::for_each_task(gradfold::Context(2), 4, [&](size_t index, size_t) {
    if (index == 0 || index == 3) contested += index + 1;
    if (index > 0) reach(static_cast<int>(index));
    if (index < 3) await(static_cast<int>(index) + 1);
  });
  return contested > 0 ? 0 : 1;
}

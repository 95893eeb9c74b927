// Jobs that run beside each other on one context's threads.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>

#include "gradfold/context.h"

namespace gradfold {

// The context of one of `jobs` jobs under `whole`, which must outlive it. It slices work for its
// part of the threads, and whichever of all the threads are idle take the slices. It has no
// callbacks, cluster or device.
class Share : public Context {
 public:
  Share(const Context& whole, size_t jobs);
};

// Runs `main` on this thread, and `aside` on an idle one. `aside` must not throw, and should return
// soon after its argument turns false, which it does when `main` ends.
void run_with_aside(const Context& context, const std::function<void()>& main,
                    const std::function<void(const std::atomic<bool>& is_wanted)>& aside);

}  // namespace gradfold

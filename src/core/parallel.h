// Slices and folds. Work is cut by a rule that depends on the data alone, or its results are
// combined exactly, so that neither the thread count nor the schedule can reach a result.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "gradfold/context.h"

namespace gradfold {

struct Range {
  size_t begin = 0;
  size_t end = 0;

  constexpr size_t size() const { return end - begin; }
};

constexpr size_t ceil_div(size_t a, size_t b) { return (a + b - 1) / b; }
constexpr size_t round_up(size_t a, size_t multiple) { return ceil_div(a, multiple) * multiple; }

// Slice `index` of `total` items cut into slices of `size`.
constexpr Range slice_of(size_t total, size_t size, size_t index) {
  return {index * size, std::min(total, (index + 1) * size)};
}

// Part `index` of `total` items cut into `parts` nearly equal parts.
constexpr Range part_of(size_t total, size_t parts, size_t index) {
  return {total * index / parts, total * (index + 1) / parts};
}

// A context holds the collective of its cluster, or null if its job runs alone.
class Collective;
void join_cluster(Context& context, std::shared_ptr<Collective> collective);
Collective* collective_of(const Context& context);

void note(const Context& context, const std::string& text);
void throw_if_cancelled(const Context& context);

// While this object exists the job cannot be cancelled, so work that was begun is finished.
class Uninterrupted {
 public:
  explicit Uninterrupted(const Context& context);
  ~Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;

 private:
  const Context& context_;
};

// How tasks reach threads. Tasks of unlike sizes, the largest first, end most evenly in order. In
// runs, each thread starts on its own part of the indices, so a later pass over the same data finds
// that part in the same core's cache.
enum class Dealing { kInOrder, kInRuns };

using TaskCall = void (*)(const void* task, size_t index, size_t thread);
void run_tasks(const Context& context, size_t count, Dealing dealing, TaskCall call,
               const void* task);

// Runs task(index, thread) for every index below `count`. No two running tasks share a `thread`,
// which is below context.threads(), so it can pick scratch memory. If tasks throw, the caller gets
// the exception of the lowest index.
template <class Task>
void for_each_task(const Context& context, size_t count, const Task& task,
                   Dealing dealing = Dealing::kInOrder) {
  const TaskCall call = [](const void* erased, size_t index, size_t thread) {
    (*static_cast<const Task*>(erased))(index, thread);
  };
  run_tasks(context, count, dealing, call, &task);
}

// Runs task(range, thread) over `total` items in slices of `size`.
template <class Task>
void for_each_slice(const Context& context, size_t total, size_t size, const Task& task) {
  for_each_task(
      context, ceil_div(total, size),
      [&](size_t index, size_t thread) { task(slice_of(total, size, index), thread); },
      Dealing::kInRuns);
}

// A size of slice, a multiple of 64 within `sizes`, that gives each thread as many. It follows the
// threads, so it is for work whose result no slicing can change.
inline size_t even_slice_size(const Context& context, size_t total, Range sizes) {
  const size_t slices =
      round_up(std::max<size_t>(ceil_div(total, sizes.end), 1), context.threads());
  return std::max(round_up(ceil_div(total, slices), 64), sizes.begin);
}

// Computes accumulate(range) for each slice, then merges the results in slice order.
template <class Partial, class Accumulate>
Partial fold_slices(const Context& context, size_t total, size_t size,
                    const Accumulate& accumulate) {
  std::vector<Partial> partials(ceil_div(total, size));
  for_each_slice(context, total, size,
                 [&](Range range, size_t) { partials[range.begin / size] = accumulate(range); });
  Partial result{};
  for (const Partial& partial : partials) result.merge(partial);
  return result;
}

}  // namespace gradfold

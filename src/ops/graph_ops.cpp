#include "ops/graph_ops.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "kernels/graph_passes.h"
#include "ops/segment_op.h"

namespace gradfold::ops {
namespace {

kernels::SlotLists lists_of(const GroupedEntries& entries) {
  return {entries.offsets.data(), entries.positions.empty() ? nullptr : entries.positions.data()};
}

// Gives every piece of one segment the state of the whole. `states` is (pieces, 2, width).
template <class T>
void merge_softmax_states(T* states, size_t pieces, size_t width) {
  for (size_t column = 0; column < width; ++column) {
    const auto field = [&](size_t piece, size_t row) -> T& {
      return states[(2 * piece + row) * width + column];
    };
    T largest = field(0, 0);
    for (size_t piece = 1; piece < pieces; ++piece) largest = std::max(largest, field(piece, 0));
    double sum = 0;
    for (size_t piece = 0; piece < pieces; ++piece)
      sum += field(piece, 1) * std::exp(double{field(piece, 0)} - largest);
    for (size_t piece = 0; piece < pieces; ++piece) {
      field(piece, 0) = largest;
      field(piece, 1) = static_cast<T>(sum);
    }
  }
}

template <class T>
void softmax_by_segments(const Context& context, kernels::Softmax<T> job,
                         const GroupedEntries& entries) {
  using enum kernels::SoftmaxPart;
  const size_t width = job.width;
  job.lists = lists_of(entries);
  // Narrow rows get short tasks, whose copies stay in the nearest caches.
  const size_t cost = width <= kernels::kMostPackedWidth ? 8 * width : width;
  const WorkPlan plan(entries.offsets, cost);
  Buffer<T> states(plan.pieces.size() * 2 * width);
  std::vector<Buffer<T>> scratch(context.threads());
  const auto run = [&](kernels::SoftmaxPart part, const std::vector<Range>& ranges) {
    for_each_task(
        context, ranges.size(),
        [&](size_t task, size_t thread) {
          scratch[thread].reset(kernels::softmax_scratch(task_length(cost), width));
          T* state = part == kWholeSegments ? nullptr : &states[task * 2 * width];
          kernels::softmax(job, part, ranges[task], state, scratch[thread].data());
        },
        Dealing::kInRuns);
  };
  run(kWholeSegments, plan.runs);
  run(kMeasurePiece, plan.pieces);
  for (const auto& [segment, pieces] : plan.long_groups)
    merge_softmax_states(&states[pieces.begin * 2 * width], pieces.size(), width);
  run(kFinishPiece, plan.pieces);
}

template <class T>
void softmax_by_tables(const Context& context, const kernels::Softmax<T>& job, Indices ids,
                       size_t segments) {
  using enum kernels::SoftmaxPass;
  const size_t size = segments * job.width;
  const size_t slices = slices_for_copies(ids.size(), 2 * segments);
  // The largest values stay in the first table, and the sums are gathered in the second.
  Buffer<T> memory((slices + 1) * size);
  const kernels::SoftmaxTables<T> tables{segments, memory.data(), &memory[size]};
  const auto fill = [&](kernels::SoftmaxPass pass, T* first, const auto& join) {
    for_each_task(context, slices, [&](size_t slice, size_t) {
      kernels::SoftmaxTables<T> own = tables;
      own.table = first + slice * size;
      kernels::softmax_by_ids(job, pass, ids, part_of(ids.size(), slices, slice), own);
    });
    for_each_slice(context, size, task_length(1), [&](Range part, size_t) {
      for (size_t slice = 1; slice < slices; ++slice)
        std::transform(first + part.begin, first + part.end, first + slice * size + part.begin,
                       first + part.begin, join);
    });
  };
  if (job.gradient == nullptr)
    fill(kLargest, memory.data(), [](T a, T b) { return std::max(a, b); });
  fill(kSums, &memory[size], std::plus<>());
  for_each_slice(context, ids.size(), task_length(job.width), [&](Range entries, size_t) {
    kernels::softmax_by_ids(job, kFinish, ids, entries, tables);
  });
}

}  // namespace

template <class T>
void segment_softmax(const Context& context, const SegmentSoftmax<T>& softmax,
                     std::span<const T> gradient, std::span<T> out) {
  constexpr size_t kMostTableValues = size_t{1} << 20;
  const auto [values, rows, width] = softmax.values;
  check_size("out", out.size(), rows, width);
  if (!gradient.empty()) check_size("the gradient", gradient.size(), rows, width);
  const kernels::Softmax<T> job{
      {}, width, softmax.logs, values, gradient.empty() ? nullptr : gradient.data(), out.data()};
  // Tables beat jumping between narrow rows, as long as they stay in cache.
  const bool suits_tables =
      width <= 2 * kernels::kMostPackedWidth && softmax.segments * width <= kMostTableValues;
  if (softmax.known && (softmax.known->positions.empty() || !suits_tables)) {
    softmax.known->check(context, rows);
    if (!out.empty()) softmax_by_segments(context, job, *softmax.known);
    return;
  }
  Grouping grouping(context, Segments::ids(softmax.ids, softmax.segments), rows, {}, {});
  if (out.empty()) return;
  if (grouping.unsorted_ids() && suits_tables)
    return softmax_by_tables(context, job, softmax.ids, softmax.segments);
  grouping.group(context);
  const uint32_t* positions = grouping.positions();
  softmax_by_segments(context, job,
                      {grouping.offsets(), {positions, positions != nullptr ? rows : 0}});
}

template <class T>
void sum_edges(const Context& context, const WeightedEdges<T>& edges, std::span<T> out,
               std::span<const T> own, std::span<T> dots) {
  const size_t count = edges.rows.size();
  const size_t width = edges.values.width;
  const size_t heads = edges.weights.width;
  edges.entries.check(context, count);
  check_indices(context, "sources", edges.rows, edges.values.rows);
  if ((edges.weights.rows > 0 && edges.weights.rows != count) || heads == 0 || width % heads != 0)
    fail_usage("weights of {} × {} do not fit {} edges with rows of {}", edges.weights.rows, heads,
               count, width);
  check_size("out", out.size(), edges.entries.segments(), width);
  if (!dots.empty()) {
    check_size("own", own.size(), edges.entries.segments(), width);
    check_size("dots", dots.size(), count, heads);
  }
  if (width == 0) return void(std::ranges::fill(dots, T{0}));
  const kernels::EdgeSums<T> job{lists_of(edges.entries),
                                 count,
                                 reinterpret_cast<const uint32_t*>(edges.rows.data()),
                                 edges.values.data,
                                 edges.weights.rows > 0 ? edges.weights.data : nullptr,
                                 heads,
                                 width / heads,
                                 own.data(),
                                 dots.empty() ? nullptr : dots.data()};
  const WorkPlan plan(edges.entries.offsets, width);
  Buffer<T> partials(plan.pieces.size() * width);
  for_each_task(context, plan.pieces.size() + plan.runs.size(), [&](size_t task, size_t) {
    if (task >= plan.pieces.size()) {
      const Range run = plan.runs[task - plan.pieces.size()];
      return kernels::sum_edges(job, run, {0, count}, &out[run.begin * width]);
    }
    const size_t segment = segment_of(edges.entries.offsets, plan.pieces[task].begin);
    kernels::sum_edges(job, {segment, segment + 1}, plan.pieces[task], &partials[task * width]);
  });
  for_each_task(context, plan.long_groups.size(), [&](size_t task, size_t) {
    const auto [segment, pieces] = plan.long_groups[task];
    std::copy_n(add_up_pieces(partials.data(), pieces, width), width, &out[segment * width]);
  });
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GRADFOLD_INSTANTIATE(T)                                                               \
  template void segment_softmax(const Context&, const SegmentSoftmax<T>&, std::span<const T>, \
                                std::span<T>);                                                \
  template void sum_edges(const Context&, const WeightedEdges<T>&, std::span<T>,              \
                          std::span<const T>, std::span<T>);
// NOLINTEND(bugprone-macro-parentheses)
GRADFOLD_INSTANTIATE(float)
GRADFOLD_INSTANTIATE(double)
#undef GRADFOLD_INSTANTIATE

}  // namespace gradfold::ops

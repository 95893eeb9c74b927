// The backward passes of a reduction with indices, which sum by the table's rows.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/fail.h"
#include "device/plugins.h"
#include "kernels/update.h"
#include "ops/segment_op.h"

namespace gradfold::ops {
namespace {

template <class T>
void check_step(const SparseStep<T>& step, Matrix<const T> values) {
  const auto check = [](std::string_view name, double value, double limit) {
    if (!(value >= 0 && value < limit))
      fail_usage("{} is {}, outside the range [0, {})", name, value, limit);
  };
  check("the learning rate", step.learning_rate, 1e30);
  check("epsilon", step.epsilon, 1e30);
  check("beta1", step.beta1, 1);
  check("beta2", step.beta2, 1);
  if (step.step < 1) fail_usage("step is {}, but counts from 1", step.step);
  if (step.table.rows != values.rows || step.table.width != values.width) {
    fail_usage("the table to update is {} × {}, but the bag's is {} × {}", step.table.rows,
               step.table.width, values.rows, values.width);
  }
  if (step.optimizer != Optimizer::kSgd)
    check_size("squares", step.squares.size(), values.rows, values.width);
  if (step.optimizer > Optimizer::kAdagrad)
    check_size("means", step.means.size(), values.rows, values.width);
}

template <class T>
kernels::UpdateRule rule_of(const SparseStep<T>& step) {
  if (step.optimizer != Optimizer::kAdam)
    return {.optimizer = step.optimizer, .rate = step.learning_rate, .epsilon = step.epsilon};
  const auto steps = static_cast<double>(step.step);
  const double correction =
      std::sqrt(1 - std::pow(step.beta2, steps)) / (1 - std::pow(step.beta1, steps));
  return {step.optimizer, step.learning_rate * correction, step.beta1, step.beta2, step.epsilon};
}

}  // namespace

// The slots, grouped by the table row that they read, so that one task can sum each row.
template <class T>
struct SegmentOp<T>::RowGroups {
  Buffer<uint32_t> rows;  // distinct
  Buffer<uint64_t> offsets;
  Buffer<uint32_t> slots;
  Buffer<uint32_t> segment_of_slot;
};

template <class T>
auto SegmentOp<T>::group_by_row() const -> RowGroups {
  const size_t count = grouping_.slots();
  const size_t last_row = std::max<size_t>(arrays_.values.rows, 1) - 1;
  SortedKeys sorted = std::move(KeySorter().sort(context_, arrays_.rows, nullptr, count, last_row));
  RowGroups groups{
      std::move(sorted.keys), {}, std::move(sorted.positions), Buffer<uint32_t>(count)};
  for_each_task(context_, 2, [&](size_t half, size_t) {
    if (half == 0) return find_runs(groups.rows, groups.offsets);
    uint32_t* list = groups.segment_of_slot.data();
    for (size_t segment = 0; segment < segments(); ++segment) {
      std::fill(list + arrays_.offsets[segment], list + arrays_.offsets[segment + 1],
                static_cast<uint32_t>(segment));
    }
  });
  return groups;
}

// Computes each slot's gradient, then sums those in a second reduction whose segments are the rows.
template <class T>
void SegmentOp<T>::sum_by_row_on_device(const RowGroups& groups, const Consume& consume) const {
  Buffer<T> by_slot(grouping_.slots() * width());
  DeviceSegments<T>{context_, reducer_, arrays_, segments()}.spread(by_slot.data(), nullptr);
  Buffer<T> sums(groups.rows.size() * width());
  const kernels::SegmentArrays<T> slots{.values = {by_slot.data(), grouping_.slots(), width()},
                                        .offsets = groups.offsets.data(),
                                        .rows = groups.slots.data(),
                                        .out = sums.data()};
  DeviceSegments<T>{context_, Reducer::kSum, slots, groups.rows.size()}.reduce();
  consume(0, groups.rows, sums.data());
}

template <class T>
void SegmentOp<T>::sum_by_row(const RowGroups& groups, const Announce& announce,
                              const Consume& consume) const {
  if (device_of(context_) != nullptr) return sum_by_row_on_device(groups, consume);
  const kernels::RowSlots lists{groups.slots.data(), groups.segment_of_slot.data()};
  const WorkPlan plan(groups.offsets, width());
  Buffer<T> partials(plan.pieces.size() * width());
  std::vector<Buffer<T>> scratch(context_.threads());
  // A few rows at a time, so that the next ones arrive from memory while these are summed.
  const size_t turn = std::clamp<size_t>(1024 / (width() * sizeof(T) + 1), 2, 16);
  for_each_task(context_, plan.pieces.size() + plan.runs.size(), [&](size_t task, size_t thread) {
    if (task < plan.pieces.size()) {
      const std::array<uint64_t, 2> piece{plan.pieces[task].begin, plan.pieces[task].end};
      return kernels_.sum_gradients(arrays_, lists, piece, 0, partials.data() + task * width());
    }
    const Range run = plan.runs[task - plan.pieces.size()];
    scratch[thread].reset(turn * width());
    const auto rows_from = [&](size_t first) {
      first = std::min(first, run.end);
      return std::span(groups.rows.data() + first, std::min(turn, run.end - first));
    };
    for (size_t first = run.begin; first < run.end; first += turn) {
      if (announce) announce(rows_from(first + 2 * turn));
      const auto rows = rows_from(first);
      kernels_.sum_gradients(arrays_, lists, {&groups.offsets[first], rows.size() + 1},
                             groups.offsets[run.end], scratch[thread].data());
      consume(first, rows, scratch[thread].data());
    }
  });
  for_each_task(context_, plan.long_groups.size(), [&](size_t task, size_t) {
    const auto [group, pieces] = plan.long_groups[task];
    consume(group, {&groups.rows[group], 1}, add_up_pieces(partials.data(), pieces, width()));
  });
}

template <class T>
void SegmentOp<T>::rows_backward(std::span<const T> gradient, std::span<const T> saved,
                                 const Allocate& allocate) {
  if (!has_indices_) fail_usage("without indices, the gradient has the values' shape");
  begin_backward(gradient, saved);
  group();
  const RowGroups groups = group_by_row();
  const std::pair<int64_t*, T*> out = allocate(groups.rows.size());
  sum_by_row(groups, nullptr,
             [&](size_t first, std::span<const uint32_t> rows, const T* gradients) {
               std::copy(rows.begin(), rows.end(), out.first + first);
               std::copy_n(gradients, rows.size() * width(), out.second + first * width());
             });
}

template <class T>
void SegmentOp<T>::update(std::span<const T> gradient, std::span<const T> saved,
                          const SparseStep<T>& step) {
  if (!has_indices_) fail_usage("a sparse update needs indices");
  check_step(step, arrays_.values);
  begin_backward(gradient, saved);
  group();
  const kernels::UpdateRule rule = rule_of(step);
  const kernels::UpdateArrays<T> table{
      step.table.data, rule.uses_means() ? step.means.data() : nullptr,
      rule.uses_squares() ? step.squares.data() : nullptr, width()};
  sum_by_row(
      group_by_row(), [&](std::span<const uint32_t> rows) { kernels::prefetch_rows(table, rows); },
      [&](size_t, std::span<const uint32_t> rows, const T* gradients) {
        kernels::update_rows(rule, table, rows, gradients);
      });
}

template void SegmentOp<float>::rows_backward(std::span<const float>, std::span<const float>,
                                              const Allocate&);
template void SegmentOp<float>::update(std::span<const float>, std::span<const float>,
                                       const SparseStep<float>&);
template void SegmentOp<double>::rows_backward(std::span<const double>, std::span<const double>,
                                               const Allocate&);
template void SegmentOp<double>::update(std::span<const double>, std::span<const double>,
                                        const SparseStep<double>&);

}  // namespace gradfold::ops

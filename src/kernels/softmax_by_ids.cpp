#include <algorithm>
#include <array>
#include <limits>

#include "kernels/graph_passes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/softmax_by_ids.cpp"
#include <hwy/foreach_target.h>

#include "kernels/softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradfold::kernels::HWY_NAMESPACE {
namespace {

constexpr size_t kBlockValues = 2048;

enum class Move { kRead, kAdd, kKeepLargest };

// Moves between the rows of a block of entries and their segments' rows of a table.
template <Move kMove, class T, class Id, class Width>
HWY_NOINLINE void move_as(std::span<const Id> ids, T* HWY_RESTRICT table, T* HWY_RESTRICT block,
                          Width width) {
  constexpr size_t kAhead = 24;
  for (size_t i = 0; i < ids.size(); ++i, block += width) {
    if (width > 2) __builtin_prefetch(table + ids[std::min(i + kAhead, ids.size() - 1)] * width);
    for_each_vector<T>(0, width, [=, row = table + ids[i] * width](auto d, size_t at) HWY_ATTR {
      const auto held = hn::LoadU(d, row + at);
      if (kMove == Move::kRead) return hn::StoreU(held, d, block + at);
      const auto value = hn::LoadU(d, block + at);
      hn::StoreU(kMove == Move::kAdd ? hn::Add(value, held) : hn::Max(value, held), d, row + at);
    });
  }
}

// The casts are safe, since each move writes to one side only.
template <Move kMove, class T>
void move_rows(ops::Indices ids, Range entries, size_t width, const T* table, const T* block) {
  Internals::visit(ids, [&](const auto* list) HWY_ATTR {
    const auto run = [&](auto known) HWY_ATTR {
      move_as<kMove>(std::span(list + entries.begin, entries.size()), const_cast<T*>(table),
                     const_cast<T*>(block), known);
    };
    width == 1 ? run(std::integral_constant<size_t, 1>()) : with_known_width<T>(width, run);
  });
}

template <class T>
void run_block(const Softmax<T> job, SoftmaxPass pass, ops::Indices ids, Range entries,
               const SoftmaxTables<T>& tables) {
  const size_t width = job.width;
  const size_t first = entries.begin * width;
  if (pass == SoftmaxPass::kLargest)
    return move_rows<Move::kKeepLargest>(ids, entries, width, tables.table, job.values + first);
  std::array<T, kBlockValues> block;
  // Calls visit(tag, place in the job's arrays, place in the block).
  const auto each = [&](const auto& visit) HWY_ATTR {
    for_each_vector<T>(0, entries.size() * width,
                       [&](auto d, size_t i) HWY_ATTR { visit(d, first + i, &block[i]); });
  };
  if (pass == SoftmaxPass::kFinish) {
    move_rows<Move::kRead>(ids, entries, width, tables.sums, block.data());
    return each([&](auto d, size_t at, const T* sums) HWY_ATTR {
      const auto sum = hn::LoadU(d, sums);
      hn::StoreU(job.gradient != nullptr ? softmax_gradient(d, job, at, sum)
                 : job.logs              ? hn::Sub(hn::LoadU(d, job.out + at), log_of_sum(d, sum))
                                         : hn::Div(hn::LoadU(d, job.out + at), sum),
                 d, job.out + at);
    });
  }
  if (job.gradient != nullptr) {
    each([&](auto d, size_t at, T* terms)
             HWY_ATTR { hn::StoreU(gradient_term(d, job, at), d, terms); });
  } else {
    move_rows<Move::kRead>(ids, entries, width, tables.largest, block.data());
    each([&](auto d, size_t at, T* held) HWY_ATTR {
      const auto below = hn::Sub(hn::LoadU(d, held), hn::LoadU(d, job.values + at));
      const auto term = falling(d, below);
      hn::StoreU(term, d, held);
      hn::StoreU(job.logs ? hn::Neg(below) : term, d, job.out + at);
    });
  }
  move_rows<Move::kAdd>(ids, entries, width, tables.table, block.data());
}

template <class T>
void run_pass(const Softmax<T>& job, SoftmaxPass pass, ops::Indices ids, Range entries,
              SoftmaxTables<T> tables) {
  if (pass != SoftmaxPass::kFinish) {
    std::fill_n(tables.table, tables.segments * job.width,
                pass == SoftmaxPass::kLargest ? std::numeric_limits<T>::lowest() : 0);
  }
  const size_t rows = kBlockValues / job.width;
  for (size_t first = entries.begin; first < entries.end; first += rows)
    run_block(job, pass, ids, {first, std::min(first + rows, entries.end)}, tables);
}

void pass_over_floats(const Softmax<float>& job, SoftmaxPass pass, ops::Indices ids, Range entries,
                      SoftmaxTables<float> tables) {
  run_pass(job, pass, ids, entries, tables);
}

void pass_over_doubles(const Softmax<double>& job, SoftmaxPass pass, ops::Indices ids,
                       Range entries, SoftmaxTables<double> tables) {
  run_pass(job, pass, ids, entries, tables);
}

}  // namespace
}  // namespace gradfold::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradfold::kernels {

HWY_EXPORT(pass_over_floats);
HWY_EXPORT(pass_over_doubles);

template <>
void softmax_by_ids(const Softmax<float>& job, SoftmaxPass pass, ops::Indices ids, Range entries,
                    SoftmaxTables<float> tables) {
  HWY_DYNAMIC_DISPATCH(pass_over_floats)(job, pass, ids, entries, tables);
}

template <>
void softmax_by_ids(const Softmax<double>& job, SoftmaxPass pass, ops::Indices ids, Range entries,
                    SoftmaxTables<double> tables) {
  HWY_DYNAMIC_DISPATCH(pass_over_doubles)(job, pass, ids, entries, tables);
}

}  // namespace gradfold::kernels
#endif

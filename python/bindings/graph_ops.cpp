#include "ops/graph_ops.h"

#include <nanobind/stl/optional.h>

#include <algorithm>

#include "op_arrays.h"

namespace gradfold::python {
namespace {

// Fills `offsets`, whose length gives the number of segments. Returns false, and leaves `order`
// alone, if the ids are in order already.
bool group_ids(const Input& ids, const Output& offsets, const Output& order, int threads) {
  const nb::gil_scoped_release released;
  if (offsets.size() == 0 || order.size() != ids.size() || ids.size() > INT32_MAX)
    fail_usage("a grouping takes up to {} entries; got {}", INT32_MAX, ids.size());
  const auto context = context_for(threads);
  ops::Grouping grouping(*context, ops::Segments::ids(*indices_of(ids), offsets.size() - 1),
                         ids.size(), {}, {});
  grouping.group(*context);
  std::ranges::copy(grouping.offsets(), elements_of<int64_t>(offsets).begin());
  if (grouping.positions() == nullptr) return false;
  std::copy_n(grouping.positions(), ids.size(), elements_of<int32_t>(order).begin());
  return true;
}

template <class Action>
void with_type_of(const Input& values, int threads, const Action& action) {
  const nb::gil_scoped_release released;
  const auto context = context_for(threads);
  values.itemsize() == 4 ? action(*context, float{}) : action(*context, double{});
}

void softmax(const Input& values, bool logs, const Input& ids, size_t segments,
             const Maybe<Input>& offsets, const Input& order, const Maybe<Input>& gradient,
             const Output& out, int threads) {
  with_type_of(values, threads, [&]<class T>(const Context& context, T) {
    ops::SegmentSoftmax<T> job{*indices_of(ids), segments, {}, matrix_of<const T>(values), logs};
    if (offsets) job.known = grouped_entries(*offsets, order);
    ops::segment_softmax<T>(context, job, elements_of<const T>(gradient), elements_of<T>(out));
  });
}

void sum_edges(const Input& offsets, const Input& order, const Input& rows, const Input& values,
               const Maybe<Input>& weights, const Output& out, const Maybe<Input>& own,
               const Maybe<Output>& dots, int threads) {
  with_type_of(values, threads, [&]<class T>(const Context& context, T) {
    ops::WeightedEdges<T> edges{grouped_entries(offsets, order), elements_of<const int32_t>(rows),
                                matrix_of<const T>(values)};
    if (weights) edges.weights = matrix_of<const T>(*weights);
    ops::sum_edges<T>(context, edges, elements_of<T>(out), elements_of<const T>(own),
                      elements_of<T>(dots));
  });
}

}  // namespace

void bind_graph_ops(nb::module_& module) {
  const auto exact = nb::arg().noconvert();
  const auto maybe = nb::arg().noconvert().none();
  module.def("group_ids", group_ids, exact, exact, exact, exact);
  module.def("segment_softmax", softmax, exact, exact, exact, exact, maybe, exact, maybe, exact,
             exact);
  module.def("sum_edges", sum_edges, exact, exact, exact, exact, maybe, exact, maybe, maybe, exact);
}

}  // namespace gradfold::python

// The fused operations of graph networks. Each checks its arguments before it writes anything.
#pragma once

#include "ops/grouping.h"

namespace gradfold::ops {

// Softmax down each column of each segment of `values`.
template <class T>
struct SegmentSoftmax {
  Indices ids;
  size_t segments = 0;
  std::optional<GroupedEntries> known;  // the ids' grouping, which spares a sort
  Matrix<const T> values;
  bool logs = false;  // the result is the softmax's logarithm
};

// Given the result as `values`, and that result's `gradient`, it is the backward pass.
template <class T>
void segment_softmax(const Context& context, const SegmentSoftmax<T>& softmax,
                     std::span<const T> gradient, std::span<T> out);

// Each entry is an edge from a row of `values` to a segment.
template <class T>
struct WeightedEdges {
  GroupedEntries entries;
  std::span<const int32_t> rows;  // by slot
  Matrix<const T> values;
  // (entries, heads), where a row of values is `heads` equal parts. Without rows, each weight is 1.
  Matrix<const T> weights = {};
};

// Writes each segment's weighted sum of rows to `out`. Given `own`, which has the shape of `out`,
// it also writes to `dots` the product of each part of an edge's row with that of its segment's.
// With the edges reversed, that is the whole backward pass.
template <class T>
void sum_edges(const Context& context, const WeightedEdges<T>& edges, std::span<T> out,
               std::span<const T> own = {}, std::span<T> dots = {});

}  // namespace gradfold::ops

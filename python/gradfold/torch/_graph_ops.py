"""The operators of graph networks, on float32 or float64 tensors of (rows, ...).

`ids` holds each entry's segment. `offsets` and `order` are the same entries grouped: where each
segment's slots start, and each slot's entry. `order` is None if the ids ascend.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gradfold import _arrays, _core
from gradfold._reduction import reducer_named, saved_width
from gradfold.torch._bags import segment_reduce
from gradfold.torch._cpu import CpuReduction, array
from gradfold.torch._fused import fused
from gradfold.torch._ops import bits_of, operator


def _matrix(tensor: Tensor) -> _arrays.Array:
    return _arrays.floats("values", array(tensor)).reshape(len(tensor), math.prod(tensor.shape[1:]))


def _list(tensor: Tensor | None) -> _arrays.Array:
    return np.empty(0, np.int32) if tensor is None else np.ascontiguousarray(array(tensor))


def _new(shape: Sequence[int], like: Tensor) -> Tensor:
    return torch.from_numpy(_arrays.empty(shape, array(like).dtype))


def group(ids: Tensor, count: int) -> tuple[Tensor, Tensor | None]:
    """Check CPU ids, and return their offsets and order."""
    given = _arrays.integers("ids", array(ids))
    offsets, order = np.empty(count + 1, np.int64), _arrays.empty([len(given)], np.int32)
    is_moved = _core.group_ids(given, offsets, order, torch.get_num_threads())
    return torch.from_numpy(offsets), torch.from_numpy(order) if is_moved else None


def _sum_by(values: Tensor, ids: Tensor, count: int) -> Tensor:
    return segment_reduce(values, "sum", ids=ids, num_segments=count)


def _by_ids(values: Tensor, reduce: str, ids: Tensor, count: int) -> CpuReduction:
    return CpuReduction([values, reduce, None, None, ids, count, None, None, None, [0]])


@operator(
    "(Tensor values, Tensor ids) -> Tensor",
    lambda values, ids: values.new_empty(ids.shape[0], *values.shape[1:]),
)
def gather_rows(values: Tensor, ids: Tensor) -> Tensor:
    """Return `values[ids]`, which is the backward pass of a sum whose gradient is `values`."""
    unread = _new([len(ids), *values.shape[1:]], values)
    return _by_ids(unread, "sum", ids, len(values)).spread(values, values.new_empty(0))


gather = fused(
    gather_rows,
    lambda gradient, given, *_: [_sum_by(gradient, given[1], given[0].shape[0])],
    lambda values, ids: values.index_select(0, ids),
)

_GROUPED = "Tensor ids, Tensor offsets, Tensor? order"


def _grouped(values: Tensor, reduce: str, ids: Tensor, *lists: Tensor) -> CpuReduction:
    reduction = _by_ids(values, reduce, ids, len(lists[0]) - 1)
    reduction.of_arrays.adopt(*map(_list, lists))
    return reduction


def _fake_reduce(values: Tensor, reduce: str, ids: Tensor, offsets: Tensor, _: Tensor) -> Any:
    count, row = offsets.shape[0] - 1, values.shape[1:]
    width = saved_width(reducer_named(reduce, False), math.prod(row))
    return values.new_empty(count, *row), values.new_empty(count, width, dtype=bits_of(values))


@operator(f"(Tensor values, str reduce, {_GROUPED}) -> (Tensor, Tensor)", _fake_reduce)
def grouped_reduce(*arguments: Any) -> tuple[Tensor, Tensor]:
    """Return the result, and what the backward pass needs."""
    result, saved = _grouped(*arguments).forward_and_save()
    return result, saved.view(bits_of(saved))


@operator(
    f"(Tensor gradient, Tensor saved, Tensor values, str reduce, {_GROUPED}) -> Tensor",
    lambda gradient, saved, values, *_: gradient.new_empty(values.shape),
)
def grouped_reduce_backward(gradient: Tensor, saved: Tensor, *arguments: Any) -> Tensor:
    """Return the values' gradient."""
    return _grouped(*arguments).spread(gradient, saved.contiguous().view(gradient.dtype))


reduce = fused(
    grouped_reduce,
    lambda gradient, given, kept, _: [grouped_reduce_backward(gradient, *kept, *given)],
    lambda values, name, ids, offsets, _: segment_reduce(
        values, name, ids=ids, num_segments=offsets.shape[0] - 1
    ),
    keeps=[1],
)


@operator(
    "(Tensor values, bool logs, SymInt count, Tensor ids, Tensor? offsets, Tensor? order, "
    "Tensor? gradient) -> Tensor",
    lambda values, *_: values.new_empty(values.shape),
)
def softmax_pass(
    values: Tensor, logs: bool, count: int, ids: Tensor, *others: Tensor | None
) -> Tensor:
    """Return the softmax down each segment, or its logarithm.

    Given that result as `values`, and its gradient, return the gradient of the values instead.
    """
    out = _new(values.shape, values)
    offsets, gradient = (None if one is None else _list(one) for one in others[::2])
    order = _list(others[1])
    given = _matrix(values), logs, _arrays.integers("ids", array(ids)), count, offsets, order
    _core.segment_softmax(*given, gradient, array(out), torch.get_num_threads())
    return out


@operator(
    "(Tensor values, bool logs, SymInt count, Tensor ids, Tensor? offsets, Tensor? order)"
    " -> Tensor",
    lambda values, *_: values.new_empty(values.shape),
)
def segment_softmax(*arguments: Any) -> Tensor:
    """The forward direction of `softmax_pass`."""
    result: Tensor = softmax_pass(*arguments, None)
    return result


def _composed_softmax(values: Tensor, logs: bool, count: int, ids: Tensor, *_: Any) -> Tensor:
    largest = segment_reduce(values.detach(), "max", ids=ids, num_segments=count)
    shifted = values - largest.index_select(0, ids)
    sums = _sum_by(shifted.exp(), ids, count).index_select(0, ids)
    return shifted - sums.log() if logs else shifted.exp() / sums


softmax = fused(
    segment_softmax,
    lambda gradient, given, kept, _: [softmax_pass(*kept, *given[1:], gradient)],
    _composed_softmax,
    keeps=[0],
)


def _fake_edge_pass(
    values: Tensor, weights: Tensor | None, own: Tensor | None, lists: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    dots = [0] if own is None or weights is None else weights.shape
    return values.new_empty(lists[0].shape[0] - 1, *values.shape[1:]), values.new_empty(dots)


@operator(
    "(Tensor values, Tensor? weights, Tensor? own, Tensor?[] lists) -> (Tensor, Tensor)",
    _fake_edge_pass,
)
def edge_pass(
    values: Tensor, weights: Tensor | None, own: Tensor | None, lists: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    """Return each segment's weighted sum, and with `own` each edge's products with that.

    `lists` is the offsets, the order, and each slot's row of `values`.
    """
    out = _new([len(lists[0]) - 1, *values.shape[1:]], values)
    dots = _new([0] if own is None or weights is None else weights.shape, values)
    offsets, order, rows = map(_list, lists)
    factors, others = (None if one is None else _matrix(one) for one in (weights, own))
    arrays = _matrix(values), factors, array(out), others, array(dots)
    _core.sum_edges(offsets, order, rows, *arrays, torch.get_num_threads())
    return out, dots


_BY_END = "Tensor {0}s, Tensor {0}_offsets, Tensor? {0}_order, Tensor {1}s_by_{0}"
_EDGES = f"{_BY_END.format('target', 'source')}, {_BY_END.format('source', 'target')}"


@operator(
    f"(Tensor values, Tensor? weights, {_EDGES}) -> Tensor",
    lambda values, weights, *lists: _fake_edge_pass(values, None, None, lists[1:])[0],
)
def edge_sums(values: Tensor, weights: Tensor | None, *lists: Tensor) -> Tensor:
    """Return each target's weighted sum of its sources' rows."""
    result: Tensor = edge_pass(values, weights, None, list(lists[1:4]))[0]
    return result


def _edge_gradients(
    gradient: Tensor, given: list[Any], _: list[Tensor], wanted: Sequence[bool]
) -> list[Tensor | None]:
    values, weights = given[:2]
    sums, dots = edge_pass(gradient, weights, values if wanted[1] else None, given[-3:])
    return [sums, dots if wanted[1] else None]


def weighted_rows(values: Tensor, weights: Tensor | None, sources: Tensor) -> Tensor:
    """Return each edge's row of `values`, times its weights."""
    rows = values.index_select(0, sources)
    return rows if weights is None else rows * weights[(..., *[None] * (rows.ndim - weights.ndim))]


def _composed_sums(values: Tensor, weights: Tensor | None, *lists: Tensor) -> Tensor:
    return _sum_by(weighted_rows(values, weights, lists[4]), lists[0], lists[1].shape[0] - 1)


sum_edges = fused(edge_sums, _edge_gradients, _composed_sums)

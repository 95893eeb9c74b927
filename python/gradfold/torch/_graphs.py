"""Entries and edges that are grouped once, for many calls."""

from collections.abc import Callable

import torch
from torch import Tensor

from gradfold.torch import _graph_ops
from gradfold.torch._bags import segment_reduce


def in_full_precision(function: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
    """Apply a function of float32 or float64 to `values`, rounding half precision once, last."""
    if not values.is_floating_point():
        raise TypeError(f"the values must be floating point; got {values.dtype}")
    return function(values.float()).to(values.dtype) if values.itemsize < 4 else function(values)


def _check_rows(name: str, tensor: Tensor, rows: int, of: str, like: Tensor) -> None:
    if tensor.ndim == 0 or tensor.shape[0] != rows:
        raise ValueError(
            f"{name} must have a row for each of the {rows} {of}; got the shape "
            f"{tuple(tensor.shape)}"
        )
    if tensor.device != like.device:
        raise ValueError(f"{name} is on {tensor.device}, but the {of} are on {like.device}")


def _checked_ids(name: str, ids: Tensor, count: int | None) -> tuple[Tensor, int]:
    """Return a copy as int32, so that later changes cannot reach it, and the number of segments."""
    if ids.ndim != 1 or ids.dtype not in (torch.int32, torch.int64):
        raise TypeError(
            f"{name} must be int32 or int64, of one dimension; got {ids.dtype} {tuple(ids.shape)}"
        )
    if count is None:
        count = max(int(ids.max()) + 1, 0) if len(ids) else 0
    if not 0 <= count < 2**31:
        raise ValueError(f"{name} would have {count} segments, outside the range [0, 2^31)")
    check_range(name, ids, count)
    return ids.to(torch.int32, copy=True), count


def check_range(name: str, index: Tensor, count: int) -> None:
    """Raise an error that shows the first index that is not from 0 up to `count`."""
    low, high = torch.aminmax(index) if index.numel() else (0, -1)
    if low < 0 or high >= count:
        place = ((index < 0) | (index >= count)).nonzero()[0].tolist()
        found = index[tuple(place)].item()
        raise ValueError(f"{name}{place} is {found}, outside the range [0, {count})")


class Grouping:
    """Entries that are sorted into segments once, for any number of calls.

    The methods take floating-point tensors of (rows, ...), are differentiable, and can be compiled.
    Make the grouping outside the compiled function.

    Args:
        ids: Each entry's segment, in any order, as int32 or int64 of (entries,). They are copied.
        num_segments: The number of segments; otherwise the largest id is the last.

    Attributes:
        ids: The copy, as int32. Do not change it.
        num_segments: The number of segments.
        counts: How many entries each segment has, as (num_segments,).

    Raises:
        ValueError: If an id is out of range, or later if a tensor has the wrong number of rows.
        TypeError: If the ids are not integers of one dimension.
    """

    def __init__(self, ids: Tensor, num_segments: int | None = None) -> None:
        self.ids, self.num_segments = _checked_ids("ids", ids, num_segments)
        offsets, order = _graph_ops.group(self.ids.cpu(), self.num_segments)
        self._lists = (
            self.ids,
            offsets.to(ids.device),
            order if order is None else order.to(ids.device),
        )
        self.counts = self._lists[1].diff()

    def reduce(self, values: Tensor, reduce: str = "sum") -> Tensor:
        """Reduce (entries, ...) to (num_segments, ...), by a reducer of `segment_reduce`."""
        _check_rows("values", values, self.ids.shape[0], "entries", self.ids)
        return in_full_precision(lambda x: _graph_ops.reduce(x, reduce, *self._lists), values)

    def gather(self, values: Tensor) -> Tensor:
        """Give each entry its segment's row: from (num_segments, ...) to (entries, ...)."""
        _check_rows("values", values, self.num_segments, "segments", self.ids)
        return in_full_precision(lambda x: _graph_ops.gather(x, self.ids), values)

    def softmax(self, values: Tensor, log: bool = False) -> Tensor:
        """Return the softmax of (entries, ...) within each segment, or with `log` its logarithm."""
        _check_rows("values", values, self.ids.shape[0], "entries", self.ids)
        return in_full_precision(
            lambda x: _graph_ops.softmax(x, log, self.num_segments, *self._lists), values
        )

    def _in_order(self, by_entry: Tensor) -> Tensor:
        order = self._lists[2]
        return by_entry if order is None else by_entry.index_select(0, order)


class Edges:
    """A graph's edges, grouped once by each end.

    Args:
        sources: The node that each edge leaves, as int32 or int64 of (edges,).
        targets: The node that it reaches, likewise.
        num_nodes: The number of nodes, or for a bipartite graph (sources, targets). Otherwise the
            largest at either end is the last.

    Attributes:
        sources: The edges as a `Grouping` by source.
        targets: The edges as a `Grouping` by target.

    Raises:
        ValueError: If a node is out of range, or the two lists differ in length.
    """

    def __init__(
        self, sources: Tensor, targets: Tensor, num_nodes: int | tuple[int, int] | None = None
    ) -> None:
        counts = num_nodes if isinstance(num_nodes, tuple) else (num_nodes, num_nodes)
        sources, leaving = _checked_ids("sources", sources, counts[0])
        targets, reached = _checked_ids("targets", targets, counts[1])
        _check_rows("targets", targets, len(sources), "sources", sources)
        if num_nodes is None:
            leaving = reached = max(leaving, reached)
        self.sources, self.targets = Grouping(sources, leaving), Grouping(targets, reached)
        self._lists = (
            *self.targets._lists,
            self.targets._in_order(sources),
            *self.sources._lists,
            self.sources._in_order(targets),
        )

    def aggregate(
        self, values: Tensor, weights: Tensor | None = None, reduce: str = "sum"
    ) -> Tensor:
        """Gather each edge's source, weigh it, and reduce at each target.

        A sum or a mean is one kernel each way, which stores nothing for each edge.

        Args:
            values: (sources, ...).
            weights: (edges,), or with leading axes of the row too, such as (edges, heads) for
                values of (sources, heads, width).
            reduce: A reducer of `segment_reduce`.

        Returns:
            (targets, ...).

        Raises:
            ValueError: If the shapes do not fit the graph or each other.
        """
        ids = self.sources.ids
        _check_rows("values", values, self.sources.num_segments, "source nodes", ids)
        if weights is not None:
            _check_rows("weights", weights, ids.shape[0], "edges", ids)
            # An axis of one broadcasts, so (edges, 1) is one weight for each edge.
            while weights.ndim > 1 and weights.shape[-1] == 1:
                weights = weights[..., 0]
            if weights.shape[1:] != values.shape[1 : weights.ndim]:
                raise ValueError(
                    f"weights of the shape {tuple(weights.shape)} do not fit values of "
                    f"{tuple(values.shape)}: after the first, their axes must be the values' next"
                )
        return in_full_precision(lambda x: self._aggregate(x, weights, reduce), values)

    def _aggregate(self, values: Tensor, weights: Tensor | None, reduce: str) -> Tensor:
        weights = None if weights is None else weights.to(values.dtype)
        if reduce in ("sum", "mean"):
            sums = _graph_ops.sum_edges(values, weights, *self._lists)
            if reduce == "sum":
                return sums
            return sums / self.targets.counts.clamp(min=1).view(-1, *[1] * (sums.ndim - 1))
        if weights is None:
            return segment_reduce(values, reduce, offsets=self._lists[1], indices=self._lists[3])
        rows = _graph_ops.weighted_rows(values, weights, self.sources.ids)
        return self.targets.reduce(rows, reduce)

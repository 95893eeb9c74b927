"""A reduction of arrays of any shape, as the core's reduction of a matrix's rows."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gradfold import _core
from gradfold._arrays import (
    Array,
    choose,
    default_threads,
    device_choice,
    empty,
    floats,
    integers,
    with_shape,
    writable,
)

Axis = int | Sequence[int] | None


@dataclass(frozen=True)
class Shape:
    """An array's axes before, in and after the run that is reduced."""

    outer: tuple[int, ...]
    reduced: tuple[int, ...]
    row: tuple[int, ...]

    @classmethod
    def split(cls, shape: Sequence[int], axis: Axis) -> "Shape":
        """Split at `axis`: one axis, consecutive axes, or None for all."""
        rank = len(shape)
        given = range(rank) if axis is None else axis if isinstance(axis, Sequence) else [axis]
        axes = sorted(one + rank if one < 0 else one for one in map(operator.index, given))
        if not axes or axes[0] < 0 or axes[-1] >= rank:
            raise ValueError(f"axis {axis} is out of range for the shape {tuple(shape)}")
        if axes != list(range(axes[0], axes[-1] + 1)):
            raise ValueError(f"the axes {axis} are not consecutive; reduce them in turn")
        first, end = axes[0], axes[-1] + 1
        return cls(tuple(shape[:first]), tuple(shape[first:end]), tuple(shape[end:]))

    def result(self, segments: int | None) -> tuple[int, ...]:
        """Return the shape that is left. With no segments the reduced axes go altogether."""
        return (*self.outer, *(() if segments is None else (segments,)), *self.row)


def reducer_named(name: str, weighted: bool) -> _core.Reducer:
    """Return the reducer, taking a sum with weights as the weighted sum."""
    reducer = choose(_core.Reducer, "weighted_sum" if weighted and name == "sum" else name)
    if weighted != (reducer is _core.Reducer.weighted_sum):
        raise ValueError(f"the reducer {name!r} {'takes no' if weighted else 'needs'} weights")
    return reducer


def saved_width(reducer: _core.Reducer, width: int) -> int:
    """Return how many values the backward pass needs from the forward pass, for each segment."""
    per_column, extra = _core.saved_shape(reducer)
    return per_column * width + extra


def kind_of_segments(
    shape: Shape,
    axis: Axis,
    lists: dict[str, Any],
    num_segments: int | None,
    by_entry: Sequence[Any],
) -> str | None:
    """Return which of the `lists` is given, if the arguments go together.

    `by_entry` holds the indices and the weights.
    """
    given = [name for name, value in lists.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"give one of offsets, lengths and ids; got {' and '.join(given)}")
    if num_segments is not None and (not given or not 0 <= num_segments < 2**63):
        raise ValueError(f"num_segments needs ids and must be a count; got {num_segments}")
    if (shape.outer or len(shape.reduced) > 1) and any(one is not None for one in by_entry):
        raise ValueError(f"indices and weights need axis=0; got {axis}")
    if given and len(shape.reduced) > 1:
        raise ValueError(f"segments run along one axis; got {axis}")
    return given[0] if given else None


class Reduction:
    """Checked arguments, and each pass over them. `ops.segment_reduce` describes the arguments."""

    def __init__(
        self,
        values: Any,
        reduce: str,
        offsets: Any = None,
        lengths: Any = None,
        ids: Any = None,
        num_segments: int | None = None,
        indices: Any = None,
        weights: Any = None,
        padding_idx: int | None = None,
        axis: Axis = 0,
        threads: int | None = None,
        device: str | None = None,
        device_memory: str | int | None = None,
    ) -> None:
        self.values = floats("values", values)
        self.dtype = self.values.dtype
        self.reducer = reducer_named(reduce, weights is not None)
        self.shape = Shape.split(self.values.shape, axis)
        self.width = math.prod(self.shape.row)
        self.entries = math.prod(self.shape.reduced)
        self.copies = math.prod(self.shape.outer)
        self.threads = threads or default_threads()

        lists = {"offsets": offsets, "lengths": lengths, "ids": ids}
        given = kind_of_segments(self.shape, axis, lists, num_segments, (indices, weights))
        kind = _core.SegmentKind[given or "equal"]
        segments = integers(kind.name, lists[kind.name]) if given else None
        self.indices = None if indices is None else integers("indices", indices)
        self.weights = None
        if weights is not None:
            count = self.entries if self.indices is None else len(self.indices)
            self.weights = with_shape("weights", floats("weights", weights, self.dtype), [count])
        if padding_idx is not None and -self.entries <= padding_idx < 0:
            padding_idx += self.entries

        self.segments: int | None = None
        if segments is None:
            num_segments = self.copies
        elif self.shape.outer:
            kind, segments, num_segments = self._repeat(kind, segments, num_segments)
        matrix = self.values.reshape(self.copies * self.entries, self.width)
        self._inputs = (matrix, segments, self.indices, self.weights)  # the core only views them
        self._core = _core.Reduction(
            self.reducer,
            matrix,
            kind,
            segments,
            num_segments,
            self.indices,
            self.weights,
            padding_idx,
            self.threads,
            device_choice(device, device_memory),
        )
        if given and not self.shape.outer:
            self.segments = self._core.segments
        self.result_shape = self.shape.result(self.segments)

    def _repeat(
        self, kind: _core.SegmentKind, segments: Array, count: int | None
    ) -> tuple[_core.SegmentKind, Array, int]:
        """Check the segments, and return them once for each index of the outer axes."""
        nothing = np.empty((self.entries, 0), self.dtype)
        self.segments = _core.Reduction(
            _core.Reducer.sum,
            nothing,
            kind,
            segments,
            count,
            None,
            None,
            None,
            self.threads,
            device_choice(None, None),
        ).segments
        if kind is _core.SegmentKind.ids:
            repeated = (np.arange(self.copies)[:, None] * self.segments + segments).ravel()
        else:
            repeated = np.tile(
                np.diff(segments) if kind is _core.SegmentKind.offsets else segments, self.copies
            )
            kind = _core.SegmentKind.lengths
        return kind, repeated, self.copies * self.segments

    def adopt(self, offsets: Array, order: Array) -> None:
        """Take what `_core.group_ids` gave for the same ids, in place of sorting them again."""
        self._core.adopt(offsets, order)

    def _output(self, out: Any, shape: Sequence[int], *others: Array) -> Array:
        if out is None:
            return empty(shape, self.dtype)
        return writable("out", out, shape, self.dtype, (*self._inputs, *others))

    def _gradient(self, gradient: Any) -> Array:
        return with_shape(
            "the gradient", floats("the gradient", gradient, self.dtype), self.result_shape
        )

    def forward(self, out: Any = None, saved: Array | None = None) -> Array:
        """Return the result, and fill `saved`, from `new_saved`, if it is given."""
        result = self._output(out, self.result_shape)
        self._core.forward(result, saved, None)
        return result

    def forward_with_argument(self, out: Any) -> tuple[Array, Array]:
        """Return the result, and where along the reduced axes each value was."""
        result = self._output(out, self.result_shape)
        argument = empty(self.result_shape, np.int64)
        self._core.forward(result, None, argument)
        if self.copies > 1:
            np.fmod(argument, max(self.entries, 1), out=argument, where=argument > 0)
        return result, argument

    def new_saved(self) -> Array:
        """Return room for what a backward pass needs from the forward pass."""
        return empty((self._core.segments, saved_width(self.reducer, self.width)), self.dtype)

    def backward(self, gradient: Any, saved: Array | None = None, out: Any = None) -> Array:
        """Return the values' gradient, for a reduction without indices."""
        gradient = self._gradient(gradient)
        result = self._output(out, self.values.shape, gradient)
        self._core.backward(gradient, saved, result)
        return result

    def rows_backward(self, gradient: Any, saved: Array | None = None) -> tuple[Array, Array]:
        """Return a bag's distinct rows and their gradients."""
        row_bytes, value_bytes = self._core.rows_backward(
            self._gradient(gradient), saved, self.width
        )
        rows = row_bytes.view(np.int64)
        return rows, value_bytes.view(self.dtype).reshape(len(rows), *self.shape.row)

    def weights_backward(self, gradient: Any) -> Array:
        """Return the weights' gradient."""
        result = empty([0 if self.weights is None else len(self.weights)], self.dtype)
        self._core.weights_backward(self._gradient(gradient), result)
        return result

    def update(
        self,
        gradient: Any,
        saved: Array | None,
        table: Any,
        optimizer: str,
        lr: float,
        state: Sequence[Any],
        step: int,
        betas: Sequence[float],
        eps: float | None,
    ) -> None:
        """Update `table`, which is the bag's values, by their gradient."""
        kind = choose(_core.Optimizer, optimizer)
        if len(state) != state_count(optimizer):
            raise ValueError(
                f"{optimizer} keeps {state_count(optimizer)} arrays of state; got {len(state)}"
            )
        gradient = self._gradient(gradient)
        written: list[Array] = []
        for name, data in (("the table", table), *(("the state", array) for array in state)):
            others = (gradient, *self._inputs[1:], *written)
            written.append(writable(name, data, self.values.shape, self.dtype, others))
        squares, means = [*written[1:], None, None][:2]
        if eps is None:
            eps = 1e-10 if kind is _core.Optimizer.adagrad else 1e-8  # as in PyTorch
        beta1, beta2 = betas
        self._core.update(
            gradient,
            saved,
            kind,
            written[0].reshape(self.entries, self.width),
            lr,
            squares,
            means,
            step,
            beta1,
            beta2,
            eps,
        )


def state_count(optimizer: str) -> int:
    """Return how many arrays of the table's shape an optimiser keeps."""
    return list(_core.Optimizer).index(choose(_core.Optimizer, optimizer))

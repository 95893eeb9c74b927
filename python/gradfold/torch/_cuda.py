"""Reductions of CUDA tensors, which run on PyTorch's current stream.

PyTorch's own operations check the indices and sort the entries into slots, in order of segment.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from gradfold import _core
from gradfold._reduction import Reduction, Shape, kind_of_segments, reducer_named, saved_width

_MOST_ENTRIES = 2**31 - 1  # the kernels' lists are of 32 bits
_LEGACY_STREAM = 1  # CUDA's other name for stream 0, which the core takes for its own


@contextmanager
def _current_stream(tensor: Tensor) -> Iterator[tuple[str, int]]:
    """Yield the names of the tensor's device and of its stream, and keep PyTorch's own device."""
    with torch.cuda.device(tensor.device):
        stream = torch.cuda.current_stream().cuda_stream
        yield str(tensor.device), stream or _LEGACY_STREAM


def _capsule(tensor: Tensor | None, dtype: torch.dtype | None = None) -> object:
    return None if tensor is None else to_dlpack(tensor.detach().to(dtype=dtype).contiguous())


def _offsets_of(lengths: Tensor) -> Tensor:
    return torch.nn.functional.pad(lengths.cumsum(0), (1, 0))


class _InvalidError(Exception):
    """An argument is wrong in a way that the CPU's checks will name."""


def _require(condition: object) -> None:
    if not condition:
        raise _InvalidError


def _whole_numbers(given: Any, like: Tensor) -> Tensor:
    found = torch.as_tensor(given, device=like.device)
    is_whole = not (found.is_floating_point() or found.is_complex() or found.dtype == torch.bool)
    _require(found.ndim == 1 and (is_whole or not len(found)))
    return found if found.dtype == torch.int32 else found.long()


def _largest(numbers: Tensor, below: int) -> int:
    """Return the largest, or -1 for none, if all are from 0 up to `below`."""
    if not len(numbers):
        return -1
    low, high = torch.stack(torch.aminmax(numbers)).tolist()
    _require(low >= 0 and high < below)
    return int(high)


def _group(
    kind: str, given: Tensor, count: int | None, entries: int
) -> tuple[Tensor, Tensor | None]:
    """Return each segment's first slot and then `entries`, and each slot's entry if they differ."""
    if kind != "ids":
        _require(kind == "lengths" or len(given))
        offsets = given.long() if kind == "offsets" else _offsets_of(given)
        rises = ((offsets[1:] >= offsets[:-1]) & (offsets[1:] <= entries)).all()
        _require(rises & (offsets[0] == 0) & (offsets[-1] == entries))
        _require(count in (None, len(offsets) - 1))
        return offsets, None
    _require(len(given) == entries)
    largest = _largest(given, _MOST_ENTRIES if count is None else count)
    ids, positions = given, None
    if not (given[1:] >= given[:-1]).all():
        ids, positions = torch.sort(given, stable=True)
    starts = torch.arange(largest + 2 if count is None else count + 1, device=ids.device)
    return torch.searchsorted(ids.contiguous(), starts), positions


class CudaReduction:
    """As `CpuReduction`. Checking the indices waits for the stream, as does a bag's gradient."""

    def __init__(
        self,
        values: Tensor,
        reduce: str,
        offsets: Any,
        lengths: Any,
        ids: Any,
        num_segments: int | None,
        indices: Any,
        weights: Any,
        padding_idx: int | None,
        axis: list[int],
    ) -> None:
        self.values_shape = tuple(values.shape)
        self._shape = shape = Shape.split(values.shape, axis)
        self._reducer = reducer_named(reduce, weights is not None)
        lists = {"offsets": offsets, "lengths": lengths, "ids": ids}
        kind = kind_of_segments(shape, axis, lists, num_segments, (indices, weights))
        copies, rows = math.prod(shape.outer), math.prod(shape.reduced)
        self._values = values.detach().reshape(copies * rows, math.prod(shape.row)).contiguous()
        try:
            self.indices = None if indices is None else _whole_numbers(indices, values)
            self._entries = rows if self.indices is None else len(self.indices)
            if max(copies * self._entries, rows) > _MOST_ENTRIES:
                raise ValueError(
                    f"a reduction on a GPU takes up to {_MOST_ENTRIES} entries or rows"
                )
            if kind is None:
                self._offsets = torch.arange(2, device=values.device) * self._entries
                self._positions = None
            else:
                self._offsets, self._positions = _group(
                    kind, _whole_numbers(lists[kind], values), num_segments, self._entries
                )
            self._result_shape = shape.result(len(self._offsets) - 1 if kind else None)
            self._rows = self._rows_of_slots(rows, padding_idx)
            if weights is not None:
                weights = torch.as_tensor(weights, dtype=values.dtype, device=values.device)
                _require(weights.shape == (self._entries,))
        except _InvalidError:
            self._refuse(reduce, *lists.values(), num_segments, indices, weights, padding_idx, axis)
        if shape.outer:
            self._repeat(copies)
        if weights is not None and self._positions is not None:
            weights = weights[self._positions]
        self._slots = len(self._values) if self._rows is None else len(self._rows)
        with _current_stream(values) as (device, _):
            self._core = _core.ResidentReduction(
                device,
                self._reducer,
                _capsule(self._values),
                self._slots,
                # Copies, since the caller could change what has been checked.
                _capsule(self._offsets.clone()),
                _capsule(None if self._rows is None else self._rows.to(torch.int32, copy=True)),
                _capsule(weights),
                _capsule(self._positions, torch.int32),
            )

    def _refuse(self, *arguments: Any) -> NoReturn:
        """Raise the error that the CPU gives for the arguments after the values."""
        plain: list[Any] = [
            one.numpy(force=True) if isinstance(one, Tensor) else one for one in arguments
        ]
        Reduction(np.empty((*self._shape.outer, *self._shape.reduced, 0)), *plain)
        raise ValueError(f"a reduction on a GPU takes up to {_MOST_ENTRIES} segments")

    def _rows_of_slots(self, rows: int, padding_idx: int | None) -> Tensor | None:
        """Return the row that each slot reads, having dropped the slots of the padding."""
        if self.indices is None:
            _require(padding_idx is None)
            return self._positions
        _largest(self.indices, rows)
        found = self.indices if self._positions is None else self.indices[self._positions]
        if padding_idx is None:
            return found
        _require(-rows <= padding_idx < rows)
        is_kept = found != padding_idx % rows
        kept = is_kept.nonzero()[:, 0]
        self._offsets = _offsets_of(is_kept)[self._offsets]
        self._positions = kept if self._positions is None else self._positions[kept]
        return found[kept]

    def _repeat(self, copies: int) -> None:
        """Lay the segments out once for each index of the outer axes."""
        starts = torch.arange(copies, device=self._offsets.device)[:, None] * self._entries
        self._offsets = torch.nn.functional.pad((starts + self._offsets[1:]).ravel(), (1, 0))
        if self._positions is not None:
            self._rows = self._positions = (starts + self._positions).ravel()

    def new_like_values(self) -> Tensor:
        return self._values.new_empty(self.values_shape)

    def _reduce(self, saved: Tensor | None) -> Tensor:
        result = self._values.new_empty(self._result_shape)
        tiles = math.ceil(self._slots / _core.tile_slots)
        states = self._values.new_empty(tiles if tiles > 1 else 0, 2, self._values.shape[1], 2)
        with _current_stream(result) as (_, stream):
            self._core.forward(stream, _capsule(result), _capsule(saved), _capsule(states))
        return result

    def forward(self) -> Tensor:
        return self._reduce(None)

    def forward_and_save(self) -> tuple[Tensor, Tensor]:
        width = saved_width(self._reducer, self._values.shape[1])
        saved = self._values.new_empty(len(self._offsets) - 1, width)
        return self._reduce(saved), saved

    def _gradient(self, gradient: Tensor) -> object:
        if gradient.shape != self._result_shape or gradient.device != self._values.device:
            raise ValueError(
                f"the gradient must have the shape {self._result_shape} on {self._values.device}; "
                f"got {tuple(gradient.shape)} on {gradient.device}"
            )
        return _capsule(gradient, self._values.dtype)

    def _spread(self, gradient: Tensor, saved: Tensor, out: Tensor) -> Tensor:
        by_slot = self.indices is not None
        with _current_stream(out) as (_, stream):
            given = self._gradient(gradient)
            self._core.spread(stream, given, _capsule(saved), _capsule(out), by_slot)
        return out

    def spread(self, gradient: Tensor, saved: Tensor) -> Tensor:
        return self._spread(gradient, saved, self.new_like_values())

    def row_gradients(self, gradient: Tensor, saved: Tensor) -> tuple[Tensor, Tensor]:
        assert self._rows is not None
        by_slot = self._spread(gradient, saved, gradient.new_empty(self._slots, *self._shape.row))
        rows, ids = torch.unique(self._rows, return_inverse=True)
        by_row = CudaReduction(by_slot, "sum", None, None, ids, len(rows), None, None, None, [0])
        return rows.long(), by_row.forward()

    def weights_gradient(self, gradient: Tensor) -> Tensor:
        by_slot = self._values.new_empty(self._slots)
        with _current_stream(by_slot) as (_, stream):
            self._core.weigh(stream, self._gradient(gradient), _capsule(by_slot))
        if self._positions is None:
            return by_slot
        return by_slot.new_zeros(self._entries).index_copy_(0, self._positions, by_slot)

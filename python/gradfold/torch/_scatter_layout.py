"""The many-dimensional indices of `gradfold.torch.scatter`, as segments of a matrix's rows."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from gradfold.torch._graphs import check_range
from gradfold.torch._ops import operator


@operator(
    "(Tensor index, SymInt[] shape, int dim, SymInt count) -> Tensor",
    lambda index, shape, *_: index.new_empty(math.prod(shape), dtype=torch.int64),
)
def flat_ids(index: Tensor, shape: Sequence[int], dim: int, count: int) -> Tensor:
    """Check `index`, and return each place's place in a result that has `count` along `dim`."""
    check_range("index", index, count)
    outer, inner = math.prod(shape[:dim]), math.prod(shape[dim + 1 :])
    starts = torch.arange(outer, device=index.device)[:, None, None] * count
    along = starts + index.expand(shape).reshape(outer, shape[dim], inner)
    return (along * inner + torch.arange(inner, device=index.device)).reshape(-1)


@operator(
    "(Tensor indptr, SymInt length) -> Tensor",
    lambda indptr, length: indptr.new_empty(*indptr.shape[:-1], length, dtype=torch.int64),
)
def index_of_indptr(indptr: Tensor, length: int) -> Tensor:
    """Check `indptr`, and return each entry's segment: one past the last if it is in none."""
    check_range("indptr", indptr, length + 1)
    for place in (indptr.diff() < 0).nonzero()[:1].tolist():
        after = [*place[:-1], place[-1] + 1]
        raise ValueError(
            f"indptr{after} is {indptr[tuple(after)]}, but may not be below the "
            f"{indptr[tuple(place)]} before it"
        )
    entries = torch.arange(length, device=indptr.device).expand(*indptr.shape[:-1], length)
    passed = torch.searchsorted(indptr.long().contiguous(), entries.contiguous(), right=True)
    return (passed - 1).remainder(max(indptr.shape[-1], 1))


def check_integers(name: str, index: Tensor, src: Tensor) -> None:
    """Raise an error unless `index` could index `src`."""
    if index.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"{name} must be int64 or int32; got {index.dtype}")
    if not 1 <= index.ndim <= src.ndim or index.device != src.device:
        raise ValueError(
            f"{name} of the shape {tuple(index.shape)} on {index.device} does not fit src of "
            f"{tuple(src.shape)} on {src.device}"
        )


class Layout:
    """Where an index sends the entries of a tensor along one axis.

    The last axes, along which the index does not vary, are a row. The others count the rows.

    Args:
        shape: That of the entries.
        index: Of one dimension, which runs along `dim`, or else lined up with the first axes.
        dim: From 0.
        count: The result's length along `dim`; otherwise the largest index is the last.
    """

    def __init__(self, shape: Sequence[int], index: Tensor, dim: int, count: int | None) -> None:
        given = tuple(index.shape)
        if index.ndim == 1:
            index = index[(None,) * dim]
        index = index[(..., *[None] * (dim + 1 - index.ndim))]
        if any(own != 1 and own != size for own, size in zip(index.shape, shape, strict=False)):
            raise ValueError(
                f"index of the shape {given} does not broadcast to {tuple(shape)} along dim {dim}"
            )
        while index.ndim > dim + 1 and (
            index.shape[-1] == 1 or (index.stride(-1) == 0 and index.shape[-1] > 0)
        ):
            index = index[..., 0]
        if count is None:
            count = max(int(index.max()) + 1, 0) if index.numel() else 0
        if count < 0:
            raise ValueError(f"dim_size is {count}, but may not be negative")
        lead = list(shape[: index.ndim])
        self.shape, self.dim, self.length = tuple(shape), dim, shape[dim]
        self.result_shape = (*shape[:dim], count, *shape[dim + 1 :])
        self.inner = math.prod(lead[dim + 1 :])
        self.entries, self.width = math.prod(lead), math.prod(shape[index.ndim :])
        self.segments = math.prod(lead[:dim]) * count * self.inner
        # The kernels check ids themselves, so a plain list of them is not checked here.
        self.is_checked = index.ndim > 1
        self.ids: Tensor = (
            flat_ids(index, lead, dim, count) if self.is_checked else index.expand(lead)
        )

    def checked_ids(self) -> Tensor:
        """Return the ids as int64, for PyTorch's own operations."""
        if self.is_checked:
            return self.ids
        ids: Tensor = flat_ids(self.ids, [self.entries], 0, self.segments)
        return ids

    def rows(self, entries: Tensor) -> Tensor:
        """Return (entries, width)."""
        return entries.reshape(self.entries, self.width)

    def along_dim(self, positions: Tensor) -> Tensor:
        """Turn numbers of rows, or -1 for none, into places along `dim`, or its length for none."""
        places = (
            positions // max(self.inner, 1) % max(self.length, 1) if self.is_checked else positions
        )
        return places.masked_fill(positions < 0, self.length).reshape(self.result_shape)

"""Reductions composed of PyTorch's own operations, so that its every transform applies to them.

The kernels still check the arguments and give the result's bits. What is composed here gives the
derivatives, of any order and in either mode.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gradfold._reduction import Shape
from gradfold.torch import _ops
from gradfold.torch._eager import TableGradient


def reduce(arguments: Sequence[Any], table_gradient: TableGradient) -> tuple[Tensor, Tensor]:
    """Run a reduction, given by the arguments of a `Reduction`. Return what the operator does."""
    values, reducer, offsets, lengths, ids, count, indices, weights, padding_idx, axis = arguments
    offsets, lengths, ids, indices = (
        None if given is None else torch.as_tensor(given, device=values.device)
        for given in (offsets, lengths, ids, indices)
    )
    if weights is not None:
        weights = torch.as_tensor(weights, dtype=values.dtype, device=values.device)
    fixed_weights = None if weights is None else weights.detach()
    layout = (offsets, lengths, ids, count, indices, fixed_weights, padding_idx, axis)
    result, saved = _ops.segment_reduce(values.detach(), reducer, *layout)

    shape = Shape.split(values.shape, axis)
    copies, width = math.prod(shape.outer), math.prod(shape.row)
    is_whole = offsets is None and lengths is None and ids is None
    segments = 1 if is_whole else result.shape[len(shape.outer)]
    if indices is None:
        entries = values.reshape(copies, math.prod(shape.reduced), width)
    else:
        entries = _rows_of(values, indices, padding_idx, table_gradient)[None]
    owners = _segment_of_each(entries, offsets, lengths, ids)
    if indices is not None and padding_idx is not None:
        skipped = indices == (padding_idx + len(values) if padding_idx < 0 else padding_idx)
        owners = owners.masked_fill(skipped, segments)
        entries = entries.masked_fill(skipped[:, None], 0)
    if weights is not None:
        entries = entries * weights[:, None]

    known = torch.nn.functional.pad(result.reshape(copies, segments, width), (0, 0, 0, 1))
    varying = _up_to_a_constant(reducer, entries, owners, known)[:, :-1].reshape(result.shape)
    return torch.where(varying.isfinite(), result + (varying - varying.detach()), varying), saved


def _rows_of(
    table: Tensor, indices: Tensor, padding_idx: int | None, gradient: TableGradient
) -> Tensor:
    """Return (indices, width). A sparse gradient cannot pass through a change of shape."""
    is_matrix = table.ndim == 2
    return torch.nn.functional.embedding(
        indices.long(),
        table if is_matrix else table.reshape(len(table), math.prod(table.shape[1:])),
        padding_idx,
        scale_grad_by_freq=gradient.by_frequency,
        sparse=gradient.sparse and is_matrix,
    )


def _segment_of_each(
    entries: Tensor, offsets: Tensor | None, lengths: Tensor | None, ids: Tensor | None
) -> Tensor:
    if ids is not None:
        return ids.long()
    places = torch.arange(entries.shape[1], device=entries.device)
    ends = offsets[1:] if offsets is not None else None if lengths is None else lengths.cumsum(0)
    if ends is None:
        return torch.zeros_like(places)
    return torch.searchsorted(ends.long().contiguous(), places, right=True)


def _up_to_a_constant(reducer: str, entries: Tensor, owners: Tensor, known: Tensor) -> Tensor:
    """Return what has the derivatives of the result.

    Args:
        reducer: Its name. Weights are in the entries already.
        entries: (copies, entries, width).
        owners: Each entry's segment. The last segment takes the entries that are skipped.
        known: The result's values, as (copies, segments, width).
    """
    of_each_value = owners[:, None].expand(entries.shape)

    def total(terms: Tensor) -> Tensor:
        return known.new_zeros(known.shape).scatter_add(1, of_each_value, terms)

    if reducer == "mean":
        return total(entries) / total(torch.ones_like(entries)).clamp(min=1)
    if reducer in ("max", "min"):
        count = entries.shape[1]
        places = torch.arange(count, device=entries.device)[:, None]
        holds = (entries == known.index_select(1, owners)) | entries.isnan()
        first = places.new_full(known.shape, count).scatter_reduce(
            1, of_each_value, torch.where(holds, places, count), "amin"
        )
        return total(torch.where(places == first.index_select(1, owners), entries, 0))
    if reducer in ("logsumexp", "logmeanexp"):
        shift = torch.where(known.isfinite(), known, 0).index_select(1, owners)
        sums = total((entries - shift).exp())
        return torch.where(sums == 0, 1, sums).log()
    return total(entries)

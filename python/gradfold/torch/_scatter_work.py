"""What the functions of `gradfold.torch.scatter` do, in Python that TorchScript need not read."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from gradfold.torch import _autograd, _graph_ops
from gradfold.torch._eager import TableGradient, is_transformed
from gradfold.torch._graphs import in_full_precision
from gradfold.torch._ops import library
from gradfold.torch._scatter_layout import Layout, check_integers, index_of_indptr

_REDUCERS = ("sum", "add", "mean", "mul", "min", "max")
_NEGLIGIBLE_EPS = 1e-12
_Function = TypeVar("_Function", bound=Callable[..., Any])


def _scriptable(schema: str) -> Callable[[_Function], _Function]:
    """Also register a function as the operator of its name, for TorchScript to call."""

    def register(function: _Function) -> _Function:
        name = f"gradfold::{function.__name__}"
        torch.library.define(name, schema, lib=library)
        torch.library.impl(name, "CompositeImplicitAutograd", function, lib=library)
        return function

    return register


def _widened(src: Tensor) -> Tensor:
    return src.float() if src.is_floating_point() and src.itemsize < 4 else src


def _check_out(out: Tensor | None, shape: Sequence[int], src: Tensor) -> None:
    if out is not None and (
        out.shape != shape or out.dtype != src.dtype or out.device != src.device
    ):
        raise ValueError(
            f"out must be {src.dtype} of the shape {tuple(shape)} on {src.device}; got "
            f"{out.dtype} of {tuple(out.shape)} on {out.device}"
        )


def _layout(src: Tensor, index: Tensor, dim: int, out: Tensor | None, count: int | None) -> Layout:
    check_integers("index", index, src)
    if not -src.ndim <= dim < src.ndim:
        raise ValueError(f"dim {dim} is out of range for the shape {tuple(src.shape)}")
    if out is not None and out.ndim == src.ndim:
        count = out.shape[dim]
    layout = Layout(src.shape, index, dim % src.ndim, count)
    _check_out(out, layout.result_shape, src)
    return layout


def _check_reducer(reduce: str) -> None:
    if reduce not in _REDUCERS:
        raise ValueError(f"unknown reduce {reduce!r}; the choices are {', '.join(_REDUCERS)}")


def _by_kernels(rows: Tensor, reduce: str, finds: bool, *segments: Any) -> tuple[Tensor, Tensor]:
    """Reduce by offsets, lengths, ids and their count. With `finds`, also give each one's row."""
    arguments = [rows, reduce, *segments, None, None, None, [0]]
    result, saved = _autograd.reduce(arguments, TableGradient(), finds)
    if finds and saved.dtype == torch.int32 and rows.shape[0] >= 2**31:
        return result, (saved.long() + 1) % 2**32 - 1
    return result, saved.long() if finds else saved


def _by_pytorch(rows: Tensor, layout: Layout, reduce: str) -> tuple[Tensor, Tensor]:
    """Reduce whole numbers, which floats would round, or multiply."""
    ids = layout.checked_ids()[:, None].expand(rows.shape)
    shape = (layout.segments, layout.width)
    if reduce == "mul":
        return rows.new_ones(shape).scatter_reduce(0, ids, rows, "prod"), ids
    if reduce == "sum":
        return rows.new_zeros(shape).scatter_add(0, ids, rows), ids
    result = rows.new_zeros(shape).scatter_reduce(0, ids, rows, f"a{reduce}", include_self=False)
    places = torch.arange(layout.entries, device=rows.device)[:, None]
    holders = torch.where(rows == result.gather(0, ids), places, layout.entries)
    first = ids.new_full(shape, -1).scatter_reduce(0, ids, holders, "amin", include_self=False)
    return result, first


def _reduce(src: Tensor, layout: Layout, reduce: str, finds: bool = False) -> tuple[Tensor, Tensor]:
    """Return the result, in full precision, and with `finds` each value's place along the axis."""
    rows = _widened(layout.rows(src))
    if src.is_floating_point() and reduce != "mul":
        result, places = _by_kernels(rows, reduce, finds, None, None, layout.ids, layout.segments)
    else:
        result, places = _by_pytorch(rows, layout, reduce)
    return result.reshape(layout.result_shape), layout.along_dim(places) if finds else places


def _counts(layout: Layout) -> Tensor:
    """Return how many entries each place of the result has."""
    ids = layout.checked_ids()
    counts = ids.new_zeros(layout.segments).scatter_add(0, ids, torch.ones_like(ids))
    return counts[:, None].expand(layout.segments, layout.width).reshape(layout.result_shape)


def _spread(result: Tensor, layout: Layout) -> Tensor:
    """Give each entry its place's value in the result."""
    rows = result.reshape(layout.segments, layout.width)
    if result.is_floating_point() and result.is_cpu:
        return in_full_precision(lambda x: _graph_ops.gather(x, layout.ids), rows).reshape(
            layout.shape
        )
    return rows.index_select(0, layout.checked_ids()).reshape(layout.shape)


def _into(out: Tensor | None, result: Tensor, src: Tensor) -> Tensor:
    return result.to(src.dtype) if out is None else out.copy_(result)


@_scriptable(
    "(Tensor src, Tensor index, int dim, Tensor(a!)? out, int? dim_size, str reduce, bool finds, "
    "str rounding) -> (Tensor, Tensor)"
)
def reduce_by_index(
    src: Tensor,
    index: Tensor,
    dim: int,
    out: Tensor | None,
    dim_size: int | None,
    reduce: str,
    finds: bool,
    rounding: str,
) -> tuple[Tensor, Tensor]:
    """Return the result and, with `finds`, the arguments. `rounding` is that of a whole mean."""
    _check_reducer(reduce)
    layout = _layout(src, index, dim, out, dim_size)
    reduce = "sum" if reduce == "add" else reduce
    if reduce == "mean" and not (out is None and src.is_floating_point()):
        # Whole numbers add up in 64 bits, since their mean fits where their sum may not.
        is_whole = not (src.is_floating_point() or src.is_complex())
        sums, places = _reduce(src.long() if is_whole else src, layout, "sum")
        mode = rounding if is_whole else None
        total = sums if out is None else sums + out
        return _into(out, total.div(_counts(layout).clamp(min=1), rounding_mode=mode), src), places
    result, places = _reduce(
        src, layout, reduce, finds or (out is not None and reduce in ("min", "max"))
    )
    if out is None:
        return result.to(src.dtype), places
    if reduce in ("sum", "mul"):
        return out.add_(result) if reduce == "sum" else out.mul_(result), places
    beats = result < out if reduce == "min" else result > out
    wins = (beats | result.isnan()) & (places < layout.length)
    return out.copy_(torch.where(wins, result, out)), places.masked_fill(~wins, layout.length)


def _csr_count(indptr: Tensor, src: Tensor) -> int:
    check_integers("indptr", indptr, src)
    return max(indptr.shape[-1] - 1, 0)


def _are_plain_offsets(indptr: Tensor, src: Tensor) -> bool:
    """Tell whether `indptr` is one list that covers `src`, which the kernels can take as it is."""
    if indptr.ndim > 1 or torch.compiler.is_compiling() or is_transformed(src) or src.is_meta:
        return False
    return len(indptr) > 0 and bool(indptr[0] == 0) and bool(indptr[-1] == len(src))


@_scriptable(
    "(Tensor src, Tensor indptr, Tensor(a!)? out, str reduce, bool finds) -> (Tensor, Tensor)"
)
def reduce_by_indptr(
    src: Tensor, indptr: Tensor, out: Tensor | None, reduce: str, finds: bool
) -> tuple[Tensor, Tensor]:
    """Return the result and, with `finds`, the arguments."""
    _check_reducer(reduce)
    count, dim = _csr_count(indptr, src), indptr.ndim - 1
    shape = torch.Size([*src.shape[:dim], count, *src.shape[dim + 1 :]])
    _check_out(out, shape, src)
    if src.is_floating_point() and reduce != "mul" and _are_plain_offsets(indptr, src):
        name = "sum" if reduce == "add" else reduce
        result, places = _by_kernels(_widened(src), name, finds, indptr, None, None, None)
        if finds:
            places = places.masked_fill(places < 0, len(src)).reshape(shape)
        return _into(out, result, src), places
    index = index_of_indptr(indptr, src.shape[dim])
    result, places = reduce_by_index(src, index, dim, None, count + 1, reduce, finds, "trunc")
    result = result.narrow(dim, 0, count).contiguous()
    return _into(out, result, src), places.narrow(dim, 0, count).contiguous() if finds else places


@_scriptable("(Tensor src, Tensor index, Tensor(a!)? out) -> Tensor")
def gather_by_index(src: Tensor, index: Tensor, out: Tensor | None) -> Tensor:
    """Pick along the last axis of `index`."""
    check_integers("index", index, src)
    dim = index.ndim - 1
    shape = torch.Size([*src.shape[:dim], index.shape[dim], *src.shape[dim + 1 :]])
    _check_out(out, shape, src)
    return _into(out, _spread(src, Layout(shape, index, dim, src.shape[dim])), src)


@_scriptable("(Tensor src, Tensor indptr, Tensor(a!)? out) -> Tensor")
def gather_by_indptr(src: Tensor, indptr: Tensor, out: Tensor | None) -> Tensor:
    """Repeat each segment's value. Entries of no segment keep what `out` held, or are 0."""
    count, dim = _csr_count(indptr, src), indptr.ndim - 1
    if src.shape[dim] != count:
        raise ValueError(
            f"indptr of the shape {tuple(indptr.shape)} has {count} segments, but src of "
            f"{tuple(src.shape)} has {src.shape[dim]} along dim {dim}"
        )
    if out is not None and out.ndim == src.ndim:
        length = out.shape[dim]
    else:
        length = max(int(indptr.max()), 0) if indptr.numel() else 0
    index = index_of_indptr(indptr, length)
    padded = torch.nn.functional.pad(src, [0, 0] * (src.ndim - 1 - dim) + [0, 1])
    result = gather_by_index(padded, index, None)
    _check_out(out, result.shape, src)
    if out is None:
        return result
    return out.copy_(
        torch.where((index < count)[(..., *[None] * (src.ndim - 1 - dim))], result, out)
    )


def _floating_layout(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, count: int | None
) -> Layout:
    if not src.is_floating_point():
        raise ValueError(f"src must be floating point; got {src.dtype}")
    return _layout(src, index, dim, out, count)


def _log_of_sums(src: Tensor, layout: Layout, eps: float) -> Tensor:
    """Return the logsumexp, with `eps` added to each sum that is relative to its largest term."""
    result = _reduce(src, layout, "logsumexp")[0]
    if eps <= _NEGLIGIBLE_EPS:
        return result
    with_eps = torch.logaddexp(result, _reduce(src, layout, "max")[0] + math.log(eps))
    return torch.where(result == -math.inf, result, with_eps)


@_scriptable("(Tensor src, Tensor index, int dim, int? dim_size, bool logs, float eps) -> Tensor")
def softmax_by_index(
    src: Tensor, index: Tensor, dim: int, dim_size: int | None, logs: bool, eps: float
) -> Tensor:
    """Return the softmax within each segment, or its logarithm."""
    layout = _floating_layout(src, index, dim, None, dim_size)
    if eps > _NEGLIGIBLE_EPS:
        return (src - _spread(_log_of_sums(src, layout, eps), layout)).to(src.dtype)
    segments = layout.segments, layout.ids, None, None
    result = in_full_precision(lambda x: _graph_ops.softmax(x, logs, *segments), layout.rows(src))
    return result.reshape(src.shape)


@_scriptable(
    "(Tensor src, Tensor index, int dim, Tensor(a!)? out, int? dim_size, float eps) -> Tensor"
)
def logsumexp_by_index(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, eps: float
) -> Tensor:
    """Return each segment's logsumexp, of which what `out` held is one more term."""
    result = _log_of_sums(src, _floating_layout(src, index, dim, out, dim_size), eps)
    is_empty = result == -math.inf
    result = result.masked_fill(is_empty, 0)
    if out is not None:
        held = out.clone()
        result = torch.where(is_empty, held, torch.logaddexp(held, result))
    return _into(out, result, src)


@_scriptable(
    "(Tensor src, Tensor index, int dim, Tensor(a!)? out, int? dim_size, bool unbiased) -> Tensor"
)
def std_by_index(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, unbiased: bool
) -> Tensor:
    """Return each segment's deviation. What `out` held adds to the sum of squares."""
    if src.is_complex():
        raise TypeError(f"src must hold real numbers; got {src.dtype}")
    values = src if src.is_floating_point() else src.to(torch.get_default_dtype())
    layout = _layout(values, index, dim, out, dim_size)
    wide = _widened(values)
    squares = _reduce(
        (wide - _spread(_reduce(wide, layout, "mean")[0], layout)).square(), layout, "sum"
    )[0]
    variance = (squares if out is None else squares + out) / (
        _counts(layout) - int(unbiased)
    ).clamp(min=1)
    # The root has no derivative at 0, where the gradient is taken to be 0.
    is_flat = variance == 0
    return _into(out, variance.masked_fill(is_flat, 1).sqrt().masked_fill(is_flat, 0), values)

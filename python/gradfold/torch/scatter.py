"""The functions of pytorch_scatter, with its signatures, so that only the import changes.

All are differentiable, and work under `torch.compile` and TorchScript. `src` may be float16,
bfloat16, float32, float64, int32 or int64. Half precision is computed in float32 and rounded once.

The three families differ in how they name each entry's segment:

- `scatter_*` take `index`, of one dimension along `dim`, or lined up with the first axes of `src`
  and broadcast to it. The result has `dim_size` along `dim`: unless given, that of `out`, or the
  largest index plus one.
- `*_coo` take the same, along the last axis of `index`.
- `*_csr` take `indptr`: where each segment starts along its last axis, and where the last ends.

A bad index or shape raises a `ValueError` that shows it, before anything is written to `out`.
"""

# Operators have no static types, and TorchScript cannot read a cast.
# mypy: disable-error-code="no-any-return, attr-defined"

import torch
from torch import Tensor

from gradfold.torch import _scatter_work

__all__ = [
    "gather_coo",
    "gather_csr",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_logsumexp",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_std",
    "scatter_sum",
    "segment_add_coo",
    "segment_add_csr",
    "segment_coo",
    "segment_csr",
    "segment_max_coo",
    "segment_max_csr",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_mul_coo",
    "segment_mul_csr",
    "segment_sum_coo",
    "segment_sum_csr",
]


def _by_index(
    src: Tensor,
    index: Tensor,
    dim: int,
    out: Tensor | None,
    dim_size: int | None,
    reduce: str,
    finds: bool = False,
    rounding: str = "floor",
) -> tuple[Tensor, Tensor]:
    if torch.jit.is_scripting():
        return torch.ops.gradfold.reduce_by_index(
            src, index, dim, out, dim_size, reduce, finds, rounding
        )
    return _scatter_work.reduce_by_index(src, index, dim, out, dim_size, reduce, finds, rounding)


def _by_indptr(
    src: Tensor, indptr: Tensor, out: Tensor | None, reduce: str, finds: bool = False
) -> tuple[Tensor, Tensor]:
    if torch.jit.is_scripting():
        return torch.ops.gradfold.reduce_by_indptr(src, indptr, out, reduce, finds)
    return _scatter_work.reduce_by_indptr(src, indptr, out, reduce, finds)


def _softmax(
    src: Tensor, index: Tensor, dim: int, dim_size: int | None, logs: bool, eps: float
) -> Tensor:
    if torch.jit.is_scripting():
        return torch.ops.gradfold.softmax_by_index(src, index, dim, dim_size, logs, eps)
    return _scatter_work.softmax_by_index(src, index, dim, dim_size, logs, eps)


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduce by "sum", "add", "mean", "mul", "min" or "max", as the function of that name does."""
    return _by_index(src, index, dim, out, dim_size, reduce)[0]


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Return each segment's sum, or add it to `out`."""
    return _by_index(src, index, dim, out, dim_size, "sum")[0]


def scatter_add(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Another name for `scatter_sum`."""
    return _by_index(src, index, dim, out, dim_size, "add")[0]


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Return each segment's mean, or 0 if it is empty. What `out` held adds to the sum.

    The mean of whole numbers is rounded down.
    """
    return _by_index(src, index, dim, out, dim_size, "mean")[0]


def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """Return each segment's product, or multiply `out` by it."""
    return _by_index(src, index, dim, out, dim_size, "mul")[0]


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Return each segment's least value and its first place along `dim`. NaN wins.

    An empty segment gives 0 and the length of that axis. So does one that does not beat what `out`
    held, but for that value, which stays.
    """
    return _by_index(src, index, dim, out, dim_size, "min", True)


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """As `scatter_min`, for the greatest value."""
    return _by_index(src, index, dim, out, dim_size, "max", True)


def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """As `scatter`, along the last axis of `index`. The mean of whole numbers rounds towards 0."""
    return _by_index(src, index, index.dim() - 1, out, dim_size, reduce, False, "trunc")[0]


def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """As `scatter_sum`, along the last axis of `index`."""
    return segment_coo(src, index, out, dim_size, "sum")


def segment_add_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """As `scatter_add`, along the last axis of `index`."""
    return segment_coo(src, index, out, dim_size, "add")


def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """As `segment_coo` with "mean"."""
    return segment_coo(src, index, out, dim_size, "mean")


def segment_mul_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """As `scatter_mul`, along the last axis of `index`."""
    return segment_coo(src, index, out, dim_size, "mul")


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """As `scatter_min`, along the last axis of `index`."""
    return _by_index(src, index, index.dim() - 1, out, dim_size, "min", True)


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """As `scatter_max`, along the last axis of `index`."""
    return _by_index(src, index, index.dim() - 1, out, dim_size, "max", True)


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """As `segment_coo`, for the runs between the places in `indptr`. It overwrites `out`."""
    return _by_indptr(src, indptr, out, reduce)[0]


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """As `segment_csr` with "sum"."""
    return _by_indptr(src, indptr, out, "sum")[0]


def segment_add_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """As `segment_csr` with "add"."""
    return _by_indptr(src, indptr, out, "add")[0]


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """As `segment_csr` with "mean"."""
    return _by_indptr(src, indptr, out, "mean")[0]


def segment_mul_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """As `segment_csr` with "mul"."""
    return _by_indptr(src, indptr, out, "mul")[0]


def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """As `segment_csr` with "min", and the places that `scatter_min` describes."""
    return _by_indptr(src, indptr, out, "min", True)


def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """As `segment_csr` with "max", and the places that `scatter_min` describes."""
    return _by_indptr(src, indptr, out, "max", True)


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """Give each entry its segment's value in `src`, along the last axis of `index`."""
    if torch.jit.is_scripting():
        return torch.ops.gradfold.gather_by_index(src, index, out)
    return _scatter_work.gather_by_index(src, index, out)


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Repeat each segment's value in `src` over its run. Entries in no run are left alone."""
    if torch.jit.is_scripting():
        return torch.ops.gradfold.gather_by_indptr(src, indptr, out)
    return _scatter_work.gather_by_indptr(src, indptr, out)


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """Return the softmax within each segment, in the shape of `src`, which is floating point."""
    return _softmax(src, index, dim, dim_size, False, 0.0)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """Return the logarithm of `scatter_softmax`. An `eps` above 1e-12 adds to each denominator."""
    return _softmax(src, index, dim, dim_size, True, eps)


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """Return each segment's logsumexp, or 0 if it is empty. What `out` held is one more term."""
    if torch.jit.is_scripting():
        return torch.ops.gradfold.logsumexp_by_index(src, index, dim, out, dim_size, eps)
    return _scatter_work.logsumexp_by_index(src, index, dim, out, dim_size, eps)


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """Return each segment's standard deviation. Where that is 0, so is its gradient."""
    if torch.jit.is_scripting():
        return torch.ops.gradfold.std_by_index(src, index, dim, out, dim_size, unbiased)
    return _scatter_work.std_by_index(src, index, dim, out, dim_size, unbiased)

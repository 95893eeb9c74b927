"""Segment reductions, bags, convolutions and the gradient histogram, for NumPy and DLPack arrays.

Contiguous arrays are not copied, and results are NumPy arrays. No result depends on `threads`,
which is every usable core unless it is given.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gradfold import _arrays, _core, _reduction
from gradfold._conv import conv2d, conv2d_backward, conv_transpose2d, conv_transpose2d_backward

__all__ = [
    "conv2d",
    "conv2d_backward",
    "conv_transpose2d",
    "conv_transpose2d_backward",
    "gradient_histogram",
    "segment_reduce",
    "segment_reduce_backward",
    "sparse_update",
]


def segment_reduce(
    values: Any,
    reduce: str,
    *,
    offsets: Any = None,
    lengths: Any = None,
    ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    padding_idx: int | None = None,
    axis: _reduction.Axis = 0,
    out: Any = None,
    return_arg: bool = False,
    threads: int | None = None,
    device: str | None = None,
    device_memory: str | int | None = None,
) -> Any:
    """Reduce each segment of rows to one row.

    Args:
        values: float32 or float64, (rows, ...).
        reduce: "sum", "mean", "max", "min", "logsumexp" or "logmeanexp". An empty segment gives
            0, or -inf for the last two.
        offsets: Where each segment starts, from 0, and then the number of entries.
        lengths: Or the length of each segment.
        ids: Or each entry's segment, in any order. With none of the three, `axis` is reduced
            away, as in NumPy.
        num_segments: With `ids`, the number of segments; otherwise the largest id is the last.
        indices: Makes an embedding bag: entry i is `values[indices[i]]`.
        weights: For "sum", a factor for each entry.
        padding_idx: Entries with this index are skipped.
        axis: The axis that the segments run along. With no segments, also several consecutive
            axes, or None for all.
        out: An array to write the result to.
        return_arg: For "max" and "min", also return the first entry that holds each result, or
            -1 for an empty segment.
        threads: The number of threads.
        device: "sycl" or "cuda" to stream the arrays through that device.
        device_memory: The most to hold there, such as "2G".

    Returns:
        (segments, ...), or a pair of such arrays with `return_arg`.

    Raises:
        ValueError: If a shape is wrong or an index is out of range, before anything is written.
        TypeError: If an array has the wrong type.
    """
    layout = (offsets, lengths, ids, num_segments, indices, weights, padding_idx, axis)
    reduction = _reduction.Reduction(values, reduce, *layout, threads, device, device_memory)
    return reduction.forward_with_argument(out) if return_arg else reduction.forward(out)


def segment_reduce_backward(
    gradient: Any,
    values: Any,
    reduce: str,
    *,
    offsets: Any = None,
    lengths: Any = None,
    ids: Any = None,
    num_segments: int | None = None,
    indices: Any = None,
    weights: Any = None,
    padding_idx: int | None = None,
    axis: _reduction.Axis = 0,
    out: Any = None,
    threads: int | None = None,
    device: str | None = None,
    device_memory: str | int | None = None,
) -> Any:
    """Given the gradient of `segment_reduce`'s result, and its arguments, return theirs.

    The values' gradient has their shape, and goes to `out` if that is given. With `indices` it is
    a pair instead: the distinct rows in ascending order, and the gradient of each. With `weights`
    the result is (the values' gradient, the weights' gradient).

    The other arguments and the errors are as in `segment_reduce`.
    """
    if indices is not None and out is not None:
        raise ValueError("with indices the gradient is (rows, values), so it cannot go to out")
    layout = (offsets, lengths, ids, num_segments, indices, weights, padding_idx, axis)
    reduction = _reduction.Reduction(values, reduce, *layout, threads, device, device_memory)
    of_values = (
        reduction.backward(gradient, None, out)
        if indices is None
        else reduction.rows_backward(gradient)
    )
    return of_values if weights is None else (of_values, reduction.weights_backward(gradient))


def sparse_update(
    table: Any,
    rows: Any,
    gradients: Any,
    optimizer: str = "sgd",
    *,
    lr: float,
    state: Sequence[Any] = (),
    step: int = 1,
    betas: tuple[float, float] = (0.9, 0.999),
    eps: float | None = None,
    threads: int | None = None,
) -> None:
    """Take one optimiser step on some rows of `table`, in place. Other rows are not touched.

    Args:
        table: float32 or float64, (rows, ...).
        rows: The rows to update. One that is listed twice is updated once, by the sum.
        gradients: A gradient for each of `rows`.
        optimizer: "sgd", "adagrad" or "adam", which is PyTorch's lazy `SparseAdam`.
        lr: The learning rate.
        state: Arrays of the table's shape that start at zero: (squares,) for Adagrad, and
            (squares, means) for Adam.
        step: Adam's count of steps, from 1.
        betas: Adam's decay rates.
        eps: Added to the root of the squares; 1e-10 for Adagrad and 1e-8 for Adam unless given.
        threads: The number of threads.

    Raises:
        ValueError: If a shape is wrong or an index is out of range, before anything is written.
        TypeError: If an array has the wrong type.
    """
    rows = _arrays.integers("rows", rows)
    bag = _reduction.Reduction(
        table, "sum", np.arange(len(rows) + 1), indices=rows, threads=threads
    )
    bag.update(gradients, None, table, optimizer, lr, state, step, betas, eps)


def gradient_histogram(
    bins: Any,
    gradients: Any,
    hessians: Any = None,
    *,
    num_bins: int = 256,
    rows: Any = None,
    threads: int | None = None,
) -> tuple[_arrays.Array, _arrays.Array, _arrays.Array]:
    """Sum gradients and hessians by feature and bin, as a tree's growth does.

    Args:
        bins: uint8, (rows, features), each below `num_bins`.
        gradients: One for each row, read as float32.
        hessians: Likewise, and not negative; each is 1 unless given.
        num_bins: The number of bins, up to 256.
        rows: The rows to sum, distinct and ascending; all unless given.
        threads: The number of threads.

    Returns:
        The gradients' sums, the hessians' sums and the row counts, each (features, num_bins).

    Raises:
        ValueError: If a shape is wrong or an index is out of range, before anything is written.
        TypeError: If an array has the wrong type.
    """
    matrix = _arrays.view(bins)
    if matrix.dtype != np.uint8 or matrix.ndim != 2:
        raise TypeError(
            f"bins must be uint8 of (rows, features); got {matrix.dtype} {matrix.shape}"
        )
    if not 1 <= num_bins <= 256:
        raise ValueError(f"num_bins is {num_bins}, outside the range [1, 256]")

    def per_row(name: str, data: Any) -> _arrays.Array:
        return _arrays.with_shape(name, _arrays.floats(name, data, np.float32), [len(matrix)])

    records = _core.gradient_histogram(
        np.ascontiguousarray(matrix),
        int(num_bins),
        per_row("gradients", gradients),
        None if hessians is None else per_row("hessians", hessians),
        None if rows is None else _arrays.integers("rows", rows),
        threads or _arrays.default_threads(),
    )
    sums = records.view("f8,f8,i8").reshape(matrix.shape[1], num_bins)
    return sums["f0"].copy(), sums["f1"].copy(), sums["f2"].copy()

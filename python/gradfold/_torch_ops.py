"""The operators `torch.ops.gradfold.*`. Tensors cross as NumPy views, so nothing links to PyTorch.

Every operator takes the same description of a reduction, `_REDUCTION`, after its own arguments.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gradfold._arrays import Array, empty
from gradfold._reduction import Reduction, Shape, reducer_named, saved_width

_REDUCTION = (
    "Tensor{} values, str reduce, Tensor? offsets, Tensor? lengths, Tensor? ids, "
    "SymInt? num_segments, Tensor? indices, Tensor? weights, int? padding_idx, int[] axis"
)
_VALUES, _WEIGHTS = 0, 7

_library = torch.library.Library("gradfold", "DEF")  # type: ignore[no-untyped-call]


def _operator(
    own: str, returns: str, fake: Callable[..., Any], writes: bool = False
) -> Callable[[Callable[..., Any]], Any]:
    """Register a function as the CPU kernel of the operator of its name, and return that."""

    def register(kernel: Callable[..., Any]) -> Any:
        name = f"gradfold::{kernel.__name__}"
        reduction = _REDUCTION.format("(a!)" if writes else "")
        torch.library.define(name, f"({own}{reduction}) -> {returns}", lib=_library)
        torch.library.impl(name, "cpu", torch.compiler.disable(kernel), lib=_library)
        torch.library.register_fake(name, fake, lib=_library)
        return getattr(torch.ops.gradfold, kernel.__name__).default

    return register


def _array(tensor: Tensor) -> Array:
    return tensor.numpy(force=True)


def _reduction(arguments: tuple[Any, ...]) -> Reduction:
    plain: list[Any] = [_array(item) if isinstance(item, Tensor) else item for item in arguments]
    return Reduction(*plain, threads=torch.get_num_threads())  # type: ignore[misc]


# What the forward pass saves holds positions as well as numbers, so it travels as integers.
def _saved(saved: Tensor, reduction: Reduction) -> Array:
    return _array(saved.contiguous()).view(reduction.dtype)


def _fake_forward(
    values: Tensor,
    reduce: str,
    offsets: Tensor | None,
    lengths: Tensor | None,
    ids: Tensor | None,
    num_segments: int | None,
    indices: Tensor | None,
    weights: Tensor | None,
    padding_idx: int | None,
    axis: list[int],
) -> tuple[Tensor, Tensor]:
    segments: Any = num_segments
    if offsets is not None:
        segments = offsets.shape[0] - 1
    elif lengths is not None:
        segments = lengths.shape[0]
    elif ids is not None and segments is None:
        segments = torch.library.get_ctx().new_dynamic_size()
    shape = Shape.split(values.shape, axis)
    saved = (
        math.prod(shape.outer) * (1 if segments is None else segments),
        saved_width(reducer_named(reduce, weights is not None), math.prod(shape.row)),
    )
    bits = torch.int32 if values.dtype == torch.float32 else torch.int64
    return values.new_empty(shape.result(segments)), values.new_empty(saved, dtype=bits)


@_operator("", "(Tensor, Tensor)", _fake_forward)
def segment_reduce(*arguments: Any) -> tuple[Tensor, Tensor]:
    """Return the result, and what the backward pass needs."""
    reduction = _reduction(arguments)
    saved = reduction.new_saved()
    result = reduction.forward(None, saved)
    return torch.from_numpy(result), torch.from_numpy(saved.view(f"i{saved.itemsize}"))


@_operator(
    "Tensor gradient, Tensor saved, ",
    "Tensor",
    lambda gradient, saved, values, *rest: values.new_empty(values.shape),
)
def segment_reduce_backward(gradient: Tensor, saved: Tensor, *arguments: Any) -> Tensor:
    """Return the values' gradient, dense even for a bag."""
    reduction = _reduction(arguments)
    if reduction.indices is None:
        return torch.from_numpy(reduction.backward(_array(gradient), _saved(saved, reduction)))
    rows, sums = map(
        torch.from_numpy, reduction.rows_backward(_array(gradient), _saved(saved, reduction))
    )
    return (
        torch.from_numpy(empty(reduction.values.shape, reduction.dtype))
        .zero_()
        .index_copy_(0, rows, sums)
    )


def _fake_rows(
    gradient: Tensor, saved: Tensor, values: Tensor, *rest: Any
) -> tuple[Tensor, Tensor]:
    rows = torch.library.get_ctx().new_dynamic_size()
    return values.new_empty([rows], dtype=torch.int64), values.new_empty([rows, *values.shape[1:]])


@_operator("Tensor gradient, Tensor saved, ", "(Tensor, Tensor)", _fake_rows)
def segment_rows_backward(
    gradient: Tensor, saved: Tensor, *arguments: Any
) -> tuple[Tensor, Tensor]:
    """Return a bag's distinct rows and their gradients."""
    reduction = _reduction(arguments)
    rows, sums = reduction.rows_backward(_array(gradient), _saved(saved, reduction))
    return torch.from_numpy(rows), torch.from_numpy(sums)


@_operator(
    "Tensor gradient, ", "Tensor", lambda gradient, *rest: gradient.new_empty(rest[_WEIGHTS].shape)
)
def segment_weights_backward(gradient: Tensor, *arguments: Any) -> Tensor:
    """Return the weights' gradient."""
    return torch.from_numpy(_reduction(arguments).weights_backward(_array(gradient)))


@_operator(
    "Tensor gradient, Tensor saved, str optimizer, float lr, Tensor(b!)[] state, int step, "
    "float[] betas, float? eps, ",
    "()",
    lambda *arguments: None,
    writes=True,
)
def segment_reduce_update(
    gradient: Tensor,
    saved: Tensor,
    optimizer: str,
    lr: float,
    state: list[Tensor],
    step: int,
    betas: list[float],
    eps: float | None,
    *arguments: Any,
) -> None:
    """Update a bag's table and the optimiser's state in place."""
    reduction = _reduction(arguments)
    table, arrays = _array(arguments[_VALUES]), [_array(tensor) for tensor in state]
    reduction.update(
        _array(gradient), _saved(saved, reduction), table, optimizer, lr, arrays, step, betas, eps
    )


def remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    """Keep a reduction's arguments, and what its forward pass saved, for `recall`."""
    ctx.plain = [None if isinstance(item, Tensor) else item for item in inputs]
    ctx.save_for_backward(
        output[1], *(item if isinstance(item, Tensor) else None for item in inputs)
    )
    ctx.set_materialize_grads(False)


def recall(ctx: Any) -> tuple[Tensor, list[Any]]:
    """Return what the forward pass saved, and its arguments."""
    saved, *tensors = ctx.saved_tensors
    return saved, [
        plain if tensor is None else tensor
        for plain, tensor in zip(ctx.plain, tensors, strict=True)
    ]


def gradients(
    ctx: Any, gradient: Tensor | None, of_values: Callable[..., Tensor | None]
) -> list[Tensor | None]:
    """Return a gradient for each argument. `of_values` runs last, so it may change the values."""
    saved, arguments = recall(ctx)
    result: list[Tensor | None] = [None] * len(arguments)
    if gradient is not None and ctx.needs_input_grad[_WEIGHTS]:
        result[_WEIGHTS] = segment_weights_backward(gradient, *arguments)
    if gradient is not None and ctx.needs_input_grad[_VALUES]:
        result[_VALUES] = of_values(gradient, saved, *arguments)
    return result


def _backward(ctx: Any, gradient: Tensor | None, _: Tensor | None) -> tuple[Tensor | None, ...]:
    return tuple(gradients(ctx, gradient, segment_reduce_backward))


def _no_second_derivative(ctx: Any, *gradients: Tensor) -> None:
    raise NotImplementedError("gradfold's segment reductions have no second derivative")


torch.library.register_autograd(segment_reduce, _backward, setup_context=remember, lib=_library)
for _backward_operator in (
    segment_reduce_backward,
    segment_rows_backward,
    segment_weights_backward,
):
    torch.library.register_autograd(_backward_operator, _no_second_derivative, lib=_library)


class Bag(torch.autograd.Function):
    """`segment_reduce`, then a last argument: what to do in place of forming a dense gradient."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *reduction, ctx.of_values = arguments
        output: tuple[Tensor, Tensor] = segment_reduce(*reduction)
        remember(ctx, tuple(reduction), output)
        return output[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor | None) -> tuple[Tensor | None, ...]:
        return (*gradients(ctx, gradient, ctx.of_values), None)


def sparse_gradient(gradient: Tensor, saved: Tensor, *arguments: Any) -> Tensor:
    """Return a bag's gradient as a sparse tensor."""
    rows, sums = segment_rows_backward(gradient, saved, *arguments)
    return torch.sparse_coo_tensor(
        rows[None], sums, arguments[_VALUES].shape, is_coalesced=True, check_invariants=False
    )

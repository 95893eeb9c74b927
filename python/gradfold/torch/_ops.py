"""The operators `torch.ops.gradfold.*`, which compilers and exporters can trace.

Each of a reduction's takes the same description of it, `_REDUCTION`, after its own arguments.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from gradfold._reduction import Shape, reducer_named, saved_width
from gradfold.torch._eager import VALUES, WEIGHTS, dense_gradient, has_tangent, reduction_of

_REDUCTION = (
    "Tensor values, str reduce, Tensor? offsets, Tensor? lengths, Tensor? ids, "
    "SymInt? num_segments, Tensor? indices, Tensor? weights, int? padding_idx, int[] axis"
)

library = torch.library.Library("gradfold", "DEF")


def operator(schema: str, fake: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Register a function as the kernel of the operator of its name, and return that."""

    def register(kernel: Callable[..., Any]) -> Any:
        name = f"gradfold::{kernel.__name__}"
        torch.library.define(name, schema, lib=library)
        torch.library.impl(name, ("cpu", "cuda"), torch.compiler.disable(kernel), lib=library)
        torch.library.register_fake(name, fake, lib=library)
        return getattr(torch.ops.gradfold, kernel.__name__).default

    return register


def _operator(
    own: str, returns: str, fake: Callable[..., Any]
) -> Callable[[Callable[..., Any]], Any]:
    return operator(f"({own}{_REDUCTION}) -> {returns}", fake)


def bits_of(values: Tensor) -> torch.dtype:
    """Return the integer type that is as wide as that of `values`."""
    return torch.int32 if values.dtype == torch.float32 else torch.int64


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
    return values.new_empty(shape.result(segments)), values.new_empty(saved, dtype=bits_of(values))


@_operator("", "(Tensor, Tensor)", _fake_forward)
def segment_reduce(*arguments: Any) -> tuple[Tensor, Tensor]:
    """Return the result, and what the backward pass needs, as integers: it holds positions."""
    # Tangents cannot be asked for beneath a dispatch mode, such as that of make_fx.
    in_mode = torch._C._dispatch_tls_is_dispatch_key_excluded(torch._C.DispatchKey.ADInplaceOrView)
    if not in_mode and (has_tangent(arguments[VALUES]) or has_tangent(arguments[WEIGHTS])):
        raise NotImplementedError(
            "a traced reduction has no forward mode; call gradfold.torch.segment_reduce untraced"
        )
    result, saved = reduction_of(arguments).forward_and_save()
    return result, saved.view(bits_of(saved))


@_operator(
    "Tensor gradient, Tensor saved, ",
    "Tensor",
    lambda gradient, saved, *rest: gradient.new_empty(rest[VALUES].shape),
)
def segment_reduce_backward(gradient: Tensor, saved: Tensor, *arguments: Any) -> Tensor:
    """Return the values' gradient."""
    kept = saved.contiguous().view(arguments[VALUES].dtype)
    return dense_gradient(reduction_of(arguments), gradient, kept)


@_operator(
    "Tensor gradient, ", "Tensor", lambda gradient, *rest: gradient.new_empty(rest[WEIGHTS].shape)
)
def segment_weights_backward(gradient: Tensor, *arguments: Any) -> Tensor:
    """Return the weights' gradient."""
    return reduction_of(arguments).weights_gradient(gradient)


def remember(ctx: Any, inputs: Sequence[Any], output: tuple[Tensor, Tensor]) -> None:
    """Keep the arguments in autograd's context, and what was saved: the second of `output`."""
    ctx.plain = [None if isinstance(item, Tensor) else item for item in inputs]
    tensors = (item if isinstance(item, Tensor) else None for item in inputs)
    ctx.save_for_backward(output[1], *tensors)


def recall(ctx: Any) -> tuple[Tensor, list[Any]]:
    """Return what `remember` kept."""
    saved, *tensors = ctx.saved_tensors
    pairs = zip(ctx.plain, tensors, strict=True)
    return saved, [plain if tensor is None else tensor for plain, tensor in pairs]


def _backward(ctx: Any, gradient: Tensor, _: Tensor | None) -> tuple[Tensor | None, ...]:
    saved, arguments = recall(ctx)
    result: list[Tensor | None] = [None] * len(arguments)
    if ctx.needs_input_grad[VALUES]:
        result[VALUES] = segment_reduce_backward(gradient, saved, *arguments)
    if ctx.needs_input_grad[WEIGHTS]:
        result[WEIGHTS] = segment_weights_backward(gradient, *arguments)
    return tuple(result)


def _no_second_derivative(ctx: Any, *gradients: Tensor) -> None:
    raise NotImplementedError("a traced reduction has no second derivative")


def _for_each_sample(info: Any, axes: Sequence[Any], *arguments: Any) -> tuple[Any, Any]:
    """Reduce a batch of `torch.vmap`. `axes` has the batch's axis in each argument that has one."""

    def sample(item: Any, axis: Any, index: int) -> Any:
        if not isinstance(axis, int):
            return item
        # For an empty batch, one sample of zeros gives the shapes.
        return item.select(axis, index) if info.batch_size else item.sum(axis)

    outputs = [
        segment_reduce(*(sample(*pair, index) for pair in zip(arguments, axes, strict=True)))
        for index in range(max(info.batch_size, 1))
    ]
    if len({result.shape for result, _ in outputs}) > 1:
        raise ValueError("under vmap, the samples need as many segments each; give num_segments")
    stacks = (torch.stack(parts)[: info.batch_size] for parts in zip(*outputs, strict=True))
    return tuple(stacks), (0, 0)


torch.library.register_vmap(segment_reduce, _for_each_sample, lib=library)
torch.library.register_autograd(segment_reduce, _backward, setup_context=remember, lib=library)
torch.library.register_autograd(segment_reduce_backward, _no_second_derivative, lib=library)
torch.library.register_autograd(segment_weights_backward, _no_second_derivative, lib=library)

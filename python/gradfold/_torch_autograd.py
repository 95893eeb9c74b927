"""Chooses how a reduction of tensors runs, by what PyTorch is doing with them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gradfold import _torch_composed, _torch_ops
from gradfold._torch_cpu import array
from gradfold._torch_eager import (
    REDUCER,
    VALUES,
    WEIGHTS,
    TableGradient,
    dense_gradient,
    has_tangent,
    reduction_of,
    sparse_gradient,
)

_STEP_IS_PLAIN = (
    "a bag with a fused optimizer takes its step in a plain backward pass, and has none under "
    "torch.func, forward mode or create_graph; make it without optimizer, or freeze its weight"
)


def reduce(arguments: list[Any], table_gradient: TableGradient) -> Tensor:
    """Run a reduction, given by the arguments of a `Reduction`."""
    values, weights = arguments[VALUES], arguments[WEIGHTS]
    is_fused = table_gradient.step is not None
    is_half = values.dtype in (torch.float16, torch.bfloat16)
    if is_fused and values.is_cuda:
        raise NotImplementedError(
            "a fused optimizer runs on the CPU only; on a GPU, make the bag with sparse=True and "
            "use one of torch.optim"
        )
    kind = "cuda" if values.is_cuda else "cpu"
    if is_half and not (is_fused or table_gradient.sparse) and torch.is_autocast_enabled(kind):
        values = arguments[VALUES] = values.float()
    if values.dtype not in (torch.float32, torch.float64):
        raise TypeError(f"values must be float32 or float64; got {values.dtype}")
    if isinstance(weights, Tensor) and weights.is_floating_point():
        weights = arguments[WEIGHTS] = weights.to(values.dtype)

    if _is_transformed(values) or has_tangent(weights):
        if is_fused and values.requires_grad and torch.is_grad_enabled():
            raise NotImplementedError(_STEP_IS_PLAIN)
        return _torch_composed.reduce(arguments, table_gradient)
    is_traced = (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
        or type(values) not in (Tensor, torch.nn.Parameter)
    )
    result: Tensor
    if values.is_meta or (is_traced and table_gradient.is_plain()):
        result = _torch_ops.segment_reduce(*arguments)[0]
    else:
        result = _reduce_eagerly(arguments, table_gradient)
    return result


def _is_transformed(tensor: Tensor) -> bool:
    return torch._C._are_functorch_transforms_active() or has_tangent(tensor)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _reduce_eagerly(arguments: Sequence[Any], table_gradient: TableGradient) -> Tensor:
    if torch.is_grad_enabled() and any(getattr(item, "requires_grad", False) for item in arguments):
        result: Tensor = _Reduce.apply(*arguments, table_gradient)  # type: ignore[no-untyped-call]
        return result
    return reduction_of(arguments).forward()


class _Reduce(torch.autograd.Function):
    """Keeps the checked and grouped reduction for the backward pass, as no operator could."""

    @staticmethod
    def forward(ctx: Any, *given: Any) -> Tensor:
        *arguments, ctx.table_gradient = given
        ctx.reduction = reduction_of(arguments)
        results: tuple[Tensor, Tensor] = ctx.reduction.forward_and_save()
        rereads_values = ctx.needs_input_grad[WEIGHTS] or arguments[REDUCER].startswith("log")
        if ctx.table_gradient.step is not None and not rereads_values:
            arguments[VALUES] = None  # so that one graph may use the bag several times
        # Autograd then refuses a backward pass if any of these has changed in place.
        _torch_ops.remember(ctx, arguments, results)
        return results[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        saved, arguments = _torch_ops.recall(ctx)
        result: list[Tensor | None] = [None] * len(ctx.needs_input_grad)
        if (
            torch.is_grad_enabled()
            or _is_transformed(gradient)
            or torch._C._functorch.is_legacy_batchedtensor(gradient)  # from is_grads_batched
        ):
            for place, found in _composed_gradients(ctx, arguments, gradient).items():
                result[place] = found
            return tuple(result)
        if ctx.needs_input_grad[WEIGHTS]:
            result[WEIGHTS] = ctx.reduction.weights_gradient(gradient)
        if ctx.needs_input_grad[VALUES]:  # last, since a step changes the values
            sparse, by_frequency, step = ctx.table_gradient
            if step is not None:
                step(ctx.reduction.of_arrays, array(gradient), array(saved))
            else:
                of_values = sparse_gradient if sparse else dense_gradient
                result[VALUES] = of_values(ctx.reduction, gradient, saved, by_frequency)
        return tuple(result)


def _composed_gradients(ctx: Any, arguments: list[Any], gradient: Tensor) -> dict[int, Tensor]:
    """Return gradients, by their arguments' places, that can be differentiated and batched."""
    if ctx.table_gradient.step is not None and ctx.needs_input_grad[VALUES]:
        raise NotImplementedError(_STEP_IS_PLAIN)
    wanted = [place for place in (VALUES, WEIGHTS) if ctx.needs_input_grad[place]]
    with torch.enable_grad():
        # Views keep the two apart, even where the weights were computed from the values.
        for place in wanted:
            arguments[place] = arguments[place].view_as(arguments[place])
        result = _torch_composed.reduce(arguments, ctx.table_gradient)
    inputs = [arguments[place] for place in wanted]
    found = torch.autograd.grad(result, inputs, gradient, create_graph=torch.is_grad_enabled())
    return dict(zip(wanted, found, strict=True))

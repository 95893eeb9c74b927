"""Chooses how a reduction of tensors runs, by what PyTorch is doing with them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gradfold.torch import _composed, _ops
from gradfold.torch._cpu import array
from gradfold.torch._eager import (
    REDUCER,
    VALUES,
    WEIGHTS,
    TableGradient,
    dense_gradient,
    has_tangent,
    is_transformed,
    needs_composed_backward,
    reduction_of,
    sparse_gradient,
)
from gradfold.torch._fused import composed_gradients

_STEP_IS_PLAIN = (
    "a bag with a fused optimizer takes its step in a plain backward pass, and has none under "
    "torch.func, forward mode or create_graph; make it without optimizer, or freeze its weight"
)


def reduce(
    arguments: list[Any], table_gradient: TableGradient, saves: bool = False
) -> tuple[Tensor, Tensor]:
    """Run a reduction, given by the arguments of a `Reduction`.

    Returns:
        The result and, with `saves`, what the operator saves for the backward pass.
    """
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

    if is_transformed(values) or has_tangent(weights):
        if is_fused and values.requires_grad and torch.is_grad_enabled():
            raise NotImplementedError(_STEP_IS_PLAIN)
        return _composed.reduce(arguments, table_gradient)
    is_traced = (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
        or type(values) not in (Tensor, torch.nn.Parameter)
    )
    results: tuple[Tensor, Tensor]
    if values.is_meta or (is_traced and table_gradient.is_plain()):
        results = _ops.segment_reduce(*arguments)
    else:
        results = _reduce_eagerly(arguments, table_gradient, saves)
    return results


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _reduce_eagerly(
    arguments: Sequence[Any], table_gradient: TableGradient, saves: bool
) -> tuple[Tensor, Tensor]:
    if torch.is_grad_enabled() and any(getattr(item, "requires_grad", False) for item in arguments):
        result, saved = _Reduce.apply(*arguments, table_gradient)  # type: ignore[no-untyped-call]
    elif saves:
        result, saved = reduction_of(arguments).forward_and_save()
    else:
        result, saved = reduction_of(arguments).forward(), arguments[VALUES].new_empty(0)
    return result, saved.view(_ops.bits_of(saved)) if saves else saved


class _Reduce(torch.autograd.Function):
    """Keeps the checked and grouped reduction for the backward pass, as no operator could."""

    @staticmethod
    def forward(ctx: Any, *given: Any) -> tuple[Tensor, Tensor]:
        *arguments, ctx.table_gradient = given
        ctx.reduction = reduction_of(arguments)
        results: tuple[Tensor, Tensor] = ctx.reduction.forward_and_save()
        rereads_values = ctx.needs_input_grad[WEIGHTS] or arguments[REDUCER].startswith("log")
        if ctx.table_gradient.step is not None and not rereads_values:
            arguments[VALUES] = None  # so that one graph may use the bag several times
        # Autograd then refuses a backward pass if any of these has changed in place.
        _ops.remember(ctx, arguments, results)
        ctx.mark_non_differentiable(results[1])
        ctx.set_materialize_grads(False)
        return results

    @staticmethod
    def backward(ctx: Any, gradient: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
        saved, arguments = _ops.recall(ctx)
        result: list[Tensor | None] = [None] * len(ctx.needs_input_grad)
        if gradient is None:
            return tuple(result)
        if needs_composed_backward(gradient):
            if ctx.table_gradient.step is not None and ctx.needs_input_grad[VALUES]:
                raise NotImplementedError(_STEP_IS_PLAIN)
            return composed_gradients(
                lambda *given: _composed.reduce(given, ctx.table_gradient)[0],
                arguments,
                ctx.needs_input_grad,
                gradient,
            )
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

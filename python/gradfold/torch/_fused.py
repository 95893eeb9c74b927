"""Joins a fused kernel to autograd, with a composition of PyTorch's operations to stand in."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from gradfold.torch._eager import is_transformed, needs_composed_backward
from gradfold.torch._ops import library

# From the result's gradient, the arguments, the operator's outputs and which arguments want a
# gradient, to the gradients of the first few arguments.
Backward = Callable[[Tensor, list[Any], list[Tensor], Sequence[bool]], Sequence[Tensor | None]]


def fused(
    forward: Any, backward: Backward, composed: Callable[..., Tensor], keeps: Sequence[int] = ()
) -> Callable[..., Tensor]:
    """Return a differentiable function of the arguments of the operator `forward`.

    Args:
        forward: Takes CPU tensors, and returns the result, or a tuple that starts with it.
        backward: Gives first derivatives, through operators that a compiler can trace.
        composed: Gives the same result on any device, with derivatives of any order and mode.
        keeps: The outputs of `forward` that `backward` reads.
    """

    def remember(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        outputs = output if isinstance(output, tuple) else (output,)
        ctx.plain = [None if isinstance(item, Tensor) else item for item in inputs]
        tensors = (item if isinstance(item, Tensor) else None for item in inputs)
        ctx.save_for_backward(*tensors, *(outputs[place] for place in keeps))

    def differentiate(ctx: Any, gradient: Tensor, *_: Any) -> tuple[Tensor | None, ...]:
        saved, wanted = ctx.saved_tensors, ctx.needs_input_grad
        arguments = [
            plain if one is None else one for plain, one in zip(ctx.plain, saved, strict=False)
        ]
        if needs_composed_backward(gradient):
            return composed_gradients(composed, arguments, wanted, gradient)
        found = backward(gradient, arguments, list(saved[len(arguments) :]), wanted)
        return (*found, *[None] * (len(arguments) - len(found)))

    torch.library.register_autograd(forward, differentiate, setup_context=remember, lib=library)

    def run(*arguments: Any) -> Tensor:
        if any(
            isinstance(one, Tensor) and (not one.is_cpu or is_transformed(one)) for one in arguments
        ):
            return composed(*arguments)
        output = forward(*arguments)
        result: Tensor = output[0] if isinstance(output, tuple) else output
        return result

    return run


def composed_gradients(
    composed: Callable[..., Tensor],
    arguments: Sequence[Any],
    wanted: Sequence[bool],
    gradient: Tensor,
) -> tuple[Tensor | None, ...]:
    """Return a gradient for each argument that is `wanted`, to be differentiated or batched."""
    pairs = zip(arguments, wanted, strict=False)
    with torch.enable_grad():
        # Views keep the arguments apart, even where one was computed from another.
        views = [one.view_as(one) if needed else one for one, needed in pairs]
        result = composed(*views)
    inputs = [one for one, needed in zip(views, wanted, strict=False) if needed]
    found = iter(
        torch.autograd.grad(result, inputs, gradient, create_graph=torch.is_grad_enabled())
    )
    return tuple(next(found) if needed else None for needed in wanted)

"""Reductions on plain tensors, and their gradients."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from gradfold._arrays import Array
from gradfold._reduction import Reduction
from gradfold.torch._cpu import CpuReduction
from gradfold.torch._cuda import CudaReduction

# Places among a Reduction's arguments.
VALUES, REDUCER, WEIGHTS = 0, 1, 7

TensorReduction = CpuReduction | CudaReduction


class TableGradient(NamedTuple):
    """What becomes of the gradient of a bag's table."""

    sparse: bool = False
    by_frequency: bool = False
    # Given the reduction, its result's gradient and what it saved, it updates the table.
    step: Callable[[Reduction, Array, Array], None] | None = None

    def is_plain(self) -> bool:
        return not self.sparse and not self.by_frequency and self.step is None


def has_tangent(item: Any) -> bool:
    """Tell whether `item` is a dual tensor of forward-mode differentiation."""
    return isinstance(item, Tensor) and forward_ad.unpack_dual(item).tangent is not None


def is_transformed(tensor: Tensor) -> bool:
    """Tell whether `torch.func` or forward mode is at work on `tensor`."""
    return torch._C._are_functorch_transforms_active() or has_tangent(tensor)


def needs_composed_backward(gradient: Tensor) -> bool:
    """Tell whether a backward pass will itself be differentiated or batched."""
    return (
        torch.is_grad_enabled()
        or is_transformed(gradient)
        or torch._C._functorch.is_legacy_batchedtensor(gradient)  # from is_grads_batched
    )


def reduction_of(arguments: Sequence[Any]) -> TensorReduction:
    """Check a reduction whose arrays are tensors."""
    return CudaReduction(*arguments) if arguments[VALUES].is_cuda else CpuReduction(arguments)


def _row_gradients(
    bag: TensorReduction, gradient: Tensor, saved: Tensor, by_frequency: bool
) -> tuple[Tensor, Tensor]:
    rows, sums = bag.row_gradients(gradient, saved)
    if by_frequency and len(rows):
        sums /= torch.bincount(torch.as_tensor(bag.indices))[rows, None]
    return rows, sums


def dense_gradient(
    reduction: TensorReduction, gradient: Tensor, saved: Tensor, by_frequency: bool = False
) -> Tensor:
    """Return the values' gradient in their own shape, even for a bag."""
    if reduction.indices is None:
        return reduction.spread(gradient, saved)
    rows, sums = _row_gradients(reduction, gradient, saved, by_frequency)
    return reduction.new_like_values().zero_().index_copy_(0, rows, sums)


def sparse_gradient(
    reduction: TensorReduction, gradient: Tensor, saved: Tensor, by_frequency: bool = False
) -> Tensor:
    """Return a bag's gradient as a sparse tensor."""
    rows, sums = _row_gradients(reduction, gradient, saved, by_frequency)
    return torch.sparse_coo_tensor(
        rows[None], sums, reduction.values_shape, is_coalesced=True, check_invariants=False
    )

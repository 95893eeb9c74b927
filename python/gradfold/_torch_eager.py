"""Reductions on plain tensors, which cross as NumPy views, so nothing links to PyTorch."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from gradfold._arrays import Array, empty
from gradfold._reduction import Reduction

# Places among a Reduction's arguments.
VALUES, REDUCER, WEIGHTS = 0, 1, 7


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


def array(tensor: Tensor) -> Array:
    """View a CPU tensor."""
    if not tensor.is_cpu:
        raise ValueError(f"gradfold.torch takes CPU tensors; got one on {tensor.device}")
    return tensor.numpy(force=True)


def reduction_of(arguments: Sequence[Any]) -> Reduction:
    """Check a reduction whose arrays are tensors."""
    plain: list[Any] = [array(item) if isinstance(item, Tensor) else item for item in arguments]
    plain.append(torch.get_num_threads())
    return Reduction(*plain)


def _row_gradients(
    bag: Reduction, gradient: Array, saved: Array, by_frequency: bool
) -> tuple[Tensor, Tensor]:
    rows, sums = map(torch.from_numpy, bag.rows_backward(gradient, saved))
    if by_frequency and len(rows):
        sums /= torch.bincount(torch.as_tensor(bag.indices))[rows, None]
    return rows, sums


def dense_gradient(
    reduction: Reduction, gradient: Array, saved: Array, by_frequency: bool = False
) -> Tensor:
    """Return the values' gradient in their own shape, even for a bag."""
    if reduction.indices is None:
        return torch.from_numpy(reduction.backward(gradient, saved))
    table = torch.from_numpy(empty(reduction.values.shape, reduction.dtype))
    return table.zero_().index_copy_(0, *_row_gradients(reduction, gradient, saved, by_frequency))


def sparse_gradient(
    reduction: Reduction, gradient: Array, saved: Array, by_frequency: bool = False
) -> Tensor:
    """Return a bag's gradient as a sparse tensor."""
    rows, sums = _row_gradients(reduction, gradient, saved, by_frequency)
    return torch.sparse_coo_tensor(
        rows[None], sums, reduction.values.shape, is_coalesced=True, check_invariants=False
    )

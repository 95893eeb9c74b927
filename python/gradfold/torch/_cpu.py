"""Reductions of CPU tensors, which cross as NumPy views, so nothing links to PyTorch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gradfold._arrays import Array, empty
from gradfold._reduction import Reduction


def array(tensor: Tensor) -> Array:
    """View a CPU tensor."""
    if not tensor.is_cpu:
        raise ValueError(
            "gradfold.torch takes CPU tensors, or values on a CUDA device; "
            f"got one on {tensor.device}"
        )
    return tensor.numpy(force=True)


class CpuReduction:
    """A checked `Reduction`, given by its arguments, that takes and returns tensors."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        plain: list[Any] = [array(item) if isinstance(item, Tensor) else item for item in arguments]
        plain.append(torch.get_num_threads())
        self.of_arrays = Reduction(*plain)
        self.indices = self.of_arrays.indices
        self.values_shape = self.of_arrays.values.shape

    def new_like_values(self) -> Tensor:
        return torch.from_numpy(empty(self.values_shape, self.of_arrays.dtype))

    def forward(self) -> Tensor:
        return torch.from_numpy(self.of_arrays.forward())

    def forward_and_save(self) -> tuple[Tensor, Tensor]:
        """Also return what the backward passes need."""
        saved = self.of_arrays.new_saved()
        return torch.from_numpy(self.of_arrays.forward(None, saved)), torch.from_numpy(saved)

    def spread(self, gradient: Tensor, saved: Tensor) -> Tensor:
        """Return the values' gradient, for a reduction without indices."""
        return torch.from_numpy(self.of_arrays.backward(array(gradient), array(saved)))

    def row_gradients(self, gradient: Tensor, saved: Tensor) -> tuple[Tensor, Tensor]:
        """Return a bag's distinct rows and their gradients."""
        rows, sums = self.of_arrays.rows_backward(array(gradient), array(saved))
        return torch.from_numpy(rows), torch.from_numpy(sums)

    def weights_gradient(self, gradient: Tensor) -> Tensor:
        return torch.from_numpy(self.of_arrays.weights_backward(array(gradient)))

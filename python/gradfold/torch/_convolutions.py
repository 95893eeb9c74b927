"""`Conv2d` and `ConvTranspose2d` on Gradfold's kernels."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gradfold._conv import ConvCall
from gradfold.torch._cpu import array
from gradfold.torch._fused import fused
from gradfold.torch._ops import operator

# The arguments of torch.convolution.
_CONVOLUTION = (
    "Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] dilation, "
    "bool transposed, int[] output_padding, int groups"
)


def _call(input: Tensor, weight: Tensor, bias: Tensor | None, *sizes: Any) -> ConvCall:
    stride, padding, dilation, transposed, output_padding, groups = sizes
    arrays = array(input), array(weight), None if bias is None else array(bias)
    options = stride, padding, dilation, groups, output_padding
    return ConvCall(transposed, *arrays, *options, None, None, winograd=True)


@operator(
    f"({_CONVOLUTION}) -> Tensor",
    lambda *arguments: arguments[0].new_empty(torch.convolution(*arguments).shape),
)
def convolution(*arguments: Any) -> Tensor:
    """Convolve float32 images of (batch, channels, height, width)."""
    return torch.from_numpy(_call(*arguments).forward(torch.get_num_threads()))


def _fake_backward(gradient: Tensor, wanted: Sequence[bool], *arguments: Any) -> tuple[Tensor, ...]:
    pairs = zip(arguments, wanted, strict=False)
    return tuple(gradient.new_empty(one.shape if needed else [0]) for one, needed in pairs)


@operator(
    f"(Tensor gradient, bool[] wanted, {_CONVOLUTION}) -> (Tensor, Tensor, Tensor)", _fake_backward
)
def convolution_backward(
    gradient: Tensor, wanted: Sequence[bool], *arguments: Any
) -> tuple[Tensor, ...]:
    """Return the gradients of the input, the weight and the bias. Those not wanted are empty."""
    found = _call(*arguments).backward(array(gradient), torch.get_num_threads(), wanted)
    return tuple(map(torch.from_numpy, found))


def _gradients(
    gradient: Tensor, given: list[Any], _: list[Tensor], wanted: Sequence[bool]
) -> list[Tensor | None]:
    found = convolution_backward(gradient, list(wanted[:3]), *given)
    return [one if needed else None for one, needed in zip(found, wanted, strict=False)]


_convolve = fused(convolution, _gradients, torch.convolution)


def _suits(input: Tensor, weight: Tensor) -> bool:
    """Tell whether the kernels take these. PyTorch's own run the rest, or explain what is wrong."""
    return (
        input.is_cpu
        and input.dtype == weight.dtype == torch.float32
        and input.ndim in (3, 4)
        and input.numel() > 0
        and not torch.is_autocast_enabled("cpu")
    )


def _on_batch(input: Tensor, *arguments: Any) -> Tensor:
    return (
        _convolve(input, *arguments) if input.ndim == 4 else _convolve(input[None], *arguments)[0]
    )


class Conv2d(torch.nn.Conv2d):
    """A drop-in `torch.nn.Conv2d`, with its arguments and its `state_dict`.

    On CPU tensors of float32 it runs Gradfold's kernels, whose bits do not depend on the number of
    threads. Other tensors go to PyTorch's, as do all under TorchScript. The result is contiguous,
    whatever the input's layout.
    """

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        left, right, top, bottom = self._reversed_padding_repeated_twice
        if self.padding_mode != "zeros" or left != right or top != bottom:
            mode = "constant" if self.padding_mode == "zeros" else self.padding_mode
            input, left, top = functional.pad(input, [left, right, top, bottom], mode), 0, 0
        if not torch.jit.is_scripting():  # type: ignore[attr-defined]
            sizes = self.stride, [top, left], self.dilation, False, [0, 0], self.groups
            if _suits(input, weight):
                return _on_batch(input, weight, bias, *sizes)
        return torch.conv2d(
            input, weight, bias, self.stride, [top, left], self.dilation, self.groups
        )


class ConvTranspose2d(torch.nn.ConvTranspose2d):
    """A drop-in `torch.nn.ConvTranspose2d`, which runs as `Conv2d` describes."""

    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        """Return (batch, out_channels, height, width), with the size `output_size` if given."""
        assert isinstance(self.padding, tuple)
        stride, padding, dilation = list(self.stride), list(self.padding), list(self.dilation)
        extra = self._output_padding(
            input, output_size, stride, padding, list(self.kernel_size), 2, dilation
        )
        if not torch.jit.is_scripting():  # type: ignore[attr-defined]
            sizes = stride, padding, dilation, True, extra, self.groups
            if _suits(input, self.weight):
                return _on_batch(input, self.weight, self.bias, *sizes)
        return torch.conv_transpose2d(
            input, self.weight, self.bias, stride, padding, extra, self.groups, dilation
        )

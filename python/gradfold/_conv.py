"""Convolution and its transpose, with PyTorch's names and axis order."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gradfold import _arrays, _core
from gradfold._arrays import Array

Size = int | Sequence[int]


class ConvGradients(NamedTuple):
    """Each has the shape of what it is the gradient of."""

    input: Array
    weight: Array
    bias: Array


def conv2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
    *,
    output_size: Size | None = None,
    shared_by: int | None = None,
    threads: int | None = None,
) -> Array:
    """Convolve as `torch.nn.functional.conv2d` does. The arithmetic and the result are float32.

    Args:
        input: (batch, channels, height, width), or one image without the first axis.
        weight: (out channels, in channels / groups, height, width).
        bias: One value for each output channel.
        stride: One number, or (height, width).
        padding: One number, (height, width), (top, bottom, left, right), "same" or "valid". A
            negative number crops.
        dilation: One number, or (height, width).
        groups: The channels are cut into this many groups, which do not mix.
        output_size: The result's (height, width). It decides the bottom and the right padding.
        shared_by: The weight holds one filter, which serves this many output channels.
        threads: Every usable core unless it is given.

    Returns:
        (batch, out channels, height, width).

    Raises:
        ValueError: If the shapes do not fit. The message shows them.
    """
    sizes = (stride, padding, dilation, groups, 0, output_size, shared_by)
    return ConvCall(False, input, weight, bias, *sizes).forward(threads)


def conv2d_backward(
    gradient: Any,
    input: Any,
    weight: Any,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
    *,
    output_size: Size | None = None,
    shared_by: int | None = None,
    threads: int | None = None,
) -> ConvGradients:
    """From the gradient of the result of `conv2d`, return those of its input, weight and bias.

    `gradient` has the shape of that result. The other arguments and the errors are as in `conv2d`.
    """
    sizes = (stride, padding, dilation, groups, 0, output_size, shared_by)
    return ConvCall(False, input, weight, None, *sizes).backward(gradient, threads)


def conv_transpose2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
    *,
    output_size: Size | None = None,
    shared_by: int | None = None,
    threads: int | None = None,
) -> Array:
    """Apply the adjoint of `conv2d`, as `torch.nn.functional.conv_transpose2d` does.

    `weight` is (in channels, out channels / groups, height, width), and `shared_by` counts input
    channels. `output_padding` lengthens the result at its bottom and right.

    The other arguments and the errors are as in `conv2d`.
    """
    sizes = (stride, padding, dilation, groups, output_padding, output_size, shared_by)
    return ConvCall(True, input, weight, bias, *sizes).forward(threads)


def conv_transpose2d_backward(
    gradient: Any,
    input: Any,
    weight: Any,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
    *,
    output_size: Size | None = None,
    shared_by: int | None = None,
    threads: int | None = None,
) -> ConvGradients:
    """As `conv2d_backward`, for `conv_transpose2d`.

    The arguments and the errors are as in those two.
    """
    sizes = (stride, padding, dilation, groups, output_padding, output_size, shared_by)
    return ConvCall(True, input, weight, None, *sizes).backward(gradient, threads)


def _numbers(name: str, given: Size, counts: tuple[int, ...], low: int = 0) -> list[int]:
    values = [operator.index(value) for value in np.ravel(given)]
    if len(values) not in counts or not all(low <= value < 2**31 for value in values):
        many = " or ".join(map(str, counts))
        raise ValueError(f"{name} must be {many} whole numbers from {low}; got {given}")
    return [value for value in values for _ in range(counts[-1] // len(values))]


class ConvCall:
    """A checked convolution, or its transpose, and its two passes."""

    def __init__(
        self,
        transposed: bool,
        input: Any,
        weight: Any,
        bias: Any,
        stride: Size,
        padding: Size | str,
        dilation: Size,
        groups: int,
        output_padding: Size,
        output_size: Size | None,
        shared_by: int | None,
        winograd: bool = False,
    ) -> None:
        self._input = _arrays.floats("input", input, np.float32)
        self._weight = _arrays.floats("weight", weight, np.float32)
        if self._input.ndim not in (3, 4) or self._weight.ndim != 4:
            raise ValueError(
                "input must be (batch, channels, height, width), and weight must have 4 axes too; "
                f"got {self._input.shape} and {self._weight.shape}"
            )
        dilations = _numbers("dilation", dilation, (1, 2), 1)
        if isinstance(padding, str):
            if padding not in ("same", "valid"):
                raise ValueError(f"padding must be numbers, 'same' or 'valid'; got {padding!r}")
            spans = (np.array(self._weight.shape[2:]) - 1) * dilations * (padding == "same")
            padding = [side for span in spans for side in (span // 2, span - span // 2)]
        self._conv = _core.Conv(
            transposed,
            self._input if self._input.ndim == 4 else self._input[None],
            self._weight,
            _arrays.floats("bias", () if bias is None else bias, np.float32),
            _numbers("stride", stride, (1, 2), 1),
            _numbers("padding", padding, (1, 2, 4), -65536),
            dilations,
            _numbers("groups", groups, (1,), 1)[0],
            _numbers("output_padding", output_padding, (1, 2)),
            None if output_size is None else _numbers("output_size", output_size, (1, 2), 1),
            None if shared_by is None else _numbers("shared_by", shared_by, (1,), 1)[0],
            winograd,
        )
        self._shape = tuple(self._conv.shape[-self._input.ndim :])

    def forward(self, threads: int | None) -> Array:
        out = _arrays.empty(self._shape, np.float32)
        self._conv.forward(out, threads or _arrays.default_threads())
        return out

    def backward(
        self, gradient: Any, threads: int | None, wanted: Sequence[bool] = (True,) * 3
    ) -> ConvGradients:
        """Return the gradients. Those that are not `wanted` are empty."""
        upstream = _arrays.floats("gradient", gradient, np.float32)
        _arrays.with_shape("gradient", upstream, self._shape)
        shapes = (self._input.shape, self._weight.shape, self._shape[-3:-2])
        found = ConvGradients(
            *(
                _arrays.empty(shape if needed else [0], np.float32)
                for shape, needed in zip(shapes, wanted, strict=True)
            )
        )
        self._conv.backward(upstream, *found, threads or _arrays.default_threads())
        return found

"""Arrays in and out of the operations, with no copy unless the layout needs one."""

import enum
import functools
import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gradfold import _core

Array = NDArray[Any]
_Choice = TypeVar("_Choice", bound=enum.Enum)

default_threads = functools.cache(_core.usable_cores)


def choose(kind: type[_Choice], name: str) -> _Choice:
    """Return the member of that name, or say which there are."""
    if name not in kind.__members__:
        hint = _core.suggest(str(name), list(kind.__members__))
        raise ValueError(f"unknown {kind.__name__.lower()} {name!r}; {hint}")
    return kind[name]


def view(data: Any) -> Array:
    """View a NumPy or DLPack array, or convert a list."""
    if not isinstance(data, np.ndarray) and hasattr(data, "__dlpack__"):
        return np.from_dlpack(data)
    return np.asarray(data)


def _plain(array: Array, dtype: DTypeLike) -> Array:
    if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    return np.array(array, dtype, order="C")


def floats(name: str, data: Any, dtype: DTypeLike | None = None) -> Array:
    """Return contiguous floats of `dtype`, or else of their own type."""
    array = view(data)
    if dtype is None and not isinstance(data, list | tuple):
        if array.dtype.kind != "f" or array.itemsize not in (4, 8):
            raise TypeError(f"{name} must be float32 or float64; got {array.dtype}")
        dtype = array.dtype.newbyteorder("=")
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers; got {array.dtype}")
    return _plain(array, np.float64 if dtype is None else dtype)


def integers(name: str, data: Any) -> Array:
    """Return a contiguous list of int32 or int64."""
    array = view(data)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers; got {array.dtype}")
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension; got the shape {array.shape}")
    return _plain(array, np.int32 if array.dtype == np.int32 else np.int64)


def with_shape(name: str, array: Array, shape: Sequence[int]) -> Array:
    """Return `array` if it has this shape."""
    if array.shape != tuple(shape):
        raise ValueError(f"{name} must have the shape {tuple(shape)}; got {array.shape}")
    return array


def empty(shape: Sequence[int], dtype: DTypeLike) -> Array:
    """As `np.empty`, from memory that is aligned and, where possible, already mapped."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return _core.empty_bytes(size).view(dtype).reshape(shape)


def writable(
    name: str, data: Any, shape: Sequence[int], dtype: DTypeLike, inputs: Iterable[Array | None]
) -> Array:
    """View an array that will be written in place."""
    array = with_shape(name, view(data), shape)
    flags = array.flags
    in_place = hasattr(data, "__dlpack__") and flags.writeable and flags.aligned
    if array.dtype != dtype or not (in_place and flags.c_contiguous):
        raise ValueError(f"{name} must be a writable, C-contiguous array of {np.dtype(dtype)}")
    if any(other is not None and np.may_share_memory(array, other) for other in inputs):
        raise ValueError(f"{name} must not share memory with another argument")
    if isinstance(data, getattr(torch := sys.modules.get("torch"), "Tensor", ())) and torch:
        torch.autograd.graph.increment_version(data)  # or autograd would not know of the change
    return array


def device_choice(device: str | None, memory: str | int | None) -> tuple[str, str]:
    """Spell a device and its cap on memory for the core."""
    return "cpu" if device is None else str(device), "" if memory is None else str(memory)

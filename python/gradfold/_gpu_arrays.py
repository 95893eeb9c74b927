"""CuPy arrays, CUDA tensors and their like, which cross by DLPack and stay on their GPU."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfold import _core

_ON_A_GPU = (2, 13)  # DLPack's numbers for CUDA's own memory and for its managed memory


def gpu_of(data: Any) -> str | None:
    """Return the name of the GPU that holds `data`, if one does."""
    # PyArrow's arrays have the method too, but it raises for most of their types.
    if not hasattr(data, "__dlpack_device__") or hasattr(data, "__arrow_c_array__"):
        return None
    kind, index = data.__dlpack_device__()
    return f"cuda:{index}" if kind in _ON_A_GPU else None


def exported(data: Any, gpu: str) -> object:
    """Return a capsule, and make Gradfold's stream wait for the caller's."""
    plain = data.detach() if hasattr(data, "detach") else data
    return plain.__dlpack__(stream=_core.compute_stream(gpu) or None)


def on_host(data: Any, gpu: str) -> NDArray[Any]:
    """Copy an array of one or two dimensions."""
    return np.array(_core.copy_to_host(exported(data, gpu), gpu))


def room_beside(data: Any, device: str, shape: tuple[int, int]) -> Any:
    """Return an empty float64 array of the library of `data`, if that is on `device`, or None."""
    if gpu_of(data) not in (device, f"{device}:0"):
        return None
    if (torch := sys.modules.get("torch")) and isinstance(data, torch.Tensor):
        return data.new_empty(shape, dtype=torch.float64)
    if (cupy := sys.modules.get("cupy")) and isinstance(data, cupy.ndarray):
        with data.device:
            return cupy.empty(shape, np.float64)
    return None

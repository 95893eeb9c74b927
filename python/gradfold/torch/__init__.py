"""Segment reductions, graph operations, bags and convolutions for PyTorch, with autograd.

They run on `torch.get_num_threads()` threads, or on the current CUDA stream.
"""

from gradfold.torch import scatter
from gradfold.torch._bags import EmbeddingBag, segment_reduce
from gradfold.torch._convolutions import Conv2d, ConvTranspose2d
from gradfold.torch._graphs import Edges, Grouping

__all__ = [
    "Conv2d",
    "ConvTranspose2d",
    "Edges",
    "EmbeddingBag",
    "Grouping",
    "scatter",
    "segment_reduce",
]

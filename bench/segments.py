"""Segment reductions and embedding bags against PyTorch."""

import sys
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

import gradfold.torch
from harness import ROOT, THREADS, median_seconds, print_table, race, with_freed_memory_kept

ROWS = 1_000_000
SEGMENTS = 50_000
# The width, how the rows lie, and the reducers to time.
CASES = [
    *(
        (64, rows, ["sum", "weighted sum", "mean", "max", "logsumexp"])
        for rows in ("sorted", "unsorted")
    ),
    *((72, f"uneven, {rows}", ["sum", "mean"]) for rows in ("sorted", "unsorted")),
    *((width, rows, ["sum"]) for width in (8, 4, 2) for rows in ("sorted", "unsorted")),
    *((1, rows, ["sum", "max"]) for rows in ("sorted", "unsorted")),
]

Reduce = Callable[[Tensor], Tensor]


def seeded_ids(layout: str) -> Tensor:
    """Return each row's segment. Uneven segments have sizes that follow Zipf's law."""
    torch.manual_seed(0)
    ids = torch.randint(0, SEGMENTS, [ROWS])
    if "uneven" in layout:
        ids = torch.randperm(SEGMENTS)[(SEGMENTS ** torch.rand(ROWS)).long() - 1]
    return ids if "unsorted" in layout else ids.sort().values


class Problem:
    """Seeded rows, and every form of their segments, made before the clock starts."""

    def __init__(self, width: int, layout: str) -> None:
        self.ordered = "unsorted" not in layout
        self.ids = seeded_ids(layout)
        self.counts = torch.bincount(self.ids, minlength=SEGMENTS)
        self.offsets = torch.cat([self.counts.new_zeros(1), self.counts.cumsum(0)])
        self.every_row = torch.arange(ROWS)
        self.row_shape = [] if width == 1 else [width]
        self.x = torch.randn(ROWS, *self.row_shape, requires_grad=True)
        self.weights = torch.rand(ROWS, requires_grad=True)
        self.upstream = torch.randn(SEGMENTS, *self.row_shape)

    def per_row(self, column: Tensor) -> Tensor:
        return column[:, None] if self.row_shape else column

    def ours(self, reducer: str) -> Reduce:
        segments = (
            {"offsets": self.offsets}
            if self.ordered
            else {"ids": self.ids, "num_segments": SEGMENTS}
        )
        weights = self.weights if reducer == "weighted sum" else None
        return partial(
            gradfold.torch.segment_reduce, reduce=reducer.split()[-1], weights=weights, **segments
        )

    def bag(self, x: Tensor, mode: str, weights: Tensor | None = None) -> Tensor:
        pooled = embedding_bag(
            self.every_row,
            x.view(ROWS, -1),
            self.offsets,
            mode=mode,
            per_sample_weights=weights,
            include_last_offset=True,
        )
        return pooled.view(SEGMENTS, *self.row_shape)

    def peers(self, reducer: str) -> dict[str, Reduce]:
        """Every way that PyTorch has to the same result."""
        if reducer == "weighted sum":
            ways = {
                name: lambda x, f=f: f(x * self.per_row(self.weights))
                for name, f in self.peers("sum").items()
            }
            return ways | (
                {"embedding_bag": lambda x: self.bag(x, "sum", self.weights)}
                if self.ordered
                else {}
            )
        if reducer == "logsumexp":
            return {name: partial(self.log_of_exp, f) for name, f in self.peers("sum").items()}

        def zeros() -> Tensor:
            return torch.zeros(SEGMENTS, *self.row_shape)

        index = self.per_row(self.ids).expand_as(self.x)
        scatter = "amax" if reducer == "max" else reducer
        ways = {
            "scatter_reduce": lambda x: zeros().scatter_reduce_(
                0, index, x, scatter, include_self=reducer == "sum"
            )
        }
        if reducer == "sum":
            ways["index_add"] = lambda x: zeros().index_add_(0, self.ids, x)
        if reducer == "mean":
            ways["index_add"] = lambda x: (
                zeros().index_add_(0, self.ids, x) / self.per_row(self.count_rows())
            )
        if self.ordered:
            ways["segment_reduce"] = lambda x: torch.segment_reduce(
                x, reducer, offsets=self.offsets, unsafe=True
            )
            ways["embedding_bag"] = partial(self.bag, mode=reducer)
        return ways

    def count_rows(self) -> Tensor:
        counts = (
            self.offsets.diff() if self.ordered else torch.bincount(self.ids, minlength=SEGMENTS)
        )
        return counts.clamp(min=1)

    def log_of_exp(self, add_up: Reduce, x: Tensor) -> Tensor:
        way = "embedding_bag" if self.ordered and self.row_shape else "scatter_reduce"
        largest = self.peers("max")[way](x.detach())
        total = add_up((x - largest.index_select(0, self.ids)).exp())
        return total.log() + largest

    def forward(self, reduce: Reduce) -> Tensor:
        """Return the rows of the segments that are not empty, on which all ways agree."""
        with torch.no_grad():
            return reduce(self.x)[self.counts > 0]

    def both(self, reduce: Reduce) -> object:
        return torch.autograd.grad(
            reduce(self.x), [self.x, self.weights], self.upstream, allow_unused=True
        )

    def least_bytes(self, reducer: str) -> int:
        """What must cross the memory bus: each array that a pass reads or writes, once."""
        segments = (self.offsets if self.ordered else self.ids).nbytes
        weights = self.weights.nbytes if reducer == "weighted sum" else 0
        one_way = self.x.nbytes + self.upstream.nbytes + segments + weights
        rereads = self.x.nbytes + weights if "log" in reducer or weights else 0
        return 2 * one_way + rereads


def memory_bandwidth() -> float:
    """Bytes a second, by the best of PyTorch's and NumPy's plain read, fill and copy of 1 GB."""
    source, target = (torch.from_numpy(np.ones(2**28, np.float32)) for _ in range(2))
    seconds = median_seconds(
        {"read": source.sum, "fill": target.zero_, "copy": partial(target.copy_, source)}
    )
    return max(
        source.nbytes * (2 if name == "copy" else 1) / time for name, time in seconds.items()
    )


def reduction_rows() -> tuple[float, list[list[str]]]:
    """Return the memory's bandwidth, and the table's rows."""
    torch.set_num_threads(THREADS)
    bandwidth = memory_bandwidth()
    rows = []
    for width, layout, reducers in CASES:
        problem = Problem(width, layout)
        for reducer in reducers:
            ways = {"Gradfold": problem.ours(reducer), **problem.peers(reducer)}
            wanted = problem.forward(ways["Gradfold"])
            for way in ways.values():
                torch.testing.assert_close(problem.forward(way), wanted, atol=1e-2, rtol=1e-3)
            runs = {name: partial(problem.both, way) for name, way in ways.items()}
            ours, theirs, way = race(runs, calls=max(1, 20 // width))
            share = problem.least_bytes(reducer) / ours / bandwidth
            figures = [
                f"{ours * 1e3:.2f}",
                f"{theirs / ours:.1f} ({way})",
                f"{share:.0%}",
            ]
            rows.append([reducer, str(width), layout, *figures])
    return bandwidth, rows


def reductions() -> None:
    """Each reducer through `gradfold.torch`, forward and backward, against PyTorch's best."""
    bandwidth, rows = with_freed_memory_kept(reduction_rows)
    figures = ["Gradfold, ms", "Times as fast", f"Of {bandwidth / 1e9:.0f} GB/s"]
    print_table("Segment reductions", ["Reducer", "Width", "Rows", *figures], rows)


def fbgemm_step(offsets: Tensor, upstream: Tensor) -> Callable[[Tensor], None]:
    from fbgemm_gpu import split_table_batched_embeddings_ops_training as fbgemm

    table = (ROWS, 64, fbgemm.EmbeddingLocation.HOST, fbgemm.ComputeDevice.CPU)
    bag = fbgemm.SplitTableBatchedEmbeddingBagsCodegen(
        [table], optimizer=fbgemm.OptimType.EXACT_ADAGRAD, learning_rate=0.01
    )
    return lambda indices: bag(indices.view(-1), offsets).backward(upstream)


def step_seconds() -> dict[str, float]:
    """Return each library's time for a step: 4,096 bags of 32 indices of Zipf rank, by Adagrad."""
    torch.set_num_threads(THREADS)
    torch.sparse.check_sparse_tensor_invariants.disable()
    rng = np.random.default_rng(0)
    ranks = (ROWS ** rng.random((20, 4096, 32))).astype(np.int64) - 1
    batches = torch.from_numpy(rng.permutation(ROWS)[ranks])
    upstream = torch.randn(4096, 64)
    ours = gradfold.torch.EmbeddingBag(ROWS, 64, mode="sum", optimizer="adagrad", lr=0.01)
    peer = torch.nn.EmbeddingBag(ROWS, 64, mode="sum", sparse=True)
    optimiser = torch.optim.Adagrad(peer.parameters(), lr=0.01)

    def peer_step(indices: Tensor) -> None:
        optimiser.zero_grad()
        peer(indices).backward(upstream)
        optimiser.step()

    steps = {
        "Gradfold": lambda indices: ours(indices).backward(upstream),
        f"FBGEMM {version('fbgemm-gpu-cpu')}": fbgemm_step(torch.arange(4097) * 32, upstream),
        f"PyTorch {version('torch')}, sparse": peer_step,
    }
    seconds = median_seconds(
        {
            name: partial(lambda step: list(map(step, batches)), step)
            for name, step in steps.items()
        },
        repeats=5,
    )
    return {name: time / len(batches) for name, time in seconds.items()}


def bag() -> None:
    """A training step of a 1M x 64 bag."""
    sys.path.insert(0, str(ROOT / ".toolchains" / "fbgemm"))  # with the PyTorch that it needs
    seconds = with_freed_memory_kept(step_seconds)
    rows = (
        [name, f"{time * 1e3:.2f}", f"{time / seconds['Gradfold']:.1f}"]
        for name, time in seconds.items()
    )
    print_table(
        "An embedding bag's training step", ["Library", "Milliseconds", "÷ Gradfold's"], rows
    )

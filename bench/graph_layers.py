"""Softmax within segments, and training steps of graph networks, against PyTorch."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import gradfold.torch
from harness import ROOT, THREADS, print_table, race, with_freed_memory_kept
from segments import ROWS, SEGMENTS, Reduce, seeded_ids

sys.path.append(str(ROOT / "tests"))
from reference import graph_nets


def softmax_by_runs(x: Tensor, ids: Tensor, offsets: Tensor) -> Tensor:
    def spread(values: Tensor, reducer: str) -> Tensor:
        return torch.segment_reduce(values, reducer, offsets=offsets, unsafe=True).index_select(
            0, ids
        )

    terms = (x - spread(x.detach(), "max")).exp()
    return terms / spread(terms, "sum")


def both_passes(softmax: Reduce, x: Tensor, upstream: Tensor) -> object:
    return torch.autograd.grad(softmax(x), x, upstream)


def softmax_rows() -> Iterator[list[str]]:
    for heads in (1, 4, 8):
        x = torch.randn([ROWS] if heads == 1 else [ROWS, heads], requires_grad=True)
        for layout in ("sorted", "unsorted"):
            ids = seeded_ids(layout)
            plain = graph_nets.PlainEdges(ids, ids, SEGMENTS).softmax
            peers: dict[str, Reduce] = {
                "composed": plain,
                "compiled": torch.compile(plain, dynamic=False),
            }
            if layout == "sorted":
                offsets = torch.searchsorted(ids, torch.arange(SEGMENTS + 1))
                peers["segment_reduce"] = partial(softmax_by_runs, ids=ids, offsets=offsets)
            for name, ours in {
                "`Grouping.softmax`": gradfold.torch.Grouping(ids, SEGMENTS).softmax,
                "`scatter_softmax`": partial(
                    gradfold.torch.scatter.scatter_softmax, index=ids, dim=0, dim_size=SEGMENTS
                ),
            }.items():
                torch.testing.assert_close(ours(x), plain(x))
                upstream = torch.randn_like(x)
                ways = {
                    way: partial(both_passes, f, x, upstream)
                    for way, f in (peers | {"Gradfold": ours}).items()
                }
                yield [f"{name}, width {heads}, {layout}", *cells(*race(ways, 8 // heads))]


def training_step(layer: type, kind: type, compiled: bool = False) -> Callable[[], None]:
    """Return a step of two layers, 64 wide, on the whole graph."""
    x, labels, sources, targets, scales = graph_nets.communities(SEGMENTS, ROWS, 64, 10)
    net, edges = graph_nets.GraphNet(layer, 64, 64, 10), kind(sources, targets, SEGMENTS)
    optimiser = torch.optim.Adam(net.parameters(), fused=True)
    run: Any = torch.compile(net) if compiled else net

    def step() -> None:
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(run(x, edges, scales), labels).backward()
        optimiser.step()

    return step


class SparseEdges(graph_nets.PlainEdges):
    """Multiplies by a matrix in compressed rows, which is made once, as its weights are fixed."""

    matrix = None

    def aggregate(self, values: Tensor, weights: Tensor) -> Tensor:
        if self.matrix is None:
            ends = torch.stack([self.targets, self.sources])
            self.matrix = torch.sparse_coo_tensor(
                ends, weights, check_invariants=True
            ).to_sparse_csr()
        return torch.sparse.mm(self.matrix, values, "sum")


def network_rows() -> Iterator[list[str]]:
    for name, layer in {
        "attention": graph_nets.Attention,
        "convolution": graph_nets.Convolution,
    }.items():
        ways = {
            "Gradfold": training_step(layer, graph_nets.FusedEdges),
            "composed": training_step(layer, graph_nets.PlainEdges),
            "compiled": training_step(layer, graph_nets.PlainEdges, compiled=True),
        }
        if layer is graph_nets.Convolution:
            ways["sparse product"] = training_step(layer, SparseEdges)
        yield [f"A step of the {name} network", *cells(*race(ways))]


def cells(ours: float, theirs: float, way: str) -> list[str]:
    return [f"{ours * 1e3:.1f}", f"{theirs / ours:.1f} ({way})"]


def all_rows() -> list[list[str]]:
    torch.set_num_threads(THREADS)
    return [*softmax_rows(), *network_rows()]


def speed() -> None:
    """Forward and backward, on 1M edges among 50,000 nodes."""
    rows = with_freed_memory_kept(all_rows)
    print_table("Graph networks", ["Work", "Gradfold, ms", "Times as fast"], rows)

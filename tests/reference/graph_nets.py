"""Graph networks on Gradfold's operations or PyTorch's own, for the tests and the benchmarks."""

import torch
from torch import nn
from torch.nn import functional

import gradfold.torch


class PlainEdges:
    """The operations that the nets need, composed of PyTorch's."""

    def __init__(self, sources, targets, nodes):
        self.sources, self.targets, self.nodes = sources, targets, nodes

    def at_ends(self, of_sources, of_targets):
        return of_sources.index_select(0, self.sources) + of_targets.index_select(0, self.targets)

    def add_up(self, rows):
        return rows.new_zeros(self.nodes, *rows.shape[1:]).index_add_(0, self.targets, rows)

    def softmax(self, scores):
        index = self.targets.view(-1, *[1] * (scores.ndim - 1)).expand_as(scores)
        largest = scores.new_zeros(self.nodes, *scores.shape[1:]).scatter_reduce_(
            0, index, scores.detach(), "amax", include_self=False
        )
        terms = (scores - largest.index_select(0, self.targets)).exp()
        return terms / self.add_up(terms).index_select(0, self.targets)

    def aggregate(self, values, weights):
        return self.add_up(values.index_select(0, self.sources) * weights[..., None])


class FusedEdges:
    def __init__(self, sources, targets, nodes):
        self.edges = gradfold.torch.Edges(sources, targets, nodes)

    def at_ends(self, of_sources, of_targets):
        return self.edges.sources.gather(of_sources) + self.edges.targets.gather(of_targets)

    def softmax(self, scores):
        return self.edges.targets.softmax(scores)

    def aggregate(self, values, weights):
        return self.edges.aggregate(values, weights)


class Convolution(nn.Module):
    """The layer of Kipf and Welling (2017). `scales` has 1 / √degree for each node."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)

    def forward(self, x, edges, scales):
        return edges.aggregate(self.linear(x), edges.at_ends(scales.log(), scales.log()).exp())


class Attention(nn.Module):
    """The layer of Veličković and others (2018)."""

    def __init__(self, inputs, outputs, heads=4):
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)
        self.ends = nn.Parameter(torch.randn(2, heads, outputs // heads) / 4)

    def forward(self, x, edges, _scales):
        parts = self.linear(x).unflatten(1, self.ends.shape[1:])
        scores = edges.at_ends(*((parts * end).sum(2) for end in self.ends))
        return edges.aggregate(parts, edges.softmax(functional.leaky_relu(scores, 0.2))).flatten(1)


class GraphNet(nn.Module):
    def __init__(self, layer, inputs, width, classes):
        super().__init__()
        self.layers = nn.ModuleList([layer(inputs, width), layer(width, width)])
        self.output = nn.Linear(width, classes)

    def forward(self, x, edges, scales):
        for layer in self.layers:
            x = layer(x, edges, scales).relu()
        return self.output(x)


def communities(nodes, edges, features, classes):
    """Return a seeded graph whose edges mostly stay within a class, with noisy features.

    It is the features, the labels, the sources, the targets and 1 / √degree. Each node has a loop.
    """
    random = torch.Generator().manual_seed(0)
    every = torch.arange(nodes)
    sources, others = torch.randint(
        nodes // classes * classes, [2, edges - nodes], generator=random
    )
    stays = torch.rand(len(sources), generator=random) < 0.7
    targets = torch.where(stays, others - others % classes + sources % classes, others)
    sources, targets = torch.cat([sources, every]), torch.cat([targets, every])
    centres = torch.randn(classes, features, generator=random) / 4
    x = centres[every % classes] + torch.randn(nodes, features, generator=random)
    return x, every % classes, sources, targets, torch.bincount(targets).rsqrt()

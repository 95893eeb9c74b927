"""`Grouping` and `Edges`, and graph networks on them, against PyTorch's own operations."""

import importlib
from functools import partial

import pytest

pytestmark = pytest.mark.torch


# Imported late, since `make test` collects this file without PyTorch.
@pytest.fixture(autouse=True)
def _import_torch():
    global torch, ours, assert_close
    torch = importlib.import_module("torch")
    ours = importlib.import_module("gradfold.torch")
    assert_close = partial(torch.testing.assert_close, equal_nan=True)
    torch.manual_seed(0)


def small_graph():
    """Node 5 has no edge, and one edge comes twice."""
    return torch.tensor([3, 0, 1, 3, 4, 0, 0]), torch.tensor([1, 2, 1, 1, 0, 4, 1])


def doubles(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def check_derivatives(function, *inputs):
    modes = {"check_forward_ad": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(function, inputs, **modes)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min", "logsumexp"])
@pytest.mark.parametrize("row", [(), (3,), (2, 40)])
def test_a_grouping_reduces_as_its_ids_do(reduce, row):
    for ids in (torch.randint(90, [2000]), torch.randint(90, [2000]).sort().values):
        x = torch.randint(9, [2000, *row]).float().requires_grad_()
        found = ours.Grouping(ids, 99).reduce(x, reduce)
        wanted = ours.segment_reduce(x, reduce, ids=ids, num_segments=99)
        assert_close(found, wanted)
        upstream = torch.randn_like(found)
        assert_close(*(torch.autograd.grad(y, x, upstream) for y in (found, wanted)))


def test_every_method_has_the_derivatives_of_finite_differences():
    edges = ours.Edges(*small_graph(), 6)
    check_derivatives(partial(edges.targets.reduce, reduce="max"), doubles(7, 2))
    check_derivatives(edges.targets.gather, doubles(6, 2))
    check_derivatives(edges.targets.softmax, doubles(7, 2))
    check_derivatives(partial(edges.targets.softmax, log=True), doubles(7))
    check_derivatives(edges.aggregate, doubles(6, 2, 3), doubles(7, 2))
    check_derivatives(partial(edges.aggregate, reduce="mean"), doubles(6, 3), doubles(7, 1))
    check_derivatives(lambda x: edges.aggregate(x, x[edges.sources.ids, 0]), doubles(6, 3))
    check_derivatives(edges.aggregate, doubles(6))


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
@pytest.mark.parametrize("heads", [None, (), (2,), (2, 5)])
def test_aggregating_over_a_bipartite_graph(reduce, heads):
    sources, targets = torch.randint(30, [400]), torch.randint(20, [400])
    x, weights = torch.randn(30, 2, 5), None if heads is None else torch.randn(400, *heads)
    rows = (
        x[sources]
        if heads is None
        else x[sources] * weights.view(400, *heads, *[1] * (2 - len(heads)))
    )
    way = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    wanted = torch.zeros(23, 2, 5).scatter_reduce(
        0, targets[:, None, None].expand_as(rows), rows, way, include_self=False
    )
    assert_close(ours.Edges(sources, targets, (30, 23)).aggregate(x, weights, reduce), wanted)


def test_half_precision_is_rounded_once_and_nothing_is_something():
    x, grouping = torch.randn(500, 3).bfloat16(), ours.Grouping(torch.randint(4, [500]))
    assert_close(grouping.softmax(x), grouping.softmax(x.float()).bfloat16(), atol=0, rtol=0)
    none = torch.zeros(0, dtype=torch.int64)
    edges, x, weights = ours.Edges(none, none, 3), doubles(3, 2), doubles(0)
    edges.aggregate(x, edges.targets.softmax(weights)).sum().backward()
    assert_close(x.grad, torch.zeros_like(x))


def test_a_later_change_to_the_ids_does_not_reach_the_grouping():
    ids = torch.tensor([1, 0, 1], dtype=torch.int32)
    grouping = ours.Grouping(ids)
    ids.fill_(0)
    assert grouping.reduce(torch.tensor([1.0, 2, 4])).tolist() == [2, 5]


def test_errors_show_the_indices_and_shapes():
    sources, targets = small_graph()
    edges = ours.Edges(sources, targets)
    for action, message in [
        (lambda: ours.Edges(sources, targets, 4), r"sources\[4\] is 4, outside the range \[0, 4\)"),
        (lambda: ours.Edges(sources, targets[1:]), r"each of the 7 sources; got the shape \(6,\)"),
        (lambda: ours.Grouping(torch.tensor([0, 2**32]), 1), r"ids\[1\] is 4294967296"),
        (lambda: ours.Grouping(sources - 1), r"ids\[1\] is -1"),
        (lambda: edges.aggregate(torch.ones(6, 2)), r"5 source nodes; got the shape \(6, 2\)"),
        (lambda: edges.aggregate(torch.ones(5, 4), torch.ones(7, 2)), r"\(7, 2\) do not fit"),
        (lambda: edges.targets.softmax(torch.ones(8)), r"7 entries; got the shape \(8,\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            action()


@pytest.mark.parametrize("layer", ["Convolution", "Attention"])
def test_a_graph_network_trains_to_pytorchs_loss_compiled_or_not(layer):
    from reference import graph_nets

    x, labels, sources, targets, scales = graph_nets.communities(300, 3000, 8, 3)

    def losses(kind, backend=None):
        torch.manual_seed(0)
        net = graph_nets.GraphNet(getattr(graph_nets, layer), 8, 16, 3)
        run = torch.compile(net, backend=backend, fullgraph=True) if backend else net
        edges, optimiser = kind(sources, targets, 300), torch.optim.Adam(net.parameters(), 0.01)
        for _ in range(40):
            optimiser.zero_grad()
            loss = torch.nn.functional.cross_entropy(run(x, edges, scales), labels)
            loss.backward()
            optimiser.step()
            yield loss.item()

    wanted = list(losses(graph_nets.PlainEdges))
    assert wanted[-1] < wanted[0] / 2
    for backend in (None, "inductor" if layer == "Attention" else "aot_eager"):
        assert list(losses(graph_nets.FusedEdges, backend)) == pytest.approx(wanted, rel=2e-3)

import copy
import importlib

import pytest

pytestmark = pytest.mark.torch

REDUCERS = ["sum", "mean", "max", "min", "logsumexp", "logmeanexp"]


# Imported late, since `make test` collects this file without PyTorch.
@pytest.fixture(autouse=True)
def _import_torch():
    global torch, ours
    torch = importlib.import_module("torch")
    ours = importlib.import_module("gradfold.torch")
    torch.manual_seed(0)


def composed(x, reduce, ids, count):
    index = ids[:, None].expand_as(x)
    if "log" not in reduce:
        name = {"max": "amax", "min": "amin"}.get(reduce, reduce)
        return x.new_zeros(count, x.shape[1]).scatter_reduce(0, index, x, name, include_self=False)
    return composed(x.exp(), reduce[3:-3], ids, count).log()


@pytest.mark.parametrize("reduce", REDUCERS)
@pytest.mark.parametrize("width", [1, 3, 8, 17, 64, 65])
@pytest.mark.parametrize("order", ["sorted", "unsorted", "skewed"])
def test_results_and_gradients_equal_pytorchs(reduce, width, order):
    ids = torch.randint(0, 700, [3000])
    if order == "skewed":
        ids[200:] = 5
    if order == "sorted":
        ids = ids.sort().values
    x = torch.randn(3000, width, requires_grad=True)
    exact = x.detach().double().requires_grad_()
    found, expected = (
        ours.segment_reduce(x, reduce, ids=ids, num_segments=701),
        composed(exact, reduce, ids, 701),
    )
    upstream = torch.randn_like(found)
    found.backward(upstream)
    expected.backward(upstream.double())
    torch.testing.assert_close(found, expected.float(), atol=3e-4, rtol=1e-5)
    torch.testing.assert_close(x.grad, exact.grad.float())


def layouts():
    return [
        {"offsets": torch.tensor([0, 2, 6])},
        {"ids": torch.tensor([1, 0, 2, 1, 1, 0], dtype=torch.int32)},
        {
            "lengths": torch.tensor([1, 4]),
            "indices": torch.tensor([5, 0, 2, 5, 1]),
            "padding_idx": 1,
        },
        {"lengths": torch.tensor([2, 1]), "axis": 1},
        {"axis": None},
    ]


@pytest.mark.parametrize("reduce", REDUCERS)
def test_gradcheck(reduce):
    x = torch.randn(6, 3, dtype=torch.float64, requires_grad=True)
    for layout in layouts():
        assert torch.autograd.gradcheck(
            lambda x, layout=layout: ours.segment_reduce(x, reduce, **layout), x
        )


def test_gradcheck_of_weights():
    x = torch.randn(6, 3, dtype=torch.float64, requires_grad=True)
    for layout in layouts()[:3]:
        weights = torch.randn(
            len(layout.get("indices", x)), dtype=torch.float64, requires_grad=True
        )
        assert torch.autograd.gradcheck(
            lambda x, w, layout=layout: ours.segment_reduce(x, "sum", weights=w, **layout),
            (x, weights),
        )


@pytest.mark.parametrize("reduce", [*REDUCERS, "weighted_sum"])
def test_opcheck(reduce):
    operators = torch.ops.gradfold
    x = torch.randn(6, 3, requires_grad=True)
    ids = torch.tensor([1, 0, 2, 1, 1, 0])
    weights = torch.randn(6, requires_grad=True) if reduce == "weighted_sum" else None
    dense = (x, reduce, None, None, ids, 3, None, weights, None, [0])
    bag = (x, reduce, torch.tensor([0, 2, 6]), None, None, None, ids, weights, 2, [0])
    for arguments in (dense, bag):
        torch.library.opcheck(operators.segment_reduce, arguments)
    bag = tuple(item.detach() if torch.is_tensor(item) else item for item in bag)
    out, saved = operators.segment_reduce(*bag)
    torch.library.opcheck(operators.segment_reduce_backward, (out, saved, *bag))
    if weights is not None:
        torch.library.opcheck(operators.segment_weights_backward, (out, *bag))
    exact = x.detach().double().requires_grad_()
    rest = [item.double() if item is weights and item is not None else item for item in dense[1:]]
    assert torch.autograd.gradcheck(lambda x: operators.segment_reduce(x, *rest)[0], exact)


def test_ids_that_change_before_the_backward_pass_are_caught():
    x, ids = torch.ones(3, requires_grad=True), torch.tensor([1, 0, 1])
    total = ours.segment_reduce(x, "sum", ids=ids).sum()
    ids.numpy()[0] = 10**9  # which autograd cannot see
    with pytest.raises(ValueError, match=r"ids\[0\] is 1000000000"):
        total.backward()


def test_it_compiles_as_one_graph():
    def pool(x, offsets):
        return ours.segment_reduce(x.sin(), "logsumexp", offsets=offsets).sum()

    x, offsets = torch.randn(6, 3, requires_grad=True), torch.tensor([0, 2, 6])
    compiled = torch.compile(pool, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(*(torch.autograd.grad(f(x, offsets), x) for f in (pool, compiled)))


def bag_pair(theirs=None, **settings):
    peer = torch.nn.EmbeddingBag(30, 9, **(settings if theirs is None else theirs))
    bag = ours.EmbeddingBag(30, 9, **settings)
    bag.load_state_dict(peer.state_dict(), strict=theirs is None)
    return bag, peer


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize(
    "settings",
    [{}, {"padding_idx": -27}, {"include_last_offset": True}, {"max_norm": 1.5}, {"sparse": True}],
    ids=str,
)
def test_the_bag_is_a_drop_in(mode, settings):
    bag, peer = bag_pair(mode=mode, **settings)
    peer.sparse = peer.sparse and mode != "max"  # which PyTorch lacks
    indices = torch.randint(0, 8, [40])
    for inputs in ((indices, torch.tensor([0, 5, 5, 22, 40])), (indices.view(8, 5).int(),)):
        weights = [torch.linspace(-1, 1, 40).view(inputs[0].shape).requires_grad_() for _ in "ab"]
        results = [
            module(*inputs, per_sample_weights=w if mode == "sum" else None)
            for module, w in zip((bag, peer), weights, strict=True)
        ]
        for result in results:
            result.square().sum().backward()
        torch.testing.assert_close(*results)
        torch.testing.assert_close(weights[0].grad, weights[1].grad)
        torch.testing.assert_close(
            bag.weight.grad.to_dense(), peer.weight.grad.to_dense(), atol=1e-4, rtol=1e-5
        )
        assert bag.weight.grad.is_sparse == bag.sparse


def test_a_frozen_table_still_trains_its_weights():
    table = torch.randn(5, 4)
    bag = ours.EmbeddingBag.from_pretrained(table, mode="sum")
    weights, upstream = torch.ones(1, 2, requires_grad=True), torch.randn(1, 4)
    bag(torch.tensor([[3, 1]]), per_sample_weights=weights).backward(upstream)
    torch.testing.assert_close(weights.grad, upstream @ table[[3, 1]].T)
    assert bag.weight.grad is None


@pytest.mark.parametrize(
    ("name", "peer_name"), [("sgd", "SGD"), ("adagrad", "Adagrad"), ("adam", "SparseAdam")]
)
@pytest.mark.filterwarnings("ignore:Sparse invariant")
def test_the_fused_optimiser_follows_pytorchs_and_resumes(name, peer_name):
    bag, peer = bag_pair({"sparse": True, "mode": "sum"}, mode="sum", optimizer=name, lr=0.05)
    optimiser = getattr(torch.optim, peer_name)(peer.parameters(), lr=0.05)
    for _ in range(6):
        indices, upstream = torch.randint(0, 30, [4, 5]), torch.randn(4, 9)
        weights = [torch.full([4, 5], 0.5, requires_grad=True) for _ in "ab"]
        optimiser.zero_grad()
        for module, w in zip((bag, peer), weights, strict=True):
            module(indices, per_sample_weights=w).backward(upstream)
        optimiser.step()
        torch.testing.assert_close(bag.weight, peer.weight)
        torch.testing.assert_close(weights[0].grad, weights[1].grad)
        assert bag.weight.grad is None
        state = copy.deepcopy(bag.state_dict())
        bag = ours.EmbeddingBag(30, 9, mode="sum", optimizer=name, lr=0.05)
        bag.load_state_dict(state)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_gradient_can_be_scaled_by_frequency(sparse):
    bag = ours.EmbeddingBag(9, 4, mode="sum", scale_grad_by_freq=True, sparse=sparse, padding_idx=2)
    peer = torch.nn.Embedding(9, 4, scale_grad_by_freq=True, padding_idx=2)
    indices, upstream = torch.randint(7, [6, 5]), torch.randn(6, 4)
    bag(indices).backward(upstream)
    peer(indices).sum(1).backward(upstream)
    torch.testing.assert_close(bag.weight.grad.to_dense(), peer.weight.grad)

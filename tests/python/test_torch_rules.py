"""What PyTorch expects of any operation: its transforms, version counters, autocast and meta."""

import importlib
from functools import partial

import pytest

from gradfold import ops

pytestmark = pytest.mark.torch

REDUCERS = ["sum", "mean", "max", "min", "logsumexp", "logmeanexp"]


# Imported late, since `make test` collects this file without PyTorch.
@pytest.fixture(autouse=True)
def _import_torch():
    global torch, ours, func, forward_ad, assert_close
    torch = importlib.import_module("torch")
    ours = importlib.import_module("gradfold.torch")
    func, forward_ad = torch.func, torch.autograd.forward_ad
    assert_close = partial(torch.testing.assert_close, equal_nan=True)
    torch.manual_seed(0)


def layouts():
    """For values of (6, 3). Some segments are empty, or hold only padding."""
    indices = torch.tensor([5, 0, 2, 5, 1, 1])
    return [
        {"offsets": torch.tensor([0, 2, 2, 6], dtype=torch.int32)},
        {"ids": torch.tensor([1, 0, 3, 1, 1, 0])},
        {"lengths": torch.tensor([1, 4, 1]), "indices": indices, "padding_idx": -5},
        {"indices": indices},
        {"lengths": [2, 1], "axis": -1},
        {"axis": None},
    ]


def finite(reduce, layout):
    return lambda x, weights=None: ours.segment_reduce(x, reduce, weights=weights, **layout).clamp(
        min=-99
    )


EVERY_MODE = {"check_forward_ad": True, "check_batched_grad": True, "fast_mode": True}


@pytest.mark.parametrize("reduce", REDUCERS)
def test_forward_batched_and_second_derivatives_match_finite_differences(reduce):
    x = torch.randn(6, 3, dtype=torch.float64, requires_grad=True)
    for layout in layouts():
        pool = finite(reduce, layout)
        assert torch.autograd.gradcheck(pool, x, check_batched_forward_grad=True, **EVERY_MODE)
        assert torch.autograd.gradgradcheck(pool, x, check_fwd_over_rev=True, fast_mode=True)


def test_so_do_those_of_weights_even_if_they_come_from_the_values():
    x = torch.randn(6, 3, dtype=torch.float64, requires_grad=True)
    weights = torch.randn(6, dtype=torch.float64, requires_grad=True)
    for layout in layouts()[:4]:
        pool = finite("sum", layout)
        assert torch.autograd.gradcheck(pool, (x, weights), **EVERY_MODE)
        assert torch.autograd.gradgradcheck(pool, (x, weights), fast_mode=True)
        assert_close(
            *(
                torch.autograd.grad(pool(x, x[:, 0]).sum(), x, create_graph=twice)
                for twice in (False, True)
            )
        )


@pytest.mark.parametrize("reduce", REDUCERS)
def test_torch_func_agrees_with_the_kernels_on_ties_and_infinities(reduce):
    x = torch.randint(2, [6, 3]).float()
    x[:2, 0] = -torch.inf
    x[3, 1] = torch.nan if reduce in ("max", "min") else 4
    for layout in layouts():
        pool = partial(ours.segment_reduce, reduce=reduce, **layout)
        jacobian = torch.autograd.functional.jacobian(pool, x)
        assert_close(func.jacrev(pool)(x), jacobian)
        assert_close(func.jacfwd(pool)(x), jacobian)
        assert_close(func.vjp(pool, x)[0], pool(x), atol=0, rtol=0)


def test_every_nesting_of_modes_gives_the_hessian():
    x = torch.randn(5, dtype=torch.float64)
    expected = func.hessian(lambda x: x.logsumexp(0))(x)
    for outer in (func.jacfwd, func.jacrev):
        for inner in (func.jacfwd, func.jacrev):
            assert_close(outer(inner(lambda x: ours.segment_reduce(x, "logsumexp")))(x), expected)


@pytest.mark.parametrize("reduce", REDUCERS)
def test_vmap_over_values_and_segments(reduce):
    x, ids = torch.randn(6, 4, 3, requires_grad=True), torch.randint(2, [4, 6])

    def pool(x, ids, count=2):
        return ours.segment_reduce(x, reduce, ids=ids, num_segments=count)

    found = func.vmap(pool, (1, 0))(x, ids)
    expected = torch.stack([pool(x[:, k], ids[k]) for k in range(4)])
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(y, x, torch.ones_like(y)) for y in (found, expected)))
    assert func.vmap(pool, (1, 0))(x[:, :0], ids[:0]).shape == (0, 2, 3)
    with pytest.raises(ValueError, match="give num_segments"):
        func.vmap(partial(pool, x[:, 0], count=None))(ids * torch.arange(4)[:, None])
    with pytest.raises(ValueError, match=r"ids\[\d\] is 7"):
        func.vmap(pool, (1, 0))(x, ids * 7)


@pytest.mark.parametrize("settings", [{}, {"padding_idx": 1}, {"scale_grad_by_freq": True}])
def test_per_sample_gradients_of_a_bag(settings):
    bag, samples = ours.EmbeddingBag(5, 3, **settings), torch.randint(5, [4, 2, 3])

    def loss(table, sample):
        return func.functional_call(bag, {"weight": table}, sample).square().sum()

    expected = [torch.autograd.grad(loss(bag.weight, one), bag.weight)[0] for one in samples]
    found = func.vmap(func.grad(loss), (None, 0))(bag.weight.detach(), samples)
    assert_close(found, torch.stack(expected))


def test_a_sparse_gradient_stays_sparse_under_vmap_and_create_graph():
    bag, samples = ours.EmbeddingBag(5, 3, sparse=True), torch.randint(5, [4, 2, 3])
    (expected,) = torch.autograd.grad(bag(samples.view(8, 3)).sum(), bag.weight)
    for (found,) in (
        torch.autograd.grad(func.vmap(bag)(samples).sum(), bag.weight),
        torch.autograd.grad(bag(samples.view(8, 3)).sum(), bag.weight, create_graph=True),
    ):
        assert_close(found.coalesce(), expected)


def test_linearize():
    x, tangent = torch.randn(2, 6, 3)
    pool = partial(ours.segment_reduce, reduce="mean", **layouts()[0])
    assert_close(func.linearize(pool, x)[1](tangent), pool(tangent))


def test_a_compiled_transform():
    gradient = func.grad(lambda x: ours.segment_reduce(x, "logsumexp", **layouts()[0])[0].sum())
    x = torch.randn(6, 3)
    assert_close(torch.compile(gradient, backend="aot_eager")(x), gradient(x))


def test_the_operator_does_not_drop_a_tangent():
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward mode"):
        torch.ops.gradfold.segment_reduce(
            forward_ad.make_dual(torch.ones(3), torch.ones(3)), "sum", *[None] * 7, [0]
        )


def test_a_fused_step_is_refused_where_it_would_be_lost():
    bag, indices = ours.EmbeddingBag(5, 3, optimizer="sgd"), torch.tensor([[1, 2]])
    with pytest.raises(NotImplementedError, match="fused optimizer"):
        func.vmap(bag)(indices[None])
    with pytest.raises(NotImplementedError, match="fused optimizer"):
        torch.autograd.grad(bag(indices).sum(), bag.weight, create_graph=True)
    with torch.no_grad():
        assert_close(func.vmap(bag)(indices[None])[0], bag(indices))
    torch.nn.utils.parametrize.register_parametrization(bag, "weight", torch.nn.Tanh())
    with pytest.raises(ValueError, match="computed"):
        bag(indices)


def test_autograd_sees_every_write_in_place():
    bag = ours.EmbeddingBag(5, 3, mode="sum", optimizer="adagrad")
    table, out, row = torch.ones(5, 3), torch.ones(3), torch.ones(1, 3)

    def step():
        bag(torch.tensor([[1, 2]])).sum().backward()

    for tensor, write in [
        (bag.weight, step),
        (bag.squares, step),
        (table, lambda: ops.sparse_update(table, [0], row, lr=1)),
        (out, lambda: ops.segment_reduce(table, "sum", out=out)),
    ]:
        scale = torch.ones_like(tensor, requires_grad=True)
        needs_the_old_values = (scale * tensor).sum()
        write()
        with pytest.raises(RuntimeError, match="inplace"):
            torch.autograd.grad(needs_the_old_values, scale)


@pytest.mark.parametrize("mode", ["sum", "mean", "max", "logsumexp"])
def test_a_fused_bag_serves_twice_in_a_graph_unless_its_gradient_reads_the_table(mode):
    bag = ours.EmbeddingBag(5, 3, mode=mode, optimizer="sgd", lr=9)
    peer = ours.EmbeddingBag.from_pretrained(bag.weight.detach().clone(), False, mode=mode)
    loss, peers_loss = (
        (one(torch.tensor([[1, 2]])) * one(torch.tensor([[2, 3]]))).sum() for one in (bag, peer)
    )
    if mode == "logsumexp":
        with pytest.raises(RuntimeError, match="inplace"):
            loss.backward()
    else:
        (loss + peers_loss).backward()
        assert_close(bag.weight, peer.weight - 9 * peer.weight.grad)


@pytest.mark.parametrize("half", ["bfloat16", "float16"])
def test_autocast_reduces_in_float32(half):
    x = torch.randint(9, [6, 3]).float().requires_grad_()
    bag, indices = ours.EmbeddingBag(5, 3, mode="sum"), torch.randint(5, [6, 3])

    def pool(x):
        pooled = ours.segment_reduce(x @ torch.eye(3), "sum", **layouts()[0])
        return pooled, bag(indices, per_sample_weights=x @ torch.eye(3))

    with torch.autocast("cpu", getattr(torch, half)):
        found = pool(x)
    assert_close(found, pool(x))
    assert_close(*(torch.autograd.grad(y[0].sum(), x) for y in (found, pool(x))))


def test_skipping_initialisation_still_starts_the_optimiser_at_zero():
    torch.use_deterministic_algorithms(True)  # which fills empty tensors with NaN
    try:
        bag = torch.nn.utils.skip_init(ours.EmbeddingBag, 5, 3, optimizer="adam")
    finally:
        torch.use_deterministic_algorithms(False)
    assert bag.weight.isnan().all()
    assert not any(state.any() for state in bag.buffers())
    bag(torch.tensor([[1, 2]])).sum().backward()
    bag.reset_parameters()
    assert not any(state.any() for state in bag.buffers())


@pytest.mark.parametrize(
    "settings",
    [{}, {"sparse": True, "max_norm": 1}, {"optimizer": "adam", "include_last_offset": True}],
)
def test_shapes_on_the_meta_device(settings):
    bag = ours.EmbeddingBag(5, 3, device="meta", **settings)
    indices = torch.empty(4, 2, dtype=torch.int64, device="meta")
    assert all(state.is_meta for state in bag.buffers())
    assert bag(indices).shape == (4, 3)
    assert bag(indices[:, 0], indices[0]).shape == (2 - bag.include_last_offset, 3)


def test_threads_are_pytorchs():
    eager = importlib.import_module("gradfold.torch._eager")
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert eager.reduction_of([torch.ones(2), "sum", *[None] * 7, 0]).of_arrays.threads == 3
    finally:
        torch.set_num_threads(before)

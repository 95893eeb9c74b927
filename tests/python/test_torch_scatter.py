"""`gradfold.torch.scatter` against loops over every place of the result."""

import importlib
import itertools
from functools import partial

import pytest

pytestmark = pytest.mark.torch


# Imported late, since `make test` collects this file without PyTorch.
@pytest.fixture(autouse=True)
def _import_torch():
    global torch, ours, assert_close
    torch = importlib.import_module("torch")
    ours = importlib.import_module("gradfold.torch.scatter")
    assert_close = partial(torch.testing.assert_close, equal_nan=True)
    torch.manual_seed(0)


SHAPE, COUNT = (2, 7, 3), 4


def indices():
    """Yield an index and its axis, for a source of SHAPE."""
    for shape, dim in [((2,), 0), ((7,), 1), ((3,), -1), ((2, 7), 1), ((1, 7, 3), 1), (SHAPE, 0)]:
        yield torch.randint(COUNT - 1, shape), dim
    yield torch.randint(COUNT - 1, [2, 7]), 2
    yield torch.randint(COUNT - 1, [1, 7, 1], dtype=torch.int32).expand(SHAPE), -2


def segments(src, index, dim):
    """Yield each place of the result, its entries' places along `dim`, and their places in src."""
    dim %= src.ndim
    index = index.view([1] * dim + [-1]) if index.ndim == 1 else index
    index = index[(..., *[None] * (src.ndim - index.ndim))].expand(src.shape)
    sizes = [COUNT if axis == dim else size for axis, size in enumerate(src.shape)]
    for place in itertools.product(*map(range, sizes)):
        along = (index[(*place[:dim], slice(None), *place[dim + 1 :])] == place[dim]).nonzero()[
            :, 0
        ]
        yield place, along, (*place[:dim], along, *place[dim + 1 :])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "int32", "int64"])
def test_every_reducer_on_every_form_of_index(dtype):
    for index, dim in indices():
        src = torch.randint(-3, 4, SHAPE).to(getattr(torch, dtype))
        names = ("sum", "mean", "mul", "min", "max")
        found = {
            name: getattr(ours, f"scatter_{name}")(src, index, dim, None, COUNT) for name in names
        }
        for place, along, entries in segments(src, index, dim):
            terms = src[entries].double()
            mean = terms.sum() / max(len(terms), 1)
            wanted = {"sum": terms.sum(), "mul": terms.prod()}
            for name, value in (
                wanted | {"mean": mean if "float" in dtype else mean.floor()}
            ).items():
                assert_close(found[name][place], value.to(src.dtype))
            for name in ("min", "max"):
                value, first = getattr(terms, name)(0) if len(terms) else (0, None)
                argument = src.shape[dim] if first is None else along[first]
                assert (found[name][0][place], found[name][1][place]) == (value, argument)


def test_softmax_logsumexp_std_and_their_gradients():
    for index, dim in indices():
        src = torch.randn(SHAPE, dtype=torch.float64, requires_grad=True)
        names = ("softmax", "log_softmax", "logsumexp", "std", "mul", "mean")
        calls = [
            partial(getattr(ours, f"scatter_{name}"), index=index, dim=dim, dim_size=COUNT)
            for name in names
        ]
        softmax, log_softmax, logsumexp, std, *_ = (call(src) for call in calls)
        for place, along, entries in segments(src, index, dim):
            terms = src[entries]
            assert_close(softmax[entries], terms.softmax(0))
            assert_close(log_softmax[entries], terms.log_softmax(0))
            assert_close(logsumexp[place], terms.logsumexp(0) if len(along) else terms.sum())
            assert_close(std[place], terms.std() if len(along) > 1 else terms.sum() * 0)
        for call in calls:
            assert torch.autograd.gradcheck(call, src, fast_mode=True)


def test_whole_numbers_are_exact_and_halves_do_not_stall():
    index = torch.zeros(3, dtype=torch.int64)
    large = torch.tensor([2**60 + 1, 2**60 + 2, 4])
    assert ours.scatter_sum(large, index).item() == 2**61 + 7
    assert [one.item() for one in ours.scatter_max(large, index)] == [2**60 + 2, 1]
    assert (
        ours.scatter_mean(torch.full([3], 2**31 - 1, dtype=torch.int32), index).item() == 2**31 - 1
    )
    assert ours.scatter_mean(torch.tensor([1j, 2j, 3]), index).item() == 1 + 1j
    odd = torch.tensor([-1, -1, -2])
    assert (ours.scatter_mean(odd, index).item(), ours.segment_mean_coo(odd, index).item()) == (
        -2,
        -1,
    )
    assert ours.scatter_sum(torch.ones(1024).bfloat16(), index[:1]).item() == 1024


def test_what_out_held_takes_part():
    src, index = torch.tensor([1.0, 5, 3], requires_grad=True), torch.tensor([0, 0, 1])
    for name, wanted in {
        "sum": [10, 7, 4],
        "mean": [5, 7, 4],
        "mul": [20, 12, 4],
        "min": [1, 3, 4],
        "max": [5, 4, 4],
    }.items():
        out = torch.full([3], 4.0)
        assert ours.scatter(src, index, out=out, reduce=name) is out
        assert out.tolist() == wanted

        def into(x, held, name=name):
            return ours.scatter(x, index, out=held.clone(), reduce=name)

        held = torch.full([3], 4.0, dtype=torch.float64, requires_grad=True)
        assert torch.autograd.gradcheck(into, (src.double(), held))
    assert ours.scatter_max(src, index, out=torch.full([3], 4.0))[1].tolist() == [1, 3, 3]
    assert_close(
        ours.scatter_logsumexp(src, index, out=torch.full([3], 4.0)),
        torch.tensor([[1, 5, 4], [3, 4, -torch.inf], [4, -torch.inf, -torch.inf]]).logsumexp(1),
    )
    assert ours.segment_csr(src, torch.tensor([0, 2, 3, 3]), torch.ones(3)).tolist() == [6, 3, 0]


def test_a_large_eps_counts():
    src, index = torch.tensor([2.0, 2]), torch.tensor([0, 0])
    assert_close(ours.scatter_log_softmax(src, index, eps=2.0).exp(), torch.full([2], 0.25))


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_runs_that_leave_entries_out_or_differ_by_row(dtype):
    src = torch.arange(12).view(2, 6).to(getattr(torch, dtype))
    indptr = torch.tensor([[1, 3, 3, 5], [0, 1, 2, 6]])
    assert ours.segment_csr(src, indptr).tolist() == [[3, 0, 7], [6, 7, 38]]
    assert ours.segment_csr(src[0], indptr[0], reduce="mul").tolist() == [2, 1, 12]
    assert ours.segment_max_csr(src, indptr)[1].tolist() == [[2, 6, 4], [0, 1, 5]]
    assert ours.segment_min_csr(src[1], torch.tensor([0, 2, 2, 6]))[1].tolist() == [0, 6, 2]
    spread = ours.gather_csr(src[:, :3], indptr, torch.full_like(src, -1))
    assert spread.tolist() == [[-1, 0, 0, 2, 2, -1], [6, 7, 8, 8, 8, 8]]
    assert ours.gather_coo(src, indptr[:, :3]).tolist() == [[1, 3, 3], [6, 7, 8]]


def test_scripted_and_compiled_functions_give_the_same_values_and_gradients():
    def model(src, index, indptr):
        weights = ours.scatter_softmax(src, index, 0, 4)
        largest, where = ours.scatter_max(src * weights, index, 0, None, 4)
        spread = ours.gather_coo(ours.scatter_std(src, index, 0, None, 4) + largest, index)
        return ours.segment_csr(spread, indptr, None, "mean").sum() + where.sum()

    src = torch.randn(9, 2, requires_grad=True)
    given = src, torch.arange(9) % 3, torch.tensor([0, 2, 9])
    wanted = model(*given)
    gradient = torch.autograd.grad(wanted, src)
    for run in (torch.jit.script(model), torch.compile(model, backend="aot_eager", fullgraph=True)):
        found = run(*given)
        assert_close((found, torch.autograd.grad(found, src)), (wanted, gradient))
    assert_close(torch.func.grad(model)(*given), gradient[0])


def test_errors_show_the_indices_and_shapes_and_leave_out_alone():
    src, out = torch.ones(2, 3), torch.full([2, 2], 7.0)
    index = torch.tensor([[0, 1, 1], [1, 2, 0]])
    for action, message in [
        (
            lambda: ours.scatter(src, index, out=out),
            r"index\[1, 1\] is 2, outside the range \[0, 2",
        ),
        (lambda: ours.scatter(src, index - 1, out=out), r"index\[0, 0\] is -1"),
        (lambda: ours.scatter(src[0], index[1], out=out[0]), r"\[1\] is 2, outside the range"),
        (
            lambda: ours.scatter(src, index[:, :2], out=out),
            r"\(2, 2\) does not broadcast to \(2, 3",
        ),
        (lambda: ours.scatter(src, index[0, :2], 0, out), r"shape \(2, 3\) on cpu; got .* \(2, 2"),
        (lambda: ours.scatter(src, index, 2), "dim 2 is out of range"),
        (lambda: ours.scatter(src, index, reduce="avg"), "unknown reduce 'avg'"),
        (lambda: ours.segment_csr(src, index, out), r"indptr\[1, 2\] is 0, but may not be below"),
        (lambda: ours.segment_csr(src, index * 4, out), r"indptr\[0, 1\] is 4, outside"),
        (lambda: ours.gather_coo(src, index[0, :2] * 2), r"\[1\] is 2, outside"),
        (lambda: ours.scatter_softmax(index, index), "must be floating point"),
    ]:
        with pytest.raises(ValueError, match=message):
            action()
    assert (out == 7).all()

"""The package on a CUDA card, or on the plug-in that stands in for one and runs on the host.

This file needs no conftest, so that a machine with only the wheel can run it.
"""

import contextlib
import importlib
import os
import sys
import types

import numpy as np
import pytest

import gradfold

IS_MOCK = os.environ.get("GRADFOLD_PLUGIN_PATH", "").endswith("mock-gpu")
REDUCERS = ["sum", "mean", "max", "min", "logsumexp", "logmeanexp"]

pytestmark = [pytest.mark.device, *([] if IS_MOCK else [pytest.mark.gpu])]


class MockArray:
    """As little of a CuPy array as Gradfold may use. NumPy cannot convert it."""

    device = contextlib.nullcontext()

    def __init__(self, array):
        self._array, self.shape, self.ndim = array, array.shape, array.ndim

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream):
        return self._array.__dlpack__()

    def __array__(self, *_, **__):
        raise TypeError("implicit conversion")

    def __getitem__(self, index):
        return MockArray(self._array[index])

    def reshape(self, *shape):
        return MockArray(self._array.reshape(shape))

    def get(self):
        return self._array


@pytest.fixture(autouse=True)
def _needs_a_card():
    if "cuda:0" not in gradfold.devices():
        pytest.skip("no CUDA device is usable; see gradfold devices")


@pytest.fixture
def cupy(monkeypatch):
    if not IS_MOCK:
        return pytest.importorskip("cupy")
    mock = types.SimpleNamespace(
        ndarray=MockArray,
        asarray=lambda array: MockArray(np.array(array)),
        empty=lambda shape, dtype: MockArray(np.empty(shape, dtype)),
    )
    monkeypatch.setitem(sys.modules, "cupy", mock)
    return mock


def table(rows, columns=9, dtype=np.float32):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns)).astype(dtype)
    x[:, 3] = rng.integers(0, 60, rows)
    signal = x[:, 0] * x[:, 1] + np.sin(x[:, 3]) + x[:, -1] + rng.normal(0, 0.5, rows)
    x[rng.random(rows) < 0.1, 1] = np.nan
    return x, signal


def saved(model, folder):
    model.save(folder / "model.gf")
    return (folder / "model.gf").read_bytes()


CASES = {
    "small": (3000, 9, 3, {"subsample": 0.8}),
    "packed cells": (200_000, 28, 2, {"num_leaves": 255}),
    "counted cells": (200_000, 9, 0, {"max_depth": 8, "grow_policy": "depthwise"}),
    "wide": (5000, 150, 2, {"colsample_bytree": 0.5, "colsample_bynode": 0.5}),
    "many bins": (70_000, 9, 0, {"max_bin": 20_000}),
    "constraints": (9000, 9, 0, {"monotone_constraints": {"8": 1}, "path_smooth": 5}),
    "random thresholds": (9000, 9, 2, {"extra_trees": True, "boosting_type": "dart"}),
    "quantiles": (9000, 9, 0, {"objective": "quantile"}),
    "mvs": (9000, 9, 2, {"data_sample_strategy": "mvs"}),
    "streamed": (200_000, 28, 2, {"device_memory": "4M"}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_cpus_bytes(case, tmp_path):
    rows, columns, classes, options = CASES[case]
    x, y = table(rows, columns)
    kind = gradfold.BoostedClassifier if classes else gradfold.BoostedRegressor
    y = np.digitize(y, [0, 1][: classes - 1]) if classes else y
    there = kind(n_estimators=3, device="cuda", **options).fit(x, y, categorical_feature=[3])
    here = kind(n_estimators=3, **options).set_params(device_memory=None)
    assert saved(there, tmp_path) == saved(here.fit(x, y, categorical_feature=[3]), tmp_path)
    np.testing.assert_array_equal(there.predict(x, True), here.predict(x, True))
    np.testing.assert_array_equal(there.explain(x[:999]), here.explain(x[:999]))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("view", [np.s_[:, :], np.s_[::2, 1:], np.s_[::-1, ::-1]])
def test_arrays_on_the_card_stay_there(cupy, dtype, view, tmp_path):
    x, y = table(3000, dtype=dtype)
    x_there, y_there, x, y = cupy.asarray(x)[view], cupy.asarray(y)[view[0]], x[view], y[view[0]]
    here = gradfold.BoostedRegressor(n_estimators=3).fit(x, y)
    there = gradfold.BoostedRegressor(n_estimators=3)
    there.fit(x_there, y_there, eval_set=[(x_there[:100], y_there[:100])])
    assert saved(there, tmp_path) == saved(here, tmp_path)
    np.testing.assert_array_equal(there.predict(x_there).get(), here.predict(x))
    np.testing.assert_array_equal(there.explain(x_there).get(), here.explain(x))
    assert there.score(x_there, y_there) == here.score(x, y)
    # What runs on the CPU comes back there.
    assert isinstance(there.set_params(device="cpu").predict(x_there), np.ndarray)


def test_an_automatic_fit_of_classes_on_the_card(cupy, tmp_path):
    x, y = table(400)
    y = np.digitize(y, [0, 1]) * 5
    x_there = cupy.asarray(x)
    here = gradfold.BoostedClassifier(learning_rate=0.9).fit(x, y, categorical_feature=[3])
    there = gradfold.BoostedClassifier(learning_rate=0.9)
    there.fit(gradfold.Dataset(x_there, cupy.asarray(y), categorical_feature=[3], copy=False))
    assert saved(there, tmp_path) == saved(here, tmp_path)
    np.testing.assert_array_equal(there.predict(x_there), here.predict(x))
    np.testing.assert_array_equal(there.predict_proba(x_there).get(), here.predict_proba(x))
    np.testing.assert_array_equal(there.explain(x_there).get(), here.explain(x))
    np.testing.assert_array_equal(there.apply(x_there), here.apply(x))


def test_bad_arrays_on_the_card_are_refused(cupy):
    x, y = table(100)
    model = gradfold.BoostedRegressor(n_estimators=1).fit(cupy.asarray(x), y)
    assert model.predict(cupy.asarray(x[:0])).shape == (0,)
    with pytest.raises(ValueError, match="X has 8 features"):
        model.predict(cupy.asarray(x[:, 1:]))
    with pytest.raises(ValueError, match="X must have 2 dimensions"):
        model.predict(cupy.asarray(x[0]))
    with pytest.raises(ValueError, match="cuda:0 has 3 dimensions"):
        model.predict(cupy.asarray(x[None]))
    with pytest.raises(ValueError, match="cannot be read; convert it to float32"):
        model.predict(cupy.asarray(x + 1j))


@pytest.fixture
def torch():
    return importlib.import_module("torch")


@pytest.fixture
def card(torch, monkeypatch):
    """A context in which `gradfold.torch` uses the card, and which gives the tensors' device."""
    importlib.import_module("gradfold.torch")

    @contextlib.contextmanager
    def real():
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            yield "cuda"
        stream.synchronize()

    @contextlib.contextmanager
    def mock():
        there = gradfold.torch._cuda
        with monkeypatch.context() as patch:
            patch.setattr(there, "_current_stream", lambda _: contextlib.nullcontext(("cuda", 0)))
            patch.setattr(gradfold.torch._eager, "CpuReduction", lambda a: there.CudaReduction(*a))
            yield "cpu"

    return mock if IS_MOCK else real


def layouts(torch):
    """Segments of 3000 rows. Some are empty, and some take several tiles."""
    generator = torch.Generator().manual_seed(0)
    ids = torch.randint(-200, 90, [3000], generator=generator).abs().clamp(max=95)
    indices = torch.randint(0, 3000, [3000], generator=generator) // 30
    lengths = torch.tensor([0, 256, 257, 1, 0, 0, 511, 1700, 275, 0])
    return [
        {"lengths": lengths},
        {"offsets": torch.nn.functional.pad(lengths.cumsum(0), (1, 0)).int()},
        {"ids": ids, "num_segments": 99},
        {"ids": ids.sort().values.int()},
        {"lengths": lengths, "indices": indices, "padding_idx": 7},
        {"ids": ids, "indices": indices, "padding_idx": -2999, "sparse": True},
        {},
    ]


def passes(torch, device, values, reduce, layout):
    """Return the result, and the gradients of the values and of any weights."""
    tensors = {name: one for name, one in layout.items() if isinstance(one, torch.Tensor)}
    layout = layout | {name: one.detach().to(device) for name, one in tensors.items()}
    leaves = [values.detach().to(device), *([layout["weights"]] if "weights" in layout else [])]
    for leaf in leaves:
        leaf.requires_grad_()
    result = gradfold.torch.segment_reduce(leaves[0], reduce, **layout)
    result.backward(torch.arange(result.numel()).cos().to(result).reshape(result.shape))
    return [result.detach().cpu(), *(leaf.grad.to_dense().cpu() for leaf in leaves)]


@pytest.mark.parametrize("reduce", [*REDUCERS, "weighted_sum"])
@pytest.mark.parametrize(("width", "dtype"), [(1, "float64"), (8, "float32"), (6, "float64")])
def test_reductions_of_tensors_equal_the_cpus(torch, card, reduce, width, dtype):
    torch.manual_seed(0)
    values = torch.randn(3000, width, dtype=getattr(torch, dtype))
    weights = {"weights": values[:, 0].sin()} if reduce == "weighted_sum" else {}
    cases = [(values, layout | weights) for layout in layouts(torch)]
    if not weights:
        cases.append((values.expand(2, -1, -1) * 1, layouts(torch)[2] | {"axis": 1}))
        cases.append((values.reshape(3, 1000, width), {"axis": (1, 2)}))
        cases.append((values[:0], {"lengths": torch.tensor([0, 0])}))
    tolerance = 1e-3 if dtype == "float32" else 1e-10
    for given, layout in cases:
        with card() as device:
            found = passes(torch, device, given, reduce, layout)
        expected = passes(torch, "cpu", given, reduce, layout)
        torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance / 10)


@pytest.mark.parametrize(
    "layout",
    [
        {"ids": [0, -1, 1]},
        {"ids": [0, 2, 1], "num_segments": 2},
        {"ids": [0, 1]},
        {"ids": [0.0, 1.0, 1.0]},
        {"offsets": [0, 2, 1, 3]},
        {"offsets": [1, 3]},
        {"offsets": []},
        {"lengths": [4, -1]},
        {"lengths": [1, 1]},
        {"lengths": [1, 1], "indices": [0, 3]},
        {"lengths": [1, 1], "indices": [0, 1], "padding_idx": 3},
        {"lengths": [3], "weights": [1.0]},
        {"lengths": [3], "padding_idx": 0},
    ],
)
def test_bad_indices_get_the_cpus_error(torch, card, layout):
    def message(device):
        given = {
            name: torch.tensor(one, device=device) if isinstance(one, list) else one
            for name, one in layout.items()
        }
        with pytest.raises((ValueError, TypeError)) as caught:
            gradfold.torch.segment_reduce(torch.ones(3, 2, device=device), "sum", **given)
        return str(caught.value)

    with card() as device:
        found = message(device)
    assert found == message("cpu")


def test_a_bag_follows_pytorchs_when_traced_too(torch, card):
    with card() as device:
        theirs = torch.nn.EmbeddingBag(50, 8, mode="max", device=device)
        ours = gradfold.torch.EmbeddingBag(
            50, 8, mode="max", _weight=theirs.weight.detach().clone()
        )
        indices = torch.randint(0, 50, (30, 4), device=device)
        for bag in (theirs, torch.compile(ours, backend="aot_eager")):
            bag(indices).square().sum().backward()
        torch.testing.assert_close(ours.weight.grad, theirs.weight.grad)


@pytest.mark.gpu
@pytest.mark.skipif(IS_MOCK, reason="it needs PyTorch's own CUDA tensors")
def test_trees_take_cuda_tensors_from_a_busy_stream(torch, card):
    x, y = table(3000)
    here = gradfold.BoostedRegressor(n_estimators=3).fit(x, y)
    with card():
        source = torch.tensor(x, device="cuda", requires_grad=True)
        torch.cuda._sleep(200_000_000)
        late = source * 1
        there = gradfold.BoostedRegressor(n_estimators=3).fit(late, torch.tensor(y).cuda())
        np.testing.assert_array_equal(there.predict(late).cpu(), here.predict(x))
        with pytest.raises(NotImplementedError, match="fused optimizer runs on the CPU only"):
            gradfold.torch.EmbeddingBag(5, 2, optimizer="sgd").cuda()(torch.tensor([[1]]).cuda())

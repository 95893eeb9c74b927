"""`Conv2d` and `ConvTranspose2d` against PyTorch's own."""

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


def twins(kind, *sizes, **settings):
    mine, theirs = (getattr(home, kind)(*sizes, **settings) for home in (ours, torch.nn))
    mine.load_state_dict(theirs.state_dict())
    return mine, theirs


def value_and_gradients(layer, x, *more):
    y = layer(x, *more)
    wanted = [one for one in (x, *layer.parameters()) if one.requires_grad]
    return y, torch.autograd.grad((y * torch.arange(y.numel()).view(y.shape).sin()).sum(), wanted)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    ("kind", "sizes", "settings"),
    [
        ("Conv2d", (16, 32, 3), {"padding": 1}),
        ("Conv2d", (4, 6, (2, 3)), {"stride": (2, 1), "padding": (0, 2), "groups": 2}),
        ("Conv2d", (4, 4, 4), {"padding": "same", "groups": 4, "bias": False}),
        ("Conv2d", (3, 5, 3), {"padding": 2, "dilation": 2, "padding_mode": "circular"}),
        ("ConvTranspose2d", (4, 6, 3), {"stride": 2, "padding": 1, "output_padding": 1}),
        ("ConvTranspose2d", (4, 6, (2, 3)), {"dilation": 2, "groups": 2, "bias": False}),
    ],
)
def test_values_and_gradients(kind, sizes, settings):
    layers = twins(kind, *sizes, **settings)
    x = torch.randn(3, sizes[0], 8, 11, requires_grad=True)
    assert "gradfold" in type(layers[0](x).grad_fn).__name__
    for given in (x, x[0], x.detach(), x.to(memory_format=torch.channels_last), x[:0]):
        assert_close(*(value_and_gradients(one, given) for one in layers), atol=2e-4, rtol=1e-4)
    assert_close(torch.jit.script(layers[0])(x), layers[1](x))
    assert_close(*(value_and_gradients(one.double(), x.double()) for one in layers))


def test_an_output_size_and_a_frozen_weight():
    layers = [one.requires_grad_(False) for one in twins("ConvTranspose2d", 2, 3, 3, stride=3)]
    x = torch.randn(2, 2, 4, 4, requires_grad=True)
    assert_close(*(value_and_gradients(one, x, (13, 14)) for one in layers))


def test_second_derivatives_transforms_and_compiling():
    mine, theirs = twins("Conv2d", 2, 3, 3)
    x = torch.randn(2, 2, 5, 5, requires_grad=True)

    def penalty(layer):
        (slope,) = torch.autograd.grad(layer(x).square().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), layer.weight)

    assert_close(penalty(mine), penalty(theirs), atol=1e-3, rtol=1e-4)
    assert_close(torch.func.vmap(mine)(x), theirs(x))
    compiled = torch.compile(mine, backend="aot_eager", fullgraph=True)
    assert_close(value_and_gradients(compiled, x), value_and_gradients(mine, x), atol=0, rtol=0)


def test_a_wrong_shape_is_shown():
    with pytest.raises(ValueError, match=r"the input \(1, 3, 5, 5\) has 3 channels"):
        ours.Conv2d(2, 3, 3)(torch.ones(1, 3, 5, 5))

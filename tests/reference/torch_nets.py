"""The presets in PyTorch, for the tests to follow and the benchmarks to race."""

import itertools

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from reference.chess_features import SIZES, shared_rows

FEATURES = {
    "nnue-768": "chess768",
    "nnue-pairwise": "buckets",
    "nnue-halfkp": "halfkp",
    "nnue-sf15": "halfkav2_hm",
}


def as_tensors(inputs, form="bag"):
    """Return both views as one list of bags or, in the form "dense", as one matrix."""
    views = np.concatenate([inputs["board.mover"], inputs["board.other"]])
    used = views >= 0
    bucket = torch.from_numpy(inputs["board.bucket"]) if "board.bucket" in inputs else None
    if form == "dense":
        matrix = np.zeros((len(views), 768), np.float32)
        matrix[used.nonzero()[0], views[used]] = 1
        return torch.from_numpy(matrix), bucket
    offsets = np.r_[0, used.sum(1).cumsum()[:-1]]
    return (torch.from_numpy(views[used]), torch.from_numpy(offsets)), bucket


class Weights(nn.Module):
    """A weight and a bias. `shared` gives the shape of a part that starts at 0 and adds to them."""

    def __init__(self, shape, bias_shape, bound, shared=()):
        super().__init__()
        self.weight = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.bias = (
            nn.Parameter(torch.empty(bias_shape).uniform_(-bound, bound)) if bias_shape else None
        )
        self.shared = nn.ParameterList(torch.zeros(part) for part in shared)


class Table(Weights):
    rounds = False  # if set, its rows and their gradients pass through bfloat16, as in Gradfold

    def __init__(self, features, width, bias, factorise, sparse):
        self.map = torch.from_numpy(shared_rows(features)) if factorise else None
        shared = [(int(self.map.max()) + 1, width)] if factorise else []
        super().__init__((SIZES[features], width), [width] * bias, SIZES[features] ** -0.5, shared)
        self.sparse = sparse

    def whole(self):
        return self.weight + self.shared[0][self.map].sum(1) if self.shared else self.weight

    def forward(self, views):
        """Return (2, rows, width)."""
        if isinstance(views, tuple):
            rows = self.whole()
            if self.rounds:
                rows = rows + (rows.bfloat16().float() - rows).detach()
            sums = functional.embedding_bag(
                views[0], rows, views[1], mode="sum", sparse=self.sparse
            )
            if self.rounds:
                sums.register_hook(lambda gradient: gradient.bfloat16().float())
        else:
            sums = views @ self.weight
        return (sums if self.bias is None else sums + self.bias).unflatten(0, (2, -1))


class Stacks(Weights):
    def __init__(self, inputs, outputs, factorise=False):
        shared = [(outputs, inputs), (outputs,)] if factorise else []
        super().__init__((8, outputs, inputs), (8, outputs), inputs**-0.5, shared)

    def whole(self):
        return self.weight + self.shared[0] if self.shared else self.weight

    def forward(self, x, bucket):
        bias = self.bias + self.shared[1] if self.shared else self.bias
        every = functional.linear(x, self.whole().flatten(0, 1), bias.flatten())
        return every.unflatten(1, (8, -1))[torch.arange(len(x)), bucket]


class Nnue768(nn.Module):
    scale = 1

    def __init__(self, factorise=False, sparse=False):
        super().__init__()
        self.transformer = Table("chess768", 512, True, False, sparse)
        self.output = nn.Linear(1024, 1)

    def forward(self, views, bucket):
        return self.output(torch.cat(self.transformer(views).clamp(0, 1).square().unbind(), 1))


class NnuePairwise(nn.Module):
    scale = 1

    def __init__(self, factorise=False, sparse=False):
        super().__init__()
        self.transformer = Table("buckets", 1024, True, factorise, sparse)
        self.hidden1 = Stacks(1024, 16, factorise)
        self.hidden2, self.output = Stacks(16, 32), Stacks(32, 1)

    def forward(self, views, bucket):
        low, high = self.transformer(views).clamp(0, 1).chunk(2, 2)
        x = self.hidden1(torch.cat((low * high).unbind(), 1), bucket).clamp(0, 1).square()
        return self.output(self.hidden2(x, bucket).clamp(0, 1).square(), bucket)


class NnueHalfKp(nn.Module):
    scale = 600 / 400

    def __init__(self, factorise=False, sparse=False):
        super().__init__()
        self.transformer = Table("halfkp", 256, True, factorise, sparse)
        self.hidden1, self.hidden2, self.output = (
            nn.Linear(512, 32),
            nn.Linear(32, 32),
            nn.Linear(32, 1),
        )

    def forward(self, views, bucket):
        x = torch.cat(self.transformer(views).clamp(0, 1).unbind(), 1)
        return self.output(self.hidden2(self.hidden1(x).clamp(0, 1)).clamp(0, 1))


class NnueSf15(nn.Module):
    scale = 600 / 400

    def __init__(self, factorise=False, sparse=False):
        super().__init__()
        self.transformer = Table("halfkav2_hm", 1024, True, factorise, sparse)
        self.psqt = Table("halfkav2_hm", 8, False, factorise, sparse)
        self.hidden1, self.hidden2, self.positional = (
            Stacks(1024, 16, factorise),
            Stacks(30, 32),
            Stacks(32, 1),
        )

    def forward(self, views, bucket):
        low, high = self.transformer(views).clamp(0, 1).chunk(2, 2)
        linear, skip = self.hidden1(
            torch.cat((low * high).unbind(), 1) * (127 / 128), bucket
        ).split([15, 1], 1)
        both = torch.cat([linear.square() * (127 / 128), linear], 1).clamp(0, 1)
        mover, other = self.psqt(views)
        material = (mover - other).gather(1, bucket[:, None]) / 2
        return self.positional(self.hidden2(both, bucket).clamp(0, 1), bucket) + skip + material


CHESS_NETS = {
    "nnue-768": Nnue768,
    "nnue-pairwise": NnuePairwise,
    "nnue-halfkp": NnueHalfKp,
    "nnue-sf15": NnueSf15,
}


def chess_loss(net, tensors, targets):
    return functional.mse_loss(torch.sigmoid(net(*tensors)[:, 0] * net.scale), targets)


class ResNet(nn.Module):
    WIDTHS = (1, 48, 48, 48, 96, 96, 96)

    def __init__(self):
        super().__init__()
        for number, sizes in enumerate(itertools.pairwise(self.WIDTHS), 1):
            self.add_module(f"conv{number}", nn.Conv2d(*sizes, 3, padding=1, bias=False))
            self.add_module(f"norm{number}", nn.BatchNorm2d(sizes[1]))
        self.output = nn.Linear(self.WIDTHS[-1] * 7 * 7, 10)
        self.drop = nn.Dropout(0.3)

    def unit(self, number, x, halves=False):
        x = getattr(self, f"conv{number}")(x)
        x = getattr(self, f"norm{number}")(functional.max_pool2d(x, 2) if halves else x)
        return functional.relu(x, inplace=True)

    def forward(self, x):
        for first in (1, 4):
            x = self.unit(first, x, halves=True)
            x = x + self.unit(first + 2, self.unit(first + 1, x))
        return self.output(self.drop(x.flatten(1)))


def image_net(preset):
    """For 28 × 28 grey images and 10 classes. The layers with weights have the preset's names."""
    if preset == "resnet":
        return ResNet()
    halve = {"kernel_size": 4, "stride": 2, "padding": 1}
    layers = {
        "lenet": lambda: [
            ("conv1", nn.Conv2d(1, 6, 5, padding=2)), nn.ReLU(True), nn.MaxPool2d(2),
            ("conv2", nn.Conv2d(6, 16, 5)), nn.ReLU(True), nn.MaxPool2d(2), nn.Flatten(),
            ("hidden1", nn.Linear(400, 120)), nn.ReLU(True),
            ("hidden2", nn.Linear(120, 84)), nn.ReLU(True),
            ("output", nn.Linear(84, 10)),
        ],
        "cnn": lambda: [
            ("conv1", nn.Conv2d(1, 32, 3, padding=1)), nn.ReLU(True), nn.MaxPool2d(2),
            ("conv2", nn.Conv2d(32, 64, 3, padding=1)), nn.ReLU(True), nn.MaxPool2d(2),
            nn.Flatten(), ("hidden", nn.Linear(3136, 128)), nn.ReLU(True),
            ("output", nn.Linear(128, 10)),
        ],
        "autoencoder": lambda: [
            ("down1", nn.Conv2d(1, 16, **halve)), nn.ReLU(True),
            ("down2", nn.Conv2d(16, 32, **halve)), nn.ReLU(True),
            ("up1", nn.ConvTranspose2d(32, 16, **halve)), nn.ReLU(True),
            ("up2", nn.ConvTranspose2d(16, 1, **halve)),
        ],
    }[preset]()  # fmt: skip
    net = nn.Sequential()
    for index, layer in enumerate(layers):
        net.add_module(*(layer if isinstance(layer, tuple) else (str(index), layer)))
    return net


def image_loss(preset):
    return functional.mse_loss if preset == "autoencoder" else functional.cross_entropy

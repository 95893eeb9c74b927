"""What a column of many categories does to the loss, against arbitrary codes for it."""

import statistics
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import datasets
from datasets import Dataset
from harness import print_table
from tree_fits import loss_of
from tree_trainers import Shape, fit_gradfold

FEW_CATEGORIES = 32


def as_codes(data: Dataset) -> Dataset:
    """Turn each column of many categories into numbers, in a shuffled order."""
    x, few = data.x.copy(), []
    for column in data.categorical:
        present = ~np.isnan(x[:, column])
        codes = x[present, column].astype(int)
        if codes.max() < FEW_CATEGORIES:
            few.append(column)
        else:
            x[present, column] = np.random.default_rng(column).permutation(codes.max() + 1)[codes]
    return replace(data, x=x, categorical=few)


def loss(data: Dataset, shape: Shape, **options: float) -> float:
    return loss_of(data, fit_gradfold(data, shape, **options)(data.held_out[0]))


def rows() -> Iterator[list[str]]:
    ratios = []
    tables = {"flights": datasets.flights, "adult": datasets.adult} | datasets.tuning_tables(4000)
    for name, make in tables.items():
        coded = as_codes(data := make())
        if coded.categorical == data.categorical:
            continue
        ratios.append([])
        for shape in (Shape(31), Shape(256, 8)):
            of_codes = loss(coded, shape)
            ratios[-1] += [loss(data, shape, cat_penalty=one) / of_codes for one in (1, 0)]
        yield [name, *(f"{ratio:.3f}" for ratio in ratios[-1])]
    means = map(statistics.geometric_mean, zip(*ratios, strict=True))
    yield ["**Geometric mean**", *(f"{mean:.3f}" for mean in means)]


def losses() -> None:
    if not datasets.TUNING_TABLES.is_dir():
        return print(f"\nSkipped categories: {datasets.TUNING_TABLES} is absent")
    header = ["Table", "31 leaves", "With no penalty", "Depth 8", "With no penalty"]
    return print_table("A category's loss over that of its codes", header, rows())

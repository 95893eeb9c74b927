import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from gradfold import ops

PEERS = {
    "sum": np.sum,
    "mean": np.mean,
    "max": np.max,
    "min": np.min,
    "logsumexp": logsumexp,
    "logmeanexp": lambda x, axis: logsumexp(x, axis) - np.log(x.size / logsumexp(x, axis).size),
}
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def slope(function, x, direction, step=1e-6):
    return (function(x + step * direction) - function(x - step * direction)) / (2 * step)


@seeded
@given(
    st.sampled_from(list(PEERS)),
    st.sampled_from(["offsets", "lengths", "ids"]),
    st.lists(st.integers(0, 12), max_size=6),
    st.lists(st.integers(1, 4), max_size=2),
    st.lists(st.integers(0, 9), max_size=2),
)
def test_segments_along_any_axis(reduce, form, lengths, outer, row):
    rng = np.random.default_rng(sum(lengths))
    ids = np.repeat(np.arange(len(lengths)), lengths).astype(np.int32)
    if form == "ids":
        rng.shuffle(ids)
    lists = {"offsets": np.cumsum([0, *lengths]), "lengths": lengths, "ids": ids}
    axis = len(outer)
    arguments = {form: lists[form], "num_segments": len(lengths), "axis": axis}
    x = rng.normal(size=(*outer, len(ids), *row))
    found = ops.segment_reduce(x, reduce, **arguments)
    assert found.shape == (*outer, len(lengths), *row)
    for segment, length in enumerate(lengths):
        expected = -np.inf if "log" in reduce else 0
        if length and x.size:
            expected = PEERS[reduce](x.compress(ids == segment, axis), axis)
        np.testing.assert_allclose(found.take(segment, axis), expected, atol=1e-12)

    upstream, direction = rng.normal(size=found.shape), rng.normal(size=x.shape)

    def loss(values):
        return (
            np.nan_to_num(ops.segment_reduce(values, reduce, **arguments), neginf=0) * upstream
        ).sum()

    gradient = ops.segment_reduce_backward(upstream, x, reduce, **arguments)
    assert (gradient * direction).sum() == pytest.approx(slope(loss, x, direction), abs=1e-6)


@pytest.mark.parametrize("reduce", PEERS)
@pytest.mark.parametrize("axis", [0, -1, (0, 1), (-2, -1), 1, None])
def test_dense_axes(reduce, axis):
    x = np.random.default_rng(0).normal(size=(5, 6, 19)).astype(np.float32)
    found = ops.segment_reduce(x, reduce, axis=axis)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, PEERS[reduce](x.astype(float), axis), atol=2e-5, strict=False)
    assert ops.segment_reduce_backward(found, x, reduce, axis=axis).shape == x.shape
    if reduce == "max" and not isinstance(axis, tuple):
        np.testing.assert_array_equal(
            ops.segment_reduce(x, reduce, axis=axis, return_arg=True)[1], x.argmax(axis)
        )


def test_a_weighted_bag_with_padding():
    table = np.arange(10.0).reshape(5, 2)
    bag = {"indices": [3, 4, 3, 0, 4], "offsets": [0, 3, 3, 5], "padding_idx": -1}
    assert ops.segment_reduce(table, "mean", **bag).tolist() == [[6, 7], [0, 0], [0, 1]]
    assert ops.segment_reduce(table, "max", return_arg=True, **bag)[1].tolist() == [
        [0, 0],
        [-1, -1],
        [3, 3],
    ]
    upstream = [[1, 2], [5, 5], [10, 20]]
    (rows, values), of_weights = ops.segment_reduce_backward(
        upstream, table, "sum", weights=[1, 9, 2, 4, 9], **bag
    )
    assert (rows.tolist(), values.tolist()) == ([0, 3], [[40, 80], [3, 6]])
    assert of_weights.tolist() == [20, 0, 20, 20, 0]


def test_dlpack_arrays_and_out_are_used_in_place():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__ = array.__dlpack__
            self.__dlpack_device__ = array.__dlpack_device__

    x, out = np.ones((100000, 8)), np.zeros((2, 8))
    tracemalloc.start()
    ops.segment_reduce(Foreign(x), "sum", lengths=Foreign(np.array([1, 99999])), out=Foreign(out))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 20
    assert out[:, 0].tolist() == [1, 99999]
    assert ops.segment_reduce(x[::2, ::-3], "sum").tolist() == [50000] * 3


def test_reused_memory_never_belongs_to_a_live_result():
    x = np.ones((50000, 4))
    lengths = np.ones(len(x), int)
    kept = [ops.segment_reduce(x * k, "sum", lengths=lengths)[5:] for k in range(12)]
    del kept[::2]
    fresh = [ops.segment_reduce(-x, "sum", lengths=lengths) for _ in range(12)]
    assert [set(result.flat) for result in kept] == [{k} for k in range(1, 12, 2)]
    assert all((result == -1).all() for result in fresh)


X = np.ones((4, 2), np.float32)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reduce": "maxx"}, "did you mean 'max'"),
        ({"values": X.astype(int)}, "float32 or float64"),
        ({"ids": [0.5] * 4}, "must hold integers"),
        ({"ids": [0, 1, 2, 3], "num_segments": 3}, r"ids\[3\] is 3, outside the range \[0, 3\)"),
        ({"ids": [0, 0, 0, 2**40]}, r"ids\[3\] is 1099511627776"),
        ({"ids": [0, 9], "axis": 1, "num_segments": 3}, r"ids\[1\] is 9"),
        ({"ids": [0] * 4, "lengths": [4]}, "got lengths and ids"),
        ({"lengths": [4], "num_segments": 2}, "given as 2"),
        ({"reduce": "mean", "weights": [1] * 4}, "takes no weights"),
        ({"weights": [1] * 3}, r"weights must have the shape \(4,\)"),
        ({"padding_idx": 0}, "needs indices"),
        ({"indices": [0], "padding_idx": 4}, "padding_idx is 4"),
        ({"axis": 2}, "out of range"),
        ({"return_arg": True}, "only max and min"),
        ({"out": np.zeros(2)}, "array of float32"),
        ({"out": X[0]}, "share memory"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ops.segment_reduce(**{"values": X, "reduce": "sum"} | arguments)


def test_sparse_update_works_in_place_or_not_at_all():
    table, squares = np.ones((3, 2, 2)), np.zeros((3, 2, 2))
    ops.sparse_update(table, [2, 2], np.ones((2, 2, 2)), "adagrad", lr=0.5, state=[squares])
    np.testing.assert_allclose(table[:, 0, 0], [1, 1, 0.5])
    assert squares[:, 0, 0].tolist() == [0, 0, 4]
    with pytest.raises(ValueError, match="C-contiguous"):
        ops.sparse_update(table[:, 0], [0], np.ones((1, 2)), lr=1)
    with pytest.raises(ValueError, match="keeps 2 arrays"):
        ops.sparse_update(table, [0], table[:1].copy(), "adam", lr=1, state=[squares])


def test_the_histogram_equals_bincount():
    rng = np.random.default_rng(0)
    bins = rng.integers(0, 7, (500, 3), dtype=np.uint8)
    gradients, hessians = rng.random((2, 500), dtype=np.float32)
    rows = np.arange(0, 500, 2)
    found = ops.gradient_histogram(bins, gradients - 0.5, hessians, num_bins=8, rows=rows)
    for sums, weights in zip(found, (gradients - 0.5, hessians, np.ones(500)), strict=True):
        expected = [np.bincount(column, weights[rows], 8) for column in bins[rows].T]
        np.testing.assert_allclose(sums, expected, atol=1e-8)

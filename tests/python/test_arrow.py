"""Each of Arrow's layouts gives the model that its plainest equivalent does."""

import decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import gradfold

KINDS = np.random.default_rng(0).integers(0, 5, 200).tolist()
Y = np.array([4.0, -3, 9, 1, 20])[KINDS]


def cells(make):
    return [make(kind) if kind else None for kind in KINDS]


@pytest.fixture
def bytes_of(tmp_path):
    def bytes_of(table, model=None):
        """The first rows are cut off, so that every array has an offset."""
        model = model or gradfold.BoostedRegressor(n_estimators=3)
        model.fit(table[11:], Y[11:]).save(tmp_path / "m.gf")
        return (tmp_path / "m.gf").read_bytes()

    return bytes_of


@pytest.mark.parametrize(
    "make_type", [pa.large_list, pa.list_view, pa.large_list_view, lambda item: pa.list_(item, 2)]
)
def test_layouts_of_lists(bytes_of, make_type):
    lists = cells(lambda kind: [f"tag {kind}", "odd" if kind % 2 else None])
    net = gradfold.NetRegressor(epochs=1, bag="x")
    found = bytes_of(pa.table({"x": pa.array(lists, make_type(pa.string()))}), net)
    assert found == bytes_of(pa.table({"x": lists}), net)


@pytest.mark.parametrize(("unit", "ticks"), [("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)])
def test_durations_and_times_of_day_are_seconds(bytes_of, unit, ticks):
    plain = bytes_of(pa.table({"x": cells(float)}))
    for kind in pa.duration(unit), (pa.time32 if ticks < 1e6 else pa.time64)(unit):
        assert bytes_of(pa.table({"x": pa.array(cells(lambda k: k * int(ticks)), kind)})) == plain


@pytest.mark.parametrize(("dtype", "step"), [(pl.Int128, -(2**124)), (pl.UInt128, 3 * 2**124)])
def test_the_widest_integers_of_polars(bytes_of, dtype, step):
    frame = pl.DataFrame({"x": pl.Series(cells(lambda kind: kind * step), dtype=dtype)})
    assert bytes_of(frame) == bytes_of(pa.table({"x": cells(lambda kind: float(kind * step))}))


def test_wide_decimals_round_as_their_text_does(bytes_of):
    column = pa.array(cells(lambda kind: decimal.Decimal(kind) / 10), pa.decimal256(76, 60))
    assert bytes_of(pa.table({"x": column})) == bytes_of(pa.table({"x": cells(lambda k: k / 10)}))


def test_a_column_of_records_fails_only_if_it_is_read():
    frame = pl.DataFrame({"x": KINDS, "nothing": None, "record": cells(lambda kind: {"a": kind})})
    model = gradfold.BoostedRegressor(n_estimators=3).fit(frame.drop("record"), Y)
    np.testing.assert_array_equal(model.predict(frame), model.predict(frame.drop("record")))
    with pytest.raises(ValueError, match="column 'record'"):
        model.fit(frame, Y)


def test_offsets_that_lead_out_of_an_array_are_an_error():
    offsets = np.arange(len(Y) + 1, dtype=np.int32)
    lists = pa.ListArray.from_arrays(pa.array(offsets), pa.array(KINDS))
    table = pa.table({"x": lists})
    offsets[-1] += 1
    with pytest.raises(ValueError, match="column 'x' is not valid Arrow data"):
        gradfold.NetRegressor(epochs=1, bag="x").fit(table, Y)

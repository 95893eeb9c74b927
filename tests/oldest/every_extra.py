"""Run by `make test-oldest`, with the oldest PyArrow, openpyxl and Dask."""

import subprocess
import sys
import tempfile
from pathlib import Path

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet

import gradfold.dask
from gradfold import _files

rng = np.random.default_rng(0)
frame = pd.DataFrame(
    {
        "size": rng.random(600).round(6),
        "word": rng.choice(["red", "green", None], 600),
        "town": pd.Categorical(rng.choice(["Bath", "York"], 600)),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, 600), "D"),
    }
)
frame["y"] = frame["size"] + (frame.word == "red") + (frame.town == "York") + frame.day.dt.month
frame["y"] = frame.y.round(6)  # openpyxl writes only 16 digits
table = pa.Table.from_pandas(frame)
expected = gradfold.BoostedRegressor(n_estimators=9).fit(frame, "y").predict(frame)


def check(data, kind=gradfold.BoostedRegressor):
    found = kind(n_estimators=9).fit(data, "y").predict(frame)
    np.testing.assert_array_equal(found, expected)


def check_files(folder):
    pyarrow.parquet.write_table(table, folder / "whole.parquet", row_group_size=250)
    pyarrow.feather.write_feather(table[:100], folder / "start.feather")
    pyarrow.feather.write_feather(table[100:], folder / "end.feather")
    frame.to_excel(folder / "whole.xlsx", index=False)
    for files in (["whole.parquet"], ["start.feather", "end.feather"], ["whole.xlsx"]):
        options = ["--target", "y", "--n-estimators", "9", "-o", "m.gf", "--quiet"]
        line = [sys.executable, "-m", "gradfold", "train", *files, *options]
        subprocess.run(line, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        np.testing.assert_array_equal(gradfold.load(folder / "m.gf").predict(table), expected)
    _files._FEWEST_STREAMED_VALUES = 1
    check(folder / "whole.parquet")


if __name__ == "__main__":
    check(table)
    check(table.to_batches()[0])
    check(pa.RecordBatchReader.from_batches(table.schema, iter(table.to_batches(77))))
    check(table.to_pandas(types_mapper=pd.ArrowDtype))
    with tempfile.TemporaryDirectory() as folder:
        check_files(Path(folder))
    places = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=2, threads_per_worker=1, **places):
        lazy = dd.from_pandas(frame, npartitions=4)
        check(lazy, gradfold.dask.BoostedRegressor)
        model = gradfold.dask.BoostedRegressor(n_estimators=9).fit(lazy, "y")
        np.testing.assert_array_equal(model.predict(lazy).compute(), expected)

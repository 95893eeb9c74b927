import os
import weakref

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from gradfold import BoostedRegressor, _files


def bytes_of(model):
    return model._model.__getstate__()


@pytest.fixture
def frame(mixed):
    days = np.datetime64("2024-01-01") + np.arange(4000) % 90
    return mixed[0].assign(
        word=[f"w{k // 500}" for k in range(4000)], day=days, y=mixed[1]["regression"]
    )


@pytest.mark.parametrize("memory", [None, "1K"])
def test_arrow_batches_are_not_held(frame, memory):
    table = pyarrow.Table.from_pandas(frame)
    earlier = []

    def batches():
        for batch in table.to_batches(300):
            assert sum(array() is not None for array in earlier) <= 1
            own = batch["b"].to_numpy().copy()
            earlier.append(weakref.ref(own))
            yield batch.set_column(1, "b", pyarrow.array(own))

    stream = pyarrow.RecordBatchReader.from_batches(table.schema, batches())
    found = BoostedRegressor(n_estimators=5, memory=memory).fit(stream, "y")
    assert bytes_of(found) == bytes_of(BoostedRegressor(n_estimators=5).fit(frame, "y"))


def test_a_large_parquet_file_is_streamed(frame, tmp_path, monkeypatch):
    frame.to_parquet(tmp_path / "t.parquet")
    expected = bytes_of(BoostedRegressor(n_estimators=5).fit(tmp_path / "t.parquet", "y"))
    monkeypatch.setattr(_files, "_FEWEST_STREAMED_VALUES", 1)
    assert bytes_of(BoostedRegressor(n_estimators=5).fit(tmp_path / "t.parquet", "y")) == expected


def test_a_file_spills_to_the_folder_named(frame, run, tmp_path):
    frame[500:].to_csv(tmp_path / "t.csv", index=False, date_format="%d/%m/%Y")
    frame[:500].to_csv(tmp_path / "v.csv", index=False, date_format="%d/%m/%Y")
    arguments = ["train", "t.csv", "--target", "y", "--valid", "v.csv", "--learning-rate", 0.9]
    run(*arguments, "-o", "plain.gf")
    (tmp_path / "spill").mkdir()
    arguments += ["-o", "m.gf", "--memory", "10K"]
    assert "bins on disk" in run(*arguments, env=os.environ | {"TMPDIR": "spill"}).stderr
    assert (tmp_path / "m.gf").read_bytes() == (tmp_path / "plain.gf").read_bytes()
    assert not list((tmp_path / "spill").iterdir())
    assert "set TMPDIR" in run(*arguments, env=os.environ | {"TMPDIR": "none"}, status=1).stderr

"""A Dataset gives what its table would."""

import gc
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import gradfold


def rows(count=600):
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.normal(size=(count, 3)), columns=["a", "b", "c"])
    x["shop"] = random.integers(0, 60, count).astype(str)
    x["code"] = random.integers(0, 5, count)
    return x, x["a"] + x["code"] % 2 + random.normal(size=count) / 3, random.random(count)


def same(first, second):
    return pickle.dumps(first._model) == pickle.dumps(second._model)


@pytest.mark.parametrize(
    "options", [{}, {"n_estimators": 5}, {"n_estimators": 5, "max_bin": 7}, {"objective": "huber"}]
)
def test_it_gives_the_same_model_and_scores(options):
    x, y, weights = rows()
    more = {"init_score": weights, "categorical_feature": ["code"]}
    dataset = gradfold.Dataset(x, y, weights, **more)
    model, other = gradfold.BoostedRegressor(**options), gradfold.BoostedRegressor(**options)
    assert same(model.fit(dataset), other.fit(x, y, weights, **more))
    assert list(model.feature_names_in_) == list(x)
    assert model.cross_validate(dataset, folds=2) == other.cross_validate(
        x, y, weights, folds=2, **more
    )


def test_one_serves_every_estimator():
    x, y, _ = rows()
    grades = np.digitize(y, [0, 1])
    dataset = gradfold.Dataset(x, grades, group=[30] * 20, max_bin=15)
    assert len(dataset) == len(x)
    for kind in (gradfold.BoostedClassifier, gradfold.BoostedRegressor, gradfold.BoostedRanker):
        expected = kind(n_estimators=3, max_bin=15).fit(x, grades, group=[30] * 20)
        assert same(kind(n_estimators=3).fit(dataset), expected)
    net = gradfold.NetClassifier(epochs=1).fit(gradfold.Dataset(x, grades, max_bin=15))
    assert same(net, gradfold.NetClassifier(epochs=1).fit(x, grades))


def test_validation_sets_and_training_on():
    x, y, _ = rows()
    dataset, held = gradfold.Dataset(x[:400], y[:400]), [(x[400:], y[400:])]
    start = gradfold.BoostedRegressor(n_estimators=2).fit(dataset)
    model, other = (gradfold.BoostedRegressor(n_estimators=3) for _ in range(2))
    model.fit(dataset, eval_set=held, init_model=start)
    assert same(model, other.fit(x[:400], y[:400], eval_set=held, init_model=start))
    assert model.evals_result_ == other.evals_result_


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, scipy.sparse.csr_array])
def test_it_does_not_follow_later_changes_to_the_data(form):
    values = np.random.default_rng(0).random((300, 4))
    x, y = form(values.copy()), values[:, 0].copy()
    expected = gradfold.BoostedRegressor().fit(x, y)
    dataset = gradfold.Dataset(x, y)
    (x.data if scipy.sparse.issparse(x) else x)[:] = 1
    y[:] = 0
    del x, y
    gc.collect()
    assert same(gradfold.BoostedRegressor().fit(dataset), expected)


def test_a_very_wide_table_serves_fits_that_need_its_empty_columns(tmp_path):
    values = np.random.default_rng(0).random((300, 3))
    places = np.tile([5, 70_000, 150_000], 300), np.arange(301) * 3
    x, y = scipy.sparse.csr_array((values.ravel(), *places), (300, 200_000)), values.sum(axis=1)
    dataset = gradfold.Dataset(x, y)
    assert dataset._data.table.sparse_width
    model, other = (
        gradfold.BoostedRegressor(n_estimators=2, interaction_constraints=[[1, 5]]) for _ in "ab"
    )
    assert same(model.fit(dataset), other.fit(x, y))
    gradfold.BoostedRegressor(n_estimators=2).fit(x[:, ::-1], y).save(start := tmp_path / "m.gf")
    model, other = (gradfold.BoostedRegressor(n_estimators=2) for _ in "ab")
    assert same(model.fit(dataset, init_model=start), other.fit(x, y, init_model=start))


def test_a_stream_is_read_once_for_every_fit():
    x, y, _ = rows()
    dataset = gradfold.Dataset(pa.Table.from_pandas(x.assign(y=y)).to_reader(100), "y")
    for rounds in (1, 2):
        model, other = (gradfold.BoostedRegressor(n_estimators=rounds) for _ in range(2))
        assert same(model.fit(dataset), other.fit(x.assign(y=y), "y"))


def test_labels_beside_it_are_refused():
    x, y, weights = rows()
    dataset, model = gradfold.Dataset(x, y), gradfold.BoostedRegressor(n_estimators=1)
    with pytest.raises(ValueError, match="when you make it"):
        model.fit(dataset, y)
    with pytest.raises(ValueError, match="Dataset that has sample_weight"):
        model.fit(dataset, eval_set=[(x, y)], eval_sample_weight=[weights])
    with pytest.raises(ValueError, match="shape"):
        gradfold.Dataset(x, y[:5])

import os
import pickle
import signal

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import gradfold
import gradfold.dask

pytestmark = pytest.mark.cluster

SCATTERED = []  # a frame does not keep its futures alive


def start_client(workers):
    return distributed.Client(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


@pytest.fixture(scope="module")
def client():
    with start_client(3) as client:
        yield client


def bytes_of(model):
    return model._model.__getstate__()


def cut(client, data, ends):
    """Partitions that end at these rows, dealt to the workers in turn."""
    workers = sorted(client.nthreads())
    parts = [
        client.scatter([data[start:end]], workers=workers[index % len(workers)], hash=False)[0]
        for index, (start, end) in enumerate(zip([0, *ends], [*ends, len(data)], strict=True))
    ]
    SCATTERED.extend(parts)
    return dd.from_delayed(parts, data[:0], verify_meta=False)


def test_a_frame_with_an_empty_worker_and_one_of_one_class(client, mixed):
    x = mixed[0].assign(word=[None] * 3000 + ["p", "q"] * 500).astype({"word": object})
    y = pd.Series(np.array(["no", "yes", "maybe", "never"])[mixed[1]["multiclass"]], name="answer")
    y[:100] = y[2000:2100] = "no"
    options = {
        "n_estimators": 100,
        "learning_rate": 0.5,
        "early_stopping_rounds": 3,
        "subsample": 0.7,
    }
    local = gradfold.BoostedClassifier(**options).fit(
        x[:3500], y[:3500], eval_set=[(x[3500:], y[3500:])]
    )
    ends = [100, 100, 2000, 2100, 2100]
    model = gradfold.dask.BoostedClassifier(client=client, **options).fit(
        cut(client, x[:3500], ends),
        cut(client, y[:3500], ends),
        eval_set=[(cut(client, x[3500:], [70]), cut(client, y[3500:], [70]))],
    )
    assert bytes_of(model) == bytes_of(local)
    assert model.best_iteration_ < 100
    assert model.evals_result_ == local.evals_result_
    whole = dd.from_pandas(x, 3)
    lazy = model.predict_proba(whole)
    assert isinstance(lazy, da.Array)
    np.testing.assert_array_equal(lazy.compute(), local.predict_proba(x))
    np.testing.assert_array_equal(model.predict(whole).compute(), local.predict(x))
    assert model.score(whole, dd.from_pandas(y, 3)) == local.score(x, y)
    assert type(pickle.loads(pickle.dumps(model)).to_local()) is gradfold.BoostedClassifier


@pytest.mark.parametrize(
    "options",
    [
        {"n_estimators": 9, "objective": "quantile"},
        {"learning_rate": 0.9, "early_stopping_rounds": 1},
    ],
)
def test_arrays_with_weights(client, mixed, options):
    x, y = mixed[0][["a", "b", "c"]].to_numpy(), mixed[1]["regression"]
    weights = np.where(np.arange(len(y)) < 3000, 1, 0.3)
    local = gradfold.BoostedRegressor(**options).fit(x, y, weights)
    lazy = da.from_array(x, (700, 2))
    model = gradfold.dask.BoostedRegressor(**options).fit(
        lazy, da.from_array(y, 700), da.from_array(weights, 700)
    )
    assert bytes_of(model) == bytes_of(local)
    np.testing.assert_array_equal(model.explain(lazy).compute(), local.explain(x))


def test_ranking_by_sizes_and_by_a_column_that_spans_workers(client, mixed):
    x, y = mixed[0], pd.Series(mixed[1]["multiclass"])
    expected = bytes_of(gradfold.BoostedRanker(n_estimators=5).fit(x, y, group=[40] * 100))
    model = gradfold.dask.BoostedRanker(n_estimators=5)
    sizes = cut(client, pd.Series([40] * 100), [10, 60])
    assert (
        bytes_of(model.fit(cut(client, x, [400, 2400]), cut(client, y, [400, 2400]), group=sizes))
        == expected
    )
    named = x.assign(query=[f"q{k // 40}" for k in range(len(x))])
    assert (
        bytes_of(model.fit(cut(client, named, [7, 2222]), cut(client, y, [7, 2222]), group="query"))
        == expected
    )


@pytest.mark.parametrize(
    "labels",
    [["b", "é", "C"], ["9", "10", "2"], [9, 10, -2], ["True", "False"], [True, False]],
    ids=str,
)
def test_classes_are_in_numpys_order_though_each_worker_has_one(client, labels):
    y = pd.Series(np.repeat(labels, 100), name="y")
    x, declared = pd.DataFrame({"a": y.index // 100}), y.astype(pd.CategoricalDtype(labels))
    model = clone(gradfold.dask.BoostedClassifier(client=client, n_estimators=9, n_jobs=-1))
    assert model.client is client
    for data, target in [(x, y), (x, declared), (x.assign(y=declared), "y")]:
        lazy = target if isinstance(target, str) else cut(client, target, [100, 200])
        model.fit(cut(client, data, [100, 200]), lazy)
        assert model.classes_.tolist() == np.unique(y).tolist()
        assert model.predict(x).tolist() == y.tolist()


def test_workers_that_require_tls(mixed):
    frame, y = mixed[0][["a", "b"]], mixed[1]["regression"]
    places = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tls"}
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, security=True, **places)
    with cluster, distributed.Client(cluster) as secure:
        assert all(address.startswith("tls://") for address in secure.nthreads())
        model = gradfold.dask.BoostedRegressor(client=secure, n_estimators=3)
        model.fit(cut(secure, frame.assign(y=y), [1500]), "y")
    alone = gradfold.BoostedRegressor(n_estimators=3).fit(frame.assign(y=y), "y")
    assert bytes_of(model) == bytes_of(alone)


def test_an_error_on_one_worker_reaches_the_caller(client, mixed):
    x, y = cut(client, mixed[0], [9, 99]), pd.Series(mixed[1]["regression"])
    model = gradfold.dask.BoostedRegressor(n_estimators=2)
    with pytest.raises(ValueError, match="row 1 of partition 2: the target"):
        model.fit(x, cut(client, y.mask(y.index == 100), [9, 99]))
    with pytest.raises(ValueError, match="cut them alike"):
        model.fit(x, cut(client, y, [9, 98]))
    with pytest.raises(TypeError, match="y must be a Dask"):
        model.fit(x, y)
    assert model.fit(x, cut(client, y, [9, 99])).n_estimators_ == 2


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_worker_ends_the_fit_which_then_resumes(client, mixed, tmp_path, sent):
    x, y = mixed[0], pd.Series(mixed[1]["binary"])
    options = {"n_estimators": 30, "subsample": 0.5}
    saving = {"checkpoint": tmp_path / "m", "checkpoint_seconds": 0, "worker_timeout": 3, **options}
    with start_client(2) as doomed:
        victim = max(doomed.run(os.getpid).items())[1]

        def strike(env):
            if env.iteration == 10 and os.getpid() == victim:
                os.kill(victim, sent)

        model = gradfold.dask.BoostedClassifier(client=doomed, **saving)
        with pytest.raises(gradfold.dask.WorkerLostError, match="resume=True"):
            model.fit(cut(doomed, x, [999]), cut(doomed, y, [999]), callbacks=[strike])
        if sent == signal.SIGSTOP:
            os.kill(victim, signal.SIGKILL)
    assert 9 <= gradfold.load(tmp_path / "m-checkpoint.gf").n_estimators_ <= 11
    model.set_params(client=client, resume=True).fit(
        cut(client, x, [5, 50]), cut(client, y, [5, 50])
    )
    assert bytes_of(model) == bytes_of(gradfold.BoostedClassifier(**options).fit(x, y))

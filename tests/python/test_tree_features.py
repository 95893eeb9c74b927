"""Objectives, sparse input, ranking and explanations, against LightGBM and scikit-learn."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.datasets import load_svmlight_file

import gradfold
from gradfold import BoostedClassifier, BoostedRanker, BoostedRegressor

HALF = 12_000
EQUAL = {"n_estimators": 60, "n_jobs": 2, "verbose": -1}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2 * HALF, 6))
    signal = 0.5 * x[:, 0] + 0.4 * x[:, 1] * x[:, 2] + 0.4 * np.sin(2 * x[:, 3])
    targets = {
        "amount": signal + rng.standard_t(3, len(x)) / 3,
        "count": rng.poisson(np.exp(signal)),
        "size": rng.gamma(3, np.exp(signal) / 3),
        "claim": rng.poisson(np.exp(signal) / 2) * rng.gamma(3, 1, len(x)),
        "share": 1 / (1 + np.exp(-2 * signal - rng.normal(size=len(x)))),
    }
    return x, targets, rng.uniform(0.5, 2, len(x))


def huber(y, p, sample_weight):
    error = np.abs(y - p)
    return np.average(
        np.where(error < 0.9, error**2 / 2, 0.9 * (error - 0.45)), weights=sample_weight
    )


def cross_entropy(y, p, sample_weight):
    return np.average(-y * np.log(p) - (1 - y) * np.log(1 - p), weights=sample_weight)


def tweedie(y, p, sample_weight):
    return metrics.mean_tweedie_deviance(y, p, sample_weight=sample_weight, power=1.3)


def pinball(y, p, sample_weight):
    return metrics.mean_pinball_loss(y, p, sample_weight=sample_weight, alpha=0.8)


squared = metrics.root_mean_squared_error
CASES = {
    "absolute": ("amount", {"objective": "l1"}, metrics.mean_absolute_error),
    "huber": ("amount", {"objective": "huber"}, huber),
    "quantile": ("amount", {"objective": "quantile", "alpha": 0.8}, pinball),
    "poisson": ("count", {"objective": "poisson"}, metrics.mean_poisson_deviance),
    "gamma": ("size", {"objective": "gamma"}, metrics.mean_gamma_deviance),
    "tweedie": ("claim", {"objective": "tweedie", "tweedie_variance_power": 1.3}, tweedie),
    "cross entropy": ("share", {"objective": "cross_entropy"}, cross_entropy),
    "monotone": ("amount", {"monotone_constraints": [1, 0, 0, -1, 0, 0]}, squared),
    "interactions": ("amount", {"interaction_constraints": [[0, 1], [2, 3, 4]]}, squared),
    "goss": ("amount", {"data_sample_strategy": "goss"}, squared),
    "dart": ("amount", {"boosting_type": "dart", "skip_drop": 0, "drop_rate": 0.03}, squared),
    "forest": ("amount", {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}, squared),
    "by node": ("amount", {"colsample_bynode": 0.5}, squared),
    "extra trees": ("amount", {"extra_trees": True, "n_estimators": 200}, squared),
    "many bins": ("amount", {"max_bin": 2000}, squared),
}


@pytest.mark.parametrize("case", CASES)
def test_held_out_loss_is_lightgbms_and_the_metric_is_scikit_learns(case, data):
    target, options, loss = CASES[case]
    x, y, weights = data[0], data[1][target], data[2]
    training = x[:HALF], y[:HALF], weights[:HALF]
    ours = BoostedRegressor(**EQUAL | options)
    ours.fit(*training, eval_set=[(x[HALF:], y[HALF:])], eval_sample_weight=[weights[HALF:]])
    theirs = lightgbm.LGBMRegressor(**EQUAL | options).fit(*training)
    found, peer = (
        loss(y[HALF:], m.predict(x[HALF:]), sample_weight=weights[HALF:]) for m in (ours, theirs)
    )
    assert found < 1.01 * peer
    assert next(iter(ours.best_score_["valid_0"].values())) == pytest.approx(found, rel=1e-9)


def test_r2_and_average_precision(data):
    x, y, weights = data[0][:2000], data[1]["amount"][:2000], data[2][:2000]
    watch = {"eval_set": [(x, y)], "eval_sample_weight": [weights]}
    model = BoostedRegressor(n_estimators=3).fit(x, y, eval_metric="r2", **watch)
    assert model.best_score_["valid_0"]["r2"] == pytest.approx(
        metrics.r2_score(y, model.predict(x), sample_weight=weights)
    )
    watch["eval_set"] = [(x, y > 1)]
    model = BoostedClassifier(n_estimators=3, metric="average_precision").fit(x, y > 1, **watch)
    expected = metrics.average_precision_score(
        y > 1, model.predict_proba(x)[:, 1], sample_weight=weights
    )
    assert model.best_score_["valid_0"]["average_precision"] == pytest.approx(expected)


def test_several_targets_equal_a_model_for_each(data, tmp_path):
    x = data[0][:2000]
    y = pd.DataFrame({"a, b": data[1]["amount"][:2000], "c": data[1]["size"][:2000]})
    for kind, values, method in (
        (BoostedRegressor, y, "predict"),
        (BoostedClassifier, y > 1, "decision_function"),
    ):
        kind(n_estimators=5).fit(x, values).save(tmp_path / "m.gf")
        model = gradfold.load(tmp_path / "m.gf")
        each = [getattr(kind(n_estimators=5).fit(x, values[name]), method)(x) for name in y]
        np.testing.assert_allclose(getattr(model, method)(x), np.transpose(each), atol=1e-9)
        assert model.explain(x[:3]).shape == (3, 2, 7)
    np.testing.assert_array_equal(model.predict(x), model.predict_proba(x) > 0.5)


def test_quantiles_cover_their_shares(data):
    x, y = data[0], data[1]["amount"]
    model = BoostedRegressor(objective="quantile", alpha=[0.1, 0.5, 0.9]).fit(x[:3000], y[:3000])
    np.testing.assert_allclose(
        (y[HALF:, None] < model.predict(x[HALF:])).mean(0), [0.1, 0.5, 0.9], atol=0.05
    )


def test_offsets_a_custom_loss_and_a_custom_metric(data):
    x, y = data[0][:3000], data[1]["amount"][:3000] > 0

    def logistic(y_true, raw):
        p = 1 / (1 + np.exp(-raw))
        return p - y_true, p * (1 - p)

    def brier(y_true, p):
        return "brier", np.mean((p - y_true) ** 2), False

    custom = BoostedClassifier(objective=logistic, n_estimators=10).fit(
        x, y, eval_set=[(x, y)], eval_metric=brier
    )
    plain = BoostedClassifier(n_estimators=10).fit(x, y, init_score=np.zeros(len(y)))
    np.testing.assert_allclose(custom.predict_proba(x), plain.predict_proba(x), atol=1e-6)
    assert custom.best_score_["valid_0"]["brier"] == pytest.approx(
        brier(y, plain.predict_proba(x)[:, 1])[1]
    )
    ours = BoostedRegressor(**EQUAL).fit(x, x[:, 0] + x[:, 1], init_score=x[:, 1])
    assert ours.score(x, x[:, 0]) > 0.99
    with pytest.raises(ZeroDivisionError):
        BoostedRegressor(objective=lambda y, raw: 1 / 0).fit(x, y)
    with pytest.raises(ValueError, match="shape"):
        BoostedRegressor(objective=lambda y, raw: (y, y[1:])).fit(x, y)


def test_training_goes_on_from_ours_and_from_lightgbms(mixed, tmp_path):
    frame, y = mixed[0], mixed[1]["binary"]
    first = BoostedClassifier(n_estimators=4, subsample=0.5).fit(frame, y)
    more = BoostedClassifier(n_estimators=3).fit(frame, y, init_model=first)
    whole = BoostedClassifier(n_estimators=7, subsample=0.5).fit(frame, y)
    np.testing.assert_array_equal(more.predict_proba(frame), whole.predict_proba(frame))
    theirs = lightgbm.LGBMClassifier(n_estimators=4, verbose=-1).fit(frame, y)
    theirs.booster_.save_model(tmp_path / "m.txt")
    more = BoostedClassifier(n_estimators=20).fit(frame, y, init_model=tmp_path / "m.txt")
    assert more.n_estimators_ == 24
    assert metrics.log_loss(y, more.predict_proba(frame)) < 0.6 * metrics.log_loss(
        y, theirs.predict_proba(frame)
    )


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_shap_values_and_leaves_are_lightgbms_on_the_export(task, mixed, tmp_path):
    frame, targets = mixed
    kind = BoostedRegressor if task == "regression" else BoostedClassifier
    model = kind(n_estimators=10, num_leaves=60, min_child_samples=3).fit(frame, targets[task])
    model.export(tmp_path / "m.txt", to="lightgbm")
    booster, rows = lightgbm.Booster(model_file=tmp_path / "m.txt"), frame[:300]
    np.testing.assert_allclose(
        model.predict(rows, pred_contrib=True), booster.predict(rows, pred_contrib=True), atol=1e-10
    )
    np.testing.assert_array_equal(model.apply(rows), booster.predict(rows, pred_leaf=True))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_matrices_equal_dense_ones(form):
    x = sparse.random(3000, 80, 0.05, random_state=0, dtype=np.float32).toarray()
    y = np.digitize(x[:, :20].sum(axis=1), [0.2, 0.8])
    model, dense = (BoostedClassifier(n_estimators=5).fit(rows, y) for rows in (form(x), x))
    np.testing.assert_array_equal(model.predict_proba(form(x)), dense.predict_proba(x))
    np.testing.assert_array_equal(
        model.explain(form(x[:50])).toarray(), dense.explain(x[:50]).reshape(50, -1)
    )


def test_ranking_is_lightgbms(tables, tmp_path):
    sets = [
        (
            *load_svmlight_file(str(tables / f"rank.{part}.gz"), n_features=300),
            np.loadtxt(tables / f"rank.{part}.query.gz", int),
        )
        for part in ("train", "test")
    ]
    (x, y, sizes), (test_x, test_y, test_sizes) = sets
    watch = {"eval_X": test_x, "eval_y": test_y, "eval_group": [test_sizes], "eval_at": [10]}
    scores = {BoostedRanker: [], lightgbm.LGBMRanker: []}
    for seed in range(5):
        for kind, found in scores.items():
            model = kind(**EQUAL, subsample=0.8, subsample_freq=1, random_state=seed)
            found.append(model.fit(x, y, group=sizes, **watch).best_score_["valid_0"]["ndcg@10"])
    ours, theirs = scores.values()
    assert np.mean(ours) > np.mean(theirs) - 2 * np.sqrt(
        (np.var(ours, ddof=1) + np.var(theirs, ddof=1)) / 5
    )

    # LightGBM measures our predictions, as the offsets of a model that learns nothing. It breaks
    # ties by the order of the rows, so there are enough rounds to leave none that matters.
    model = BoostedRanker(n_estimators=40).fit(
        x, y, group=sizes, eval_metric=["ndcg", "map"], **watch
    )
    judge = lightgbm.LGBMRanker(n_estimators=1, min_split_gain=1e9, verbose=-1)
    judge.fit(
        x,
        y,
        group=sizes,
        eval_init_score=[model.predict(test_x)],
        eval_metric=["ndcg", "map"],
        **watch,
    )
    assert model.best_score_["valid_0"] == pytest.approx(dict(judge.best_score_["valid_0"]))
    model.save(tmp_path / "m.gf")
    assert isinstance(gradfold.load(tmp_path / "m.gf"), BoostedRanker)


def test_lambdarank_starts_as_lightgbms_does():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 8, (3000, 3)).astype(float)
    y = np.clip(x[:, 0] // 3 + x[:, 1] // 4 + rng.integers(-1, 2, len(x)), 0, 4)
    options = {"n_estimators": 3, "num_leaves": 6, "verbose": -1}
    # Offsets keep scores from tying, where LightGBM would rank the rows in their own order.
    given = {"group": [1, 9, 40, 50] * 30, "init_score": rng.normal(size=len(x))}
    ours, theirs = (
        kind(**options).fit(x, y, **given).predict(x)
        for kind in (BoostedRanker, lightgbm.LGBMRanker)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_cross_validation(mixed):
    frame, y = mixed[0], mixed[1]["binary"]
    scores = BoostedClassifier(n_estimators=20).cross_validate(frame, y, folds=3, eval_metric="auc")
    folds = [scores[f"fold_{fold}"]["auc"] for fold in range(3)]
    assert scores["mean"]["auc"] == pytest.approx(np.mean(folds))
    assert scores["sd"]["auc"] == pytest.approx(np.std(folds, ddof=1))
    assert 0.9 < min(folds) < 0.99

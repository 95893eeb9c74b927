"""The objectives and their options against LightGBM, on features that both bin alike."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import gradfold
from gradfold import BoostedClassifier, BoostedRanker, BoostedRegressor, NetRegressor

ROWS = 2000
QUERIES = [20] * (ROWS // 20)
SMALL = {"n_estimators": 4, "num_leaves": 5, "learning_rate": 0.3, "n_jobs": 1}

rng = np.random.default_rng(0)
X = rng.integers(0, 12, (ROWS, 4)).astype(float)
SIGNAL = (X[:, 0] - 5) / 4 + np.sin(X[:, 1]) + X[:, 2] * X[:, 3] / 80
NOISY = SIGNAL + rng.normal(0, 0.5, ROWS)
WEIGHTS = rng.uniform(0.5, 3, ROWS)
WEIGHTS[0] = WEIGHTS.mean()  # for mape, LightGBM's splits take this as every row's hessian
POSITION = np.tile(np.arange(20) // 4, len(QUERIES))
TARGETS = {
    "amount": NOISY,
    "size": np.exp(NOISY),
    "count": rng.poisson(np.exp(SIGNAL / 2)),
    "share": 1 / (1 + np.exp(-NOISY)),
    "flag": (NOISY > 1).astype(int),
    "class": np.digitize(NOISY, [0, 1]),
    "grade": np.digitize(NOISY - POSITION / 2, [-1, 0, 1]),
    "high grade": 25 + np.digitize(NOISY, [0, 1, 2]),  # beside which rank_xendcg's draws vanish
}
# With a score of its own for each row to start from, no two rows of a query tie.
RANKED = {"group": QUERIES, "init_score": rng.normal(0, 0.3, ROWS)}


def peer(y, options, weights=None, **more):
    data = lightgbm.Dataset(X, y, weight=weights, **more)
    settings = SMALL | options | {"verbose": -1}
    return lightgbm.train(settings, data, settings.pop("n_estimators"))


def estimator(target, **options):
    kind = BoostedClassifier if target in ("flag", "class") else BoostedRegressor
    return kind(**SMALL | options)


NEWTON = [
    ("amount", {"objective": "fair"}),
    ("amount", {"objective": "fair", "fair_c": 3, "reg_sqrt": True}),
    ("amount", {"objective": "regression", "reg_sqrt": True}),
    ("amount", {"objective": "regression", "boost_from_average": False}),
    ("count", {"objective": "poisson", "poisson_max_delta_step": 1.5}),
    ("share", {"objective": "cross_entropy_lambda"}),
    ("flag", {"objective": "binary", "sigmoid": 0.4}),
    ("flag", {"objective": "multiclassova"}),
    ("class", {"objective": "multiclassova", "sigmoid": 2, "scale_pos_weight": 2}),
    ("class", {"objective": "multiclass", "boost_from_average": False}),
    ("grade", {"objective": "lambdarank", "label_gain": [0, 2, 3, 20]}),
    ("grade", {"objective": "lambdarank", "lambdarank_truncation_level": 3, "sigmoid": 2}),
    ("grade", {"objective": "lambdarank", "lambdarank_norm": False}),
    ("high grade", {"objective": "rank_xendcg"}),
]


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(("target", "options"), NEWTON, ids=str)
def test_raw_scores_are_lightgbms(target, options, weights):
    y, more = TARGETS[target], RANKED if "grade" in target else {}
    options = options | {"min_child_samples": 1}  # LightGBM only estimates a leaf's rows
    ours = estimator(target, **options).fit(X, y, weights, **more)
    if options["objective"].startswith("multiclass"):
        options["num_class"] = y.max() + 1
    theirs = peer(y, options, weights, **more)
    np.testing.assert_allclose(
        ours.predict(X, raw_score=True), theirs.predict(X, raw_score=True), atol=2e-4
    )
    np.testing.assert_allclose(
        ours._predict(X, False)[:, -1], theirs.predict(X).reshape(ROWS, -1)[:, -1], atol=1e-3
    )


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "options",
    [
        {"objective": "mape"},
        {"objective": "mape", "reg_sqrt": True},
        {"objective": "quantile", "alpha": 0.7, "reg_sqrt": True},
    ],
    ids=str,
)
def test_leaves_that_are_quantiles_are_lightgbms_but_for_interpolation(options, weights):
    y, options = TARGETS["size"], options | {"n_estimators": 1, "learning_rate": 1}
    ours = estimator("size", **options).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict(X), peer(y, options, weights).predict(X), rtol=0.02)


@pytest.mark.parametrize(
    ("target", "options", "ours", "theirs"),
    [
        ("size", {"objective": "mape"}, "mape", "mape"),
        ("amount", {"objective": "fair", "fair_c": 2}, "fair", "fair"),
        ("share", {"objective": "cross_entropy_lambda"}, "logloss", "cross_entropy_lambda"),
        ("grade", {"objective": "rank_xendcg", "label_gain": [0, 1, 5, 6]}, "ndcg@10", "ndcg@10"),
    ],
)
def test_the_first_metric_is_lightgbms(target, options, ours, theirs):
    y, more = TARGETS[target], RANKED if target == "grade" else {}
    for_eval = {f"eval_{name}": [value] for name, value in more.items()}
    model = estimator(target, **options)
    model.fit(X, y, WEIGHTS, eval_set=[(X, y)], eval_sample_weight=[WEIGHTS], **more, **for_eval)
    raw = model.predict(X, raw_score=True) + more.get("init_score", 0)
    data = lightgbm.Dataset(X, y, weight=WEIGHTS, **more | {"init_score": raw})
    booster = lightgbm.Booster(options | {"eval_at": 10, "verbose": -1, "n_jobs": 1}, data)
    expected = {score[1]: score[2] for score in booster.eval_train()}[theirs]
    assert next(iter(model.best_score_["valid_0"].items())) == (ours, pytest.approx(expected, 1e-5))


def test_one_against_the_rest_gives_proper_probabilities(tmp_path):
    y = TARGETS["class"]
    model = estimator("class", objective="ova").fit(X, y, eval_set=[(X, y)])
    sigmoids = 1 / (1 + np.exp(-model.decision_function(X)))
    expected = sigmoids / sigmoids.sum(axis=1, keepdims=True)
    model.save(tmp_path / "m.gf")
    np.testing.assert_allclose(model.predict_proba(X), expected)
    np.testing.assert_allclose(gradfold.load(tmp_path / "m.gf").predict_proba(X), expected)
    assert model.best_score_["valid_0"]["logloss"] == pytest.approx(metrics.log_loss(y, expected))


@pytest.mark.parametrize("penalty", [0, 0.5])
def test_position_biases_are_lightgbms(penalty):
    y = TARGETS["grade"]
    options = {"objective": "lambdarank", "lambdarank_position_bias_regularization": penalty}
    options["min_child_samples"] = 1
    model = BoostedRanker(**SMALL | options)
    ours = model.fit(X, y, position=100 - POSITION, **RANKED).predict(X)
    theirs = peer(y, options, position=POSITION, **RANKED).predict(X)
    np.testing.assert_allclose(ours, theirs, atol=2e-4)
    labels = np.array(list("edcba"))[POSITION]
    assert np.array_equal(
        model.fit(gradfold.Dataset(X, y, position=labels, **RANKED)).predict(X), ours
    )
    assert np.abs(model.fit(X, y, **RANKED).predict(X) - ours).max() > 2e-3


@pytest.mark.parametrize("objective", ["lambdarank", "rank_xendcg"])
def test_a_ranker_with_positions_resumes_to_the_same_bytes(objective, tmp_path):
    frame = pd.DataFrame(X).add_prefix("x").assign(y=TARGETS["grade"], shown=POSITION)

    def fit(**options):
        model = estimator("grade", objective=objective, **options)
        model.fit(frame, "y", group=QUERIES, position="shown").save(tmp_path / "m.gf")
        assert model.n_features_in_ == 4
        return (tmp_path / "m.gf").read_bytes()

    fit(n_estimators=3, checkpoint=tmp_path / "m", keep_checkpoint=True)
    assert fit(n_estimators=6, checkpoint=tmp_path / "m", resume=True) == fit(
        n_estimators=6, n_jobs=3
    )


def test_rank_xendcg_ranks_as_well_as_lightgbms_and_follows_the_seed():
    y, options = TARGETS["grade"], {"objective": "rank_xendcg", "n_estimators": 20}
    scores = [
        estimator("grade", random_state=seed, **options).fit(X, y, group=QUERIES).predict(X)
        for seed in (0, 1)
    ]
    assert not np.array_equal(*scores)
    theirs = peer(y, options, group=QUERIES).predict(X)
    ndcg = [metrics.ndcg_score(y.reshape(-1, 20), s.reshape(-1, 20)) for s in (*scores, theirs)]
    assert min(ndcg[:2]) > ndcg[2] - 0.005


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("flag", {"objective": "binary", "sigmoid": 0.4}),
        ("class", {"objective": "multiclassova", "sigmoid": 2}),
        ("share", {"objective": "cross_entropy_lambda"}),
        ("amount", {"objective": "regression", "reg_sqrt": True}),
    ],
    ids=str,
)
def test_training_goes_on_from_a_model_of_either_library(target, options, tmp_path):
    y, options = TARGETS[target], options | {"min_child_samples": 1}
    whole = estimator(target, n_estimators=8, **options).fit(X, y).predict(X, raw_score=True)
    classes = {"num_class": 3} if target == "class" else {}
    peer(y, options | classes).save_model(tmp_path / "peer.txt")
    for start in (estimator(target, **options).fit(X, y), tmp_path / "peer.txt"):
        model = estimator(target, objective=options["objective"], min_child_samples=1)
        model.fit(X, y, init_model=start)
        np.testing.assert_allclose(model.predict(X, raw_score=True), whole, atol=2e-4)
    with pytest.raises(ValueError, match="mean something else"):
        estimator(
            target, objective="multiclass" if classes or target == "flag" else "l1", reg_sqrt=False
        ).fit(X, y, init_model=start)


@pytest.mark.parametrize("rounds", [None, 60])
def test_fair_follows_the_scale_of_the_target(rounds):
    y = TARGETS["size"]
    options = {"n_estimators": rounds, "n_jobs": 1}
    errors = [
        metrics.mean_absolute_error(
            y[1000:] * 1e6, model.fit(X[:1000], y[:1000] * 1e6).predict(X[1000:])
        )
        for model in (BoostedRegressor(objective=name, **options) for name in ("fair", "l2"))
    ]
    assert errors[0] < 1.1 * errors[1]


def test_grades_go_as_far_as_label_gain():
    y = 20 * TARGETS["grade"]
    model = BoostedRanker(label_gain=list(range(61)), **SMALL).fit(X, y, group=QUERIES)
    assert np.corrcoef(model.predict(X), SIGNAL)[0, 1] > 0.8
    with pytest.raises(ValueError, match=r"60.*label_gain"):
        model.set_params(label_gain=list(range(60))).fit(X, y, group=QUERIES)


@pytest.mark.parametrize(
    ("model", "more", "message"),
    [
        (BoostedRegressor(), {"position": POSITION}, "position is for"),
        (BoostedRanker(), {"position": POSITION / 2, "group": QUERIES}, "whole number or a label"),
        (BoostedRanker(label_gain=[0, -1]), {"group": QUERIES}, "label_gain must hold"),
        (BoostedRegressor(objective="rank_xendcg"), {}, "needs each row's query"),
        (BoostedRegressor(objective="quantile", alpha=[0.1, 0.9], reg_sqrt=True), {}, "reg_sqrt"),
        (NetRegressor(objective="fair"), {}, "fair is for trees"),
        (NetRegressor(objective="survival:cox"), {}, "cox is for trees"),
        (NetRegressor(), {"position": POSITION}, "position is an option of trees"),
    ],
)
def test_what_cannot_work_is_refused_by_name(model, more, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, TARGETS["grade"], **more)

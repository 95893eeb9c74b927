"""Cox and accelerated failure times, against XGBoost and plain likelihoods."""

import json

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import stats

import gradfold
from gradfold import BoostedRegressor

ROWS = 1200
SMALL = {"n_estimators": 4, "max_depth": 2, "learning_rate": 0.3, "reg_lambda": 1, "n_jobs": 1}
NOISES = {"normal": stats.norm, "logistic": stats.logistic, "extreme": stats.gumbel_l}

rng = np.random.default_rng(0)
X = rng.integers(0, 12, (ROWS, 4)).astype(float)
RISK = (X[:, 0] - 5) / 5 + np.sin(X[:, 1]) / 2
LIFE, LIMIT = rng.exponential(np.exp(-RISK)), rng.exponential(3, ROWS)
TIME, EVENT = np.minimum(LIFE, LIMIT), LIFE <= LIMIT
SIGNED = np.where(EVENT, TIME, -TIME)
WEIGHTS = rng.integers(1, 4, ROWS).astype(float)
# An event's time is known exactly, or within an interval, or only to be before some time.
KIND = np.arange(ROWS) % 3
LOWER = TIME * np.where(EVENT, np.array([1, 0.6, 0])[KIND], 1)
UPPER = np.where(EVENT, TIME * np.array([1, 1.5, 2])[KIND], np.inf)
BOUNDS = np.column_stack([LOWER, UPPER])


def peer(data, **options):
    """Return XGBoost's predictions and its last score of the training rows."""
    settings = {"max_depth": 2, "eta": 0.3, "min_child_weight": 0, "base_score": 1, "nthread": 1}
    history = {}
    booster = xgboost.train(
        settings | options, data, 4, evals=[(data, "own")], evals_result=history, verbose_eval=False
    )
    return booster.predict(data), next(iter(history["own"].values()))[-1]


def fit(y, weights=None, **options):
    model = BoostedRegressor(**SMALL | {"min_child_samples": 1} | options)
    for_eval = None if weights is None else [weights]
    return model.fit(X, y, weights, eval_set=[(X, y)], eval_sample_weight=for_eval)


def harrell(time, event, risk, weights):
    before = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    pairs = (event[:, None] & before) * np.outer(weights, weights)
    return np.sum(pairs * (np.sign(risk[:, None] - risk) + 1) / 2) / pairs.sum()


def test_cox_is_xgboosts():
    expected, loss = peer(xgboost.DMatrix(X, SIGNED, nthread=1), objective="survival:cox")
    model = fit(SIGNED, objective="survival:cox", metric="cox-nloglik")
    np.testing.assert_allclose(model.predict(X), expected, rtol=1e-4)
    assert model.best_score_["valid_0"] == {"cox_nloglik": pytest.approx(loss, 1e-5)}
    paired = fit(np.column_stack([TIME, EVENT]), objective="cox")
    assert np.array_equal(paired.predict(X), model.predict(X))


def test_cox_takes_ties_and_weights_as_breslow_does():
    time = np.floor(TIME * 3)  # with events at 0
    y = np.column_stack([time, EVENT])
    at_risk = time >= time[:, None]

    def breslow(_, raw, weight):
        shares = at_risk * weight * np.exp(raw)
        shares /= shares.sum(axis=1, keepdims=True)
        events = weight * EVENT
        return events @ shares - events, events @ (shares * (1 - shares))

    model = fit(y, WEIGHTS, objective="cox")
    ratios = model.predict(X)
    plain = fit(time, WEIGHTS, objective=breslow).predict(X)
    np.testing.assert_allclose(np.log(ratios), plain, atol=1e-5)
    loss = np.average(np.log(at_risk @ (WEIGHTS * ratios) / ratios), weights=WEIGHTS * EVENT)
    index = harrell(time, EVENT, ratios, WEIGHTS)
    assert model.best_score_["valid_0"] == pytest.approx(
        {"cox_nloglik": loss, "concordance": index}
    )
    assert model.score(X, y, WEIGHTS) == pytest.approx(index)


@pytest.mark.parametrize("noise", NOISES)
def test_aft_is_xgboosts(noise):
    data = xgboost.DMatrix(
        X, weight=WEIGHTS, label_lower_bound=LOWER, label_upper_bound=UPPER, nthread=1
    )
    settings = {"aft_loss_distribution": noise, "aft_loss_distribution_scale": 1.8}
    expected, loss = peer(data, objective="survival:aft", eval_metric="aft-nloglik", **settings)
    options = {"aft_distribution": noise, "aft_scale": 1.8, "boost_from_average": False}
    model = fit(BOUNDS, WEIGHTS, objective="survival:aft", **options)
    np.testing.assert_allclose(model.predict(X), expected, rtol=1e-4)
    assert model.best_score_["valid_0"]["aft_nloglik"] == pytest.approx(loss, 1e-5)
    middle = np.where(EVENT, (LOWER + UPPER) / 2, LOWER)
    index = harrell(middle, EVENT, -model.predict(X), WEIGHTS)
    assert model.best_score_["valid_0"]["concordance"] == pytest.approx(index)
    assert model.score(X, BOUNDS, WEIGHTS) == pytest.approx(index)


@pytest.mark.parametrize(
    ("noise", "scale"), [("normal", 0.05), ("normal", 1), ("logistic", 0.05), ("extreme", 0.5)]
)
def test_aft_starts_at_the_best_constant_and_is_exact_far_into_the_tails(noise, scale):
    def loss(score):
        z, spread = (np.log(TIME) - score) / scale, NOISES[noise]
        return -np.mean(np.where(EVENT, spread.logpdf(z) - np.log(scale * TIME), spread.logsf(z)))

    options = {"aft_distribution": noise, "aft_scale": scale, "learning_rate": 1e-12}
    model = fit(SIGNED, objective="aft", **options)
    start = model.predict(X, raw_score=True)[0]
    assert model.best_score_["valid_0"]["aft_nloglik"] == pytest.approx(loss(start), 1e-9)
    assert loss(start) < min(loss(start - 0.01), loss(start + 0.01))


@pytest.mark.parametrize(("objective", "target"), [("cox", "time,dead"), ("aft", "time,by")])
def test_the_command_trains_scores_and_reports(objective, target, run, tmp_path):
    frame = pd.DataFrame({"ward": [f"ward {a:.0f}.{b % 4:.0f}" for a, b in X[:, [0, 2]]]})
    frame = frame.assign(b=X[:, 1], time=TIME, dead=EVENT, by=np.where(EVENT, TIME, np.inf))
    frame = frame.drop(columns="by" if objective == "cox" else "dead")
    frame[:800].to_csv(tmp_path / "train.csv", index=False)
    frame[800:].to_csv(tmp_path / "test.csv", index=False)
    run("train", "train.csv", "--target", target, "--objective", objective, "-o", "m.gf",
        "--report", "m.html")  # fmt: skip
    assert "Survival, by thirds" in (tmp_path / "m.html").read_text()
    index = json.loads(run("eval", "m.gf", "test.csv", "--json").stdout)["metrics"]["concordance"]
    assert index > harrell(TIME[800:], EVENT[800:], RISK[800:], np.ones(400)) - 0.05
    model = gradfold.load(tmp_path / "m.gf")
    assert model.score(frame[800:], frame[800:][target.split(",")]) == pytest.approx(index)
    assert run("predict", "m.gf", "test.csv").stdout.startswith("prediction\n")
    frame[800:].assign(signed=SIGNED[800:]).to_csv(tmp_path / "signed.csv", index=False)
    scores = json.loads(run("eval", "m.gf", "signed.csv", "--target", "signed", "--json").stdout)
    assert scores["metrics"]["concordance"] == index


def test_training_goes_on_with_either_form_of_target():
    start = fit(SIGNED, objective="cox")
    model = BoostedRegressor(objective="cox", **SMALL)
    model.fit(X, np.column_stack([TIME, EVENT]), init_model=start)
    whole = fit(SIGNED, objective="cox", n_estimators=8)
    np.testing.assert_allclose(model.predict(X), whole.predict(X), rtol=1e-6)
    with pytest.raises(ValueError, match="mean something else"):
        model.set_params(objective="aft").fit(X, SIGNED, init_model=start)


@pytest.mark.parametrize(
    ("objective", "y", "message"),
    [
        ("cox", -TIME, "every training row is censored"),
        ("cox", BOUNDS, "the time and then the event"),
        ("cox", np.column_stack([SIGNED, EVENT]), "must be from 0"),
        ("cox", X[:, :3], "a time and an event; got 3"),
        ("aft", np.column_stack([TIME, EVENT]), "two bounds"),
        ("aft", np.where(np.isinf(BOUNDS), np.nan, BOUNDS), "inf for no upper"),
        ("aft", np.floor(TIME), "must be above 0"),
        ("aft", UPPER, "finite"),
    ],
)
def test_unclear_targets_are_refused(objective, y, message):
    with pytest.raises(ValueError, match=message):
        BoostedRegressor(objective=objective, **SMALL).fit(X, y)

"""A change in the units of the targets or the weights does not change how well a fit learns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import gradfold
from gradfold import BoostedClassifier, BoostedRanker, BoostedRegressor, NetClassifier, NetRegressor

ROWS = 600
RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=ROWS), "kind": pd.Categorical(RNG.integers(0, 8, ROWS))})
SIGNAL = 0.6 * X.a.to_numpy() + np.linspace(-0.7, 0.7, 8)[X.kind.cat.codes * 3 % 8]
NOISY = SIGNAL + 0.1 * RNG.standard_t(3, ROWS)
MEAN = 8 * np.exp(SIGNAL)
# For each objective: a target, and the truth behind it.
TARGETS = {
    "regression": (NOISY, SIGNAL),
    "absolute": (NOISY, SIGNAL),
    "huber": (NOISY, SIGNAL),
    "quantile": (NOISY, SIGNAL + 0.16),
    "poisson": (RNG.poisson(MEAN), MEAN),
    "gamma": (RNG.gamma(30, MEAN / 30), MEAN),
    "tweedie": (RNG.poisson(MEAN) * RNG.gamma(30, 1 / 30, ROWS), MEAN),
    "cross_entropy": (1 / (1 + np.exp(-NOISY)), 1 / (1 + np.exp(-SIGNAL))),
}
LENGTHS = pytest.mark.parametrize("rounds", [None, 100], ids=["automatic", "manual"])


def r2(model, objective, scale=1, weight=1, **more):
    y, truth = TARGETS[objective]
    model.fit(X, y * scale, sample_weight=np.full(ROWS, weight), **more)
    return r2_score(truth, model.predict(X) / scale)


@LENGTHS
@pytest.mark.parametrize("objective", TARGETS)
def test_every_objective_learns_at_any_scale(objective, rounds):
    model = BoostedRegressor(objective=objective, n_estimators=rounds, n_jobs=1)
    plain = r2(model, objective)
    assert plain > 0.8
    for scale, weight in [(1e-9, 1), (1e9, 1), (1, 1e-9), (1, 1e9), (1e-9, 1e-9)]:
        if objective != "cross_entropy" or scale <= 1:
            assert r2(model, objective, scale, weight) > plain - 0.03, (scale, weight)


def test_a_net_learns_at_any_scale():
    model = NetRegressor(epochs=10, n_jobs=1)
    plain = r2(model, "regression")
    assert plain > 0.8
    for scale, weight in [(1e-9, 1e9), (1e9, 1e-9)]:
        assert r2(model, "regression", scale, weight) == pytest.approx(plain, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "cuts", "more"),
    [
        (BoostedClassifier(), [0], {}),
        (BoostedClassifier(n_estimators=30), [-0.4, 0.4], {}),
        (BoostedRanker(), [-0.4, 0.4], {"group": [20] * 30}),
        (NetClassifier(epochs=10), [0], {}),
    ],
)
def test_classes_and_ranks_are_learned_with_any_weights(model, cuts, more):
    y = np.digitize(NOISY, cuts)

    def agreement(weight):
        model.set_params(n_jobs=1).fit(X, y, sample_weight=np.full(ROWS, weight), **more)
        return np.corrcoef(model.predict(X), y)[0, 1]

    assert min(agreement(1e-9), agreement(1e9)) > max(0.7, agreement(1) - 0.03)


@pytest.mark.parametrize("objective", ["poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_offsets_need_not_have_the_scale_of_the_targets(objective, scale):
    model = BoostedRegressor(objective=objective, n_estimators=100, n_jobs=1)
    assert r2(model, objective, scale, init_score=np.zeros(ROWS)) > 0.9


@LENGTHS
def test_huber_reaches_targets_that_are_far_beyond_alpha(rounds):
    model = BoostedRegressor(objective="huber", alpha=1.35, n_estimators=rounds, n_jobs=1)
    assert r2(model, "huber", scale=1e6) > 0.95
    mistyped = np.where(np.arange(ROWS) % 100 == 0, 1e7, NOISY)
    assert r2_score(SIGNAL, model.set_params(alpha=None).fit(X, mistyped).predict(X)) > 0.9


def test_huber_stores_the_alpha_that_it_chose(tmp_path):
    def stored(scale):
        model = BoostedRegressor(objective="huber", n_estimators=1).fit(X, NOISY * scale)
        model.save(tmp_path / "m.gf")
        return gradfold.load(tmp_path / "m.gf").alpha

    assert stored(1) is None
    assert stored(1e6) == pytest.approx(0.9e6 * NOISY.std(), rel=0.15)


def test_training_goes_on_with_tiny_weights():
    first = BoostedRegressor(n_estimators=1).fit(X, NOISY)
    assert r2(BoostedRegressor(n_estimators=60), "regression", weight=1e-9, init_model=first) > 0.9


def test_a_fit_that_cannot_learn_says_so(capsys):
    with pytest.raises(ValueError, match="weights average 1e-60"):
        r2(BoostedRegressor(), "regression", weight=1e-60)
    BoostedRegressor(n_estimators=2, min_child_weight=1e4, verbose=1).fit(X, NOISY)
    assert "no tree found a split" in capsys.readouterr().err

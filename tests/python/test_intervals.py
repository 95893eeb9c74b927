import numpy as np
import pandas as pd
import pytest

import gradfold
from gradfold import BoostedRegressor


def skewed(rows, seed):
    """The noise is skewed, and grows with the target."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, (rows, 3))
    return x, (1 + 9 * x[:, 0]) * rng.gamma(4, 0.25, rows)


X, Y = skewed(4000, 0)
NEW, NEW_Y = skewed(20_000, 1)


def covered(ends, y=NEW_Y):
    return (ends[:, 0] <= y) & (y <= ends[:, 1])


@pytest.mark.parametrize(
    "options", [{}, {"effort": "fast"}, {"objective": "gamma"}, {"objective": "absolute"}]
)
def test_intervals_cover_what_they_say(options):
    model = BoostedRegressor(**options).fit(X, Y)
    for coverage in (0.5, 0.9, 0.98):
        noise = np.sqrt(coverage * (1 - coverage) / 1600)
        found = covered(model.predict_interval(NEW, coverage)).mean()
        assert found == pytest.approx(coverage, abs=3 * noise + 0.005)
    ends = model.predict_interval(NEW)
    small, large = NEW[:, 0] < 0.2, NEW[:, 0] > 0.8
    assert np.diff(ends[large]).mean() > 2.5 * np.diff(ends[small]).mean()
    assert min(covered(ends)[small].mean(), covered(ends)[large].mean()) > 0.83


def test_small_tables_are_covered_on_average():
    found = [
        covered(BoostedRegressor().fit(*skewed(80, seed)).predict_interval(NEW, 0.8)).mean()
        for seed in range(2, 22)
    ]
    assert 0.78 < np.mean(found) < 0.87


def test_a_validation_set_gives_the_errors():
    model = BoostedRegressor().fit(X[:2000], Y[:2000], eval_set=[(X[2000:], Y[2000:])])
    assert covered(model.predict_interval(NEW)).mean() == pytest.approx(0.9, abs=0.025)


def test_what_cannot_be_promised_is_refused():
    model = BoostedRegressor().fit(X[:100], Y[:100])
    with pytest.raises(ValueError, match=r"too few held-out errors.*0\.975 or less"):
        model.predict_interval(NEW, 0.99)
    for coverage in (0, 1, 90, np.nan):
        with pytest.raises(ValueError, match="between 0 and 1"):
            model.predict_interval(NEW, coverage)
    more = BoostedRegressor(n_estimators=2).fit(X, Y, init_model=model)
    with pytest.raises(ValueError, match="n_estimators unset"):
        more.predict_interval(NEW)
    with pytest.raises(ValueError, match="init_score as a column"):
        model.fit(X[:100], Y[:100], init_score=X[:100, 0]).predict_interval(NEW)


def test_the_command_writes_the_same_intervals(run, tmp_path):
    frame = pd.DataFrame(X[:500], columns=list("abc"))
    frame.assign(y=Y[:500]).to_csv(tmp_path / "t.csv", index=False)
    run("train", "t.csv", "--target", "y", "-o", "m.gf")
    run("predict", "m.gf", "t.csv", "--interval", 0.8, "-o", "out.csv")
    found = pd.read_csv(tmp_path / "out.csv")
    assert list(found) == ["prediction", "lower", "upper"]
    expected = gradfold.load(tmp_path / "m.gf").predict_interval(frame, 0.8)
    np.testing.assert_allclose(found[["lower", "upper"]], expected)

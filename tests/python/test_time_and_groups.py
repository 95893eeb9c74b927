"""Scores that hold for later rows and for new groups."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import GroupKFold, TimeSeriesSplit, cross_val_score

from gradfold import BoostedRegressor, Dataset


def drifting(rows=3000):
    """The level of the target jumps about from day to day, which no later day can know."""
    rng = np.random.default_rng(0)
    days = np.arange(rows) // 10
    frame = pd.DataFrame({"day": pd.to_datetime(days, unit="D"), "x": rng.normal(size=rows)})
    return frame, frame.x + rng.normal(size=rows)[days // 2] + rng.normal(0, 0.2, rows)


def customers(rows=3000):
    """Each customer has a level of their own, which a new customer does not share."""
    rng = np.random.default_rng(0)
    who = np.arange(rows) // 10
    frame = pd.DataFrame({"customer": [f"c{one}" for one in who], "x": rng.normal(size=rows)})
    return frame, frame.x + rng.normal(size=rows)[who] + rng.normal(0, 0.2, rows)


@pytest.mark.parametrize(
    ("make", "option", "column", "name"),
    [(drifting, "time", "day", "time"), (customers, "groups", "customer", "group")],
)
def test_a_flattering_score_is_named_and_mended(make, option, column, name, capsys):
    frame, y = make()
    old, new = slice(2000), slice(2000, None)
    careless = BoostedRegressor(verbose=1).fit(frame[old], y[old])
    said = "".join(capsys.readouterr())
    assert f"'{column}'. If new rows will be like those, pass that column as {option}" in said
    truth = rmse(y[new], careless.predict(frame[new]))
    assert careless.best_score_["held_out"]["rmse"] < 0.6 * truth
    assert 0.65 < careless.best_score_[f"held_out_by_{name}"]["rmse"] / truth < 1.5

    careful = BoostedRegressor().fit(frame[old], y[old], **{option: column})
    assert list(careful.best_score_) == ["held_out"]
    truth = rmse(y[new], careful.predict(frame[new]))
    assert 0.7 < careful.best_score_["held_out"]["rmse"] / truth < 1.4


def test_a_date_and_a_key_that_do_not_matter_give_one_score():
    frame = drifting()[0].assign(customer=customers()[0].customer)
    y = np.sin(2 * frame.x) + np.random.default_rng(1).normal(0, 0.3, len(frame))
    assert list(BoostedRegressor().fit(frame, y).best_score_) == ["held_out"]


def test_folds_in_time_are_those_of_scikit_learn_in_any_order_of_rows():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 20, (600, 2))
    y = x[:, 0] + np.arange(600) / 50
    model = BoostedRegressor(n_estimators=5)
    expected = [
        rmse(y[new], model.fit(x[old], y[old]).predict(x[new]))
        for old, new in TimeSeriesSplit(5).split(x)
    ]
    order = rng.permutation(600)
    scores = model.cross_validate(x[order], y[order], time=order)
    assert [scores[f"fold_{k}"]["rmse"] for k in range(5)] == pytest.approx(expected, 1e-4)
    assert model.cross_validate(Dataset(x[order], y[order], time=order)) == scores
    assert model.fit(x, y, time=order).n_features_in_ == 2


@pytest.mark.parametrize("labels", [["time"], ["groups"], ["time", "groups"]])
def test_statistics_see_no_row_of_the_same_time_or_group(labels):
    """Else the trees would learn that a customer's mean tells the target, and use it."""
    frame, y = customers()
    given = {"time": np.arange(len(frame)) // 10, "groups": frame.customer.to_numpy()}
    model = BoostedRegressor().fit(frame, y, **{name: given[name] for name in labels})
    assert rmse(y, model.predict(frame)) > 0.85 * (y - frame.x).std()


def test_with_both_no_fold_trains_on_a_group_that_it_holds_out():
    rng = np.random.default_rng(0)
    who = np.tile(np.arange(100), 30)
    x, y = rng.normal(size=(100, 3))[who], rng.normal(size=100)[who]
    model = BoostedRegressor(n_estimators=60, min_child_samples=2)
    assert model.cross_validate(x, y, time=np.arange(3000))["mean"]["rmse"] < 0.1
    assert model.cross_validate(x, y, time=np.arange(3000), groups=who)["mean"]["rmse"] > 0.8


def test_bad_times_and_groups_are_named():
    frame, y = customers(200)
    model = BoostedRegressor()
    for arguments, words in [
        ({"time": "customer"}, "'customer', which must hold dates or numbers"),
        ({"time": "when"}, "when"),
        ({"time": np.r_[np.nan, 1:200]}, "every row needs a finite value"),
        ({"time": np.arange(5)}, "time must have the shape"),
        ({"groups": np.arange(200), "group": [200]}, "either group"),
    ]:
        with pytest.raises(ValueError, match=words):
            model.fit(frame, y, **arguments)
    assert model.fit(frame, y, time=np.zeros(200)).best_score_ == {}


def test_the_command_takes_both(run, tmp_path):
    frame, y = drifting(600)
    frame.assign(y=y, shop=np.arange(600) % 7).to_csv(tmp_path / "t.csv", index=False)
    words = ["train", "t.csv", "--target", "y", "--time", "day", "--groups", "shop", "--cv", 3]
    assert "mean rmse" in run(*words, "--report", "r.html", "-o", "m.gf").stdout
    assert "weekday of day" in run("inspect", "m.gf").stdout


def test_a_search_may_route_groups_to_its_splitter_alone():
    frame, y = customers(200)
    with sklearn.config_context(enable_metadata_routing=True):
        model, given = BoostedRegressor(n_estimators=3), {"groups": frame.customer}
        assert len(cross_val_score(model, frame, y, cv=GroupKFold(3), params=given)) == 3


def test_a_dropped_column_can_still_be_the_time(run, tmp_path):
    frame, y = drifting(600)
    frame.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    run("train", "t.csv", "--target", "y", "--time", "day", "--drop", "day", "-o", "m.gf")
    run("train", "t.csv", "--init", "m.gf", "--time", "day", "-o", "more.gf")
    assert "day" not in run("inspect", "more.gf").stdout

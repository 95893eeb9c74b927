"""A column of many categories, which offers so many splits that some fit noise."""

import numpy as np
import pytest

import gradfold

ROWS, LABELS = 20_000, 500


def table(effect):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2 * ROWS, 4))
    labels = x[:, 0] = rng.integers(0, LABELS, 2 * ROWS)
    signal = np.sin(2 * x[:, 1]) + x[:, 2] * x[:, 3] / 2
    signal += effect * rng.normal(size=LABELS)[labels]
    return x, signal, signal + 2 * rng.standard_t(5, 2 * ROWS)


def error(data, categorical, weight=1.0, **options):
    x, signal, y = data
    model = gradfold.BoostedRegressor(n_estimators=50, **options)
    model.fit(x[:ROWS], y[:ROWS], np.full(ROWS, weight), categorical_feature=categorical)
    return np.sqrt(np.mean((model.predict(x[ROWS:]) - signal[ROWS:]) ** 2))


def test_labels_that_tell_nothing_do_no_worse_than_their_codes():
    data = table(effect=0)
    of_codes = error(data, [])
    assert error(data, [0]) < 1.01 * of_codes
    assert error(data, [0], cat_penalty=0) > 1.2 * of_codes


def test_labels_that_tell_much_are_still_learned():
    data = table(effect=2)
    assert error(data, [0]) < 0.7 * error(data, [])


def test_the_penalty_follows_the_units_of_targets_and_weights():
    x, signal, y = data = table(effect=0.5)
    scaled = error((x, 1024 * signal, 1024 * y), [0], weight=4096) / 1024
    assert scaled == pytest.approx(error(data, [0]), rel=1e-3)

"""Neither the order of rows nor a set that was trained on may flatter a score."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics

from gradfold import BoostedClassifier, BoostedRanker, BoostedRegressor, NetRegressor

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(450, 6)), columns=list("abcdef"))
X["kind"] = RNG.choice(["p", "q", "r"], len(X))
Y = 2 * X.a + 3 * RNG.normal(size=len(X))
SEEN, HELD = (X[:300], Y[:300]), (X[300:], Y[300:])
SHUFFLED = RNG.permutation(300)


def ranking_scores(relevances, scores, sizes):
    """Measure the scores, as the offsets of a model that learns nothing."""
    x = np.zeros((len(scores), 1))
    model = BoostedRanker(n_estimators=1, metric="ndcg,map", eval_at=[1, 3, 10])
    watch = {"eval_set": [(x, relevances)], "eval_group": [sizes], "eval_init_score": [scores]}
    return model.fit(x, relevances, group=sizes, init_score=scores, **watch).best_score_["valid_0"]


def average_precision(hits, top):
    return (hits * hits.cumsum() / np.arange(1, len(hits) + 1))[:top].sum() / min(hits.sum(), top)


@pytest.mark.parametrize("seed", range(6))
def test_ranking_metrics_are_the_mean_over_the_orders_of_ties(seed):
    rng = np.random.default_rng(seed)
    relevances = np.r_[3, 1, rng.integers(0, 3, 2), 0, 0]
    scores = rng.integers(0, 1 + seed % 3, 6).astype(float)
    found = ranking_scores(relevances, scores, [6])
    orders = [list(o) for o in itertools.permutations(range(6))]
    orders = [order for order in orders if (np.diff(scores[order]) <= 0).all()]
    for top in (1, 3, 10):
        ndcg = metrics.ndcg_score([2**relevances - 1], [scores], k=top)
        assert found[f"ndcg@{top}"] == pytest.approx(ndcg)
        precisions = [average_precision(relevances[order] > 0, top) for order in orders]
        assert found[f"map@{top}"] == pytest.approx(np.mean(precisions))


@pytest.mark.parametrize("direction", [1, -1])
def test_class_metrics_of_tied_scores_on_sorted_rows(direction):
    order = np.argsort(direction * Y)
    x, y = X[["kind"]].iloc[order], (Y > 0).iloc[order]
    model = BoostedClassifier(n_estimators=3, metric="auc,average_precision,accuracy")
    found = model.fit(x, y, eval_set=[(x, y)]).best_score_["valid_0"]
    chances = model.predict_proba(x)[:, 1]
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, chances))
    assert found["average_precision"] == pytest.approx(metrics.average_precision_score(y, chances))
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(y, model.predict(x)))


def test_a_ranker_is_the_same_for_any_order_within_its_queries():
    grades, queries = np.digitize(Y, [-2, 1, 4]), np.arange(len(X)) // 45

    def fitted(order):
        model = BoostedRanker(n_estimators=10, num_leaves=4)
        return model.fit(X.iloc[order], grades[order], group=[45] * 10).predict(X)

    best_first, worst_first = np.lexsort((-grades, queries)), np.lexsort((grades, queries))
    np.testing.assert_array_equal(fitted(best_first), fitted(worst_first))


def stopped(*sets, training=SEEN, **options):
    model = BoostedRegressor(**{"n_estimators": 80, "early_stopping_rounds": 5} | options)
    return model.fit(*training, eval_set=list(sets))


COPIES = {
    "shuffled": (X.iloc[SHUFFLED], Y.iloc[SHUFFLED]),
    "other types": (
        X[:300].astype(dict.fromkeys("abcdef", "float32") | {"kind": "category"}),
        Y[:300].to_numpy("float32"),
    ),
    "other column order": (X[:300].iloc[:, ::-1], Y[:300]),
    "a sample": (X[:40], Y[:40]),
    "with some new rows": (X[:380], Y[:380]),
}


@pytest.mark.parametrize("copy", COPIES)
def test_early_stopping_passes_over_the_training_rows(copy):
    model = stopped(COPIES[copy], HELD)
    assert model.best_iteration_ == stopped(HELD).best_iteration_ < 40
    assert list(model.best_score_) == ["valid_0", "valid_1"]
    assert model.best_score_["valid_1"] == stopped(HELD).best_score_["valid_0"]


def test_a_sparse_copy_of_an_array_is_known():
    x = np.maximum(X[list("abcdef")].to_numpy(), 0)
    training, held = (x[:300], Y[:300]), (x[300:], Y[300:])
    copy = (sparse.csr_matrix(x[:300]), Y[:300])
    expected = stopped(held, training=training).best_iteration_
    assert stopped(copy, held, training=training).best_iteration_ == expected


def test_new_rows_that_equal_training_rows_by_chance_still_decide():
    rng = np.random.default_rng(1)
    for columns in (2, 6, 8, 10):
        x = rng.integers(0, 2, (600, columns))
        y = x[:, 0] + rng.integers(0, 2, 600)
        model = stopped((x[400:], y[400:]), training=(x[:400], y[:400]), learning_rate=0.9)
        assert model.best_iteration_ < 40, columns


def test_the_training_rows_alone_stop_nothing(capsys):
    labels = Y[:300] > 0
    model = BoostedClassifier(n_estimators=200, early_stopping_rounds=2, metric="auc", verbose=1)
    assert model.fit(X[:300], labels, eval_set=[(X[:300], labels)]).best_iteration_ == 200
    assert "valid_0 holds training rows" in capsys.readouterr().err


@pytest.mark.parametrize("kind", [BoostedRegressor, NetRegressor])
def test_an_automatic_fit_holds_rows_out_if_it_is_given_only_the_training_rows(kind):
    plain = kind().fit(*SEEN)
    model = kind().fit(*SEEN, eval_set=[COPIES["shuffled"]])
    np.testing.assert_array_equal(model.predict(X), plain.predict(X))
    assert model.best_score_["held_out"] == plain.best_score_["held_out"]
    rmse = metrics.root_mean_squared_error(SEEN[1], model.predict(SEEN[0]))
    assert model.best_score_["valid_0"]["rmse"] == pytest.approx(rmse, rel=1e-5)
    assert model.evals_result_["valid_0"]["rmse"]


@pytest.mark.parametrize("kind", [BoostedRegressor, NetRegressor])
def test_an_automatic_fit_stops_on_the_new_rows(kind):
    both = kind().fit(*SEEN, eval_set=[COPIES["shuffled"], HELD])
    np.testing.assert_array_equal(both.predict(X), kind().fit(*SEEN, eval_set=[HELD]).predict(X))

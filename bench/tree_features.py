"""Sparse tables, ranking and SHAP, against LightGBM and XGBoost."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import xgboost
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.metrics import log_loss, ndcg_score

import gradfold
from datasets import SHARED_TABLES, interactions
from harness import THREADS, median_seconds, print_table, single_seconds

ROUNDS = 100
HEADER = [
    "Work",
    "Gradfold, s",
    "LightGBM, s",
    "XGBoost, s",
    "Times as fast",
    "Held-out score of each",
]


def _models(kind: str, rounds: int = ROUNDS, leaves: int = 31) -> dict[str, Any]:
    """Estimators with equal settings. LightGBM comes in each layout, since it is slow to choose."""
    shared = {"n_estimators": rounds, "learning_rate": 0.1, "n_jobs": THREADS}
    light = partial(getattr(lightgbm, f"LGBM{kind}"), num_leaves=leaves, verbose=-1, **shared)
    return {
        "Gradfold": getattr(gradfold, f"Boosted{kind}")(num_leaves=leaves, **shared),
        "LightGBM rows": light(force_row_wise=True),
        "LightGBM columns": light(force_col_wise=True),
        "XGBoost": getattr(xgboost, f"XGB{kind}")(
            grow_policy="lossguide", max_leaves=leaves, max_depth=0, **shared
        ),
    }


def _row(name: str, seconds: dict[str, float], scores: str) -> list[str]:
    ours, light = seconds["Gradfold"], min(s for key, s in seconds.items() if "LightGBM" in key)
    times = (f"{value:.3f}" for value in (ours, light, seconds["XGBoost"]))
    return [name, *times, f"{min(light, seconds['XGBoost']) / ours:.1f}", scores]


def _fits(
    name: str,
    models: dict[str, Any],
    fit: Callable[[Any], Any],
    score: Callable[[Any], float],
    is_long: bool = False,
) -> list[str]:
    actions = {key: partial(fit, model) for key, model in models.items()}
    seconds = single_seconds(actions) if is_long else median_seconds(actions)
    scores = (f"{score(models[key]):.4f}" for key in ("Gradfold", "LightGBM rows", "XGBoost"))
    return _row(name, seconds, ", ".join(scores))


def _sparse_fit(
    name: str, x: Any, y: np.ndarray, rows: int, rounds: int = ROUNDS, is_long: bool = False
) -> list[str]:
    training = x[:rows], y[:rows]
    models = _models("Classifier", rounds)
    if is_long:
        del models["LightGBM columns"]  # either takes minutes to bin a table this wide
    return _fits(
        f"{name}, {rounds} rounds",
        models,
        lambda model: model.fit(*training),
        lambda model: log_loss(y[rows:], model.predict_proba(x[rows:])),
        is_long,
    )


def wide_table() -> tuple[Any, np.ndarray]:
    """220,000 rows of about 50 real values, in 50,000 columns as common or rare as words."""
    rng = np.random.default_rng(0)
    rows, columns, each = 220_000, 50_000, 50
    shares = 1 / (np.arange(columns) + 50)
    indices = rng.choice(columns, rows * each, p=shares / shares.sum()).astype(np.int32)
    offsets = np.arange(rows + 1, dtype=np.int32) * each
    x = sparse.csr_matrix((rng.random(rows * each, np.float32), indices, offsets), (rows, columns))
    x.sum_duplicates()
    return x, (x @ rng.normal(size=columns) + rng.normal(size=rows) > 0).astype(int)


def _ranking(name: str, x: Any, y: np.ndarray, sizes: np.ndarray, queries: int) -> list[str]:
    ends = np.cumsum(sizes)
    rows = ends[queries - 1]
    training = x[:rows], y[:rows]

    def ndcg(model: Any) -> float:
        parts = (
            np.split(values, ends[queries:-1] - rows)
            for values in (2 ** y[rows:] - 1, model.predict(x[rows:]))
        )
        return float(
            np.mean([ndcg_score([a], [b], k=10) for a, b in zip(*parts, strict=True) if len(a) > 1])
        )

    return _fits(
        name, _models("Ranker"), lambda model: model.fit(*training, group=sizes[:queries]), ndcg
    )


def _shap(leaves: int, rows: int) -> list[str]:
    data = interactions()
    models = _models("Classifier", leaves=leaves)
    del models["LightGBM columns"]
    for model in models.values():
        model.fit(data.x[:50_000], data.y[:50_000])
    x = data.x[-rows:]
    actions = {
        "Gradfold": lambda: models["Gradfold"].explain(x),
        "LightGBM": lambda: models["LightGBM rows"].predict(x, pred_contrib=True),
        "XGBoost": lambda: (
            models["XGBoost"].get_booster().predict(xgboost.DMatrix(x), pred_contribs=True)
        ),
    }
    return _row(
        f"SHAP of {rows:,} rows, {ROUNDS} trees of {leaves} leaves", median_seconds(actions), ""
    )


def _rows() -> Iterator[list[str]]:
    x, y = load_svmlight_file(str(SHARED_TABLES / "sms_spam_ngrams.libsvm.gz"))
    x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)
    yield _sparse_fit("SMS n-grams", x, y, 4500)
    yield _sparse_fit("200,000 × 50,000", *wide_table(), 200_000, 30, is_long=True)

    parts = [
        load_svmlight_file(str(SHARED_TABLES / f"rank.{part}.gz"), n_features=300)
        for part in ("train", "test")
    ]
    sizes = [np.loadtxt(SHARED_TABLES / f"rank.{part}.query.gz", int) for part in ("train", "test")]
    x, y = (
        sparse.vstack([part[0] for part in parts]).toarray(),
        np.concatenate([part[1] for part in parts]),
    )
    yield _ranking("Ranking sample", x, y, np.concatenate(sizes), len(sizes[0]))
    rng = np.random.default_rng(0)
    lengths = rng.integers(20, 180, 1200)
    x = rng.standard_normal((lengths.sum(), 50), np.float32)
    merit = x[:, :10].sum(axis=1) + x[:, 10] * x[:, 11] * 2 + rng.normal(0, 2, len(x))
    yield _ranking(
        "Ranking, 1,000 queries of 100 × 50", x, np.digitize(merit, [0, 3, 6, 8]), lengths, 1000
    )
    yield _shap(31, 4000)
    yield _shap(255, 500)


def speed() -> None:
    print_table("Sparse tables, ranking and SHAP", HEADER, _rows())

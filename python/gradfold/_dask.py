"""The estimators of `gradfold.dask`, and what they run on each worker."""

import asyncio
import contextlib
import copy
import dataclasses
import uuid
from collections.abc import Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, TypeVar

import dask
import dask.array
import distributed
import numpy as np
import pandas as pd

from gradfold import _estimators, _mesh
from gradfold._callbacks import Callback
from gradfold._estimator import Cluster, as_pairs, eval_labels
from gradfold._labelled import GroupKeys
from gradfold._mesh import WorkerLostError
from gradfold._parameters import thread_count
from gradfold._partitions import (
    Rows,
    delayed_partitions,
    distinct_targets,
    joined,
    no_rows,
    whole_rows,
)

_Self = TypeVar("_Self", bound="_OnDask")

_SECONDS_BETWEEN_CHECKS = 0.5


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class _OnDask(_estimators.Boosted):
    client: Any = None
    worker_timeout: float = 600

    def fit(  # type: ignore[override]  # y is required, since X cannot be a Dataset
        self: _Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        init_score: Any = None,
        group: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | tuple[Any, Any] | None = None,
        eval_sample_weight: Sequence[Any] | None = None,
        eval_init_score: Sequence[Any] | None = None,
        eval_group: Sequence[Any] | None = None,
        callbacks: Sequence[Callback] | None = None,
        **more: Any,
    ) -> _Self:
        """Train where the partitions lie, and return this estimator.

        The arguments are those of the plain estimator, as Dask collections that are cut alike.
        `y` and `group` may name columns of `X`; or `group` holds the sizes of each partition's
        queries. `position`, `groups` and `time` must name columns. Callbacks run on every worker.
        """
        if more.keys() & {"eval_X", "eval_y"}:
            raise ValueError("give the validation sets as eval_set")
        for name in ("position", "groups", "time"):
            if not isinstance(more.get(name), str | None):
                raise ValueError(f"on Dask, {name} must be the name of a column of X")
        pairs = as_pairs(eval_set)
        labels = eval_labels(pairs, eval_sample_weight, eval_group, eval_init_score, group)
        sets = [Rows(X, y, sample_weight, group, init_score)]
        sets += [
            Rows(pair[0], one.y, one.weights, one.group, one.init_score)
            for pair, one in zip(pairs, labels, strict=True)
        ]
        more |= {"callbacks": callbacks, "repeats": [pair[0] is X for pair in pairs]}
        client = self.client or distributed.default_client()
        # Two fits that each held some workers' threads would wait for one another.
        with client.as_current(), distributed.Lock("gradfold-fit"):
            fitted = _fit_on_workers(client, self._unfitted(), sets, more, self.worker_timeout)
        vars(self).update({k: v for k, v in vars(fitted).items() if k not in fitted.get_params()})
        return self

    def _unfitted(self) -> Any:
        kind = getattr(_estimators, f"Boosted{self._estimator_type.title()}")
        return kind(**{name: getattr(self, name) for name in kind().get_params()})

    def to_local(self) -> Any:
        """Return the fitted model as a plain estimator."""
        self._fitted()
        local = self._unfitted()
        options = {field.name for field in dataclasses.fields(self)}
        vars(local).update({k: v for k, v in vars(self).items() if k not in options})
        return local

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"client": None}

    def __sklearn_clone__(self: _Self) -> _Self:
        """Clone as scikit-learn does, but share the client, which cannot be copied."""
        from sklearn.base import clone

        params = self.get_params(deep=False)
        copies = {k: clone(v, safe=False) for k, v in params.items() if k != "client"}
        twin = type(self)(**params | copies)
        if hasattr(self, "_metadata_request"):
            twin._metadata_request = self.get_metadata_routing()
        return twin

    def _by_partition(self, method: str, X: Any, **options: Any) -> Any:
        """Return a lazy array of the method's results, or those themselves for data at hand."""
        local = self.to_local()
        if not dask.is_dask_collection(X):
            return getattr(local, method)(X, **options)
        X = whole_rows(X)
        is_array = isinstance(X, dask.array.Array)
        counts = X.chunks[0] if is_array else (np.nan,) * X.npartitions
        # Missing values fit every type of column.
        names = local.feature_name_
        probe = pd.DataFrame(np.full((1, len(names)), np.nan), columns=names)
        result = getattr(local, method)(probe, **options)
        run = partial(
            dask.delayed(_run),
            dask.delayed(local.set_params(n_jobs=self.n_jobs or 1)),
            method,
            options,
        )
        blocks = [
            dask.array.from_delayed(run(part), (count, *result.shape[1:]), result.dtype)
            for part, count in zip(np.ravel(np.array(X.to_delayed(), object)), counts, strict=True)
        ]
        return dask.array.concatenate(blocks)

    def predict(
        self, X: Any, raw_score: bool = False, pred_leaf: bool = False, pred_contrib: bool = False
    ) -> Any:
        """Return a lazy array with a block for each partition.

        `X` is a Dask frame or array. The rest is as in the plain estimator.
        """
        return self._by_partition(
            "predict", X, raw_score=raw_score, pred_leaf=pred_leaf, pred_contrib=pred_contrib
        )

    def explain(self, X: Any) -> Any:
        """Return SHAP values, as a lazy array.

        `X` is a Dask frame or array. The rest is as in the plain estimator.
        """
        return self._by_partition("explain", X)

    def apply(self, X: Any) -> Any:
        """Return the leaves that the rows reach, as a lazy array.

        `X` is a Dask frame or array. The rest is as in the plain estimator.
        """
        return self._by_partition("apply", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the plain estimator's score. The targets and predictions come to this machine.

        `X` is a Dask frame or array. The rest is as in the plain estimator.
        """
        local = copy.copy(self.to_local())
        predicted, y, sample_weight = (
            dask.compute(one)[0] for one in (self.predict(X), y, sample_weight)
        )
        local.predict = lambda _: predicted
        return float(local.score(None, y, sample_weight))


class BoostedRegressor(_OnDask, _estimators.BoostedRegressor):
    """`gradfold.BoostedRegressor` on Dask frames and arrays.

    `client` is the default one if unset. A worker that is silent for `worker_timeout` seconds is
    taken for lost. `n_jobs` is for each worker, whose own threads are what None and -1 mean.
    """


class BoostedClassifier(_OnDask, _estimators.BoostedClassifier):
    """`gradfold.BoostedClassifier` on Dask frames and arrays; see `BoostedRegressor`."""

    def predict_proba(self, X: Any, raw_score: bool = False) -> Any:
        """Return probabilities of (rows, classes), as a lazy array.

        `X` is a Dask frame or array. The rest is as in the plain estimator.
        """
        return self._by_partition("predict_proba", X, raw_score=raw_score)

    def decision_function(self, X: Any) -> Any:
        """Return the scores before the link, as a lazy array.

        `X` is a Dask frame or array. The rest is as in the plain estimator.
        """
        return self._by_partition("decision_function", X)


class BoostedRanker(_OnDask, _estimators.BoostedRanker):
    """`gradfold.BoostedRanker` on Dask frames and arrays; see `BoostedRegressor`."""


def _run(model: Any, method: str, options: dict[str, Any], partition: Any) -> Any:
    return getattr(model, method)(partition, **options)


def _fit_partitions(
    key: str,
    addresses: list[str],
    model: Any,
    sets: list[list[tuple[int, Rows]]],
    more: dict[str, Any],
) -> Any:
    """Run on each worker. A set is its numbered partitions, after one that has no rows."""
    worker = distributed.get_worker()
    mesh = _mesh.meshes_of(worker)[key]
    mesh.is_in_use = True
    try:
        mesh.connect(addresses)
        training, *valid = (joined([rows for _, rows in partitions]) for partitions in sets)
        for rows in (training, *valid):
            if isinstance(rows.group, np.ndarray):
                rows.group = GroupKeys(rows.group)
        more = dict(more)
        for rows, repeats in zip(valid, more.pop("repeats"), strict=True):
            rows.X = training.X if repeats else rows.X
        model = copy.copy(model)
        model._cluster = Cluster(
            mesh, [[(order, rows.X.shape[0]) for order, rows in partitions] for partitions in sets]
        )
        model.n_jobs = thread_count(model.n_jobs or None, worker.state.nthreads)
        model.verbose = model.verbose if mesh.rank == 0 else 0
        weights = [rows.weights for rows in valid]
        model.fit(
            training.X,
            training.y,
            training.weights,
            group=training.group,
            init_score=training.init_score,
            eval_set=[(rows.X, rows.y) for rows in valid],
            eval_sample_weight=weights if any(one is not None for one in weights) else None,
            eval_group=[rows.group for rows in valid],
            eval_init_score=[rows.init_score for rows in valid],
            **more,
        )
    finally:
        mesh.close()
    del model._cluster
    return model if mesh.rank == 0 else None


def _fit_on_workers(
    client: Any, model: Any, sets: list[Rows], more: dict[str, Any], timeout: float
) -> Any:
    lazy = [delayed_partitions(rows) for rows in sets]
    everything = client.compute([partition for one in lazy for partition in one])
    distributed.wait(everything)
    for future in everything:
        if future.status != "finished":
            future.result()
    holders = client.who_has(everything)
    remaining = iter(everything)
    futures = [[next(remaining) for _ in one] for one in lazy]
    owners = {future.key: min(holders[future.key]) for future in everything}
    addresses = sorted(set(owners.values()))
    empties = [client.submit(no_rows, one[0]) for one in futures]
    # The first worker may lack some classes, and so not know their type and spelling.
    labelled = futures[0] if model._estimator_type == "classifier" else []
    labels = [part for part in client.gather(client.map(distinct_targets, labelled)) if len(part)]
    key = uuid.uuid4().hex
    tasks = []
    try:
        opened = client.run(_mesh.open_mesh, key, addresses, timeout, workers=addresses)
        listeners = [opened[address] for address in addresses]
        for address in addresses:
            own = [
                [
                    (0, empty),
                    *((order, f) for order, f in enumerate(one) if owners[f.key] == address),
                ]
                for one, empty in zip(futures, empties, strict=True)
            ]
            tasks.append(
                client.submit(
                    _fit_partitions, key, listeners, model, own, more, workers=[address], pure=False
                )
            )
        fitted = _await_first_worker(client, tasks, addresses)
    finally:
        client.cancel(tasks)
        # Not waited for, since a frozen worker would never answer.
        client.loop.add_callback(
            client._run, _mesh.close_mesh, key, workers=addresses, on_error="ignore"
        )
    if labels:
        fitted._describe_model(hasattr(fitted, "feature_names_in_"), np.concatenate(labels))
    return fitted


def _await_first_worker(client: Any, tasks: list[Any], addresses: list[str]) -> Any:
    """Return the first worker's model, or raise whatever ended the fit."""
    had_errors = False
    while True:
        with contextlib.suppress(TimeoutError, asyncio.TimeoutError, CancelledError):
            distributed.wait(tasks, _SECONDS_BETWEEN_CHECKS)
        errors = [task.exception() for task in tasks if task.status == "error"]
        # The workers that were left waiting say less than the one that failed.
        for error in errors:
            if not isinstance(error, WorkerLostError | distributed.KilledWorker):
                raise error
        if tasks[0].status == "finished":
            return tasks[0].result()
        for address in set(addresses) - client.nthreads().keys():
            raise _mesh.lost(address, "was lost")
        for task, address in zip(tasks, addresses, strict=True):
            if task.cancelled():
                raise _mesh.lost(address, "was lost, or its task was cancelled")
        if had_errors:
            raise errors[0]
        had_errors = bool(errors)

"""LightGBM's `train` and `cv`."""

import collections
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gradfold._callbacks import of_lightgbm
from gradfold.lightgbm._booster import Booster, read_text, write_text
from gradfold.lightgbm._config import RANKING, Config, overridden, spellings
from gradfold.lightgbm._dataset import Dataset
from gradfold.lightgbm._log import LightGBMError
from gradfold.lightgbm._metrics import EvalResult
from gradfold.lightgbm.callback import CallbackEnv, early_stopping

__all__ = ["CVBooster", "cv", "train"]

_Callback = Callable[[CallbackEnv], Any]
_Path = str | os.PathLike[str]


class _Plan:
    """What `train` and `cv` both make of their arguments."""

    def __init__(
        self,
        caller: str,
        params: Mapping[str, Any],
        train_set: Dataset,
        rounds: int,
        init_model: "_Path | Booster | None",
        callbacks: Iterable[_Callback] | None,
    ) -> None:
        if not isinstance(train_set, Dataset):
            kind = type(train_set).__name__
            raise TypeError(f"{caller}() only accepts Dataset object, train_set has type {kind!r}.")
        config = Config(params)
        self.rounds = config.given.get("num_iterations", rounds)
        if self.rounds <= 0:
            raise ValueError(
                f"Number of boosting rounds must be greater than 0. Got {self.rounds}."
            )
        self.params = {**params, "num_iterations": self.rounds}
        objective = next((params[key] for key in spellings(params, "objective")), None)
        self.loss = objective if callable(objective) else None
        if self.loss is not None:
            self.params = overridden(self.params, {"objective": "none"})
        is_path = isinstance(init_model, str | os.PathLike)
        self._start: Any = Booster(model_file=init_model) if is_path else init_model  # type: ignore[arg-type]
        if not isinstance(self._start, Booster | None):
            raise TypeError(
                f"init_model must be a Booster or a path; got {type(init_model).__name__}"
            )
        given = list(callbacks or [])
        ranked = [
            (getattr(one, "order", place - len(given)), one) for place, one in enumerate(given)
        ]
        if (patience := config["early_stopping_round"]) > 0:
            verbose, margin = config["verbosity"] > 0, config["early_stopping_min_delta"]
            stopper = early_stopping(patience, config["first_metric_only"], verbose, margin)
            ranked.append((stopper.order, stopper))
        self._callbacks = [one for _, one in sorted(ranked, key=lambda pair: pair[0])]

    def prepare(self, data: Dataset) -> None:
        """Read the training rows, with the categories of the model to start from."""
        data._read_under(self.params)
        if self._start is not None:
            data._adopt(self._start.feature_name(), self._start.pandas_categorical)

    def booster(self, params: Mapping[str, Any], data: Dataset) -> Booster:
        booster = Booster(params, data)
        if self._start is not None:
            booster._replace(self._start._trees)
        return booster

    def run(
        self, model: Any, first: int, step: Callable[[], list[EvalResult]]
    ) -> tuple[int | None, Sequence[Sequence[Any]]]:
        """Return the number of rounds up to the best, if a callback names one, and its scores."""
        before = [one for one in self._callbacks if getattr(one, "before_iteration", False)]
        after = [one for one in self._callbacks if not getattr(one, "before_iteration", False)]
        results: list[EvalResult] = []
        for round in range(first, end := first + self.rounds):
            for callback in before:
                callback(CallbackEnv(model, self.params, round, first, end, None))
            results = step()
            try:
                for callback in after:
                    callback(CallbackEnv(model, self.params, round, first, end, results))
            except of_lightgbm("EarlyStopException") as stop:
                return stop.best_iteration + 1, stop.best_score
        return None, results


def train(
    params: Mapping[str, Any],
    train_set: Dataset,
    num_boost_round: int = 100,
    valid_sets: Sequence[Dataset] | Dataset | None = None,
    valid_names: Sequence[str] | str | None = None,
    feval: Any = None,
    init_model: _Path | Booster | None = None,
    keep_training_booster: bool = False,
    callbacks: Iterable[_Callback] | None = None,
) -> Booster:
    """Train a Booster.

    Args:
        params: LightGBM's parameters. `objective` may be a function of (raw scores, train_set)
            that returns (gradients, hessians).
        train_set: The rows to train on.
        num_boost_round: The number of rounds, unless `params` sets it.
        valid_sets: Sets to score after every round. `train_set` may be one of them.
        valid_names: Their names.
        feval: Functions of (predictions, Dataset) that return (name, value, higher_is_better).
        init_model: A Booster or a model's file, to train on from.
        keep_training_booster: Whether the result keeps its data, and the rounds after the best.
        callbacks: Functions to call with a `CallbackEnv` at every round.

    Raises:
        LightGBMError: A parameter is refused, or the data is bad.
        TypeError: A set is not a `Dataset`.
    """
    plan = _Plan("train", params, train_set, num_boost_round, init_model, callbacks)
    sets = [valid_sets] if isinstance(valid_sets, Dataset) else list(valid_sets or [])
    names = [valid_names] if isinstance(valid_names, str) else list(valid_names or [])
    for place, data in enumerate(sets):
        if not isinstance(data, Dataset):
            raise TypeError(
                f"Every item in valid_sets must be a Dataset object. Item {place} has type "
                f"{type(data).__name__!r}."
            )
    plan.prepare(train_set)
    booster = plan.booster(plan.params, train_set)
    booster.best_iteration = 0
    for place, data in enumerate(sets):
        if data is not train_set:
            booster.add_valid(data, names[place] if place < len(names) else f"valid_{place}")
        elif place < len(names):
            booster.set_train_data_name(names[place])

    def step() -> list[EvalResult]:
        booster.update(fobj=plan.loss)
        return (booster.eval_train(feval) if train_set in sets else []) + booster.eval_valid(feval)

    best, results = plan.run(booster, booster.current_iteration(), step)
    booster.best_iteration = best or 0
    booster.best_score = collections.defaultdict(collections.OrderedDict)
    for name, metric, value, *_ in results:
        booster.best_score[name][metric] = value
    if not keep_training_booster:
        booster._replace(booster._part(0, None))
        booster.free_dataset()
    return booster


class CVBooster:
    """The boosters of `cv`, one for each fold. A Booster's method calls each, and gives a list.

    Args:
        model_file: A file from `save_model`.

    Attributes:
        boosters: The `Booster` of each fold.
        best_iteration: The number of rounds that early stopping chose, or -1.
    """

    def __init__(self, model_file: _Path | None = None) -> None:
        self.boosters: list[Booster] = []
        self.best_iteration = -1
        if model_file is not None:
            self.model_from_string(read_text(model_file))

    def __getattr__(self, name: str) -> Callable[..., list[Any]]:
        if name.startswith("_") or not callable(getattr(Booster, name, None)):
            raise AttributeError(f"'CVBooster' object has no attribute {name!r}")
        return lambda *args, **more: [getattr(one, name)(*args, **more) for one in self.boosters]

    def model_from_string(self, model_str: str) -> "CVBooster":
        """Replace the boosters with those that `model_to_string` wrote."""
        stored = json.loads(model_str)
        self.boosters = [Booster(model_str=text) for text in stored["boosters"]]
        self.best_iteration = stored["best_iteration"]
        return self

    def model_to_string(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> str:
        """Return JSON of every booster's text. The arguments are as for a `Booster`."""
        chosen = num_iteration, start_iteration, importance_type
        texts = [booster.model_to_string(*chosen) for booster in self.boosters]
        return json.dumps({"boosters": texts, "best_iteration": self.best_iteration})

    def save_model(
        self,
        filename: _Path,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> "CVBooster":
        """Write what `model_to_string` returns for the other arguments to `filename`."""
        write_text(filename, self.model_to_string(num_iteration, start_iteration, importance_type))
        return self


def _split(
    data: Dataset,
    config: Config,
    folds: Any,
    count: int,
    stratified: bool,
    shuffle: bool,
    seed: int,
) -> Iterable[tuple[Any, Any]]:
    """Give each fold's training rows and held-out rows."""
    rows = np.arange(data.num_data())
    queries = None if data.group is None else data._queries()
    if hasattr(folds, "split"):
        groups = np.zeros_like(rows) if queries is None else queries
        return folds.split(rows[:, None], data.label, groups)  # type: ignore[no-any-return]
    if folds is not None:
        return folds  # type: ignore[no-any-return]
    if not 2 <= count <= len(rows):
        raise LightGBMError(f"nfold must be from 2 to the number of rows; got {count}")
    if config.objective in RANKING or stratified:
        from sklearn.model_selection import GroupKFold, StratifiedKFold

        if config.objective in RANKING:
            return list(GroupKFold(count).split(rows, groups=queries))
        splitter = StratifiedKFold(count, shuffle=shuffle, random_state=seed if shuffle else None)
        return list(splitter.split(rows, data.label))
    order = np.random.RandomState(seed).permutation(rows) if shuffle else rows
    return [(np.setdiff1d(rows, held), held) for held in np.array_split(order, count)]


def cv(
    params: Mapping[str, Any],
    train_set: Dataset,
    num_boost_round: int = 100,
    folds: Any = None,
    nfold: int = 5,
    stratified: bool = True,
    shuffle: bool = True,
    metrics: str | Sequence[str] | None = None,
    feval: Any = None,
    init_model: _Path | Booster | None = None,
    fpreproc: Callable[..., tuple[Dataset, Dataset, dict[str, Any]]] | None = None,
    seed: int = 0,
    callbacks: Iterable[_Callback] | None = None,
    eval_train_metric: bool = False,
    return_cvbooster: bool = False,
) -> dict[str, Any]:
    """Train a booster for each fold, side by side, on one set of bins.

    Args:
        params: This, `train_set`, `num_boost_round`, `feval`, `init_model` and `callbacks` are as
            for `train`.
        folds: Pairs of training and held-out rows, or a splitter of scikit-learn.
        nfold: Otherwise, the number of folds. Those of a ranker keep queries whole.
        stratified: Whether each fold takes its part of every class.
        shuffle: Whether the rows are shuffled first.
        metrics: What to measure, in place of the parameter `metric`.
        fpreproc: A function that changes each fold's (training set, held-out set, params).
        seed: The seed for shuffling.
        eval_train_metric: Whether the training rows are scored too.
        return_cvbooster: Whether the result holds the boosters, as "cvbooster".

    Returns:
        A value for each round up to the best, under keys such as "valid l2-mean", "valid l2-stdv".
    """
    if metrics is not None:
        params = overridden(params, {"metric": metrics})
    plan = _Plan("cv", params, train_set, num_boost_round, init_model, callbacks)
    plan.prepare(train_set)
    team = CVBooster()
    for rows in _split(train_set, Config(plan.params), folds, nfold, stratified, shuffle, seed):
        training, held_out = (train_set.subset(some) for some in rows)
        own = dict(plan.params)
        if fpreproc is not None:
            training, held_out, own = fpreproc(training.construct(), held_out.construct(), own)
        booster = plan.booster(own, training).set_train_data_name("train")
        team.boosters.append(booster.add_valid(held_out, "valid"))
    history: dict[str, Any] = {}

    def step() -> list[EvalResult]:
        values: dict[tuple[str, str, bool], list[float]] = {}
        for booster in team.boosters:
            booster.update(fobj=plan.loss)
            results = booster.eval_train(feval) if eval_train_metric else []
            for name, metric, value, maximize in results + booster.eval_valid(feval):
                values.setdefault((name, metric, maximize), []).append(value)
        means = [
            EvalResult(name, metric, float(np.mean(each)), maximize, float(np.std(each)))
            for (name, metric, maximize), each in values.items()
        ]
        for name, metric, mean, _, spread in means:
            history.setdefault(f"{name} {metric}-mean", []).append(mean)
            history.setdefault(f"{name} {metric}-stdv", []).append(spread)
        return means

    first = team.boosters[0].current_iteration()
    best, _ = plan.run(team, first, step)
    if best is not None:
        team.best_iteration = best
        for booster in team.boosters:
            booster.best_iteration = best
        history = {key: values[: best - first] for key, values in history.items()}
    return history | {"cvbooster": team} if return_cvbooster else history

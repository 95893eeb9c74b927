"""Callbacks for `fit`, shaped like LightGBM's."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gradfold import _core

_Value = TypeVar("_Value")
_Score = tuple[str, str, float, bool]
_Texts = dict[str, str | list[str]]

_CHECKPOINT_OPTIONS = (
    "checkpoint",
    "checkpoint_seconds",
    "keep_checkpoint",
    "resume",
    "save_every",
)


class Evaluation(NamedTuple):
    """One metric on one validation set."""

    dataset_name: str
    metric_name: str
    metric_value: float
    maximize: bool

    # LightGBM's own callbacks ask for these two.
    @property
    def metric_std_dev(self) -> None:
        return None

    def is_cv_result(self) -> bool:
        return False


class CallbackEnv(NamedTuple):
    """What a callback is given after each round.

    A callback ends training by returning True, or by raising LightGBM's `EarlyStopException`.
    """

    iteration: int
    """The round just finished, from 0."""
    begin_iteration: int
    """The first round of the fit."""
    end_iteration: int
    """One past the last round that is planned."""
    evaluation_result_list: list[Evaluation]
    """Each is (set, metric, value, whether higher is better)."""


Callback = Callable[[CallbackEnv], Any]


class ByMetric(dict[str, _Value]):
    """A dictionary by metric, which also answers to a metric's other names."""

    def __missing__(self, key: str) -> _Value:
        try:
            name = _core.choice_name("metric", key)
        except (TypeError, ValueError):
            raise KeyError(key) from None
        if name not in self:
            raise KeyError(key)
        return self[name]


@dataclass(frozen=True)
class _EarlyStopping:
    stopping_rounds: int

    def __call__(self, env: CallbackEnv) -> None:
        """Do nothing: `fit` hands `stopping_rounds` to the training loop."""


def early_stopping(
    stopping_rounds: int, first_metric_only: bool = True, verbose: bool = False
) -> Callback:
    """Set `early_stopping_rounds` for one fit.

    The first metric always decides, and nothing is printed. The last two arguments are accepted
    so that code written for LightGBM runs.

    Args:
        stopping_rounds: How many rounds without a better score end the fit.
        first_metric_only: Has no effect.
        verbose: Has no effect.
    """
    return _EarlyStopping(stopping_rounds)


def log_evaluation(period: int = 1) -> Callback:
    """Print the validation scores every `period` rounds."""

    def log(env: CallbackEnv) -> None:
        if period > 0 and env.evaluation_result_list and (env.iteration + 1) % period == 0:
            print(describe_round(env))

    return log


def record_evaluation(history: dict[str, dict[str, list[float]]]) -> Callback:
    """Keep the validation scores in `history`, by set and then by metric."""

    def record(env: CallbackEnv) -> None:
        if env.iteration == 0 and env.evaluation_result_list:
            history.clear()
        for name, metric, value, _ in env.evaluation_result_list:
            history.setdefault(name, ByMetric()).setdefault(metric, []).append(value)

    return record


def describe_round(env: CallbackEnv) -> str:
    """Return one line for a round."""
    scores = (
        f"{name}'s {metric}: {value:g}" for name, metric, value, _ in env.evaluation_result_list
    )
    return "\t".join([f"[{env.iteration + 1}]", *scores])


def split_early_stopping(callbacks: Sequence[Callback]) -> tuple[int | None, list[Callback]]:
    """Return the patience that an early-stopping callback asks for, and the other callbacks."""
    patience = None
    others = []
    for callback in callbacks:
        if not isinstance(callback, (_EarlyStopping, of_lightgbm("_EarlyStoppingCallback"))):
            others.append(callback)
        elif np.any(getattr(callback, "min_delta", 0)):
            raise ValueError("early stopping with min_delta is not supported")
        else:
            patience = callback.stopping_rounds
    return patience, others


def of_lightgbm(name: str) -> Any:
    """Return that class from LightGBM's callbacks and from our layer's, where imported."""
    modules = (sys.modules.get(f"{home}.callback") for home in ("lightgbm", "gradfold.lightgbm"))
    return tuple(getattr(module, name) for module in modules if module is not None)


class Reporter:
    """Hands the core's progress to callbacks, and keeps it. `set_names` renames the core's sets."""

    def __init__(
        self, callbacks: Sequence[Callback], set_names: dict[str, str], verbose: int
    ) -> None:
        self.history: dict[str, dict[str, list[float]]] = {}
        self._callbacks = [record_evaluation(self.history), *callbacks]
        self._set_names = set_names
        self._verbose = verbose
        self._steps_seen = 0  # in all the runs of an automatic fit
        self._steps_past_best = 0

    def follow(self, fit: Callable[[_Texts, "Reporter"], _Value], options: _Texts) -> _Value:
        """Run a fit that reports here.

        If a callback names an earlier step as the best, the fit runs again as far as that step.
        Fits are reproducible, so this serves dart and networks too, whose steps cannot be undone.
        """
        result = fit(options, self)
        if self._steps_past_best == 0:
            return result
        best = self._steps_seen - self._steps_past_best
        again: Reporter = Reporter([lambda _: again._steps_seen == best], {}, 0)
        return fit({k: v for k, v in options.items() if k not in _CHECKPOINT_OPTIONS}, again)

    def say(self, text: str) -> None:
        if self._verbose > 0:
            print(text, file=sys.stderr)

    def on_progress(self, step: int, steps: int, scores: list[_Score]) -> bool:
        results = [Evaluation(self._set_names.get(s[0], s[0]), *s[1:]) for s in scores]
        env = CallbackEnv(step - 1, 0, steps, results)
        if step % 10 == 0 or step == steps or any(s[1] == "loss" for s in scores):
            self.say(describe_round(env))
        self._steps_seen += 1
        try:
            answers = [callback(env) for callback in self._callbacks]
        except of_lightgbm("EarlyStopException") as stop:
            if 0 <= stop.best_iteration < env.iteration:
                self._steps_past_best = env.iteration - stop.best_iteration
            return False
        return not any(isinstance(a, bool | np.bool_) and a for a in answers)

    def by_set(self, scores: list[_Score]) -> dict[str, dict[str, float]]:
        table: dict[str, dict[str, float]] = {}
        for name, metric, value, _ in scores:
            table.setdefault(self._set_names.get(name, name), ByMetric())[metric] = value
        return table

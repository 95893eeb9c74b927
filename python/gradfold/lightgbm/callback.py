"""LightGBM's callbacks, for `train`, `cv` and the estimators of this package."""

import collections
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from gradfold.lightgbm._config import Config
from gradfold.lightgbm._log import say, warn
from gradfold.lightgbm._metrics import EvalResult

__all__ = [
    "CallbackEnv",
    "EarlyStopException",
    "early_stopping",
    "log_evaluation",
    "record_evaluation",
    "reset_parameter",
]


class EarlyStopException(Exception):
    """A callback raises this to end training. `best_iteration` counts from 0."""

    def __init__(self, best_iteration: int, best_score: Sequence[Sequence[Any]]) -> None:
        super().__init__(best_iteration, best_score)
        self.best_iteration = best_iteration
        self.best_score = best_score


@dataclasses.dataclass
class CallbackEnv:
    """What a callback is given. One whose `before_iteration` is true gets no results."""

    model: Any
    params: dict[str, Any]
    iteration: int
    begin_iteration: int
    end_iteration: int
    evaluation_result_list: list[EvalResult] | None


def _described(results: Sequence[Sequence[Any]], show_stdv: bool = True) -> str:
    return "\t".join(
        f"{name}'s {metric}: {value:g}" + (f" + {spread[0]:g}" if spread and show_stdv else "")
        for name, metric, value, _, *spread in results
    )


@dataclasses.dataclass(eq=False)
class _LogEvaluationCallback:
    period: int
    show_stdv: bool
    order = 10
    before_iteration = False

    def __call__(self, env: CallbackEnv) -> None:
        round = env.iteration + 1
        if self.period > 0 and env.evaluation_result_list and round % self.period == 0:
            say(f"[{round}]\t{_described(env.evaluation_result_list, self.show_stdv)}")


def log_evaluation(period: int = 1, show_stdv: bool = True) -> _LogEvaluationCallback:
    """Print the scores every `period` rounds. With `show_stdv`, `cv` adds their deviations."""
    return _LogEvaluationCallback(period, show_stdv)


@dataclasses.dataclass(eq=False)
class _RecordEvaluationCallback:
    eval_result: dict[str, Any]
    order = 20
    before_iteration = False

    def __call__(self, env: CallbackEnv) -> None:
        if env.iteration == env.begin_iteration:
            self.eval_result.clear()
        for name, metric, value, _, *spread in env.evaluation_result_list or []:
            history = self.eval_result.setdefault(name, collections.OrderedDict())
            history.setdefault(f"{metric}-mean" if spread else metric, []).append(value)
            if spread:
                history.setdefault(f"{metric}-stdv", []).append(spread[0])


def record_evaluation(eval_result: dict[str, Any]) -> _RecordEvaluationCallback:
    """Keep every round's scores in `eval_result`, by set and metric."""
    if not isinstance(eval_result, dict):
        raise TypeError(f"eval_result should be a dictionary; got {type(eval_result).__name__}")
    return _RecordEvaluationCallback(eval_result)


@dataclasses.dataclass(eq=False)
class _ResetParameterCallback:
    kwargs: dict[str, Any]
    order = 10
    before_iteration = True

    def __call__(self, env: CallbackEnv) -> None:
        round, rounds = env.iteration - env.begin_iteration, env.end_iteration - env.begin_iteration
        values = {}
        for name, plan in self.kwargs.items():
            if not callable(plan) and len(plan) != rounds:
                raise ValueError(f"{name} lists {len(plan)} values for {rounds} rounds")
            values[name] = plan(round) if callable(plan) else plan[round]
        env.model.reset_parameter(values)
        env.params.update(values)


def reset_parameter(**kwargs: Sequence[Any] | Callable[[int], Any]) -> _ResetParameterCallback:
    """Set parameters before each round, from a list or from a function of the round."""
    return _ResetParameterCallback(kwargs)


@dataclasses.dataclass
class _Best:
    """The best round so far for one metric on one set."""

    place: int  # among a round's results
    margin: float
    iteration: int
    results: list[EvalResult]

    def consider(self, env: CallbackEnv, results: list[EvalResult]) -> None:
        (_, _, value, maximize, *_), best = results[self.place], self.results[self.place][2]
        if value > best + self.margin if maximize else value < best - self.margin:
            self.iteration, self.results = env.iteration, results


@dataclasses.dataclass(eq=False)
class _EarlyStoppingCallback:
    stopping_rounds: int
    first_metric_only: bool
    verbose: bool
    min_delta: float | list[float]
    order = 30
    before_iteration = False

    def __post_init__(self) -> None:
        self.enabled = self.stopping_rounds > 0
        self._judges: list[_Best] = []

    def _start(self, env: CallbackEnv, results: list[EvalResult]) -> None:
        self._judges = []
        if Config(env.params).boosting == "dart":
            return warn("Early stopping is not available in dart mode, which rescales old rounds")
        if not results:
            raise ValueError("early stopping needs a validation set and a metric")
        metrics = list(dict.fromkeys(result[1] for result in results))
        margins = list(self.min_delta) if isinstance(self.min_delta, list) else [self.min_delta]
        if len(margins) <= 1:
            margins = (margins or [0.0]) * len(metrics)
        if len(margins) != len(metrics) or min(margins) < 0:
            raise ValueError("min_delta must be one number of 0 or more, or one for each metric")
        trained_on = "train" if len(results[0]) == 5 else env.model._train_data_name
        for place, (name, metric, *_) in enumerate(results):
            if name != trained_on and (metric == metrics[0] or not self.first_metric_only):
                margin = margins[metrics.index(metric)]
                self._judges.append(_Best(place, margin, env.iteration, results))
        if not self._judges:
            warn("Only training set found, disabling early stopping.")
        elif self.verbose:
            say(f"Training until validation scores don't improve for {self.stopping_rounds} rounds")

    def __call__(self, env: CallbackEnv) -> None:
        results = env.evaluation_result_list or []
        if self.enabled and env.iteration == env.begin_iteration:
            self._start(env, results)
        for best in self._judges:
            best.consider(env, results)
            is_stale = env.iteration - best.iteration >= self.stopping_rounds
            if not is_stale and env.iteration < env.end_iteration - 1:
                continue
            if self.verbose:
                how = "Early stopping, best" if is_stale else "Did not meet early stopping. Best"
                say(f"{how} iteration is:\n[{best.iteration + 1}]\t{_described(best.results)}")
            raise EarlyStopException(best.iteration, best.results)


def early_stopping(
    stopping_rounds: int,
    first_metric_only: bool = False,
    verbose: bool = True,
    min_delta: float | list[float] = 0.0,
) -> _EarlyStoppingCallback:
    """Stop once a metric on a validation set has not improved for a while.

    Args:
        stopping_rounds: How many rounds to wait. 0 or less never stops.
        first_metric_only: Whether only the first metric can stop training.
        verbose: Whether to print the best round.
        min_delta: The least change that counts as a gain, or one for each metric.

    Raises:
        ValueError: In training, if there is no validation set or no metric.
    """
    if not hasattr(stopping_rounds, "__index__"):
        kind = type(stopping_rounds).__name__
        raise TypeError(f"early_stopping_round should be an integer. Got {kind!r}")
    return _EarlyStoppingCallback(stopping_rounds, first_metric_only, verbose, min_delta)

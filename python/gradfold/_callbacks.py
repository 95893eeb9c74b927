"""Callbacks for `fit`, shaped like LightGBM's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from gradfold import _core

_Value = TypeVar("_Value")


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
    """What a callback is given after each round. A callback that returns True ends training."""

    iteration: int
    """The round just finished, from 0."""
    begin_iteration: int
    end_iteration: int
    evaluation_result_list: list[Evaluation]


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
        if getattr(callback, "min_delta", 0):
            raise ValueError("early stopping with min_delta is not supported")
        if hasattr(callback, "stopping_rounds"):
            patience = callback.stopping_rounds
        else:
            others.append(callback)
    return patience, others

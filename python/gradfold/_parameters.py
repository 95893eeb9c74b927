"""The estimators' parameters, and scikit-learn's protocol for them."""

import dataclasses
import numbers
import os
import sys
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from gradfold import _core
from gradfold._aliases import taking_aliases, with_own_names
from gradfold._arrays import device_choice
from gradfold._options import CommonOptions, NetOptions, TreeOptions
from gradfold._signatures import named_arguments
from gradfold._tables import as_label

_Self = TypeVar("_Self", bound="Parameters")


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class Parameters(CommonOptions):
    """None leaves an option unset. The defaults and ranges are the C++ library's."""

    n_jobs: int | None = None
    verbose: int = 0

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name.

        With `deep`, an estimator among a subclass's arguments adds its own, as "name__its_name".
        """
        params = {name: getattr(self, name) for name in self._defaults()}
        for name, value in list(params.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{name}__{key}": item for key, item in value.get_params().items()}
        return params

    def set_params(self: _Self, **params: Any) -> _Self:
        """Set parameters by name. An unknown name is an error."""
        known = self._defaults()
        for name in {key.partition("__")[0] for key in params} - known.keys():
            raise ValueError(f"unknown option {name!r}; {_core.suggest(name, list(known))}")
        for name in params.keys() & known.keys():
            setattr(self, name, params.pop(name))
        for key, value in params.items():
            name, _, inner = key.partition("__")
            if not hasattr(getattr(self, name), "set_params"):
                raise ValueError(f"unknown option {key!r}; {name} is not an estimator")
            getattr(self, name).set_params(**{inner: value})
        return self

    def _defaults(self) -> dict[str, object]:
        kind: type = type(self)
        return named_arguments(kind, "__init__")

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(self, name)!r}"
            for name, default in self._defaults().items()
            if repr(getattr(self, name)) != repr(default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    def _device(self, table: _core.Table) -> tuple[str, str]:
        """Return where to work on the table."""
        return device_choice(None, None)

    def _options(self) -> dict[str, Any]:
        """Return the options that are set and that the core declares."""
        raise NotImplementedError

    def _set_among(self, declared: type[CommonOptions], *more: str) -> dict[str, Any]:
        names = [field.name for field in dataclasses.fields(declared)] + list(more)
        options = {name: getattr(self, name) for name in names}
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            options["random_state"] = int.from_bytes(self.random_state.bytes(4), "little")
        if callable(self.objective):
            del options["objective"]
        if isinstance(self.class_weight, Mapping):
            options["class_weight"] = [f"{as_label(k)}:{v}" for k, v in self.class_weight.items()]
        return {name: value for name, value in options.items() if value is not None}


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class TreeParameters(TreeOptions, Parameters):
    device: str | None = None
    device_memory: str | int | None = None
    importance_type: str = "split"

    def set_params(self: _Self, **params: Any) -> _Self:
        """Set parameters by their names, or by LightGBM's aliases. An unknown name is an error."""
        return Parameters.set_params(self, **with_own_names(params, self._defaults()))

    def _device(self, table: _core.Table) -> tuple[str, str]:
        device = (table.device or None) if self.device is None else self.device
        return device_choice(device, self.device_memory)

    def _options(self) -> dict[str, Any]:
        self._importance_is_gain()
        options = self._set_among(TreeOptions)
        if isinstance(directions := self.monotone_constraints, Mapping):
            options["monotone_constraints"] = [f"{k}:{v}" for k, v in directions.items()]
        if not isinstance(groups := self.interaction_constraints, str | None):
            lists = (",".join(map(str, group)) for group in groups)
            options["interaction_constraints"] = ",".join(f"[{names}]" for names in lists)
        return options

    def _importance_is_gain(self) -> bool:
        if self.importance_type not in ("split", "gain"):
            raise ValueError(
                f"importance_type must be 'split' or 'gain'; got {self.importance_type!r}"
            )
        return self.importance_type == "gain"


TreeParameters.__init__ = taking_aliases(  # type: ignore[method-assign]
    TreeParameters.__init__, {field.name for field in dataclasses.fields(TreeParameters)}
)


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class NetParameters(NetOptions, Parameters):
    net: Any = None
    init_model: str | os.PathLike[str] | None = None

    def _options(self) -> dict[str, Any]:
        options = self._set_among(NetOptions, "net", "init_model")
        if isinstance(self.bag, str):
            options["bag"] = [self.bag]
        return options


def thread_count(n_jobs: int | None, cores: int | None = None) -> int:
    """Count as joblib does: -1 is every core and -2 all but one. The core takes 0 for all."""
    if n_jobs is None:
        return cores or 0
    if not isinstance(n_jobs, numbers.Integral):
        raise ValueError(f"n_jobs must be a whole number; got {n_jobs!r}")
    return int(n_jobs if n_jobs >= 0 else max(1, (cores or _core.usable_cores()) + 1 + n_jobs))


def with_summary(options: dict[str, Any]) -> dict[str, Any]:
    """In a notebook, ask for the report's summary even where no file is wanted."""
    wanted = options.get("report") is None and "ipykernel" in sys.modules
    return options | {"report": ""} if wanted else options


def as_texts(options: Mapping[str, Any]) -> dict[str, str | list[str]]:
    """Spell the options that are not None."""
    return {name: as_text(value) for name, value in options.items() if value is not None}


def as_text(value: Any) -> str | list[str]:
    """Spell an option's value for the core to parse, with no loss of precision."""
    if isinstance(value, list | tuple | np.ndarray):
        return [str(item) for item in value]
    return repr(float(value)) if isinstance(value, float | np.floating) else str(value)


def from_text(text: str) -> int | float | str:
    """Undo `as_text` for an option that a model has stored."""
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text

"""LightGBM's other names for the parameters of Gradfold's own tree estimators."""

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

from gradfold._lightgbm_parameters import BY_ANY_NAME

_INSTEAD = {
    "is_unbalance": "set class_weight='balanced'",
    "num_class": "leave it out, since y shows the classes",
    "categorical_feature": "pass it to fit",
    "first_metric_only": "leave it out, since the first metric alone decides",
}


def with_own_names(params: Mapping[str, Any], own: Collection[str]) -> dict[str, Any]:
    """Rename LightGBM's aliases, and drop its parameters that cannot change a model.

    Names that are in `own`, and those that LightGBM does not know, stay as they are.
    """
    renamed: dict[str, Any] = {}
    spelled: dict[str, str] = {}
    for key, value in params.items():
        name, parameter = key, BY_ANY_NAME.get(key)
        if key not in own and parameter is not None:
            if parameter.use == "inert" or (
                parameter.use != "option" and value == parameter.default
            ):
                continue
            if parameter.use != "option":
                usual = (
                    "set random_state"
                    if parameter.name.endswith("seed")
                    else "use gradfold.lightgbm"
                )
                raise ValueError(
                    f"{key} is not a parameter of Gradfold's own estimators; "
                    f"{parameter.target or _INSTEAD.get(parameter.name, usual)}"
                )
            name = parameter.target
        if name in renamed and renamed[name] is not None and value is not None:
            raise ValueError(f"{spelled[name]} and {key} are the same parameter; set one")
        if renamed.get(name) is None:
            renamed[name], spelled[name] = value, key
    return renamed


def taking_aliases(init: Callable[..., None], own: Collection[str]) -> Callable[..., None]:
    """Wrap a constructor. Its signature stays as it is, for scikit-learn to read."""

    @functools.wraps(init)
    def construct(self: object, *positional: Any, **params: Any) -> None:
        init(self, *positional, **with_own_names(params, own))

    return construct

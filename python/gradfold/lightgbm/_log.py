"""Errors, and where messages go."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any


class LightGBMError(ValueError):
    """Bad data, parameters or model text."""


class LGBMDeprecationWarning(FutureWarning):
    """Programs name this in their warning filters."""


@contextlib.contextmanager
def core_errors() -> Iterator[None]:
    """Raise the core's errors as the class that LightGBM's users catch."""
    try:
        yield
    except ValueError as error:
        # One from a user's own function has that function's frames, and passes as it is.
        inner = error.__traceback__ and error.__traceback__.tb_next
        if type(error) is not ValueError or (inner and inner.tb_next):
            raise
        raise LightGBMError(str(error)) from None


_sinks: dict[str, Callable[[str], Any]] = {
    "info": print,
    "warning": lambda text: warnings.warn(text, stacklevel=4),
}


def register_logger(
    logger: Any, info_method_name: str = "info", warning_method_name: str = "warning"
) -> None:
    """Send progress and warnings to `logger`, and not to `print` and `warnings`.

    Args:
        logger: Any object with the two methods, each of which takes a string.
        info_method_name: The method for progress.
        warning_method_name: The method for warnings.

    Raises:
        TypeError: It lacks one of them.
    """
    info, warning = (
        getattr(logger, name, None) for name in (info_method_name, warning_method_name)
    )
    if not callable(info) or not callable(warning):
        raise TypeError(
            f"Logger must provide {info_method_name!r} and {warning_method_name!r} methods"
        )
    _sinks.update(info=info, warning=warning)


def say(text: str) -> None:
    _sinks["info"](text)


def warn(text: str) -> None:
    _sinks["warning"](text)

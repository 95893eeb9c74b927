"""The arguments that a method takes, whichever subclass declares them."""

import functools
import inspect


@functools.cache
def named_arguments(kind: type, method: str) -> dict[str, object]:
    """Return the defaults by name. A method that takes `**more` also takes its parent's."""
    defaults: dict[str, object] = {}
    for owner in kind.__mro__[:-1]:
        if method not in vars(owner):
            continue
        arguments = list(inspect.signature(getattr(owner, method)).parameters.values())[1:]
        for argument in arguments:
            if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
                defaults.setdefault(argument.name, argument.default)
        if not any(argument.kind is argument.VAR_KEYWORD for argument in arguments):
            break
    return defaults

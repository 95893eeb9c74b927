"""scikit-learn's metadata routing. scikit-learn is imported only once routing is used."""

from collections.abc import Callable
from typing import Any, TypeVar

from gradfold._signatures import named_arguments

_Self = TypeVar("_Self", bound="Routable")

_METHODS = ("fit", "predict", "predict_proba", "score")


class _RequestSetter:
    """`set_<method>_request`, on the estimators that have that method."""

    def __init__(self, method: str) -> None:
        self._method = method

    def __get__(self, estimator: _Self | None, kind: type[_Self]) -> Callable[..., _Self]:
        method = self._method
        if not hasattr(kind, method):
            raise AttributeError(f"{kind.__name__} has no {method}, so no set_{method}_request")

        def set_request(self: _Self, **aliases: bool | str | None) -> _Self:
            """Say which arguments a pipeline or a search should pass on, and return this estimator.

            Each is True, False, None to make passing it an error, or the name that it goes by.
            """
            self._request(method, aliases)
            return self

        set_request.__name__ = f"set_{method}_request"
        return set_request if estimator is None else set_request.__get__(estimator)


class Routable:
    """An estimator that says which metadata its methods want."""

    # What has been requested. `sklearn.clone` copies the attribute of this name.
    _metadata_request: Any

    set_fit_request = _RequestSetter("fit")
    set_predict_request = _RequestSetter("predict")
    set_predict_proba_request = _RequestSetter("predict_proba")
    set_score_request = _RequestSetter("score")

    def get_metadata_routing(self) -> Any:
        """Return the requests, as a `sklearn.utils.metadata_routing.MetadataRequest`."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):
            return get_routing_for_object(self._metadata_request)
        routing = MetadataRequest(owner=type(self).__name__)
        for method in _METHODS:
            for name, alias in _default_requests(type(self), method).items():
                getattr(routing, method).add_request(param=name, alias=alias)
        return routing

    def _request(self, method: str, aliases: dict[str, bool | str | None]) -> None:
        from sklearn import get_config
        from sklearn.utils.metadata_routing import UNCHANGED

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                f"set_{method}_request needs sklearn.set_config(enable_metadata_routing=True)"
            )
        known = _default_requests(type(self), method)
        for name in aliases.keys() - known.keys():
            raise TypeError(f"{method} takes no metadata {name!r}; it takes {', '.join(known)}")
        routing = self.get_metadata_routing()
        for name, alias in aliases.items():
            if alias != UNCHANGED:
                getattr(routing, method).add_request(param=name, alias=alias)
        self._metadata_request = routing


def _default_requests(kind: type, method: str) -> dict[str, Any]:
    """Return None for each argument, or what a subclass's `__metadata_request__<method>` says."""
    from sklearn.utils.metadata_routing import UNUSED

    requests = {name: None for name in named_arguments(kind, method) if name not in ("X", "y")}
    for owner in reversed(kind.__mro__):
        for name, declared in vars(owner).items():
            if name.endswith(f"__metadata_request__{method}"):
                requests |= declared
    return {name: alias for name, alias in requests.items() if alias != UNUSED}

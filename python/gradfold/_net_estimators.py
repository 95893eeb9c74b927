"""Networks on tables and on images, as estimators."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfold import _core
from gradfold._callbacks import Reporter, split_early_stopping
from gradfold._estimator import Estimator, as_pairs
from gradfold._net import Net
from gradfold._parameters import NetParameters
from gradfold._tables import as_array, is_sparse
from gradfold._tasks import Classifier, Regressor


def _are_images(data: Any) -> bool:
    if isinstance(data, list | tuple) and data:
        return getattr(data[0], "ndim", 0) > 1
    return getattr(data, "ndim", 0) > 2


def _image_table(**columns: Any) -> _core.Table:
    table = _core.Table()
    for name, data in columns.items():
        array = as_array(data)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"images must hold real numbers; got {array.dtype}")
        kind = np.uint8 if array.dtype == np.uint8 else np.float32
        table.add_images(name, np.ascontiguousarray(array, kind))
    return table


class _Network(NetParameters, Estimator):
    _of_images = False

    def _as_table(self, X: Any, compact: list[int] | None = None) -> _core.Table:
        if is_sparse(X):
            raise TypeError("a network takes no sparse input; use trees, or .toarray()")
        self._of_images = _are_images(X)
        return _image_table(image=X) if self._of_images else super()._as_table(X)

    def _table_like(self, X: Any, features: list[str], sparse_width: int) -> _core.Table:
        if self._of_images or _are_images(X):
            return _image_table(**{features[0]: X})
        return super()._table_like(X, features, sparse_width)

    def _train(self, table: _core.Table, options: dict[str, Any], *others: Any) -> None:
        if self.net is None and self.init_model is None:
            options["net"] = "cnn" if self._of_images else "mlp"
        super()._train(table, options, *others)

    def _describe_model(self, named: bool, targets: NDArray[Any] | None) -> None:
        super()._describe_model(named, targets)
        self._of_images = self._model.takes_images
        self.input_mean_, self.input_scale_ = map(np.array, self._model.encoding)

    def state_dict(self) -> dict[str, NDArray[np.float32]]:
        """Return the weights by name, with PyTorch's shapes."""
        return Net._of_model(self._fitted(), 1, {}).state_dict()

    def load_state_dict(self, weights: Mapping[str, Any]) -> None:
        """Replace every weight of a fitted network, from arrays or tensors.

        `weights` and the errors are as in `Net.load_state_dict`.
        """
        net = Net._of_model(self._fitted(), 1, {})
        net.load_state_dict(weights)
        self._model = net._model()


class NetRegressor(_Network, Regressor):
    """A network that predicts a number, or an image.

    In a table, numbers are standardised and categories embedded. Columns of lists, and the columns
    of text that `bag` names, are pooled as bags. Images are an array of (n, height, width) or
    (n, channels, height, width).

    `net` is a preset's name, a TOML file or a `Graph`; unset, it is "mlp" or for images "cnn". The
    other parameters are listed in docs/reference/options.md. If neither they nor the net's file
    set `epochs`, held-out rows or `eval_set` choose their number.

    Attributes:
        best_score_: The validation scores at the last epoch kept, by set and metric.
        evals_result_: Those scores and the training loss after every epoch.
        n_features_in_: The number of features. Images are one.
        feature_names_in_: Their names, if `X` had names.
        input_mean_: The first layer sees `(value - input_mean_) * input_scale_`, by feature.
        input_scale_: See `input_mean_`.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **more: Any) -> "NetRegressor":
        """Train as `BoostedRegressor.fit` does, and return this estimator.

        For a net that makes images, such as "autoencoder", `y` is images too, or None for `X`
        itself. Of the other arguments, it then takes `eval_set` and `callbacks`.

        `sample_weight` and `more` are its other arguments.
        """
        if not _are_images(X) or not (y is None or _are_images(y)):
            return super().fit(X, y, sample_weight, **more)
        if sample_weight is not None or more.keys() - {"eval_set", "callbacks"}:
            raise ValueError("a net that makes images takes only eval_set and callbacks")
        apart = y is not None and y is not X

        def table(images: Any, targets: Any) -> _core.Table:
            return _image_table(image=images, **({"target": targets} if apart else {}))

        self._of_images = True
        patience, callbacks = split_early_stopping(more.get("callbacks") or [])
        options = {"early_stopping_rounds": patience} | self._options()
        options["target"] = "target" if apart else "image"
        valid = [table(*pair) for pair in as_pairs(more.get("eval_set"))]
        self._train(table(X, y), options, valid, Reporter(callbacks, {}, self.verbose))
        self._describe_model(False, None)
        return self

    def predict(self, X: Any, raw_score: bool = False) -> NDArray[np.float64]:
        """Return a value for each row, or an image with its axes in the order of those of `X`.

        `raw_score` makes no difference, since a regression has no link function.
        """
        values = super().predict(X, raw_score)
        if self._model.target_type != "image":
            return values
        images, given = values.reshape(-1, *self._model.target_shape), np.shape(X)
        if len(given) == 3:
            return images[:, 0] if images.shape[1] == 1 else images
        return images.transpose(0, 2, 3, 1) if given[3] <= 4 < min(given[1:3]) else images


class NetClassifier(_Network, Classifier):
    """A network that predicts one of two or more classes, from a table or from images.

    It has the parameters and attributes of `NetRegressor`, and the classes of `BoostedClassifier`.
    """

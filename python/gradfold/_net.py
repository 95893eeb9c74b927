"""Networks for those who write their own training loop, and chess nets."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfold import _core
from gradfold._callbacks import Callback, Reporter, split_early_stopping
from gradfold._parameters import as_text, as_texts, thread_count, with_summary

_Path = str | os.PathLike[str]
_Input = tuple[NDArray[np.float32], NDArray[np.uint32], NDArray[np.uint64]]


class Graph:
    """Layers in order, each reading earlier ones. docs/reference/layers.md lists the types.

    Args:
        net: A preset's name, a TOML file or such a file's text. Without it, the graph is empty.
    """

    def __init__(self, net: _Path | None = None) -> None:
        self._text = _core.graph_text("\n" if net is None else os.fspath(net))

    def add(
        self, name: str, type: str, input: str | Sequence[str] = (), **settings: Any
    ) -> "Graph":
        """Add a layer, and return this graph. Without `input`, it reads the layer before it.

        Args:
            name: Letters, digits, _ and -.
            type: Such as "dense" or "relu".
            input: The name of an earlier layer, or several.
            **settings: Those of that type. They are checked when a net is made of the graph.
        """
        inputs = [input] if isinstance(input, str) else list(input)
        self._text = _core.add_layer(self._text, name, type, inputs, as_texts(settings))
        return self

    def set(self, layer: str, **settings: Any) -> "Graph":
        """Change some of a layer's settings, and return this graph."""
        for key, value in settings.items():
            self._text = _core.set_layer(self._text, layer, key, _joined(value))
        return self

    def __str__(self) -> str:
        """Return the graph as TOML."""
        return self._text


class Net:
    """A network that is trained a batch at a time.

    A batch is a dictionary by the names of the graph's inputs. Numbers are an array of (rows, ...).
    Lists are an integer array of (rows,) or (rows, longest), where -1 pads, or else the tuple
    (indices, offsets) or (indices, offsets, weights), with rows + 1 offsets.

    Args:
        net: A `Graph`, or what makes one.
        n_jobs: The number of threads; every usable core if None.
        **options: Those of docs/reference/options.md, such as `objective` and `learning_rate`.
            `init_model` names a file with the first weights.
    """

    def __init__(self, net: Graph | _Path, *, n_jobs: int | None = None, **options: Any) -> None:
        self._start(str(net), n_jobs, options)

    @classmethod
    def _of_model(cls, model: _core.Model, n_jobs: int | None, options: dict[str, Any]) -> "Net":
        net = cls.__new__(cls)
        net._start(model, n_jobs, options)
        return net

    def _start(
        self, source: str | _core.Model, n_jobs: int | None, options: dict[str, Any]
    ) -> None:
        self._threads = thread_count(n_jobs)
        self._net = _core.Net(source, as_texts(options), self._threads)
        self._lists = self._net.list_inputs
        self._copy: _core.Model | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the weights and options, but not the optimiser's state."""
        return self._of_model, (self._model(), self._threads, {})

    def step(self, inputs: Mapping[str, Any], targets: Any, weights: Any = None) -> float:
        """Take one step, and return the mean loss before it.

        `targets` has the outputs' shape, or for the objective multiclass holds class numbers.

        Args:
            inputs: The batch, as the class describes it.
            weights: One for each row.

        Raises:
            ValueError: If an input is absent or of the wrong shape, or an index is out of range.
                Also if the loss is not finite; nothing has then changed.
        """
        self._copy = None
        weights = _floats(() if weights is None else weights)
        return self._net.step(*self._batch(inputs), _floats(targets), weights)

    def predict(self, inputs: Mapping[str, Any]) -> NDArray[np.float32]:
        """Return the last layer's values, as (rows, ...).

        Args:
            inputs: The batch, as the class describes it.

        Raises:
            ValueError: If an input is absent or of the wrong shape, or an index is out of range.
        """
        rows, arrays = self._batch(inputs)
        out = np.empty((rows, *self._net.output_shape), np.float32)
        self._net.predict(rows, arrays, out)
        return out

    def predict_fens(self, fens: Iterable[str]) -> NDArray[np.float64]:
        """Return a chess net's value of each position for the mover, in engine units.

        Args:
            fens: Positions in Forsyth-Edwards notation.

        Raises:
            ValueError: If one is not a position. The message gives its row.
        """
        texts = [fens] if isinstance(fens, str) else list(fens)
        table = _core.Table()
        table.add_codes("fen", np.arange(len(texts)), texts, True, False)
        return self._model().predict(table, False, self._threads, ("cpu", ""))[:, 0]

    def set_option(self, name: str, value: Any, layer: str | None = None) -> None:
        """Change an option between steps.

        For one `layer`, it may be learning_rate, weight_decay, clip, bias_clip or frozen.

        Args:
            name: The option.
            value: Its new value.

        Raises:
            ValueError: If the option is unknown or cannot change, as `optimizer` cannot.
        """
        self._copy = None
        self._net.set_option(layer, name, _joined(value))

    def state_dict(self) -> dict[str, NDArray[np.float32]]:
        """Return copies of the weights by name, with PyTorch's shapes."""
        arrays = {name: np.empty(shape, np.float32) for name, shape in self._net.shapes.items()}
        for name, array in arrays.items():
            self._net.get_weights(name, array)
        return arrays

    def load_state_dict(self, weights: Mapping[str, Any]) -> None:
        """Set every weight from arrays or tensors. Nothing changes unless all of them fit.

        Args:
            weights: By the names and in the shapes of `state_dict`.

        Raises:
            ValueError: If a name or a shape differs, or a value is not finite.
        """
        shapes = self._net.shapes
        # PyTorch's batch normalisation also stores this counter, which no result depends on.
        weights = {k: v for k, v in weights.items() if not k.endswith(".num_batches_tracked")}
        if weights.keys() != shapes.keys():
            raise ValueError(f"the net's tensors are {list(shapes)}; got {list(weights)}")
        arrays = {name: _floats(value) for name, value in weights.items()}
        for name, array in arrays.items():
            if list(array.shape) != shapes[name] or not np.isfinite(array).all():
                raise ValueError(
                    f"{name} must be finite numbers of the shape {tuple(shapes[name])}; "
                    f"got the shape {array.shape}"
                )
            if name.endswith(".running_var") and (array < 0).any():
                raise ValueError(f"{name} is a variance, but holds {array.min()}")
        self._copy = None
        for name, array in arrays.items():
            self._net.set_weights(name, array)

    _summary = ""

    def _repr_html_(self) -> str:
        return self._summary or self._model().summary()

    def save(self, path: _Path) -> None:
        """Write the model file, which `gradfold.load` and the command read.

        Args:
            path: The file, which is replaced in one step.

        Raises:
            OSError: If it cannot be written. What was there before is then left.
        """
        self._model().save(os.fsencode(path))

    def export(self, path: _Path, to: str, net: _Path | None = None) -> dict[str, float]:
        """Write the net as "onnx", "nnue", "bullet" or "raw". `net` may lay out the last.

        Args:
            path: The file, which is replaced in one step.
            to: The format.

        Returns:
            The errors of rounding, under names such as "evaluation.rms_error".

        Raises:
            ValueError: If the layers do not suit the format, or a weight does not fit its integer
                type.
        """
        return self._model().export(os.fsencode(path), to, as_texts({"net": net}))

    def _model(self) -> _core.Model:
        if self._copy is None:
            self._copy = self._net.model()
        return self._copy

    def _batch(self, inputs: Mapping[str, Any]) -> tuple[int, dict[str, _Input]]:
        arrays: dict[str, _Input] = {}
        counts = {}
        for name, given in inputs.items():
            if name in self._lists:
                arrays[name] = _lists(name, given)
                counts[name] = max(len(arrays[name][2]) - 1, 0)
            else:
                arrays[name] = (_floats(given), np.empty(0, np.uint32), np.empty(0, np.uint64))
                counts[name] = len(arrays[name][0])
        if len(set(counts.values())) > 1:
            raise ValueError(f"the inputs must have as many rows as each other; got {counts}")
        return max(counts.values(), default=0), arrays


def train_chess(
    files: _Path | Sequence[_Path],
    *,
    valid: _Path | Sequence[_Path] = (),
    callbacks: Sequence[Callback] = (),
    n_jobs: int | None = None,
    verbose: int = 0,
    **options: Any,
) -> Net:
    """Train on files of positions.

    The `options` are those of docs/reference/options.md, and include `net` or `init_model`. The
    files in `valid` are scored together after every epoch, as the set "valid_0".

    Args:
        files: Files or folders, in any format of docs/reference/chess-formats.md.
        callbacks: Functions to call with a `CallbackEnv` after every epoch.
        n_jobs: The number of threads; every usable core if None.
        verbose: Above 0, prints notes and progress to standard error.

    Raises:
        ValueError: If an option is wrong, or a file is damaged. The message gives the byte or the
            line.
        OSError: If a file cannot be read.
    """
    patience, others = split_early_stopping(callbacks)
    model, _, summary = Reporter(others, {}, verbose).follow(
        lambda texts, listener: _core.fit_chess(
            _paths(files), texts, _paths(valid), thread_count(n_jobs), listener
        ),
        as_texts(with_summary({"early_stopping_rounds": patience} | options)),
    )
    net = Net._of_model(model, n_jobs, {})
    net._summary = summary
    return net


def _joined(value: Any) -> str:
    text = as_text(value)
    return text if isinstance(text, str) else ",".join(text)


def _paths(given: _Path | Sequence[_Path]) -> list[bytes]:
    return [os.fsencode(p) for p in ([given] if isinstance(given, str | os.PathLike) else given)]


def _floats(values: Any) -> NDArray[np.float32]:
    return np.ascontiguousarray(
        values.detach() if hasattr(values, "detach") else values, np.float32
    )


def _whole(name: str, values: Any, lowest: int, highest: int) -> NDArray[Any]:
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"the input {name!r} takes whole numbers; got {array.dtype}")
    if array.size and not lowest <= int(array.min()) <= int(array.max()) <= highest:
        raise ValueError(f"the input {name!r} has a number outside the range [{lowest}, {highest}]")
    return array


def _lists(name: str, given: Any) -> _Input:
    weights: Any = ()
    if isinstance(given, tuple):
        if len(given) not in (2, 3):
            raise ValueError(f"the input {name!r} must be (indices, offsets), with weights or not")
        indices = _whole(name, given[0], 0, 2**31)
        offsets = _whole(name, given[1], 0, 2**63)
        weights = given[2] if len(given) == 3 else ()
    else:
        padded = _whole(name, given, -1, 2**31)
        if padded.ndim not in (1, 2):
            raise ValueError(f"the input {name!r} must be (rows,) or (rows, longest)")
        used = padded >= 0
        indices = padded[used]
        offsets = np.r_[0, np.cumsum(used if used.ndim == 1 else used.sum(axis=1))]
    return (
        _floats(weights),
        np.ascontiguousarray(indices, np.uint32),
        np.ascontiguousarray(offsets, np.uint64),
    )

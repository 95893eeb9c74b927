import enum
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# Set, metric, value, and whether higher is better.
_Score: TypeAlias = tuple[str, str, float, bool]

version: str

class Table:
    @property
    def rows(self) -> int: ...
    @property
    def names(self) -> list[str]: ...
    def add_numbers(self, names: list[str], array: NDArray[Any], /) -> None: ...
    def add_ticks(
        self, name: str, ticks: NDArray[np.int64], per_second: int, instants: bool, /
    ) -> None: ...
    def add_codes(
        self, name: str, codes: NDArray[Any], labels: list[str], declared: bool, /
    ) -> None: ...
    def add_unreadable(self, name: str, rows: int, /) -> None: ...
    def add_stream(self, capsule: object, lone_name: str, threads: int, /) -> None: ...

class Model:
    def __init__(self, data: bytes, source: str, /) -> None: ...
    @property
    def feature_names(self) -> list[str]: ...
    @property
    def classes(self) -> list[str]: ...
    @property
    def target_name(self) -> str: ...
    @property
    def target_type(self) -> str: ...
    @property
    def options(self) -> dict[str, str]: ...
    @property
    def rounds(self) -> int: ...
    def importances(self, by_gain: bool, /) -> list[float]: ...
    def predict(self, table: Table, raw: bool, threads: int, /) -> NDArray[np.float64]: ...
    def predict_few(self, array: NDArray[Any], raw: bool, /) -> NDArray[np.float64] | None: ...
    def save(self, path: bytes, /) -> None: ...
    def export(self, path: bytes, format: str, /) -> None: ...

def fit(
    table: Table,
    options: dict[str, str | list[str]],
    valid: list[Table],
    threads: int,
    on_progress: Callable[[int, int, list[_Score]], bool],
    on_note: Callable[[str], None],
    /,
) -> tuple[Model, list[_Score]]: ...
def usable_cores() -> int: ...
def option_names() -> list[str]: ...
def choice_name(option: str, name: str, /) -> str: ...
def suggest(name: str, known: list[str], /) -> str: ...
def run_command(arguments: list[bytes], read_arrow_file: Callable[[bytes], Table], /) -> int: ...

Reducer = enum.Enum("Reducer", "sum weighted_sum mean max min logsumexp logmeanexp")
SegmentKind = enum.Enum("SegmentKind", "offsets lengths ids equal")
Optimizer = enum.Enum("Optimizer", "sgd adagrad adam")

_Array: TypeAlias = NDArray[Any]

class Reduction:
    def __init__(
        self,
        reducer: Reducer,
        values: _Array,
        kind: SegmentKind,
        segments: _Array | None,
        count: int | None,
        indices: _Array | None,
        weights: _Array | None,
        padding_idx: int | None,
        threads: int,
        /,
    ) -> None: ...
    @property
    def segments(self) -> int: ...
    def forward(self, out: _Array, saved: _Array | None, argument: _Array | None, /) -> None: ...
    def backward(self, gradient: _Array, saved: _Array | None, out: _Array, /) -> None: ...
    def weights_backward(self, gradient: _Array, out: _Array, /) -> None: ...
    def rows_backward(
        self, gradient: _Array, saved: _Array | None, width: int, /
    ) -> tuple[_Array, _Array]: ...
    def update(
        self,
        gradient: _Array,
        saved: _Array | None,
        optimizer: Optimizer,
        table: _Array,
        learning_rate: float,
        squares: _Array | None,
        means: _Array | None,
        step: int,
        beta1: float,
        beta2: float,
        epsilon: float,
        /,
    ) -> None: ...

def saved_shape(reducer: Reducer, /) -> tuple[int, int]: ...
def empty_bytes(size: int, /) -> NDArray[np.uint8]: ...
def gradient_histogram(
    bins: _Array,
    bin_count: int,
    gradients: _Array,
    hessians: _Array | None,
    rows: _Array | None,
    threads: int,
    /,
) -> NDArray[np.uint8]: ...

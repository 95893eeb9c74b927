import enum
from collections.abc import Callable
from typing import Any, Final, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

# Set, metric, value, and whether higher is better.
_Score: TypeAlias = tuple[str, str, float, bool]

_Array: TypeAlias = NDArray[Any]
_Options: TypeAlias = dict[str, str | list[str]]

# A custom loss and custom metrics.
_Functions: TypeAlias = tuple[Callable[..., _Array] | None, Callable[..., list[_Score]] | None]

# A name, and a cap on memory that may be empty.
_Device: TypeAlias = tuple[str, str]

class _Reporter(Protocol):
    def on_progress(self, step: int, steps: int, scores: list[_Score]) -> bool: ...
    def say(self, text: str) -> None: ...

version: str

def name_format(start: bytes, /) -> str: ...

class Table:
    rows: Final[int]
    names: Final[list[str]]
    sparse_width: Final[int]
    device: Final[str]
    def add_integers(self, name: str, array: _Array, present: _Array, /) -> None: ...
    def add_numbers(self, names: list[str], array: NDArray[Any], /) -> None: ...
    def add_ticks(
        self, name: str, ticks: NDArray[np.int64], per_second: int, instants: bool, /
    ) -> None: ...
    def add_codes(
        self,
        name: str,
        codes: NDArray[Any],
        labels: list[str],
        declared: bool,
        ordered: bool = False,
        strings: bool = False,
        /,
    ) -> None: ...
    def add_images(self, name: str, images: NDArray[Any], /) -> None: ...
    def add_sparse(
        self, names: list[str], offsets: _Array, indices: _Array, values: _Array, /
    ) -> None: ...
    def add_sparse_at(
        self,
        positions: list[int],
        takes_more: bool,
        width: int,
        offsets: _Array,
        indices: _Array,
        values: _Array,
        /,
    ) -> None: ...
    def mark_row_index(self, name: str, /) -> None: ...
    def mark_argument(self, name: str, /) -> None: ...
    def add_lists(self, name: str, lists: list[list[str]], /) -> None: ...
    def distribute(self, parts: list[tuple[int, int]], /) -> None: ...
    def consume_stream(self, capsule: object, memory: str, threads: int, /) -> None: ...
    def add_unreadable(self, name: str, rows: int, /) -> None: ...
    def add_stream(self, capsule: object, threads: int, /) -> None: ...

class Dataset:
    rows: Final[int]

class Model:
    sparse_width: Final[int]
    feature_names: Final[list[str]]
    classes: Final[list[str]]
    target_type: Final[str]
    options: Final[dict[str, str]]
    rounds: Final[int]
    targets: Final[list[str]]
    trees: Final[int]
    features_in_use: Final[list[int]]
    target_shape: Final[tuple[int, int, int]]
    takes_images: Final[bool]
    encoding: Final[tuple[list[float], list[float]]]
    family: Final[str]
    graph: Final[str]
    def __init__(self, data: bytes, source: str, /) -> None: ...
    def importances(self, by_gain: bool, /) -> list[float]: ...
    def explain(
        self, table: Table, features: list[int], threads: int, /, device: _Device = ...
    ) -> NDArray[np.float64]: ...
    def outputs(self, raw: bool, /) -> int: ...
    def explain_interactions(self, table: Table, threads: int, /) -> NDArray[np.float64]: ...
    def predict_interval(
        self, table: Table, coverage: float, threads: int, device: _Device, /
    ) -> NDArray[np.float64]: ...
    def leaves(self, table: Table, out: NDArray[np.int32], threads: int, /) -> None: ...
    def predict(
        self, table: Table, raw: bool, threads: int, device: _Device, /
    ) -> NDArray[np.float64]: ...
    def predict_few(self, array: NDArray[Any], raw: bool, /) -> NDArray[np.float64] | None: ...
    def save(self, path: bytes, /) -> None: ...
    def summary(self) -> str: ...
    def export(self, path: bytes, format: str, options: _Options, /) -> dict[str, float]: ...

class Stepper:
    def __init__(
        self,
        table: Table,
        binned: Dataset,
        options: _Options,
        classes: int,
        watched: list[tuple[Table | None, NDArray[np.uint32] | None, NDArray[np.float64]]],
        start: Model | None,
        loss: Any,
        threads: int,
        device: _Device,
        /,
    ) -> None: ...
    def step(self) -> bool: ...
    def change(self, options: _Options, /) -> None: ...
    def model(self) -> Model: ...
    def predictions(self, watched: int | None, raw: bool, /) -> NDArray[np.float64]: ...
    def gradients(self, raw: _Array, gradients: _Array, hessians: _Array, /) -> None: ...

def apply_link(model: Model, raw: NDArray[np.float64], /) -> NDArray[np.float64]: ...
def bin_counts(binned: Dataset, /) -> list[int]: ...
def copy_table(table: Table, /) -> Table: ...
def count_scores(model: Model, /) -> int: ...
def feature_values(model: Model, table: Table, /) -> list[NDArray[np.float64] | list[str]]: ...
def lightgbm_text(model: Model, /) -> str: ...
def measure(
    targets: _Array,
    weights: _Array,
    groups: _Array,
    predictions: _Array,
    options: _Options,
    threads: int,
    /,
) -> list[tuple[str, str, float, bool]]: ...
def pick_rounds(model: Model, rounds: list[int], factor: float, /) -> Model: ...
def read_numbers(
    path: bytes, has_header: bool, /
) -> tuple[list[str], list[NDArray[np.float64]]]: ...
def write_file(path: bytes, data: bytes, /) -> None: ...

# Values, indices and offsets.
_Input: TypeAlias = tuple[NDArray[np.float32], NDArray[np.uint32], NDArray[np.uint64]]

class Net:
    list_inputs: Final[set[str]]
    output_shape: Final[list[int]]
    shapes: Final[dict[str, list[int]]]
    def __init__(self, source: str | Model, options: _Options, threads: int, /) -> None: ...
    def step(
        self,
        rows: int,
        inputs: dict[str, _Input],
        targets: NDArray[np.float32],
        weights: NDArray[np.float32],
        /,
    ) -> float: ...
    def predict(
        self, rows: int, inputs: dict[str, _Input], out: NDArray[np.float32], /
    ) -> None: ...
    def set_option(self, layer: str | None, name: str, value: str, /) -> None: ...
    def get_weights(self, name: str, out: NDArray[np.float32], /) -> None: ...
    def set_weights(self, name: str, values: NDArray[np.float32], /) -> None: ...
    def model(self) -> Model: ...

class Conv:
    shape: Final[list[int]]
    def __init__(
        self,
        transposed: bool,
        input: _Array,
        weight: _Array,
        bias: _Array,
        stride: list[int],
        padding: list[int],
        dilation: list[int],
        groups: int,
        output_padding: list[int],
        output_size: list[int] | None,
        shared_by: int | None,
        winograd: bool,
        /,
    ) -> None: ...
    def forward(self, out: _Array, threads: int, /) -> None: ...
    def backward(
        self, gradient: _Array, input: _Array, weight: _Array, bias: _Array, threads: int, /
    ) -> None: ...

def set_layer(graph: str, layer: str, key: str, value: str, /) -> str: ...
def graph_text(net: str, /) -> str: ...
def add_layer(
    graph: str, name: str, type: str, inputs: list[str], settings: _Options, /
) -> str: ...
def fit_chess(
    files: list[bytes], options: _Options, valid: list[bytes], threads: int, reporter: _Reporter, /
) -> tuple[Model, list[_Score], str]: ...
def bin_table(table: Table, options: _Options, threads: int, reporter: _Reporter, /) -> Dataset: ...
def fit(
    table: Table,
    binned: Dataset | None,
    options: _Options,
    valid: list[Table],
    start: Model | None,
    functions: _Functions,
    threads: int,
    device: _Device,
    reporter: _Reporter,
    collective: object,
    /,
) -> tuple[Model, list[_Score], str]: ...
def cross_validate(
    table: Table,
    binned: Dataset | None,
    options: _Options,
    folds: int,
    functions: _Functions,
    threads: int,
    device: _Device,
    reporter: _Reporter,
    /,
) -> list[_Score]: ...
def devices() -> list[tuple[str, bool, str]]: ...
def usable_cores() -> int: ...
def choice_name(option: str, name: str, /) -> str: ...
def suggest(name: str, known: list[str], /) -> str: ...

_SheetReader = Callable[
    [bytes, bytes | None, list[bytes], bool], tuple[str, bytes, list[str], list[bytes]]
]

def read_workbook(
    path: bytes, read_sheet: _SheetReader, threads: int, /
) -> tuple[Table, list[bytes]] | None: ...
def run_command(
    arguments: list[bytes],
    read_arrow_files: Callable[[list[bytes]], tuple[Table, list[int]]],
    read_sheet: _SheetReader,
    /,
) -> int: ...

Reducer = enum.Enum("Reducer", "sum weighted_sum mean max min logsumexp logmeanexp")
SegmentKind = enum.Enum("SegmentKind", "offsets lengths ids equal")
Optimizer = enum.Enum("Optimizer", "sgd adagrad adam")

class Reduction:
    segments: Final[int]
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
        device: _Device,
        /,
    ) -> None: ...
    def adopt(self, offsets: _Array, order: _Array, /) -> None: ...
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

def group_ids(ids: _Array, offsets: _Array, order: _Array, threads: int, /) -> bool: ...
def segment_softmax(
    values: _Array,
    logs: bool,
    ids: _Array,
    segments: int,
    offsets: _Array | None,
    order: _Array,
    gradient: _Array | None,
    out: _Array,
    threads: int,
    /,
) -> None: ...
def sum_edges(
    offsets: _Array,
    order: _Array,
    rows: _Array,
    values: _Array,
    weights: _Array | None,
    out: _Array,
    own: _Array | None,
    dots: _Array | None,
    threads: int,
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
def advise_huge_pages(array: _Array, /) -> None: ...

# A DLPack capsule of an array on a device.
_Capsule: TypeAlias = object

tile_slots: int

def compute_stream(device: str, /) -> int: ...
def add_device_matrix(table: Table, names: list[str], array: _Capsule, device: str, /) -> None: ...
def copy_to_host(array: _Capsule, device: str, /) -> _Array: ...
def predict_there(
    model: Model, table: Table, raw: bool, threads: int, device: _Device, out: _Capsule, /
) -> None: ...
def explain_there(
    model: Model, table: Table, threads: int, device: _Device, out: _Capsule, /
) -> None: ...

class ResidentReduction:
    def __init__(
        self,
        device: str,
        reducer: Reducer,
        values: _Capsule,
        slots: int,
        offsets: _Capsule,
        rows: _Capsule | None,
        weights: _Capsule | None,
        positions: _Capsule | None,
        /,
    ) -> None: ...
    def forward(
        self, stream: int, out: _Capsule, saved: _Capsule | None, tiles: _Capsule, /
    ) -> None: ...
    def spread(
        self, stream: int, gradient: _Capsule, saved: _Capsule, out: _Capsule, by_slot: bool, /
    ) -> None: ...
    def weigh(self, stream: int, gradient: _Capsule, out: _Capsule, /) -> None: ...

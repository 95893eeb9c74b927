"""Any X as LightGBM sees it: numbers by position, with categories as their codes."""

import abc
import dataclasses
import re
import zlib
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfold import _core
from gradfold._tables import as_array, as_table, is_pandas_frame, is_sparse
from gradfold.lightgbm._log import LightGBMError

_SAMPLED_ROWS = 1024


class Sequence(abc.ABC):
    """Rows that a `Dataset` reads `batch_size` at a time, by slices."""

    batch_size = 4096

    @abc.abstractmethod
    def __getitem__(self, idx: int | slice | list[int]) -> NDArray[Any]:
        """Return one row, or several."""

    @abc.abstractmethod
    def __len__(self) -> int:
        """Count the rows."""


@dataclasses.dataclass(frozen=True)
class Features:
    """`blocks` are arrays of (rows, some columns) that lie side by side, or one CSR matrix.

    Those of a frame have one column each. `categories` has the labels of its categorical columns,
    by position, and is None if the rows did not come from pandas.
    """

    blocks: list[Any]
    names: list[str] | None = None
    categories: dict[int, list[Any]] | None = None
    unordered: tuple[int, ...] = ()

    @property
    def rows(self) -> int:
        return int(self.blocks[0].shape[0])

    @property
    def width(self) -> int:
        return sum(block.shape[1] for block in self.blocks)

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.blocks[0])

    @property
    def pandas_categorical(self) -> list[list[Any]] | None:
        return None if self.categories is None else list(self.categories.values())

    def take(self, rows: NDArray[Any]) -> "Features":
        return dataclasses.replace(self, blocks=[block[rows] for block in self.blocks])

    def copy(self) -> "Features":
        return dataclasses.replace(self, blocks=[block.copy() for block in self.blocks])

    def matrix(self) -> Any:
        return self.blocks[0] if len(self.blocks) == 1 else np.hstack(self.blocks)

    def fingerprint(self) -> int:
        """Hash some of the rows, to notice if the memory that they view has been written to."""
        step = self.rows // _SAMPLED_ROWS + 1
        parts = (block.data if self.is_sparse else block for block in self.blocks)
        return zlib.crc32(b"".join(part[::step].tobytes() for part in parts))

    def has_other_order(self, names: list[str]) -> bool:
        """Tell whether the columns are these, in another order. Numbers are no names."""
        own = self.names or names
        return own != names and sorted(own) == sorted(names) and not "".join(own).isdigit()

    def like(self, names: list[str], categories: list[list[Any]] | None) -> "Features":
        """Give the rows a model's codes and, if only that differs, its order of columns."""
        if self.has_other_order(names):
            return self._in_order_of(names).like(names, categories)
        if self.categories is None or categories is None:
            return self
        if len(categories) != len(self.categories):
            raise ValueError(
                "train and valid dataset categorical_feature do not match: the model has "
                f"{len(categories)} columns of the dtype category, and this frame has "
                f"{len(self.categories)}"
            )
        blocks = list(self.blocks)
        for (column, own), known in zip(self.categories.items(), categories, strict=True):
            if own == known:
                continue
            codes = {as_json_label(label): code for code, label in enumerate(known)}
            recoded = [*(codes.get(as_json_label(label), np.nan) for label in own), np.nan]
            blocks[column] = np.array(recoded)[np.nan_to_num(blocks[column], nan=-1).astype(int)]
        lists = dict(zip(self.categories, categories, strict=True))
        return dataclasses.replace(self, blocks=blocks, categories=lists)

    def _in_order_of(self, names: list[str]) -> "Features":
        places = {name: place for place, name in enumerate(self.names or [])}
        order = [places[name] for name in names]
        columns = list(self._columns())
        lists = self.categories and {
            new: self.categories[old] for new, old in enumerate(order) if old in self.categories
        }
        unordered = tuple(new for new, old in enumerate(order) if old in self.unordered)
        return Features([columns[old] for old in order], names, lists, unordered)

    def _columns(self) -> Iterator[Any]:
        for block in self.blocks:
            yield from (block[:, index : index + 1] for index in range(block.shape[1]))

    def with_zero_for_nan(self, categorical: Collection[int]) -> "Features":
        """Replace NaN in the numeric columns."""
        if self.is_sparse:
            matrix = self.blocks[0].copy()
            matrix.data[np.isnan(matrix.data) & ~np.isin(matrix.indices, list(categorical))] = 0
            return Features([matrix])
        columns = enumerate(self._columns())
        return Features(
            [one if at in categorical else np.where(np.isnan(one), 0, one) for at, one in columns]
        )

    def with_width(self, width: int) -> "Features":
        """Cut columns off the end, or add columns of 0."""
        if self.is_sparse:
            resized = self.blocks[0].copy()
            resized.resize(self.rows, width)
            return Features([resized])
        zeros = np.broadcast_to(0.0, (self.rows, max(width - self.width, 0)))
        return Features([*list(self._columns())[:width], zeros])

    def table(self, names: list[str], categorical: Collection[int] = ()) -> _core.Table:
        """View the rows. In `categorical` columns, a negative number is missing, and 1.5 is 1."""
        if self.is_sparse:
            matrix = self.blocks[0]
            if categorical:
                matrix = matrix.astype(np.float64)
                chosen = np.isin(matrix.indices, list(categorical))
                matrix.data[chosen] = _as_codes(matrix.data[chosen])
            return as_table(matrix, 1, names)
        table, first = _core.Table(), 0
        for block in self._columns() if categorical else self.blocks:
            values = _as_codes(block) if first in categorical else block
            table.add_numbers(names[first : first + block.shape[1]], values)
            first += block.shape[1]
        return table


def _as_codes(values: NDArray[Any]) -> NDArray[np.float64]:
    codes: NDArray[np.float64] = np.trunc(values, dtype=np.float64) + 0.0
    if np.any(codes >= 2**31):
        raise LightGBMError(
            f"a categorical feature holds {np.nanmax(codes):.0f}, but codes must be below 2^31; "
            "give the column the dtype category"
        )
    codes[codes < 0] = np.nan
    return codes


def as_json_label(label: Any) -> Any:
    """Return a category as a model's text stores it."""
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, str | int | float) else str(label)


def plain_names(names: Any) -> list[str]:
    """A model's text parts the names by spaces, so they can hold none."""
    return [re.sub(r"\s", "_", str(name)) or "_" for name in names]


def as_numbers(values: Any, what: str) -> NDArray[Any]:
    """Return an array that the core can view. Floats and short integers are not copied."""
    if str(getattr(getattr(values, "dtype", None), "na_value", "")) == "<NA>":
        values = values.astype("Float64").to_numpy(np.float64, na_value=np.nan)
    array = as_array(values)
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    if array.dtype.isnative and array.dtype.str[1:] in ("f4", "f8", "i1", "i2", "i4", "u1", "u2"):
        return array
    if array.dtype.kind in "Mm":
        raise ValueError(f"{what} holds times; turn them into numbers, or use BoostedRegressor")
    try:
        return array.astype(np.float64)
    except ValueError as error:
        raise ValueError(f"{what} must hold numbers: {error}") from None


def is_frame(data: Any) -> bool:
    """Tell whether `data` is a table of pandas, Polars or PyArrow."""
    return is_pandas_frame(data) or hasattr(data, "column_names") or hasattr(data, "get_columns")


def _of_pandas(frame: Any) -> Features:
    blocks, categories, unordered, bad = [], {}, [], []
    for place, (name, series) in enumerate(frame.items()):
        if series.dtype.name == "category":
            codes = series.array.codes
            blocks.append(np.where(codes < 0, np.nan, codes))
            categories[place] = series.dtype.categories.tolist()
            unordered += [] if series.dtype.ordered else [place]
        elif series.dtype.kind in "biuf":
            blocks.append(as_numbers(series, f"the column {name}"))
        else:
            bad.append(f"{name}: {series.dtype}")
    if bad:
        raise ValueError(
            f"pandas dtypes must be int, float or bool.\nFields with bad pandas dtypes: "
            f"{', '.join(bad)}\nUse .astype('category') for text"
        )
    columns = [block[:, None] for block in blocks]
    return Features(columns, plain_names(frame.columns), categories, tuple(unordered))


def _of_arrow(table: Any) -> Features:
    is_polars = hasattr(table, "get_columns")
    names = table.columns if is_polars else table.column_names
    blocks = []
    for name, column in zip(
        names, table.get_columns() if is_polars else table.columns, strict=True
    ):
        kind = str(column.dtype if is_polars else column.type)
        if not re.match("u?int|float|double|halffloat|bool|decimal|null", kind.lower()):
            raise ValueError(
                f"the column {name} must hold integers, floats or booleans; got {kind}"
            )
        blocks.append(as_numbers(column, f"the column {name}")[:, None])
    return Features(blocks, plain_names(names))


def _batches(part: Any) -> list[Any]:
    if not isinstance(part, Sequence):
        return [part]
    size = part.batch_size or Sequence.batch_size
    return [part[start : min(start + size, len(part))] for start in range(0, len(part), size)]


def as_features(data: Any) -> Features:
    """Read an array, a frame, a sparse matrix, or a list of arrays or of `Sequence`s."""
    if isinstance(data, Features):
        return data
    if is_frame(data):
        features = _of_pandas(data) if is_pandas_frame(data) else _of_arrow(data)
    elif is_sparse(data):
        features = Features([data.tocsr()])
    else:
        parts = [data] if isinstance(data, Sequence) else data
        if isinstance(parts, list) and parts and _is_part(parts[0]):
            data = np.vstack([batch for part in parts for batch in _batches(part)])
        features = Features([as_numbers(data, "the data")])
    if not features.blocks or features.blocks[0].ndim != 2 or features.width == 0:
        raise ValueError("the data must be 2 dimensional, with at least one column")
    return features


def _is_part(item: Any) -> bool:
    return isinstance(item, Sequence) or getattr(item, "ndim", 1) == 2

"""Arrays and frames as tables that view their memory."""

import datetime
import decimal
import numbers
import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfold import _core
from gradfold._files import add_arrow, read_file
from gradfold._gpu_arrays import exported, gpu_of, on_host

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def as_table(
    data: Any,
    threads: int,
    names: list[str] | None = None,
    memory: int | str | None = None,
    compact: list[int] | None = None,
) -> _core.Table:
    """View `data` as a table. Columns without names take `names`, or else their positions.

    Fewer names than columns are the positions of those to keep. If `compact` is given, a
    very wide sparse matrix loses its empty columns, but for those. A stream of Arrow batches is
    copied as it passes, and mostly to disk.
    """
    if isinstance(data, str | os.PathLike):
        return read_file(data, threads, memory)
    table = _core.Table()
    if is_pandas_frame(data):
        for name, (_, series) in zip(_frame_names(data, names), data.items(), strict=True):
            _add_series(table, name, series)
    elif is_sparse(data):
        _add_sparse(table, data, names, compact)
    elif hasattr(data, "__arrow_c_stream__") and getattr(data, "ndim", 2) == 2:
        add_arrow(table, data, threads, memory)
    elif (gpu := gpu_of(data)) and is_matrix(data) and (not names or len(names) == data.shape[1]):
        names = names or [str(index) for index in range(data.shape[1])]
        _core.add_device_matrix(table, names, exported(data, gpu), gpu)
    else:
        matrix = as_matrix(data)
        names = names or [str(index) for index in range(matrix.shape[1])]
        if len(names) < matrix.shape[1]:
            matrix = matrix[:, [int(name) for name in names]]
        if matrix.dtype.kind in "biuf":
            table.add_numbers(names, _native(matrix))
        else:
            for index, name in enumerate(names):
                add_array(table, name, matrix[:, index])
    return table


def _frame_names(frame: Any, features: list[str] | None) -> list[str]:
    """Numbers, such as years, are names only to a model that was trained under the same ones."""
    own = [str(name) for name in frame.columns]
    if features is None or len(features) != len(own):
        return own
    positions = [str(index) for index in range(len(own))]
    return own if features != positions and set(own) == set(features) else features


def is_sparse(data: Any) -> bool:
    """Tell whether `data` is one of SciPy's sparse types."""
    return hasattr(data, "tocsr") and not is_pandas_frame(data)


def _add_sparse(
    table: _core.Table, data: Any, names: list[str] | None, compact: list[int] | None
) -> None:
    if data.ndim != 2 or not 0 < data.shape[1] < 2**31 or data.dtype.kind not in "biuf":
        raise ValueError(f"a sparse X must be a matrix of numbers; got {data.dtype} {data.shape}")
    rows = data.tocsr()
    end = rows.indptr[-1]
    width = rows.shape[1]
    arrays = (
        rows.indptr.astype(np.int64),
        rows.indices[:end].astype(np.int32, copy=False),
        np.ascontiguousarray(rows.data[:end], np.float32 if rows.dtype == np.float32 else float),
    )
    if compact is not None:
        table.add_sparse_at(compact, True, width, *arrays)
    elif names is not None and len(names) < width:
        table.add_sparse_at([int(name) for name in names], False, width, *arrays)
    else:
        table.add_sparse(names or [str(index) for index in range(width)], *arrays)


def is_pandas_frame(data: Any) -> bool:
    """Tell whether `data` is a DataFrame, without importing pandas."""
    return isinstance(data, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def has_names(data: Any) -> bool:
    """Tell whether `data` names its columns."""
    if is_pandas_frame(data):
        return any(isinstance(name, str) for name in data.columns)
    return isinstance(data, str | os.PathLike) or hasattr(data, "__arrow_c_stream__")


def is_matrix(array: Any) -> bool:
    """Tell whether `as_matrix` would take an array's shape."""
    return len(array.shape) == 2 and array.shape[1] > 0


def as_matrix(data: Any) -> NDArray[Any]:
    """Return `data` as an array of (rows, columns)."""
    matrix = as_array(data)
    if matrix.ndim < 2 and any(isinstance(item, Mapping) for item in matrix.flat[:1]):
        raise ValueError(
            "X must be an array or a frame. For a dictionary of columns, or a list of dictionaries "
            "with a row each, pass pandas.DataFrame(X)"
        )
    if matrix.ndim != 2:
        raise ValueError(
            f"X must have 2 dimensions, but has the shape {matrix.shape}. Reshape your data with "
            ".reshape(-1, 1) for one feature, or .reshape(1, -1) for one row"
        )
    if matrix.shape[1] == 0:
        raise ValueError(
            f"X has 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required."
        )
    return matrix


def as_array(data: Any) -> NDArray[Any]:
    """As `np.asarray`, but masked values become missing and lists keep their items' types."""
    if isinstance(data, np.ndarray) and hasattr(data, "mask"):
        numeric = data.dtype.kind in "biuf"
        filled = np.array(data, dtype=np.float64 if numeric else object)
        filled[np.ma.getmaskarray(data)] = np.nan
        return filled
    array = on_host(data, gpu) if (gpu := gpu_of(data)) else np.asarray(data)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if array.dtype.kind == "U" and isinstance(data, list | tuple):
        return np.asarray(data, dtype=object)
    return array


def add_array(table: _core.Table, name: str, values: NDArray[Any]) -> None:
    """Add one column from an array of any type."""
    if values.dtype.kind in "biuf":
        table.add_numbers([name], _native(values))
    elif values.dtype.kind in "Mm":
        unit, count = np.datetime_data(values.dtype)
        if unit not in _TICKS_PER_SECOND or count != 1:
            unit = "ns" if unit in ("ms", "us", "ns", "ps", "fs", "as") else "s"
            values = values.astype(f"{values.dtype.kind}8[{unit}]")
        ticks = _native(values).view(np.int64)
        table.add_ticks(name, ticks, _TICKS_PER_SECOND[unit], values.dtype.kind == "M")
    else:
        seen: dict[Any, int] = {}
        try:
            codes = [seen.setdefault(value, len(seen)) for value in values.tolist()]
        except TypeError:  # lists, dictionaries and the like
            _add_lists(table, name, values.tolist())
        else:
            _add_objects(table, name, np.array(codes, dtype=np.int32), list(seen))


def _native(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.itemsize > 8:
        return array.astype(np.float64)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _is_missing(value: Any) -> bool:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return bool(value != value)


def as_label(value: Any) -> str:
    """Spell a category as a CSV file would. The empty label is missing."""
    if isinstance(value, str):
        return str(value)
    if _is_missing(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return repr(float(value) + 0.0).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode()
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def _add_objects(table: _core.Table, name: str, codes: NDArray[Any], distinct: list[Any]) -> None:
    """Add a column of Python objects, given as positions in `distinct`, with -1 for missing."""
    present = [value for value in distinct if not _is_missing(value)]
    if present and _all_are(present, tuple | frozenset):
        _add_lists(table, name, [distinct[code] if code >= 0 else None for code in codes])
    elif _all_are(present, numbers.Real | decimal.Decimal) and not _all_are(present, bool):
        if not _add_long_integers(table, name, codes, distinct):
            values = [np.nan if _is_missing(value) else float(value) for value in distinct]
            table.add_numbers([name], np.array([*values, np.nan])[codes])
    else:
        table.add_codes(name, codes, [as_label(value) for value in distinct], False)


def _add_long_integers(
    table: _core.Table, name: str, codes: NDArray[Any], distinct: list[Any]
) -> bool:
    """Add the column if it holds integers that fit 64 bits, and that a float would round."""
    present = [not _is_missing(value) for value in distinct]
    values = [value if is_there else 0 for value, is_there in zip(distinct, present, strict=True)]
    if not _all_are(values, numbers.Integral) or all(abs(int(v)) <= 2**53 for v in values):
        return False
    limits = np.iinfo(np.int64 if min(values) < 0 else np.uint64)
    if not limits.min <= min(values) <= max(values) <= limits.max:
        return False
    wholes = np.array([*map(int, values), 0], limits.dtype)
    _add_integers(table, name, wholes[codes], np.array([*present, False])[codes])
    return True


def _add_integers(
    table: _core.Table, name: str, values: NDArray[Any], present: NDArray[np.bool_]
) -> None:
    table.add_integers(name, _native(values), np.packbits(present, bitorder="little"))


def _add_lists(table: _core.Table, name: str, cells: list[Any]) -> None:
    """Add a column of lists. One that holds anything else cannot be read."""
    texts = []
    for cell in cells:
        if isinstance(cell, list | tuple | set | frozenset) or np.ndim(cell) == 1:
            if not all(item is None or np.isscalar(item) for item in cell):
                return table.add_unreadable(name, len(cells))
            labels = [as_label(item) for item in cell]
            texts.append(sorted(labels) if isinstance(cell, set | frozenset) else labels)
        elif np.ndim(cell) == 0 and _is_missing(cell):
            texts.append([])
        else:
            return table.add_unreadable(name, len(cells))
    return table.add_lists(name, texts)


def _all_are(values: Iterable[Any], kind: Any) -> bool:
    return all(isinstance(value, kind) for value in values)


def _add_series(table: _core.Table, name: str, series: Any) -> None:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        add_array(table, name, as_array(series.to_numpy()))
    elif dtype.name == "category":
        labels = [as_label(value) for value in dtype.categories]
        strings = dtype.categories.inferred_type == "string"
        table.add_codes(name, series.array.codes, labels, True, bool(dtype.ordered), strings)
    elif str(getattr(dtype, "storage", "")).startswith("pyarrow"):
        # As a table, since a lone column is no stream before PyArrow 16.
        lone = sys.modules["pyarrow"].table({name: series.array.__arrow_array__()})
        table.add_stream(lone.__arrow_c_stream__(), 1)
    elif dtype.kind == "M":
        add_array(table, name, series.dt.tz_convert(None).to_numpy())
    elif dtype.kind in "iu":  # nullable
        values = series.to_numpy(dtype=f"{dtype.kind}8", na_value=0)
        _add_integers(table, name, values, series.notna().to_numpy())
    elif dtype.kind == "f":
        table.add_numbers([name], series.to_numpy(dtype=np.float64, na_value=np.nan))
    else:
        try:
            codes, distinct = series.factorize()
        except TypeError:
            _add_lists(table, name, series.tolist())
        else:
            _add_objects(table, name, codes, list(distinct))

"""Dask collections as partitions that lie together, and as one table on a worker."""

from dataclasses import dataclass
from typing import Any

import dask
import dask.array
import numpy as np
import pandas as pd

# With the number of its partition above these bits, a query's number is unique.
_QUERY_BITS = 32


@dataclass
class Rows:
    """What `fit` takes for one set: collections, or their partitions. A string names a column."""

    X: Any
    y: Any
    weights: Any = None
    group: Any = None
    init_score: Any = None

    def fields(self) -> list[Any]:
        return [self.X, self.y, self.weights, self.group, self.init_score]


def whole_rows(data: Any) -> Any:
    """Return the collection with every row in one block."""
    return data.rechunk({1: -1}) if isinstance(data, dask.array.Array) and data.ndim == 2 else data


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, str)


def delayed_partitions(rows: Rows) -> list[Any]:
    """Return delayed `Rows` for each partition, so that its fields are computed together."""
    names = ["X", "y", "sample_weight", "group", "init_score"]
    lists: list[Any] = []
    for name, data in zip(names, rows.fields(), strict=True):
        if _is_plain(data) and lists:
            lists.append([data] * len(lists[0]))
            continue
        if not dask.is_dask_collection(data):
            raise TypeError(
                f"{name} must be a Dask array, frame or series; got {type(data).__name__}"
            )
        lists.append(list(np.ravel(np.array(whole_rows(data).to_delayed(), object))))
        if len(lists[-1]) != len(lists[0]):
            raise ValueError(
                f"{name} has {len(lists[-1])} partitions, but X has {len(lists[0])}; cut them alike"
            )
    return [
        dask.delayed(_checked)(order, *fields)
        for order, fields in enumerate(zip(*lists, strict=True))
    ]


def _checked(order: int, *fields: Any) -> Rows:
    rows = Rows(*fields)
    count = rows.X.shape[0]
    if not _is_plain(rows.group):
        sizes = np.asarray(rows.group, np.int64)
        if sizes.sum() != count:
            raise ValueError(
                f"the sizes in partition {order} of group must add up to its {count} rows"
            )
        rows.group = np.repeat((order << _QUERY_BITS) + np.arange(len(sizes)), sizes)
    for data in rows.fields():
        if not _is_plain(data) and data.shape[0] != count:
            raise ValueError(
                f"partition {order} has {count} rows of X, but {data.shape[0]} of what goes with "
                "it; cut them alike"
            )
    return rows


def no_rows(rows: Rows) -> Rows:
    """Return a partition with the same columns and types, and no rows."""
    return Rows(*(data if _is_plain(data) else data[:0].copy() for data in rows.fields()))


def distinct_targets(rows: Rows) -> Any:
    """Return the distinct values of `y`, or none if it is a column's name or several columns."""
    if _is_plain(rows.y) or rows.y.shape[1:] not in ((), (1,)):
        return []
    return pd.unique(np.asarray(rows.y).ravel())


def joined(partitions: list[Rows]) -> Rows:
    """Return the partitions as one. The first stands in if all are empty."""
    partitions = [rows for rows in partitions if rows.X.shape[0] > 0] or partitions[:1]
    return Rows(*map(_concatenate, zip(*(rows.fields() for rows in partitions), strict=True)))


def _concatenate(parts: tuple[Any, ...]) -> Any:
    first = parts[0]
    if _is_plain(first) or len(parts) == 1:
        return first
    if isinstance(first, pd.DataFrame):
        return pd.DataFrame(
            {name: _concatenate(tuple(part[name] for part in parts)) for name in first}, copy=False
        )
    if isinstance(first, pd.Series):
        whole = pd.concat(parts, ignore_index=True)
        return whole.astype("category") if first.dtype == "category" else whole
    if hasattr(first, "tocsr"):
        from scipy.sparse import vstack

        return vstack(parts)
    return np.concatenate(parts)

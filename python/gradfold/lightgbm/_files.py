"""A Dataset's files: tables of text, and what `save_binary` writes."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfold import _core
from gradfold.lightgbm._config import Config
from gradfold.lightgbm._features import Features, as_json_label, plain_names
from gradfold.lightgbm._log import LightGBMError, core_errors

Fields = dict[str, Any]  # arguments of Dataset, by name

_SIDE_FILES = {"weight": "weight", "group": "query", "init_score": "init", "position": "position"}
_SPARSE_PARTS = ("data", "indices", "indptr")


def places_of(items: list[Any], names: list[str], parameter: str) -> list[int]:
    """Find columns that are listed by position, or by name after a leading "name:"."""
    by_name = bool(items) and str(items[0]).startswith("name:")
    places = []
    for item in items:
        name = plain_names([str(item).removeprefix("name:")])[0]
        if (by_name or not name.isdigit()) and name in names:
            places.append(names.index(name))
        elif not by_name and name.isdigit() and int(name) < len(names):
            places.append(int(name))
        else:
            raise LightGBMError(f"{parameter} names {item!r}, which is not a column")
    return places


def _read_columns(path: str, has_header: bool) -> tuple[list[str], list[NDArray[Any]]]:
    """A column is (rows, 1) or, for a feature of LibSVM text, pairs of a row and its value."""
    with open(path, "rb") as file:
        if file.read(21) == b"______LightGBM_Binary":
            raise LightGBMError(f"{path} holds LightGBM's own bins; pass the data that made it")
    with core_errors():
        names, columns = _core.read_numbers(os.fsencode(path), has_header)
    return plain_names(names), columns


def _read_side_file(path: Path, kind: type) -> NDArray[Any]:
    try:
        return np.loadtxt(path, kind, ndmin=1, encoding="utf-8-sig")
    except ValueError as error:
        raise LightGBMError(f"cannot read {path} as a value on each line: {error}") from None


def _as_sparse(columns: dict[int, NDArray[Any]], rows: int, width: int) -> Features:
    from scipy.sparse import csr_matrix

    places, values = np.concatenate(list(columns.values())).T
    features = np.repeat(list(columns), [len(pairs) for pairs in columns.values()])
    shape = rows, max(width, max(columns) + 1)
    return Features([csr_matrix((values, (places.astype(np.int64), features)), shape)])


def read_rows(path: str, config: Config, width: int | None = None) -> tuple[Features, Fields]:
    """Read a file as LightGBM does. With exactly `width` columns, it has no labels."""
    if zipfile.is_zipfile(path):
        return _read_archive(path)
    names, columns = _read_columns(path, config["header"])
    fields: Fields = {
        name: _read_side_file(side, str if name == "position" else float)
        for name, ending in _SIDE_FILES.items()
        if (side := Path(f"{path}.{ending}")).exists()
    }
    if "position" in fields:  # which may be any words
        fields["position"] = np.unique(fields["position"], return_inverse=True)[1]
    if columns[-1].shape[1] == 2:
        named = dict(zip(names, columns, strict=True))
        fields["label"] = named.pop("label")[:, 0]
        if "qid" in named:
            fields["group"] = _sizes_of(named.pop("qid")[:, 0])
        # The text does not say how many columns of zeros follow its last.
        by_place = {int(name): pairs for name, pairs in named.items()}
        return _as_sparse(by_place, len(fields["label"]), width or 0), fields
    columns = [column[:, 0] for column in columns]

    def place_of(parameter: str) -> int:
        return places_of([config[parameter] or 0], names, parameter)[0]

    if len(columns) != width:
        label = place_of("label_column")
        fields["label"] = columns.pop(label)
        del names[label]
    # These columns keep their places, and hold nothing.
    unused = places_of(config["ignore_column"], names, "ignore_column")
    for field, parameter in (("weight", "weight_column"), ("group", "group_column")):
        if config[parameter]:
            unused.append(place_of(parameter))
            values = columns[unused[-1]]
            fields[field] = _sizes_of(values) if field == "group" else values
    for place in unused:
        columns[place] = np.zeros_like(columns[place])
    blocks = [column[:, None] for column in columns]
    return Features(blocks, names if config["header"] else None), fields


def _sizes_of(queries: NDArray[Any]) -> NDArray[Any]:
    return np.diff([0, *np.flatnonzero(np.diff(queries)) + 1, len(queries)])


def write_archive(path: str, features: Features, fields: Fields, facts: Fields) -> None:
    """Write a NumPy archive of the rows. `fields` are arrays, and `facts` go into JSON."""
    matrix = features.matrix()
    arrays = {name: values for name, values in fields.items() if values is not None}
    if features.is_sparse:
        arrays |= {f"rows.{part}": getattr(matrix, part) for part in _SPARSE_PARTS}
    else:
        arrays["rows"] = matrix
    lists = None if features.categories is None else list(features.categories.items())
    described = {"version": 1, "shape": matrix.shape, "categories": lists, "facts": facts}
    with open(path, "wb") as file:
        np.savez(file, gradfold=json.dumps(described, default=as_json_label), **arrays)


def _read_archive(path: str) -> tuple[Features, Fields]:
    try:
        with np.load(path) as archive:
            arrays = dict(archive)
        described = json.loads(str(arrays.pop("gradfold")))
    except (KeyError, ValueError, zipfile.BadZipFile):
        raise LightGBMError(f"{path} is not a whole file from Dataset.save_binary") from None
    if "rows" in arrays:
        matrix, lists = arrays.pop("rows"), described["categories"]
        if lists is None:
            return Features([matrix]), arrays | described["facts"]
        features = Features(np.hsplit(matrix, matrix.shape[1]), None, dict(lists))
        return features, arrays | described["facts"]
    from scipy.sparse import csr_matrix

    parts = tuple(arrays.pop(f"rows.{part}") for part in _SPARSE_PARTS)
    return Features([csr_matrix(parts, described["shape"])]), arrays | described["facts"]

"""LightGBM's Dataset, over a `gradfold` table and its bins."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradfold import _core
from gradfold._callbacks import Reporter
from gradfold._lightgbm_parameters import BY_ANY_NAME
from gradfold._parameters import as_texts
from gradfold._tables import is_pandas_frame
from gradfold.lightgbm._config import BINNING, Config, overridden
from gradfold.lightgbm._features import (
    Features,
    as_features,
    as_json_label,
    as_numbers,
    is_frame,
    plain_names,
)
from gradfold.lightgbm._files import places_of, read_rows, write_archive
from gradfold.lightgbm._log import LightGBMError, core_errors

_FIELDS = ("label", "weight", "init_score", "group", "position")
_OF_THE_DATA = (
    *BINNING,
    "categorical_feature",
    "header",
    "use_missing",
    "linear_tree",
    "forcedbins_filename",
    "parser_config_file",
)


def training_table(features: Features, categorical: list[int], config: Config) -> _core.Table:
    """View rows for the core to bin, with positions for the columns' names."""
    if not config["use_missing"]:
        features = features.with_zero_for_nan(set(categorical))
    return features.table([str(place) for place in range(features.width)], set(categorical))


class Source:
    """Features with their bins, which a Dataset and its subsets share."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self._fingerprint = features.fingerprint()
        self._kept: tuple[Any, _core.Table, _core.Dataset] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self.features,)

    def unchanged(self) -> Features:
        if self.features.fingerprint() != self._fingerprint:
            raise LightGBMError(
                "the array that this Dataset views has changed since its first use; make a new "
                "Dataset, or call construct() first, which copies the array"
            )
        return self.features

    def binned(self, categorical: list[int], config: Config) -> tuple[_core.Table, _core.Dataset]:
        """Return the table and its bins."""
        features = self.unchanged()
        options = config.bin_options() | {"categorical": categorical or None, "target": "label"}
        key = options, config["use_missing"]
        if self._kept is None or self._kept[0] != key:
            self._kept = None  # so that the old bins are freed first
            table = training_table(features, categorical, config)
            labelled = _core.copy_table(table)
            labelled.add_numbers(["label"], np.broadcast_to(0.0, features.rows))
            with core_errors():
                bins = _core.bin_table(
                    labelled, as_texts(options), config.threads, Reporter([], {}, 0)
                )
            self._kept = key, table, bins
        return self._kept[1:]


class Dataset:
    """Rows to train on or to score.

    It reads its data when it is first used, and bins it once for any number of boosters and
    subsets. It then views an array of floats without copying it, unless `construct` was called.

    Args:
        data: The features, as (rows, features): an array, a SciPy sparse matrix, a pandas, Polars
            or PyArrow table, a `Sequence`, or the path of a text file or of one from `save_binary`.
        label: A target for each row. Classes are numbered from 0.
        reference: The training set, whose columns and categories this one follows.
        weight: A weight of 0 or more for each row.
        group: For ranking, the sizes of consecutive queries. They add up to the rows.
        init_score: Offsets that the raw scores start from, as (rows,) or (rows, classes).
        feature_name: A name for each feature. "auto" takes a table's own.
        categorical_feature: Names or positions. "auto" takes a table's unordered categories.
        params: Parameters for reading and binning, such as `max_bin`.
        free_raw_data: Whether `data` is let go once it is read, so that `get_data` cannot return
            it.
        position: For ranking, where each row was shown, as whole numbers.

    Raises:
        LightGBMError: At the first use, if there are no rows, or a field has the wrong length or a
            value that is not finite.
    """

    def __init__(
        self,
        data: Any,
        label: Any = None,
        reference: "Dataset | None" = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        params: Mapping[str, Any] | None = None,
        free_raw_data: bool = True,
        position: Any = None,
    ) -> None:
        self.data = data
        self.label = label
        self.reference = reference
        self.weight = weight
        self.group = group
        self.init_score = init_score
        self.feature_name = feature_name
        self.categorical_feature = categorical_feature
        self.params = dict(params or {})
        self.free_raw_data = free_raw_data
        self.position = position
        self.used_indices: list[int] | None = None
        self.pandas_categorical: list[list[Any]] | None = None
        self.version = 0  # counts the changes that a booster must follow
        self._source: Source | None = None
        self._rows: NDArray[np.uint32] | None = None  # of the source, ascending; None for all

    def construct(self) -> "Dataset":
        """Read the data and copy it, so that later changes to the caller's arrays do not matter."""
        self._read(copy=True)
        return self

    def _read_under(self, params: Mapping[str, Any]) -> None:
        """Read the rows, if that is still to do. A booster's parameters may say how."""
        if self._source is None:
            self.params = overridden(self.params, params)
        self._read()

    def _read(self, copy: bool = False) -> Source:
        if self._source is not None:
            return self._source
        known = self.reference._read(copy).features if self.reference is not None else None
        if self.used_indices is not None:
            source = self._read_subset()
        else:
            features = self._read_features(known)
            source = Source(features.copy() if copy else features)
        if source.features.rows == 0:
            raise LightGBMError("the data has no rows")
        self.pandas_categorical = source.features.pandas_categorical
        names = source.features.names or [f"Column_{n}" for n in range(source.features.width)]
        if self.reference is not None and known is not None and known.width == len(names):
            names = self.reference.feature_name
        self._source = source
        try:
            self.set_feature_name(names if _is_auto(self.feature_name) else self.feature_name)
            for name in _FIELDS:
                self.set_field(name, getattr(self, name))
        except Exception:
            self._source = None
            raise
        if self.free_raw_data:
            self.data = None
        return source

    def _read_features(self, known: Features | None) -> Features:
        if isinstance(self.data, str | os.PathLike):
            config = Config(
                overridden(self.reference.params if self.reference else {}, self.params)
            )
            features, fields = read_rows(os.fspath(self.data), config)
            if known is not None and features.is_sparse:
                features = features.with_width(known.width)
            self.params = overridden(fields.pop("params", {}), self.params)
            for name, value in fields.items():
                if getattr(self, name) is None or _is_auto(getattr(self, name)):
                    setattr(self, name, value)
        else:
            features = as_features(self.data)
        if self.reference is None:
            return features
        self.params = overridden(self.reference.get_params(), self.params)
        return features.like(self.reference.feature_name, self.reference.pandas_categorical)

    def _read_subset(self) -> Source:
        parent = self.reference
        assert parent is not None
        source, rows = parent._read(), np.array(self.used_indices, np.int64)
        if len(rows) == 0 or rows[0] < 0 or rows[-1] >= parent.num_data():
            raise LightGBMError(f"a subset needs rows from 0 to {parent.num_data() - 1}")
        for name in _FIELDS:
            if getattr(self, name) is not None or (values := getattr(parent, name)) is None:
                continue
            if name == "group":
                self.group = np.unique(parent._queries()[rows], return_counts=True)[1]
            else:
                setattr(self, name, values[rows])
        if not self.free_raw_data and parent.data is not None:
            self.data = _some_rows(parent.data, rows, source.features)
        in_source = rows.astype(np.uint32) if parent._rows is None else parent._rows[rows]
        if np.any(np.diff(in_source) == 0):
            return Source(source.unchanged().take(in_source))
        self._rows = in_source
        return source

    def _adopt(self, names: list[str], categories: list[list[Any]] | None) -> None:
        """Take the columns and codes of a model that training goes on from.

        Categories that the model does not know get the codes after its own.
        """
        features = self._read().unchanged().like(names, None)
        if categories is not None and features.categories is not None:
            pairs = zip(categories, features.categories.values(), strict=False)
            wider = [list({as_json_label(x): x for x in old + new}.values()) for old, new in pairs]
            features = features.like(names, wider + categories[len(wider) :])
        if features.names != self._read().features.names:
            if not _is_auto(self.categorical_feature):
                chosen = self._categorical(Config({}))
                self.categorical_feature = [self.feature_name[place] for place in chosen]
            self.feature_name = features.names
        elif features.pandas_categorical == self._read().features.pandas_categorical:
            self.pandas_categorical = self.pandas_categorical or categories
            return
        self._source, self.pandas_categorical = Source(features), features.pandas_categorical
        self.version += 1

    def _features(self) -> Features:
        features = self._read().unchanged()
        return features if self._rows is None else features.take(self._rows)

    def _queries(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.group)), self.group)

    def _categorical(self, config: Config) -> list[int]:
        """List the categorical features. `config` may name them, if this Dataset does not."""
        features, chosen = self._read().features, self.categorical_feature
        if _is_auto(chosen) or chosen is None:
            if config["categorical_feature"] not in ([], ["auto"]):
                return places_of(config["categorical_feature"], self.feature_name, "cat_feature")
            if self.reference is not None:
                return self.reference._categorical(Config(self.reference.params))
            return list(features.unordered if chosen else ())
        places = set()
        for item in [chosen] if isinstance(chosen, str) else chosen:
            if isinstance(item, str) and (name := plain_names([item])[0]) in self.feature_name:
                places.add(self.feature_name.index(name))
            elif isinstance(item, int | np.integer) and 0 <= item < features.width:
                places.add(int(item))
            else:
                raise TypeError(f"categorical_feature holds {item!r}, which is not a feature")
        return sorted(places)

    def _require_read(self, what: str) -> Source:
        if self._source is None:
            raise LightGBMError(f"Cannot get {what} before construct Dataset; call construct()")
        return self._source

    def get_params(self) -> dict[str, Any]:
        """Return those of `params` that say how the data is read and binned."""
        known = {key: BY_ANY_NAME[key].name for key in self.params if key in BY_ANY_NAME}
        return {key: self.params[key] for key, name in known.items() if name in _OF_THE_DATA}

    def create_valid(
        self,
        data: Any,
        label: Any = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        params: Mapping[str, Any] | None = None,
        position: Any = None,
    ) -> "Dataset":
        """Make a Dataset with this one as its reference. The arguments are the constructor's."""
        more = {"params": params, "free_raw_data": self.free_raw_data, "position": position}
        return Dataset(data, label, self, weight, group, init_score, **more)

    def subset(
        self, used_indices: Iterable[int], params: Mapping[str, Any] | None = None
    ) -> "Dataset":
        """Make a Dataset of some rows, in ascending order, that shares this one's bins.

        Args:
            used_indices: The rows, counted from 0. One out of range is an error at the first use.
            params: Parameters in place of this Dataset's.
        """
        part = self.create_valid(None, params=self.params if params is None else params)
        part.used_indices = np.sort(np.fromiter(used_indices, np.int64)).tolist()
        return part

    def save_binary(self, filename: str | os.PathLike[str]) -> "Dataset":
        """Write a file that `Dataset(filename)` reads. LightGBM itself cannot read it."""
        features = self._features()
        facts = {
            "feature_name": self.feature_name,
            "categorical_feature": self._categorical(Config(self.params)),
            "params": {k: v for k, v in Config(self.params).given.items() if k in BINNING},
        }
        fields = {name: getattr(self, name) for name in _FIELDS}
        write_archive(os.fspath(filename), features, fields, facts)
        return self

    def set_field(self, field_name: str, data: Any) -> "Dataset":
        """Replace a field.

        Args:
            field_name: "label", "weight", "init_score", "group" or "position".
            data: Its values, as the constructor takes them, or None.

        Raises:
            LightGBMError: The name is unknown, or the values do not fit the rows.
        """
        if field_name not in _FIELDS:
            raise LightGBMError(f"unknown field {field_name!r}; use {', '.join(_FIELDS)}")
        if data is not None and self._source is not None:
            data = _as_field(field_name, data, self.num_data())
        setattr(self, field_name, data)
        self.version += 1
        return self

    def get_field(self, field_name: str) -> NDArray[Any] | None:
        """Return a field. Labels and weights come as float32, though training keeps every digit.

        "group" gives the queries' bounds, where `get_group` gives their sizes.
        """
        self._require_read(field_name)
        if field_name not in _FIELDS:
            raise LightGBMError(f"unknown field {field_name!r}; use {', '.join(_FIELDS)}")
        values: NDArray[Any] | None = getattr(self, field_name)
        if field_name == "group" and values is not None:
            return np.cumsum([0, *values], dtype=np.int32)
        if field_name in ("label", "weight") and values is not None:
            return values.astype(np.float32)
        return values

    def set_label(self, label: Any) -> "Dataset":
        """Set the rows' targets."""
        return self.set_field("label", label)

    def set_weight(self, weight: Any) -> "Dataset":
        """Set the rows' weights."""
        return self.set_field("weight", weight)

    def set_init_score(self, init_score: Any) -> "Dataset":
        """Set the offsets that the rows' raw scores start from."""
        return self.set_field("init_score", init_score)

    def set_group(self, group: Any) -> "Dataset":
        """Set the sizes of consecutive queries."""
        return self.set_field("group", group)

    def set_position(self, position: Any) -> "Dataset":
        """Set where each row of a ranker was shown."""
        return self.set_field("position", position)

    def _field(self, name: str) -> Any:
        if self.used_indices is not None:
            self._read()
        is_as_given = name == "group" or self._source is None
        return getattr(self, name) if is_as_given else self.get_field(name)

    def get_label(self) -> Any:
        """Return the rows' targets."""
        return self._field("label")

    def get_weight(self) -> Any:
        """Return the rows' weights, or None."""
        return self._field("weight")

    def get_init_score(self) -> Any:
        """Return the rows' offsets, or None."""
        return self._field("init_score")

    def get_group(self) -> Any:
        """Return the queries' sizes, or None."""
        return self._field("group")

    def get_position(self) -> Any:
        """Return where each row was shown, or None."""
        return self._field("position")

    def get_data(self) -> Any:
        """Return the data as it was given, which needs `free_raw_data=False`."""
        self._require_read("data")
        if self.data is None:
            raise LightGBMError(
                "Cannot call `get_data` after freed raw data; set free_raw_data=False"
            )
        return self.data

    def set_categorical_feature(self, categorical_feature: Any) -> "Dataset":
        """Name the categorical features, by name or by position."""
        if not _is_auto(categorical_feature):
            self.categorical_feature = categorical_feature
            self.version += 1
        return self

    def set_reference(self, reference: "Dataset") -> "Dataset":
        """Read this Dataset's columns and categories as `reference` has them."""
        if self.used_indices is None and self not in reference.get_ref_chain():
            self.reference = reference
        return self

    def set_feature_name(self, feature_name: Any) -> "Dataset":
        """Name the features, in order."""
        if _is_auto(feature_name) or feature_name is None:
            return self
        names = plain_names(feature_name)
        if self._source is not None and len(names) != self.num_feature():
            raise ValueError(
                f"feature_name has {len(names)} names for {self.num_feature()} features"
            )
        if self._source is not None and self._source.features.has_other_order(names):
            raise ValueError(
                "feature_name gives the frame's columns each other's names; leave it out, or put "
                "the columns in its order"
            )
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise LightGBMError(f"Feature ({twice}) appears more than one time; rename one")
        self.feature_name = names
        return self

    def get_feature_name(self) -> list[str]:
        """Return the features' names."""
        self._require_read("feature_name")
        return list(self.feature_name)

    def num_data(self) -> int:
        """Count the rows."""
        source = self._require_read("num_data")
        return source.features.rows if self._rows is None else len(self._rows)

    def num_feature(self) -> int:
        """Count the features."""
        return self._require_read("num_feature").features.width

    def feature_num_bin(self, feature: int | str) -> int:
        """Count the bins of a feature, by name or position, without that for missing values."""
        source, config = self._require_read("feature_num_bin"), Config(self.params)
        place = self.feature_name.index(feature) if isinstance(feature, str) else feature
        if not 0 <= place < self.num_feature():
            raise LightGBMError(f"there is no feature {place}; there are {self.num_feature()}")
        return _core.bin_counts(source.binned(self._categorical(config), config)[1])[place] - 1

    def get_ref_chain(self, ref_limit: int = 100) -> set["Dataset"]:
        """Return this Dataset, its reference, that one's, and so on, up to `ref_limit` of them."""
        chain: set[Dataset] = set()
        link: Dataset | None = self
        while link is not None and link not in chain and len(chain) < ref_limit:
            chain.add(link)
            link = link.reference
        return chain

    def add_features_from(self, other: "Dataset") -> "Dataset":
        """Refuse: the columns are better joined before the Dataset is made."""
        raise LightGBMError(
            "Gradfold does not have add_features_from; join the columns with numpy.hstack or "
            "pandas.concat, and make one Dataset"
        )


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _some_rows(data: Any, rows: NDArray[Any], features: Features) -> Any:
    if is_pandas_frame(data):
        return data.iloc[rows]
    if is_frame(data):
        return data.take(rows) if hasattr(data, "take") else data[rows]
    return features.take(rows).matrix()


def _as_field(name: str, data: Any, rows: int) -> NDArray[Any] | None:
    """Return a copy of the field. Offsets for several scores are (rows, scores)."""
    if is_frame(data):
        data = as_features(data).matrix()
    values = np.array(as_numbers(data, name), np.float64)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if name == "init_score" and values.ndim == 1 and len(values) > rows and len(values) % rows == 0:
        values = values.reshape(-1, rows).T  # one score after another
    if values.ndim != 1 and (name != "init_score" or values.ndim != 2):
        raise ValueError(f"{name} must have 1 dimension; got the shape {values.shape}")
    if not np.isfinite(values).all():
        row = np.argwhere(~np.isfinite(values))[0][0]
        raise LightGBMError(f"{name} is {values[row]} at row {row}; it must be finite")
    if name in ("group", "position") and np.any(values % 1 != 0):
        raise LightGBMError(f"{name} must hold whole numbers")
    if name == "group" and (values.sum() != rows or np.any(values < 0)):
        raise LightGBMError(
            f"Sum of query counts ({values.sum():.0f}) differs from the {rows} rows; group holds "
            "the sizes of consecutive queries"
        )
    if name != "group" and len(values) != rows:
        raise LightGBMError(f"Length of {name} ({len(values)}) differs from the {rows} rows")
    if name == "weight" and np.any(values < 0):
        raise LightGBMError(f"weight is negative at row {np.argmax(values < 0)}")
    if name == "weight" and np.all(values == 1):
        return None
    if name == "position":  # which are numbered in the order that they first occur
        _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
        return np.asarray(np.argsort(np.argsort(firsts))[codes], np.int32)
    return values.astype(np.int32) if name == "group" else values

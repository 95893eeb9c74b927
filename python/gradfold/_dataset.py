"""Training data that is binned once."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from gradfold import _core
from gradfold._callbacks import Reporter
from gradfold._labelled import LabelledTable, Labels, either_group, is_automatic, with_plain_classes
from gradfold._parameters import as_texts, thread_count
from gradfold._tables import as_table, has_names


class Dataset:
    """Features and targets that are binned once, for many fits of trees.

    Pass it to `fit` or `cross_validate` in place of `X` and `y`. The model is the same, byte for
    byte. A fit bins again only if it needs other bins: with other options of bins, with
    `class_weight`, or from an `init_model` that reads the columns otherwise.

    Args:
        X: The features. This and the next eight are as for `BoostedRegressor.fit`.
        y: The targets, or the name of their column.
        sample_weight: The rows' weights.
        init_score: Offsets for the raw scores.
        group: The sizes of consecutive queries, or the name of their column.
        groups: Or a label for each row.
        time: What orders the rows in time.
        position: Where each row of a ranker was shown, or the name of that column.
        categorical_feature: Columns of numbers to treat as categories.
        max_bin: The most bins for a feature, which fits then take unless they set their own.
        n_jobs: The threads that bin.
        copy: Whether to keep a copy of the data. Without one, the data must never change.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        init_score: Any = None,
        group: Any = None,
        groups: Any = None,
        time: Any = None,
        position: Any = None,
        categorical_feature: Sequence[str | int] | str = "auto",
        max_bin: int | None = None,
        n_jobs: int | None = None,
        copy: bool = True,
    ) -> None:
        labels = Labels(y, sample_weight, either_group(group, groups), init_score, position, time)
        is_arrow = hasattr(X, "__arrow_c_stream__") and not hasattr(X, "iloc")  # never changes
        if copy:
            X, labels = X if is_arrow else deepcopy(X), deepcopy(labels)
        self._max_bin, self._threads = max_bin, thread_count(n_jobs)
        compact: list[int] | None = [] if is_automatic(categorical_feature) else None
        self._data = self._bin(X, labels, categorical_feature, compact)
        # Some fits need the empty columns that a very wide sparse table has lost.
        self._wide = X if self._data.table.sparse_width else None

    def _bin(self, X: Any, labels: Labels, categorical: Any, compact: Any) -> LabelledTable:
        table = as_table(with_plain_classes(X, labels.y), self._threads, compact=compact)
        data = LabelledTable(table, has_names(X), labels, categorical)
        options = as_texts(data.options | {"max_bin": self._max_bin})
        data.binned = _core.bin_table(table, options, self._threads, Reporter([], {}, 0))
        return data

    def __len__(self) -> int:
        """Count the rows that have a weight above 0."""
        assert self._data.binned is not None
        return self._data.binned.rows

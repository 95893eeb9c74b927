"""Tables in files: Parquet and Feather through PyArrow, and workbooks."""

import os
import warnings
from typing import Any

from gradfold import _core
from gradfold._workbooks import read_sheet

_FEWEST_STREAMED_VALUES = 2**25


def read_file(path: str | os.PathLike[str], threads: int, memory: int | str | None) -> _core.Table:
    """Read a Parquet file, a Feather file or a workbook's sheet."""
    try:
        found = _core.read_workbook(os.fsencode(path), read_sheet, threads)
    except ValueError as error:
        if " --" not in str(error):
            raise
        raise ValueError(
            f"{error}. The flags are the command's; in Python, pass a frame from pandas.read_excel"
        ) from None
    if found is None:
        table = _core.Table()
        add_arrow(table, open_arrow_file(path, may_stream=True), threads, memory)
        return table
    for note in found[1]:
        warnings.warn(os.fsdecode(note), stacklevel=2)
    return found[0]


def add_arrow(table: _core.Table, data: Any, threads: int, memory: int | str | None = None) -> None:
    """Add a table's columns as views, or copy those of a stream, which has no length."""
    if hasattr(data, "__len__"):
        table.add_stream(data.__arrow_c_stream__(), threads)
    else:
        table.consume_stream(data.__arrow_c_stream__(), str(memory or ""), threads)
    for name in _index_columns(getattr(data, "schema", None)):
        if name in table.names:
            table.mark_row_index(name)


def _index_columns(schema: Any) -> list[str]:
    """Return the columns that pandas says were its frame's index."""
    metadata = getattr(schema, "pandas_metadata", None) or {}
    return [name for name in metadata.get("index_columns", []) if isinstance(name, str)]


def open_arrow_file(path: str | bytes | os.PathLike[str], may_stream: bool = False) -> Any:
    """Return the file as a PyArrow table or, if it may and it is large Parquet, as a stream."""
    name = os.fsdecode(path)
    with open(name, "rb") as file:
        start = file.read(2**16)
        if not start.startswith((b"PAR1", b"ARROW1")):
            kind = _core.name_format(start)
            raise ValueError(
                f"{name} is {kind + ', ' if kind else ''}not a Parquet, Feather or .xlsx "
                "file; read other files into a frame first"
            )
    try:
        import pyarrow
        import pyarrow.ipc
        import pyarrow.parquet
    except ImportError as error:
        raise ImportError(f"reading {name} needs PyArrow: pip install pyarrow") from error
    try:
        # Opened as a local file, so that no name is taken for a URL.
        with pyarrow.OSFile(name) as source:
            if start.startswith(b"PAR1"):
                parquet = pyarrow.parquet.ParquetFile(source)
                values = parquet.metadata.num_rows * parquet.metadata.num_columns
                if may_stream and values >= _FEWEST_STREAMED_VALUES:
                    return _stream_parquet(
                        pyarrow.parquet.ParquetFile(pyarrow.OSFile(name), pre_buffer=False)
                    )
                table = parquet.read()
            else:
                table = pyarrow.ipc.open_file(source).read_all()
        table.validate(full=True)
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"cannot read {name}: {error}") from error
    return table.select(_data_columns(table.schema))


def _data_columns(schema: Any) -> list[int]:
    # pandas stores a frame's unnamed index as a column, which is not data.
    return [k for k, name in enumerate(schema.names) if not name.startswith("__index_level_")]


def _stream_parquet(parquet: Any) -> Any:
    import pyarrow

    columns = _data_columns(parquet.schema_arrow)
    stored = parquet.schema_arrow
    schema = pyarrow.schema([stored.field(k) for k in columns], stored.metadata)
    return pyarrow.RecordBatchReader.from_batches(
        schema, (batch.select(columns) for batch in parquet.iter_batches())
    )


def read_arrow_files(paths: list[bytes]) -> tuple[_core.Table, list[int]]:
    """Return the files as one table for the command, and how many rows each has."""
    table = _core.Table()
    if len(paths) == 1:
        add_arrow(table, open_arrow_file(paths[0], may_stream=True), 0)
        return table, [table.rows]
    parts = [open_arrow_file(path) for path in paths]
    import pyarrow

    for path, part in zip(paths, parts, strict=True):
        if differing := set(part.column_names) ^ set(parts[0].column_names):
            raise ValueError(
                f"only one of {os.fsdecode(paths[0])} and {os.fsdecode(path)} has the column "
                f"{min(differing)!r}; files of one table need the same columns"
            )
    add_arrow(table, pyarrow.concat_tables(parts, promote_options="permissive"), 0)
    return table, [part.num_rows for part in parts]

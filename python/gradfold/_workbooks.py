"""Excel workbooks, through openpyxl. A sheet becomes text, which the reader of CSV then reads."""

import datetime
import decimal
import itertools
import os
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

_ROWS_TO_CHOOSE_BY = 100
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell\s+ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_RECALCULATES = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


class _WorkbookError(ValueError):
    """An error that names the workbook already."""


@dataclass
class _Sheet:
    """Rows and columns count from 1, as they do in a spreadsheet."""

    path: str  # such as "book.xlsx:Sales"
    rows: dict[int, dict[int, str]] = field(default_factory=dict)  # only the cells that are filled
    formulas: list[tuple[int, int]] = field(default_factory=list)
    errors: list[tuple[int, int]] = field(default_factory=list)  # such as #DIV/0!
    notes: list[str] = field(default_factory=list)

    def where(self, row: int, column: int) -> str:
        from openpyxl.utils import get_column_letter

        return f"{self.path}, cell {get_column_letter(column)}{row}"

    def put(self, row: int, column: int, cell: Any, wants_percentages: bool) -> None:
        value = cell.value
        if cell.data_type == "e":
            self.errors.append((row, column))
            text = '"#N/A"'
        elif wants_percentages and type(value) in (int, float) and "%" in cell.number_format:
            text = f"{decimal.Decimal(repr(value)).scaleb(2):f}%"
        else:
            text = _as_field(value)
        if text:
            self.rows.setdefault(row, {})[column] = text


def read_sheet(
    file: bytes, name: bytes | None, columns: list[bytes], wants_percentages: bool
) -> tuple[str, bytes, list[str], list[bytes]]:
    """Return a sheet's name, text, letters and notes, as src/io/sheet.h describes them."""
    path = os.fsdecode(file)
    try:
        import openpyxl
    except ImportError as error:
        raise ImportError(f"reading {path} needs openpyxl: pip install openpyxl") from error
    wanted = None if name is None else os.fsdecode(name)
    with open(path, "rb") as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of the styles that it would drop
        try:
            with closing(_open(stream, with_results=False)) as book:
                source = _choose_sheet(book, path, wanted, [os.fsdecode(c) for c in columns])
                sheet = _Sheet(f"{path}:{source.title}")
                if wanted is None and len(book.worksheets) > 1:
                    sheet.notes.append(
                        f"read the sheet {source.title!r} of {path} ({path}:NAME overrides)"
                    )
                for row, column, cell in _cells(source):
                    if cell.data_type == "f":
                        sheet.formulas.append((row, column))
                    elif cell.value is not None:
                        sheet.put(row, column, cell, wants_percentages)
                if sheet.formulas:
                    _put_results(sheet, stream, source.title, wants_percentages)
                _fill_merged_cells(sheet, source)
        except (_WorkbookError, MemoryError):
            raise
        except Exception as error:  # a damaged workbook may raise nearly anything
            raise ValueError(
                f"cannot read {path} as an Excel workbook ({type(error).__name__}: "
                f"{str(error).partition(chr(10))[0]}); save it again as .xlsx, or as CSV"
            ) from error
    if not sheet.rows:
        raise ValueError(f"{sheet.path} is empty")
    if sheet.errors:
        sheet.notes.append(
            f"{sheet.where(*min(sheet.errors))}: errors such as #DIV/0! are read as missing, "
            f"and the sheet has {len(sheet.errors)}"
        )
    _leave_out_footnotes(sheet)
    used = sorted(set().union(*sheet.rows.values()))
    letters = [openpyxl.utils.get_column_letter(column) for column in used]
    text = "".join(_records(sheet, used)).encode(errors="replace")
    return source.title, text, letters, [os.fsencode(note) for note in sheet.notes]


def _open(stream: Any, with_results: bool) -> Any:
    """Open a workbook whose cells hold either their formulas or the results that were saved."""
    import openpyxl

    return openpyxl.load_workbook(stream, read_only=True, data_only=with_results, keep_links=False)


def _cells(source: Any) -> Iterator[tuple[int, int, Any]]:
    source.reset_dimensions()  # some programs state a size that is too small
    for row, cells in enumerate(source.iter_rows(), 1):
        for column, cell in enumerate(cells, 1):
            yield row, column, cell


def _choose_sheet(book: Any, path: str, name: str | None, columns: list[str]) -> Any:
    """Return the named sheet, or else the only one that can be meant."""
    if name is not None:
        for source in book.worksheets:
            if source.title.casefold() == name.casefold():
                return source
        raise _WorkbookError(f"{path} has no sheet {name!r}; it has {_titles(book.worksheets)}")
    wanted = {_likeness(column) for column in columns}
    ranks = {source: _rank(source, wanted) for source in book.worksheets}
    if not ranks:
        raise _WorkbookError(f"{path} has no sheet that can be read; save it as .xlsx or as CSV")
    best = [source for source, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1 and ranks[best[0]][0]:
        raise _WorkbookError(
            f"{path} has several sheets that may hold the table: {_titles(best)}; name one, as in "
            f"{f'{path}:{best[0].title}'!r}"
        )
    return best[0]


def _titles(sources: list[Any]) -> str:
    return ", ".join(repr(source.title) for source in sources)


def _likeness(name: object) -> str:
    return str(name).strip().casefold().replace(" ", "_")


def _rank(source: Any, wanted: set[str]) -> tuple[bool, ...]:
    """Tell whether a sheet is filled, is shown, has two columns, and has the wanted names."""
    source.reset_dimensions()
    filled = ([v for v in row if v is not None] for row in source.iter_rows(values_only=True))
    rows = list(itertools.islice(filter(None, filled), _ROWS_TO_CHOOSE_BY))
    is_wide = sum(len(row) > 1 for row in rows) > 1
    has_names = any(wanted <= set(map(_likeness, row)) for row in rows)
    return bool(rows), source.sheet_state == "visible", is_wide, has_names


def _as_field(value: Any) -> str:
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if type(value) in (int, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    text = str(value).upper() if isinstance(value, bool) else str(value)
    if "_x" in text:  # how a workbook stores control characters
        text = re.sub("_x00([01][0-9A-Fa-f])_", lambda found: chr(int(found[1], 16)), text)
    text = text.strip(" \t").replace('"', '""')
    return text and f'"{text}"'


def _put_results(sheet: _Sheet, stream: Any, title: str, wants_percentages: bool) -> None:
    """Give the formulas the results that were saved with them."""
    formulas = set(sheet.formulas)
    unknown = []
    all_are_zero = True
    with closing(_open(stream, with_results=True)) as book:
        for row, column, cell in _cells(book[title]):
            if (row, column) not in formulas:
                continue
            all_are_zero = all_are_zero and cell.value == 0
            if cell.value is not None:
                sheet.put(row, column, cell, wants_percentages)
            elif cell.data_type == "n":  # and not text that is empty
                unknown.append((row, column))
    # Some programs save 0 for every result, and ask whoever opens the file to work them out.
    if all_are_zero and _RECALCULATES.search(zipfile.ZipFile(stream).read("xl/workbook.xml")):
        unknown = sheet.formulas
    if unknown:
        raise _WorkbookError(
            f"{sheet.where(*unknown[0])}: the formula was saved without its result; open the "
            "workbook in a spreadsheet program and save it again"
        )


def _fill_merged_cells(sheet: _Sheet, source: Any) -> None:
    """Repeat the value of a cell that spans several rows, which only the first of them stores."""
    from openpyxl.utils import column_index_from_string

    with source._get_source() as xml:  # openpyxl lists merged cells only if it holds every cell
        merged = _MERGED.findall(xml.read())
    end = max(sheet.rows, default=0)
    for letter, first, last in merged:
        column = column_index_from_string(letter.decode())
        if text := sheet.rows.get(int(first), {}).get(column):
            for row in range(int(first), min(int(last), end) + 1):
                if row in sheet.rows:
                    sheet.rows[row][column] = text


def _leave_out_footnotes(sheet: _Sheet) -> None:
    """Leave out lone texts that come last, under a blank row, in a table that is wider."""
    numbers = sorted(sheet.rows)
    start = len(numbers)
    while start > 0:
        first, *others = sheet.rows[numbers[start - 1]].values()
        if others or not re.match(r'"[^"]*[^\W\d]{2}', first):
            break
        start -= 1
    gaps = [k for k in range(start, len(numbers)) if k > 0 and numbers[k] > numbers[k - 1] + 1]
    if start == 0 or not gaps:
        return
    row = numbers[gaps[0]]
    sheet.notes.append(
        f"{sheet.where(row, min(sheet.rows[row]))}: left out the remarks under the table"
    )
    for row in numbers[gaps[0] :]:
        del sheet.rows[row]


def _records(sheet: _Sheet, columns: list[int]) -> Iterator[str]:
    first = min(sheet.rows)
    yield "\n" * (first - 1)
    for row in range(first, max(sheet.rows) + 1):
        cells = sheet.rows.get(row, {})
        yield ";".join([cells.get(column, "") for column in columns]) + "\n"

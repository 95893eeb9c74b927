"""The tables that run.py printed for each part, read back."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

Row = list[str]
LEAD = "Times as fast"


def number(cell: str) -> float:
    """Return the figure that a cell starts with, such as 2.5 of "2.5 (index_add)"."""
    return float(cell.split()[0].replace(",", "").rstrip("%"))


@dataclass(frozen=True)
class Table:
    header: Row
    rows: list[Row]

    def __str__(self) -> str:
        lines = [f"| {' | '.join(row)} |" for row in (self.header, *self.rows)]
        return "\n".join([lines[0], "|" + "---|" * len(self.header), *lines[1:]])

    def column(self, name: str) -> list[str]:
        return [row[self.header.index(name)] for row in self.rows]

    def numbers(self, name: str) -> list[float]:
        return [number(cell) for cell in self.column(name)]

    def where(self, name: str, pattern: str) -> "Table":
        """Keep the rows whose cell in that column starts with the pattern. There must be some."""
        cells = zip(self.rows, self.column(name), strict=True)
        if not (rows := [row for row, cell in cells if re.match(pattern, cell)]):
            raise LookupError(f"no row has {pattern!r} under {name!r}")
        return replace(self, rows=rows)

    def cases(self) -> "Table":
        """Leave out the means and medians, whose names are bold."""
        return self.where(self.header[0], r"[^*]")

    def means(self) -> "Table":
        return self.where(self.header[0], r"\*")

    def names(self) -> list[str]:
        """Name each row by its first cell, and by its trees or segments where those vary."""
        shape = ["Width", "Rows"] if "Width" in self.header else ["Trees"]
        varied = [name for name in shape if name in self.header and len({*self.column(name)}) > 1]
        columns = map(self.column, [self.header[0], *varied])
        return [", ".join(cells) for cells in zip(*columns, strict=True)]

    def grouped(self, name_of: Callable[[Row], str]) -> dict[str, "Table"]:
        names = dict.fromkeys(map(name_of, self.rows))
        return {
            name: replace(self, rows=[row for row in self.rows if name_of(row) == name])
            for name in names
        }

    def transposed(self) -> "Table":
        header, *rows = map(list, zip(self.header, *self.rows, strict=True))
        return Table(header, rows)

    def without(self, *names: str) -> "Table":
        kept = [name for name in self.header if name not in names]
        return Table(kept, [list(row) for row in zip(*map(self.column, kept), strict=True)])


def without_chatter(text: str) -> str:
    """Keep a part's setting, titles and tables, and drop what the peers logged among them."""
    return "".join(re.findall(r"^(?:- |### |\||$).*\n", text, re.MULTILINE))


def tables_of(text: str) -> list[Table]:
    tables = []
    for block in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        header, _, *rows = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in block.splitlines()
        )
        tables.append(Table(header, rows))
    return tables


class Results:
    """Parts that were all measured in one setting: one machine, one commit and the same peers."""

    def __init__(self, files: dict[str, Path]) -> None:
        self.texts: dict[str, str] = {}
        settings: dict[str, list[str]] = {}
        for part, path in files.items():
            text = path.read_text()
            if skipped := re.search(r"skipped.*", text, re.IGNORECASE):
                raise ValueError(f"part {part} is not whole: {skipped[0]}")
            self.texts[part] = without_chatter(text)
            settings.setdefault(self.texts[part].partition("\n\n")[0], []).append(part)
        if len(settings) > 1:
            groups = (f"{', '.join(parts)}:\n{setting}" for setting, parts in settings.items())
            advice = "the parts come from different settings; run them all again, with make bench"
            raise ValueError("\n\n".join([advice, *groups]))
        [self.setting] = settings
        self._tables = {part: tables_of(text) for part, text in self.texts.items()}

    def table(self, part: str, place: int = 0) -> Table:
        return self._tables[part][place]

    def by_name(self) -> dict[str, Table]:
        """Return every table. A part's first has the part's name, and its next is "part.1"."""
        return {
            f"{part}.{place}" if place else part: table
            for part, tables in sorted(self._tables.items())
            for place, table in enumerate(tables)
        }

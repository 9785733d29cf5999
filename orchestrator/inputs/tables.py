"""Delimited tables as people save them: any usual separator, a title above, empty rows."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError, suggestion
from mocu.inputs.text import read_text

MAX_BYTES = 10**9
SEPARATORS = ",\t;|"
MISSING = ("", "na", "n/a", "nan", "#n/a")
HEADER_ROWS = 50
"""The header must be among the first so many rows."""

Row = tuple[int, list[str]]
"""A line number and its cells."""
Wanted = str | tuple[str, ...]
"""A column's name, or its synonyms."""

_REMARK = re.compile(r"```|#(?!N/A$|[A-Z/0]+[!?]$)")
"""A comment, but not a spreadsheet's error value."""
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def split_rows(path: Path, lines: Sequence[str], separator: str, start: int = 0) -> Iterator[Row]:
    """The rows that hold anything, with spaces and empty trailing cells removed."""
    reader = csv.reader(
        (f"{line}\n" for line in islice(lines, start, None)),
        delimiter=separator,
        skipinitialspace=True,
    )
    try:
        for row in reader:
            cells = [unicodedata.normalize("NFC", cell.strip()) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not (len(cells) == 1 and _REMARK.match(cells[0])):
                yield start + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}: line {start + reader.line_num}: {error}.") from None


def _synonyms(wanted: Wanted) -> tuple[str, ...]:
    return (wanted,) if isinstance(wanted, str) else wanted


class DataTable:
    """A table whose header is the first row that names all `wanted` columns.

    With none wanted, it is the first row that is about as wide as most. `hints` are texts that
    may be columns, and so help to find the header.
    """

    def __init__(
        self, path: Path, wanted: Sequence[Wanted] = (), hints: Sequence[str] = ()
    ) -> None:
        self.path, self._lines = path, read_text(path, MAX_BYTES).split("\n")
        candidates = []
        for separator in SEPARATORS:
            with suppress(InputError):  # under the wrong separator a line can be one huge cell
                rows = list(islice(split_rows(path, self._lines, separator), HEADER_ROWS))
                widths = Counter(len(cells) for _, cells in rows)
                usual = max(widths, key=lambda width: (widths[width], width), default=0)
                for line, cells in rows:
                    names = set(map(fold, cells))
                    found = sum(
                        not names.isdisjoint(map(fold, _synonyms(w))) for w in (*wanted, *hints)
                    )
                    wide = len(cells) >= max(2, usual - 1) and usual > 1
                    candidates.append(((found, wide, -line, len(cells)), line, cells, separator))
        if not candidates:
            raise InputError(f"{path}: the file is empty, or is not a table.")
        _, self._header_line, self.columns, self._separator = max(candidates, key=lambda c: c[0])
        for name in wanted:
            self.index(name)

    def has(self, wanted: Wanted) -> bool:
        return any(fold(name) in self._places for name in _synonyms(wanted))

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for k, column in enumerate(self.columns):
            places.setdefault(fold(column), []).append(k)
        return places

    def index(self, wanted: Wanted) -> int:
        where = f"{self.path}: line {self._header_line}"
        for name in _synonyms(wanted):
            places = self._places.get(fold(name), [])
            places = [k for k in places if self.columns[k] == name] or places
            if len(places) > 1:
                raise InputError(f"{where}: two columns are called {name!r}. Rename one.")
            if places:
                return places[0]
        name = _synonyms(wanted)[0]
        raise InputError(f"{where}: there is no column {name!r}. {suggestion(name, self.columns)}")

    @cached_property
    def rows(self) -> list[Row]:
        """Each as wide as the header."""
        rows, width = (
            list(split_rows(self.path, self._lines, self._separator, self._header_line)),
            len(self.columns),
        )
        if not rows:
            raise InputError(f"{self.path}: there are no rows below the header.")
        for line, cells in rows:
            if len(cells) > width:
                raise InputError(
                    f"{self.path}: line {line}: {len(cells)} cells under a header of {width}. "
                    f"Quote any value that holds {self._separator!r}."
                )
            cells += [""] * (width - len(cells))
        self._refuse_totals(*rows[-1], above=rows[-2][1] if len(rows) > 1 else [])
        return rows

    def _refuse_totals(self, line: int, cells: list[str], above: list[str]) -> None:
        label = next(filter(None, cells), "")
        if above and _TOTAL.fullmatch(label) and label not in above:
            raise InputError(f"{self.path}: line {line}: {label!r} is a summary row. Remove it.")

    def text(self, wanted: Wanted) -> list[str]:
        column = self.index(wanted)
        return [cells[column] for _, cells in self.rows]

    def row_place(self, row: int) -> str:
        """Where a row is, for an error message."""
        return f"{self.path}: line {self.rows[row][0]}"

    def place(self, row: int, wanted: Wanted) -> str:
        """Where a cell is, for an error message."""
        return f"{self.path}: line {self.rows[row][0]}, column {self.columns[self.index(wanted)]!r}"

    def numbers(self, wanted: Sequence[Wanted], missing: bool = False) -> Floats:
        """(rows, columns) of finite numbers. With `missing`, empty and NA cells are NaN."""
        columns = [self.index(name) for name in wanted]
        if (values := self._plain_numbers(columns)) is not None:
            return values
        cells = [[row[k].replace("−", "-") for k in columns] for _, row in self.rows]
        # Only a cell such as 0,5 shows that commas are decimal; 1,234 alone could be either.
        decimal_comma = any(
            _DECIMAL_COMMA.fullmatch(cell) and not _THOUSANDS.fullmatch(cell)
            for row in cells
            for cell in row
        )
        values = np.empty((len(cells), len(columns)))
        for i, row in enumerate(cells):
            for j, cell in enumerate(row):
                try:
                    values[i, j] = _number(cell, decimal_comma, missing)
                except InputError as error:
                    raise InputError(f"{self.place(i, wanted[j])}: {error}") from None
        return values

    def weights(self, wanted: Wanted) -> Floats:
        """A column that is nowhere negative, and not all zero."""
        values = self.numbers([wanted])[:, 0]
        if values.min() < 0:
            raise InputError(f"{self.place(int(values.argmin()), wanted)}: a weight is negative.")
        if not values.any():
            raise InputError(f"{self.place(0, wanted)}: every weight is zero.")
        return values

    def _plain_numbers(self, columns: list[int]) -> Floats | None:
        """The fast way, for a table with nothing to explain."""
        body = list(filter(None, self._lines[self._header_line :]))
        if {line.count(self._separator) for line in body} != {len(self.columns) - 1}:
            return None
        try:
            values = np.loadtxt(
                body,
                delimiter=self._separator,
                usecols=columns,
                ndmin=2,
                comments=None,
                quotechar='"',
            )
        except ValueError:
            return None
        last = next(filter(None, (cell.strip(' "') for cell in body[-1].split(self._separator))))
        return values if np.isfinite(values).all() and not _TOTAL.fullmatch(last) else None


def _number(cell: str, decimal_comma: bool, missing: bool) -> float:
    if missing and cell.casefold() in MISSING:
        return np.nan
    if _THOUSANDS.fullmatch(cell) and ("." if decimal_comma else ",") in cell:
        raise InputError(f"{cell!r} is ambiguous. Write numbers without thousands separators.")
    try:
        value = float(cell.replace(",", ".") if decimal_comma else cell)
    except ValueError:
        value = np.nan
    if not np.isfinite(value):
        found = repr(cell) if cell else "an empty cell"
        raise InputError(f"expected a finite number, such as -1234.5, but found {found}.")
    return value

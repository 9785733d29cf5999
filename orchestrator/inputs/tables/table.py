"""A table's columns by name, as text or as numbers, wherever it came from."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError, located, suggestion
from mocu.inputs.schema import TableFile, table_source
from mocu.inputs.tables.cells import MISSING, Blocks, Row, Stored, TablePart, Wanted, fold, synonyms
from mocu.inputs.tables.formats import open_part
from mocu.inputs.tables.header import Request
from mocu.inputs.tables.notation import Notation
from mocu.inputs.tables.numbers import is_number, mostly_numbers
from mocu.inputs.tables.row_numbers import counts_rows, is_bookkeeping
from mocu.inputs.tables.sheet import Sheet


class DataTable:
    """A table from a file or from Python, without its titles, comments and summary rows.

    `given` is anything that a `TableSource` key takes, before or after validation: a path, several
    paths or a pattern, `{file, sheet, decimal, header}`, an array, a dictionary of columns, a list
    of rows or a data frame. Any other type is an `InputError`.

    The header is the first row that names all `wanted` columns; with none wanted, the first that
    is about as wide as most. `hints` are texts that may be columns, and so help to find it; a row
    that is labelled with one is never taken for a summary. A table without a header has columns
    called `0`, `1`, …, or else `names`. Row names (R's, or a frame's index) are a first column,
    called `""` unless the index has a name. Rows are numbered from 0, and `len` counts them.
    """

    def __init__(
        self,
        given: object,
        wanted: Sequence[Wanted] = (),
        hints: Sequence[str] = (),
        names: Sequence[str] | None = None,
    ) -> None:
        source = given if isinstance(given, Path) else table_source(given)
        request = Request(wanted, hints, named=names is not None)
        if isinstance(source, TableFile):
            request = request._replace(
                header=source.header, decimal=source.decimal, sheet=source.sheet
            )
            self._parts = [open_part(path, request) for path in source.paths]
        else:
            self._parts = [open_part(source, request)]
        first = self._parts[0]
        self.where = first.where
        """The file and any sheet, or "the table", to start an error message with."""
        self.path = Path(self.where)
        self.is_file = isinstance(source, Path | TableFile)
        self.has_header = first.has_header
        if names is not None:
            self._rename(list(names))
        self.columns = first.columns
        """All names, in order. Use `data_columns` to take every column."""
        for part in self._parts[1:]:
            if part.columns != self.columns:
                odd = sorted({*part.columns} ^ {*self.columns})
                cause = f"only one has {odd[0]!r}" if odd else "their order differs"
                raise InputError(
                    f"{part.header_place}: the columns must be those of {self.where}, but {cause}."
                )
        for name in wanted:
            self.index(name)

    def _rename(self, names: list[str]) -> None:
        for part in self._parts:
            if part.has_header and isinstance(part, Sheet):
                raise InputError(
                    f"{part.header_place}: `columns` is for an array or a table without a header, "
                    "but this row is one. If it is data, give the table `header = false`."
                )
            if not len(names) == len(set(names)) == len(part.columns):
                raise InputError(f"`columns` needs {len(part.columns)} different names.")
            part.columns = names

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def has(self, wanted: Wanted) -> bool:
        return any(fold(name) in self._places for name in synonyms(wanted))

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for k, column in enumerate(self.columns):
            places.setdefault(fold(column), []).append(k)
        return places

    def index(self, wanted: Wanted) -> int:
        where = f"{self._parts[0].header_place}: " if self.is_file else ""
        for name in synonyms(wanted):
            places = self._places.get(fold(name), [])
            places = [k for k in places if self.columns[k] == name] or places
            if len(places) > 1:
                raise InputError(f"{where}two columns are called {name!r}. Rename one.")
            if places:
                return places[0]
        name = synonyms(wanted)[0]
        advice = suggestion(name, filter(None, self.columns))
        if not self.has_header and self.columns[0] == "0":
            advice = f"The table has no header, so its columns have numbers. {advice}"
        raise InputError(f"{where}there is no column {name!r}. {advice}")

    def name(self, wanted: Wanted) -> str:
        """The column's own spelling."""
        return self.columns[self.index(wanted)]

    @cached_property
    def data_columns(self) -> list[str]:
        """The columns to take where the user has not named them.

        Left out are those without a name, row numbers (`X`, `Unnamed: 0`, `id` over 1, 2, 3, …)
        and a sampler's own (`.chain`, `lp__`). Any of them can still be read by its name.
        """
        first = self._parts[0]
        return [name for k, name in enumerate(self.columns) if not is_bookkeeping(first, k)]

    def matching(self, patterns: Sequence[str], used: Sequence[str] = ()) -> list[str]:
        """Columns by name, by a pattern with `*`, or by the name of their array.

        A pattern takes every column that it matches; `*` alone, the numbers that are not `used`.
        """
        found = []
        for pattern in patterns:
            if self.has(pattern):
                found.append(self.name(pattern))
            elif pattern.strip() == "*":
                found += self._remaining(used)
            else:
                wild = re.sub(r"[\[?]", r"[\g<0>]", fold(pattern))
                wild += "" if "*" in pattern else "[[]*]"
                alike = [name for name in self.columns if fnmatchcase(fold(name), wild)]
                found += alike or [self.name(pattern)]
        return found

    def _remaining(self, used: Sequence[str]) -> list[str]:
        first, taken = self._parts[0], set(used)
        left = [name for name in self.data_columns if name not in taken]
        left = [name for name in left if not _are_words(first, self.index(name))]
        if not left:
            raise InputError(f"{first.header_place}: no column is left for '*'.")
        if (
            left[0] == self.columns[0]
            and isinstance(first, Sheet)
            and counts_rows(first.head(0), 8)
        ):
            raise InputError(
                f"{first.header_place}: column {left[0]!r} counts the rows, so it may not be meant "
                "by '*'. List the columns, or call this one `row`."
            )
        return left

    @cached_property
    def rows(self) -> list[Row]:
        """Each row's line in its file, and its cells, as many as there are columns."""
        return [row for part in self._parts for row in part.rows]

    @property
    def notes(self) -> list[str]:
        """A sentence on any summary rows that were left out of what has been read."""
        return [note for part in self._parts for note in part.notes]

    def text(self, wanted: Wanted | int) -> list[str]:
        """A column's cells as written, by its name or position. None and NaN from Python are ""."""
        column = self._position(wanted)
        return [cell for part in self._parts for cell in part.cells(column)]

    def plain_text(self, wanted: Wanted | int, rows: Sequence[int] | None = None) -> list[str]:
        """A column that mixes words and numbers, with each number as `float` reads it.

        `1.200,5` becomes `1200.5` and `30%` `0.3`, by the convention of the whole file. Other cells
        stay as written. Where `1,2` may be a name or a list, pass the `rows` that hold numbers.
        """
        column, texts = self._position(wanted), []
        for part, own in self._shares(rows):
            notation, cells = Notation(part, [column]), part.cells(column)
            stored = part.blocks([column]) if any(isinstance(x, Stored) for x in cells) else None
            values = stored[1](slice(None))[:, 0].tolist() if stored else None
            for row in range(len(cells)) if own is None else own:
                if values and cells[row]:
                    texts.append(repr(values[row]).removesuffix(".0"))
                    continue
                with located(part.place(row, column)):
                    texts.append(notation.plain(cells[row], column) or cells[row])
        return texts

    def holds_numbers(self, wanted: Wanted | int) -> bool:
        """Whether a column is meant as numbers. Text from Python stays text, even `"1"`."""
        first, column = self._parts[0], self._position(wanted)
        if not self.is_file:
            return first.blocks([column]) is not None
        cells = first.head(column)
        return any(map(is_number, cells)) and mostly_numbers(cells)

    def _position(self, wanted: Wanted | int) -> int:
        return wanted if isinstance(wanted, int) else self.index(wanted)

    def _shares(self, rows: Sequence[int] | None) -> list[tuple[TablePart, list[int] | None]]:
        """The rows in order, as runs within one part. None stands for all of a part's."""
        if rows is None:
            return [(part, None) for part in self._parts]
        runs = groupby(map(self._locate, rows), key=lambda found: found[0])
        return [(part, [row for _, row in run]) for part, run in runs]

    def _locate(self, row: int) -> tuple[TablePart, int]:
        for part in self._parts[:-1]:
            if row < len(part):
                return part, row
            row -= len(part)
        return self._parts[-1], row

    def row_place(self, row: int) -> str:
        """Where a row is, for an error message."""
        part, own = self._locate(row)
        return part.row_place(own)

    def place(self, row: int, wanted: Wanted | int) -> str:
        """Where a cell is, for an error message."""
        part, own = self._locate(row)
        return part.place(own, self._position(wanted))

    def numbers(
        self,
        wanted: Sequence[Wanted | int],
        missing: bool = False,
        rows: Sequence[int] | None = None,
    ) -> Floats:
        """(rows, columns) of finite numbers. With `missing`, empty and NA cells are NaN.

        Columns go by name or position. Given `rows`, only those need to hold numbers.
        """
        columns = list(map(self._position, wanted))
        shares = [_numbers(part, columns, own, missing) for part, own in self._shares(rows)]
        return shares[0] if len(shares) == 1 else np.vstack([np.empty((0, len(columns))), *shares])

    def blocks(self, wanted: Sequence[Wanted]) -> Blocks:
        """`numbers` a slice of rows at a time. The caller checks that an array's are finite."""
        part, columns = self._parts[0], list(map(self.index, wanted))
        if (
            self._parts == [part]
            and not isinstance(part, Sheet)
            and (found := part.blocks(columns))
        ):
            return found
        values = self.numbers(wanted)
        return len(values), values.__getitem__

    def weights(self, wanted: Wanted, whole: bool = False) -> Floats:
        """A column that is nowhere negative, and not all zero. Counts are `whole` numbers."""
        values = self.numbers([wanted])[:, 0]
        bad = (values < 0) | (values % 1 != 0) if whole else values < 0
        if bad.any():
            row = int(bad.argmax())
            what = "a count is a whole number," if whole else "a weight must be"
            raise InputError(
                f"{self.place(row, wanted)}: {what} 0 or more, not {self.text(wanted)[row]}."
            )
        if not values.any():
            raise InputError(f"{self.place(0, wanted)}: every weight is zero.")
        return values


def _are_words(part: TablePart, column: int) -> bool:
    """Whether a column holds names or remarks, and nothing that could be a mistyped number."""

    def is_word(cell: str) -> bool:
        return cell[0].isalpha() and not re.search(r"\b\d|^(inf|true|false)", cell, re.IGNORECASE)

    if not isinstance(part, Sheet) and part.blocks([column]):
        return False
    filled = [cell for cell in part.head(column) if fold(cell) not in MISSING]
    return bool(filled) and all(map(is_word, filled))


def _numbers(part: TablePart, columns: list[int], rows: list[int] | None, missing: bool) -> Floats:
    if not columns:
        return np.empty((len(part) if rows is None else len(rows), 0))
    if (blocks := part.blocks(columns)) is None:
        return Notation(part, columns).numbers(rows, missing)
    values = blocks[1](slice(None)) if rows is None else blocks[1](slice(None))[rows]
    if (bad := np.isinf(values) if missing else ~np.isfinite(values)).any():
        row, k = np.argwhere(bad)[0]
        place = part.place(row if rows is None else rows[row], columns[k])
        raise InputError(f"{place}: expected a finite number, not {values[row, k]:g}.")
    return values

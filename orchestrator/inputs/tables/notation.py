"""Which mark is the decimal one in a file, and its cells as numbers under that mark."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError
from mocu.inputs.tables.cells import MISSING, PLACEHOLDERS, TablePart
from mocu.inputs.tables.numbers import (
    Written,
    beyond_doubt,
    finite,
    marks_shown,
    mostly_numbers,
    plain_number,
    written,
)

_NO_NUMBER = frozenset((*MISSING, *PLACEHOLDERS, "none"))
_HUNDREDS = re.compile(r"[-+−]?[1-9]\d\d")
_REMEDY = '; or give the table `decimal = "."` or `decimal = ","`'


class Notation:
    """Reads cells of the `columns`. Only such as `12.500` and `1,200` depend on other cells."""

    def __init__(self, part: TablePart, columns: Sequence[int]) -> None:
        self._part, self._columns = part, columns
        self._marks: dict[int, set[str]] = {}
        self._currency = ""

    def _shown(self, column: int) -> set[str]:
        if column not in self._marks:
            self._marks[column] = marks_shown(self._part.cells(column))
        return self._marks[column]

    @cached_property
    def _shown_by_file(self) -> set[str]:
        part = self._part
        numeric = (k for k in range(len(part.columns)) if mostly_numbers(part.head(k)))
        return set().union(*map(self._shown, numeric))

    @cached_property
    def _points_are_decimal(self) -> bool:
        """Where no cell tells. Semicolons go with decimal commas, and `800` with `12.500`."""
        if self._part.separator in (",", ";"):
            return self._part.separator == ","
        cells = (cell for k in self._columns for cell in self._part.cells(k))
        return not any(map(_HUNDREDS.fullmatch, cells))

    def _decimal(self, cell: str, number: Written, column: int) -> str | None:
        if self._part.decimal or not number.in_doubt:
            return self._part.decimal
        if marks := self._shown(column) or self._shown_by_file:
            return next(iter(marks)) if len(marks) == 1 else None
        if number.unit == "$" and "," in cell:
            return "."
        money = number.unit not in ("", "%")
        return "." if "." in cell and not money and self._points_are_decimal else None

    def plain(self, cell: str, column: int) -> str | None:
        """The text that `float` reads, or None for what is not a number."""
        if plain := beyond_doubt(cell):
            return plain
        if (number := written(cell)) is None:
            return None
        if number.unit not in ("", "%", self._currency):
            if self._currency:
                raise InputError(
                    f"{cell!r} is in {number.unit}, and other cells are in {self._currency}. "
                    "Use one currency."
                )
            self._currency = number.unit
        return plain_number(number, cell, self._decimal(cell, number, column), _REMEDY)

    def numbers(self, rows: Sequence[int] | None, missing: bool) -> Floats:
        rows = range(len(self._part)) if rows is None else rows
        values = np.empty((len(rows), len(self._columns)))
        for j, column in enumerate(self._columns):
            whole = self._part.cells(column)
            cells = [whole[row] for row in rows]
            read = []
            try:
                for cell in cells:
                    absent = missing and cell.casefold() in _NO_NUMBER
                    read.append(np.nan if absent else finite(self.plain(cell, column), cell))
            except InputError as error:
                raise InputError(f"{self._part.place(rows[len(read)], column)}: {error}") from None
            values[:, j] = read
            if "%" in "".join(cells):
                self._require_percent_signs(cells, values[:, j], rows, column)
        return values

    def _require_percent_signs(
        self, cells: list[str], values: Floats, rows: Sequence[int], column: int
    ) -> None:
        """Among percentages, `20` is most likely one that lacks its sign."""
        if np.nanmax(np.abs(values[["%" in cell for cell in cells]])) > 1:
            return
        for row, cell, value in zip(rows, cells, values, strict=True):
            if abs(value) > 1:
                raise InputError(
                    f"{self._part.place(row, column)}: {cell!r} stands among percentages. Write "
                    "all of them with a % sign, or none."
                )

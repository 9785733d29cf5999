"""Finding the header among a table's first rows, or finding that there is none."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from mocu.errors import InputError
from mocu.inputs.tables.cells import MISSING, Row, Wanted, fold, synonyms
from mocu.inputs.tables.numbers import is_number, written

_MEASURED = re.compile(r"^[-−]|[.,]\d{5}|\d[eE]")
"""Numbers that nobody would name a column by."""


class Request(NamedTuple):
    """What the caller and the user have said about a table."""

    wanted: Sequence[Wanted] = ()
    hints: Sequence[str] = ()
    named: bool = False
    """The user has given names to the columns."""
    header: bool | None = None
    decimal: str | None = None
    sheet: str | int | None = None

    def found(self, cells: Sequence[str]) -> int:
        """How many of the names are among the cells."""
        if not self.wanted and not self.hints:
            return 0
        names = set(map(fold, cells))
        asked = (*self.wanted, *self.hints)
        return sum(not names.isdisjoint(map(fold, synonyms(name))) for name in asked)


class Candidate(NamedTuple):
    """The row that is most like a header. The greater candidate is the more likely."""

    found: int
    wide: bool
    row: int


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(trimmed(cells)) for _, cells in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def likeliest_header(rows: Sequence[Row], request: Request) -> Candidate:
    """The first row that names most of what is wanted, and is about as wide as most rows."""
    usual = usual_width(rows)

    def has_numbers(row: int) -> bool:
        return any(map(is_number, rows[row][1][:20]))

    def is_wide(row: int) -> bool:
        width = len(trimmed(rows[row][1]))
        if width == usual - 1 and row + 2 < len(rows):  # R's header, or a title of two cells
            return width > 1 and (has_numbers(row + 1) or not has_numbers(row + 2))
        return usual > 1 and width >= max(2, usual - 1)

    def found(row: int) -> int:
        """A row of data may hold a column's number, or be labelled with a hint."""
        cells, above = rows[row][1], rows[row - 1][1] if row else []
        if all_numbers(above) and all_numbers(cells):
            return 0
        count = request.found(cells)
        like_data = count and row and is_wide(row - 1) and has_numbers(row)
        if like_data and not request.found(list(filter(is_number, cells))):
            return Request(request.wanted).found(cells)
        return count

    ranked = (Candidate(found(row), is_wide(row), row) for row in range(len(rows)))
    return max(ranked, key=lambda candidate: (candidate.found, candidate.wide))


def all_numbers(cells: list[str]) -> bool:
    """Some may be missing, but not the first: a header leaves that empty above row names."""
    if not cells or not is_number(cells[0]):
        return False
    return all(is_number(cell) or cell.casefold() in MISSING for cell in cells)


def is_header(place: str, cells: list[str], below: Sequence[Row], request: Request) -> bool:
    """Whether the first row names the columns. Doses, years and gene identifiers are names too."""
    if request.header is not None:
        return request.header
    cells = trimmed(cells)
    if not all_numbers(cells):
        return True
    if request.named:
        return False
    positions = [str(k) for k in range(len(cells))]
    if request.found([cell for cell in cells if cell not in positions]):
        return True
    if any(name not in positions for wanted in request.wanted for name in synonyms(wanted)):
        return False
    numbers = [written(cell) for cell in cells]
    values = [float(next(iter(number.readings.values()))) for number in numbers if number]
    if len(set(values)) < len(cells) or any(map(_MEASURED.search, cells)):
        return False
    rising = all(a < b for a, b in pairwise(values))
    fractional = [
        any(not cell.lstrip("-").isdigit() for cell in column)
        for column in zip(*(row for _, row in below), strict=False)
    ]
    if all(map(str.isdigit, cells)) and len(below) > 2 and all(fractional[: len(cells)]):
        if len(cells) > 2 or cells == positions:
            return True
    elif not rising or (len(cells) == 1 and cells != positions):
        return False
    raise InputError(
        f"{place}: the first row holds only numbers, which may be data or the columns' names. "
        "Put a row of names above it, or give the table `header = false` or `header = true`."
    )

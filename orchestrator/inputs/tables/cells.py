"""What all formats of table share: cells, names, and the marks for what is missing."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence

from mocu.arrays import Floats

Row = tuple[int, list[str]]
"""A line number and its cells."""
Wanted = str | tuple[str, ...]
"""A column's name, or its synonyms."""
Blocks = tuple[int, Callable[[slice], Floats]]
"""The number of rows, and a function that gives (rows, columns) for a slice of them."""

MISSING = ("", "na", "n/a", "n.a.", "nan", "#n/a", "<na>", "null", "?")
"""Folded cells that never hold a value."""
PLACEHOLDERS = (".", "-", "--", "–", "—", "??", "???", "missing", "unknown", "tbd")
"""Folded cells that hold no value, unless the user has such a class or state."""
HEAD_ROWS = 50
"""The header must be among the first so many rows, and they show what a column is like."""


class Stored(str):
    """The text of what was stored as a number, so that its point is a decimal point."""

    __slots__ = ()


def fold(name: str) -> str:
    """A name without regard to letter case, outer spaces or Unicode form."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def synonyms(wanted: Wanted) -> tuple[str, ...]:
    return (wanted,) if isinstance(wanted, str) else wanted


def no_label_marks(cells: Iterable[str], classes: Iterable[str] = ()) -> set[str]:
    """The folded cells that mean "no label" or "not seen" in this column of classes or states.

    The `classes` that the user has named are never marks, and nor is `-` beside `+`.
    """
    marks = {*MISSING, *PLACEHOLDERS, "unlabelled", "unlabeled"}
    if not {"+", "++"}.isdisjoint(cells):
        marks -= {"-", "--", "–", "—"}
    return marks - set(map(fold, classes))


class TablePart(ABC):
    """One file's or object's share of a table. Columns and rows are numbered from 0."""

    where: str
    """The file, and perhaps its sheet, for an error message."""
    header_place: str
    columns: list[str]
    has_header = True
    decimal: str | None = None
    """The decimal mark, if the user has stated it."""
    separator = ""
    notes: Sequence[str] = ()

    @property
    @abstractmethod
    def rows(self) -> list[Row]:
        """The rows of data, each as wide as the header."""

    def __len__(self) -> int:
        return len(self.rows)

    def cells(self, column: int) -> list[str]:
        return [cells[column] for _, cells in self.rows]

    def head(self, column: int) -> list[str]:
        """A column's first cells."""
        return [cells[column] for _, cells in self.rows[:HEAD_ROWS]]

    @abstractmethod
    def row_place(self, row: int) -> str: ...

    def place(self, row: int, column: int) -> str:
        return f"{self.row_place(row)}, column {self.columns[column]!r}"

    def blocks(self, columns: Sequence[int]) -> Blocks | None:
        """The numbers, if they can be had without looking at each cell. Some may not be finite."""
        return None

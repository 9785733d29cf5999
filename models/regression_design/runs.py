"""Users' tables of runs: candidates, runs already made, and designs of their own."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mocu.arrays import Floats, binned
from mocu.errors import InputError, suggestion
from mocu.inputs.tables import DataTable, fold
from mocu.models.regression_design.region import Axis, Columns, Region

Source = Path | Mapping[str, Sequence[Any]]
COUNTS = ("runs", "count", "n", "replicates")
WEIGHTS = ("weight", "weights")
_NUMBER = re.compile(r"[-+−$€£]*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[%€]?")
"""What is meant as a number, and so must not silently become the level of a category."""


class Given(NamedTuple):
    points: Floats
    amounts: Floats
    counted: bool
    """The amounts are numbers of runs, and not weights."""


class _Inline:
    """Columns written in the study, read as a `DataTable` is."""

    def __init__(self, given: Mapping[str, Sequence[Any]]) -> None:
        self._given, self.columns = given, list(given)
        if len({len(column) for column in given.values()}) > 1:
            raise InputError("the columns differ in length.")
        if not any(given.values()):
            raise InputError("the table is empty.")

    def has(self, name: str) -> bool:
        return name in self._given

    def text(self, name: str) -> list[str]:
        if not self.has(name):
            raise InputError(f"there is no column {name!r}. {suggestion(name, self.columns)}")
        return [x if isinstance(x, str) else f"{x:.15g}" for x in self._given[name]]

    def numbers(self, names: Sequence[str]) -> Floats:
        for name in names:
            if self.text(name)[0] is self._given[name][0]:
                raise InputError(f"{self.place(0, name)}: expected a number, but found text.")
        return np.array([self._given[name] for name in names], float).T

    def place(self, row: int, name: str) -> str:
        return f"row {row + 1}, column {name!r}"


def _open(source: Source, wanted: Sequence[str] = ()) -> DataTable | _Inline:
    return DataTable(source, wanted) if isinstance(source, Path) else _Inline(source)


def read_candidates(source: Source, mentioned: str) -> Columns:
    """Every column. One that `mentioned` names in another letter case is spelled as it is there."""
    table, columns = _open(source), {}
    words = re.findall(r"\w+", mentioned) + re.findall(r"`([^`]+)`", mentioned)
    spelling = {fold(word): word for word in words}
    for name in filter(None, table.columns):
        cells = table.text(name)
        if isinstance(source, Path):
            numeric = 2 * sum(map(bool, map(_NUMBER.fullmatch, cells[:1000]))) > len(cells[:1000])
        else:
            numeric = not isinstance(source[name][0], str)
        key = name if name in words else spelling.get(fold(name), name)
        if "" in cells and key not in words:
            continue  # notes in the margin
        if "" in cells:
            raise InputError(f"{table.place(cells.index(''), name)}: the cell is empty.")
        if isinstance(source, Path) and key in words and not numeric:
            _require_one_spelling(table, name, cells)
        columns[key] = table.numbers([name])[:, 0] if numeric else np.array(cells)
    if not columns:
        raise InputError("no column is complete.")
    return columns


def _require_one_spelling(table: DataTable | _Inline, name: str, cells: list[str]) -> None:
    """`old` and `OLD` are most likely one level, but the genotypes `AA` and `Aa` are not."""
    first: dict[str, str] = {}
    for label in dict.fromkeys(cells):
        if (other := first.setdefault(fold(label), label)) != label:
            raise InputError(
                f"{table.place(cells.index(label), name)}: {label!r} looks like the level "
                f"{other!r}. Spell them alike, or rename one if they differ."
            )


def read_runs(source: Source, region: Region, needed: Sequence[str]) -> Given:
    """A row for each run, or for each point with its `runs` or `weight`.

    The table may leave out factors that are not `needed`.
    """
    table = _open(source, needed)
    columns = [_column(table, axis) for axis in region.axes if axis.name in needed]
    points = np.repeat(region.points[:1], len(columns[0]), axis=0)
    points[:, [name in needed for name in region.names]] = np.column_stack(columns)
    factors = set(map(fold, needed))
    name = next((n for n in COUNTS + WEIGHTS if table.has(n) and n not in factors), None)
    amounts = np.ones(len(points))
    if name:
        amounts = table.numbers([name])[:, 0]
        if (bad := (amounts < 0) | ((amounts % 1 != 0) & (name in COUNTS))).any():
            wanted = "a whole number" if name in COUNTS else "a weight"
            raise InputError(
                f"{table.place(int(bad.argmax()), name)}: expected {wanted}, 0 or more."
            )
        if not amounts.any():
            raise InputError(f"{table.place(0, name)}: the whole column is zero.")
    distinct, place = np.unique(points[amounts > 0], axis=0, return_inverse=True)
    return Given(distinct, binned(place, amounts[amounts > 0]), name not in WEIGHTS)


def _column(table: DataTable | _Inline, axis: Axis) -> Floats:
    if not axis.labels:
        return table.numbers([axis.name])[:, 0]
    codes = {fold(label): k for k, label in enumerate(axis.labels)}
    codes |= {label: k for k, label in enumerate(axis.labels)}
    cells = table.text(axis.name)
    found = [codes.get(cell, codes.get(fold(cell))) for cell in cells]
    if None in found:
        row = found.index(None)
        raise InputError(
            f"{table.place(row, axis.name)}: {cells[row]!r} is not a level of this factor. "
            f"{suggestion(cells[row], axis.labels)}"
        )
    return np.array(found, float)

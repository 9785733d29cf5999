"""Users' tables of runs: candidates, runs already made, and designs of their own."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mocu.arrays import Floats, binned
from mocu.errors import InputError, suggestion
from mocu.inputs.schema import TableSource
from mocu.inputs.tables import DataTable, fold
from mocu.models.regression_design.region import Axis, Columns, Region

Source = TableSource | Mapping[str, Sequence[Any]]
COUNTS = ("runs", "count", "n", "replicates")
WEIGHTS = ("weight", "weights")


class Given(NamedTuple):
    points: Floats
    amounts: Floats
    counted: bool
    """The amounts are numbers of runs, and not weights."""


def read_candidates(source: Source, mentioned: str) -> Columns:
    """Every column. One that `mentioned` names in another letter case is spelled as it is there."""
    words = re.findall(r"\w+", mentioned) + re.findall(r"`([^`]+)`", mentioned)
    table = DataTable(source, hints=[word for word in words if not word.isdigit()])
    spelling = {fold(word): word for word in words}
    columns: Columns = {}
    for name in filter(None, table.columns):
        key = name if name in words else spelling.get(fold(name), name)
        cells = table.text(name)
        if "" in cells and key not in words:
            continue  # notes in the margin
        if "" in cells:
            raise InputError(f"{table.place(cells.index(''), name)}: the cell is empty.")
        if table.holds_numbers(name):
            columns[key] = table.numbers([name])[:, 0]
            continue
        if key in words and table.is_file:
            _require_one_spelling(table, name, cells)
        columns[key] = np.array(cells)
    if not columns:
        raise InputError("no column is complete.")
    return columns


def _require_one_spelling(table: DataTable, name: str, cells: list[str]) -> None:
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
    table = DataTable(source, needed)
    columns = [_column(table, axis) for axis in region.axes if axis.name in needed]
    points = np.repeat(region.points[:1], len(columns[0]), axis=0)
    points[:, [name in needed for name in region.names]] = np.column_stack(columns)
    factors = set(map(fold, needed))
    name = next((n for n in COUNTS + WEIGHTS if table.has(n) and n not in factors), None)
    amounts = table.weights(name, whole=name in COUNTS) if name else np.ones(len(points))
    distinct, place = np.unique(points[amounts > 0], axis=0, return_inverse=True)
    return Given(distinct, binned(place, amounts[amounts > 0]), name not in WEIGHTS)


def _refuse_percentages(table: DataTable, axis: Axis) -> None:
    """`5%` is 0.05, which is unlikely to be meant of a factor that runs from 0 to 20."""
    for row, cell in enumerate(table.text(axis.name)):
        if "%" in cell:
            raise InputError(
                f"{table.place(row, axis.name)}: {cell!r} would be read as a fraction, but the "
                f"factor reaches {axis.values.max():g}. Write it without the % sign."
            )


def _column(table: DataTable, axis: Axis) -> Floats:
    if not axis.labels:
        values = table.numbers([axis.name])[:, 0]
        if np.abs(values).max() <= 1 < np.abs(axis.values).max():
            _refuse_percentages(table, axis)
        return values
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

"""Expression tables, with samples in rows or in columns."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError, suggestion
from mocu.inputs.tables import MISSING, DataTable, fold
from mocu.models.classifier.data.samples import numbered

ID_NAMES = (
    "",
    "sample",
    "samples",
    "sampleid",
    "samplename",
    "id",
    "name",
    "patient",
    "patientid",
    "subject",
    "subjectid",
    "index",
    "unnamed0",
)
NOT_SAMPLES = ("chr", "start", "end", "strand", "length", "total", "sum", "mean", "average")
"""Columns that describe the genes, where samples are in columns."""
MAX_SIDE_COLUMNS = 20
_NUMBER = re.compile(r"[-+−]?([\d.,]*\d[\d.,]*([eE][-+]?\d+)?|inf(inity)?)", re.IGNORECASE)


def bare(name: str) -> str:
    """What survives of a name in R or a spreadsheet: `X01.a`, `01-A` and `1_a` are the same."""
    return re.sub(r"^x?0*(?=\d)", "", re.sub(r"[\W_]", "", fold(name)))


def matched(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted name is: as written or, where that is not in doubt, in its bare form."""
    exact = {name: k for k, name in enumerate(names)}
    forms = list(map(bare, names))
    counts = Counter(forms)
    asked = set(wanted)
    loose = {x: k for k, x in enumerate(forms) if x and counts[x] == 1 and names[k] not in asked}
    return [exact[name] if name in exact else loose.get(bare(name)) for name in wanted]


def overlap(wanted: Sequence[str], names: Sequence[str]) -> int:
    return len({*map(bare, wanted)} & {*map(bare, names)} - {""})


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(map(repr, names[:5])) + more


def open_table(path: Path) -> DataTable:
    """R leaves out the header's first cell, above the row names."""
    table = DataTable(path)
    try:
        table.rows  # noqa: B018
    except InputError as error:
        table.columns = ["", *table.columns]
        try:
            if 2 * sum(bool(cells[-1]) for _, cells in table.rows) <= len(table.rows):
                raise error
        except InputError:
            raise error from None
    return table


def _is_numeric(cells: Iterable[str]) -> bool:
    """Whether most of the first few cells are numbers. A stray word among them is an error."""
    first = list(islice((cell for cell in cells if cell.casefold() not in MISSING), 9))
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in first) >= len(first)


def _side_columns(table: DataTable) -> dict[int, list[str]]:
    """The cells of the columns that might name the rows: the first few, and those like names."""
    pairs = enumerate(zip(table.columns, table.rows[-1][1], strict=True))
    likely = (
        k
        for k, (title, cell) in pairs
        if k < 4 or title.casefold() in ID_NAMES or not _is_numeric([cell])
    )
    return {k: [cells[k] for _, cells in table.rows] for k in islice(likely, MAX_SIDE_COLUMNS)}


def _sample_column(titles: Sequence[str], columns: dict[int, list[str]]) -> int | None:
    """One that is called so, or else the first of distinct texts."""
    distinct = [k for k, cells in columns.items() if len(set(cells)) == len(cells) and any(cells)]
    first = [0] * any(columns.get(0, ()))
    called = (k for k in first + distinct if bare(titles[k]) in ID_NAMES)
    return next(chain(called, (k for k in distinct if not _is_numeric(columns[k]))), None)


def _feature_column(columns: dict[int, list[str]]) -> int | None:
    """The first of texts, unless the table starts with numbers such as Entrez identifiers."""
    first = columns.get(0, [""])
    if all(map(str.isdigit, first)) and len(set(first)) == len(first):
        return 0
    return next((k for k, cells in columns.items() if not _is_numeric(cells)), None)


class ExpressionTable:
    """The known `samples` or `variables` (features, labels and depths) show its orientation."""

    def __init__(
        self, path: Path, samples_in: str, samples: Sequence[str], variables: Sequence[str]
    ) -> None:
        self.path = path
        self.notes = list[str]()
        table = self._table = open_table(path)
        leading = _side_columns(table)
        known = samples or variables
        down = [overlap(known, cells) for cells in leading.values()]
        across = overlap(known, table.columns)
        if samples_in == "auto" and max(down) == across > 0:
            raise InputError(
                f"{path}: the same names head its rows and its columns. Say where the samples "
                "are: `samples_in` is rows or columns."
            )
        if samples_in == "auto" and samples and not max(*down, across):
            raise InputError(
                f"{path}: no labelled sample, such as {samples[0]!r}, is in this table. Its rows "
                f"are {listing(leading[0])}, and its columns {listing(table.columns[1:])}."
            )
        in_rows = max(down) > across if samples else across >= max(down)
        self.in_rows = in_rows if samples_in == "auto" else samples_in == "rows"
        if self.in_rows == bool(samples):
            key: int | None = list(leading)[int(np.argmax(down))]
        else:
            others = {k: x for k, x in leading.items() if not overlap(known, [table.columns[k]])}
            key = _sample_column(table.columns, others) if self.in_rows else _feature_column(others)
        self._columns = [k for k, name in enumerate(table.columns) if k != key]
        titles = numbered(len(table.rows), "row ") if key is None else leading[key]
        if not self.in_rows:
            self._drop_annotations()
        heads = [table.columns[k] for k in self._columns]
        self.samples, self.variables = (
            (list(titles), heads) if self.in_rows else (heads, list(titles))
        )
        for name, count in Counter(self.samples).items():
            if count > 1 or not name:
                cause = f"{count} samples are called {name!r}" if name else "a sample has no name"
                row = self.samples.index(name)
                line = f"line {table.rows[row][0]}: " if self.in_rows else ""
                raise InputError(f"{path}: {line}{cause}. Give each its own name.")

    def _drop_annotations(self) -> None:
        table = self._table
        kept = []
        for k in self._columns:
            numeric = _is_numeric(cells[k] for _, cells in table.rows[::-1])
            kept += [k] * (numeric and fold(table.columns[k]) not in ("", *NOT_SAMPLES))
        if dropped := [table.columns[k] for k in self._columns if k not in kept]:
            self.notes.append(
                f"{self.path.name}: columns that are not samples: {listing(dropped)}."
            )
        self._columns = kept

    def find(self, names: Sequence[str]) -> list[int]:
        places = matched(names, self.variables)
        if absent := [name for name, k in zip(names, places, strict=True) if k is None]:
            raise InputError(
                f"{self.path}: there is no {'column' if self.in_rows else 'row'} "
                f"{listing(absent)}. {suggestion(absent[0], self.variables)}"
            )
        return [k for k in places if k is not None]

    def text(self, variable: int) -> list[str]:
        if self.in_rows:
            return [cells[self._columns[variable]] for _, cells in self._table.rows]
        return [self._table.rows[variable][1][k] for k in self._columns]

    def numeric(self, but: Sequence[int]) -> list[int]:
        """The variables that are numbers. The others are noted."""
        others = [k for k in range(len(self.variables)) if k not in but]
        kept = [k for k in others if self.variables[k] and _is_numeric(self.text(k))]
        if dropped := [self.variables[k] for k in sorted({*others} - {*kept})]:
            self.notes.append(f"{self.path.name}: left out as not numeric: {listing(dropped)}.")
        if not kept or not self.samples:
            raise InputError(f"{self.path}: the table holds no numbers.")
        counts = Counter(self.variables[k] for k in kept)
        if twice := [name for name, count in counts.items() if count > 1]:
            raise InputError(
                f"{self.path}: two {'columns' if self.in_rows else 'rows'} of features are called "
                f"{listing(twice)}. Rename or merge them, and keep the header to one row."
            )
        return kept

    def numbers(self, variables: Sequence[int]) -> Floats:
        """(samples, variables), NaN where missing."""
        table = self._table
        if self.in_rows:
            return table.numbers([table.columns[self._columns[k]] for k in variables], missing=True)
        rows = table.rows
        order = np.unique(variables)
        table.rows = [rows[k] for k in order]
        try:
            values = table.numbers(self.samples, missing=True)
        finally:
            table.rows = rows
        # Where every row is plain numbers, the table reads them all.
        return values[variables if len(values) == len(rows) else order.searchsorted(variables)].T

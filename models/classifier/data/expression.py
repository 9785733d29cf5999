"""Expression tables, with samples in rows or in columns."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice

from mocu.arrays import Floats
from mocu.errors import InputError, suggestion
from mocu.inputs.tables import DataTable, fold, mostly_numbers
from mocu.inputs.tables.row_numbers import counts_rows
from mocu.models.classifier.data.samples import numbered

ID_NAME = re.compile(r"|samples?|(sample|patient|subject)(id|name)?|id|name|index|unnamed0")
"""The bare titles of a column of samples' names."""
NOT_SAMPLES = ("chr", "start", "end", "strand", "length", "total", "sum", "mean", "average")
"""Columns that describe the genes, where samples are in columns."""
MAX_SIDE_COLUMNS = 20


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


def _sample_column(titles: Sequence[str], columns: dict[int, list[str]]) -> int | None:
    """One that is called so, or else the first of distinct texts, or else the rows' numbers."""
    distinct = [k for k, cells in columns.items() if len(set(cells)) == len(cells) and any(cells)]
    named = [k for k, cells in columns.items() if k in distinct or (k == 0 and any(cells))]
    called = [k for k in named if ID_NAME.fullmatch(bare(titles[k]))]
    called.sort(key=lambda k: counts_rows(columns[k]))
    return next(chain(called, (k for k in distinct if not mostly_numbers(columns[k]))), None)


def _feature_column(columns: dict[int, list[str]]) -> int | None:
    """The first of texts, unless the table starts with numbers such as Entrez identifiers."""
    first = columns.get(0, [""])
    if all(map(str.isdigit, first)) and len(set(first)) == len(first) and not counts_rows(first):
        return 0
    return next((k for k, cells in columns.items() if not mostly_numbers(cells)), None)


class ExpressionTable:
    """The known `samples` or `variables` (features, labels and depths) show its orientation.

    In a table without any names the variables are x1, x2, …, and the samples `stem` 1, 2, …
    """

    def __init__(
        self,
        given: object,
        samples_in: str,
        samples: Sequence[str],
        variables: Sequence[str],
        stem: str,
    ) -> None:
        table = self._table = DataTable(given)
        self.where = table.where
        self.notes = list[str]()
        self.nameless = not table.has_header and not samples
        arrays = given.items() if isinstance(given, dict) else ()
        self._typed = {name for name, array in arrays if array.dtype.kind in "biuf"}
        self._columns = list(range(len(table.columns)))
        if self.nameless:
            self.in_rows = samples_in != "columns"
            sizes = len(table), len(table.columns)
            self.samples = list(numbered(sizes[0 if self.in_rows else 1], f"{stem} "))
            self.variables = list(numbered(sizes[1 if self.in_rows else 0]))
            return
        self.in_rows, key = self._orientation(samples_in, samples, variables)
        if key is not None:
            titles = table.text(self._columns.pop(key))
        elif isinstance(given, dict):  # a data frame's default index
            titles = [str(k) for k in range(len(table))]
        else:
            titles = list(numbered(len(table), "row "))
        self._data = set(table.data_columns)
        if not self.in_rows:
            self._drop_annotations()
        heads = [table.columns[k] for k in self._columns]
        self.samples, self.variables = (titles, heads) if self.in_rows else (heads, titles)
        for name, count in Counter(self.samples).items():
            if count > 1 or not name:
                cause = f"{count} samples are called {name!r}" if name else "a sample has no name"
                place = table.row_place(self.samples.index(name)) if self.in_rows else self.where
                raise InputError(f"{place}: {cause}. Give each its own name.")

    def _holds_numbers(self, column: int) -> bool:
        table = self._table
        return table.columns[column] in self._typed or mostly_numbers(table.text(column)[::-1])

    def _orientation(
        self, samples_in: str, samples: Sequence[str], variables: Sequence[str]
    ) -> tuple[bool, int | None]:
        """Whether samples are in rows, and the column that names the rows."""
        table = self._table
        likely = (
            k
            for k, title in enumerate(table.columns)
            if k < 4 or ID_NAME.fullmatch(title.casefold()) or not self._holds_numbers(k)
        )
        side = {k: table.text(k) for k in islice(likely, MAX_SIDE_COLUMNS)}
        known = samples or variables
        down = {k: overlap(known, cells) for k, cells in side.items()}
        best = max(down, key=down.__getitem__)
        across = overlap(known, table.columns)
        if samples_in != "auto":
            in_rows = samples_in == "rows"
        elif down[best] == across > 0:
            raise InputError(
                f"{self.where}: the same names head its rows and its columns. Say where the "
                "samples are: `samples_in` is rows or columns."
            )
        else:
            in_rows = down[best] >= across if samples else across >= down[best]
        if in_rows == bool(samples) and down[best]:
            return in_rows, best
        others = {k: x for k, x in side.items() if not overlap(known, [table.columns[k]])}
        return in_rows, _sample_column(table.columns, others) if in_rows else _feature_column(
            others
        )

    def _drop_annotations(self) -> None:
        titles = self._table.columns
        dropped = {
            k: titles[k]
            for k in self._columns
            if titles[k] not in self._data
            or fold(titles[k]) in NOT_SAMPLES
            or not self._holds_numbers(k)
        }
        self._note("columns that are not samples", list(dropped.values()))
        self._columns = [k for k in self._columns if k not in dropped]

    def _note(self, what: str, names: Sequence[str]) -> None:
        if names:
            self.notes.append(f"{self._table.path.name}: {what}: {listing(names)}.")

    def find(self, names: Sequence[str]) -> list[int]:
        places = matched(names, self.variables)
        if absent := [name for name, k in zip(names, places, strict=True) if k is None]:
            raise InputError(
                f"{self.where}: there is no {'column' if self.in_rows else 'row'} "
                f"{listing(absent)}. {suggestion(absent[0], self.variables)}"
            )
        return [k for k in places if k is not None]

    def text(self, variable: int) -> list[str]:
        if self.in_rows:
            return self._table.text(self._columns[variable])
        return [self._table.rows[variable][1][k] for k in self._columns]

    def features(self, but: Sequence[int]) -> list[int]:
        """The variables that are measured numbers. The others are noted."""
        names = self.variables
        kept = [k for k in range(len(names)) if k not in but]
        if self.nameless:
            return kept
        if self.in_rows:
            self._note("left out as row numbers", [x for x in names if x and x not in self._data])
            kept = [k for k in kept if names[k] in self._data]
            texts = {k for k in kept if not self._holds_numbers(self._columns[k])}
        elif self._typed.issuperset(self.samples):
            texts = set()
        else:
            texts = {k for k in kept if not names[k] or not mostly_numbers(self.text(k))}
        self._note("left out as not numeric", [names[k] for k in sorted(texts)])
        kept = [k for k in kept if k not in texts]
        if not kept or not self.samples:
            raise InputError(f"{self.where}: the table holds no numbers.")
        if twice := [name for name, count in Counter(names[k] for k in kept).items() if count > 1]:
            raise InputError(
                f"{self.where}: two {'columns' if self.in_rows else 'rows'} of features are called "
                f"{listing(twice)}. Rename or merge them, and keep the header to one row."
            )
        return kept

    def numbers(self, variables: Sequence[int]) -> Floats:
        """(samples, variables), NaN where missing."""
        if self.in_rows:
            values = self._table.numbers([self._columns[k] for k in variables], missing=True)
        else:
            values = self._table.numbers(self._columns, missing=True, rows=variables).T
        self.notes += self._table.notes
        return values

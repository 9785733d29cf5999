"""Samples' classes: a table of names and labels, or labels in order, for an expression table."""

from collections.abc import Sequence
from pathlib import Path

from mocu.errors import InputError, suggestion
from mocu.inputs.tables import DataTable, fold
from mocu.models.classifier.data.expression import (
    ID_NAME,
    ExpressionTable,
    bare,
    listing,
    matched,
    overlap,
)

LABEL_NAMES = (
    "label",
    "labels",
    "class",
    "group",
    "condition",
    "phenotype",
    "diagnosis",
    "subtype",
    "status",
    "outcome",
    "target",
    "type",
)


def label_column(names: Sequence[str], where: str) -> int:
    """The one column that is plainly the labels."""
    found = [k for k, name in enumerate(names) if fold(name) in LABEL_NAMES]
    if len(found) != 1:
        raise InputError(
            f"{where}: it is not clear which of {listing([names[k] for k in found] or names)} "
            "holds the classes. Name it with `label`."
        )
    return found[0]


class LabelTable:
    """A column of sample names and one of labels. Two columns need no header.

    Labels from Python are in the samples' order, unless they have an index that names the samples.
    """

    def __init__(self, given: object, label: str | None) -> None:
        table = self._table = DataTable(given)
        titles = table.columns
        self._may_be_ordered = isinstance(given, dict) and titles[:-1] in ([], [""])
        if len(titles) < 2 and not self._may_be_ordered:
            raise InputError(
                f"{table.where}: labels need two columns: the sample's name, and its class."
            )
        ids = [k for k, name in enumerate(titles) if ID_NAME.fullmatch(bare(name))]
        key = max(ids, key=lambda k: bool(titles[k]), default=0)
        if label is not None:
            column = table.index(label)
        elif self._may_be_ordered:
            column = len(titles) - 1
        elif len(titles) == 2 and fold(titles[key]) not in LABEL_NAMES:
            column = 1 - key
        else:
            column = label_column(titles, table.where)
        key = int(column == 0) if key == column else key
        self.title = titles[column]
        self.texts = table.text(column)
        self._names = table.text(key) if len(titles) > 1 else []
        self._first = titles[key] if table.has_header and self._names else ""
        self.hints = [x for x in self._names if not (self._may_be_ordered and x.isdecimal())]
        """Names that show where the expression table has its samples."""

    def labels_of(self, table: ExpressionTable, marks: set[str]) -> list[str]:
        """For each of the table's samples, with "" for none. `marks` stand for no label."""
        if not overlap(self._names, table.samples):
            if self._may_be_ordered and len(self.texts) == len(table.samples):
                return self.texts
            if not self._names:
                raise InputError(
                    f"the labels must be a list of {len(table.samples)}, one for each sample."
                )
            raise InputError(
                f"{table.where}: no labelled sample, such as {self._names[0]!r}, is in this table. "
                f"It has {listing(table.samples)} by {listing(table.variables)}."
            )
        rows = list(zip(self._names, self.texts, strict=True))
        if overlap([self._first], table.samples):  # what seemed a header is a row
            rows.append((self._first, self.title))
        places = matched([name for name, _ in rows], table.samples)
        labels = [""] * len(table.samples)
        absent = []
        for row, ((name, label), k) in enumerate(zip(rows, places, strict=True)):
            if fold(label) in marks:
                continue
            if k is None:
                absent.append(row)
            elif labels[k] and fold(labels[k]) != fold(label):
                place = self._table.row_place(min(row, len(self.texts) - 1))
                raise InputError(f"{place}: {name!r} is both {labels[k]!r} and {label!r}.")
            else:
                labels[k] = label
        if absent:
            unlisted = sorted(set(range(len(labels))).difference(places))
            self._account_for(absent, table, [table.samples[k] for k in unlisted], labels)
        return labels

    def _account_for(
        self, absent: list[int], table: ExpressionTable, unlisted: list[str], labels: list[str]
    ) -> None:
        """Labels may cover more samples than the table, unless that could hide a misspelling."""
        names = [self._names[row] for row in absent]
        other = Path(table.where).name
        if unlisted:
            raise InputError(
                f"{self._table.row_place(absent[0])}: {other} has no sample {listing(names)}. "
                f"{suggestion(names[0], unlisted)} Correct the name, or remove the line."
            )
        for row, name in zip(absent, names, strict=True):
            if fold(self.texts[row]) not in map(fold, labels):
                raise InputError(
                    f"{self._table.row_place(row)}: class {self.texts[row]!r} has no samples, "
                    f"as {name!r} is not in {other}."
                )
        table.notes.append(f"{self._table.path.name}: not in {other}, so unused: {listing(names)}.")

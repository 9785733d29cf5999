"""Samples' classes: from a sheet of names and labels, matched to an expression table."""

from collections.abc import Sequence
from pathlib import Path

from mocu.errors import InputError, suggestion
from mocu.inputs.tables import MISSING, fold
from mocu.models.classifier.data.expression import (
    ID_NAMES,
    ExpressionTable,
    bare,
    listing,
    matched,
    open_table,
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


def label_column(names: Sequence[str], path: Path) -> int:
    """The one column that is plainly the labels."""
    found = [k for k, name in enumerate(names) if fold(name) in LABEL_NAMES]
    if len(found) != 1:
        raise InputError(
            f"{path}: it is not clear which of {listing([names[k] for k in found] or names)} holds "
            "the classes. Name it with `label`."
        )
    return found[0]


class LabelSheet:
    """A column of sample names and one of labels. Two columns need no header."""

    def __init__(self, path: Path, label: str | None) -> None:
        self.path = path
        table = open_table(path)
        if len(table.columns) < 2:
            raise InputError(f"{path}: labels need two columns: the sample's name, and its class.")
        ids = [k for k, name in enumerate(table.columns) if bare(name) in ID_NAMES]
        key = max(ids, key=lambda k: bool(table.columns[k]), default=0)
        if label is not None:
            column = table.index(label)
        elif len(table.columns) == 2 and fold(table.columns[key]) not in LABEL_NAMES:
            column = 1 - key
        else:
            column = label_column(table.columns, path)
        key = int(column == 0) if key == column else key
        self._header = table.columns[key], table.columns[column]
        self.title = table.columns[column]
        self._rows = [(line, cells[key], cells[column]) for line, cells in table.rows]
        self.names = [name for _, name, _ in self._rows]

    def labels_of(self, table: ExpressionTable) -> list[str]:
        """For each of the table's samples, with "" for none."""
        rows = [(1, *self._header)] * overlap(self._header[:1], table.samples) + self._rows
        labels = [""] * len(table.samples)
        absent = []
        listed = set()
        for (line, name, label), k in zip(
            rows, matched([row[1] for row in rows], table.samples), strict=True
        ):
            listed.add(k)
            if label.casefold() in MISSING:
                continue
            if k is None:
                absent.append((line, name, label))
            elif labels[k] and fold(labels[k]) != fold(label):
                raise InputError(
                    f"{self.path}: line {line}: {name!r} is both {labels[k]!r} and {label!r}."
                )
            else:
                labels[k] = label
        if absent:
            self._account_for(
                absent, table, [x for k, x in enumerate(table.samples) if k not in listed], labels
            )
        return labels

    def _account_for(
        self,
        absent: list[tuple[int, str, str]],
        table: ExpressionTable,
        unlisted: list[str],
        labels: list[str],
    ) -> None:
        """A sheet may cover more samples than the table, unless that could hide a misspelling."""
        names = [name for _, name, _ in absent]
        if unlisted:
            raise InputError(
                f"{self.path}: line {absent[0][0]}: {table.path.name} has no sample "
                f"{listing(names)}. {suggestion(names[0], unlisted)} Correct the name, or remove "
                "the line."
            )
        for line, name, label in absent:
            if fold(label) not in map(fold, labels):
                raise InputError(
                    f"{self.path}: line {line}: class {label!r} has no samples, as {name!r} is not "
                    f"in {table.path.name}."
                )
        table.notes.append(
            f"{self.path.name}: not in {table.path.name}, so unused: {listing(names)}."
        )

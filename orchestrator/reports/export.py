"""Writing tables and pages. A file is replaced whole or not at all."""

import csv
import re
from collections.abc import Iterable, Sequence
from io import StringIO
from os import PathLike
from pathlib import Path

from mocu.errors import InputError, as_path
from mocu.inputs.files import replacing
from mocu.inputs.tables.numbers import PLAIN
from mocu.reports.document import Cell, Section, Table

_FORMULA = re.compile(r"\s*[=+\-@\t\r＝＋－＠]")


def write_text(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            partial.write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None


def _inert(cell: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula, so it gets an apostrophe."""
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not PLAIN.fullmatch(cell)
    return f"'{cell}" if risky else cell


def write_csv(
    path: str | PathLike[str], columns: Sequence[str], rows: Iterable[Sequence[Cell]]
) -> None:
    writer = csv.writer(text := StringIO())
    writer.writerow(map(_inert, columns))
    writer.writerows(map(_inert, row) for row in rows)
    write_text(as_path("the file", path), text.getvalue())


def save_tables(sections: Iterable[Section], folder: Path) -> list[Path]:
    written: list[Path] = []
    for table in (part for part in sections if isinstance(part, Table) and part.rows):
        stem = re.sub(r"\W+", "_", table.title.casefold()).strip("_")[:80]
        path = folder / f"{stem}.csv"
        written.append(folder / f"{stem}_{len(written) + 1}.csv" if path in written else path)
        write_csv(written[-1], table.columns, table.rows)
    return written

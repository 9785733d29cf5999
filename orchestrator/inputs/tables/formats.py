"""Opening a table by what it is."""

from functools import partial
from pathlib import Path

from mocu.errors import InputError
from mocu.inputs.frames import Arrays
from mocu.inputs.tables.arrays import ArrayColumns, load_numpy, load_parquet
from mocu.inputs.tables.cells import TablePart
from mocu.inputs.tables.delimited import Delimited
from mocu.inputs.tables.header import Request
from mocu.inputs.tables.workbooks import Worksheet
from mocu.inputs.text import OFFICE, PARQUET, ZIP, file_type


def open_part(given: Path | Arrays, request: Request) -> TablePart:
    """A file's first bytes count for more than its name: many an `.xls` is text."""
    is_archive = isinstance(given, Path) and given.suffix.lower() == ".npz"
    if isinstance(given, Path) and file_type(given) in (ZIP, OFFICE) and not is_archive:
        return Worksheet(given, request)
    where = str(given) if isinstance(given, Path) else "the table"
    if request.sheet is not None:
        raise InputError(f"{where}: `sheet` is for a workbook, and this is not one.")
    if isinstance(given, Path):
        if given.suffix.lower() == ".npy":
            return ArrayColumns(where, partial(load_numpy, given), request.decimal)
        if not is_archive and file_type(given) != PARQUET:
            return Delimited(given, request)
        given = load_numpy(given) if is_archive else load_parquet(given)
    return ArrayColumns(where, lambda: given, request.decimal)

"""A sheet of an Excel or OpenDocument workbook."""

import unicodedata
import zipfile
from collections.abc import Iterator
from pathlib import Path
from warnings import catch_warnings

from mocu.errors import InputError, located, suggestion
from mocu.inputs.tables.cells import HEAD_ROWS, Row, Stored, fold
from mocu.inputs.tables.header import Request, likeliest_header
from mocu.inputs.tables.sheet import Sheet, holds_data
from mocu.memory import require_memory

MEMORY_PER_BYTE = 6
"""Of a workbook's unpacked XML, once its cells are Python objects."""


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return Stored(f"{value:.15g}")
    return unicodedata.normalize("NFC", str(value).strip())


def _sheets(path: Path, wanted: str | int | None) -> dict[str, list[Row]]:
    """The rows of the sheet that is wanted, or else of each that can be seen."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive, located(path):
                size = MEMORY_PER_BYTE * sum(member.file_size for member in archive.infolist())
                require_memory(size, "the workbook", "Save the sheet as CSV or Parquet.")
        # Newer versions warn that they will stop loading merged ranges, which are not used here.
        with path.open("rb") as file, catch_warnings(action="ignore", category=DeprecationWarning):
            book = CalamineWorkbook.from_filelike(file)
            names = [x.name for x in book.sheets_metadata if x.visible == SheetVisibleEnum.Visible]
            if wanted is not None:
                names = [_sheet_name(path, book.sheet_names, wanted)]
            values = {x: book.get_sheet_by_name(x).to_python(skip_empty_area=False) for x in names}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path}: not a workbook that can be read ({error}). If it is an archive, unpack it; "
            "if it has a password, save it without."
        ) from None
    sheets = {}
    for name, grid in values.items():
        rows = ((number, list(map(_text, row))) for number, row in enumerate(grid, 1))
        sheets[name] = [row for row in rows if holds_data(row[1])]
    return sheets


def _sheet_name(path: Path, names: list[str], wanted: str | int) -> str:
    if alike := [name for name in names if fold(name) == fold(str(wanted))]:
        return alike[0]
    if isinstance(wanted, int) and 1 <= wanted <= len(names):
        return names[wanted - 1]
    raise InputError(f"{path}: there is no sheet {wanted!r}. {suggestion(str(wanted), names)}")


class Worksheet(Sheet):
    """The sheet that is named, or the only one that has the wanted columns."""

    unit = "row"

    def __init__(self, path: Path, request: Request) -> None:
        sheets = {name: rows for name, rows in _sheets(path, request.sheet).items() if rows}
        if not sheets:
            raise InputError(f"{path}: the sheet is empty.")
        headers = {x: likeliest_header(rows[:HEAD_ROWS], request) for x, rows in sheets.items()}
        found = max(header.found for header in headers.values())
        names = [name for name, header in headers.items() if header.found == found]
        if len(names) > 1:
            raise InputError(
                f"{path}: the table may be on any of the sheets {', '.join(map(repr, names))}. "
                f'Name one, as in {{ file = "{path.name}", sheet = "{names[0]}" }}, or save it '
                "as a file of its own."
            )
        self.where, self._rows = f"{path}, sheet {names[0]!r}", sheets[names[0]]
        margin = min(next(k for k, x in enumerate(cells) if x) for _, cells in self._rows)
        for _, cells in self._rows:
            del cells[:margin]
        self._filled = {line for line, _ in self._rows}
        self._set_header(self._rows[:HEAD_ROWS], headers[names[0]].row, request)

    def _body(self) -> Iterator[Row]:
        return (row for row in self._rows if row[0] > self._start)

    def _follows_empty_row(self, line: int) -> bool:
        return line - 1 not in self._filled

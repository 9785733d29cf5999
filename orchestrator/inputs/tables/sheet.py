"""Cells as people lay them out: a title, a header, data, and notes or totals around them."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from mocu.errors import InputError
from mocu.inputs.tables.cells import Row, TablePart, fold, synonyms
from mocu.inputs.tables.header import Request, is_header, trimmed
from mocu.inputs.tables.numbers import is_number
from mocu.inputs.tables.summaries import without_summaries

COMMENT = re.compile(r"```|// |#(?:\s|#|$)")
"""How a line starts that is a comment, whatever else it holds."""
_REMARK = re.compile(r"//|#(?!N/A$|[A-Z/0]+[!?]$)")
"""A comment if it is alone in its row. A spreadsheet's error value is not."""
_RULE = re.compile(r"[-=:+| ]*[-=]{3}[-=:+| ]*")
_FOOTNOTE = re.compile(r"(sources?|notes?|generated|exported|end of)\b.+|[*†(].+", re.IGNORECASE)


def holds_data(cells: list[str]) -> bool:
    """Whether a row is more than empty, a comment or a ruled line."""
    first = cells[0] if cells else ""
    if first[:1] in ("#", "/", "`"):
        alone = not any(cells[1:])
        return not ((COMMENT.match(first) and first != "#") or (alone and _REMARK.match(first)))
    return any(cell and not (cell[0] in "-=:+" and _RULE.fullmatch(cell)) for cell in cells)


class Sheet(TablePart):
    """A text file or a sheet."""

    unit = "line"

    def _set_header(self, rows: list[Row], row: int, request: Request) -> None:
        """`rows` are the first few, of which `row` is the header or else the first of data."""
        (line, cells), below = rows[row], rows[row + 1 :]
        self.decimal, self._request = request.decimal, request
        self.header_place = self._line_place(line)
        self.has_header = is_header(self.header_place, cells, below, request)
        self._header, self._padded_width = trimmed(cells), len(cells)
        self._start = line if self.has_header else line - 1
        self._first_rows = below if self.has_header else rows[row:]
        if not self.has_header:
            width = max(len(trimmed(cells)) for _, cells in self._first_rows)
            self.columns = [str(k) for k in range(width)]
            return
        self.columns = [" ".join(name.split()) if "\n" in name else name for name in self._header]
        if request.found([bare := self.columns[0].lstrip("# ")]):
            self.columns[0] = bare
        if self._has_row_names(below):
            self.columns.insert(0, "")

    def _has_row_names(self, below: list[Row]) -> bool:
        """R leaves out the header's first cell, above the row names."""
        width, names = len(self._header), [cells[0] for _, cells in below]
        longer = sum(len(trimmed(cells)) == width + 1 for _, cells in below)
        if self._padded_width > width or 2 * longer <= len(below) or len(set(names)) < len(names):
            return False
        if not any(map(is_number, names)):
            return not _ends_in_notes(below, width)
        if not all(map(str.isdecimal, names)):
            return False
        # Between commas, the extra cell could also come from a decimal comma.
        counted = all(int(b) == int(a) + 1 for a, b in pairwise(["0", *names]))
        return self.separator != "," or counted or self._is_quoted(below[0][0])

    def _is_quoted(self, line: int) -> bool:
        return False

    @abstractmethod
    def _body(self) -> Iterator[Row]:
        """The rows below the header that hold data."""

    @abstractmethod
    def _follows_empty_row(self, line: int) -> bool: ...

    def _line_place(self, line: int) -> str:
        return f"{self.where}: {self.unit} {line}"

    def row_place(self, row: int) -> str:
        return self._line_place(self.rows[row][0])

    @cached_property
    def rows(self) -> list[Row]:
        width, rows = len(self.columns), self._without_footnotes(list(self._body()))
        if self.has_header and not all(map(is_number, self._header)):  # as in files joined up
            first, size = self._header[0], len(self._header)
            rows = [row for row in rows if row[1][0] != first or row[1][:size] != self._header]
        rows = self._without_hashed(rows)
        for line, cells in rows:
            if len(cells) == width:
                continue
            # What stands in a spreadsheet's margin is under an empty cell of the header.
            if len(cells) != self._padded_width and any(cells[width:]):
                raise InputError(
                    f"{self._line_place(line)}: {len(trimmed(cells))} cells under a header of "
                    f"{width}. Quote any value that holds {self.separator!r}."
                )
            cells[width:] = []
            cells += [""] * (width - len(cells))
        rows = [row for row in rows if any(row[1])]
        if not rows:
            raise InputError(f"{self.where}: there are no rows below the header.")
        asked = (*self._request.wanted, *self._request.hints)
        kept = {fold(name) for wanted in asked for name in synonyms(wanted)}
        apart = {line for line, _ in rows[-50:] if self._follows_empty_row(line)}
        data = without_summaries(rows, apart, kept, self._line_place)
        if len(data) < len(rows):
            lines = sorted({line for line, _ in rows} - {line for line, _ in data})
            listed = ", ".join(map(str, lines))
            self.notes = [f"{self.where}: left out as a summary: {self.unit} {listed}."]
        return data

    def _without_footnotes(self, rows: list[Row]) -> list[Row]:
        """Sentences under the table, set apart from it or starting as notes do."""
        end = len(rows)
        for k in range(len(rows) - 1, 0, -1):
            line, (text, *others) = rows[k]
            if any(others) or is_number(text) or len(self.columns) == 1:
                break
            if _FOOTNOTE.fullmatch(text) or (text.count(" ") > 1 and self._follows_empty_row(line)):
                end = k
        return rows[:end]

    def _without_hashed(self, rows: list[Row]) -> list[Row]:
        """`#1` may be a row's name, and `#dry,1,2` a row that is switched off."""
        hashed = {
            line: cells
            for line, cells in rows
            if cells[0][:1] == "#" and _REMARK.match(cells[0]) and not self._is_quoted(line)
        }
        if 2 * len(hashed) > len(rows):
            return rows
        for line, cells in hashed.items():
            if len(trimmed(cells)) == len(self.columns) and any(map(is_number, cells)):
                raise InputError(
                    f"{self._line_place(line)}: {cells[0]!r} may start a comment or a row of "
                    "data. Put a space after the # of a comment, or remove the # from data."
                )
        return [row for row in rows if row[0] not in hashed]


def _ends_in_notes(rows: list[Row], width: int) -> bool:
    """Whether it is the last column that lacks a name: there are notes in only some rows."""
    return any(len(cells) == width for _, cells in rows)

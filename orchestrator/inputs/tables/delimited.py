"""Delimited text with any usual separator. A big plain file is read by NumPy."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice, pairwise, repeat
from pathlib import Path

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError
from mocu.inputs.tables.cells import HEAD_ROWS, Blocks, Row
from mocu.inputs.tables.header import (
    Request,
    all_numbers,
    likeliest_header,
    trimmed,
    usual_width,
)
from mocu.inputs.tables.numbers import is_number, marks_shown
from mocu.inputs.tables.sheet import COMMENT, Sheet, holds_data
from mocu.inputs.tables.summaries import MAX_SUMMARIES, SUMMARY
from mocu.inputs.text import read_text

MAX_BYTES = 10**9
SEPARATORS = ",\t;|"
"""Spaces separate too, where none of these does."""
MAX_SEARCHED_LINES = 2000
"""A longer plain file is searched for summary rows only at its ends."""

_END_COMMENT = re.compile(r'(?<=\d)\s+#\s[^"]*$')
_THREE_DECIMALS = re.compile(r"\.\d{3}(?!\d)")
_QUOTED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+')
_WORDS = re.compile(r"[^\W\d_]+(?:[. -]+[^\W\d_]+)*")
_END_OF_WARM_UP = "# Adaptation terminated"

_Layout = tuple[tuple[float, ...], str, list[Row], int]


def _is_comment(line: str, separator: str) -> bool:
    is_cell = separator == "\t" and line[:2] == "#\t"
    return bool(COMMENT.match(line.lstrip(" "))) and not is_cell


def _records(path: Path, lines: Sequence[str], separator: str, start: int) -> Iterator[Row]:
    """The rows that hold data, each with the line that it starts on."""
    first_line = 0

    def without_comments() -> Iterator[str]:
        nonlocal first_line
        for number, line in enumerate(islice(lines, start, None), start + 1):
            if not first_line:  # otherwise a quoted cell goes on
                if "#" in line or line[:1] in "/`":
                    if _is_comment(line, separator):
                        continue
                    line = _END_COMMENT.sub("", line)
                first_line = number
            yield f"{line.strip() if separator == ' ' else line}\n"

    try:
        for row in csv.reader(without_comments(), delimiter=separator, skipinitialspace=True):
            cells = [unicodedata.normalize("NFC", cell.strip()) for cell in row]
            if holds_data(cells):
                yield first_line, cells
            first_line = 0
    except csv.Error as error:
        raise InputError(f"{path}: line {first_line}: {error}.") from None


def split_rows(path: Path, lines: Sequence[str], separator: str) -> Iterator[Row]:
    """The rows that hold anything, with comments, spaces and empty trailing cells removed."""
    return ((line, trimmed(cells)) for line, cells in _records(path, lines, separator, 0))


class Delimited(Sheet):
    def __init__(self, path: Path, request: Request) -> None:
        self._path, self.where = path, str(path)
        text = read_text(path, MAX_BYTES)
        self._lines = text.split("\n")
        self._may_have_comments = "#" in text or ("/" in text and "//" in text)
        layouts: list[_Layout] = []
        for separator in (*SEPARATORS, " "):
            if separator == " " and any(rank[1] and rank[0] for rank, *_ in layouts):
                break
            with suppress(InputError):  # under the wrong separator a line can be one huge cell
                if rows := list(islice(_records(path, self._lines, separator, 0), HEAD_ROWS)):
                    layouts += self._layout(rows, separator, request)
        if not layouts:
            raise InputError(f"{path}: the file is empty, or is not a table.")
        _, self.separator, rows, row = max(layouts, key=lambda layout: layout[0])
        self._set_header(rows, row, request)
        self._skip_warm_up()

    def _layout(self, rows: list[Row], separator: str, request: Request) -> list[_Layout]:
        """How likely this separator is, with the first rows and the header's place among them."""
        if separator == "," and self._is_one_column(rows):
            return []
        if commented := self._commented_header(rows, separator, request):
            rows = [commented, *rows]
        found, wide, row = likeliest_header(rows, request)
        line, width = rows[row][0], len(trimmed(rows[row][1]))
        if separator == " ":
            if not 0 <= usual_width(rows) - width <= 1 or usual_width(rows) == 1:
                return []
            if row and len(rows[row - 1][1]) == 1 and self._is_quoted(rows[row - 1][0]):
                row -= 1  # R's header over one column
        sample = [cell for _, cells in rows[row + 1 : row + 6] for cell in cells[:6]]
        numeric = sum(map(is_number, sample)) / max(1, len(sample))
        # Spaces come last, unless they stand between quoted names.
        preference = 1
        if separator == " ":
            preference = 2 if _QUOTED_NAMES.fullmatch(self._lines[line - 1]) else 0
        return [((found, wide, preference, -line, numeric, width), separator, rows, row)]

    def _is_one_column(self, rows: list[Row]) -> bool:
        """Whether there is one name, over numbers with commas in them."""
        lines = [self._lines[line - 1] for line, _ in rows[1:]]
        alone = len(rows[0][1]) == 1 and " " not in rows[0][1][0]
        return alone and any("," in line for line in lines) and all(map(is_number, lines))

    def _commented_header(self, rows: list[Row], separator: str, request: Request) -> Row | None:
        """`np.savetxt` writes its header as the last comment above the data."""
        line, first = rows[0][0] - 1, trimmed(rows[0][1])
        if not line or not self._lines[line - 1].startswith("#"):
            return None
        text = self._lines[line - 1].lstrip("# ")
        for between in (separator, *SEPARATORS, " "):
            for _, names in split_rows(self._path, [text], between):
                named = request.found(names) > request.found(first)
                fits = len(names) == len(first) and not all_numbers(names)
                sentence = between == " " != separator
                if fits and (named or (all_numbers(first) and not sentence)):
                    return line, names
        return None

    def _skip_warm_up(self) -> None:
        """Stan writes any warm-up draws above a comment that ends them."""
        if self.columns[0] != "lp__":
            return
        header, start = self._lines[self._start - 1], self._start
        for k, line in enumerate(self._lines):
            if line == header:  # chains may have been joined into one file
                start = k + 1
            elif line == _END_OF_WARM_UP:
                self._lines[start:k] = ["#"] * (k - start)

    def _is_quoted(self, line: int) -> bool:
        return self._lines[line - 1].startswith('"')

    def _follows_empty_row(self, line: int) -> bool:
        return not self._lines[line - 2].strip(f'{self.separator} "')

    def _body(self) -> Iterator[Row]:
        return _records(self._path, self._lines, self.separator, self._start)

    @cached_property
    def _plain_lines(self) -> list[str] | None:
        """The lines of data, if there is nothing in them to explain."""
        lines = self._lines[self._start :]
        body = list(filter(None, lines))
        if self._may_have_comments:
            body = [line for line in body if not _is_comment(line, self.separator)]
            if any(line.lstrip(' "').startswith(("#", "//")) for line in body):
                return None
        # A summary may have no label, and stand apart.
        if not body or body[-1].lstrip(' "').startswith(self.separator):
            return None
        if any(not a and b[:1] not in "#" for a, b in pairwise(lines[-MAX_SUMMARIES:])):
            return None
        ends = body if len(body) <= MAX_SEARCHED_LINES else [body[0], *body[-MAX_SUMMARIES:]]
        labels = "\n".join(line[:120] for line in ends)
        if any(map(SUMMARY.search, set(_WORDS.findall(labels)))):
            return None
        if self.separator == " ":
            widths = {len(line.split()) for line in body}
        else:
            widths = {count + 1 for count in set(map(str.count, body, repeat(self.separator)))}
        return body if widths == {len(self.columns)} else None

    def head(self, column: int) -> list[str]:
        if "rows" in vars(self) or self._plain_lines is None:
            return super().head(column)
        return [cells[column] for _, cells in self._first_rows if column < len(cells)]

    def blocks(self, columns: Sequence[int]) -> Blocks | None:
        if (body := self._plain_lines) is None or self.decimal == ",":
            return None
        numbered = self.has_header and is_number(self.columns[columns[0]])
        if numbered and self._lines[self._start - 1] in body:  # a repeated header would pass
            return None
        try:
            values = np.loadtxt(
                body,
                delimiter=None if self.separator == " " else self.separator,
                usecols=columns,
                ndmin=2,
                comments=None,
                quotechar='"',
            )
        except ValueError:
            return None
        if not np.isfinite(values).all() or not self._points_are_decimal(body, columns, values):
            return None
        return len(values), values.__getitem__

    def _points_are_decimal(self, body: list[str], columns: Sequence[int], values: Floats) -> bool:
        """A quick proof that no point stands between thousands. Without one, `Notation` judges."""
        first = (cell for k in columns[:10] for cell in self.head(k)[:20])
        if self.decimal or "." in marks_shown(first):
            return True
        if not any(map(_THREE_DECIMALS.search, body)):
            return True
        if self.separator == ",":
            return not any('"' in line for line in body)
        if self.separator == ";" or any("," in line for line in body):
            return False
        large = np.abs(values[(values >= 100) | (values <= -100)])
        return not ((large < 1000) & (large == large.round())).any()

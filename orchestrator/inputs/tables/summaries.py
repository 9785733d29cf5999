"""Rows of totals, means and the like, which people put under their data."""

import re
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError
from mocu.inputs.tables.cells import Row, fold
from mocu.inputs.tables.numbers import is_number, written
from mocu.inputs.tables.row_numbers import counts_rows

_TOTAL = r"(?:grand |sub-? ?)?totals?|sums?|summe|gesamt|somme|totale|totaal|suma|σ"
_MEAN = r"means?|averages?|avg|mittelwert|moyenne|promedio"
_DEVIATION = r"st(?:d|andard)?[. ]*dev(?:iation)?"
_STATISTICS: dict[str, Callable[[Floats], Sequence[float]]] = {
    _TOTAL: lambda x: [x.sum()],
    rf"{_MEAN}|overall|all": lambda x: [x.mean(), x.sum()],
    r"median": lambda x: [float(np.median(x))],
    rf"{_DEVIATION}|s\.?d|std": lambda x: [x.std(), x.std(ddof=1)],
    r"s\.?e\.?m?|st(?:d|andard)[. ]*err(?:or)?": lambda x: [x.std(ddof=1) / len(x) ** 0.5],
    r"var(?:iance)?": lambda x: [x.var(), x.var(ddof=1)],
    r"min(?:imum)?": lambda x: [x.min()],
    r"max(?:imum)?": lambda x: [x.max()],
    r"count|n": lambda x: [len(x)],
}
SUMMARY = re.compile(rf"\b(?:{'|'.join(_STATISTICS)})\b", re.IGNORECASE)
"""A word that may label a summary. `MAX` is also a gene, and `SD` a state."""
_SURELY = re.compile(rf"(?:{_TOTAL}|{_MEAN}|median|{_DEVIATION})\.?(?: ?\(.*\))?:?")
_SPREAD = re.compile(
    r"(?:[\d.,]+ ?%.*|q[1-3]|iqr|range|cv|(?:lower|upper)\b.*|.*(?:cent|nt|rt)ile)"
)
_SUBTOTAL = re.compile(r"(?:grand |sub-? ?)totals?\b.*")
MAX_SUMMARIES = 20


def _label(cells: list[str]) -> str:
    """The first cell of text."""
    return next((cell for cell in cells[:4] if cell and not is_number(cell)), "")


def _are_names(cells: list[str]) -> bool:
    return counts_rows(cells) or not any(map(is_number, cells))


def _is_statistic(cells: list[str], data: Sequence[Row], pattern: str) -> bool:
    """Whether every number of the row is that statistic of the data, as far as it has digits."""
    checked = 0
    for k, cell in enumerate(cells):
        if checked == 8 or not (own := written(cell)):
            continue
        column = [number for _, row in data if (number := written(row[k]))]
        if len(column) < 2:
            return False
        agrees = False
        for mark, text in own.readings.items():
            values = np.array([float(x.readings.get(mark, "nan")) for x in column])
            # Among zeros and ones, any row would be a rounded mean.
            rounding = 0.51 * 10.0 ** min(0, int(Decimal(text).as_tuple().exponent))
            rounding = min(rounding, 0.1 * float(np.ptp(values)))
            with np.errstate(all="ignore"):
                expected = _STATISTICS[pattern](values)
            agrees |= bool(np.isclose(expected, float(text), rtol=1e-6, atol=rounding).any())
        if not agrees:
            return False
        checked += 1
    return checked > 0


def _sums_up(cells: list[str], data: Sequence[Row]) -> bool:
    """Whether the row holds what its label says. Without a label, totals or means."""
    word = SUMMARY.search(label := fold(_label(cells)))
    if label == "average" and len(data) < 3:  # as likely a case between `low` and `high`
        return False
    patterns = [x for x in _STATISTICS if re.fullmatch(x, word[0] if word else "all", re.I)]
    return bool(patterns) and _is_statistic(cells, data, patterns[0])


def without_summaries(
    rows: list[Row], apart: Collection[int], kept: Collection[str], place: Callable[[int], str]
) -> list[Row]:
    """The rows of data. One that may be either is refused.

    `apart` holds the lines that follow an empty row, and `kept` folded labels that are data.
    """

    def refuse(line: int, what: str, remedy: str) -> InputError:
        return InputError(f"{place(line)}: {what}. Remove it; or, if it is data, {remedy}.")

    labels = [fold(_label(cells)) for _, cells in rows[-MAX_SUMMARIES - 1 :]]
    end = len(rows)
    for label in reversed(labels[1:]):
        line, cells = rows[end - 1]
        bare = not label and (line in apart or (not cells[0] and bool(rows[0][1][0])))
        named = SUMMARY.search(label) or _SPREAD.fullmatch(label or fold(cells[0]))
        if label in kept or not (bare or named) or (label and labels.count(label) > 1):
            break
        end -= 1
    # The summaries start at the first of these rows that proves to be one.
    for start in range(end, len(rows)):
        (line, cells), data = rows[start], rows[:start]
        label = _label(cells)
        if label and any(label in above[:4] for _, above in data):
            continue
        sure = bool(_SURELY.fullmatch(fold(label)))
        if (SUMMARY.search(label) or not label) and _sums_up(cells, data):
            if not label and cells[0]:
                if len(data) < 2 or any(other in apart for other, _ in data[1:]):
                    continue
                what = "this row holds the totals or means of those above"
                raise refuse(line, what, "remove the empty row above it")
            if not label and not _are_names([row[0] for _, row in data]):
                what = "this row holds the totals or means of those above"
                raise refuse(line, what, "fill its first cell")
            if sure or not label or len(data) > 2:
                rows = data
                break
        if sure:
            raise refuse(line, f"{label!r} is a summary row", "rename it or move it up")
        if not label and not cells[0] and line in apart and all(row[0] for _, row in data):
            what = "this row stands apart and has no name, like a summary"
            raise refuse(line, what, "name it")
    for k, (line, cells) in enumerate(rows):
        label = cells[0].casefold()
        if "total" not in label or label in kept or not any(map(is_number, cells)):
            continue
        others = rows[:k] + rows[k + 1 :] if k == 0 else []
        if others and _SURELY.fullmatch(label) and _sums_up(cells, others):
            return without_summaries(others, apart, kept, place)
        if _SUBTOTAL.fullmatch(label) or (SUMMARY.search(label) and _is_subtotal(rows, k)):
            raise refuse(line, f"{cells[0]!r} is a summary row", "rename it")
    return rows


def _is_subtotal(rows: list[Row], row: int) -> bool:
    """Whether it adds up the rows since the last total, of which there are several."""
    start = row
    while start and "total" not in rows[start - 1][1][0].casefold():
        start -= 1
    return _is_statistic(rows[row][1], rows[start:row], _TOTAL)

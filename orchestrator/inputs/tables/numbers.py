"""Numbers as people write them: either decimal mark, grouped thousands, percent and currency."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from mocu.errors import InputError
from mocu.inputs.tables.cells import MISSING, Stored

PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
"""A number as programs write it."""
_CURRENCY = r"(?:US|[ACR])?\$|[¢-¥₠-₿]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|SEK|NOK|DKK"
_WRITTEN = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_CURRENCY})? ?(?P<inner>[-+]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?"
    rf" ?(?P<after>%|{_CURRENCY})?"
)
_ACCOUNTING = re.compile(rf"((?:{_CURRENCY})?) ?\(([^-+]+)\)( ?(?:%|{_CURRENCY})|)")
_LOOKALIKES = str.maketrans(
    "−–\u00a0\u202f\u2009’％＋－．，０１２３４５６７８９", "--   '%+-.,0123456789"
)
_DIGITS = {
    ".": re.compile(
        r"(?P<whole>\d*|[1-9]\d{0,2}(?P<gap>[,' ])(?:\d{3}(?P=gap))*\d{3}"
        r"|[1-9]\d?(?:,\d\d)+,\d{3})"  # lakhs and crores
        r"(?:\.(?P<fraction>\d*))?"
    ),
    ",": re.compile(
        r"(?P<whole>\d*|[1-9]\d{0,2}(?P<gap>[.' ])(?:\d{3}(?P=gap))*\d{3})(?:,(?P<fraction>\d+))?"
    ),
}
_POINT_IN_DOUBT = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_INFINITE = re.compile(r"[-+−]?inf(inity)?", re.IGNORECASE)


class Written(NamedTuple):
    """A number's text, taken apart."""

    readings: dict[str, str]
    """The plain text under each decimal mark that makes sense of it."""
    unit: str
    """`%`, a currency or nothing."""

    @property
    def in_doubt(self) -> bool:
        return len(set(self.readings.values())) > 1


def written(text: str) -> Written | None:
    """None for what is not a number."""
    if isinstance(text, Stored):
        return Written({".": text, ",": text}, "")
    text = text.translate(_LOOKALIKES).strip()
    if bracketed := _ACCOUNTING.fullmatch(text):
        text = "-" + "".join(bracketed.groups())
    found = _WRITTEN.fullmatch(text)
    if not found or (found["sign"] and found["inner"]) or (found["before"] and found["after"]):
        return None
    readings = {}
    for mark, pattern in _DIGITS.items():
        digits = pattern.fullmatch(found["digits"])
        if digits and not (digits["gap"] and found["exponent"]):
            plain = found["sign"] + found["inner"] + re.sub(r"\D", "", digits["whole"])
            plain += f".{digits['fraction']}" if digits["fraction"] else ""
            if found["after"] == "%":
                plain = f"{Decimal(plain) / 100:f}"
            readings[mark] = plain + (found["exponent"] or "")
    return Written(readings, found["before"] or found["after"] or "") if readings else None


def beyond_doubt(text: str) -> str | None:
    """The text that `float` reads, for the usual numbers that anyone would read alike."""
    if isinstance(text, Stored):
        return text
    plain = text.replace(",", ".")
    return plain if PLAIN.fullmatch(plain) and not _POINT_IN_DOUBT.fullmatch(plain) else None


def is_number(text: str) -> bool:
    """Whether the text is meant as a number, such as `-1e3`, `0,5`, `1 200.5`, `30%` or `$5`."""
    return bool(PLAIN.fullmatch(text) or _INFINITE.fullmatch(text) or written(text))


def mostly_numbers(cells: Iterable[str]) -> bool:
    """Whether at least half of the first cells that are not missing are numbers.

    Such a column is to be read with `DataTable.numbers`, which then names any stray word.
    """
    first = list(islice((cell for cell in cells if cell.casefold() not in MISSING), 25))
    return 2 * sum(map(is_number, first)) >= len(first)


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell proves: `0,5` and `1.234.567` show a comma."""
    marks: set[str] = set()
    for cell in cells:
        if "." not in cell and "," not in cell:
            continue
        if beyond_doubt(cell) and not isinstance(cell, Stored):
            marks.add("." if "." in cell else ",")
        elif (number := written(cell)) and len(number.readings) == 1:
            marks.update(number.readings)
    return marks


def plain_number(number: Written, text: str, decimal: str | None, remedy: str = "") -> str:
    """The text that `float` reads. The `decimal` mark matters only for such as `1,200`."""
    if not number.in_doubt:
        return next(iter(number.readings.values()))
    if decimal:
        return number.readings[decimal]
    small, large = sorted(map(float, number.readings.values()), key=abs)
    raise InputError(
        f"{text!r} is ambiguous: it may be {small:g} or {large:g}. Write numbers without "
        f"thousands separators, and a fraction with more or fewer than three digits{remedy}."
    )


def finite(plain: str | None, text: str) -> float:
    if plain is None or not math.isfinite(value := float(plain)):
        found = repr(text) if text else "an empty cell"
        raise InputError(f"expected a finite number, such as -1234.5, but found {found}.")
    return value


def parse_number(text: str) -> float:
    """One number that was typed: `0,5`, `1 200.5`, `30%` (which is 0.3) or `$5`.

    A lone point is a decimal point. `1,200`, or what is not a finite number, is an `InputError`.
    """
    number = written(text)
    return finite(number and plain_number(number, text, "." if "." in text else None), text)

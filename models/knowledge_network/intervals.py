"""Intervals as papers state them: "about ten times", "at least 25", "9 to 11", "10%"."""

import re
from math import inf

from mocu.errors import InputError

Interval = tuple[float, float]

_NUMBER = r"([-+]?(?:inf|∞|(?:\d+[.,]?\d*|\.\d+)(?:e[-+]?\d+)?))\s*(%?)"
_ABOUT = re.compile(rf"(?:about|around|roughly|approximately|~|≈)?\s*{_NUMBER}")
_AT_LEAST = re.compile(rf"(?:at least|more than|above|over|>=?|≥)\s*{_NUMBER}")
_AT_MOST = re.compile(rf"(?:at most|less than|below|under|up to|<=?|≤)\s*{_NUMBER}")
_BETWEEN = re.compile(rf"{_NUMBER}\s*(?:to|\.\.|-|–)\s*{_NUMBER}")
_SPAN = re.compile(rf"between\s*{_NUMBER}\s*and\s*{_NUMBER}")
_MARGIN = re.compile(rf"{_NUMBER}\s*(?:±|\+/?-)\s*{_NUMBER}")
_PAIR = re.compile(rf"\[\s*{_NUMBER}\s*,\s*{_NUMBER}\s*\]")
_THOUSANDS = re.compile(r"[1-9]\d*,\d{3}")
_TIMES = re.compile(r"[-\s]*(?:times|fold|x|×)$")
_COUNTS = "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"
_WORDS = {word: str(k) for k, word in enumerate(_COUNTS, 1)} | {"twice": "2", "half": "0.5"}
_WORD = re.compile(rf"\b({'|'.join(_WORDS)})(?:\b|(?=fold))")


def rounded(value: float) -> float:
    """Twelve digits, so that 0.1 × 1.1 and 0.11 are one end and leave no sliver between them."""
    return float(f"{value:.12g}") + 0.0


def _value(digits: str, percent: str) -> float:
    return rounded(float(digits.replace(",", ".").replace("∞", "inf")) / (100 if percent else 1))


def parse_interval(given: str, about: float) -> Interval:
    """A lone number x stands for x ± `about` × x."""
    text = " ".join(given.split()).casefold().replace("−", "-")
    text = _TIMES.sub("", _WORD.sub(lambda word: _WORDS[word[1]], text))
    if _THOUSANDS.search(text) or re.fullmatch(r"[1-9]\d*,\d+", text):
        raise InputError(f"{given!r} is ambiguous. Write decimals as 1.5, and ranges as 1 to 5.")
    if found := _ABOUT.fullmatch(text):
        value = _value(*found.groups())
        low, high = rounded(value - about * abs(value)), rounded(value + about * abs(value))
    elif found := _AT_LEAST.fullmatch(text):
        low = _value(*found.groups())
        high = inf
    elif found := _AT_MOST.fullmatch(text):
        low = -inf
        high = _value(*found.groups())
    elif (found := _MARGIN.fullmatch(text)) and found[2] == found[4]:
        value, margin = _value(found[1], found[2]), _value(found[3], found[4])
        low, high = rounded(value - margin), rounded(value + margin)
    elif found := _BETWEEN.fullmatch(text) or _SPAN.fullmatch(text) or _PAIR.fullmatch(text):
        low, high = _value(found[1], found[2] or found[4]), _value(found[3], found[4])
    else:
        raise InputError(
            f"{given!r} is not a number or a range. Write, for example, 'about 10', "
            "'9 to 11', 'at least 25' or 'at most 0.2'."
        )
    if not low < high:
        raise InputError(
            f"{given!r} leaves no room. Give a range with the lower end first, such as "
            "'0.1 to 0.2' or 'at most 0.001'."
        )
    return low, high


def interval_text(interval: Interval) -> str:
    low, high = interval
    return f"at least {low:g}" if high == inf else f"{low:g} to {high:g}"

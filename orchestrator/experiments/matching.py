"""Names and values as people type them: in any case, with any spacing, and 1.0 for 1."""

import re
from collections.abc import Sequence
from contextlib import suppress
from math import isfinite

import numpy as np

from mocu.errors import InputError, choices, suggestion

_NUMBER = re.compile(r"\d*\.?\d+")


def value_text(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def finite_number(what: str, told: object) -> float:
    """`what` names the value in the error."""
    with suppress(ValueError):
        if isfinite(value := float(str(told).replace("−", "-"))):
            return value
    raise InputError(f"{what} must be a finite number, not {told!r:.80}.")


def plain(value: object) -> str:
    """What is left of a name or a value when case, spaces and the form of numbers are ignored."""
    text = "".join(str(value).split()).casefold().replace("−", "-")
    with suppress(ValueError):
        if isfinite(number := float(text)):
            return repr(int(number)) if number.is_integer() else value_text(number)
    return text


def alike(told: object, names: Sequence[str]) -> int | None:
    """The place of the one name that `told` stands for."""
    if str(told) in names:
        return names.index(str(told))
    wanted = plain(told)
    places = [k for k, name in enumerate(names) if plain(name) == wanted]
    if not places and isinstance(told, bool | np.bool_):
        return alike(int(told), names)
    return places[0] if len(places) == 1 else None


def hint(told: str, names: Sequence[str]) -> str:
    """A suggestion, but never of a name with other numbers: that is another size or setting."""
    numbers = list(map(float, _NUMBER.findall(told)))
    same = [name for name in names if list(map(float, _NUMBER.findall(name))) == numbers]
    advice = suggestion(told, same)
    return advice if advice.startswith("Did") else choices(names)


def place_among(told: object, names: Sequence[str], what: str) -> int:
    if (place := alike(told, names)) is None:
        raise InputError(f"{told!r:.200} is not {what}. {hint(str(told), names)}")
    return place


def assignments(text: str, keys: Sequence[str]) -> tuple[str, list[tuple[str, str]]]:
    """Split text at each `key=`: what comes before the first, and each key with its value.

    Values may hold spaces. Pairs are parted by spaces, commas or semicolons.
    """
    if not keys:
        return text.strip(), []
    pattern = "|".join(map(re.escape, sorted(keys, key=len, reverse=True)))
    head, *rest = re.split(rf"(?:^|(?<=[\s,;]))({pattern})\s*=", text, flags=re.IGNORECASE)
    spelt = {key.casefold(): key for key in keys}
    pairs = zip(rest[::2], rest[1::2], strict=True)
    return head.strip(" \t,;"), [
        (key if key in keys else spelt[key.casefold()], value.strip(" \t,;"))
        for key, value in pairs
    ]

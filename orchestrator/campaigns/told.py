"""Results as a user gave them, one by one or in a table."""

import re
from functools import cache
from typing import NamedTuple

from mocu.errors import InputError
from mocu.experiments.catalogue import Catalogue
from mocu.inputs.tables import DataTable

_COLUMNS = ("experiment", "test"), ("outcome", "result")
_DIGIT = re.compile(r"\d")
_PLAIN_NUMBER = re.compile(r"[-+]?[\d.]+")
_ASSIGNED_COMMA = re.compile(r"(=\s*[-+−]?\d+),(?!\d{3}\b)(?=\d)")
"""The decimal comma of `hours=7,5`. Before three digits it might part thousands."""


class Told(NamedTuple):
    experiment: str
    outcome: object
    id: str | None = None
    place: str | None = None
    """Its row, if it comes from a table."""


def told_in(given: object, catalogue: Catalogue) -> tuple[str, list[Told]]:
    """What to call a table, and its results, with numbers read in the table's own notation."""
    table = DataTable(given, _COLUMNS)
    experiments, outcomes = map(table.text, _COLUMNS)
    ids = table.text("id") if table.has("id") else [""] * len(outcomes)

    @cache
    def is_understood(experiment: str, outcome: str) -> bool:
        try:
            catalogue.observation(experiment, outcome)
        except InputError:
            return False
        return True

    numbers = []
    for row, (experiment, outcome) in enumerate(zip(experiments, outcomes, strict=True)):
        if not _DIGIT.search(outcome) and "," not in experiment:
            continue
        # `1,2` or `10%` may be an outcome's name, or a list.
        as_written = is_understood(experiment, outcome)
        if not as_written:
            experiments[row] = _ASSIGNED_COMMA.sub(r"\1.", experiment)
            outcomes[row] = _ASSIGNED_COMMA.sub(r"\1.", outcome)
        if "=" not in outcome and (not as_written or _PLAIN_NUMBER.fullmatch(outcome)):
            numbers.append(row)
    for row, text in zip(numbers, table.plain_text(_COLUMNS[1], numbers), strict=True):
        outcomes[row] = text
    rows = enumerate(zip(experiments, outcomes, ids, strict=True))
    return table.where, [Told(e, x, key or None, table.row_place(k)) for k, (e, x, key) in rows]

"""Columns that only keep count: row numbers, and what a sampler notes about its draws."""

import re
from itertools import pairwise

from mocu.inputs.tables.cells import TablePart, fold

_ALWAYS = re.compile(r"|unnamed: \d+(\.\d+)?|\.(chain|iteration|draw)|[a-z_]+__|__index_level_\d__")
_INDEX = re.compile(
    r"\.\.\.\d+|index|idx|level_0|row[ ._]?(name|num|number|id|no)?s?|#|.*[ ._]id|id"
)
"""Names under which any distinct whole numbers are row numbers: the rows may have been sorted."""
_FROM_R = re.compile(r"X(\.\d+)?")
_COUNTER = re.compile(
    r"((x|v|column)[ .]?1|[xin]|n[or°º]|num|number|(s|sl|sr|serial)[. ]*no|obs|observation|order"
    r"|sim|simulation|iter|iteration|draw|run|rep|replicate|sample|trial|case|record|entry|item"
    r"|patient|subject|scenario|state|model|psa|(std|run) ?order)[ ._]?(no|nr|num|number|id|#)?\.?"
)


def counts_rows(cells: list[str], at_least: int = 2) -> bool:
    """Whether the cells are 1, 2, 3, … or 0, 1, 2, …"""
    if len(cells) < at_least or cells[0] not in ("0", "1") or not all(map(str.isdecimal, cells)):
        return False
    return all(int(b) == int(a) + 1 for a, b in pairwise(cells))


def is_bookkeeping(part: TablePart, column: int) -> bool:
    name = fold(title := part.columns[column])
    if _ALWAYS.fullmatch(name):
        return True
    if name in ("chain", "draw"):  # ArviZ's
        return {"chain", "draw"} <= set(map(fold, part.columns))
    from_r = column < 3 and bool(_FROM_R.fullmatch(title))
    if not (from_r or _INDEX.fullmatch(name) or _COUNTER.fullmatch(name)):
        return False
    if name in ("x", "x1", "v1") and not {"y", "x2", "v2"}.isdisjoint(map(fold, part.columns)):
        return counts_rows(part.head(column), 8)  # one of a series of names
    cells = part.head(column)
    if counts_rows(cells):
        return True
    distinct = len(set(cells)) == len(cells) > 1 and all(map(str.isdecimal, cells))
    return distinct and (bool(_INDEX.fullmatch(name)) or (from_r and len(cells) >= 8))

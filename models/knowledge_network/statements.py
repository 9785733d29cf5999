"""Statements from the study or a table, checked and put as claims."""

import re
from collections.abc import Callable, Iterator
from math import inf
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mocu.errors import InputError, located, suggestion
from mocu.inputs.schema import TableSource
from mocu.inputs.tables import DataTable, fold
from mocu.models.knowledge_network.claims import ANTAGONISM, MONOTONE, Ballot, Claim
from mocu.models.knowledge_network.intervals import Interval, parse_interval, rounded
from mocu.models.knowledge_network.network import Network
from mocu.models.knowledge_network.schema import BOUND, KnowledgeNetwork, Statement

MAX_CAUSES = 12
BLANKS = "", "n/a", "#n/a", "nan"

_KINDS = {
    "raises": MONOTONE,
    "lowers": MONOTONE,
    "synergy": MONOTONE,
    "mixed": MONOTONE,
    "additive synergy": "additive synergy",
    "superadditive": "superadditive synergy",
    "antagonism": ANTAGONISM,
}
_COLUMNS = "cause", "effect", "relation", "ratio", "difference", "source", "weight", "name"
REMARKS = re.compile(r"((note|comment|remark|quote)s?|text|statement|id|year|doi|pmid|url)?|[#_].*")


def read_ballots(spec: KnowledgeNetwork, network: Network) -> list[Ballot]:
    """Without a network file, a statement may name new nodes. Weight 0 switches one off."""

    def node(name: str) -> str:
        if spec.network and not network.find(name):
            raise InputError(
                f"the network has no node {name.strip()!r}. {suggestion(name, network.states)} "
                "List any new node in `nodes`."
            )
        return network.require_signed(network.add(name))

    placed = [(f"statements[{k}]", statement) for k, statement in enumerate(spec.statements, 1)]
    placed += _rows(spec.statements_file) if spec.statements_file is not None else []
    ballots = []
    for place, statement in placed:
        with located(place):
            claim = _claim(statement, node, spec.about, dynamic=spec.steps is not None)
        if statement.weight:
            name = statement.name or str(claim)
            ballots.append(Ballot(claim, statement.weight, name, statement.source, place))
    return ballots


def _rows(source: TableSource) -> Iterator[tuple[str, Statement]]:
    table = DataTable(source, ["cause", "effect"])
    keys = [key for key in map(fold, table.columns) if not REMARKS.fullmatch(key)]
    for key in keys:
        if key not in _COLUMNS and not BOUND.fullmatch(key):
            raise InputError(
                f"{table.where}: the column {key!r} is unknown. "
                f"{suggestion(key, [*_COLUMNS, 'p0', 'p1'])} To ignore it, start its name with _."
            )
    columns: dict[str, Any] = {key: table.text(key) for key in keys}
    if "weight" in columns:
        weights = table.numbers(["weight"], missing=True)[:, 0].tolist()
        columns["weight"] = [weight if weight == weight else "" for weight in weights]
    for row in range(len(table)):
        cells = {key: column[row] for key, column in columns.items()}
        given = {k: v for k, v in cells.items() if fold(str(v)) not in BLANKS}
        try:
            yield Path(table.row_place(row)).name, Statement.model_validate(given)
        except ValidationError as failure:
            error = failure.errors()[0]
            cause = "it is empty." if error["type"] == "missing" else error["msg"]
            place = table.place(row, str(error["loc"][-1]))
            raise InputError(f"{place}: {cause.removeprefix('Value error, ')}") from None


def _claim(statement: Statement, node: Callable[[str], str], about: float, dynamic: bool) -> Claim:
    words = [word.strip() for text in statement.cause for word in re.split("[&,;]", text)]
    causes = [node(word.removeprefix("!")) for word in words]
    effect = node(statement.effect)
    _check_nodes(statement, causes, effect, dynamic)
    written = [-1 if word.startswith("!") else 1 for word in words]
    order = sorted(range(len(causes)), key=causes.__getitem__)
    names = tuple(sorted(causes))
    relation = statement.relation
    if relation == "independent" or relation == "associated":
        if statement.ratio or statement.difference or statement.bounds:
            raise InputError(
                f"{relation!r} takes no ratio, difference or bound. To bound the effect's table, "
                "add a statement with `p` and no cause."
            )
        return Claim(names, effect, "independent" if relation == "independent" else "associated")

    sizes = {
        key: parse_interval(text, about)
        for key, text in (("ratio", statement.ratio), ("difference", statement.difference))
        if text is not None
    }
    if relation == "affects" and sizes:
        relation = "lowers" if any(high <= _EVEN[k] for k, (_, high) in sizes.items()) else "raises"
        if relation == "raises" and any(low < _EVEN[k] for k, (low, _) in sizes.items()):
            raise InputError("the range leaves the sign open. Set `relation` to raises or lowers.")
    signs = [-sign if relation == "lowers" else sign for sign in written]
    if relation == "mixed" and -1 not in written:
        if len(causes) > 2:
            raise InputError("'mixed' needs a ! in front of each cause that lowers the effect.")
        signs = [1, -1]
    ranges = {key: _size(key, ends, relation == "lowers") for key, ends in sizes.items()}
    for key, text in statement.bounds.items():
        digits = key[1:] * len(causes) if len(key) == 2 and causes else key[1:]
        if not BOUND.fullmatch(key.casefold()) or len(digits) not in (0, len(causes)):
            raise InputError(f"{key!r} is not a bound. Use p, or p and a 0 or 1 for each cause.")
        states = "".join(str(int(digits[k]) ^ (written[k] < 0)) for k in order) if digits else ""
        low, high = parse_interval(text, about)
        if f"p{states}" in ranges:
            raise InputError(f"{key!r} bounds an entry that already has a bound.")
        if low >= 1 or high <= 0 or (low > 0 and 1 + about < high < inf):
            raise InputError(f"{key} is a chance from 0 to 1, so it cannot be {text!r}.")
        ranges[f"p{states}"] = max(low, 0.0), min(high, 1.0)
    kind = _KINDS.get(relation, "")
    ordered = tuple(signs[k] for k in order) if kind else ()
    return Claim(names, effect, "directed", kind, ordered, tuple(sorted(ranges.items())))


def _check_nodes(statement: Statement, causes: list[str], effect: str, dynamic: bool) -> None:
    relation = statement.relation
    plain = relation == "affects" and not (statement.ratio or statement.difference)
    if not causes and not (plain and statement.bounds):
        raise InputError("give a `cause`, or else only `p`, which bounds the effect's chance.")
    if len(set(causes)) < len(causes):
        raise InputError("a cause is listed twice.")
    if len(causes) > MAX_CAUSES:
        raise InputError(f"there are {len(causes)} causes; the limit is {MAX_CAUSES}.")
    if len(causes) == 1 and relation in _KINDS and relation not in ("raises", "lowers"):
        raise InputError(f"{relation!r} needs two causes or more.")
    if effect in causes and not dynamic:
        raise InputError(f"{effect!r} can act on itself only over time. Set `steps`.")
    if relation == "associated" and (dynamic or len(causes) > 1):
        raise InputError("'associated' is for one cause in a static network. Use 'affects'.")


_EVEN = {"ratio": 1.0, "difference": 0.0}
"""The size of no effect."""


def _size(key: str, ends: Interval, lowers: bool) -> Interval:
    """The larger chance against the smaller: to halve a chance is to lower it by a ratio of 2."""
    (low, high) = ends
    even = _EVEN[key]
    if lowers and high <= even:
        if key == "difference":
            low, high = 0.0 - high, -low
        elif high > 0:
            low, high = rounded(1 / high), rounded(1 / low) if low > 0 else inf
    elif lowers and -inf < low < even:
        raise InputError(f"the {key} lies on both sides of {even:g}. Keep it to one side.")
    if high <= even:
        raise InputError(f"nothing can satisfy it: a cause that raises has a {key} above {even:g}.")
    return max(low, even), high

"""Operators: blocked edges, genes held off or on, and pairs of these."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import combinations
from typing import NamedTuple

from mocu.errors import InputError, located, suggestion
from mocu.models.boolean_network.network import Network

MAX_OPERATORS = 100_000
FIXING = {"knockout": False, "overexpress": True}
KINDS = ("none", "block", *FIXING, "pairs")


class Action(NamedTuple):
    verb: str
    gene: str
    """Whose rule changes."""
    source: str | None = None

    def __str__(self) -> str:
        return (
            f"{self.verb} {self.source} -> {self.gene}"
            if self.source
            else f"{self.verb} {self.gene}"
        )


Operator = tuple[Action, ...]


def name_of(operator: Operator) -> str:
    return " + ".join(map(str, operator)) or "none"


def _verb(word: str) -> str:
    return (
        word.casefold().replace("-", "").replace("_", "").replace("overexpression", "overexpress")
    )


def parse_operator(network: Network, texts: Iterable[str]) -> Operator:
    actions = []
    for text in (part.strip() for whole in texts for part in whole.split(" + ")):
        word, _, rest = text.replace("knock out", "knockout").partition(" ")
        if (verb := _verb(word)) == "block" and rest:
            source, target = network.edge(rest)
            actions.append(Action(verb, target, source))
        elif verb in FIXING and rest:
            actions.append(Action(verb, network.gene(rest.strip())))
        elif verb != "none":
            raise InputError(
                f"{text!r} is not an intervention such as 'block A -> B', 'knockout A' or "
                f"'overexpress A'. {suggestion(word, KINDS)}"
            )
    if not all(_compatible(*pair) for pair in combinations(actions, 2)):
        raise InputError(f"in {name_of(tuple(actions))!r} one action overrides another.")
    return tuple(actions)


def _compatible(first: Action, second: Action) -> bool:
    return first.gene != second.gene or (first.verb == second.verb == "block" and first != second)


def _matching(
    network: Network, actions: Sequence[Action], patterns: Sequence[str], key: str
) -> set[Action]:
    """A pattern is an action, an edge or a gene, and may hold `*`."""
    found: set[Action] = set()
    for pattern in patterns:
        squeezed = "".join(pattern.split())
        these = set()
        for action in actions:
            names = str(action), str(action).partition(" ")[2], action.gene, action.source or ""
            if any(
                name == pattern or fnmatchcase("".join(name.split()), squeezed)
                for name in filter(None, names)
            ):
                these.add(action)
        if not these and pattern != "none":
            nearest = suggestion(pattern, [*map(str, actions), *network.genes])
            raise InputError(f"{key}: {pattern!r} matches none of the interventions. {nearest}")
        found |= these
    return found


def list_operators(
    network: Network, wanted: Sequence[str], allow: Sequence[str] | None, deny: Sequence[str]
) -> list[Operator]:
    operators: list[Operator] = []
    for text in wanted:
        if (verb := _verb(text.replace(" ", ""))) == "block":
            operators += [(Action(verb, target, source),) for source, target in network.edges]
        elif verb in FIXING:
            operators += [(Action(verb, gene),) for gene in network.genes]
        elif verb != "pairs":
            with located("interventions"):
                operators.append(parse_operator(network, [text]))
    actions = list(dict.fromkeys(action for operator in operators for action in operator))
    kept = set(actions) if allow is None else _matching(network, actions, allow, "allow")
    kept -= _matching(network, actions, deny, "deny")
    operators = [operator for operator in dict.fromkeys(operators) if kept.issuperset(operator)]
    if "pairs" in map(_verb, wanted):
        singles = [operator[0] for operator in operators if len(operator) == 1]
        if len(singles) ** 2 > 2 * MAX_OPERATORS:
            raise InputError(
                f"pairs of {len(singles):,} interventions are more than {MAX_OPERATORS:,} "
                "operators. Narrow them with `allow` or `deny`."
            )
        operators += [pair for pair in combinations(singles, 2) if _compatible(*pair)]
    if not operators:
        raise InputError("interventions: no operator is left to choose from.")
    return list(dict.fromkeys(operators))

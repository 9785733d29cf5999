"""A plan's tree, and how it reads."""

import re
from dataclasses import dataclass
from itertools import groupby

from mocu.reports.document import Branch, number

MAX_RUNS = 12


@dataclass(frozen=True)
class Node:
    """A point in a plan."""

    outcome: str | None
    """Of the experiment in the node above; None at the root."""
    chance: float
    """Of that outcome."""
    mocu: float
    """What is left of it here."""
    operator: str
    """The robust operator here."""
    experiment: str | None
    """What to run next; None where the plan stops."""
    branches: tuple["Node", ...]
    """Empty at a stop, and where a large tree is cut."""


def _outcomes(first: str, last: str) -> str:
    """A run of outcomes. Neighbouring bins, such as `below 1` and `1 to 2`, become one."""
    low, high = (re.fullmatch(r"(below|\S+ to|above) \S+|\d+", text) for text in (first, last))
    if not (low and high) or (first.startswith("below") and last.startswith("above")):
        return f"{first} … {last}"
    if last.startswith("above"):
        return f"above {first.split()[0]}" if " " in first else f"{first} or more"
    return f"{'below' if low[1] == 'below' else first.split()[0] + ' to'} {last.split()[-1]}"


def branch_of(alike: list[Node], neighbours: bool = True) -> Branch:
    """One line for a node, or for outcomes that end in the same choice."""
    node, chance = alike[0], sum(node.chance for node in alike)
    mocu = sum(node.chance * node.mocu for node in alike) / chance
    outcome = node.outcome
    if len(alike) > 1 and not neighbours:
        likeliest = max(alike, key=lambda node: node.chance)
        outcome = f"“{likeliest.outcome}” or {len(alike) - 1:,} other outcomes"
    elif len(alike) > 1:
        outcome = _outcomes(str(node.outcome), str(alike[-1].outcome))
    arrival = "" if node.outcome is None else f"if {outcome} ({chance:.0%}): "
    if node.experiment is None:
        return Branch(f"{arrival}choose {node.operator} (MOCU {number(mocu)})")

    def ending(branch: Node) -> object:
        merge = len(node.branches) > 4 and not branch.branches
        return (branch.operator, branch.experiment) if merge else branch.outcome

    runs = [list(run) for _, run in groupby(node.branches, ending)]
    below = list(map(branch_of, runs))
    if len(runs) > MAX_RUNS:  # the joint outcomes of groups have no one order
        scattered: dict[object, list[Node]] = {}
        for branch in node.branches:
            scattered.setdefault(ending(branch), []).append(branch)
        if len(scattered) < len(runs):
            below = [branch_of(each, neighbours=False) for each in scattered.values()]
    return Branch(f"{arrival}run {node.experiment}{'' if below else ', and so on'}", below)

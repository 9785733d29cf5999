"""The order in which to sum variables out: the cheapest of several greedy rules."""

from collections.abc import Callable, Mapping, Sequence
from heapq import heapify, heappop, heappush
from math import prod

from mocu.errors import InputError

MAX_ENTRIES = 1 << 24
"""In any product of factors, for one model."""
KNOWN_COST = 1e-4
"""A product of known factors is formed once, and not for each model."""

Variable = tuple[str, int]
Scope = tuple[tuple[Variable, ...], bool]
"""A factor's variables, and whether it differs between models."""


def elimination_order(scopes: Sequence[Scope], radix: Mapping[str, int]) -> list[Variable]:
    timed = any(time > 0 for variables, _ in scopes for _, time in variables)
    rules = ("earliest", "least fill") if timed else ("least fill", "known first")
    found = [plan for rule in rules if (plan := _greedy(scopes, radix, rule))]
    if not found:
        raise InputError(
            "the network is too wide for exact inference: it needs a table of over "
            f"{MAX_ENTRIES:,} entries for each model. Remove edges, or clamp or observe nodes."
        )
    return min(found)[1]


def _greedy(
    scopes: Sequence[Scope], radix: Mapping[str, int], rule: str
) -> tuple[float, list[Variable]] | None:
    """The cost and the order, or None as soon as a table is too large."""
    near: dict[Variable, set[Variable]] = {}
    uncertain = {variable for variables, varies in scopes if varies for variable in variables}
    for variables, _ in scopes:
        for variable in variables:
            near.setdefault(variable, set()).update(variables)

    def size(variable: Variable) -> int:
        return prod(radix[node] for node, _ in near[variable])

    def fill(variable: Variable) -> int:
        return sum(len(near[variable] - near[other]) for other in near[variable])

    rules: dict[str, Callable[[Variable], int]] = {
        "earliest": lambda variable: variable[1],
        "least fill": fill,
        "known first": uncertain.__contains__,
    }

    def rank(variable: Variable) -> tuple[bool, int, int, Variable]:
        large = (entries := size(variable)) > MAX_ENTRIES
        return large, 0 if large else rules[rule](variable), entries, variable

    ranks = {variable: rank(variable) for variable in near}
    heap = list(ranks.values())
    order = []
    cost = 0.0
    heapify(heap)
    while heap:
        large, _, entries, variable = top = heappop(heap)
        if ranks.get(variable) != top:
            continue
        if large:
            return None
        del ranks[variable]
        order.append(variable)
        cost += entries * (1 if variable in uncertain else KNOWN_COST)
        others = near.pop(variable) - {variable}
        if variable in uncertain:
            uncertain |= others
        for other in others:
            near[other] |= others
            near[other].remove(variable)
        for other in others:
            ranks[other] = rank(other)
            heappush(heap, ranks[other])
    return cost, order

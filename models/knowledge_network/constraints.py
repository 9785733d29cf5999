"""Claims about one table as linear inequalities on its entries.

Each parent's axis is turned so that its second state raises the effect, and the axes are sorted.
So classes that differ only in signs or in the order of the parents share one shape.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from math import inf, prod
from typing import NamedTuple

import numpy as np

from mocu.arrays import Ints
from mocu.models.knowledge_network.claims import ANTAGONISM, Claim
from mocu.models.knowledge_network.intervals import Interval

Row = tuple[tuple[tuple[int, float], ...], float]
"""Σ factor × entry ≤ limit, as ((entry, factor), …) and the limit."""


class Rule(NamedTuple):
    axes: tuple[int, ...]
    kind: str
    ranges: tuple[tuple[str, Interval], ...]


class Shape(NamedTuple):
    radices: tuple[int, ...]
    rules: tuple[Rule, ...]


def shape_of(
    claims: Sequence[Claim], parents: Mapping[str, int], possible: Mapping[str, int]
) -> tuple[Shape, Ints]:
    """The shape of a class, and its entry for each joint state of all `possible` parents.

    Both mappings give each parent's number of states.
    """
    turned = {
        c for claim in claims for c, s in zip(claim.causes, claim.signs, strict=False) if s < 0
    }

    def ranges(claim: Claim, order: Sequence[str]) -> tuple[tuple[str, Interval], ...]:
        def key(feature: str) -> str:
            if feature in ("ratio", "difference", "p"):
                return feature
            states = dict(zip(claim.causes, map(int, feature[1:]), strict=True))
            return "p" + "".join(str(states[cause] ^ (cause in turned)) for cause in order)

        return tuple(sorted((key(feature), ends) for feature, ends in claim.ranges))

    own = {c.causes[0]: (c.kind, ranges(c, c.causes)) for c in claims if len(c.causes) == 1}
    axes = sorted(parents, key=lambda parent: (parents[parent], own.get(parent, ("", ()))))
    rules = set()
    for claim in claims:
        order = sorted(claim.causes, key=axes.index)
        rules.add(Rule(tuple(map(axes.index, order)), claim.kind, ranges(claim, order)))
    radices = tuple(parents[parent] for parent in axes)
    entries = np.arange(prod(radices)).reshape(radices)
    entries = np.flip(entries, tuple(map(axes.index, turned)))
    entries = entries.transpose([axes.index(parent) for parent in possible if parent in parents])
    entries = entries.reshape([parents.get(parent, 1) for parent in possible])
    everywhere = np.broadcast_to(entries, tuple(possible.values()))
    return Shape(radices, tuple(sorted(rules))), everywhere.ravel()


def inequalities(shape: Shape) -> list[Row]:
    """All but 0 ≤ entry ≤ 1."""
    entries = np.arange(prod(shape.radices)).reshape(shape.radices)
    rows: dict[Row, None] = {}
    for rule in shape.rules:
        # A cause in an antagonism raises the effect only while the others are absent.
        rivals = {
            axis
            for other in shape.rules
            if other.kind == ANTAGONISM and len({*rule.axes} & {*other.axes}) == 1
            for axis in other.axes
        }.difference(rule.axes)
        alone = entries[tuple(slice(1 if k in rivals else None) for k in range(entries.ndim))]
        count = len(rule.axes)
        grid = np.moveaxis(alone, rule.axes, range(count)).reshape(2**count, -1)
        for cube in grid.T.tolist():
            for terms, limit in _on_cube(rule):
                rows[tuple(sorted((cube[state], factor) for state, factor in terms)), limit] = None
        for feature, (low, high) in rule.ranges:
            if feature == "p":
                sums = entries.reshape(-1, 1).tolist()
            elif feature.startswith("p"):
                sums = [sorted(grid[int(feature[1:], 2)].tolist())]
            else:
                continue
            for some in sums:
                if low > 0:
                    rows[tuple((entry, -1.0) for entry in some), -low * len(some)] = None
                if high < 1:
                    rows[tuple((entry, 1.0) for entry in some), high * len(some)] = None
    return list(rows)


def _on_cube(rule: Rule) -> Iterator[Row]:
    """Inequalities on the states of the rule's own causes, numbered in binary."""
    if not rule.kind:
        return
    bits = [1 << k for k in range(len(rule.axes))]
    top = (1 << len(rule.axes)) - 1
    for state in range(top + 1):
        off = [bit for bit in bits if not state & bit]
        step = -1.0 if rule.kind == ANTAGONISM and state else 1.0
        for bit in off:
            yield ((state, step), (state | bit, -step)), 0.0
        if rule.kind == "additive synergy" and state.bit_count() > 1:
            yield (*((bit, 1.0) for bit in bits if state & bit), (state, -1.0)), 0.0
        if rule.kind == "superadditive synergy":
            for a, b in combinations(off, 2):
                yield (
                    ((state | a, 1.0), (state | b, 1.0), (state, -1.0), (state | a | b, -1.0)),
                    0.0,
                )
    ranges = dict(rule.ranges)
    least_ratio, most_ratio = ranges.get("ratio", (1.0, inf))
    least_gap, most_gap = ranges.get("difference", (0.0, inf))
    if most_ratio == most_gap == inf:
        yield ((0, least_ratio), (top, -1.0)), -least_gap
        return
    yield ((0, least_ratio), (top, -1.0)), 0.0
    yield ((0, 1.0), (top, -1.0)), -least_gap
    if most_ratio < inf:
        yield ((0, -most_ratio), (top, 1.0)), 0.0
    if most_gap < 1:
        yield ((0, -1.0), (top, 1.0)), most_gap

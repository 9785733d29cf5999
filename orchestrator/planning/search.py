"""Exact dynamic programming over any class, level by level.

Outcomes are independent given the model, so a belief is a multiset of results. With V the
remaining MOCU plus prices, V(b) = min(MOCU(b), min over e of charge(e) + E[V(b + result)]).
A belief is expanded only if it is possible and its MOCU could repay another experiment.
"""

from typing import NamedTuple

import numpy as np

from mocu.arrays import Bools, Floats, Ints, distinct_rows
from mocu.memory import usable_memory
from mocu.planning.oracle import Oracle, Outlook
from mocu.planning.rules import Rules, extend

ENTRY_BYTES = 64
"""Memory for one (belief, result) pair, with temporaries."""
MAX_ENTRIES = 5 * 10**7


class TooLarge(Exception):
    """The search would expand more beliefs than it was allowed."""


class Level(NamedTuple):
    beliefs: Ints
    choice: Ints
    value: Floats


def search_size(rules: Rules, depth: int) -> float:
    """An upper bound on the beliefs that a search expands."""
    return float(rules.belief_counts(depth - 1).sum())


def max_beliefs(oracle: Oracle, rules: Rules, seconds: float) -> float:
    """How many beliefs fit the memory and can be expanded in about `seconds`."""
    entries = usable_memory() / ENTRY_BYTES if np.isinf(seconds) else MAX_ENTRIES
    return min(seconds / oracle.belief_seconds, entries / rules.first[-1])


def _promising(rules: Rules, outlook: Outlook, allowed: Bools) -> Bools:
    """Experiments that could be best, if the cheapest one after them revealed everything."""
    mocu, chance, left = outlook
    if not (cheapest := rules.charge[rules.open].min(initial=np.inf)):
        return allowed
    one_step = rules.by_experiment(chance * left) + rules.charge
    to_beat = np.minimum(mocu, one_step.min(axis=1, where=allowed, initial=np.inf))
    least = rules.by_experiment(chance * np.minimum(left, cheapest)) + rules.charge
    return allowed & (least <= to_beat[:, None] + 2 * rules.tie)


def search(oracle: Oracle, rules: Rules, roots: Ints, depth: int, limit: float) -> list[Level]:
    """The best choice at each belief within `depth` steps of the roots.

    The first level holds the roots in their order; the others are in the order of their keys.
    """
    floor = max(rules.tolerance, rules.charge[rules.open].min(initial=np.inf)) + rules.tie
    expanded, beliefs = [], roots
    for level in range(depth):
        limit -= len(beliefs)
        if limit < 0:
            raise TooLarge
        outlook = oracle.outlook(beliefs)
        allowed = rules.worth_trying(beliefs, outlook.mocu)
        deeper = np.zeros(outlook.left.shape, bool)
        if level + 1 < depth:
            deeper = _promising(rules, outlook, allowed)[:, rules.owner] & (outlook.left > floor)
        if np.count_nonzero(deeper) > limit * (beliefs.shape[1] + 1):
            raise TooLarge
        parent, result = np.nonzero(deeper)
        children, child = distinct_rows(extend(beliefs[parent], result))
        expanded.append((beliefs, outlook, allowed, deeper, child))
        beliefs = children
        if not len(beliefs):
            break

    levels, below = [], np.zeros(0)
    for beliefs, (mocu, chance, left), allowed, deeper, child in reversed(expanded):
        values = one_step = rules.by_experiment(chance * left) + rules.charge
        if len(child):
            left[deeper] = below[child]
            values = rules.by_experiment(chance * left) + rules.charge
        below = np.minimum(mocu, values.min(axis=1, where=allowed, initial=np.inf))
        levels.append(Level(beliefs, rules.pick(values, one_step, mocu, allowed), below))
    return levels[::-1]

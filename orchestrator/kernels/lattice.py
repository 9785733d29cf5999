"""The two passes of dynamic programming on a product class. `lattice` explains the numbering."""

from math import inf
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.kernels.simd import LANES, horizontal_min, kernel, load, minimum, splat, step, store


class Layout(NamedTuple):
    """The states of all axes, one axis after another, each in order of depth."""

    first_state: Ints
    """(axes + 1,)"""
    depth: Ints
    """(states,): results seen on the axis."""
    spent: Floats
    likelihood: Floats
    """(states, most levels)"""
    only_level: Ints
    """(states,): the level that the state proves, or −1."""
    successor: Ints
    """(states, results): the state after one more result, or −1."""
    radix: Ints
    tails: Ints
    """(axes + 1, horizon + 1): the ways to see exactly so many results from this axis on."""
    offset: Ints
    """(states, horizon + 1): how many of those ways start with an earlier state."""
    level_start: Ints
    """(horizon + 2,): the number of the first belief of each depth."""


@step
def _contract(work: Floats, source: int, size: int, radix: int, weight: Floats, to: int) -> None:
    """work[to:] = Σ weight[level] × the level's slice of work[source:]."""
    if radix == 2:
        first, second = splat(weight[0]), splat(weight[1])
        for k in range(0, size, LANES):
            store(
                work,
                to + k,
                first * load(work, source + k) + second * load(work, source + size + k),
            )
        return
    for k in range(0, size, LANES):
        sums = splat(0.0)
        for level in range(radix):
            sums = sums + splat(weight[level]) * load(work, source + level * size + k)
        store(work, to + k, sums)


@step
def _sum_rows(work: Floats, source: int, size: int, width: int, to: int) -> None:
    for k in range(0, width, LANES):
        sums = splat(0.0)
        for at in range(source + k, source + size, width):
            sums = sums + load(work, at)
        store(work, to + k, sums)


@kernel
def contract(
    layout: Layout,
    work: Floats,
    start: Ints,
    size: Ints,
    ceiling: Floats,
    budget: float,
    stack: Ints,
    spent: Floats,
    mass: Floats,
    regret: Floats,
) -> None:
    """Fill the mass and the regret of every belief, contracting one axis at a time.

    work: from `start[a]`, `size[a]` doubles for the table with the first a axes summed out.
    ceiling: (row width,), 0 at the costs and infinity elsewhere; a row ends with best and mass.
    """
    axes = len(layout.radix)
    horizon = len(layout.level_start) - 2
    width = len(ceiling)
    state, source, seen, cursor = stack[0], stack[1], stack[2], stack[3]
    for k in range(horizon + 1):
        cursor[k] = layout.level_start[k]
    axis = state[0] = source[0] = seen[0] = 0
    while axis >= 0:
        a = np.uint64(axis)
        s = np.uint64(state[a])
        if state[a] == layout.first_state[axis + 1] or seen[a] + layout.depth[s] > horizon:
            axis -= 1
            continue
        state[a] += 1
        depth = seen[a] + layout.depth[s]
        price = spent[a] + layout.spent[s]
        part = size[axis + 1]
        if layout.only_level[s] >= 0:
            row = source[a] + layout.only_level[s] * part
        else:
            row = start[axis + 1]
            _contract(work, source[a], part, layout.radix[a], layout.likelihood[s], row)
        if axis + 1 < axes:
            if depth < horizon:
                axis += 1
                a = np.uint64(axis)
                state[a], source[a], seen[a], spent[a] = layout.first_state[a], row, depth, price
                continue
            _sum_rows(work, row, part, width, start[axes])
            row = start[axes]
        low = splat(inf)
        for k in range(0, width, LANES):
            low = minimum(low, load(work, row + k) + load(ceiling, k))
        belief = np.uint64(cursor[np.uint64(depth)])
        cursor[np.uint64(depth)] += 1
        mass[belief] = work[np.uint64(row + width - 1)]
        loss = max(horizontal_min(low) - work[np.uint64(row + width - 2)], 0.0)
        regret[belief] = loss if price <= budget else inf


@kernel
def back_up(
    layout: Layout,
    level: int,
    tests: Ints,
    first_test: Ints,
    charge: Floats,
    stack: Ints,
    mass: Floats,
    value: Floats,
) -> None:
    """Lower the value of each belief of depth `level` to that of its best experiment.

    Beliefs that agree up to an axis are consecutive, and so are their children on that axis.
    tests: (experiments, 2), the range of each one's results, by axis from `first_test`.
    """
    axes, offset, successor = len(layout.radix), layout.offset, layout.successor
    state, left, here, there = stack[0], stack[1], stack[2], stack[3]
    axis = state[0] = 0
    left[0], here[0], there[0] = level, layout.level_start[level], layout.level_start[level + 1]
    while axis >= 0:
        a = np.uint64(axis)
        s, t = np.uint64(state[a]), np.uint64(left[a])
        if state[a] == layout.first_state[axis + 1] or layout.depth[s] > left[a]:
            axis -= 1
            continue
        state[a] += 1
        rest = left[a] - layout.depth[s]
        next_t = np.uint64(left[a] + 1)
        count = np.uint64(layout.tails[axis + 1, np.uint64(rest)])
        if count == 0:
            continue
        at = np.uint64(here[a] + offset[s, t])
        for test in range(np.uint64(first_test[a]), np.uint64(first_test[axis + 1])):
            low, high = np.uint64(tests[test, 0]), np.uint64(tests[test, 1])
            if successor[s, low] < 0:
                continue
            if tests[test, 1] - tests[test, 0] == 2:
                one = np.uint64(there[a] + offset[np.uint64(successor[s, low]), next_t])
                two = np.uint64(
                    there[a] + offset[np.uint64(successor[s, low + np.uint64(1)]), next_t]
                )
                fee = charge[test]
                for k in range(count):
                    option = value[one + k] + value[two + k] + fee * mass[at + k]
                    value[at + k] = option if option < value[at + k] else value[at + k]
                continue
            for k in range(count):
                option = charge[test] * mass[at + k]
                for result in range(low, high):
                    option += value[np.uint64(there[a] + offset[successor[s, result], next_t]) + k]
                value[at + k] = min(value[at + k], option)
        if axis + 1 < axes:
            axis += 1
            b = np.uint64(axis)
            state[b], left[b] = layout.first_state[b], rest
            here[b], there[b] = at, there[a] + offset[s, next_t]


@kernel
def locate(layout: Layout, axis_of: Ints, beliefs: Ints, states: Ints, out: Ints) -> None:
    """The number of each belief after each result (−1 if barred), and last its own number."""
    results = len(axis_of)
    for b in range(len(beliefs)):
        for axis in range(len(states)):
            states[axis] = layout.first_state[axis]
        for result in beliefs[b]:
            states[axis_of[result]] = layout.successor[states[axis_of[result]], result]
        for result in range(results + 1):
            moved = axis_of[result] if result < results else -1
            after = layout.successor[states[moved], result] if result < results else 0
            left = beliefs.shape[1] + (result < results)
            number = -1
            if after >= 0:
                number = layout.level_start[left]
                for axis in range(len(states)):
                    s = np.uint64(after if axis == moved else states[axis])
                    number += layout.offset[s, np.uint64(left)]
                    left -= layout.depth[s]
            out[b, result] = number

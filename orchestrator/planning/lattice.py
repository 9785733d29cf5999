"""Exact dynamic programming where every experiment reads one axis of a product class.

The *state* of an axis is the multiset of results seen on it, and a belief is a state for each
axis. Beliefs are numbered by depth and then lexicographically, so they need no keys. Summing
out one axis at a time gives every belief's costs in O(beliefs × operators).
Mass, regret (mass × MOCU) and value are unnormalised, so a child's value simply adds.
"""

from bisect import insort

import numpy as np

from mocu.arrays import Floats, Ints, ratio
from mocu.decisions import LeastCost
from mocu.kernels import lattice as kernels
from mocu.kernels.simd import aligned, padded
from mocu.planning.oracle import MAX_GATHERED_BYTES, Oracle, Outlook
from mocu.planning.rules import Rules
from mocu.problem import Problem

BELIEF_BYTES = 24
MAX_BELIEFS = 15 * 10**7
MAX_STATES = 20_000


def applies(problem: Problem, rules: Rules) -> bool:
    """Whether the class has the form, and is small enough to gather."""
    if not problem.catalogue.factored or not isinstance(problem.decision, LeastCost):
        return False
    # The table, a weighted copy and its partial sums exist together.
    if 8 * problem.models * (problem.decision.width + 2) > MAX_GATHERED_BYTES * 2 / 3:
        return False
    axis_of = _axis_of_experiments(problem)
    states = (rules.only(axis_of == axis).belief_counts(rules.depth).sum() for axis in set(axis_of))
    return sum(states) <= MAX_STATES


def _axis_of_experiments(problem: Problem) -> Ints:
    return np.array([test.axis for test in problem.catalogue.direct], np.int64)


def _layout(problem: Problem, rules: Rules, axis_of: Ints) -> kernels.Layout:
    horizon, owner, axes = rules.depth, rules.owner.tolist(), len(problem.axes)
    channels = [row for test in problem.catalogue.direct for row in test.channel]
    first_state, depth, spent, likelihood, edges = [0], list[int](), [], [], []
    for axis, radix in enumerate(problem.catalogue.radices):
        results = np.flatnonzero((axis_of == axis)[owner] & rules.open[owner]).tolist()
        states: list[tuple[int, ...]] = [()]
        numbers = {states[0]: len(depth)}
        depth.append(0)
        spent.append(0.0)
        likelihood.append(np.ones(radix))
        for state in states:
            used = {owner[result] for result in state if not rules.repeatable[owner[result]]}
            for result in results if len(state) < horizon else ():
                if owner[result] in used:
                    continue
                insort(longer := list(state), result)
                parent, child = numbers[state], numbers.setdefault(tuple(longer), len(depth))
                if child == len(depth):
                    states.append(tuple(longer))
                    depth.append(len(longer))
                    spent.append(spent[parent] + rules.price[owner[result]])
                    likelihood.append(likelihood[parent] * channels[result])
                edges.append((parent, result, child))
        first_state.append(len(depth))

    successor = np.full((len(depth), len(owner)), -1)
    parents, results_seen, children = np.array(edges).T
    successor[parents, results_seen] = children
    weights = np.zeros((len(depth), max(problem.catalogue.radices)))
    for row, values in zip(weights, likelihood, strict=True):
        row[: len(values)] = values
    proves = ((weights != 0).sum(axis=1) == 1) & (weights.max(axis=1) == 1)

    depths = np.array(depth)
    tails = np.zeros((axes + 1, horizon + 1), np.int64)
    offset = np.zeros((len(depth), horizon + 1), np.int64)
    tails[axes, 0] = 1
    for axis in reversed(range(axes)):
        own = slice(first_state[axis], first_state[axis + 1])
        rest = np.arange(horizon + 1) - depths[own, None]
        ways = np.where(rest >= 0, tails[axis + 1, rest], 0)
        offset[own], tails[axis] = ways.cumsum(axis=0) - ways, ways.sum(axis=0)
    return kernels.Layout(
        np.array(first_state),
        depths,
        np.array(spent),
        weights,
        np.where(proves, weights.argmax(axis=1), -1),
        successor,
        np.array(problem.catalogue.radices),
        tails,
        offset,
        np.append(0, tails[0].cumsum()),
    )


class Lattice:
    """The value of every belief within the horizon."""

    def __init__(self, oracle: Oracle, rules: Rules) -> None:
        problem = oracle.posterior.problem
        self._rules, self._axis_of = rules, _axis_of_experiments(problem)
        self._layout = _layout(problem, rules, self._axis_of)
        self._stack = np.zeros((4, max(len(problem.axes), rules.depth) + 1), np.int64)
        self._mass, self._regret = self._contract(oracle)
        self._value = self._back_up()
        self.value = float(self._value[0] / self._mass[0])

    def _contract(self, oracle: Oracle) -> tuple[Floats, Floats]:
        layout, held = self._layout, oracle.table
        (models, costs), width = held.block.rows.shape, padded(held.block.rows.shape[1] + 2)
        size = width * np.append(layout.radix[::-1].cumprod()[::-1], 1)
        work = aligned(int(size.sum()))
        table = work[: size[0]].reshape(models, width)
        np.multiply(held.block.rows, held.weights[:, None], out=table[:, :costs])
        table[:, -2], table[:, -1] = held.block.best * held.weights, held.weights
        ceiling = np.where(np.arange(width) < costs, 0.0, np.inf)
        mass, regret = np.empty(layout.level_start[-1]), np.empty(layout.level_start[-1])
        kernels.contract(
            layout,
            work,
            size.cumsum() - size,
            size,
            ceiling,
            self._rules.budget,
            self._stack,
            np.zeros(len(size)),
            mass,
            regret,
        )
        return mass, regret

    def _back_up(self) -> Floats:
        layout, rules, value = self._layout, self._rules, self._regret.copy()
        order = np.argsort(self._axis_of, kind="stable")
        tests = np.column_stack([rules.first[order], rules.first[order + 1]])
        first_test = self._axis_of[order].searchsorted(np.arange(len(layout.radix) + 1))
        for level in reversed(range(rules.depth)):
            kernels.back_up(
                layout,
                level,
                tests,
                first_test,
                rules.charge[order],
                self._stack,
                self._mass,
                value,
            )
            if rules.tolerance:
                own = slice(*layout.level_start[level : level + 2])
                settled = self._regret[own] <= (rules.tolerance + rules.tie) * self._mass[own]
                np.copyto(value[own], self._regret[own], where=settled)
        return value

    def _ahead(self, beliefs: Ints) -> tuple[Outlook, Floats]:
        """The outlook, and the value after each result."""
        axis_of = self._axis_of[self._rules.owner]
        numbers = np.empty((len(beliefs), len(axis_of) + 1), np.int64)
        kernels.locate(self._layout, axis_of, beliefs, np.empty_like(self._layout.radix), numbers)
        possible = (numbers >= 0) & np.isfinite(self._regret[numbers])
        mass = np.where(possible, self._mass[numbers], 0.0)
        mocu = ratio(self._regret[numbers], mass)
        outlook = Outlook(mocu[:, -1], ratio(mass[:, :-1], mass[:, -1:]), mocu[:, :-1])
        return outlook, ratio(self._value[numbers], mass)[:, :-1]

    def outlook(self, beliefs: Ints) -> Outlook:
        return self._ahead(beliefs)[0]

    def choose(self, beliefs: Ints) -> Ints:
        rules = self._rules
        (mocu, chance, left), value = self._ahead(beliefs)
        values, one_step = (rules.by_experiment(chance * x) + rules.charge for x in (value, left))
        return rules.pick(values, one_step, mocu, rules.worth_trying(beliefs, mocu))

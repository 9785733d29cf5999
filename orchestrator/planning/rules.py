"""What a plan may still do, given the design and what has happened."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mocu.arrays import Bools, Floats, Ints
from mocu.experiments.experiment import History
from mocu.planning.design import Design
from mocu.problem import Problem

STOP = -1


@dataclass(frozen=True)
class Rules:
    """Arrays have one entry for each experiment."""

    first: Ints
    """The number of each experiment's first result, and last the number of results."""
    price: Floats
    charge: Floats
    """The price in cost units."""
    repeatable: Bools
    open: Bools
    """Not ruled out, and not a one-shot experiment that has been run."""
    budget: float
    """What is left of it, or infinity."""
    steps: int | None
    """What is left of the horizon."""
    tolerance: float
    tie: float

    @classmethod
    def of(
        cls,
        problem: Problem,
        design: Design,
        history: History = (),
        ruled_out: Collection[int] = (),
        tie: float = 0.0,
    ) -> Self:
        price = np.array([experiment.price for experiment in problem.experiments], float)
        repeatable = np.array([experiment.repeatable for experiment in problem.experiments], bool)
        planned = [seen.experiment for seen in history if not seen.variant]
        runs = np.bincount(planned, minlength=len(price))
        is_open, spent = repeatable | (runs == 0), runs @ price
        for seen in (seen for seen in history if seen.variant):
            spent += problem.catalogue.experiment(seen).price
            if (used := problem.catalogue.used_up(seen)) is not None:
                is_open[used] = repeatable[used]
        is_open[list(ruled_out)] = False
        # The slack lets three experiments at 0.1 fit a budget of 0.3.
        budget = np.inf if design.budget is None else design.budget * (1 + 1e-12) - spent
        steps = None if design.horizon is None else max(0, design.horizon - len(history))
        charge = price * (design.price_weight or 0.0)
        return cls(
            problem.catalogue.first_result,
            price,
            charge,
            repeatable,
            is_open,
            max(0.0, float(budget)),
            steps,
            design.tolerance,
            tie,
        )

    def within(self, steps: int) -> Self:
        return replace(self, steps=steps)

    def only(self, experiments: Bools) -> Self:
        return replace(self, open=self.open & experiments)

    @cached_property
    def owner(self) -> Ints:
        """The experiment of each result."""
        return np.repeat(np.arange(len(self.price)), np.diff(self.first))

    @cached_property
    def longest(self) -> float:
        """The most experiments that any plan can run."""
        offered = self.open & (self.price <= self.budget)
        longest = np.inf if self.repeatable[offered].any() else offered.sum()
        if offered.any() and self.price[offered].min() > 0:
            longest = min(longest, np.floor(self.budget / self.price[offered].min()))
        return float(longest if self.steps is None else min(longest, self.steps))

    @property
    def depth(self) -> int:
        """How far a plan looks: to the horizon or, without one, one experiment ahead."""
        return int(min(self.longest, 1) if self.steps is None else self.longest)

    def allowed(self, beliefs: Ints) -> Bools:
        """(beliefs, experiments): still open under each belief, and affordable."""
        run = self.owner[beliefs]
        allowed = self.open & (self.price <= self.budget - self.price[run].sum(axis=1)[:, None])
        allowed[np.arange(len(run))[:, None], run] &= self.repeatable[run]
        return allowed

    def worth_trying(self, beliefs: Ints, mocu: Floats) -> Bools:
        """Allowed, unless MOCU, the most that experiments can gain, says to stop."""
        needed = np.maximum(self.charge, self.tolerance) + self.tie
        return self.allowed(beliefs) & (mocu[:, None] > needed)

    def by_experiment(self, values: Floats) -> Floats:
        """Sum (..., results) over each experiment's outcomes."""
        return np.add.reduceat(values, self.first[:-1], axis=-1)

    def pick(self, values: Floats, one_step: Floats, stop: Floats, allowed: Bools) -> Ints:
        """The least of `values` for each belief, or STOP.

        Ties go to stopping, then to the least `one_step` value, then to the study's order.
        """
        values = np.where(allowed, values, np.inf)
        least = values.min(axis=1, keepdims=True)
        one_step = np.where(values <= least + self.tie, one_step, np.inf)
        choice = np.argmax(one_step <= one_step.min(axis=1, keepdims=True) + self.tie, axis=1)
        return np.where(least[:, 0] < stop - self.tie, choice, STOP)

    def belief_counts(self, depth: int) -> Floats:
        """An upper bound on the number of beliefs after 0, 1, … `depth` more results."""
        counts, k = np.eye(1, depth + 1)[0], np.arange(1, depth + 1)
        kinds = zip(np.diff(self.first)[self.open], self.repeatable[self.open], strict=True)
        with np.errstate(over="ignore"):
            for (outcomes, repeatable), n in Counter(kinds).items():
                # Multisets of n × outcomes results, or an outcome for each of k in n experiments.
                growth = n * outcomes + k - 1.0 if repeatable else (n - k + 1.0).clip(0) * outcomes
                terms = np.exp(np.log((growth / k).clip(1e-300)).cumsum().clip(max=300)).round()
                counts = np.convolve(counts, np.append(1.0, terms))[: depth + 1].clip(max=1e100)
        return counts


def extend(beliefs: Ints, results: Ints) -> Ints:
    """Each belief with one more result."""
    longer = np.empty((len(beliefs), beliefs.shape[1] + 1), np.int32)
    longer[:, :-1], longer[:, -1] = beliefs, results
    longer.sort(axis=1)
    return longer

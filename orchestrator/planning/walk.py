"""Following a policy to its horizon: exactly over all outcomes, or along simulated truths."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from mocu.arrays import Floats, Ints, distinct_rows
from mocu.engine.posterior import ROOT, Posterior
from mocu.planning.oracle import Outlook
from mocu.planning.policies import Greedy, Policy
from mocu.planning.rules import extend
from mocu.planning.search import MAX_ENTRIES, search_size

WALK_SECONDS = 10.0
"""For summing a plan over all outcomes."""
TRUTHS_SECONDS = 3.0
PATHS = (200, 10_000)
"""The fewest and the most truths for a plan whose tree is too large to sum."""
PILOT_PATHS = 16


Ends = list[tuple[Ints, Floats]]
"""Where a policy may stand: beliefs of one depth with their chances, for each depth."""


class Judge(Protocol):
    """Scores a policy's choices on draws that it has not seen."""

    def outlook(self, beliefs: Ints) -> Outlook: ...

    def regret(self, beliefs: Ints) -> Floats: ...


@dataclass(frozen=True)
class Walk:
    """After 0, 1, … experiments. One row if exact, and otherwise a row for each truth."""

    mocu: Floats
    price: Floats
    charge: Floats
    ends: list[Ends] = field(default_factory=list)
    """Kept only under a judge."""

    def extended(self, steps: int) -> "Walk":
        """As it would be if it stopped there."""
        last = np.arange(steps).clip(max=self.mocu.shape[1] - 1)
        ends = [self.ends[min(step, len(self.ends) - 1)] for step in range(steps)]
        return Walk(self.mocu[:, last], self.price[:, last], self.charge[:, last], ends)

    @property
    def exact(self) -> bool:
        return len(self.mocu) == 1

    @property
    def objective(self) -> Floats:
        return self.mocu[:, -1] + self.charge[:, -1]


class Truths:
    """Models drawn from a posterior. The n-th run of an experiment on a truth has one outcome,
    whichever policy asks for it, so policies are compared on common random numbers."""

    def __init__(self, posterior: Posterior, count: int, seed: int) -> None:
        self._posterior, self.count, self.seed = posterior, count, seed

    @cached_property
    def _likelihoods(self) -> Floats:
        return self._posterior.draw(self.count, np.random.default_rng([self.seed, 0]))[0]

    def results(self, truths: Ints, experiments: Ints, earlier_runs: Ints) -> Ints:
        first, out = self._posterior.problem.catalogue.first_result, np.empty(len(truths), np.int32)
        runs, run_of = distinct_rows(np.column_stack([experiments, earlier_runs]))
        for k, (experiment, earlier) in enumerate(runs):
            these = run_of == k
            draws = np.random.default_rng([self.seed, 1, experiment, earlier]).random(self.count)
            chances = self._likelihoods[truths[these], first[experiment] : first[experiment + 1]]
            out[these] = first[experiment] + _draw(chances, draws[truths[these]])
        return out


def _draw(chances: Floats, uniform: Floats) -> Ints:
    cumulative = chances.cumsum(axis=1)
    return np.argmax(cumulative > (uniform * cumulative[:, -1])[:, None], axis=1)


def _start(policy: Policy, judge: Judge | None) -> float:
    return float(judge.regret(ROOT)[0]) if judge else policy.oracle.posterior.mocu


def walk_exactly(policy: Policy, limit: float, judge: Judge | None = None) -> Walk | None:
    """The exact expectations, or None if that takes more than `limit` beliefs."""
    rules, depth = policy.rules, policy.rules.depth
    limit = min(limit, MAX_ENTRIES / max(1, rules.first[-1]))
    mocu, paid = np.full(depth + 1, _start(policy, judge)), np.zeros((2, depth + 1))
    reach: Any = np.ones(1)
    beliefs, stopped = ROOT, 0.0
    rested: Ends = []
    ends = [[(ROOT, reach)]]
    for step in range(1, depth + 1):
        frontier, spent = policy.frontier(beliefs), policy.oracle.spent
        odds = policy.odds(frontier)
        # A stalled belief costs a search of its own.
        dearness = max(1.0, (policy.oracle.spent - spent) / policy.belief_seconds / len(beliefs))
        outlook, idle = judge.outlook(beliefs) if judge else frontier.outlook, ~odds.any(axis=1)
        stopped += (reach * outlook.mocu)[idle].sum()
        flow = reach[:, None] * odds[:, rules.owner] * outlook.chance
        mocu[step:] = stopped + (flow * outlook.left).sum()
        if policy.pays(step):
            paid[:, step:] += (np.stack([rules.price, rules.charge]) @ (reach @ odds))[:, None]
        parent, result = np.nonzero(flow)
        if judge:
            rested = [*rested, (beliefs[idle], reach[idle])]
            ends.append([*rested, (extend(beliefs[parent], result), flow[parent, result])])
        if step == depth or not len(parent):
            break
        if len(parent) > limit * step:
            return None
        beliefs, child = distinct_rows(extend(beliefs[parent], result))
        reach = np.bincount(child, flow[parent, result])
        if dearness * len(beliefs) * min(depth - step, 2) > limit:  # levels rarely narrow
            return None
        limit -= dearness * len(beliefs)
    return Walk(mocu[None], paid[:1], paid[1:], ends)


def walk_truths(policy: Policy, truths: Truths, judge: Judge | None = None) -> Walk:
    """One path for each truth. A path's cost is its posterior expectation, which varies less."""
    rules, shape = policy.rules, (truths.count, policy.rules.depth + 1)
    start, rested = np.full(shape, _start(policy, judge)), Ends()
    walk = Walk(start, np.zeros(shape), np.zeros(shape), [[(ROOT, np.ones(1))]])
    at: Ints = np.zeros(truths.count, np.intp)
    paths, beliefs = np.arange(truths.count), ROOT
    rng = np.random.default_rng([truths.seed, 2])
    for step in range(1, shape[1]):
        frontier = policy.frontier(beliefs)
        odds = policy.odds(frontier)
        going = odds[at].any(axis=1)
        if judge:
            rested = [*rested, (beliefs[at[~going]], np.full((~going).sum(), 1 / truths.count))]
        paths, at = paths[going], at[going]
        if not len(paths):
            break
        experiments = _draw(odds[at], rng.random(truths.count)[paths])
        earlier = (rules.owner[beliefs[at]] == experiments[:, None]).sum(axis=1)
        results = truths.results(paths, experiments, earlier)
        if policy.pays(step):
            walk.price[paths, step:] += rules.price[experiments][:, None]
            walk.charge[paths, step:] += rules.charge[experiments][:, None]
        before = at
        beliefs, at = distinct_rows(extend(beliefs[at], results))
        left = judge.regret(beliefs)[at] if judge else frontier.outlook.left[before, results]
        walk.mocu[paths, step:] = left[:, None]
        if judge:
            walk.ends.append([*rested, (beliefs, np.bincount(at) / truths.count)])
    return walk


def truths_for(policy: Policy, seed: int, share: float = 1.0) -> Truths:
    """As many truths as `share` of the time for a walk allows."""
    oracle, depth = policy.oracle, max(1, policy.rules.depth)
    path_seconds, spent = policy.belief_seconds * depth, oracle.spent
    if isinstance(policy, Greedy) and search_size(policy.rules, depth) > PATHS[0] * depth:
        walk_truths(policy, Truths(oracle.posterior, PILOT_PATHS, seed + 2))  # how often it stalls
        path_seconds = max(path_seconds, (oracle.spent - spent) / PILOT_PATHS)
    return Truths(
        oracle.posterior, int(np.clip(share * TRUTHS_SECONDS / path_seconds, *PATHS)), seed
    )


def walk(
    policy: Policy, truths: Truths, seconds: float = WALK_SECONDS, judge: Judge | None = None
) -> Walk:
    """Exact where that is cheaper than the truths, or takes under `seconds`."""
    limit = max(seconds / policy.belief_seconds, truths.count * policy.rules.depth)
    # A judge looks ahead twice more from each belief.
    exact = walk_exactly(policy, limit / 3 if judge else limit, judge)
    return exact or walk_truths(policy, truths, judge)

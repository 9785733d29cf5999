"""Following a policy to its horizon: exactly over all outcomes, or along simulated truths."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mocu.arrays import Floats, Ints, distinct_rows
from mocu.engine.posterior import ROOT, Posterior
from mocu.planning.policies import Greedy, Policy
from mocu.planning.rules import extend
from mocu.planning.search import MAX_ENTRIES, search_size

WALK_SECONDS = 10.0
"""For summing a plan over all outcomes."""
TRUTHS_SECONDS = 3.0
PATHS = (200, 10_000)
"""The fewest and the most truths for a plan whose tree is too large to sum."""
PILOT_PATHS = 16


@dataclass(frozen=True)
class Walk:
    """After 0, 1, … experiments. One row if exact, and otherwise a row for each truth."""

    mocu: Floats
    price: Floats
    charge: Floats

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
        return self._posterior.draw_likelihoods(self.count, np.random.default_rng([self.seed, 0]))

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


def walk_exactly(policy: Policy, most: float) -> Walk | None:
    """The exact expectations, or None if that takes more than `most` beliefs."""
    rules, depth = policy.rules, policy.rules.depth
    most = min(most, MAX_ENTRIES / max(1, rules.first[-1]))
    mocu, paid = np.full(depth + 1, policy.oracle.posterior.mocu), np.zeros((2, depth + 1))
    reach: Any = np.ones(1)
    beliefs, stopped = ROOT, 0.0
    for step in range(1, depth + 1):
        frontier, spent = policy.frontier(beliefs), policy.oracle.spent
        outlook, odds = frontier.outlook, policy.odds(frontier)
        # A stalled belief costs a search of its own.
        dearness = max(1.0, (policy.oracle.spent - spent) / policy.belief_seconds / len(beliefs))
        stopped += (reach * outlook.mocu)[~odds.any(axis=1)].sum()
        flow = reach[:, None] * odds[:, rules.owner] * outlook.chance
        mocu[step:] = stopped + (flow * outlook.left).sum()
        paid[:, step:] += (np.stack([rules.price, rules.charge]) @ (reach @ odds))[:, None]
        parent, result = np.nonzero(flow)
        if step == depth or not len(parent):
            break
        if len(parent) > most * step:
            return None
        beliefs, child = distinct_rows(extend(beliefs[parent], result))
        reach = np.bincount(child, flow[parent, result])
        if dearness * len(beliefs) * min(depth - step, 2) > most:  # levels rarely narrow
            return None
        most -= dearness * len(beliefs)
    return Walk(mocu[None], paid[:1], paid[1:])


def walk_truths(policy: Policy, truths: Truths) -> Walk:
    """One path for each truth. A path's cost is its posterior expectation, which varies less."""
    rules, shape = policy.rules, (truths.count, policy.rules.depth + 1)
    walk = Walk(np.full(shape, policy.oracle.posterior.mocu), np.zeros(shape), np.zeros(shape))
    at: Ints = np.zeros(truths.count, np.intp)
    paths, beliefs = np.arange(truths.count), ROOT
    rng = np.random.default_rng([truths.seed, 2])
    for step in range(1, shape[1]):
        frontier = policy.frontier(beliefs)
        odds = policy.odds(frontier)
        going = odds[at].any(axis=1)
        paths, at = paths[going], at[going]
        if not len(paths):
            break
        experiments = _draw(odds[at], rng.random(truths.count)[paths])
        earlier = (rules.owner[beliefs[at]] == experiments[:, None]).sum(axis=1)
        results = truths.results(paths, experiments, earlier)
        walk.mocu[paths, step:] = frontier.outlook.left[at, results][:, None]
        walk.price[paths, step:] += rules.price[experiments][:, None]
        walk.charge[paths, step:] += rules.charge[experiments][:, None]
        beliefs, at = distinct_rows(extend(beliefs[at], results))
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


def walk(policy: Policy, truths: Truths, seconds: float = WALK_SECONDS) -> Walk:
    """Exact where that is cheaper than the truths, or takes under `seconds`."""
    most = max(seconds / policy.belief_seconds, truths.count * policy.rules.depth)
    return walk_exactly(policy, most) or walk_truths(policy, truths)

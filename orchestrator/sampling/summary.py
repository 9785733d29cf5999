"""The posterior in a few named numbers, which a campaign follows over time."""

import numpy as np

from mocu.arrays import Floats
from mocu.engine.posterior import Posterior
from mocu.engine.shard import Query, WeightedBlock
from mocu.sampling.estimates import level_shares, moments
from mocu.sampling.weights import Estimate


class _Names(Query[list[str]]):
    name = "parameters"

    def part(self, held: WeightedBlock) -> list[str]:
        return list(held.workload.parameters(held.block))

    def merge(self, left: list[str], right: list[str]) -> list[str]:
        return left


def _numbers_and_indicators(held: WeightedBlock) -> tuple[Floats, Floats]:
    named, categories = held.workload.parameters(held.block), held.workload.categories
    columns = [values for name, values in named.items() if name not in categories]
    columns += [named[name] == level for name, levels in categories.items() for level in levels]
    return np.array(columns, float), held.weights


def summary(posterior: Posterior) -> dict[str, Estimate]:
    """The chance of each level of each axis or, without axes, the mean of each parameter."""
    problem = posterior.problem
    if problem.axes:
        names = [f"{axis.name}: {level}" for axis in problem.axes for level in axis.levels]
        sets = [np.eye(len(axis.levels), dtype=bool) for axis in problem.axes]
        found = level_shares(posterior, sets)
    else:
        names = [f"mean of {x}" for x in posterior.reduce(_Names()) if x not in problem.categories]
        names += [f"{name}: {x}" for name, levels in problem.categories.items() for x in levels]
        if not names:
            return {}
        found = moments(posterior, _numbers_and_indicators)
    errors = found.standard_error if problem.sampled else np.zeros(len(names))
    return dict(zip(names, map(Estimate, found.mean.tolist(), errors.tolist()), strict=True))

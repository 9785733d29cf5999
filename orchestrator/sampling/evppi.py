"""EVPPI: what learning some parameters exactly, and no others, would gain.

In a listed class it is exact: models are grouped by those parameters. In a sample, rows are
regressed on them (Strong, Oakley and Brennan 2014). Each model's decision then comes from a fit
that never saw that model, and is scored on the model's own costs, so overfitting can lower the
estimate but cannot raise it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mocu.arrays import Floats, Ints, binned, distinct_rows
from mocu.engine.posterior import Posterior
from mocu.engine.queries import Scaled
from mocu.engine.shard import Query, WeightedBlock
from mocu.sampling.errors import bounded_gain, effective_draws
from mocu.sampling.estimates import moments
from mocu.sampling.held_out import Part
from mocu.sampling.regression import FOLDS, ByFold, CostRegression
from mocu.sampling.weights import Estimate


def _columns(group: Sequence[str], held: WeightedBlock) -> Floats:
    """(models, group): the parameters as numbers."""
    named, categories = held.workload.parameters(held.block), held.workload.categories
    columns = ((named[name], categories.get(name)) for name in group)
    return np.column_stack(
        [x if at is None else np.sort(at).searchsorted(x) * 1.0 for x, at in columns]
    )


_Groups = tuple[Ints, Scaled]


@dataclass(frozen=True)
class _Grouped(Query[_Groups]):
    """Σ weight × (row, 1) for each distinct value of the parameters."""

    group: Sequence[str]
    name = "EVPPI"

    @staticmethod
    def _summed(keys: Ints, scale: float, rows: Floats) -> _Groups:
        keys, places = distinct_rows(keys)
        sums = np.column_stack([binned(places, column) for column in rows.T])
        return keys, Scaled(np.array(scale), sums)

    def part(self, held: WeightedBlock) -> _Groups:
        rows = np.column_stack([held.block.rows * held.weights[:, None], held.weights])
        return self._summed((_columns(self.group, held) + 0.0).view(np.int64), held.scale, rows)

    def merge(self, left: _Groups, right: _Groups) -> _Groups:
        scale = float(max(left[1].scale, right[1].scale))
        rows = np.vstack([sums * np.exp(own - scale) for _, (own, sums) in (left, right)])
        return self._summed(np.vstack([left[0], right[0]]), scale, rows)


@dataclass(frozen=True)
class _Gains:
    """Each model's gain under the fit without its fold, and under the fit to all."""

    query: ByFold
    slopes: list[Floats]
    """For each fold, and last for all."""
    means: Floats
    """(fits, targets): what the fit's draws would decide on without the parameters."""

    def _gain(self, fit: int, basis: Floats, values: Floats) -> Floats:
        fitted, targets = basis[:, : len(self.slopes[fit])] @ self.slopes[fit], self.query.targets
        if not targets.by_operator:
            return ((values - self.means[fit]) ** 2 - (values - fitted) ** 2).sum(axis=1)
        costs, chosen = values + targets.now, (fitted + targets.now).argmin(axis=1)
        # Near a tie, a choice made without a fold tends to do badly on it, and the choice made on
        # all draws too well. The truth lies between.
        before = [(self.means[fit] + targets.now).argmin(), targets.now.argmin()]
        return costs[:, before].mean(axis=1) - costs[np.arange(len(costs)), chosen]

    def __call__(self, held: WeightedBlock) -> tuple[Floats, Floats]:
        gains = np.zeros((2, len(held.block)))
        for fold, models, basis, values in self.query.chunks(held, max(map(len, self.slopes))):
            gains[:, models] = self._gain(fold, basis, values), self._gain(-1, basis, values)
        return gains, held.weights


def _of_list(posterior: Posterior, group: Sequence[str]) -> Estimate:
    sums = posterior.reduce(_Grouped(group))[1].values
    after = posterior.problem.decision.risk(sums[:, :-1], sums[:, -1]).sum() / sums[:, -1].sum()
    return Estimate(float(np.clip(posterior.robust.expected_cost - after, 0, posterior.mocu)), 0.0)


def _of_sample(posterior: Posterior, group: Sequence[str], count: float) -> Estimate:
    regression = CostRegression(posterior, partial(_columns, group), count)
    parts = [*(Part(number, FOLDS, rest=True) for number in range(FOLDS)), None]
    equations = list(map(regression.equations, parts))
    slopes = [each.slopes(regression.query.features.sizes) for each in equations]
    means = np.array([each.means for each in equations])
    found = moments(posterior, _Gains(regression.query, slopes, means))
    gain, error = bounded_gain(
        posterior, found.mean[0], found.mean[1], found.standard_error.max(), posterior.mocu
    )
    return Estimate(float(gain), float(error))


def evppi(posterior: Posterior, groups: Sequence[Sequence[str]]) -> dict[str, Estimate]:
    """For each group of the problem's `parameters`."""
    if not groups or not posterior.problem.sampled:
        return {", ".join(group): _of_list(posterior, group) for group in groups}
    count = effective_draws(posterior)
    return {", ".join(group): _of_sample(posterior, group, count) for group in groups}

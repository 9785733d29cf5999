"""EVPPI: what learning some parameters exactly, and no others, would gain.

In a listed class it is exact: models are grouped by those parameters. In a sample, rows are
regressed on them (Strong, Oakley and Brennan 2014). Each model's decision then comes from a fit
that never saw that model, and is scored on the model's own costs, so overfitting can lower the
estimate but cannot raise it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mocu.arrays import Floats, Ints, binned, distinct_rows
from mocu.decisions import LeastCost
from mocu.engine.posterior import Posterior
from mocu.engine.queries import Scaled, Sum
from mocu.engine.shard import Query, WeightedBlock
from mocu.sampling.features import Features
from mocu.sampling.weights import Estimate

FOLDS = 10
PILOT = 20_000
CHUNK = 4096
RIDGES = 10.0 ** np.arange(-9, 1.1, 0.5)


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
class _ByFold(Sum):
    group: Sequence[str]
    features: Features
    now: Floats
    """The mean row."""
    name = "EVPPI"

    def targets(self, rows: Floats, by_operator: bool) -> Floats:
        """Only differences between operators matter, and they are less noisy."""
        centred = rows - self.now
        return centred - centred[:, [self.now.argmin()]] if by_operator else centred[:, :-1]

    def chunks(self, held: WeightedBlock) -> Any:
        values, by_operator = _columns(self.group, held), _by_operator(held.workload)
        for first in range(FOLDS):
            for start in range(first, len(values), FOLDS * CHUNK):
                own = slice(start, start + FOLDS * CHUNK, FOLDS)
                targets = self.targets(held.block.rows[own], by_operator)
                fold = (held.block.start + first) % FOLDS
                yield fold, held.weights[own], self.features(values[own]), targets

    def part(self, held: WeightedBlock) -> Scaled:
        """(folds, features, features + targets): the normal equations."""
        size, targets = self.features.sizes[-1], len(self.now) - (not _by_operator(held.workload))
        sums = np.zeros((FOLDS, size, size + targets))
        for fold, weights, basis, values in self.chunks(held):
            root = np.sqrt(weights)[:, None]
            basis *= root
            sums[fold] += np.hstack([basis.T @ basis, basis.T @ (values * root)])
        return Scaled(np.array(held.scale), sums)


@dataclass(frozen=True)
class _Gains(_ByFold):
    slopes: Floats
    """(folds, features, targets), each fitted without its fold."""

    def part(self, held: WeightedBlock) -> Scaled:
        """Σ w g, and Σ w² (1, g, g²) for its error, where g is a model's gain."""
        sums = np.zeros((4, 1))
        for fold, weights, basis, values in self.chunks(held):
            fitted = basis @ self.slopes[fold]
            if _by_operator(held.workload):
                lead = self.now - self.now.min()
                chosen = (fitted + lead).argmin(axis=1)
                gain = -values[np.arange(len(values)), chosen] - lead[chosen]
            else:
                gain = (values**2 - (values - fitted) ** 2).sum(axis=1)
            sums[:, 0] += [weights @ gain, *(weights**2 @ gain**power for power in range(3))]
        return Scaled(held.scale * np.array([1.0, 2, 2, 2]), sums)


def _by_operator(problem: Any) -> bool:
    return isinstance(problem.decision, LeastCost)


def _fit(equations: Floats, sizes: Sequence[int]) -> Floats:
    """The set of features and the ridge with the least error on the folds left out."""
    features = equations.shape[1]
    training = equations.sum(axis=0) - equations
    fits = []
    for size in sizes:
        values, vectors = np.linalg.eigh(training[:, :size, :size])
        rotated = vectors.mT @ training[:, :size, features:]
        for ridge in RIDGES:
            slopes = vectors @ (rotated / (values.clip(0)[..., None] + ridge))
            misfit = equations[:, :size, :size] @ slopes - 2 * equations[:, :size, features:]
            fits.append((float((slopes * misfit).sum()), slopes))
    best = min(fits, key=lambda fit: fit[0])[1]
    return np.pad(best, ((0, 0), (0, features - best.shape[1]), (0, 0)))


def _of_group(posterior: Posterior, group: Sequence[str]) -> Estimate:
    if not posterior.problem.sampled:
        sums = posterior.reduce(_Grouped(group))[1].values
        after = posterior.problem.decision.risk(sums[:, :-1], sums[:, -1]).sum() / sums[:, -1].sum()
        return Estimate(
            float(np.clip(posterior.robust.expected_cost - after, 0, posterior.mocu)), 0.0
        )
    values, weights = posterior.sample(partial(_columns, group), PILOT)
    even = weights.cumsum().searchsorted((np.arange(len(values)) + 0.5) / len(values))
    query = _ByFold(group, Features(values[even]), posterior.means)
    scale, equations = posterior.reduce(query)
    slopes = _fit(equations * np.exp(scale - posterior.log_mass), query.features.sizes)
    scales, sums = posterior.reduce(_Gains(group, query.features, query.now, slopes))
    gain, *squares = sums[:, 0] * np.exp(scales - posterior.log_mass * np.array([1, 2, 2, 2]))
    variance = squares[2] - 2 * gain * squares[1] + gain**2 * squares[0]
    return Estimate(float(np.clip(gain, 0, posterior.mocu)), float(np.sqrt(max(variance, 0.0))))


def evppi(posterior: Posterior, groups: Sequence[Sequence[str]]) -> dict[str, Estimate]:
    """For each group of the problem's `parameters`."""
    return {", ".join(group): _of_group(posterior, group) for group in groups}

"""Ridge regression of costs on a few quantities, from sums over the shards.

The sums are kept by fold, so that a fit can leave any folds out. Each fit chooses its own features
and ridge by generalised cross-validation (Craven and Wahba 1979), from its own folds alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import UUID, uuid4

import numpy as np

from mocu.arrays import Bools, Floats, Ints, ratio
from mocu.decisions import LeastCost
from mocu.engine.posterior import Posterior
from mocu.engine.queries import Scaled, Sum
from mocu.engine.shard import WeightedBlock
from mocu.memory import usable_memory
from mocu.sampling.features import CONSTANT, Features
from mocu.sampling.held_out import Part, clusters

FOLDS = 10
PILOT = 20_000
CHUNK = 4096
RIDGES = 10.0 ** np.arange(-9, 1.1, 0.5)
CAUTION = 1.5
"""Each degree of freedom counts so many times: plain GCV now and then overfits badly."""
SIGNIFICANCE = 0.005

Predictors = Callable[[WeightedBlock], Floats]
"""(models, quantities)"""


class NormalEquations(NamedTuple):
    """Weighted sums over some models, which are worth so many independent `draws`."""

    gram: Floats
    """(features, features)"""
    moments: Floats
    """(features, targets)"""
    squares: float
    draws: float

    @classmethod
    def of(cls, basis: Floats, targets: Floats, weights: Floats, draws: float) -> "NormalEquations":
        weighted = basis.T * (weights / weights.sum())
        squares = float(np.average((targets**2).sum(axis=1), weights=weights))
        return cls(weighted @ basis, weighted @ targets, squares, draws)

    @property
    def means(self) -> Floats:
        """Of the targets."""
        return self.moments[0] / CONSTANT

    def _ridged(self, terms: Ints) -> tuple[Floats, Floats, Callable[[int], Floats]]:
        """For each ridge, the squared residual and the degrees of freedom; and the slopes."""
        values, vectors = np.linalg.eigh(self.gram[np.ix_(terms, terms)])
        values, rotated = values.clip(0), vectors.T @ self.moments[terms]
        inverse = 1 / (values + RIDGES[:, None])
        explained = (inverse * (2 - values * inverse)) @ (rotated**2).sum(axis=1)
        residual = np.maximum(self.squares - explained, 1e-12 * self.squares)
        return residual, inverse @ values, lambda k: vectors @ (rotated * inverse[k, :, None])

    def slopes(self, sizes: list[int]) -> Floats:
        """(size, targets), for the best of the leading sets of features that `sizes` end."""
        return self.best(sizes)[1]

    def best(self, sizes: list[int]) -> tuple[float, Floats]:
        """The estimated squared error of those slopes on new draws, and the slopes."""
        fits = []
        for size in sizes:
            residual, freedom, slopes = self._ridged(np.arange(size))
            room = (1 - CAUTION * freedom / self.draws).clip(1e-6)
            fits.append((float((errors := residual / room**2).min()), slopes(int(errors.argmin()))))
        return min(fits, key=lambda fit: fit[0])

    def improves(self, base: Ints, more: Ints) -> bool:
        """Whether more features explain significantly more than the `base` ones: an F test."""
        from scipy.special import fdtrc

        (before, few, _), (after, many, _) = (
            self._ridged(base),
            self._ridged(np.union1d(base, more)),
        )
        added, left = many[0] - few[0], self.draws - many[0]
        if added < 0.5 or left < 1:
            return False
        statistic = ratio(np.array(before[0] - after[0]) / added, after[0] / left)
        return bool(fdtrc(added, left, max(statistic, 0.0)) < SIGNIFICANCE)

    def relevant(self, features: Features) -> Bools:
        """For each quantity, whether the draws show it to bear on the targets: alone or beside
        the others, straight, curved or in a product."""
        size, constant = len(self.slopes(features.sizes)), np.arange(1)
        found = np.zeros(features.count, bool)
        for k in range(features.count):
            own = features.terms_of(k)
            others = np.setdiff1d(np.arange(min(size, features.additive)), own)
            found[k] = (
                self.improves(constant, own[:1])
                or self.improves(others, own[:1])
                or self.improves(others, own[own < features.additive][:6])
                or (size > features.sizes[0] and self.improves(others, own))
            )
        if size > features.additive and not found.any():  # only jointly
            found[:] = self.improves(np.arange(features.additive), np.arange(size))
        return found


@dataclass(frozen=True)
class Targets:
    """What is regressed: rows less the mean row. Only differences between operators matter, and
    those are less noisy."""

    now: Floats
    by_operator: bool

    def __call__(self, rows: Floats) -> Floats:
        centred = rows - self.now
        return centred - centred[:, [self.now.argmin()]] if self.by_operator else centred[:, :-1]


@dataclass(frozen=True)
class ByFold(Sum):
    """A sum over the models, taken a few of one fold at a time."""

    predictors: Predictors
    features: Features
    targets: Targets
    token: UUID = field(default_factory=uuid4)
    name = "regression"

    def basis(self, held: WeightedBlock, size: int) -> Floats:
        """(models, size). The block keeps those of the latest regression that fit its memory."""
        token, kept = held.memo.get("basis", (None, None))
        if token != self.token or kept.shape[1] < size:
            kept = self.features(self.predictors(held), size)
            if 8 * size * held.workload.models < usable_memory() / 8:
                held.memo["basis"] = self.token, kept
        return kept[:, :size]

    def chunks(self, held: WeightedBlock, size: int) -> Iterator[tuple[int, Ints, Floats, Floats]]:
        """Each one's fold, its models, their first so many features, and their targets."""
        values, folds = self.predictors(held), clusters(held) % FOLDS
        possible = np.flatnonzero(held.weights)
        order = possible[np.argsort(folds[possible].astype(np.int8), kind="stable")]
        for models in np.split(order, range(CHUNK, len(order), CHUNK)):
            basis, targets = (
                self.features(values[models], size),
                self.targets(held.block.rows[models]),
            )
            ends = folds[models].searchsorted(np.arange(FOLDS + 1))
            for fold in np.flatnonzero(np.diff(ends)).tolist():
                own = slice(ends[fold], ends[fold + 1])
                yield fold, models[own], basis[own], targets[own]

    def part(self, held: WeightedBlock) -> Scaled:
        """(folds, features, features + targets + 1). The last column starts with Σ w y²."""
        size = self.features.sizes[-1]
        sums = np.zeros((FOLDS, size, size + self.targets(held.block.rows[:1]).shape[1] + 1))
        for fold, models, basis, values in self.chunks(held, size):
            root = np.sqrt(held.weights[models])[:, None]
            basis *= root
            values *= root
            sums[fold, :, :size] += basis.T @ basis
            sums[fold, :, size:-1] += basis.T @ values
            sums[fold, 0, -1] += np.vdot(values, values)
        return Scaled(np.array(held.scale), sums)


@dataclass(frozen=True)
class Fitted:
    """A block's rows as the predictors explain them, up to a term that all operators share."""

    query: ByFold
    slopes: Floats

    def __call__(self, held: WeightedBlock) -> Floats:
        basis = self.query.basis(held, len(self.slopes))
        return (self.slopes.T @ basis.T).T + self.query.targets.now


class CostRegression:
    """Of a posterior's rows, which are worth `count` independent draws."""

    def __init__(self, posterior: Posterior, predictors: Predictors, count: float) -> None:
        values, weights = posterior.sample(predictors, PILOT)
        even = weights.cumsum().searchsorted((np.arange(len(values)) + 0.5) / len(values))
        targets = Targets(posterior.means, isinstance(posterior.problem.decision, LeastCost))
        self.query = ByFold(predictors, Features(values[even], count), targets)
        scale, sums = posterior.reduce(self.query)
        self._sums, self._count = sums * np.exp(scale - posterior.log_mass), count

    def equations(self, part: Part | None = None) -> NormalEquations:
        sums = self._sums[slice(None) if part is None else part.holds(np.arange(FOLDS))].sum(axis=0)
        share, size = sums[0, 0] / self._sums[:, 0, 0].sum(), len(sums)
        sums = ratio(sums, share)
        count = max(1.0, share * self._count)
        return NormalEquations(sums[:, :size], sums[:, size:-1], sums[0, -1], count)

    def fitted(self, part: Part | None = None) -> Fitted:
        return Fitted(self.query, self.equations(part).slopes(self.query.features.sizes))

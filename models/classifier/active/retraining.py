"""What experiments gain, found by retraining on each of their outcomes.

An outcome's gain is by how much the retrained classifier expects to err less than today's, on the
pool or else on the population. Whatever must be sampled (new samples, the points that are scored,
imputations, the outcomes of earlier experiments) is sampled afresh in each of some replicates,
whose differences give the standard error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.models.classifier.families.distributions import Distributions, Rng, log_sum
from mocu.models.classifier.training import Trained
from mocu.problem import KnownGains
from mocu.sampling.weights import resample, standard_error

REPLICATES = 24
SECONDS = 0.1
"""Roughly, for the labels and again for the draws, unless the fewest points take longer."""
POINTS = (16, 256)
"""The fewest and the most that one replicate scores."""
SAMPLES = (8, 64)
"""And that it draws from a class."""
PATHS = 4
"""The joint outcomes of earlier experiments that it follows."""
MAX_EXACT_PATHS = 32
LEADERS = 32
"""So many of the best labels are scored again, on the whole pool."""
CHUNK = 1 << 17


def thinned(weights: Floats, chances: Floats, count: int, rng: Rng) -> tuple[Ints, Floats]:
    """At most `count` points and their new weights, with more of those that are in doubt."""
    if len(weights) <= count:
        return np.arange(len(weights)), weights
    # A point's error bounds the chance that its label will change.
    squares = (1 - chances.max(axis=0)) ** 2
    sizes = squares + 0.1 * squares.mean() + 1e-24
    order = np.argsort(sizes)
    odds = (weights * sizes)[order]
    kept, times = np.unique(order[resample(odds, count, rng)], return_counts=True)
    return kept, times * odds.sum() / count / sizes[kept]


class _Points(NamedTuple):
    values: Floats
    weights: Floats
    densities: Floats
    """(classes, points): today's log densities."""

    def rows(self, numbers: Ints) -> "_Points":
        return _Points(self.values[numbers], self.weights[numbers], self.densities[:, numbers])


@dataclass(frozen=True)
class _Path:
    """A joint outcome of some experiments, which takes the classes from `start` to `end`."""

    chance: float
    start: Distributions
    end: Distributions

    def densities(self, points: _Points) -> Floats:
        if self.end is self.start:
            return points.densities.copy()
        before, after = (each.log_density(points.values) for each in (self.start, self.end))
        return points.densities + after - before


@dataclass(frozen=True)
class Retraining:
    """The first `labels` experiments label the pool, and each later one draws from a class."""

    trained: Trained
    pool: Floats
    labels: int
    scale: float
    """Of errors: the reported one over the model's own."""
    seed: int

    def gains(self, after: Sequence[int], experiments: Ints) -> KnownGains:
        is_label = experiments < self.labels
        gains, errors = np.zeros((2, len(experiments)))

        def score(own: Ints, whole: bool) -> tuple[float, float]:
            found = self.scale * self._replicates(after, experiments[own], whole)
            further = found[:, 1:] - found[:, :1]
            gains[own], errors[own] = further.mean(axis=0), standard_error(further)
            return float(found[:, 0].mean()), float(standard_error(found[:, 0]))

        for own in (np.flatnonzero(kind) for kind in (~is_label, is_label) if kind.any()):
            earlier = score(own, False)
        if errors[is_label].any() and self._is_exact(after):
            earlier = score(own[np.argsort(-gains[own])[:LEADERS]], True)
        return KnownGains(gains, errors, *earlier)

    def draws(self, label: int, rng: Rng) -> tuple[Floats, Floats]:
        """Samples of a class, and what each would gain if it changed the densities far more."""
        distributions, points = self.trained.distributions, self._some_points(POINTS[1] // 4, rng)
        samples = distributions.sample(label, 16 * SAMPLES[1], rng)
        changes = 3 * distributions.changes(label, samples, points.values)
        return samples, self._falls(points, points.densities[:, None] + changes, False)

    @cached_property
    def _pool(self) -> _Points:
        distributions = self.trained.distributions
        weights = np.full(len(self.pool), 1 / len(self.pool))
        return _Points(distributions.filled(self.pool), weights, self._densities(self.pool))

    def _densities(self, points: Floats) -> Floats:
        return self.trained.distributions.log_density(points)

    @cached_property
    def _every_point(self) -> _Points | None:
        """That is scored, unless the population must be sampled."""
        if len(self.pool):
            return self._pool
        if (support := self.trained.distributions.support()) is None:
            return None
        densities = self._densities(support)
        return _Points(support, self.trained.shares @ np.exp(densities), densities)

    def _some_points(self, count: int, rng: Rng) -> _Points:
        trained, points = self.trained, self._every_point
        if points is None:
            classes, distributions = len(trained.classes), trained.distributions
            each = int(np.clip(SECONDS / REPLICATES / distributions.point_seconds / 2, 16, 256))
            values = np.vstack([distributions.sample(y, each, rng) for y in range(classes)])
            points = _Points(
                values, np.repeat(trained.shares / each, each), self._densities(values)
            )
        chances = trained.chances_from(points.densities.copy())
        kept, weights = thinned(points.weights, chances, count, rng)
        return points.rows(kept)._replace(weights=weights)

    def _is_exact(self, after: Sequence[int]) -> bool:
        """Whether every joint outcome can be tried, and retrained on in closed form."""
        few = len(self.trained.classes) ** len(after) <= MAX_EXACT_PATHS
        labels = all(experiment < self.labels for experiment in after)
        return few and labels and not self.trained.distributions.diagnostics

    def _replicates(self, after: Sequence[int], experiments: Ints, whole: bool) -> Floats:
        """(replicates, 1 + experiments): the gain of `after`, alone and with each experiment.

        The experiments are all labels or all draws. `whole` scores every point, whatever the time.
        """
        classes, distributions = len(self.trained.classes), self.trained.distributions
        paths = PATHS if after else 1
        pairs = SECONDS / (distributions.model_seconds * len(experiments) * paths * REPLICATES)
        labelling, every = experiments[0] < self.labels, self._every_point
        count = int(np.clip(pairs / classes if labelling else np.sqrt(4 * pairs), *POINTS))
        listed = labelling or distributions.support() is not None
        affordable = every is not None and (whole or len(every.weights) <= count * REPLICATES)
        if every and affordable and listed and self._is_exact(after):
            rng = np.random.default_rng(self.seed)
            exact = self._paths(after, distributions, MAX_EXACT_PATHS, rng)
            return np.sum([[self._gains(path, experiments, every, 0, rng)] for path in exact], 0)
        found = np.zeros((REPLICATES, 1 + len(experiments)))
        scored = min(count, len(every.weights)) if every else count
        samples = 1 << int(np.log2(np.clip(pairs / scored, *SAMPLES)))
        for number, gains in enumerate(found):
            rng = np.random.default_rng([self.seed, 6, number])
            points = self._some_points(count, rng)
            for path in self._paths(after, distributions.replicate(rng), PATHS, rng):
                gains += self._gains(path, experiments, points, samples, rng)
        return found

    def _paths(
        self, after: Sequence[int], start: Distributions, limit: int, rng: Rng
    ) -> list[_Path]:
        """An outcome's chance is that under the classifier that knows the earlier ones."""
        paths = [_Path(1.0, start, start)]
        for experiment in after:
            outcomes: list[tuple[_Path, Floats, int]] = []
            chances: list[float] = []
            for path in paths:
                if experiment < self.labels:
                    point = self._pool.rows(np.array([experiment]))
                    own = self.trained.chances_from(path.densities(point))[:, 0]
                    outcomes += [(path, point.values[0], label) for label in range(len(own))]
                else:
                    label, count = experiment - self.labels, max(1, limit // len(paths))
                    own = np.full(count, 1 / count)
                    outcomes += [(path, x, label) for x in path.end.sample(label, count, rng)]
                chances += list(path.chance * own)
            kept, weights = np.arange(len(chances)), np.array(chances)
            if len(kept) > limit:
                kept, times = np.unique(resample(weights, limit, rng), return_counts=True)
                weights = times / limit
            paths = [
                replace(path, chance=weight, end=path.end.updated(x[None], np.array([label])))
                for (path, x, label), weight in zip(
                    (outcomes[k] for k in kept), weights, strict=True
                )
            ]
        return paths

    def _gains(
        self, path: _Path, experiments: Ints, points: _Points, count: int, rng: Rng
    ) -> Floats:
        """The path's part of the gain, alone and with each experiment, on `count` of its draws."""
        densities = path.densities(points)[:, None]

        def falls(label: int, samples: Floats) -> Floats:
            parts = np.array_split(samples, -(-len(samples) // max(1, CHUNK // densities.size)))
            changes = (path.end.changes(label, part, points.values) for part in parts)
            return np.concatenate([self._falls(points, densities + each) for each in changes])

        if experiments[0] < self.labels:
            asked = self._pool.rows(experiments)
            chances = self.trained.chances_from(path.densities(asked))
            gains = sum(own * falls(label, asked.values) for label, own in enumerate(chances))
        else:
            gains = np.zeros(len(experiments))
            for k, label in enumerate(experiments - self.labels):
                if (support := path.end.support()) is None:
                    gains[k] = falls(label, path.end.sample(label, count, rng)).mean()
                else:
                    gains[k] = falls(label, support) @ np.exp(path.end.log_density(support)[label])
        return path.chance * np.append(self._falls(points, densities), gains)

    def _falls(self, points: _Points, densities: Floats, moving: bool = True) -> Floats:
        """For each outcome, from the (classes, outcomes, points) log densities that it leaves."""
        trained, weights = self.trained, points.weights
        if moving and not len(
            self.pool
        ):  # the outcome also changes which points are to be expected
            shares = np.log(trained.shares)[:, None]
            now = log_sum(points.densities + shares)
            weights = weights * np.exp(log_sum(densities + shares[:, None]) - now)
        said = trained.chances_from(points.densities.copy()).argmax(axis=0)
        chances = trained.chances_from(densities.reshape(len(densities), -1))
        chances = chances.reshape(densities.shape)
        kept = np.take_along_axis(chances, said[None, None], axis=0)[0]
        return np.vecdot(chances.max(axis=0) - kept, weights)

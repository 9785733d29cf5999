"""What every family provides: the classes' effective densities, and models drawn from them.

The *effective* density f_y of class y is the posterior mean of its density under each model.
A *point* is a sample in the form that the family reads: see `Distributions.encode`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mocu.arrays import Bools, Floats, Ints, distinct_rows
from mocu.models.classifier.data.samples import Samples
from mocu.models.classifier.schema import Method

if TYPE_CHECKING:
    from mocu.models.classifier.families.chains import Diagnostics

Rng = np.random.Generator


class DrawnModels(ABC):
    """A batch of models from the posterior."""

    @abstractmethod
    def log_density(self, points: Floats) -> Floats:
        """(classes, models, n), for (n, width) points or each model's own (models, n, width)."""

    @abstractmethod
    def sample(self, label: int, count: int, rng: Rng) -> Floats:
        """(models, count, width) from one class."""

    def means(self) -> Floats | None:
        """(classes, models, features), where models have such a parameter."""
        return None


class Distributions(ABC):
    """Of every class, under a prior or a posterior."""

    point_seconds: float
    """The rough time to sample a point and find its effective densities."""
    model_seconds: float
    """The same for one point's densities under one drawn model."""
    diagnostics: "Diagnostics | None" = None
    whole = True
    """Drawn models vary in every parameter."""
    can_update = True
    """A `replicate` has `updated` and `changes`."""
    may_be_wrong = True
    """The family assumes something of the samples, such as a shape or independence."""

    def encode(self, values: Floats, depths: Floats | None = None) -> Floats:
        return values

    @abstractmethod
    def log_density(self, points: Floats) -> Floats:
        """(classes, n). Missing coordinates are integrated out."""

    def stand_in(self, method: Method, samples: Samples) -> tuple[Method, Samples]:
        """A like model and its samples, which is quick enough to train once for each fold."""
        return method, samples

    def filled(self, points: Floats) -> Floats:
        """The points in a form that `updated` and `changes` can read, if they have gaps."""
        return points

    def replicate(self, rng: Rng) -> "Distributions":
        """Where the posterior comes from MCMC, a random part of it that can be updated."""
        return self

    def updated(self, values: Floats, labels: Ints) -> "Distributions":
        """The posterior after more points."""
        raise NotImplementedError

    def changes(self, label: int, samples: Floats, points: Floats) -> Floats:
        """(classes, samples, n): what one more sample of a class would add to `log_density`."""
        raise NotImplementedError

    def draw(self, count: int, rng: Rng) -> DrawnModels:
        raise NotImplementedError

    def draw_known(self, count: int, rng: Rng) -> DrawnModels:
        """Models for the Bayes error alone, where `draw` is not whole."""
        return self.draw(count, rng)

    def sample(self, label: int, count: int, rng: Rng) -> Floats:
        """(count, width) from an effective density."""
        return self.draw(count, rng).sample(label, 1, rng)[:, 0]

    def support(self) -> Floats | None:
        """Every point, if they are few."""
        return None

    def text(self, point: Floats) -> str:
        """The values that a point stands for."""
        return ",".join(f"{value:g}" for value in point)

    @property
    def can_draw(self) -> bool:
        return type(self).draw is not Distributions.draw


def log_sum(values: Floats, axis: int = 0) -> Floats:
    peak = values.max(axis=axis, keepdims=True)
    return np.log(np.exp(values - peak).sum(axis=axis)) + peak.squeeze(axis)


def normalised(log_values: Floats, axis: int = 0) -> Floats:
    values = log_values - log_values.max(axis=axis, keepdims=True)
    np.exp(values, out=values)
    values /= values.sum(axis=axis, keepdims=True)
    return values


def by_pattern(missing: Bools) -> Iterator[tuple[Ints, Ints]]:
    """The rows that miss the same columns, and the columns that they have."""
    patterns, pattern_of = distinct_rows(np.packbits(missing, axis=1))
    order = np.argsort(pattern_of, kind="stable")
    for rows in np.split(order, pattern_of[order].searchsorted(np.arange(1, len(patterns)))):
        yield rows, np.flatnonzero(~missing[rows[0]])


class Mixture(Distributions):
    """Equally likely posteriors, such as one for each imputation of the training samples."""

    def __init__(self, parts: Sequence[Distributions], diagnostics: "Diagnostics") -> None:
        self.parts = parts
        self.diagnostics = diagnostics
        self.whole = parts[0].whole
        self.point_seconds = parts[0].point_seconds * len(parts)
        self.model_seconds = parts[0].model_seconds * 2

    def log_density(self, points: Floats) -> Floats:
        total = self.parts[0].log_density(points)
        for part in self.parts[1:]:
            np.logaddexp(total, part.log_density(points), out=total)
        return total - np.log(len(self.parts))

    def filled(self, points: Floats) -> Floats:
        return self.parts[0].filled(points)

    def replicate(self, rng: Rng) -> Distributions:
        return self.parts[int(rng.integers(len(self.parts)))]

    def _shared_out(self, count: int, rng: Rng) -> list[tuple[Distributions, int]]:
        chosen = rng.permutation(len(self.parts))[: min(count, 32)]
        sizes = np.diff(np.linspace(0, count, len(chosen) + 1).astype(int))
        return [(self.parts[k], int(size)) for k, size in zip(chosen, sizes, strict=True)]

    def draw(self, count: int, rng: Rng) -> DrawnModels:
        return _Joined([(part.draw(n, rng), n) for part, n in self._shared_out(count, rng)])

    def draw_known(self, count: int, rng: Rng) -> DrawnModels:
        return _Joined([(part.draw_known(n, rng), n) for part, n in self._shared_out(count, rng)])

    def sample(self, label: int, count: int, rng: Rng) -> Floats:
        return np.vstack([part.sample(label, n, rng) for part, n in self._shared_out(count, rng)])


class _Joined(DrawnModels):
    def __init__(self, batches: list[tuple[DrawnModels, int]]) -> None:
        self._batches = [batch for batch, _ in batches]
        self._ends = np.cumsum([size for _, size in batches])[:-1]

    def log_density(self, points: Floats) -> Floats:
        own = np.split(points, self._ends) if points.ndim == 3 else [points] * len(self._batches)
        pairs = zip(self._batches, own, strict=True)
        return np.concatenate([batch.log_density(x) for batch, x in pairs], axis=1)

    def sample(self, label: int, count: int, rng: Rng) -> Floats:
        return np.concatenate([batch.sample(label, count, rng) for batch in self._batches])

    def means(self) -> Floats | None:
        means: list[Any] = [batch.means() for batch in self._batches]
        return np.concatenate(means, axis=1)

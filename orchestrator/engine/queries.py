"""The queries that the engine asks of shards. Kinds may define more."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.engine.shard import Query, T, WeightedBlock


class Scaled(NamedTuple):
    """`exp(scale) × values`; `scale` is one number, or one for each leading index."""

    scale: Floats
    values: Floats


class Sum(Query[Scaled]):
    def merge(self, left: Scaled, right: Scaled) -> Scaled:
        if np.array_equal(left.scale, right.scale):
            return Scaled(left.scale, left.values + right.values)
        scale = np.maximum(left.scale, right.scale)
        safe = np.where(scale > -np.inf, scale, 0.0)
        values = (left.values.T * np.exp(left.scale - safe)).T
        values += (right.values.T * np.exp(right.scale - safe)).T
        return Scaled(scale, values)


@dataclass(frozen=True)
class Mean(Sum):
    """Σ weight × (values, 1), where `values` gives (models, quantities)."""

    values: Callable[[WeightedBlock], Floats]
    name = "mean"

    def part(self, held: WeightedBlock) -> Scaled:
        sums = np.append(held.weights @ self.values(held), held.weights.sum())
        return Scaled(np.array(held.scale), sums)


class WeightMoments(Sum):
    """Σ weight, and Σ weight²."""

    name = "effective sample size"

    def part(self, held: WeightedBlock) -> Scaled:
        sums = [held.weights.sum(), held.weights @ held.weights]
        return Scaled(held.scale * np.array([1.0, 2.0]), np.array(sums)[:, None])


@dataclass(frozen=True)
class _UnderBeliefs(Sum):
    beliefs: Ints

    @abstractmethod
    def sums(self, held: WeightedBlock, weights: Floats) -> Floats: ...

    def part(self, held: WeightedBlock) -> Scaled:
        if self.beliefs.shape == (1, 0):
            return Scaled(np.array([held.scale]), self.sums(held, held.weights[None]))
        weights, scale = held.likelihoods.condition(held.weights, self.beliefs)
        return Scaled(scale + held.scale, self.sums(held, weights))


class Totals(_UnderBeliefs):
    """Σ weight × (row, best, 1) under each belief."""

    name = "totals"

    def sums(self, held: WeightedBlock, weights: Floats) -> Floats:
        block = held.block
        return np.column_stack([weights @ block.rows, weights @ block.best, weights.sum(axis=1)])


class Ahead(_UnderBeliefs):
    """The totals after each further result: (beliefs, results, width + 2)."""

    name = "look ahead"

    def sums(self, held: WeightedBlock, weights: Floats) -> Floats:
        return held.likelihoods.sums(weights, held.block.rows, held.block.best)


class Information(_UnderBeliefs):
    name = "information"

    def sums(self, held: WeightedBlock, weights: Floats) -> Floats:
        return held.likelihoods.chances_and_noise(weights)


class Possible(Query[bool]):
    """Updates the weights and sums nothing."""

    name = "update"

    def part(self, held: WeightedBlock) -> bool:
        return True

    def merge(self, left: bool, right: bool) -> bool:
        return True


class Extent(Query[tuple[float, float]]):
    """The least and the greatest entry of the rows."""

    name = "cost range"

    def part(self, held: WeightedBlock) -> tuple[float, float]:
        return float(held.block.rows.min()), float(held.block.rows.max())

    def merge(self, left: tuple[float, float], right: tuple[float, float]) -> tuple[float, float]:
        return min(left[0], right[0]), max(left[1], right[1])


class ByBlock(Query[dict[int, T]], Generic[T]):
    """A value from each block, keyed by the number of its first model."""

    name = "gather"

    @abstractmethod
    def value(self, held: WeightedBlock) -> T: ...

    def part(self, held: WeightedBlock) -> dict[int, T]:
        return {held.block.start: self.value(held)}

    def merge(self, left: dict[int, T], right: dict[int, T]) -> dict[int, T]:
        return left | right


@dataclass(frozen=True)
class Tables(ByBlock[tuple[Floats, ...]]):
    """Log weights, rows, best costs and, if asked, the likelihood matrix transposed.

    With that matrix, only the models that are still possible are sent.
    """

    likelihoods: bool

    def value(self, held: WeightedBlock) -> tuple[Floats, ...]:
        table = held.log_weights, held.block.rows, held.block.best
        if not self.likelihoods:
            return table
        possible = np.flatnonzero(held.log_weights > -np.inf)
        return *(column[possible] for column in table), held.likelihoods.columns(possible).T


@dataclass(frozen=True)
class Thinned(ByBlock[tuple[Any, Floats]]):
    """`values` and weights of the possible models or, given a `step`, one for each step of mass."""

    values: Callable[[WeightedBlock], Any]
    log_mass: float
    step: float | None

    def value(self, held: WeightedBlock) -> tuple[Any, Floats]:
        weights = held.weights * np.exp(held.scale - self.log_mass)
        if self.step:
            offset = np.random.default_rng(held.block.start).random()
            weights = np.diff((weights.cumsum() / self.step + offset).astype(int), prepend=0) * 1.0
        return self.values(held)[weights > 0], weights[weights > 0]


class LogMasses(ByBlock[float]):
    def value(self, held: WeightedBlock) -> float:
        return held.scale + float(np.log(held.weights.sum()))


@dataclass(frozen=True)
class Drawn(ByBlock[tuple[Floats, Floats]]):
    """The likelihoods and the rows of the models at given quantiles of each block's weights."""

    quantiles: dict[int, Floats]

    def value(self, held: WeightedBlock) -> tuple[Floats, Floats]:
        cumulative = held.weights.cumsum()
        models = cumulative.searchsorted(self.quantiles[held.block.start] * cumulative[-1], "right")
        return held.likelihoods.columns(models).T, held.block.rows[models]

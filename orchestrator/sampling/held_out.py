"""Views of a posterior that hold some of its draws out, so that none both chooses and scores.

A sampled class is split by its models, and simulated costs by their replicates. Models that are
copies or neighbours of each other share a *cluster*, and a cluster is never split.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mocu.arrays import Bools, Floats, Ints
from mocu.engine.posterior import Posterior
from mocu.engine.shard import Query, T, WeightedBlock
from mocu.experiments.likelihoods import Likelihoods
from mocu.workload import ANCESTOR, Block

CLUSTERS = 60
"""Independent groups of models are pooled into so many. Each number of folds divides it."""


def clusters(held: WeightedBlock) -> Ints:
    """Each model's cluster: by its ancestor, or its block if that is correlated, or its number."""
    block, problem = held.block, held.workload
    if ANCESTOR in block.data:
        return block.data[ANCESTOR] % CLUSTERS
    if problem.correlated:
        return np.full(len(block), block.start // problem.block_size % CLUSTERS)
    numbers = np.arange(block.start, block.start + len(block))
    # Rows may alternate between chains or arms, so each run of them starts at another cluster.
    return (numbers + numbers // CLUSTERS) % CLUSTERS


@dataclass(frozen=True)
class Part:
    """Fold `number` of `folds` or, with `rest`, all the others."""

    number: int
    folds: int
    rest: bool

    def holds(self, groups: Ints) -> Bools:
        return (groups % self.folds == self.number) != self.rest


Smoother = Callable[[WeightedBlock], Floats]
"""Gives a block's rows with less noise."""


class _Viewed(WeightedBlock):
    """Some of a block's models, or all of them under other costs."""

    def __init__(self, whole: WeightedBlock, part: Part | None, smoother: Smoother | None) -> None:
        self.workload, self.scale, self.memo = whole.workload, whole.scale, whole.memo
        self._whole, self._part, self._smoother = whole, part, smoother
        self._models: Ints | slice = slice(None)
        if part and whole.workload.sampled:
            if part not in self.memo:
                self.memo[part] = np.flatnonzero(part.holds(clusters(whole)))
            self._models = self.memo[part]
        self.weights, self.log_weights = (
            whole.weights[self._models],
            whole.log_weights[self._models],
        )

    @property
    def likelihoods(self) -> Likelihoods:
        return self._own_likelihoods

    @cached_property
    def _own_likelihoods(self) -> Likelihoods:
        every = self._whole.likelihoods
        return every if isinstance(self._models, slice) else every.of_models(self._models)

    @cached_property
    def block(self) -> Block:  # type: ignore[override]
        block, models = self._whole.block, self._models
        rows, best = (self._smoother(self._whole) if self._smoother else block.rows)[models], None
        if self._part and self.workload.simulated:
            noise, rows = block.data["noise"][models, :-1], rows.copy()
            replicates = self._part.holds(np.arange(noise.shape[2]))
            rows[:, : noise.shape[1]] += noise[..., replicates].mean(axis=2)
        elif not self._smoother:
            best = block.best[models]
        best = self.workload.decision.best(rows) if best is None else best
        data = block.data if isinstance(models, slice) else {}
        return Block(block.start, block.log_prior[models], rows, best, data)


@dataclass(frozen=True)
class _OfView(Query[T]):
    query: Query[T]
    held_out: Part | None
    smoother: Smoother | None

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.query.name

    def part(self, held: WeightedBlock) -> T:
        viewed = _Viewed(held, self.held_out, self.smoother)
        return self.query.part(viewed) if viewed.weights.any() else None  # type: ignore[return-value]

    def merge(self, left: T, right: T) -> T:
        return self.query.merge(left, right)


@dataclass(frozen=True)
class _OfPrior(Query[T]):
    query: Query[T]
    name = "prior"

    def part(self, held: WeightedBlock) -> T:
        return self.query.part(WeightedBlock(held.workload, held.block))

    def merge(self, left: T, right: T) -> T:
        return self.query.merge(left, right)


class PosteriorView(Posterior):
    """Planners take it for a posterior. Under a smoother, its MOCU is only the part that the
    measured quantities explain."""

    def __init__(
        self, whole: Posterior, part: Part | None = None, smoother: Smoother | None = None
    ) -> None:
        self.problem, self.backend = whole.problem, whole.backend
        self.history, self.tie, self.shards = whole.history, whole.tie, whole.shards
        self._whole, self._part, self._smoother = whole, part, smoother

    def reduce(self, query: Query[T]) -> T:
        return self._whole.reduce(_OfView(query, self._part, self._smoother))


class Unweighted(PosteriorView):
    """The blocks that are still possible, as they were drawn. The shards keep their weights."""

    def reduce(self, query: Query[T]) -> T:
        return self._whole.reduce(_OfPrior(query))


class Shifted(PosteriorView):
    """Each operator's costs, moved by a constant, so that their means are better estimates."""

    def __init__(self, whole: Posterior, shift: Floats, reference: int, errors: Floats) -> None:
        """errors: (replicates, operators), whose root sum of squares is the error of each mean's
        distance from that of the `reference`, which is not moved."""
        super().__init__(whole, None, partial(_shifted, shift))
        self.reference, self.errors = reference, errors


def _shifted(shift: Floats, held: WeightedBlock) -> Floats:
    return held.block.rows + shift

"""A shard owns blocks of models and answers queries about them. Both back ends use this class.

Every query comes with the whole history, and a shard's weights are only a memo of it. So a
shard that was rebuilt, or that missed a message, can neither drop nor repeat an observation.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from mocu.arrays import Floats
from mocu.experiments.experiment import History, Observation
from mocu.experiments.likelihoods import Likelihoods
from mocu.memory import usable_memory
from mocu.problem import Problem
from mocu.workload import Block, Workload

T = TypeVar("T")


class WeightedBlock:
    """A block under some history. Posterior weights are `exp(scale) × weights`, unnormalised."""

    def __init__(self, workload: Any, block: Block, likelihoods: Likelihoods | None = None) -> None:
        self.workload, self.block, self._likelihoods = workload, block, likelihoods
        self.memo: dict[Hashable, Any] = {}
        """For queries to keep what does not depend on the weights."""
        self._set(block.log_prior)

    def _set(self, log_weights: Floats) -> None:
        self.log_weights = log_weights
        self.scale = float(log_weights.max())
        self.__dict__.pop("weights", None)

    @cached_property
    def weights(self) -> Floats:
        shifted = self.log_weights - self.scale
        return np.exp(shifted, out=shifted)

    @property
    def likelihoods(self) -> Likelihoods:
        if self._likelihoods is not None:
            return self._likelihoods
        problem: Problem = self.workload
        catalogue = problem.catalogue
        likelihoods = catalogue.likelihoods(self.block)
        size = 32 * problem.models * int(catalogue.first_result[-1])
        if catalogue.factored or size < usable_memory():
            self._likelihoods = likelihoods
        return likelihoods

    def reweigh(self, counts: Counter[Observation], afresh: bool) -> None:
        log_weights = self.block.log_prior if afresh else self.log_weights
        for observation, count in counts.items():
            logs = self._log_likelihood(observation)
            log_weights = log_weights + (logs if count == 1 else count * logs)
        self._set(log_weights)

    def _log_likelihood(self, observation: Observation) -> Floats:
        catalogue, (experiment, outcome, variant) = self.workload.catalogue, observation
        if self._likelihoods is None or variant or catalogue.measurements[experiment].continuous:
            return catalogue.log_likelihood(self.block, observation)
        return self._likelihoods.log_row(catalogue.first_result[experiment] + outcome)


class Query(ABC, Generic[T]):
    """A part computed on each block that is still possible, and an associative merge."""

    name = "reduce"
    """The phase, as the dashboard shows it."""

    @abstractmethod
    def part(self, held: WeightedBlock) -> T: ...

    @abstractmethod
    def merge(self, left: T, right: T) -> T: ...

    def merge_all(self, parts: Iterable[T | None]) -> T | None:
        merged = None
        for part in parts:
            if part is not None:
                merged = part if merged is None else self.merge(merged, part)
        return merged


class Shard:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.held: dict[int, WeightedBlock] = {}
        self._seen: Counter[Observation] | None = None
        """What the weights of all blocks reflect; None where they may differ."""

    def add(self, number: int, block: Block) -> None:
        self.held[number] = WeightedBlock(self.workload, block)
        self._seen = None

    def reduce(self, query: Query[T], history: History = ()) -> T | None:
        """The merged answer, or None where the history rules out every model here."""
        self._condition(Counter(history))
        held = (self.held[number] for number in sorted(self.held))
        return query.merge_all(query.part(block) for block in held if block.scale > -np.inf)

    def _condition(self, counts: Counter[Observation]) -> None:
        seen, self._seen = self._seen, None
        if seen != counts:
            fresh = counts - seen if seen is not None and seen <= counts else None
            for block in self.held.values():
                block.reweigh(counts if fresh is None else fresh, afresh=fresh is None)
        self._seen = counts

"""A problem whose models are the values of named parameters under a prior."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from math import prod
from typing import Self

import numpy as np

from mocu.arrays import Floats, log
from mocu.errors import InputError, located
from mocu.experiments.experiment import (
    History,
    Measurable,
    Observation,
    Offer,
    experiments_of,
    trial_of,
)
from mocu.experiments.measurements import Measurement
from mocu.experiments.schema import ExperimentKeys
from mocu.inputs.priors import JointPrior, Prior
from mocu.inputs.user_code import Code, Columns, Function, count_of, model_text
from mocu.problem import Problem
from mocu.sampling.particles import anneal, metropolis
from mocu.sampling.weights import from_logs, resample
from mocu.workload import Block, ideal_block_size

SAMPLES = 20_000
MAX_LISTED = 2**24
PILOT = 2000

IN_HAND = Observation(-1, 0)
"""Stands for the data that `log_likelihood` describes."""


class ParametricProblem(Problem):
    """A subclass sets `decision` and defines `costs`. Drawing, errors and renewal come with this.

    Parameters with few enough values are listed, which is exact, unless `samples` is given.
    `log_likelihood` describes data in hand, and `code` holds functions that are given by name.
    """

    too_large = "Use coarser grids, or sample the class (`samples = 20000`)."
    checkpointed = True

    def __init__(
        self,
        parameters: Mapping[str, Prior],
        experiments: Sequence[ExperimentKeys] = (),
        *,
        samples: int | None = None,
        seed: int = 0,
        log_likelihood: Function | None = None,
        code: Code | None = None,
    ) -> None:
        self.prior, self.seed, self.code = JointPrior(parameters), seed, code or Code()
        listable = self.prior.finite and prod(self.prior.radices) <= MAX_LISTED
        self.sampled = samples is not None or not listable
        self.models = samples or (prod(self.prior.radices) if listable else SAMPLES)
        self.pilot: Columns = self.prior.sample(PILOT, np.random.default_rng([seed, 2]))
        """Typical models, given any data in hand."""
        self.categories = {
            name: np.unique(parameters[name].values or drawn).tolist()
            for name, drawn in self.pilot.items()
            if drawn.dtype.kind == "U"
        }
        self.particles: Floats | None = None
        """Scores that follow the posterior, where the prior's own draws would not do."""
        self._in_hand = None
        if log_likelihood is not None:
            with located("log_likelihood"):
                self._in_hand = self.code.function(log_likelihood, self.prior.names)
                self._start_from_data()
        offers = []
        for keys in experiments:
            with located(f"experiment {keys.name!r}"):
                offers.append(Offer(keys, self._measurement(keys)))
        pilot = partial(Block.of, self.pilot)
        self.experiments = experiments_of(offers, pilot, self.models, self.sampled)

    @abstractmethod
    def costs(self, models: Columns) -> Floats:
        """(models, width): the rows that `decision` reads, from an array of each parameter."""

    def _measurement(self, keys: ExperimentKeys) -> Measurement:
        return trial_of(keys, Measurable(self.prior.names, self.code))

    @cached_property
    def model_bytes(self) -> int:  # type: ignore[override]
        return 8 * (self.decision.width + len(self.prior.names) + 3)

    @cached_property
    def block_size(self) -> int:  # type: ignore[override]
        """By a rule and not by a clock, because the draws depend on the blocks."""
        whole = ideal_block_size(self.models, self.model_bytes + 16 * len(self.experiments), 0.0)
        return whole if self.code.vectorized else min(whole, -(-self.models // 32))

    def _start_from_data(self) -> None:
        if self.sampled and self.prior.dimension:
            self.particles = self._annealed(())
            if self.particles is not None:
                self.pilot = self.prior.at(self.particles)
                return
        else:
            # Of a long list, so many draws only set the bins of outcomes.
            few = not self.sampled and self.models <= SAMPLES
            rng = np.random.default_rng([self.seed, 3])
            if few:
                models, weights = self.prior.listed(range(self.models))
            else:
                models, weights = self.prior.sample(SAMPLES, rng), np.ones(SAMPLES)
            weights = from_logs(log(weights) + self._log_in_hand(models))
            if weights.any():
                chosen = resample(weights, PILOT, rng)
                self.pilot = {name: values[chosen] for name, values in models.items()}
            if weights.any() or not few:
                return
        raise InputError("the data are impossible under every model. Widen the prior.")

    def _log_in_hand(self, models: Columns) -> Floats:
        return self._in_hand.logs(models, {}) if self._in_hand else np.zeros(count_of(models))

    def _all_data(self, history: History) -> History:
        return (IN_HAND, *history) if self._in_hand else history

    def _log_likelihoods(self, scores: Floats, data: Sequence[Observation]) -> Floats:
        """(data, particles)"""
        block = Block.of(self.prior.at(scores))
        logs = [
            self._log_in_hand(block.data)
            if datum == IN_HAND
            else self.catalogue.log_likelihood(block, datum)
            for datum in data
        ]
        return np.reshape(logs, (-1, len(scores)))

    def log_evidence(self, scores: Floats, history: History) -> Floats:
        """The log likelihood of the data in hand and of the history, at the prior's scores."""
        counts = Counter(self._all_data(history))
        return np.array(list(counts.values()), float) @ self._log_likelihoods(scores, list(counts))

    def _annealed(self, history: History) -> Floats | None:
        rng, pool = np.random.default_rng([self.seed, 1]), max(self.models, SAMPLES)
        data = self._all_data(history)
        return anneal(data, self._log_likelihoods, self.prior.dimension, pool, rng)

    def _drawn(self, block: int) -> tuple[Columns, Floats]:
        """A block's models, and their log prior."""
        span = self.span(block)
        if not self.sampled:
            values, weights = self.prior.listed(span)
            return values, log(weights) + self._log_in_hand(values)
        rng = np.random.default_rng([self.seed, 0, block])
        if self.particles is None:
            return self.prior.sample(len(span), rng), np.zeros(len(span))
        start = self.particles[np.arange(span.start, span.stop) % len(self.particles)]
        target = partial(self.log_evidence, history=self.drawn_for)
        return self.prior.at(metropolis(start, self.particles, target, rng)), np.zeros(len(span))

    def evaluate(self, block: int, source: None) -> Block:
        models, log_prior = self._drawn(block)
        rows = np.ascontiguousarray(self.costs(models), float)
        return Block(self.span(block).start, log_prior, rows, self.decision.best(rows), models)

    def _some(self, models: range) -> Columns:
        block, first = divmod(models.start, self.block_size)
        return {key: x[first : first + len(models)] for key, x in self._drawn(block)[0].items()}

    def probe(self, models: range) -> Floats:
        return self.costs(self._some(models))

    def culprit(self, models: range) -> str:
        return f"{super().culprit(models)} {model_text(self._some(models), 0)}"

    def renew(self, history: History) -> Self | None:
        if not self.prior.dimension or (particles := self._annealed(history)) is None:
            return None
        renewed = copy(self)
        renewed.drawn_for, renewed.particles = history, particles
        return renewed

    def parameters(self, block: Block) -> Columns:
        return block.data

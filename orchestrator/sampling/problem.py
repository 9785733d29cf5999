"""A problem whose models are the values of named parameters under a prior."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from math import prod
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from mocu.arrays import Floats, Ints, log
from mocu.errors import InputError, located
from mocu.experiments.experiment import (
    History,
    Measurable,
    Observation,
    Offer,
    experiments_of,
    trial_of,
)
from mocu.experiments.measurements import Measurement, product_levels
from mocu.experiments.schema import ExperimentKeys
from mocu.inputs.priors.joint import JointPrior
from mocu.inputs.priors.schema import Prior
from mocu.inputs.user_code import Code, Columns, Function, count_of, model_text
from mocu.problem import Problem
from mocu.sampling.draws import MIN_DRAWS, ancestry_of, are_draws
from mocu.sampling.particles import Population, anneal, metropolis, total_log_likelihood
from mocu.sampling.weights import from_logs, resample
from mocu.workload import ANCESTOR, Block, ideal_block_size

SAMPLES = 20_000
MAX_LISTED = 2**24
PILOT = 2000

IN_HAND = Observation(-1, 0)
"""Stands for the data that `log_likelihood` describes."""


class _File(NamedTuple):
    """A prior's coordinate that picks one of a file's draws."""

    coordinate: int
    edges: Floats
    """The draws' cumulative weights."""
    ancestors: Ints


def _file_of_draws(prior: JointPrior, parameters: Mapping[str, Prior]) -> _File | None:
    """Of several, the one with the fewest draws, which limits the precision."""
    names, files = [name for name, each in parameters.items() if each.posterior is not None], []
    for k, (weights, _) in enumerate(prior.coordinates if names else ()):
        if weights is None or len(weights) < MIN_DRAWS:
            continue
        scores = np.zeros((len(weights), prior.dimension))
        scores[:, k] = ndtri((weights.cumsum() - weights / 2).clip(1e-15, 1 - 1e-15))
        drawn = prior.at(scores)
        columns = [drawn[n] for n in names if drawn[n].dtype.kind != "U" and np.ptp(drawn[n])]
        if columns and are_draws([x[weights > 1e-12] for x in columns], bool(np.ptp(weights))):
            ancestry = ancestry_of(values := np.column_stack(columns), len(weights))
            ancestors = ancestry(values, 0) if ancestry else np.arange(len(weights))
            files.append(_File(k, weights.cumsum(), ancestors))
    return min(files, key=lambda file: len(file.edges), default=None)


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
        self.listed = listable and samples is None
        """Every model of the prior is evaluated, though those may be a file's draws."""
        self._file = _file_of_draws(self.prior, parameters)
        self.sampled = not self.listed or self._file is not None
        self.correlated = self._file is not None
        if self._file:
            self.when_depleted = (
                "Draw the prior's file again, given the results, or make it longer."
            )
        self.models = samples or (prod(self.prior.radices) if listable else SAMPLES)
        self.pilot: Columns = self.prior.sample(PILOT, np.random.default_rng([seed, 2]))
        """Typical models, given any data in hand."""
        self.categories = {
            name: np.unique(parameters[name].values or drawn).tolist()
            for name, drawn in self.pilot.items()
            if drawn.dtype.kind == "U"
        }
        self.particles: Population | None = None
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
        if not self.listed and self.prior.dimension:
            self.particles = self._annealed(())
            if self.particles is not None:
                self.pilot, self.correlated = self.prior.at(self.particles.scores), True
                return
        else:
            # Of a long list, so many draws only set the bins of outcomes.
            few = self.listed and self.models <= SAMPLES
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
        return total_log_likelihood(self._log_likelihoods, self._all_data(history), scores)

    def _annealed(self, history: History) -> Population | None:
        rng, pool = np.random.default_rng([self.seed, 1]), max(self.models, SAMPLES)
        data = self._all_data(history)
        return anneal(data, self._log_likelihoods, self.prior.dimension, pool, rng)

    def _drawn(self, block: int) -> tuple[Columns, Floats, Ints | None]:
        """A block's models, their log prior, and their ancestors if some are related."""
        span, prior, ancestors = self.span(block), self.prior, None
        numbers = np.arange(span.start, span.stop)
        if self.listed:
            values, weights = prior.listed(span)
            if self._file:
                ancestors = self._file.ancestors[
                    product_levels(numbers, prior.radices, self._file.coordinate)
                ]
            return values, log(weights) + self._log_in_hand(values), ancestors
        rng = np.random.default_rng([self.seed, 0, block])
        if self.particles is None:
            scores = rng.standard_normal((len(span), prior.dimension))
        else:
            population, origins = self.particles.scores, numbers % len(self.particles.scores)
            target = partial(self.log_evidence, history=self.drawn_for)
            scores = metropolis(population[origins], population, target, rng)
            ancestors = self.particles.ancestors[origins]
        if self._file:
            row = self._file.edges.searchsorted(ndtr(scores[:, self._file.coordinate]), "right")
            ancestors = self._file.ancestors.take(row, mode="clip")
        return prior.at(scores), np.zeros(len(span)), ancestors

    def evaluate(self, block: int, source: None) -> Block:
        models, log_prior, ancestors = self._drawn(block)
        rows = np.ascontiguousarray(self.costs(models), float)
        data = models if ancestors is None else {**models, ANCESTOR: ancestors}
        return Block(self.span(block).start, log_prior, rows, self.decision.best(rows), data)

    def _some(self, models: range) -> Columns:
        block, first = divmod(models.start, self.block_size)
        return {key: x[first : first + len(models)] for key, x in self._drawn(block)[0].items()}

    def probe(self, models: range) -> Floats:
        return self.costs(self._some(models))

    def culprit(self, models: range) -> str:
        return f"{super().culprit(models)} {model_text(self._some(models), 0)}"

    def renew(self, history: History) -> Self | None:
        if (
            self.listed
            or not self.prior.dimension
            or (particles := self._annealed(history)) is None
        ):
            return None
        renewed = copy(self)
        renewed.drawn_for, renewed.particles, renewed.correlated = history, particles, True
        return renewed

    def parameters(self, block: Block) -> Columns:
        return {name: block.data[name] for name in self.prior.names}

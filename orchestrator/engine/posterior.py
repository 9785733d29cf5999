"""The coordinator's view of the class under a history of observations."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.decisions import Robust
from mocu.engine import queries
from mocu.engine.backend import Backend, Options, Shards
from mocu.engine.connection import backend_for, loaded
from mocu.engine.shard import Query, T, WeightedBlock
from mocu.errors import InputError
from mocu.experiments.experiment import History
from mocu.problem import Problem

TIE = 1e-9
"""Values this close, as a share of the range of the costs, are equal."""

ROOT: Ints = np.zeros((1, 0), np.int32)
"""The one belief in which nothing further has been seen."""


class ImpossibleHistory(InputError):
    """Every model gives the observations probability zero."""


class Posterior:
    """A problem's models, weighted by those results of the history that they do not yet reflect."""

    def __init__(
        self, problem: Problem, shards: Shards, backend: Backend, history: History, tie: float
    ) -> None:
        self.problem, self.backend, self.history, self.tie = problem, backend, history, tie
        self.shards, self._later = shards, history
        if problem.drawn_for:
            self._later = tuple((Counter(history) - Counter(problem.drawn_for)).elements())
        self._possible = not history

    def reduce(self, query: Query[T]) -> T:
        answer = self.shards.reduce(query, self._later)
        if answer is None:
            raise ImpossibleHistory("these results are impossible under every model.")
        self._possible = True
        return answer

    @property
    def is_reweighted(self) -> bool:
        """Whether any result weighs its models."""
        return len(self.history) > len(self.problem.drawn_for)

    def require_possible(self) -> None:
        if not self._possible:
            self.reduce(queries.Possible())

    def mean(self, values: Callable[[WeightedBlock], Floats]) -> Floats:
        """Of each quantity, where `values` gives (models, quantities)."""
        sums = self.reduce(queries.Mean(values)).values
        return sums[:-1] / sums[-1]

    @cached_property
    def effective_models(self) -> float:
        """(Σ w)² / Σ w²: how many equally weighted models would be as precise (Kish 1965)."""
        scales, sums = self.reduce(queries.WeightMoments())
        return float(sums[0, 0] ** 2 / sums[1, 0] * np.exp(2 * scales[0] - scales[1]))

    @cached_property
    def ahead(self) -> queries.Scaled:
        """The totals after each possible next result."""
        scale, sums = ahead = self.reduce(queries.Ahead(ROOT))
        # The outcomes of any one experiment add up to the totals, which saves a pass.
        totals = sums[:, : self.problem.catalogue.first_result[1]].sum(axis=1)
        self.__dict__.setdefault("_totals", queries.Scaled(scale, totals))
        return ahead

    @cached_property
    def _totals(self) -> queries.Scaled:
        return self.reduce(queries.Totals(ROOT))

    @property
    def log_mass(self) -> float:
        """log Σ prior × likelihood, with the prior as the blocks give it."""
        return float(self._totals.scale[0] + np.log(self._totals.values[0, -1]))

    @property
    def means(self) -> Floats:
        """The mean row."""
        return self._totals.values[0, :-2] / self._totals.values[0, -1]

    @property
    def risk(self) -> float:
        """The least expected cost over these models."""
        return float(self.problem.decision.risk(self.means, np.array(1.0)))

    @property
    def regret(self) -> float:
        """MOCU over these models: the risk, less the mean of each model's own least cost."""
        return self.risk - float(self._totals.values[0, -2] / self._totals.values[0, -1])

    @property
    def cost_offset(self) -> float:
        """What the problem's `known` figures add to every cost."""
        return self.problem.known.expected_cost - self.risk if self.problem.known else 0.0

    @property
    def mocu_offset(self) -> float:
        """And what they add to MOCU, now and after any results."""
        known = self.problem.known
        return 0.0 if known is None or known.mocu is None else known.mocu - self.regret

    @property
    def mocu(self) -> float:
        return max(0.0, self.regret + self.mocu_offset)

    @property
    def best(self) -> float:
        """The expected cost if the true model were known."""
        least = float(self._totals.values[0, -2] / self._totals.values[0, -1])
        return least + self.cost_offset - self.mocu_offset

    @property
    def robust(self) -> Robust:
        robust = self.problem.decision.robust(self.means, self.tie)
        return replace(robust, expected_cost=robust.expected_cost + self.cost_offset)

    @property
    def operators(self) -> dict[str, float]:
        """The expected cost of each that is worth listing."""
        costs, offset = self.problem.decision.operators(self.means), self.cost_offset
        return {name: cost + offset for name, cost in costs.items()}

    def sample(self, values: Callable[[WeightedBlock], Any], limit: int) -> tuple[Any, Floats]:
        """Rows of `values` with weights that sum to 1: all models, or about `limit` of them."""
        step = 1 / limit if self.problem.models > limit else None
        parts = self.reduce(queries.Thinned(values, self.log_mass, step))
        rows, weights = map(np.concatenate, zip(*map(parts.get, sorted(parts)), strict=True))
        return rows, weights / weights.sum()

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The likelihoods (count, results) and the rows of models drawn from this posterior."""
        starts, log_masses = zip(*sorted(self.reduce(queries.LogMasses()).items()), strict=True)
        masses = np.exp(np.array(log_masses) - max(log_masses))
        draws = rng.multinomial(count, masses / masses.sum())
        quantiles = {start: rng.random(n) for start, n in zip(starts, draws, strict=True)}
        drawn = self.reduce(queries.Drawn(quantiles))
        likelihoods, rows = zip(*(drawn[start] for start in starts), strict=True)
        return np.vstack(likelihoods), np.vstack(rows)


class Engine:
    """A problem evaluated on a back end, ready for any history. Close it when done."""

    def __init__(self, problem: Problem, **options: Unpack[Options]) -> None:
        self.problem, self._options = problem, options
        self._renewal = ExitStack()
        self._last: Posterior | None = None
        with ExitStack() as stack:
            self.backend = stack.enter_context(backend_for(problem, **options))
            self._shards = stack.enter_context(loaded(problem, self.backend, **options))
            stack.enter_context(self._renewal)
            self._prior = Posterior(problem, self._shards, self.backend, (), 0.0)
            low, high = self._prior.reduce(queries.Extent())
            self._tie = TIE * (high - low) + 1e-14 * max(-low, high)
            self._resources = stack.pop_all()

    def _is_depleted(self, posterior: Posterior) -> bool:
        if not self.problem.sampled or not posterior.history:
            return False
        if self.problem.renew_below > 1:
            return True
        with suppress(ImpossibleHistory):  # perhaps only among the models that were drawn
            enough = self.problem.renew_below * self._prior.effective_models
            return posterior.effective_models < enough
        return True

    def posterior(self, history: History = ()) -> Posterior:
        """Valid until the next call, which may replace a sampled class's models."""
        if self._last is None or self._last.history != history:
            self._last = None
            self._renewal.close()
            posterior = Posterior(self.problem, self._shards, self.backend, history, self._tie)
            if self._is_depleted(posterior) and (renewed := self.problem.renew(history)):
                shards = self._renewal.enter_context(loaded(renewed, self.backend, **self._options))
                posterior = Posterior(renewed, shards, self.backend, history, self._tie)
            self._last = posterior
        return self._last

    def close(self) -> None:
        self._last = None
        self._resources.close()


@contextmanager
def prior_of(problem: Problem, **options: Unpack[Options]) -> Iterator[Posterior]:
    """The class before any observation."""
    engine = Engine(problem, **options)
    try:
        yield engine.posterior()
    finally:
        engine.close()

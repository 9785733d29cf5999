"""Simulated trials, as a workload. A model is one truth with its data at every size."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from mocu.arrays import Floats, Ints, distinct_rows, log
from mocu.engine.queries import ByBlock, Scaled, Sum
from mocu.engine.shard import WeightedBlock
from mocu.errors import located
from mocu.inputs.priors import JointPrior
from mocu.inputs.priors.joint import Values
from mocu.inputs.quantities import Quantity
from mocu.models.sample_size.draws import ImportanceDraws, Runs
from mocu.models.sample_size.scenario import Scenario
from mocu.models.sample_size.schema import SampleSize
from mocu.models.sample_size.utilities import ChosenOperator, Ending
from mocu.sampling.quadrature import even_rule
from mocu.workload import Block, Workload

PILOT_TRIALS = 64
PRIOR_DRAWS = 2**15
BLOCKS, BLOCK_SIZES = (8, 64), (800, 20_000)


class Trials(Workload):
    """A row holds each curve's utility at each size, and last with the parameters known."""

    too_large = "Use fewer `simulations`."

    def __init__(self, name: str, spec: SampleSize, scenario: Scenario, sizes: Ints) -> None:
        self.name = name
        self.scenario = scenario
        self.sizes = sizes
        self.models = spec.simulations
        pilot = {key: values[:PILOT_TRIALS] for key, values in scenario.pilot.items()}
        pilots = scenario.groups.simulate(pilot, sizes, np.random.default_rng([scenario.seed, 2]))
        self.draws: list[ImportanceDraws] = []
        for k, prior in enumerate(scenario.analysts if scenario.needs_beliefs else []):
            with located(f"expert {scenario.experts[k]!r}" if scenario.experts else None):
                self.draws.append(ImportanceDraws(scenario, prior, pilots, spec.draws))
        self.shared_noise = any(each.sampled for each in self.draws)
        """The trials of a block share the error of its draws."""
        if self.draws and (not sizes[0] or isinstance(scenario.utility, ChosenOperator)):
            self._before = np.array([self._mean_row(prior, None) for prior in scenario.analysts])
        if isinstance(scenario.utility, ChosenOperator):
            scenario.utility.pair(self._before, self._mean_row(scenario.design, scenario.given))
        start = time.perf_counter()
        rows = self._rows(pilot, pilots, 0)
        self.model_seconds = (time.perf_counter() - start) / PILOT_TRIALS / 8  # blocks are larger
        self.model_bytes = 8 * (rows.shape[1] + 2)
        # By a rule and not by a clock, because the draws depend on the blocks.
        slow = scenario.by_function and not spec.vectorized
        blocks = BLOCKS[1] if slow else int(np.clip(self.models // BLOCK_SIZES[0], *BLOCKS))
        self.block_size = min(-(-self.models // blocks), BLOCK_SIZES[1])

    def _mean_row(self, prior: JointPrior, given: Quantity | None) -> Floats:
        scenario = self.scenario
        nothing = np.zeros((1, self.scenario.groups.width))
        values, weights = even_rule(prior, PRIOR_DRAWS, scenario.seed)
        weights = weights * given.holds(values) if given else weights
        return scenario.posteriors(nothing, scenario.models(values, log(weights)), 1e-12).beliefs[0]

    def _beliefs(self, runs: list[Runs], statistics: Floats, size: int) -> Floats:
        """(analysts, trials, features), at the size with this number."""
        if not self.sizes[size]:
            return np.repeat(self._before[:, None], len(statistics), axis=1)
        back: Any = slice(None)
        if self.scenario.groups.counts:
            distinct, back = distinct_rows(statistics.astype(np.int64))
            statistics = distinct.astype(float)
        pairs = zip(self.draws, runs, strict=True)
        return np.array([draws.beliefs(own, statistics, size)[back] for draws, own in pairs])

    def _rows(self, truths: Values, statistics: Floats, block: int) -> Floats:
        scenario = self.scenario
        utility = self.scenario.utility
        utility.check(truths)
        truth = utility.features(truths)
        runs = [each.runs(block) for each in self.draws]
        beliefs = np.zeros((len(scenario.analysts), *truth.shape))
        columns = []
        for k, size in enumerate(self.sizes.tolist()):
            if self.draws:
                beliefs = self._beliefs(runs, statistics[k], k)
            data = truths | scenario.groups.seen(statistics[k], size)
            ending = Ending(
                data, beliefs, None if scenario.coherent else truth, (scenario.seed, 3, block)
            )
            columns.append(utility.values(ending))
        limit = (
            utility.values(scenario.in_the_limit(truths)) if scenario.has_limit else 0 * columns[0]
        )
        return np.ascontiguousarray(np.vstack([*columns, limit]).T)

    def evaluate(self, block: int, source: Any) -> Block:
        span = self.span(block)
        rng = np.random.default_rng([self.scenario.seed, 0, block])
        truths = self.scenario.truths(len(span), rng)
        rows = self._rows(truths, self.scenario.groups.simulate(truths, self.sizes, rng), block)
        return Block(span.start, np.zeros(len(span)), rows, np.zeros(len(span)))


class BlockMeans(ByBlock[tuple[int, Floats]]):
    def value(self, held: WeightedBlock) -> tuple[int, Floats]:
        return len(held.block), held.block.rows.mean(axis=0)


@dataclass(frozen=True)
class Products(Sum):
    """Σ (x − centre)(x − centre)' for some `columns` of the rows."""

    columns: Ints
    centre: Floats
    name = "sampling error"

    def part(self, held: WeightedBlock) -> Scaled:
        deviations = held.block.rows[:, self.columns] - self.centre
        return Scaled(np.array(0.0), deviations.T @ deviations)

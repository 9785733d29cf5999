"""Simulated trials, as a workload. A model is one truth with its data at every size."""

import time
from copy import copy
from dataclasses import replace
from math import prod
from typing import Any, Self

import numpy as np

from mocu.arrays import Bools, Floats, Ints, row_keys
from mocu.errors import located
from mocu.inputs.priors.joint import Values
from mocu.models.sample_size.draws import ImportanceDraws, Runs
from mocu.models.sample_size.replicates import HALVES, WITHOUT_A_FOLD, present
from mocu.models.sample_size.scenario import Scenario
from mocu.models.sample_size.schema import SampleSize
from mocu.models.sample_size.utilities import CHANCE, ChosenOperator, Ending, Own
from mocu.workload import Block, Workload

PILOT_TRIALS = 64
PRIOR_DRAWS = 2**12
"""In each block, for means without data."""
LINE_DRAWS = 2**10
"""Instead, for a chance over one parameter, where the error of even draws falls as 1 / draws."""
DRAWS_PER_ROOT = 80
"""For a close verdict, times √trials: so its bias falls as fast as the standard error does."""
BLOCKS = (8, 64)
BLOCK_SIZES = (800, 20_000)
ROUND = 2**20
"""More than there can be blocks."""


class Trials(Workload):
    """A row holds each curve's utility at each size, and last with the parameters known.

    A block also holds the sums of the bias `correction` in its rows, the sums `without a fold` of
    a table, and the numbers of trials that `remain` without it.
    """

    too_large = "Use fewer `simulations`."

    def __init__(self, name: str, spec: SampleSize, scenario: Scenario, sizes: Ints) -> None:
        self.name = name
        self.scenario = scenario
        self.sizes = sizes
        self.models = spec.simulations
        self._first_block = 0
        pilot = {key: values[:PILOT_TRIALS] for key, values in scenario.pilot.items()}
        pilots = scenario.groups.simulate(pilot, sizes, np.random.default_rng([scenario.seed, 2]))
        self.draws: list[ImportanceDraws] = []
        for k, prior in enumerate(scenario.analysts if scenario.needs_beliefs else []):
            with located(f"expert {scenario.experts[k]!r}" if scenario.experts else None):
                self.draws.append(ImportanceDraws(scenario, prior, sizes, pilots, spec.draws))
        self.has_baseline = isinstance(scenario.utility, ChosenOperator)
        """Each block adds the mean utility without data, from draws of its own."""
        self._halved = any(each.effective is not None for each in self.draws)
        self.sampled = any(each.sampled for each in self.draws)
        """The trials of a block share the error of its draws."""
        self._replicates = HALVES.stop if self._halved else 1
        self.on_tables = bool(scenario.design.tables) or any(x.prior.tables for x in self.draws)
        if self.on_tables:
            self._replicates = WITHOUT_A_FOLD.stop
        start = time.perf_counter()
        width = self._block(0, pilot, np.zeros(PILOT_TRIALS, int), pilots).rows.shape[1]
        self.model_seconds = (time.perf_counter() - start) / PILOT_TRIALS / 8  # blocks are larger
        self.model_bytes = 8 * (width + 2)
        # By a rule and not by a clock, because the draws depend on the blocks.
        slow = scenario.by_function and not spec.vectorized
        blocks = BLOCKS[1] if slow else int(np.clip(self.models // BLOCK_SIZES[0], *BLOCKS))
        self.block_size = min(-(-self.models // blocks), BLOCK_SIZES[1])
        self.cheap = not (self.draws or slow)
        """One more size adds little to the time."""

    def fresh(self, sizes: Ints) -> Self:
        """As many trials at other sizes, with truths, data and draws that are all new."""
        trials = copy(self)
        trials.sizes = sizes
        trials._first_block += ROUND
        trials.model_seconds *= len(sizes) / len(self.sizes)
        trials.model_bytes = self.model_bytes * (len(sizes) + 1) // (len(self.sizes) + 1)
        return trials

    def _beliefs(self, runs: list[Runs], statistics: Floats, size: int, min_run: int = 0) -> Floats:
        """(replicates, analysts, trials, features)"""
        back: Ints = np.arange(len(statistics))
        if self.scenario.groups.counts:
            statistics, back = _distinct_counts(statistics)
        beliefs = [
            draws.beliefs(own, statistics, size, self._replicates, min_run)
            for draws, own in zip(self.draws, runs, strict=True)
        ]
        return np.stack(beliefs, axis=1).take(back, axis=2)

    def _settle(
        self, beliefs: Floats, ending: Ending, runs: list[Runs], statistics: Floats, size: int
    ) -> None:
        """Give many more draws to the close verdicts on counts that many trials share.

        The error in such a verdict does not average out over its neighbours, so halves of the
        draws would not show it as a bias.
        """
        if len(np.unique(beliefs[0, 0, :, :-1].sum(axis=1))) > 0.75 * len(statistics):
            return
        shift = 2 * np.diff(beliefs[HALVES], axis=0)[0]
        shifted = beliefs[0] + np.array([shift, -shift])
        shifted[..., CHANCE] = shifted[..., CHANCE].clip(0, 1)
        one, other = (self.scenario.utility.verdicts(ending._replace(beliefs=x)) for x in shifted)
        if (close := (one != other).any(axis=0)).any():
            ample = 1 << int(DRAWS_PER_ROOT * self.models**0.5).bit_length()
            beliefs[:, :, close] = self._beliefs(runs, statistics[close], size, ample)

    def _before(self, block: int) -> Floats:
        """(replicates, analysts, 1, features): the beliefs without data."""
        scenario = self.scenario
        means = []
        for each in self.draws:
            on_a_line = scenario.utility.by_chance_alone and each.prior.dimension == 1
            count = LINE_DRAWS if on_a_line else PRIOR_DRAWS
            models = each.listed or scenario.even_models(each.prior, count, (6, block))
            means.append(scenario.mean_row(models, self._replicates))
        return np.stack(means, axis=1)

    def _baselines(self, block: int, before: Floats) -> list[Floats]:
        """For each replicate, (analysts + 1, features): their beliefs and the design prior's."""
        scenario = self.scenario
        models = scenario.even_models(scenario.design, PRIOR_DRAWS, (7, block), scenario.given)
        return [
            np.vstack([before[0, :, 0], x]) for x in scenario.mean_row(models, self._replicates)
        ]

    def _block(self, number: int, truths: Values, absent: Ints, statistics: Floats) -> Block:
        scenario = self.scenario
        utility = scenario.utility
        utility.check(truths)
        truth = utility.features(truths)
        runs = [each.runs(number, int(self.sizes[-1])) for each in self.draws]
        if self.draws and (self.has_baseline or not self.sizes[0]):
            before = self._before(number)
        baselines = (
            self._baselines(number, before) if self.has_baseline else [None] * self._replicates
        )
        counted = present(absent, self._replicates)
        if not any(each.prior.tables for each in self.draws):
            counted[HALVES] = True  # otherwise a trial counts in the half that holds its truth
        shares = counted[HALVES] / counted[HALVES].sum(axis=0) if self._halved else None
        columns = []
        for size, own in zip(self.sizes.tolist(), statistics, strict=True):
            if not self.draws:
                beliefs = np.zeros((1, len(scenario.analysts), *truth.shape))
            elif size:
                beliefs = self._beliefs(runs, own, size)
            else:
                beliefs = np.repeat(before, len(truth), axis=2)
            data = truths | scenario.groups.seen(own, size) if isinstance(utility, Own) else truths
            known = None if scenario.coherent else truth
            ending = Ending(data, beliefs[0], known, (scenario.seed, 3, number))
            if size and self.sampled and scenario.jagged:
                self._settle(beliefs, ending, runs, own, size)
            values = [
                utility.values(ending._replace(beliefs=each, baseline=base))
                for each, base in zip(beliefs, baselines, strict=False)
            ]
            columns.append(_Column(np.array(values), counted, shares))
        limit = [0 * values[0]]
        if scenario.has_limit:
            ending = scenario.in_the_limit(truths)
            different = baselines if self.has_baseline else [None]
            limit = [utility.values(ending._replace(baseline=base)) for base in different]
        columns.append(_Column(np.array(limit), counted, None))
        rows = np.ascontiguousarray(np.vstack([each.values for each in columns]).T)
        sums = {
            "correction": np.concatenate([each.correction for each in columns]),
            "without a fold": np.hstack([each.without_a_fold for each in columns]),
            "remain": counted[WITHOUT_A_FOLD].sum(axis=1),
        }
        return Block(0, np.zeros(len(rows)), rows, np.zeros(len(rows)), sums)

    def evaluate(self, block: int, source: Any) -> Block:
        span = self.span(block)
        number = self._first_block + block
        rng = np.random.default_rng([self.scenario.seed, 0, number])
        truths, absent = self.scenario.truths(len(span), rng)
        statistics = self.scenario.groups.simulate(truths, self.sizes, rng)
        return replace(self._block(number, truths, absent, statistics), start=span.start)


def _distinct_counts(statistics: Floats) -> tuple[Floats, Ints]:
    """The distinct rows, and the place of each row among them."""
    columns = statistics.T.astype(np.int64, order="C")
    columns -= columns.min(axis=1, keepdims=True)
    spans = (columns.max(axis=1) + 1).tolist()
    # Whole numbers sort several times as fast as rows do.
    fits = prod(spans) < 2**62
    keys = np.cumprod([1, *spans[:-1]]) @ columns if fits else row_keys(columns.T)
    distinct, back = np.unique(keys, return_inverse=True)
    rows = np.empty(len(distinct), int)
    rows[back] = np.arange(len(back))
    return statistics[rows], back


class _Column:
    """One size, from its utilities (replicates or 1, curves, trials).

    `shares` weighs the halves in each trial's bias correction, if there is one.
    """

    def __init__(self, values: Floats, counted: Bools, shares: Floats | None) -> None:
        if len(values) < len(counted):
            values = np.broadcast_to(values, (len(counted), *values.shape[1:]))
        correction = np.zeros(values.shape[1:])
        if shares is not None:
            correction = np.einsum("hct,ht->ct", values[0] - values[HALVES], shares)
        self.values = values[0] + correction
        self.correction = correction.sum(axis=1)
        self.without_a_fold = (values[WITHOUT_A_FOLD] * counted[WITHOUT_A_FOLD, None]).sum(axis=2)

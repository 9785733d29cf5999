"""Expected utility without simulation, for one group and at most one continuous parameter.

Priors become composite Gauss rules that are finer than the sharpest likelihood. Counts are then
summed one by one, and a normal mean is integrated with an edge wherever a verdict changes.
"""

from contextlib import suppress
from functools import partial
from math import prod
from typing import Any

import numpy as np
from scipy.special import softmax

from mocu.arrays import Floats, Ints, log
from mocu.errors import InputError, located
from mocu.experiments.distributions import Binomial, Normal
from mocu.inputs.priors.joint import JointPrior, Values
from mocu.models.sample_size.scenario import Models, Scenario
from mocu.models.sample_size.utilities import Ending
from mocu.sampling.quadrature import divided, gauss_rule, with_jumps
from mocu.workload import Block, Workload

RULES = (8, 6), (20, 16)
"""Gauss points in a panel, each with the fewer that check them."""
TOLERANCE = 1e-7
"""By which the two rules may differ, as a share of the utility."""
LOST = 1e-13
DESIGN_REACH = 7.5
ANALYSIS_REACHES = (30.0, 14.0, 8.0)
"""In scores. Data can pull a posterior far into the tail of an analyst's prior."""
MARGIN = 8.0
"""Standard errors beyond the design prior, within which outcomes lie."""
MAX_LINES = 256
MAX_ATOMS = 20_000
MAX_PANELS = 4000
MAX_OUTCOMES = 100_000


class Intractable(Exception):
    """Says why only a simulation will do."""


class Sums:
    def __init__(self, scenario: Scenario, largest: int, points: int) -> None:
        self.scenario = scenario
        self._largest = largest
        self._points = points
        self._distribution = scenario.groups.distributions[0]
        coarse = np.linspace(-DESIGN_REACH, DESIGN_REACH, 61)
        with np.errstate(all="ignore"):
            reached = self._steady(self._rule(scenario.design, [coarse] * MAX_LINES)[0])
        self._low, self._high = np.nanmin(reached), np.nanmax(reached)
        values, logs = self._fine_rule(scenario.design, DESIGN_REACH)
        logs = logs + log(scenario.given.holds(values)) if scenario.given else logs
        self._design = scenario.models(values, logs)
        self.limit = None
        """Each curve's value with the parameters known."""
        if scenario.has_limit:
            self.limit = np.nan_to_num(
                scenario.utility.values(scenario.in_the_limit(values))
            ) @ softmax(logs)
        self._analysts = []
        for k, prior in enumerate(scenario.analysts if scenario.needs_beliefs else []):
            with located(f"expert {scenario.experts[k]!r}" if scenario.experts else None):
                self._analysts.append(self._analyst(prior))

    def _steady(self, values: Values) -> Floats:
        return self._distribution.stabilised(self._distribution.mean(values))

    def _analyst(self, prior: JointPrior) -> Models:
        for reach in ANALYSIS_REACHES[:-1]:
            # So far out, a quantile or a function may fail, or a heavy tail need too many panels.
            with suppress(InputError, Intractable):
                return self.scenario.models(*self._fine_rule(prior, reach))
        return self.scenario.models(*self._fine_rule(prior, ANALYSIS_REACHES[-1]))

    def _rule(self, prior: JointPrior, edges: list[Floats]) -> tuple[Values, Floats]:
        """Models and log weights, from the edges of the panels along each line."""
        if prior.finite:
            values, weights = prior.listed(range(prod(prior.radices)))
            return values, log(weights)
        parts, logs = [], []
        for line in range(prod(prior.radices)):
            scores, weights = gauss_rule(edges[line], self._points)
            values, chance = prior.along(line, scores)
            parts.append(values)
            logs.append(log(chance * weights) - scores**2 / 2)
        joined = {name: np.concatenate([part[name] for part in parts]) for name in prior.names}
        return joined, np.concatenate(logs)

    def _fine_rule(self, prior: JointPrior, reach: float) -> tuple[Values, Floats]:
        lines = range(0 if prior.finite else prod(prior.radices))
        with np.errstate(all="ignore"):
            edges = [self._edges(prior, line, reach) for line in lines]
        if sum(map(len, edges)) > 4 * MAX_PANELS:
            raise Intractable("the prior has too many components")
        return self._rule(prior, edges)

    def _edges(self, prior: JointPrior, line: int, reach: float) -> Floats:
        """No panel spans more than two standard errors of any trial that could reach it."""
        edges = np.linspace(-reach, reach, int(4 * reach) + 1)
        for _ in range(12):
            steady = self._steady(prior.along(line, divided(edges, 2))[0])
            thirds = np.stack([steady[:-1:2], steady[1::2], steady[2::2]])
            away = np.maximum(self._low - thirds.max(axis=0), thirds.min(axis=0) - self._high)
            allowed = 2 * np.maximum(self._largest**-0.5, away / (2 * MARGIN))
            spans = np.nan_to_num(np.abs(np.diff(thirds, axis=0)).sum(axis=0) / allowed, nan=1.0)
            if spans.max() <= 1:
                break
            edges = divided(edges, np.ceil(spans.clip(1, 16)).astype(int))
            if len(edges) > MAX_PANELS:
                raise Intractable("the design prior is too wide for the largest size")
        return with_jumps(edges, lambda scores: self._labels(prior.along(line, scores)[0]), 16)

    def _labels(self, values: Values) -> Floats:
        scenario = self.scenario
        conditions = (each for each in (scenario.given, scenario.utility.hypothesis) if each)
        labels = [
            self._distribution.valid(self._distribution.mean(values)),
            *(c.holds(values) for c in conditions),
        ]
        if scenario.has_limit:
            labels += [*scenario.utility.verdicts(scenario.in_the_limit(values))]
        return np.array(labels, float)

    def _ending(self, totals: Floats, size: int, truth: Floats | None = None) -> Ending:
        scenario = self.scenario
        statistics = np.column_stack([totals, np.full(len(totals), size)])
        beliefs = [
            scenario.posteriors(statistics, each, LOST).beliefs[0] for each in self._analysts
        ]
        unused = np.zeros((len(scenario.analysts), len(totals), self._design.features.shape[1]))
        return Ending(
            scenario.groups.seen(statistics, size), np.array(beliefs) if beliefs else unused, truth
        )

    def _verdicts(self, size: int, totals: Floats) -> Floats:
        return self.scenario.utility.verdicts(self._ending(totals, size))

    def _outcomes(self, size: int) -> tuple[Floats, Floats]:
        """Totals, and the logarithm of the term of each that no model affects."""
        if not size:
            return np.zeros(1), np.zeros(1)
        distribution = self._distribution
        error = size**-0.5
        low, high = self._low - MARGIN * error, self._high + MARGIN * error
        if isinstance(distribution, Normal):
            edges = (
                np.linspace(low, high, int((high - low) / (2 * error)) + 2)
                * distribution.checked_sd({})[0]
                * size
            )
            if self.scenario.utility.jumps:
                edges = with_jumps(edges, partial(self._verdicts, size), 4)
            totals, widths = gauss_rule(edges, self._points)
            return totals, distribution.log_base(totals, size) + log(widths)
        ends = np.clip([low, high], 0, np.pi if isinstance(distribution, Binomial) else np.inf) / 2
        first, last = size * (np.sin(ends) if isinstance(distribution, Binomial) else ends) ** 2
        if last - first > MAX_OUTCOMES:
            raise Intractable("there are too many outcomes")
        last = min(last + 20, size) if isinstance(distribution, Binomial) else last + 20
        totals = np.arange(max(0, int(first) - 20), int(last) + 1, dtype=float)
        return totals, distribution.log_base(totals, size)

    def values(self, size: int) -> Floats:
        """(curves,)"""
        totals, base = self._outcomes(size)
        statistics = np.column_stack([totals, np.full(len(totals), size)])
        truth, evidence, _ = self.scenario.posteriors(statistics, self._design, LOST)
        chances = softmax(evidence + base)
        likely = chances > 1e-17
        ending = self._ending(totals[likely], size, truth[0, likely])
        return self.scenario.utility.values(ending) @ chances[likely]


def sums_for(scenario: Scenario, sizes: Ints) -> Sums:
    """Raises `Intractable` unless a second, coarser rule gives the same values."""
    distributions = scenario.groups.distributions
    priors = [scenario.design, *(scenario.analysts if scenario.needs_beliefs else [])]
    if not scenario.utility.summable:
        raise Intractable("this utility needs the true parameters of each trial")
    if len(distributions) != 1 or distributions[0].width == 3:
        raise Intractable("the data are more than one count, or one mean with a known `sd`")
    for prior in priors:
        if prior.drawn:
            raise Intractable("a prior consists of draws")
        if prior.dimension - len(prior.radices) > 1:
            raise Intractable("a prior has more than one continuous parameter")
        if prod(prior.radices) > (MAX_ATOMS if prior.finite else MAX_LINES):
            raise Intractable("a prior has too many values")
    tried = sizes[[0, len(sizes) // 2, -1]].tolist()
    for rule in RULES:
        fine, coarse = (Sums(scenario, int(sizes[-1]), points) for points in rule)
        one, other = (np.array([each.values(size) for size in tried]) for each in (fine, coarse))
        slack = TOLERANCE * scenario.utility.is_chance + 1e-12 * np.abs(one).max()
        if np.allclose(one, other, TOLERANCE, slack):
            return fine
    raise Intractable("the integrals do not settle, as where a quantity has a corner")


class SummedSizes(Workload):
    """A model is one size, and its row holds each curve's value."""

    block_size = 8
    model_bytes = 1000
    model_seconds = 0.003

    def __init__(self, name: str, sums: Sums, sizes: Ints) -> None:
        self.name = name
        self.models = len(sizes)
        self._sums = sums
        self._sizes = sizes

    def evaluate(self, block: int, source: Any) -> Block:
        span = self.span(block)
        rows = np.array([self._sums.values(int(self._sizes[k])) for k in span])
        return Block(span.start, np.zeros(len(span)), rows, np.zeros(len(span)))

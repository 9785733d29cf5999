"""The values of finished designs, on draws that had no say in them, and with their errors.

Sampled priors are drawn again in several independent replicates, and a table of draws is cut into
as many folds; the jackknife over them gives the error. Quadrature is checked by a coarser rule.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from mocu.arrays import Floats, log
from mocu.engine.backend import Backend
from mocu.engine.connection import loaded
from mocu.inputs.priors.joint import FOLDS
from mocu.models.regression_design.averages import Averages, scattered
from mocu.models.regression_design.continuous import Survey
from mocu.models.regression_design.objective import LEEWAY, Aim, ContinuousDesign, Objective
from mocu.models.regression_design.specification import Member, Specification
from mocu.models.regression_design.stencil import climb
from mocu.models.regression_design.weights import best_weights
from mocu.sampling.quadrature import SAMPLED, smooth_rule, widening

PRINTED_LEEWAY = 1e-3
"""A user's singular design may be given to four digits: see `exact_values`."""
LONG_TABLE = 1000
SURVEYED = 32
"""Of the candidates with the highest sensitivity, so many are tried again on fresh draws."""


class Scorer:
    """Scores are (1 + variants, terms). The first row counts, and the others show its error."""

    def __init__(
        self, objective: Objective, others: Objective | None, witness: Survey, mix: Floats
    ) -> None:
        self._witness = witness
        self._objective = objective
        self._others = others
        self._replicates = (
            len(others.workload.members) // len(objective.spec.members) if others else 0
        )
        members = objective.spec.members
        self.fresh = any(member.averaging == SAMPLED for member in members)
        self._sampled = np.array([m.averaging == SAMPLED for m in members for _ in m.targets])
        self._traces = np.array([t.measure == "trace" for m in members for t in m.targets])
        self.estimates = self._replicates > 1
        """Its scores have random errors."""
        self._scale = np.sqrt(FOLDS - 1) * widening(FOLDS) if self.estimates else 1.0
        best = objective.region.points[np.argsort(-witness.on_candidates)[:SURVEYED]]
        self._promising = np.vstack([witness.design.points, best])
        self._optimism = self._optimism_of_rows(mix) if self.estimates and not self.fresh else 0.0

    def _optimism_of_rows(self, mix: Floats) -> float:
        """By how much a table flatters a design that was fitted to it, for it has no fresh rows.

        The weights are fitted again to each of two parts of the rows, and scored on both. That
        optimism goes as 1 / rows, so a long table needs only small parts.
        """
        assert self._others
        parts = 2 if self._objective.workload.models < LONG_TABLE else FOLDS
        chosen = (np.kron(np.arange(FOLDS) % parts == k, mix) for k in range(2))
        halves = [self._others.aimed(Aim.plain(own * parts / FOLDS)) for own in chosen]
        halves = [half.ridged(self._witness.state.ridge) for half in halves]
        count = len(self._promising)
        start = ContinuousDesign(self._promising, np.full(count, 1 / count))
        fitted = [best_weights(half, start, 1e-5) for half in halves]
        crossed = (
            half.state(x.points, x.weights) for half, x in zip(halves, fitted[::-1], strict=True)
        )
        return max(sum(x.value for x in fitted) - sum(x.value for x in crossed), 0) / (2 * parts)

    def of_chosen(self, design: ContinuousDesign, own: Floats) -> Floats:
        """`own` are its scores on the draws on which it was optimised."""
        scores = self._scores(design.points, design.weights, LEEWAY, own) - self._optimism
        scores[1:] += np.sqrt(2) * self._optimism / self._scale  # the error of one squared term
        return scores

    def of_given(self, points: Floats, weights: Floats) -> Floats:
        own = self._objective.scores(points, weights, PRINTED_LEEWAY)
        return self._scores(points, weights, PRINTED_LEEWAY, own)

    def _scores(self, points: Floats, weights: Floats, leeway: float, own: Floats) -> Floats:
        if self._others is None:
            return own[None]
        others = self._others.scores(points, weights, leeway).reshape(self._replicates, -1)
        if self._replicates == 1:
            return np.vstack([own, others])
        whole = self._pooled(others)
        parts = [self._pooled(np.delete(others, k, axis=0)) for k in range(len(others))]
        main = np.where(self._sampled, whole, own)
        with np.errstate(invalid="ignore"):
            return np.vstack([main, main + np.nan_to_num(np.array(parts) - whole)])

    def _pooled(self, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.where(self._traces, -log(np.exp(-scores).mean(axis=0)), scores.mean(axis=0))

    def estimate(self, figure: Callable[..., float], *scores: Floats) -> tuple[float, float | None]:
        """A figure from the scores of some designs, and its error unless it is exact."""
        value, *variants = (float(figure(*rows)) for rows in zip(*scores, strict=True))
        if not variants or not np.isfinite([value, *variants]).all():
            return value, None
        return value, float(self._scale * np.sqrt(np.mean((np.array(variants) - value) ** 2)))

    def gap(self, terms: Floats) -> float:
        """The equivalence theorem's bound on what the score falls short by, on the fresh draws."""
        assert self._others
        region = self._objective.region
        witness = self._witness
        points, weights = witness.design
        aim = Aim.plain(np.tile(terms, self._replicates))
        others = self._others.aimed(aim).ridged(witness.state.ridge)
        multipliers = np.tile(witness.state.multipliers, self._replicates) / self._replicates
        state = witness.state._replace(points=others.prepared(points), multipliers=multipliers)
        heights = others.sensitivity(state, self._promising)
        level = float(weights @ heights[: len(points)])
        top = heights.max()
        if len(region.intervals):
            starts = points[weights > 1e-3 * weights.max()]
            top = max(top, climb(region, others.heights(state), starts)[1].max() * state.level)
        return float(top - level)


@contextmanager
def scorer(
    objective: Objective, witness: Survey, mix: Floats, backend: Backend
) -> Iterator[Scorer]:
    """`objective` wants every term, and `mix` weighs those that were optimised."""
    spec = objective.spec
    if not (members := _redrawn(spec)):
        yield Scorer(objective, None, witness, mix)
        return
    copies = len(members) // len(spec.members)
    some = spec.region.points[scattered(len(spec.region.points), 8 * objective.width)]
    nearby = spec.inputs(np.vstack([some, witness.design.points])) * copies
    workload = Averages(objective.workload.name, members, nearby, spec.size)
    aim = Aim.plain(np.tile(objective.aim.mix, copies))
    with loaded(workload, backend) as shards:
        yield Scorer(objective, Objective(spec, workload, shards, aim), witness, mix)


def _redrawn(spec: Specification) -> list[Member]:
    """The members of each replicate in turn; none where every average is exact."""
    draws = spec.model.draws
    pairs = list(zip(spec.members, spec.priors, strict=True))
    random = [m.averaging == SAMPLED or (p.tables and m.nodes.values) for m, p in pairs]
    if any(random):
        sizes = [draws // 2 if member.averaging == SAMPLED else draws for member, _ in pairs]
        return [
            spec.redrawn(k, smooth_rule(prior.within(fold), sizes[k], spec.seed, 1 + fold))
            if random[k]
            else member
            for fold in range(FOLDS)
            for k, (member, prior) in enumerate(pairs)
        ]
    if all(member.averaging == "exact" for member in spec.members):
        return []
    return [
        spec.redrawn(k, smooth_rule(prior, draws, spec.seed, 1))
        for k, (_, prior) in enumerate(pairs)
    ]

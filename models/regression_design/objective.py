"""What is maximised, as a function of a design.

Each term has a *score* that is concave in the weights: E log det / rank, or −log E tr. So the
efficiency of one design against another is exp of the difference of their scores, and a weighted
sum of scores stands for a weighted geometric mean of efficiencies.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mocu.arrays import Floats, log
from mocu.engine.backend import Shards
from mocu.models.regression_design.averages import (
    Averages,
    CriterionMeans,
    Derivatives,
    Exchanges,
    Points,
    Sensitivity,
)
from mocu.models.regression_design.response import Inputs
from mocu.models.regression_design.specification import Specification

PENALTY = 1e3
LEEWAY = 1e-5
"""See `exact_values`."""


class ContinuousDesign(NamedTuple):
    """A continuous design: points (n, factors), and weights that sum to 1."""

    points: Floats
    weights: Floats

    def keeping(self, kept: Any) -> "ContinuousDesign":
        return ContinuousDesign(self.points[kept], self.weights[kept] / self.weights[kept].sum())


@dataclass(frozen=True)
class Aim:
    """Maximise `mix` · scores subject to `limits` @ scores ≥ `floors`.

    The limits enter as an augmented Lagrangian, with these `multipliers` and this `stiffness`.
    """

    mix: Floats
    limits: Floats
    floors: Floats
    multipliers: Floats
    stiffness: float = 1.0

    @classmethod
    def plain(cls, mix: Floats) -> "Aim":
        return cls(mix, np.zeros((0, len(mix))), np.zeros(0), np.zeros(0))

    @property
    def terms(self) -> Any:
        return (self.mix > 0) | self.limits.any(axis=0)

    def slack(self, scores: Floats) -> Floats:
        return (weighed(self.limits, scores).T - self.floors).T

    def pressures(self, scores: Floats) -> Floats:
        """The multipliers that the penalty amounts to at these scores."""
        if not len(self.floors):
            return self.multipliers
        return np.maximum(self.multipliers - self.stiffness * self.slack(scores), 0)

    def value(self, scores: Floats) -> float:
        if not len(self.floors):
            return float(weighed(self.mix, scores))
        penalty = (self.pressures(scores) ** 2 - self.multipliers**2).sum() / (2 * self.stiffness)
        return float(weighed(self.mix, scores) - penalty)

    def merit(self, scores: Floats) -> Floats:
        """For ranking exact designs: any breach of a limit outweighs what it could gain."""
        if not len(self.floors):
            return weighed(self.mix, scores)
        return weighed(self.mix, scores) + PENALTY * np.minimum(self.slack(scores), 0).sum(axis=0)


def weighed(weights: Floats, scores: Floats) -> Any:
    """`weights @ scores`, where a score of −inf counts only if it has weight."""
    finite = np.maximum(scores, -1e100)
    total = weights @ finite if scores.ndim == 1 else np.tensordot(weights, finite, 1)
    return np.where(total < -1e50, -np.inf, total)


class State(NamedTuple):
    """The objective and its derivatives in the weights, at one design."""

    points: Points
    weights: Floats
    scores: Floats
    value: float
    gradient: Floats
    curvature: Floats
    """The negated Hessian."""
    multipliers: Floats
    """The gradient is Σ multiplier × mean sensitivity, over the terms."""
    ridge: float

    @property
    def level(self) -> float:
        """The design's mean sensitivity, which no point exceeds at the optimum."""
        return float(self.weights @ self.gradient)


class Objective:
    """Terms are numbered by model, then by criterion. Those that the aim ignores score 0.

    A `ridge` adds ridge² of a nonsingular design to every design, except in `scores` and `value`.
    That only adds information, so a bound on the best value under a ridge holds without it.
    """

    def __init__(
        self, spec: Specification, workload: Averages, shards: Shards, aim: Aim, ridge: float = 0.0
    ) -> None:
        self.spec = spec
        self.workload = workload
        self._shards = shards
        self.aim = aim
        self.region = spec.region
        self._wanted = aim.terms
        self.ridge = ridge
        members = workload.members
        self._criteria = [np.flatnonzero(row) for row in self._wanted.reshape(len(members), -1)]
        pairs = [
            (m, m.targets[c]) for m, cs in zip(members, self._criteria, strict=True) for c in cs
        ]
        self._traces = np.array([target.measure == "trace" for _, target in pairs])
        self._ranks = np.array([float(target.rank) for _, target in pairs])
        self.width = max(len(member.response.names) for member, _ in pairs)
        self.regular = all(target.rank >= len(m.response.names) for m, target in pairs)
        """Whether the optimum is sure to be nonsingular."""

    def aimed(self, aim: Aim) -> "Objective":
        return Objective(self.spec, self.workload, self._shards, aim)

    def ridged(self, ridge: float) -> "Objective":
        return Objective(self.spec, self.workload, self._shards, self.aim, ridge)

    def _inputs(self, points: Floats) -> list[Inputs]:
        """The workload may hold several replicates of each model."""
        return self.spec.inputs(points) * (len(self.workload.members) // len(self.spec.members))

    def prepared(self, points: Floats) -> Points:
        return Points(self._inputs(points))

    def _sums(self, query: Any) -> list[Floats]:
        """Each part of the reply, added over each model's blocks, with the models end to end."""
        by_model: dict[int, tuple[Floats, ...]] = {}
        for start, parts in sorted((self._shards.reduce(query) or {}).items()):
            before = by_model.get(k := self.workload.owner(start))
            by_model[k] = tuple(map(np.add, before, parts)) if before else parts
        return [
            parts[0] if len(parts) == 1 else np.concatenate(parts)
            for parts in zip(*filter(None, by_model.values()), strict=True)
        ]

    def _scores(self, means: Floats) -> Floats:
        """(terms, ...) from the means (wanted terms, ...)."""
        scores = np.zeros((len(self._wanted), *means.shape[1:]))
        for term, mean, trace, rank in zip(
            np.flatnonzero(self._wanted), means, self._traces, self._ranks, strict=True
        ):
            scores[term] = -log(np.where(mean > 0, mean, np.inf)) if trace else mean / rank
        return scores

    def scores(self, points: Floats | Points, weights: Floats, leeway: float = LEEWAY) -> Floats:
        """Of any design: −inf for a term whose quantities it cannot estimate."""
        ready = points if isinstance(points, Points) else self.prepared(points)
        return self._scores(
            self._sums(CriterionMeans(ready, weights, self._criteria, 0.0, leeway))[0]
        )

    def value(self, design: ContinuousDesign, leeway: float = LEEWAY) -> float:
        return self.aim.value(self.scores(*design, leeway))

    def state(self, points: Points, weights: Floats) -> State:
        means, gradients, curvatures = self._sums(
            Derivatives(points, weights, self._criteria, self.ridge)
        )
        scores = self._scores(means)
        aim = self.aim
        pressures = aim.pressures(scores)
        limits = aim.limits[:, self._wanted]
        slopes = aim.mix[self._wanted] + pressures @ limits
        units = np.where(self._traces, means, self._ranks)
        gradients = gradients / units[:, None]
        curvature = np.einsum("t,tij->ij", slopes / units, curvatures)
        if self._traces.any():
            curvature -= gradients.T * (slopes * self._traces) @ gradients
        if pressures.any():
            pressed = limits[pressures > 0] @ gradients
            curvature += aim.stiffness * pressed.T @ pressed
        value = aim.value(scores)
        return State(
            points,
            weights,
            scores,
            value,
            slopes @ gradients,
            curvature,
            slopes / units,
            self.ridge,
        )

    def sensitivity(self, state: State, points: Floats | None = None) -> Floats:
        """The gradient in the weight of each of `points`, or of each candidate."""
        multipliers = np.split(state.multipliers, np.cumsum([*map(len, self._criteria)])[:-1])
        at = None if points is None else self._inputs(points)
        query = Sensitivity(
            state.points, state.weights, self._criteria, self.ridge, multipliers, at
        )
        return self._sums(query)[0].reshape(sum(map(bool, map(len, self._criteria))), -1).sum(0)

    def heights(self, state: State) -> Callable[[Floats], Floats]:
        """The sensitivity at any points, relative to its mean."""
        return lambda points: self.sensitivity(state, points) / state.level

    def exchanges(self, points: Points, weights: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """The scores now, and after each move that `Exchanges` lists."""
        means, changes = self._sums(Exchanges(points, weights, self._criteria, self.ridge, shares))
        return self._scores(means), self._scores(changes + means[:, None, None])

"""Integration: weighted models of a prior, and composite Gauss rules on a line."""

from collections.abc import Callable
from functools import cache, lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from mocu.arrays import Floats, Ints
from mocu.inputs.priors.joint import JointPrior, Values

MAX_GAUSS_POINTS = 64
MIN_GAUSS_POINTS = 5
SAMPLED = "quasi-Monte Carlo"
SECTIONS = 64
ROUNDS = 6
"""A jump is placed to within SECTIONS^−ROUNDS of the distance between probes."""
SOBOL_BITS = 30

_legendre = cache(np.polynomial.legendre.leggauss)


class Nodes(NamedTuple):
    values: Values
    weights: Floats
    method: str
    """`exact` for a finite prior, `quadrature`, or `quasi-Monte Carlo`."""


class SobolScores:
    """Standard normal scores from a scrambled Sobol sequence. The first 2^k are evenly spread."""

    def __init__(self, dimension: int, seed: int) -> None:
        from scipy.stats import qmc

        self._sobol = qmc.Sobol(dimension, seed=seed)

    def take(self, count: int) -> Floats:
        """The next so many. A first call uses up a power of 2."""
        drawn = count if self._sobol.num_generated else 1 << (count - 1).bit_length()
        return ndtri(self._sobol.random(drawn)[:count].clip(1e-12, 1 - 1e-12))


@lru_cache(maxsize=16)
def _sobol_digits(dimension: int, power: int, seed: int) -> Ints:
    from scipy.stats import qmc

    points = qmc.Sobol(dimension, bits=SOBOL_BITS, seed=seed).random_base2(power)
    return (points * 2**SOBOL_BITS).astype(np.int32)


class ShiftedScores:
    """As `SobolScores`, but far quicker to make where there are many.

    Those of one `seed` share a scrambling. Each has a digital shift of its own from `rng`, which
    makes its averages unbiased, and their errors uncorrelated with the others'.
    """

    def __init__(self, dimension: int, seed: int, rng: np.random.Generator) -> None:
        self._seed = seed
        self._shift = rng.integers(2**SOBOL_BITS, size=dimension)
        self._taken = 0

    def take(self, count: int) -> Floats:
        """The next so many."""
        start = self._taken
        self._taken += count
        digits = _sobol_digits(len(self._shift), (self._taken - 1).bit_length(), self._seed)
        return ndtri(((digits[start : self._taken] ^ self._shift) + 0.5) / 2**SOBOL_BITS)


def smooth_rule(prior: JointPrior, limit: int, seed: int = 0, trial: int = 0) -> Nodes:
    """At most `limit` weighted models for averaging a smooth function.

    A `trial` above 0 gives another rule, no better, to show how far the average can be trusted.
    """
    atoms = prod(prior.radices)
    continuous = prior.dimension - len(prior.radices)
    points = min(MAX_GAUSS_POINTS, int((limit // atoms) ** (1 / max(continuous, 1)) + 1e-9))
    if points >= (MIN_GAUSS_POINTS if continuous else 1):
        if trial and continuous:
            points -= max(1, points // 8)
        listed = prior.listed(range(atoms * points**continuous), points)
        return Nodes(*listed, "quadrature" if continuous else "exact")
    scores = SobolScores(prior.dimension, seed + 7919 * trial).take(limit)
    return Nodes(prior.at(scores), np.full(limit, 1 / limit), SAMPLED)


def antithetic_scores(dimension: int, count: int, seed: int, rng: np.random.Generator) -> Floats:
    """Evenly spread, in opposite pairs, so that a symmetric prior keeps its centre."""
    scores = ShiftedScores(dimension, seed, rng).take(count // 2)
    return np.vstack([scores, -scores])


def widening(replicates: int) -> float:
    """Of a standard error from so few replicates, so that it covers as Student's t does."""
    return float(stdtrit(replicates - 1, 0.975) / ndtri(0.975))


def gauss_rule(edges: Floats, points: int) -> tuple[Floats, Floats]:
    """Places and weights, with so many Gauss–Legendre `points` in each panel."""
    places, weights = _legendre(points)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (places + 1)).ravel(), (half * weights).ravel()


def divided(edges: Floats, pieces: Ints | int) -> Floats:
    """Each panel cut into so many equal pieces."""
    ends = np.cumsum(np.append(0, np.broadcast_to(pieces, len(edges) - 1)))
    return np.interp(np.arange(ends[-1] + 1), ends, edges)


def with_jumps(edges: Floats, labels: Callable[[Floats], Floats], probes: int) -> Floats:
    """More edges, where `labels` (..., places) changes. Each panel is probed at so many places."""
    places = divided(edges, probes)[None]
    for _ in range(ROUNDS + 1):
        found = labels(places.ravel()).reshape(-1, *places.shape)
        rows, columns = np.nonzero((found[..., 1:] != found[..., :-1]).any(axis=0))
        if not 0 < len(rows) <= len(edges):  # with so many, a second rule will show the error
            return edges
        places = np.linspace(places[rows, columns], places[rows, columns + 1], SECTIONS + 1, axis=1)
    return np.union1d(edges, places[:, SECTIONS // 2])

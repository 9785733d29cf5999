"""Counts whose chance or rate itself varies: the beta-binomial and the negative binomial.

A chance p with overdispersion ρ follows a beta distribution with the variance ρ p (1 − p). A count
of n then has 1 + (n − 1) ρ times a binomial's variance. Formulas use θ = ρ / (1 − ρ).
"""

import numpy as np
from scipy.special import betainc, gammaln, softmax, xlog1py

from mocu.arrays import Floats, log, ratio
from mocu.experiments.bins import bin_chances

MAX_SUMMED = 10_000
"""For more samples, plans take the bins of a count from a beta distribution with its moments."""
MAX_SHAPE = 1e9
"""Beyond it, rounding would spoil differences of log-gamma functions."""
CHUNK = 1 << 16


def _log_rising(start: Floats, count: float) -> Floats:
    """log of start (start + 1) … (start + count − 1)."""
    return gammaln(start + count) - gammaln(start) if count else np.zeros_like(start)


def beta_binomial_log(hits: float, size: int, chance: Floats, rho: Floats) -> Floats:
    """Without the binomial coefficient."""
    shape = 1 / rho.clip(1 / MAX_SHAPE) - 1
    logs = _log_rising(shape * chance, hits) + _log_rising(shape * (1 - chance), size - hits)
    return logs - _log_rising(shape, size)


def beta_binomial_bins(edges: Floats, size: int, chance: Floats, rho: Floats) -> Floats:
    """(bins, models). Each edge is the highest count of its bin."""
    if size > MAX_SUMMED:
        shape = size / (1 + (size - 1) * rho) - 1
        a, b = (shape * np.stack([chance, 1 - chance])).clip(1e-300)
        return bin_chances(betainc(a, b, (edges[:, None] + 0.5) / size))
    counts = np.arange(size + 1.0)
    ways = -gammaln(counts + 1) - gammaln(size - counts + 1)
    starts = np.r_[0, edges + 1].astype(int)
    bins = np.empty((len(starts), len(chance)))
    step = max(1, CHUNK // size)
    for own in (slice(start, start + step) for start in range(0, len(chance), step)):
        # p(k) ∝ C(n, k) Π_{i < k} (p + i θ) Π_{i < n − k} (1 − p + i θ)
        added = (rho[own] / (1 - rho[own]))[:, None] * counts[:-1]
        logs = np.tile(ways, (len(added), 1))
        logs[:, 1:] += log(chance[own, None] + added).cumsum(axis=1)
        logs[:, -2::-1] += log(1 - chance[own, None] + added).cumsum(axis=1)
        bins[:, own] = np.add.reduceat(softmax(logs, axis=1), starts, axis=1).T
    return bins


def _gamma_shape(mean: Floats, error: Floats) -> Floats:
    """At least 1, which is as vague as a rate with that mean can be."""
    return 1 / (ratio(error, mean) ** 2).clip(1 / MAX_SHAPE, 1)


def negative_binomial_log(count: float, mean: Floats, error: Floats) -> Floats:
    """For a Poisson count whose mean has this standard error. Without 1 / count!."""
    shape = _gamma_shape(mean, error)
    odds = mean / shape
    hits = count * log(odds) if count else 0.0
    return _log_rising(shape, count) + hits - xlog1py(shape + count, odds)


def negative_binomial_bins(edges: Floats, mean: Floats, error: Floats) -> Floats:
    shape = _gamma_shape(mean, error)
    return bin_chances(1 - betainc(edges[:, None] + 1, shape, mean / (shape + mean)))

"""Kernels for count ~ Poisson(depth × e^λ), λ ~ N(μ, Σ), over independent blocks of genes.

A block is one gene where the covariance is diagonal, and all of them where it is not. A missing
count has depth 0. Masses leave out the factor depth^count / count!, which all classes share.
"""

from math import exp, log, sqrt

import numpy as np

from mocu.arrays import Floats
from mocu.kernels.jit import njit
from mocu.kernels.simd import step

compiled = njit(cache=True, nogil=True, error_model="numpy")


@step
def _factor(matrix: Floats, root: Floats, size: int) -> None:
    """The lower triangle of `root`, with root root' = matrix."""
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            root[i, j] = sqrt(rest) if i == j else rest / root[j, j]


@step
def _forward(root: Floats, x: Floats, size: int) -> None:
    for i in range(size):
        for k in range(i):
            x[i] -= root[i, k] * x[k]
        x[i] /= root[i, i]


@step
def _backward(root: Floats, x: Floats, size: int) -> None:
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            x[i] -= root[k, i] * x[k]
        x[i] /= root[i, i]


@step
def _moved(
    now: float,
    count: float,
    depth: float,
    centre: float,
    precision: float,
    noise: float,
    bar: float,
) -> float:
    """A Metropolis step on count λ − depth e^λ − precision (λ − centre)² / 2.

    The proposal is one Newton step from `now`, with the spread that the curvature gives.
    """
    rate = depth * exp(now)
    curve = rate + precision
    mean = now + (count - rate - precision * (now - centre)) / curve
    new = mean + noise / sqrt(curve)
    new_rate = depth * exp(new)
    new_curve = new_rate + precision
    back = new + (count - new_rate - precision * (new - centre)) / new_curve - now
    gain = count * (new - now) - new_rate + rate
    gain += precision * ((now - centre) ** 2 - (new - centre) ** 2) / 2
    gain += (noise * noise - new_curve * back * back) / 2
    return new if bar * bar * curve < new_curve * exp(2 * min(gain, 50.0)) else now


@compiled
def run_chain(
    counts: Floats,
    depths: Floats,
    mean: Floats,
    tightness: Floats,
    kappa: float,
    scatter: Floats,
    thinning: int,
    rng: np.random.Generator,
    means: Floats,
    precisions: Floats,
) -> None:
    """One chain for one block, under μ ~ N(mean, 1 / tightness) and Σ ~ IW(kappa, scatter).

    counts, depths: (samples, genes). Fills means (draws, genes) and precisions (draws, genes,
    genes), after a quarter as many draws to warm up.
    """
    n, size = counts.shape
    levels = np.empty((n, size))
    mu = np.empty(size)
    x = np.empty(size)
    precision = np.empty((size, size))
    matrix = np.empty((size, size))
    root = np.empty((size, size))
    for j in range(size):
        total = 0.0
        for i in range(n):
            levels[i, j] = log((counts[i, j] + 0.5) / depths[i, j]) if depths[i, j] else mean[j]
            total += levels[i, j]
        mu[j] = (total + mean[j]) / (n + 1) + rng.standard_normal()
    for sweep in range(-(len(means) // 4) * thinning, len(means) * thinning):
        for j in range(size):
            for k in range(size):
                matrix[j, k] = scatter[j, k]
                precision[j, k] = 0.0
                for i in range(n):
                    matrix[j, k] += (levels[i, j] - mu[j]) * (levels[i, k] - mu[k])
        _factor(matrix, root, size)
        for column in range(size):  # Bartlett's decomposition
            for j in range(size):
                x[j] = rng.standard_normal() if j > column else 0.0
            x[column] = sqrt(2 * rng.standard_gamma((kappa + n - column) / 2))
            _backward(root, x, size)
            for j in range(size):
                for k in range(size):
                    precision[j, k] += x[j] * x[k]

        for j in range(size):
            x[j] = tightness[j] * mean[j]
            for k in range(size):
                matrix[j, k] = n * precision[j, k] + tightness[j] * (j == k)
                for i in range(n):
                    x[j] += precision[j, k] * levels[i, k]
        _factor(matrix, root, size)
        _forward(root, x, size)
        for j in range(size):
            mu[j] = x[j] + rng.standard_normal()
        _backward(root, mu, size)

        for j in range(size):
            seen = rates = 0.0
            for i in range(n):
                pull = 0.0
                for k in range(size):
                    pull += precision[j, k] * (levels[i, k] - mu[k])
                levels[i, j] = _moved(
                    levels[i, j],
                    counts[i, j],
                    depths[i, j],
                    levels[i, j] - pull / precision[j, j],
                    precision[j, j],
                    rng.standard_normal(),
                    rng.random(),
                )
                seen = seen + counts[i, j]
                rates = rates + depths[i, j] * exp(levels[i, j])
            # Low counts tie the levels to μ, so they also move together.
            shift = _moved(
                0.0, seen, rates, mean[j] - mu[j], tightness[j], rng.standard_normal(), rng.random()
            )
            mu[j] += shift
            for i in range(n):
                levels[i, j] += shift
        for j in range(size * (sweep >= 0)):
            means[sweep // thinning, j] = mu[j]
            for k in range(size):
                precisions[sweep // thinning, j, k] = precision[j, k]


@compiled
def log_masses(
    counts: Floats, depths: Floats, means: Floats, precisions: Floats, out: Floats
) -> None:
    """log ∫ exp(count · λ − depth · e^λ) N(λ; μ, Σ) dλ, by Laplace's method to second order.

    counts, depths: (1 or normals, points, blocks, genes). means: (normals, blocks, genes).
    out: (normals, points, blocks).
    """
    size = means.shape[2]
    level = np.empty(size)
    rate = np.empty(size)
    x = np.empty(size)
    matrix = np.empty((size, size))
    root = np.empty((size, size))
    inverse = np.empty((size, size))
    for distributions in range(out.shape[0]):
        own = distributions if len(counts) > 1 else 0
        for block in range(out.shape[2]):
            mu = means[distributions, block]
            precision = precisions[distributions, block]
            _factor(precision, root, size)
            volume = 0.0
            for j in range(size):
                volume += log(root[j, j])
            for point in range(out.shape[1]):
                count = counts[own, point, block]
                depth = depths[own, point, block]
                for j in range(size):
                    level[j] = mu[j]
                    if depth[j] > 0:
                        weight = count[j] + 0.5
                        level[j] += (
                            (log(weight / depth[j]) - mu[j]) * weight / (weight + precision[j, j])
                        )
                value = decrement = 0.0
                for _ in range(200):
                    value = decrement = 0.0
                    for j in range(size):
                        rate[j] = depth[j] * exp(level[j])
                        pull = 0.0
                        for k in range(size):
                            matrix[j, k] = precision[j, k]
                            pull += precision[j, k] * (level[k] - mu[k])
                        matrix[j, j] += rate[j]
                        x[j] = count[j] - rate[j] - pull
                        value += count[j] * level[j] - rate[j] - pull * (level[j] - mu[j]) / 2
                    _factor(matrix, root, size)
                    _forward(root, x, size)
                    for j in range(size):
                        decrement += x[j] * x[j]
                    if decrement < 1e-7:
                        break
                    _backward(root, x, size)
                    rise = 1.0
                    for j in range(size):
                        rise = max(rise, x[j])
                    for j in range(size):
                        level[j] += x[j] / rise
                for j in range(size):
                    value -= log(root[j, j])
                    for k in range(size):
                        inverse[j, k] = j == k
                    _forward(root, inverse[j], size)
                    _backward(root, inverse[j], size)
                for j in range(size):
                    value -= rate[j] * inverse[j, j] ** 2 / 8
                    for k in range(size):
                        link = inverse[j, k]
                        terms = inverse[j, j] * inverse[k, k] / 8 + link * link / 12
                        value += rate[j] * rate[k] * link * terms
                out[distributions, point, block] = value + volume if decrement < 1e-7 else np.nan

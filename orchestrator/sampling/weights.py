"""Weighted draws that are held in one array."""

from typing import NamedTuple, Self

import numpy as np

from mocu.arrays import Floats, Ints, ratio


class Estimate(NamedTuple):
    """A figure with its Monte Carlo error."""

    value: float
    """The figure."""
    standard_error: float
    """0 where the figure is exact."""

    @classmethod
    def of(cls, draws: Floats) -> Self:
        """The mean of independent draws."""
        return cls(float(draws.mean()), float(standard_error(draws)))


def standard_error(draws: Floats) -> Floats:
    """Of the mean of independent draws along the first axis; 0 for a single exact row."""
    if len(draws) == 1:
        return np.zeros(draws.shape[1:])
    return draws.std(axis=0, ddof=1) / np.sqrt(len(draws))


def from_logs(logs: Floats) -> Floats:
    """Weights whose largest is 1 or, if all are impossible, zeros."""
    return np.exp(logs - logs.max()) if logs.max() > -np.inf else np.zeros(len(logs))


def effective_size(weights: Floats, axis: int = -1) -> Floats:
    """(Σ w)² / Σ w²: how many equally weighted draws would be as precise (Kish 1965)."""
    return ratio(weights.sum(axis=axis) ** 2, (weights**2).sum(axis=axis))


def resample(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Systematic resampling (Kitagawa 1996): the numbers of so many draws, in ascending order."""
    edges = weights.cumsum()
    places = (rng.random() + np.arange(count)) * (edges[-1] / count)
    return edges.searchsorted(places.clip(max=np.nextafter(edges[-1], 0)), "right")


def weighted_quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    """For each level, the least value with at least that share of the weight at or below it."""
    return np.quantile(values, levels.clip(0, 1), axis=0, weights=weights, method="inverted_cdf")

"""A basis for smooth functions of a few parameters, scaled so that ridge penalises roughness."""

from itertools import combinations

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.special import ndtri

from mocu.arrays import Floats

WAVES = 24
"""Cosines of each parameter's rank, or fewer in a large group."""
LANDMARKS = 120
MAX_PAIRED = 12


class Features:
    """Linear terms, then curves in each parameter, then interactions: `sizes` ends each set."""

    def __init__(self, sample: Floats) -> None:
        """sample: (draws, parameters), equally weighted."""
        count = sample.shape[1]
        self._knots = []
        for column in sample.T:
            knots = np.unique(np.quantile(column, np.linspace(0, 1, 257), method="nearest"))
            ordered = np.sort(column)
            ranks = ordered.searchsorted(knots, "left") + ordered.searchsorted(knots, "right")
            self._knots.append((knots, ranks / (2 * len(column))))
        self._centre, sd = sample.mean(axis=0), sample.std(axis=0)
        self._sd = np.where(sd > 0, sd, 1.0)
        self._waves = max(4, min(WAVES, 200 // count))
        chosen = np.random.default_rng(0).permutation(len(sample))[: LANDMARKS * (count > 1)]
        self._landmarks = ndtri(self._ranks(sample[chosen]))
        self.sizes = sorted({1 + count, 1 + count * (2 + self._waves), self(sample[:1]).shape[1]})

    def _ranks(self, values: Floats) -> Floats:
        pairs = zip(values.T, self._knots, strict=True)
        return np.column_stack([np.interp(column, *knots) for column, knots in pairs])

    def __call__(self, values: Floats) -> Floats:
        """(models, features)"""
        models, count = values.shape
        plain, ranks = (values - self._centre) / self._sd, self._ranks(values)
        waves = chebvander(np.cos(np.pi * ranks), self._waves)[:, :, 1:]
        waves = waves / np.arange(1, self._waves + 1) ** 1.5
        columns = [np.full((models, 1), 100.0), 10 * plain, plain**2, waves.reshape(models, -1)]
        if 1 < count <= MAX_PAIRED:
            columns += [plain[:, [a]] * plain[:, [b]] for a, b in combinations(range(count), 2)]
        if count > 1:
            scores, marks = ndtri(ranks), self._landmarks
            apart = (scores**2).sum(axis=1)[:, None] + (marks**2).sum(axis=1) - 2 * scores @ marks.T
            widths = count * np.resize([0.4, 1.5], len(marks))
            columns.append(np.exp(-apart / widths))
        return np.hstack(columns)

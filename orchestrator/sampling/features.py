"""A basis for smooth functions of a few quantities, scaled so that ridge penalises roughness."""

from itertools import combinations

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from mocu.arrays import Floats, Ints

WAVES = 24
"""Cosines of each quantity's rank, or fewer in a large group."""
LANDMARKS = 120
MAX_PAIRED = 12
CONSTANT = 100.0


def _normal_scores(ranks: Floats) -> Floats:
    from scipy.special import ndtri  # late, as listed classes never need it

    return ndtri(ranks)


class Features:
    """Linear terms, then curves in each quantity, then products, then bumps in them all.

    `sizes` ends each of those sets, and `additive` the second.
    """

    def __init__(self, sample: Floats, draws: float) -> None:
        """sample: (models, quantities), equally weighted, and worth so many independent draws."""
        self.count = count = sample.shape[1]
        self._knots = []
        for ordered in np.sort(sample.T):
            knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, 257).round().astype(int)])
            ranks = ordered.searchsorted(knots, "left") + ordered.searchsorted(knots, "right")
            self._knots.append((knots, ranks / (2 * len(ordered))))
        self._centre, sd = sample.mean(axis=0), sample.std(axis=0)
        self._sd = np.where(sd > 0, sd, 1.0)
        self._waves = max(4, min(WAVES, 200 // count, int(draws / 20 / count)))
        self._pairs = list(combinations(range(count), 2)) if count <= MAX_PAIRED else []
        bumps = min(LANDMARKS, int(draws / 20)) if count > 1 else 0
        chosen = np.random.default_rng(0).permutation(len(sample))[:bumps]
        self._landmarks = _normal_scores(self._ranks(sample[chosen]))
        self.additive = 1 + count * (2 + self._waves)
        paired = self.additive + len(self._pairs)
        self.sizes = sorted({1 + count, self.additive, paired, paired + len(chosen)})

    def terms_of(self, quantity: int) -> Ints:
        """The features in which it stands, but for the bumps, from the plainest on."""
        waves = 1 + 2 * self.count + quantity * self._waves + np.arange(self._waves)
        products = [self.additive + k for k, pair in enumerate(self._pairs) if quantity in pair]
        return np.array([1 + quantity, 1 + self.count + quantity, *waves, *products])

    def _ranks(self, values: Floats) -> Floats:
        pairs = zip(values.T, self._knots, strict=True)
        return np.column_stack([np.interp(column, *knots) for column, knots in pairs])

    def __call__(self, values: Floats, size: int) -> Floats:
        """(models, size), where `size` is one of `sizes`."""
        out, count = np.empty((size, len(values))), self.count
        plain = ((values - self._centre) / self._sd).T
        out[0], out[1 : 1 + count] = CONSTANT, 10 * plain
        if size == 1 + count:
            return out.T
        ranks = self._ranks(values)
        out[1 + count : 1 + 2 * count] = plain**2
        waves = chebvander(np.cos(np.pi * ranks.T), self._waves).transpose(0, 2, 1)[:, 1:]
        waves /= np.arange(1, self._waves + 1)[:, None] ** 1.5
        out[1 + 2 * count : self.additive] = waves.reshape(-1, len(values))
        for row, (first, second) in zip(out[self.additive :], self._pairs, strict=False):
            np.multiply(plain[first], plain[second], out=row)
        if len(bumps := out[self.additive + len(self._pairs) :]):
            scores, marks = _normal_scores(ranks), self._landmarks
            sharpness = 1 / (count * np.resize([0.4, 1.5], len(marks)))[:, None]
            left = np.column_stack([2 * marks, -(marks**2).sum(axis=1), -np.ones(len(marks))])
            right = np.column_stack([scores, np.ones(len(scores)), (scores**2).sum(axis=1)])
            np.exp(np.matmul(left * sharpness, right.T, out=bumps), out=bumps)
        return out.T

"""Sums under the outcomes of many small experiments, less the products that follow from others."""

from functools import cached_property

import numpy as np

from mocu.arrays import Bools, Floats, Ints
from mocu.experiments.likelihoods import Dense
from mocu.workload import Block


class Outcomes(Dense):
    """An experiment's outcomes add up to the totals, so its last one needs no product."""

    def __init__(self, matrix: Floats, first: Ints, block: Block) -> None:
        super().__init__(matrix, first)
        self._block = block
        self._others = np.delete(np.arange(len(matrix)), first[1:] - 1)

    def _leading(self) -> Floats:
        return np.vstack([self._matrix[self._others], np.ones(len(self._block))])

    @cached_property
    def _factors(self) -> tuple[Floats, Floats]:
        block = self._block
        return self._leading(), np.vstack([block.rows.T, block.best, np.ones(len(block))])

    def _products(self, weights: Floats) -> Floats:
        """Σ weight × (likelihood of each other outcome, 1) × (row, best, 1)."""
        left, right = self._factors
        return left @ (right * weights).T if len(right) <= len(left) else left * weights @ right.T

    def sums(self, weights: Floats, rows: Floats, best: Floats) -> Floats:
        out = np.empty((len(weights), len(self._matrix), rows.shape[1] + 2))
        starts = self.first[:-1] - np.arange(len(self.first) - 1)
        for belief, sums in zip(out, map(self._products, weights), strict=True):
            others = (
                sums[:-1] if len(starts) == len(sums) - 1 else np.add.reduceat(sums[:-1], starts)
            )
            last = sums[-1] - others
            # Rounding must not make an impossible outcome possible.
            last[last[:, -1] < 1e-13 * sums[-1, -1]] = 0.0
            belief[self._others] = sums[:-1]
            belief[self.first[1:] - 1] = last
        return out

    def expectations(self, forms: Floats, rows: Floats) -> Floats:
        values = forms @ rows.T
        # A block's rows are scaled to a known mean, which therefore adds nothing to an error.
        known = self._matrix.mean(axis=1)[:, None] * (values - values.mean(axis=1)[:, None])
        return np.add.reduceat(self._matrix * values - known, self.first[:-1]).T


class PairedOutcomes(Outcomes):
    """Two classes, and the points that are labelled are those that are classified.

    A contested point's entry in a row is then (2 × its first outcome's likelihood − 1) / points,
    so the products are symmetric.
    """

    def __init__(self, matrix: Floats, first: Ints, block: Block, contested: Bools) -> None:
        from mocu.models.classifier.active.gram import (
            Gram,  # numba loads only for studies that need it
        )

        super().__init__(matrix, first, block)
        self._gram = Gram(np.vstack([self._leading(), block.rows[:, 0], block.best]))
        self._contested = np.flatnonzero(contested)

    def _products(self, weights: Floats) -> Floats:
        gram = self._gram(weights)[:-2]
        mass, base, best = gram[:, -3:].T
        added = (2 * gram[:, self._contested] - mass[:, None]) / (len(gram) - 1)
        return np.column_stack([base, added, best, mass])

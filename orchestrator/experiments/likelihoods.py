"""The chance of every result under each model of a block, and sums weighted by it.

A *result* is one outcome of one experiment; results are numbered in the study's order.
A *belief* is a row of result numbers in ascending order: what has hypothetically been seen.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mocu.arrays import Floats, Ints, entropies, entropy_terms, log, ratio

_CHUNK = 1 << 17
"""Doubles in a temporary that should stay in the cache."""
_SMALL_CHUNK = 20_000
"""BLAS multiplies operands of this size without copying them first."""


def product(matrix: Floats, beliefs: Ints, start: Floats) -> tuple[Floats, Floats]:
    """`start` × the rows of `matrix` that each belief names, and the log of a factor left out."""
    values, scale = np.tile(start, (len(beliefs), 1)), np.zeros(len(beliefs))
    for depth, results in enumerate(beliefs.T, 1):
        values *= matrix[results]
        if depth % 8 == 0:
            peak = values.max(axis=1)
            values, scale = ratio(values, peak[:, None]), scale + log(peak)
    return values, scale


class Likelihoods(ABC):
    """`first[e]` is the number of experiment e's first result; `first[-1]` counts them all."""

    first: Ints

    @abstractmethod
    def log_row(self, result: int) -> Floats:
        """(models,)"""

    @abstractmethod
    def matrix(self) -> Floats:
        """(results, models)"""

    def columns(self, models: Ints) -> Floats:
        """(results, those models)"""
        return self.matrix()[:, models]

    def of_models(self, models: Ints) -> "Likelihoods":
        return Dense(self.matrix().take(models, axis=1), self.first)

    def condition(self, weights: Floats, beliefs: Ints) -> tuple[Floats, Floats]:
        """Weights (beliefs, models) under each belief, and the log of a factor left out."""
        return product(self.matrix(), beliefs, weights)

    def expectations(self, forms: Floats, rows: Floats) -> Floats:
        """(models, experiments): the mean over an experiment's results of form · row."""
        pairs = zip(
            np.split(self.matrix(), self.first[1:-1]),
            np.split(forms, self.first[1:-1]),
            strict=True,
        )
        return np.column_stack([((chance.T @ form) * rows).sum(axis=1) for chance, form in pairs])

    @abstractmethod
    def sums(self, weights: Floats, rows: Floats, best: Floats) -> Floats:
        """Σ weight × likelihood × (row, best, 1), as (beliefs, results, width + 2)."""

    @abstractmethod
    def chances_and_noise(self, weights: Floats) -> Floats:
        """Σ weight × likelihood for each result, then Σ weight × entropy for each experiment."""


class Dense(Likelihoods):
    def __init__(self, matrix: Floats, first: Ints) -> None:
        self._matrix, self.first = matrix, first

    def log_row(self, result: int) -> Floats:
        return log(self._matrix[result])

    def matrix(self) -> Floats:
        return self._matrix

    def sums(self, weights: Floats, rows: Floats, best: Floats) -> Floats:
        """One matrix product, with the weights folded into its smaller operand."""
        beliefs, (models, width), results = len(weights), rows.shape, len(self._matrix)
        into_rows = width + 2 <= results
        room = _SMALL_CHUNK if into_rows and beliefs == 1 else _CHUNK
        chunk = max(256, room // (beliefs * min(width + 2, results)))
        out = np.zeros((width + 2, beliefs, results))
        for start in range(0, models, chunk):
            part = slice(start, start + chunk)
            chance, weight = self._matrix[:, part], weights[:, part]
            if into_rows and beliefs == 1:
                wide = np.empty((chance.shape[1], width + 2))
                np.multiply(rows[part], weight.T, out=wide[:, :width])
                wide[:, width], wide[:, width + 1] = best[part] * weight[0], weight[0]
                out[:, 0] += (chance @ wide).T
                continue
            columns = np.vstack([rows[part].T, best[part], np.ones(chance.shape[1])])
            if into_rows:
                left, right = (columns[:, None] * weight).reshape(-1, chance.shape[1]), chance
            else:
                left, right = columns, (weight[:, None] * chance).reshape(-1, chance.shape[1])
            out += (left @ right.T).reshape(out.shape)
        return out.transpose(1, 2, 0)

    @cached_property
    def _noise(self) -> Floats:
        return np.array([entropies(piece) for piece in np.split(self._matrix, self.first[1:-1])])

    def chances_and_noise(self, weights: Floats) -> Floats:
        return np.hstack([weights @ self._matrix.T, weights @ self._noise.T])


class Factored(Likelihoods):
    """Every experiment reads one axis of a product class.

    Arrange a block's models in a grid of three axes. A result then depends on only one of
    them, so one pass for the three marginal sums serves all results.
    factors: (results, length) for each axis of the grid, ones where a result ignores it.
    reads: (results,), the axis that each depends on.
    """

    def __init__(self, factors: Sequence[Floats], reads: Ints, first: Ints) -> None:
        self._factors, self.first = factors, first
        self._grid = tuple(factor.shape[1] for factor in factors)
        self._reads = np.hstack([f * (reads == k)[:, None] for k, f in enumerate(factors)])

    def log_row(self, result: int) -> Floats:
        return _on_grid(np.add, [log(factor[result, None]) for factor in self._factors])[0]

    def matrix(self) -> Floats:
        return _on_grid(np.multiply, self._factors)

    def condition(self, weights: Floats, beliefs: Ints) -> tuple[Floats, Floats]:
        products = [product(f, beliefs, np.ones(f.shape[1])) for f in self._factors]
        values = _on_grid(np.multiply, [values for values, _ in products])
        values *= weights
        return values, np.sum([scale for _, scale in products], axis=0)

    def sums(self, weights: Floats, rows: Floats, best: Floats) -> Floats:
        from mocu.kernels.margins import margins  # numba loads only for studies that need it

        return self._reads @ margins(weights, rows, best, self._grid)

    def chances_and_noise(self, weights: Floats) -> Floats:
        grid = weights.reshape(len(weights), *self._grid)
        marginal = np.hstack([grid.sum(axis=others) for others in ((2, 3), (1, 3), (1, 2))])
        noise = np.add.reduceat(entropy_terms(self._reads), self.first[:-1])
        return marginal @ np.vstack([self._reads, noise]).T


def _on_grid(combine: np.ufunc, factors: Sequence[Floats]) -> Floats:
    """(n, models), from (n, length) for each axis. The inner ones go first, for long loops."""
    values = factors[-1]
    for factor in reversed(factors[:-1]):
        values = combine(factor[:, :, None], values[:, None, :]).reshape(len(values), -1)
    return values

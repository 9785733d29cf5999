"""Positive definite matrices, kept as a diagonal plus a low rank where features are many."""

from functools import cached_property
from typing import Any

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import InputError

FEW_FEATURES = 64


def vector(given: Any, size: int, key: str, positive: bool = False) -> Floats:
    """One number for all entries, or one for each."""
    if np.ndim(given) and len(given) != size:
        raise InputError(f"`{key}` has {len(given)} numbers, and needs 1 or {size}.")
    if positive and np.min(given) <= 0:
        raise InputError(f"`{key}` must be positive.")
    return np.broadcast_to(np.asarray(given, float), size)


def _triangular(rows: Floats) -> Any:
    return np.linalg.qr(rows, mode="r")


class Covariance:
    """S = diag(diagonal) + rows' rows. `whiten` applies W with W' S W = I, and `colour` W⁻¹."""

    def __init__(self, diagonal: Floats, rows: Floats | None = None) -> None:
        self.size = len(diagonal)
        self.diagonal = diagonal
        self.rows = np.empty((0, self.size)) if rows is None else rows
        if len(self.rows) > 2 * self.size + FEW_FEATURES:
            self.rows = _triangular(self.rows)
        self.dense = self.size <= max(FEW_FEATURES, 2 * len(self.rows))

    @classmethod
    def of(cls, given: Any, size: int, key: str) -> "Covariance":
        if not (isinstance(given, list) and given and isinstance(given[0], list)):
            return cls(vector(given, size, key, positive=True))
        if {len(given), *map(len, given)} != {size}:
            raise InputError(f"`{key}` must be {size} by {size}, as there are {size} features.")
        matrix = np.array(given)
        try:
            if np.allclose(matrix, matrix.T, rtol=1e-8, atol=0):
                return cls(np.zeros(size), np.linalg.cholesky(matrix).T)
        except np.linalg.LinAlgError:
            pass
        raise InputError(f"`{key}` must be symmetric and positive definite.")

    def plus(self, rows: Floats) -> "Covariance":
        return Covariance(self.diagonal, np.vstack([self.rows, rows]))

    def times(self, factor: float) -> "Covariance":
        return Covariance(self.diagonal * factor, self.rows * np.sqrt(factor))

    def subset(self, columns: Ints) -> "Covariance":
        return Covariance(self.diagonal[columns], self.rows[:, columns])

    def matrix(self) -> Floats:
        return np.diag(self.diagonal) + self.rows.T @ self.rows

    def variances(self) -> Floats:
        return self.diagonal + (self.rows**2).sum(axis=0)

    @cached_property
    def _triangle(self) -> tuple[Floats, Floats]:
        """R with R' R = S, and its inverse. QR keeps a prior that squaring would round away."""
        scale = np.sqrt(self.variances())
        root = _triangular(np.vstack([np.diag(np.sqrt(self.diagonal)), self.rows]) / scale)
        return root * scale, np.linalg.inv(root) / scale[:, None]

    @cached_property
    def _axes(self) -> tuple[Floats, Floats, Floats]:
        """The root of the diagonal and, in its units, the axes that `rows` stretch, and how far."""
        scale = np.sqrt(self.diagonal)
        rows = self.rows / scale
        energy, turn = np.linalg.eigh(rows @ rows.T)
        kept = energy > 1e-13 * energy.max(initial=0.0)
        return scale, (turn[:, kept] / np.sqrt(energy[kept])).T @ rows, np.sqrt(1 + energy[kept])

    @cached_property
    def log_determinant(self) -> float:
        roots = np.diag(self._triangle[0]) if self.dense else np.concatenate(self._axes[::2])
        return float(2 * np.log(np.abs(roots)).sum())

    def whiten(self, x: Floats) -> Floats:
        if self.dense:
            return x @ self._triangle[1]
        scale, axes, stretch = self._axes
        z = (x / scale).reshape(-1, self.size)
        z += (z @ axes.T * (1 / stretch - 1)) @ axes
        return z.reshape(x.shape)

    def whiten_columns(self, x: Floats, centre: Floats) -> Floats:
        """whiten(x − centre)', laid out so that NumPy's inner loops run along the rows of x."""
        if not self.dense:
            return self.whiten(x - centre).T
        z = self._triangle[1].T @ x.T
        z -= self.whiten(centre)[:, None]
        return z

    def colour(self, z: Floats) -> Floats:
        if self.dense:
            return z @ self._triangle[0]
        scale, axes, stretch = self._axes
        x = (z.reshape(-1, self.size) @ axes.T * (stretch - 1)) @ axes
        return (x.reshape(z.shape) + z) * scale

    def regress(self, seen: Ints, unseen: Ints) -> tuple[Floats, Floats]:
        """The slopes S_ss⁻¹ S_su, and the variances that are left: the diagonal of S_uu.s."""
        scale = np.sqrt(self.variances())
        given = self.rows[:, seen] / scale[seen]
        wanted = self.rows[:, unseen]
        ridge = self.diagonal[seen] / scale[seen] ** 2
        if len(seen) > len(given) and ridge.all():
            slopes = (given / ridge).T @ np.linalg.solve(
                np.eye(len(given)) + given / ridge @ given.T, wanted
            )
        else:
            slopes = np.linalg.solve(np.diag(ridge) + given.T @ given, given.T @ wanted)
        left = (
            self.diagonal[unseen] + ((wanted - given @ slopes) ** 2).sum(axis=0) + ridge @ slopes**2
        )
        return slopes / scale[seen, None], left

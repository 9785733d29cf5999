"""Weighted products of every pair of rows, for half the work of a matrix product."""

from typing import Any

import numpy as np

from mocu.arrays import Floats, frozen
from mocu.kernels.simd import LANES, SimdVector, aligned, kernel, load, splat, step, store, total

TILE = 4
CHUNK = 512
"""Models whose rows stay in the cache together."""


class Gram:
    """X diag(weights) X' for one (rows, models) matrix X and any weights."""

    def __init__(self, matrix: Floats) -> None:
        self._rows, models = matrix.shape
        padded = np.pad(matrix, ((0, -self._rows % TILE), (0, -models % CHUNK)))
        chunks = padded.reshape(len(padded), -1, CHUNK).swapaxes(0, 1)
        self._chunks = aligned(padded.size).reshape(chunks.shape)
        self._chunks[:] = chunks

    def __call__(self, weights: Floats) -> Floats:
        out = np.zeros((self._chunks.shape[1],) * 2)
        weights = np.pad(weights, (0, -len(weights) % CHUNK))
        _accumulate(frozen(self._chunks), weights, aligned(TILE * CHUNK), out)
        lower = np.tril(out[: self._rows, : self._rows])
        return lower + np.tril(lower, -1).T


@step
def _four(rows: Floats, at: int) -> Any:
    return (
        load(rows, at),
        load(rows, at + CHUNK),
        load(rows, at + 2 * CHUNK),
        load(rows, at + 3 * CHUNK),
    )


@step
def _added(sums: Any, x: SimdVector, y: Any) -> Any:
    return sums[0] + x * y[0], sums[1] + x * y[1], sums[2] + x * y[2], sums[3] + x * y[3]


@kernel
def _accumulate(chunks: Floats, weights: Floats, weighted: Floats, out: Floats) -> None:
    """The lower triangle, in tiles of 4 × 4 sums that stay in registers."""
    zero = splat(0.0)
    size = chunks.shape[1]
    for chunk in range(len(chunks)):
        start = chunk * size * CHUNK
        for i in range(0, size, TILE):
            for k in range(0, TILE * CHUNK, LANES):
                weight = load(weights, chunk * CHUNK + k % CHUNK)
                store(weighted, k, weight * load(chunks, start + i * CHUNK + k))
            for j in range(0, i + 1, TILE):
                a = b = c = d = (zero, zero, zero, zero)
                for k in range(0, CHUNK, LANES):
                    x = _four(weighted, k)
                    y = _four(chunks, start + j * CHUNK + k)
                    a = _added(a, x[0], y)
                    b = _added(b, x[1], y)
                    c = _added(c, x[2], y)
                    d = _added(d, x[3], y)
                for k in range(TILE):
                    out[i, j + k] += total(a[k])
                    out[i + 1, j + k] += total(b[k])
                    out[i + 2, j + k] += total(c[k])
                    out[i + 3, j + k] += total(d[k])

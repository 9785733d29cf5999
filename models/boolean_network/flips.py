"""Random flips between two updates, as a convolution on the hypercube of states.

Under either convention, the chain alternates the update F with a kernel N whose entries
depend only on the Hamming distance. On a Walsh function of k genes N has the eigenvalue

    after:    λ = (1 − 2p)^k
    instead:  q / (1 + q − λ),  q = (1 − p)^n    (every flip until the next update)

where n counts all genes, including those dropped because they cannot influence the cost.
Write N = (1 − e) I + e O, with O stochastic and zero on its diagonal. The solver applies O,
whose eigenvalues stay of order 1 however small p is, by two Walsh–Hadamard transforms.
"""

from decimal import Decimal, localcontext
from functools import lru_cache
from math import comb
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats
from mocu.kernels.simd import LANES, SimdVector, hadamard, kernel, load, step, store
from mocu.models.boolean_network.states import TILE_BITS, Convention

Tile = tuple[
    SimdVector, SimdVector, SimdVector, SimdVector, SimdVector, SimdVector, SimdVector, SimdVector
]

TILE = 1 << TILE_BITS


class Flips(NamedTuple):
    escape: float
    """e: the chance that the flips between two updates change the state."""
    spectrum: Floats
    """(bits − 2, 8): O's eigenvalue over 2^bits, by ones in the vector's index and by lane."""
    by_distance: Floats
    """(genes + 1,): N's entry at each Hamming distance, to full relative accuracy."""


@lru_cache(64)
def flips(p: float, convention: Convention, genes: int, all_genes: int) -> Flips:
    """The kernel on `genes` genes of a network in which `all_genes` can flip."""
    with localcontext() as context:
        # The sums below cancel down to p^genes.
        context.prec = 40 + genes * (1 - Decimal(p).adjusted())
        q = (1 - Decimal(p)) ** all_genes
        values = [Decimal(1)] + [(1 - 2 * Decimal(p)) ** k for k in range(1, genes + 1)]
        if convention == "instead":
            values = [q / (q + (1 - value)) for value in values]
        entries = [
            sum(value * _krawtchouk(genes, k, distance) for k, value in enumerate(values))
            / Decimal(2**genes)
            for distance in range(genes + 1)
        ]
        escape = 1 - entries[0]
        moving = [float(1 - (1 - value) / escape) for value in values]
    bits = max(genes, TILE_BITS)
    eigenvalues = np.pad(moving, (0, bits - genes)) / 2**bits
    ones = np.arange(bits - 2)[:, None] + np.bitwise_count(np.arange(LANES))
    return Flips(float(escape), eigenvalues[ones], np.array(entries, dtype=float))


def _krawtchouk(n: int, k: int, distance: int) -> int:
    return sum((-1) ** j * comb(distance, j) * comb(n - distance, k - j) for j in range(k + 1))


@step
def _load_tile(x: Floats, at: int, stride: int) -> Tile:
    return (
        load(x, at),
        load(x, at + stride),
        load(x, at + 2 * stride),
        load(x, at + 3 * stride),
        load(x, at + 4 * stride),
        load(x, at + 5 * stride),
        load(x, at + 6 * stride),
        load(x, at + 7 * stride),
    )


@step
def _store_tile(x: Floats, at: int, stride: int, tile: Tile) -> None:
    for k in range(8):
        store(x, at + k * stride, tile[k])


@step
def _mix(tile: Tile) -> Tile:
    """Three butterfly stages across eight vectors."""
    a, b, c, d, e, f, g, h = tile
    a, b, c, d, e, f, g, h = a + b, a - b, c + d, c - d, e + f, e - f, g + h, g - h
    a, b, c, d, e, f, g, h = a + c, b + d, a - c, b - d, e + g, f + h, e - g, f - h
    return a + e, b + f, c + g, d + h, a - e, b - f, c - g, d - h


@step
def _scale(vector: SimdVector, spectrum: Floats, ones: int) -> SimdVector:
    return hadamard(hadamard(vector) * load(spectrum, ones * LANES))


@step
def _ones(number: int) -> int:
    count = 0
    while number:
        number &= number - 1
        count += 1
    return count


@step
def _convolve_tile(x: Floats, at: int, spectrum: Floats) -> None:
    k = _ones(at)
    a, b, c, d, e, f, g, h = _mix(_load_tile(x, at, LANES))
    scaled = (
        _scale(a, spectrum, k),
        _scale(b, spectrum, k + 1),
        _scale(c, spectrum, k + 1),
        _scale(d, spectrum, k + 2),
        _scale(e, spectrum, k + 1),
        _scale(f, spectrum, k + 2),
        _scale(g, spectrum, k + 2),
        _scale(h, spectrum, k + 3),
    )
    _store_tile(x, at, LANES, _mix(scaled))


@step
def _stride(size: int) -> int:
    """Sixteen rows at once would collide in the cache, unless they are this short."""
    return TILE if size == 16 * TILE else size >> 3 if size >= 8 * TILE else size >> 1


@step
def _butterflies(x: Floats, start: int, size: int) -> None:
    """Transform the top three bits of a segment or, where few are left, four or one."""
    stride = _stride(size)
    if stride * 8 == size:
        for at in range(start, start + stride, LANES):
            _store_tile(x, at, stride, _mix(_load_tile(x, at, stride)))
    elif stride * 16 == size:
        for at in range(start, start + stride, LANES):
            low, high = _mix(_load_tile(x, at, TILE)), _mix(_load_tile(x, at + 8 * TILE, TILE))
            for k in range(8):
                store(x, at + k * TILE, low[k] + high[k])
                store(x, at + (k + 8) * TILE, low[k] - high[k])
    else:
        for at in range(start, start + stride, LANES):
            a, b = load(x, at), load(x, at + stride)
            store(x, at, a + b)
            store(x, at + stride, a - b)


@kernel
def convolve(x: Floats, spectrum: Floats) -> None:
    """Replace `x`, a value for each state, by O x.

    Segments are visited depth first, so all but the top passes stay in the cache.
    """
    states = len(x)
    for at in range(0, states, TILE):
        size = states
        while size > TILE:
            if at & (size - 1) == 0:
                _butterflies(x, at, size)
            size = _stride(size)
        _convolve_tile(x, at, spectrum)
        done = TILE
        while done < states:
            size = states
            while _stride(size) > done:
                size = _stride(size)
            if (at + TILE) & (size - 1):
                break
            _butterflies(x, at + TILE - size, size)
            done = size

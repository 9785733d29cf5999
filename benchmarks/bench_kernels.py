"""How near the two main kernels come to the machine's limits, as BLAS and NumPy reach them."""

import re

import numpy as np
from numba import njit

from benchmarks.timing import Row, best
from mocu.kernels import margins
from mocu.kernels.simd import aligned
from mocu.models.boolean_network.flips import convolve, flips


def vector_share(kernel, *arguments):
    """Of the arithmetic instructions on doubles, those that act on whole vectors (x86 only)."""
    fresh = njit(_nrt=False, error_model="numpy")(kernel.py_func)
    fresh(*arguments)
    kinds = re.findall(
        r"\sv(?:add|sub|mul|fn?m\w+?)([ps])d\s", fresh.inspect_asm(fresh.signatures[0])
    )
    return f"{kinds.count('p')} of its {len(kinds)} arithmetic instructions are on vectors"


@njit
def repeat(x, spectrum, times):
    for _ in range(times):
        convolve(x, spectrum)


def rows():
    square = np.random.default_rng(0).random((1500, 1500))
    peak = 2 * 1500**3 / best(lambda: square @ square)[0]
    for genes in (10, 16, 20):
        x, spectrum = aligned(2**genes), flips(0.01, "instead", genes, genes).spectrum
        times = 2 ** (22 - genes)
        seconds = best(lambda: repeat(x, spectrum, times))[0] / times  # noqa: B023
        rate = (2 * genes + 1) * 2**genes / seconds
        note = f"{rate / 1e9:.0f} GFLOP/s, {rate / peak:.0%} of a matrix product's {peak / 1e9:.0f}"
        note += f"; {vector_share(convolve, x, spectrum)}" * (genes == 10)
        yield Row(f"Flips on {genes} genes", seconds, note=note)

    table, ones = np.random.default_rng(0).random((2**20, 36)), np.ones((1, 2**20))
    seconds = best(lambda: margins.margins(ones, table, ones[0], (256, 128, 32)))[0]
    rate, peak = (table.nbytes + ones.nbytes) / seconds, table.nbytes / best(table.sum)[0]
    note = f"{rate / 1e9:.0f} GB/s, {rate / peak:.0%} of a plain sum's {peak / 1e9:.0f}"
    yield Row("Marginal sums of 2²⁰ × 36 costs", seconds, note=note)

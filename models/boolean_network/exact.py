"""Exact steady-state means: the checked face of the kernels."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from mocu.arrays import Floats, Ints, distinct_rows
from mocu.inputs.logic import Proposition
from mocu.kernels.simd import aligned
from mocu.models.boolean_network import gmres
from mocu.models.boolean_network.basins import Basins, States, empty_basins, set_rule
from mocu.models.boolean_network.flips import convolve, flips
from mocu.models.boolean_network.gth import TOLERANCE, gth_stationary, require_small
from mocu.models.boolean_network.network import Mixture
from mocu.models.boolean_network.states import Function, Means, Noise, StateSpace

MEMO_BYTES = 1 << 26


def working_bytes(genes: int) -> int:
    """The most memory that one thread needs to solve a network."""
    return 8 * gmres.basis_length(1 << genes) + (64 << genes)


class Exact:
    """The mean of one function, in any networks on the same genes."""

    def __init__(self, genes: Sequence[str], function: Function, noise: Noise) -> None:
        self._space = space = StateSpace(genes)
        self._packed: Callable[[Proposition], bytes] = lru_cache(8 * MEMO_BYTES // space.size)(
            space.packed
        )
        self._flips = flips(noise.p, noise.convention, space.genes, noise.genes)
        values = space.values(function)
        self._low = values.min()
        self._range = np.ptp(values)
        self._target = aligned(space.size)
        self._target[:] = values = (values - self._low) / (self._range or 1.0)
        convolve(self._target, self._flips.spectrum)
        self._target += (1 - self._flips.escape) * (values - self._target)

    def means(self, rules: Sequence[Mixture], networks: Ints) -> Means:
        """networks: (networks, genes), each gene's rule by number. Equal ones are solved once."""
        if any(len(rule) > 1 for rule in rules):
            from mocu.models.boolean_network.probabilistic import mean

            networks, inverse = distinct_rows(networks)
            unit = [
                mean(self._space, [rules[k] for k in row], self._flips, self._target)
                for row in networks
            ]
            return Means(self._low + self._range * np.array(unit)[inverse])
        numbers: dict[bytes, int] = {}
        same = [numbers.setdefault(self._packed(rule[0][1]), len(numbers)) for rule in rules]
        networks, inverse = distinct_rows(np.array(same, np.int32)[networks])
        columns = np.frombuffer(b"".join(numbers), "<u4").reshape(len(numbers), -1)
        basins = empty_basins(self._space.size)
        work = gmres.empty_krylov(self._space.size)
        out = np.empty((len(networks), 2))
        (escape, spectrum, _) = self._flips
        gmres.solve(columns, networks, self._target, escape, spectrum, TOLERANCE, basins, work, out)
        for k in np.flatnonzero(~(out[:, 1] <= TOLERANCE)):
            out[k, 0] = self._eliminate(columns[networks[k]], basins, out[k, 1])
        return Means(self._low + self._range * out[inverse, 0].clip(0, 1))

    def _eliminate(self, columns: States, basins: Basins, reached: float) -> float:
        columns.flags.writeable = False  # as the kernel was compiled
        for gene, column in enumerate(columns):
            set_rule(basins.update, gene, column)
        states = np.arange(1 << self._space.genes, dtype=np.uint32)
        image, node_after = np.unique(basins.update[states], return_inverse=True)
        require_small(len(image), reached)
        chance = self._flips.by_distance
        chain: Floats = np.array(
            [np.bincount(node_after, chance[np.bitwise_count(states ^ s)]) for s in image]
        )
        return float(gth_stationary(chain) @ self._target[image])

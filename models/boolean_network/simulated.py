"""Steady-state means by simulation, with errors that allow for slow mixing.

Every network sees the same starts and the same flips. Its run doubles in length, and only the
second half is counted, until the error is small and the trajectories have forgotten where they
were: neither the cost nor any gene is correlated across that half, and the cost does not drift.
A network that never gets there is only known to lie within the range of its trajectories.
"""

from collections.abc import Sequence
from math import log1p

import numpy as np

from mocu.arrays import Bools, Floats, Ints, distinct_rows, ratio
from mocu.kernels.simd import LANES, aligned
from mocu.models.boolean_network import circuit
from mocu.models.boolean_network.circuit import PLANES, THINNING, TRAJECTORIES, WORDS
from mocu.models.boolean_network.network import Mixture
from mocu.models.boolean_network.states import Function, Means, Noise

FIRST_STEPS = 512
CHUNK_STEPS = 32
MAX_CORRELATION = 0.1
"""Chance alone gives 1 / √2048 = 0.022."""
BATCH = 256
"""Networks that share one pass over the noise."""


def _bits(*shape: int) -> Floats:
    return aligned(int(np.prod(shape)) * WORDS).reshape(*shape, WORDS)


class Run:
    """The trajectories of some networks."""

    def __init__(
        self,
        genes: Sequence[str],
        function: Function,
        noise: Noise,
        seed: int,
        rules: Sequence[Mixture],
        networks: Ints,
    ) -> None:
        self._noise = noise
        self._weights = np.array([weight for weight, _ in function])
        self._rng = np.random.Generator(np.random.SFC64(seed))
        self._coins: list[float] = []
        first_coin = [0] * len(rules)
        for column in networks.T:
            own = np.unique(column).tolist()
            for rule in own:
                first_coin[rule] = 1 + len(genes) + len(self._coins)
            # The variants of one gene's rule all have the same chances, or none.
            self._coins += circuit.coin_chances(max((rules[rule] for rule in own), key=len))
        sets = [(((1.0, states),), 0) for _, states in function]
        self._circuit, registers = circuit.compile_rules(
            [*zip(rules, first_coin, strict=True), *sets],
            {gene: 1 + k for k, gene in enumerate(genes)},
            1 + 2 * len(genes) + len(self._coins),
        )
        counted = np.tile(len(rules) + np.arange(len(sets)), (len(networks), 1))
        self._networks = np.hstack([networks, counted])
        self._registers = _bits(registers)
        self._signs = np.repeat(np.array([0, -1], np.int64), LANES).view(float)
        self._drawn = _bits(CHUNK_STEPS, len(genes) + 1 + len(self._coins))
        self.states, self._counts = (
            _bits(len(networks), len(genes)),
            _bits(len(networks), len(sets), PLANES),
        )
        start = self._rng.integers(0, 2**64, (len(genes), WORDS), np.uint64)
        # One trajectory starts all on and one all off: small basins are often at the corners.
        start[:, 0] = start[:, 0] & ~np.uint64(3) | np.uint64(1)
        self.states.view(np.uint64)[:] = start

    def _bernoulli(self, chance: float, rows: int) -> Ints:
        """(steps, rows, WORDS) of independent bits."""
        shape = CHUNK_STEPS, rows, WORDS
        if chance > 0.2:
            heads = self._rng.random((*shape, 64), np.float32) < chance
            return np.packbits(heads, axis=-1).view(np.uint64).reshape(shape)
        # A Poisson number of hits, spread uniformly, sets each bit independently.
        words = np.zeros(shape, np.uint64)
        hits = self._rng.poisson(-log1p(-chance) * 64 * words.size)
        circuit.scatter(words.ravel(), self._rng.integers(0, 64 * words.size, hits, np.uint32))
        return words

    def _draw(self) -> None:
        drawn = self._drawn.view(np.uint64)
        genes = self.states.shape[1]
        p = self._noise.p
        drawn[:, :genes] = flips = self._bernoulli(p, genes)
        if self._noise.convention == "instead":
            dropped = self._bernoulli(1 - (1 - p) ** (self._noise.genes - genes), 1)
            drawn[:, genes] = np.bitwise_or.reduce(flips, axis=1) | dropped[:, 0]
        for k, chance in enumerate(self._coins):
            drawn[:, genes + 1 + k] = self._bernoulli(chance, 1)[:, 0]

    def window(self, active: Ints, steps: int) -> Floats:
        """(active, TRAJECTORIES): each trajectory's mean of the function over `steps` steps."""
        planes = (steps // THINNING).bit_length()
        self._counts[:] = 0
        for _ in range(steps // CHUNK_STEPS):
            self._draw()
            circuit.advance(
                self._circuit,
                self._networks,
                active,
                self._drawn,
                self._signs,
                self._registers,
                self.states,
                self._counts,
                planes,
            )
        digits = np.unpackbits(
            self._counts[active, :, :planes].view(np.uint8), axis=-1, bitorder="little"
        )
        counts = np.einsum("p,nspt->nst", 2 ** np.arange(planes, dtype=np.int32), digits)
        return self._weights @ counts * (THINNING / steps)


def _forgot(early: Floats, late: Floats, before: Floats, after: Floats) -> Bools:
    """From each trajectory's means in two windows, and its states before and after both."""
    first, second = (x - x.mean(axis=1, keepdims=True) for x in (early, late))
    scale = np.sqrt((first**2).sum(axis=1) * (second**2).sum(axis=1))
    persists = (first * second).sum(axis=1) > MAX_CORRELATION * scale + 1e-20
    change = late - early
    drifts = np.abs(change.mean(axis=1)) > 3.5 * change.std(axis=1) / np.sqrt(TRAJECTORIES) + 1e-12
    old, new = before.view(np.uint64), after.view(np.uint64)
    a, b, both = (np.bitwise_count(x).sum(axis=-1) / TRAJECTORIES for x in (old, new, old & new))
    correlation = ratio(np.abs(both - a * b), np.sqrt(a * (1 - a) * b * (1 - b)))
    return ~persists & ~drifts & (correlation <= MAX_CORRELATION).all(axis=1)


class Simulated:
    """The mean of one function, in any networks on the same genes."""

    def __init__(
        self,
        genes: Sequence[str],
        function: Function,
        noise: Noise,
        seed: int,
        precision: float,
        most_steps: int,
    ) -> None:
        self._setting = genes, function, noise, seed
        self._range = sum(abs(weight) for weight, _ in function)
        self._precision = precision * self._range
        self._most_steps = most_steps

    def means(self, rules: Sequence[Mixture], networks: Ints) -> Means:
        networks, inverse = distinct_rows(networks)
        batches = [
            self._batch(rules, networks[k : k + BATCH]) for k in range(0, len(networks), BATCH)
        ]
        replicates, bound = (np.concatenate(part)[inverse] for part in zip(*batches, strict=True))
        return Means(replicates.mean(axis=1), replicates, bound)

    def _batch(self, rules: Sequence[Mixture], networks: Ints) -> tuple[Floats, Floats]:
        run = Run(*self._setting, rules, networks)
        active = np.arange(len(networks))
        steps = FIRST_STEPS
        replicates, bound = np.zeros((len(networks), WORDS)), np.zeros(len(networks))
        run.window(active, steps)
        while len(active):
            before = run.states[active]
            early, late = run.window(active, steps // 2), run.window(active, steps // 2)
            means = (early + late) / 2
            mixed = _forgot(early, late, before, run.states[active])
            replicates[active] = means.reshape(len(active), WORDS, -1).mean(axis=2)
            reach = np.abs(means - means.mean(axis=1, keepdims=True)).max(axis=1)
            # Even agreement among all trajectories cannot exclude a few visits elsewhere.
            unseen = 10 * THINNING * self._range / (TRAJECTORIES * steps)
            bound[active] = np.where(mixed, 0.0, reach) + unseen
            precise = means.std(axis=1) / np.sqrt(TRAJECTORIES) <= self._precision
            steps *= 2
            active = active[~(mixed & precise) & (2 * steps <= self._most_steps)]
        return replicates, bound

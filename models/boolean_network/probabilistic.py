"""Exact means where genes draw their rules afresh at every step.

The update F is then a sparse stochastic matrix and not a map, so a sparse factorisation takes
the place of the sweep over trees. The equation and its certificate are those of `gmres`.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, gmres, splu

from mocu.arrays import Floats
from mocu.models.boolean_network.flips import Flips, convolve
from mocu.models.boolean_network.gmres import ROUNDING
from mocu.models.boolean_network.gth import TOLERANCE, gth_stationary, require_small
from mocu.models.boolean_network.network import Mixture
from mocu.models.boolean_network.states import StateSpace


def _update(space: StateSpace, rules: Sequence[Mixture]) -> sparse.csr_array:
    """A state branches at each gene whose rules disagree there."""
    source = np.arange(space.size)
    target = np.zeros_like(source)
    chance = np.ones(space.size)
    for gene, rule in enumerate(rules):
        on = space.values(rule)[source]
        off = (sum(weight for weight, _ in rule) - on).clip(0)
        chance, target = np.append(chance * off, chance * on), np.append(target, target | 1 << gene)
        possible = chance > 0
        source, target, chance = np.tile(source, 2)[possible], target[possible], chance[possible]
    return sparse.csr_array((chance, (source, target)), shape=(space.size, space.size))


def mean(space: StateSpace, rules: Sequence[Mixture], flips: Flips, target: Floats) -> float:
    update = _update(space, rules)
    image = np.unique(update.indices)
    update, size = update[:, image], len(image)
    factors = splu(sparse.csc_array(sparse.eye_array(size) - (1 - flips.escape) * update[image]))
    # Dividing by the image of a constant undoes the rounding of 1 − e where e is tiny.
    unit = factors.solve(np.ones(size))

    def change(w: Floats) -> Floats:
        field = update @ w
        convolve(field, flips.spectrum)
        return factors.solve(field[image]) / unit - w

    def centred(values: Floats) -> Floats:
        return values - values.mean()

    b = factors.solve(target[image]) / unit
    w = np.zeros(size)
    operator = LinearOperator((size, size), lambda v: centred(change(v)), dtype=float)
    for _ in range(6):
        u = b + change(w)
        error = np.ptp(u) / 2 + ROUNDING * (np.abs(w).max() + 0.1 / flips.escape)
        if error <= TOLERANCE:
            return float((u.max() + u.min()) / 2)
        w -= gmres(operator, centred(u), rtol=0, atol=TOLERANCE / 2, restart=80, maxiter=3)[0]

    require_small(size, error)
    states = np.arange(1 << space.genes)
    chain = [flips.by_distance[np.bitwise_count(states ^ s)] @ update[: len(states)] for s in image]
    return float(gth_stationary(np.array(chain)) @ target[image])

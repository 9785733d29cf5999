"""The last resort for chains so nearly decomposable that rounding hides GMRES's certificate."""

import numpy as np

from mocu.arrays import Floats
from mocu.errors import ConvergenceError

TOLERANCE = 1e-10
"""Certified error of a steady-state mean, relative to the range of the function."""
MAX_ELIMINATED = 4096

_REMEDY = "the network almost never leaves some of its attractors. Raise the perturbation."


def require_small(states: int, reached: float) -> None:
    if states > MAX_ELIMINATED:
        raise ConvergenceError(
            f"a steady state could be certified only to {reached:.1g}, not {TOLERANCE:g}: {_REMEDY}"
        )


def gth_stationary(chain: Floats) -> Floats:
    """Elimination without subtraction (Grassmann, Taksar and Heyman 1985), in Crout's order."""
    size = len(chain)
    for k in range(size - 1):
        chain[k, k + 1 :] += chain[k, :k] @ chain[:k, k + 1 :]
        chain[k + 1 :, k] += chain[k + 1 :, :k] @ chain[:k, k]
        leaving = chain[k, k + 1 :].sum()
        if not leaving > 1e-290:
            raise ConvergenceError(f"a chance underflows: {_REMEDY}")
        chain[k + 1 :, k] /= leaving
    weights = np.ones(size)
    for k in range(size - 2, -1, -1):
        weights[k] = weights[k + 1 :] @ chain[k + 1 :, k]
        weights[k:] /= max(weights[k], 1.0)
    return weights / weights.sum()

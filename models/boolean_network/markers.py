"""Simulated shares of cells, as likelihoods may use them.

Two models with the same true share get different estimates, and a large enough experiment would
seem to tell them apart. So each model takes the mean over those typical models whose estimates
cannot be told from its own. The error that remains widens its likelihood.
"""

from collections.abc import Callable

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.models.boolean_network.states import Means
from mocu.sampling.weights import standard_error

DISTINCT_ERRORS = 4.5
"""Estimates differ if they are this many standard errors of their difference apart."""
ALIKE_BOUNDS = 4.0
"""A run that has not mixed is pooled only with others whose bound is within this factor."""


class PooledShares:
    """`simulate` takes levels (models, axes). Each `typical` model is simulated once."""

    def __init__(self, simulate: Callable[[Ints], Means], typical: Ints, precision: float) -> None:
        self._simulate, self._precision = simulate, precision
        self._numbers = {row.tobytes(): k for k, row in enumerate(typical)}
        self._typical = self._table(typical)

    def _table(self, levels: Ints) -> Floats:
        """(models, 3 + replicates): the share, its bound, its error and the departures."""
        value, replicates, bound = self._simulate(levels)
        assert replicates is not None and bound is not None
        error = standard_error(replicates.T) + bound / 2
        return np.column_stack([value, bound, error, replicates - value[:, None]])

    def __call__(self, levels: Ints) -> tuple[Floats, Floats, Floats]:
        """Each model's share, its standard error, and each replicate's departure from it."""
        numbers = np.array([self._numbers.get(row.tobytes(), -1) for row in levels])
        own, typical = self._typical[numbers], self._typical
        if (new := numbers < 0).any():
            own[new] = self._table(levels[new])
        # Networks share their flips, so a difference has an error of its own.
        mine, theirs = own[:, 3:], typical[:, 3:]
        squares = np.vecdot(mine, mine)[:, None] + np.vecdot(theirs, theirs) - 2 * mine @ theirs.T
        variance = squares.clip(0) / (mine.shape[1] * (mine.shape[1] - 1))
        reach = DISTINCT_ERRORS * np.sqrt(variance) + own[:, 1:2] + typical[:, 1]
        bounds = own[:, 1:2].clip(self._precision) / typical[:, 1].clip(self._precision)
        alike = np.maximum(bounds, 1 / bounds) < ALIKE_BOUNDS
        near = alike & (abs(own[:, :1] - typical[:, 0]) <= reach)
        some = near.any(axis=1)
        own[some] = near[some] @ typical / near[some].sum(axis=1, keepdims=True)
        return own[:, 0], own[:, 2], own[:, 3:]

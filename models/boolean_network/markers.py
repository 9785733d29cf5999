"""Simulated shares of cells, as likelihoods may use them.

Two models with the same true share get different estimates, and a large enough experiment would
seem to tell them apart. So each model takes the mean over those typical models whose estimates
cannot be told from its own. The error that remains widens its likelihood.
"""

from collections.abc import Callable

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.models.boolean_network.states import Means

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
        """(models, 2 + replicates): the share, its bound, and terms whose norm is its error."""
        value, replicates, bound = self._simulate(levels)
        assert replicates is not None and bound is not None
        count = replicates.shape[1]
        terms = (replicates - value[:, None]) / np.sqrt(count * (count - 1))
        return np.column_stack([value, bound, terms])

    def __call__(self, levels: Ints) -> tuple[Floats, Floats]:
        """Each model's share, and its standard error. A bound counts as two of those."""
        numbers = np.array([self._numbers.get(row.tobytes(), -1) for row in levels])
        own, typical = self._typical[numbers], self._typical
        if (new := numbers < 0).any():
            own[new] = self._table(levels[new])
        # Networks share their flips, so a difference has an error of its own.
        mine, theirs = ((table[:, 2:] ** 2).sum(axis=1) for table in (own, typical))
        variance = (mine[:, None] + theirs - 2 * own[:, 2:] @ typical[:, 2:].T).clip(0)
        reach = DISTINCT_ERRORS * np.sqrt(variance) + own[:, 1:2] + typical[:, 1]
        bounds = own[:, 1:2].clip(self._precision) / typical[:, 1].clip(self._precision)
        near = (abs(own[:, :1] - typical[:, 0]) <= reach) & (
            abs(np.log(bounds)) < np.log(ALIKE_BOUNDS)
        )
        found = np.column_stack([own[:, 0], np.sqrt(mine) + own[:, 1] / 2])
        pool = np.column_stack([typical[:, 0], np.sqrt(theirs) + typical[:, 1] / 2])
        some = near.any(axis=1)
        found[some] = near[some] @ pool / near[some].sum(axis=1, keepdims=True)
        return found[:, 0], found[:, 1]

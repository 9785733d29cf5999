"""The long-run distribution of a dynamic network: where it spends its time, from its start.

That is the limit of ε π₀ (I − (1 − ε) P)⁻¹, which also covers chains that cycle or get trapped.
"""

from math import prod

import numpy as np

from mocu.arrays import Floats

MAX_STATES = 1024
MIXING, TRAPPING = 1e-14, 1e-9
"""ε where every state leads to every other, and where rounding could favour one of two traps."""


def long_run(
    radices: tuple[int, ...],
    scopes: tuple[tuple[int, ...], ...],
    initial: Floats,
    leak: float,
    *tables: Floats,
) -> Floats:
    """(*radices, models). A table is (its node's states, *those of its scope, models)."""
    states = prod(radices)
    models = max(table.shape[-1] for table in tables)
    digits = np.indices(radices).reshape(len(radices), states)
    moves = np.full((models, 1, states), leak - 1)
    for scope, table in zip(scopes[::-1], tables[::-1], strict=True):
        rows = np.ravel_multi_index(tuple(digits[list(scope)]), table.shape[1:-1]) if scope else [0]
        chances = (
            table.reshape(len(table), -1, table.shape[-1]).transpose(2, 0, 1).take(rows, axis=2)
        )
        moves = (chances[:, :, None] * moves[:, None]).reshape(models, -1, states)
    moves.reshape(models, -1)[:, :: states + 1] += 1
    shares = np.linalg.solve(moves, initial[:, None])[..., 0]
    shares = (shares / shares.sum(axis=1, keepdims=True)).clip(0)
    return np.ascontiguousarray(shares.T).reshape(*radices, models)

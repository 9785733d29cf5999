"""All states of a few genes, and what is measured on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from mocu.arrays import Floats
from mocu.inputs import logic
from mocu.inputs.logic import Proposition

Convention = Literal["instead", "after"]
TILE_BITS = 6
"""States that fit eight vectors. Smaller networks are padded with genes that nothing reads."""

Function = tuple[tuple[float, Proposition], ...]
"""A function of the state: the sum of the weights of the sets that the state is in."""


@dataclass(frozen=True)
class Noise:
    p: float
    convention: Convention
    genes: int
    """All genes that can flip, including those dropped for having no influence."""


class Means(NamedTuple):
    """A function's steady-state mean in each network."""

    value: Floats
    replicates: Floats | None = None
    """(networks, replicates): independent estimates, where the mean was simulated."""
    bound: Floats | None = None
    """What the replicates' spread cannot show: the error that slow mixing may leave."""


class StateSpace:
    """Columns are integers with one bit a state. Few genes are padded to a whole tile."""

    def __init__(self, genes: Sequence[str]) -> None:
        bits = max(len(genes), TILE_BITS)
        self.genes = len(genes)
        self.size = 1 << bits
        self._columns = dict(zip(genes, logic.truth_columns(bits), strict=False))
        self._everywhere = (1 << self.size) - 1

    def packed(self, proposition: Proposition) -> bytes:
        column = logic.evaluate(proposition, self._columns.__getitem__, self._everywhere)
        return column.to_bytes(self.size // 8, "little")

    def values(self, function: Function) -> Floats:
        values = np.zeros(self.size)
        for weight, states in function:
            inside = np.unpackbits(np.frombuffer(self.packed(states), np.uint8), bitorder="little")
            np.add(values, weight, out=values, where=inside.view(bool))
        return values

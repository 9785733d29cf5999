"""The tables of one class: a polytope, split into pieces that constrain each other in no way."""

from functools import cached_property, lru_cache
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.models.knowledge_network.constraints import Row, Shape, inequalities
from mocu.models.knowledge_network.network import linked
from mocu.models.knowledge_network.simplices import Simplices, TooIntricate

if TYPE_CHECKING:
    from mocu.models.knowledge_network.walk import Climber, Walk

REMEMBERED = 1 << 14


@lru_cache(REMEMBERED)
def _piece(size: int, rows: tuple[Row, ...]) -> "Simplices | Walk":
    try:
        return Simplices(size, rows)
    except TooIntricate:
        from mocu.models.knowledge_network.walk import Walk  # numba loads only if needed

        return Walk(size, rows)


class Region:
    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.size = prod(shape.radices)
        self._rows = inequalities(shape)
        supports = ([entry for entry, _ in terms] for terms, _ in self._rows)
        parts = [sorted(part) for part in linked([*supports, *zip(range(self.size))])]
        place = {entry: (k, j) for k, part in enumerate(parts) for j, entry in enumerate(part)}
        rows: list[list[Row]] = [[] for _ in parts]
        for terms, limit in self._rows:
            rows[place[terms[0][0]][0]].append((tuple((place[e][1], f) for e, f in terms), limit))
        alike: dict[tuple[int, tuple[Row, ...]], list[list[int]]] = {}
        for part, own in zip(parts, rows, strict=True):
            alike.setdefault((len(part), tuple(own)), []).append(part)
        self.pieces: list[tuple[Simplices | Walk, Ints]] = [
            (_piece(*key), np.array(copies).T) for key, copies in alike.items()
        ]
        """Each piece, and the entries (its size, copies) that it fills."""

    @cached_property
    def empty(self) -> bool:
        """Whether it has no volume."""
        return any(piece.empty for piece, _ in self.pieces)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """(size, count), uniformly."""
        if self.pieces[0][1].shape == (self.size, 1):
            return self.pieces[0][0].draw(rng, count)
        out = np.empty((self.size, count))
        for piece, entries in self.pieces:
            out[entries.ravel()] = piece.draw(rng, entries.shape[1] * count).reshape(-1, count)
        return out

    @cached_property
    def climber(self) -> "Climber":
        from mocu.models.knowledge_network.walk import Climber

        return Climber(self.size, self._rows, self.draw(np.random.default_rng(0), 64).mean(axis=1))


region_of = lru_cache(REMEMBERED)(Region)

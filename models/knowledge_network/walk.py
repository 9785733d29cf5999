"""Uniform draws from a large polytope, by hit-and-run along fixed directions.

The state is the slack of each inequality. The first 2 × size of them are x and 1 − x.
Entries that a narrow range ties together move together, along the axes of the ellipsoid
Aᵀ diag(slack⁻²) A. A pilot run finds how many sweeps make one draw independent of the last.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mocu.arrays import Floats, Ints
from mocu.errors import ConvergenceError
from mocu.kernels.simd import LANES, aligned
from mocu.models.knowledge_network.constraints import Row
from mocu.models.knowledge_network.network import linked
from mocu.models.knowledge_network.walk_kernels import climb, sweep

PILOT_DRAWS = 128
PILOT_CORRELATION = 0.3
LEFT_CORRELATION = 0.02
"""Between one draw and the next, extrapolated from the pilot."""
MAX_WORK = 3e7
"""Slacks updated for one draw."""
MAX_DENSE = 512
SURE_RADIUS = 1e-6
"""Well above the tolerance of the linear programme."""


class Moves(NamedTuple):
    """How each direction uses up slack. Its falling slacks are listed first, up to `turn`."""

    start: Ints
    turn: Ints
    row: Ints
    rate: Floats
    reach: Floats
    """1 / |rate|"""


class Polytope:
    def __init__(self, size: int, rows: Sequence[Row]) -> None:
        self.size = size
        cells = [(i, entry, factor) for i, (terms, _) in enumerate(rows) for entry, factor in terms]
        i, j, factors = np.array(cells).reshape(-1, 3).T
        stated = sparse.csr_array((factors, (i.astype(int), j.astype(int))), (len(rows), size))
        self.matrix = sparse.vstack(
            [-sparse.eye_array(size), sparse.eye_array(size), stated], "csr"
        )
        self.limits = np.concatenate([np.zeros(size), np.ones(size), [limit for _, limit in rows]])
        sides = [(tuple(entry for entry, _ in terms), terms[0][1] > 0) for terms, _ in rows]
        stated_sides = set(sides)
        self._slabs = {
            k: entries
            for k, (entries, upper) in enumerate(sides, 2 * size)
            if len(entries) > 1 and (entries, not upper) in stated_sides
        }

    def slack(self, points: Floats) -> Floats:
        """(inequalities, points) from (size, points)."""
        return (self.limits[:, None] - self.matrix @ points).clip(0)

    def axes(self, centre: Floats, dense: bool) -> Any:
        """Directions (size, size) for the shape around `centre`: for all entries, or tied ones."""
        scaled = sparse.diags_array(1 / self.slack(centre[:, None])[:, 0].clip(1e-30)) @ self.matrix
        squares = scaled.multiply(scaled).tocsr()
        pinched = squares[list(self._slabs)].sum(axis=0) > 0.6 * squares.sum(axis=0)
        tied = [entries for entries in self._slabs.values() if pinched[list(entries)].any()]
        groups = [list(range(self.size))] if dense else linked([*tied, *zip(range(self.size))])
        columns = scaled.tocsc()

        def whitened(group: list[int]) -> Floats:
            if len(group) == 1:
                return np.ones((1, 1))
            part = columns[:, group]
            axes = np.linalg.inv(np.linalg.qr(part.tocsr()[np.unique(part.indices)].toarray(), "r"))
            return axes / np.abs(axes).max(axis=0)

        blocks = sparse.block_diag([sparse.coo_array(whitened(group)) for group in groups], "csr")
        return blocks[np.argsort(np.concatenate(groups))]

    def moves(self, directions: Any) -> Moves:
        rates = (self.matrix @ directions).tocoo()
        rates.eliminate_zeros()
        side = 2 * rates.col.astype(np.int64) + (rates.data < 0)
        order = np.lexsort((rates.row, side))
        ends = side[order].searchsorted(np.arange(2 * rates.shape[1] + 1))
        rate = rates.data[order]
        row = rates.row[order].astype(np.int64)
        return Moves(ends[::2].copy(), ends[1::2].copy(), row, rate, 1 / np.abs(rate))


class Walk(Polytope):
    @cached_property
    def _inside(self) -> Floats | None:
        """The centre of the largest ball that fits. One too small to be sure of is magnified."""
        from scipy.optimize import linprog

        norms = np.sqrt(self.matrix.multiply(self.matrix).sum(axis=1))
        rows = sparse.diags_array(1 / norms) @ sparse.hstack([self.matrix, norms[:, None]])
        radius = np.eye(1, self.size + 1, self.size)[0]
        centre = np.zeros(self.size)
        for zoom in (1.0, 1 / SURE_RADIUS):
            room = zoom * (self.limits - self.matrix @ centre) / norms
            found = linprog(-radius, rows, room.clip(max=1e3), bounds=(None, None))
            if not found.success:
                raise ConvergenceError(f"could not tell whether a class is empty: {found.message}")
            centre = centre + found.x[:-1] / zoom
            if abs(found.fun) > SURE_RADIUS:
                return centre if found.fun < 0 else None
        return None

    @property
    def empty(self) -> bool:
        return self._inside is None

    def _run(
        self, rng: np.random.Generator, moves: Moves, points: Floats, sweeps: int, draws: int
    ) -> Floats:
        """(draws, size, lanes), each `sweeps` after the last, from `points` (size, lanes)."""
        slack = aligned(len(self.limits) * LANES)
        out = np.empty((draws, self.size, LANES))
        slack[:] = self.slack(points).ravel()
        steps = sweeps * len(moves.turn)
        batch = max(1, 8192 // steps)
        for first in range(0, draws, batch):
            some = out[first : first + batch]
            sweep(*moves, slack, rng.random((len(some), steps, LANES)), some)
        return out

    @cached_property
    def _pilot(self) -> tuple[Moves, int, Floats]:
        """The moves, the sweeps between draws, and points to start from."""
        assert self._inside is not None
        rng = np.random.default_rng(0)
        sweeps = 1
        dense = False
        rounds = 0
        draws = np.tile(self._inside[:, None], (1, 1, LANES))
        while True:
            moves = self.moves(self.axes(draws.mean(axis=(0, 2)), dense))
            if sweeps * len(moves.row) > MAX_WORK:
                raise ConvergenceError(
                    f"a class of tables with {self.size} entries is too narrow to sample. Widen "
                    "its ranges, or give the effect fewer causes."
                )
            draws = self._run(rng, moves, draws[-1], sweeps, PILOT_DRAWS)
            correlation, rounds = _slowest(draws), rounds + 1
            if correlation <= PILOT_CORRELATION:
                factor = np.log(LEFT_CORRELATION) / np.log(max(correlation, 0.1))
                return moves, int(np.ceil(sweeps * factor)), draws[-1]
            # The first rounds only find the centre, on which the directions depend.
            sweeps *= 1 if rounds < 3 else 2
            if not dense and sweeps > 8 * self.size and self.size <= MAX_DENSE:
                sweeps, dense, rounds = 1, True, 0

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """(size, count)"""
        moves, sweeps, points = self._pilot
        draws = self._run(rng, moves, points, sweeps, 1 - (-count // LANES))[1:]
        return draws.transpose(1, 0, 2).reshape(self.size, -1)[:, :count].clip(0, 1)


def _slowest(draws: Floats) -> float:
    """The largest correlation between successive draws, of an entry or of the sum of all."""
    centred = draws - draws.mean(axis=(0, 2), keepdims=True)
    centred /= np.sqrt((centred**2).mean(axis=(0, 2), keepdims=True)).clip(1e-300)
    values = np.concatenate([centred, centred.sum(axis=1, keepdims=True)], axis=1)
    changes = (np.diff(values, axis=0) ** 2).mean(axis=(0, 2))
    return float((1 - changes / (2 * (values**2).mean(axis=(0, 2))).clip(1e-300)).max())


class Climber(Polytope):
    """Moves that keep the density Π x^hits (1 − x)^misses on the polytope, and are reversible."""

    def __init__(self, size: int, rows: Sequence[Row], centre: Floats) -> None:
        super().__init__(size, rows)
        # Data pin down single entries, so those must be free to move too.
        axes = self.axes(centre, dense=False).tocsc()
        joint = axes[:, np.flatnonzero(np.diff(axes.indptr) > 1)]
        self._moves = self.moves(sparse.hstack([sparse.eye_array(size), joint]))

    def move(
        self, rng: np.random.Generator, points: Floats, counts: Floats, sweeps: int, widths: Floats
    ) -> Floats:
        """`counts` holds the hits and then the misses. A step is at most a point's width."""
        slack = np.ascontiguousarray(self.slack(points).T)
        order = np.concatenate([rng.permutation(len(self._moves.turn)) for _ in range(sweeps)])
        climb(*self._moves, slack, counts, order, widths, rng.integers(2**63, dtype=np.uint64))
        return slack[:, : self.size].T.clip(0, 1)

"""Improving an exact design by exchange: move the one run that gains most, until none gains.

That stops at a local optimum, so the search then replaces a few runs at random and descends again.
"""

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.models.regression_design.objective import Objective

RIDGE = 1e-5
"""Of the reference design's factor: exchange must be able to pass through singular designs."""
WORK = 1e8
"""Swaps tried, over all draws, after which no further descent starts."""
STEP_WORK = 3e4
"""What a request costs beside its swaps."""
PATIENCE = 100
SPARE = 1 + 1e-12


class Exchange:
    """Designs on a pool of points, as a count for each."""

    def __init__(self, objective: Objective, pool: Floats) -> None:
        self._objective, self._points = objective.ridged(RIDGE), objective.prepared(pool)
        self._shares = objective.spec.shares(pool)
        self.work = 0.0
        self._merit = objective.aim.merit
        self._moves: dict[bytes, tuple[float, Ints | None]] = {}

    def merit(self, counts: Ints) -> float:
        return float(self._merit(self._objective.scores(self._points, counts * self._shares)))

    def descend(self, counts: Ints) -> Ints:
        """Fill what is left of the runs or the budget, and swap until nothing gains."""
        seen: dict[bytes, tuple[float, Ints]] = {}
        following: Ints | None = counts
        # Near a singular design, rounding can promise gains that lead in a circle.
        while following is not None and (key := _key(counts := following)) not in seen:
            if key not in self._moves:
                self._moves[key] = self._best_move(counts)
            merit, following = self._moves[key]
            seen[key] = merit, counts
        return counts if following is None else max(seen.values(), key=lambda pair: pair[0])[1]

    def _best_move(self, counts: Ints) -> tuple[float, Ints | None]:
        """This design's merit, and the next design unless this is a local optimum."""
        shares = self._shares
        support = np.flatnonzero(counts)
        counts = counts.copy()
        scores, after = self._objective.exchanges(self._points, counts * shares, shares)
        self.work += self._objective.workload.models * after[0].size + STEP_WORK
        now = float(self._merit(scores))
        left = SPARE - counts @ shares
        merits = np.fmax(self._merit(after), -1e100)
        if left >= shares.min():
            best = int(np.where(shares <= left, (merits[-1] - now) / shares, -np.inf).argmax())
            counts[best] += max(1, int(left / shares[best] / (2 * len(support) + 50)))
            return now, counts
        if not len(support):
            return now, None
        merits = np.where(shares <= left + shares[support, None], merits[:-1], -np.inf)
        leaving, entering = np.unravel_index(merits.argmax(), merits.shape)
        counts[support[leaving]] -= 1
        counts[entering] += 1
        return now, counts if merits[leaving, entering] > now + 1e-11 else None

    def _shaken(self, counts: Ints, rng: np.random.Generator) -> Ints:
        movable = min(int(counts.sum()), 2 * self._objective.width)
        moves = int(rng.integers(min(2, movable), movable + 1))
        counts = counts - rng.multivariate_hypergeometric(counts, moves)
        for point in rng.integers(len(counts), size=rng.integers(1, moves + 1)):
            counts[point] += counts @ self._shares + self._shares[point] <= SPARE
        return counts

    def search(self, counts: Ints, enough: float, seed: int) -> Ints:
        """The best design met. None can have a merit above `enough`."""
        rng = np.random.default_rng(seed)
        merit = self.merit(counts)
        idle = 0
        start = current = counts
        current_merit = merit
        while merit < enough and idle < PATIENCE and self.work < WORK:
            found = self.descend(start)
            if not found.any():
                break
            value = self.merit(found)
            idle = 0 if value > merit + 1e-9 else idle + 1
            if value > merit + 1e-12:
                counts = found
                merit = value
            if value >= current_merit - 1e-9 or idle % 10 == 0:
                current = found
                current_merit = value
            start = self._shaken(current, rng)
        return counts


def _key(counts: Ints) -> bytes:
    support = np.flatnonzero(counts)
    return support.tobytes() + counts[support].tobytes()

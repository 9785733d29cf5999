"""The inner loops of `walk`. The first five arguments are its `Moves`."""

from math import log

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.kernels.simd import LANES, SimdVector, kernel, load, minimum, splat, step, store


@step
def _room(slack: Floats, row: Ints, reach: Floats, first: int, last: int) -> SimdVector:
    room = splat(np.inf)
    for k in range(np.uint64(first), np.uint64(last)):
        room = minimum(room, load(slack, row[k] * LANES) * splat(reach[k]))
    return room


@kernel
def sweep(
    start: Ints,
    turn: Ints,
    row: Ints,
    rate: Floats,
    reach: Floats,
    slack: Floats,
    uniform: Floats,
    out: Floats,
) -> None:
    """Move a chain in each lane to a uniform point of its chord, for each direction in turn.

    slack: (inequalities × lanes); uniform: (draws, steps, lanes); out: (draws, size, lanes).
    """
    (draws, steps, _) = uniform.shape
    size = out.shape[1]
    for draw in range(draws):
        for done in range(0, steps, len(turn)):
            for j in range(len(turn)):
                ahead = _room(slack, row, reach, start[j], turn[j])
                behind = _room(slack, row, reach, turn[j], start[j + 1])
                move = load(uniform, (draw * steps + done + j) * LANES) * (ahead + behind) - behind
                for k in range(np.uint64(start[j]), np.uint64(start[j + 1])):
                    store(
                        slack, row[k] * LANES, load(slack, row[k] * LANES) - move * splat(rate[k])
                    )
        for entry in range(size):
            store(out, (draw * size + entry) * LANES, load(slack, entry * LANES))


@step
def _uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64: the next state, and a number strictly between 0 and 1."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state, (np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel
def climb(
    start: Ints,
    turn: Ints,
    row: Ints,
    rate: Floats,
    reach: Floats,
    slack: Floats,
    counts: Floats,
    order: Ints,
    widths: Floats,
    state: np.uint64,
) -> None:
    """Slice sampling of Π slack^count along the directions in `order`; slack: (points, rows)."""
    for point in range(len(slack)):
        for j in order:
            state, place = _uniform(state)
            low, high = -place * widths[point], (1 - place) * widths[point]
            for k in range(start[j], turn[j]):
                high = min(high, slack[point, row[k]] * reach[k])
            for k in range(turn[j], start[j + 1]):
                low = max(low, -slack[point, row[k]] * reach[k])
            state, height = _uniform(state)
            floor = log(height)
            for _ in range(60):
                state, place = _uniform(state)
                move = low + place * (high - low)
                gain = 0.0
                for k in range(start[j], start[j + 1]):
                    if row[k] < len(counts) and counts[row[k]] > 0:
                        gain += counts[row[k]] * log(1 - move * rate[k] / slack[point, row[k]])
                if gain >= floor:
                    for k in range(start[j], start[j + 1]):
                        slack[point, row[k]] -= move * rate[k]
                    break
                low, high = (move, high) if move < 0 else (low, move)

"""The optimal continuous design, with its certificate.

Each round finds the best weights on a few points, surveys the sensitivity over the whole region,
and takes in the points where it is highest. The objective is concave, so no design beats the
surveyed one by more than its greatest sensitivity less its mean: the equivalence theorem.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats, binned, distinct_rows
from mocu.errors import ConvergenceError
from mocu.models.regression_design.averages import scattered
from mocu.models.regression_design.objective import ContinuousDesign, Objective, State
from mocu.models.regression_design.sliding import merged, slide, snapped
from mocu.models.regression_design.stencil import climb
from mocu.models.regression_design.weights import NOISE, best_weights, fewest_weights, supporting

MAX_ROUNDS = 150
MAX_FAILURES = 4
"""Of polishing, after which the rounds go on without it."""
CLOSE = 0.03
"""The relative gap on the grid below which points leave it."""


class Survey(NamedTuple):
    """The sensitivity of one design over the region."""

    design: ContinuousDesign
    state: State
    on_candidates: Floats
    peaks: Floats
    heights: Floats
    """Of the peaks, highest first."""

    @property
    def top(self) -> float:
        return max(float(self.heights[0]), float(self.state.gradient.max()))

    @property
    def gap(self) -> float:
        return max(self.top - self.state.level, 0.0)

    @property
    def shortfall(self) -> float:
        """The gap, but relative where a strong prior leaves the runs little to add."""
        return self.gap / min(1.0, max(self.state.level, 1e-300))

    @property
    def bound(self) -> float:
        return self.state.value + self.gap


class Optimum(NamedTuple):
    design: ContinuousDesign
    scores: Floats
    witness: Survey
    """Of the design itself, or of the one from which it was tidied."""


def survey(objective: Objective, design: ContinuousDesign, state: State) -> Survey:
    region = objective.region
    values = objective.sensitivity(state)
    chosen = region.highest(values, 4 * objective.width + 20)
    peaks = region.points[chosen]
    heights = values[chosen]
    if len(region.intervals) and 0 < heights[0] <= (1 + CLOSE) * state.level:
        starts = np.vstack([peaks[heights > 0.5 * state.level], design.points[supporting(state)]])
        peaks, heights = climb(region, objective.heights(state), np.unique(starts, axis=0))
        order = np.argsort(-heights, kind="stable")
        peaks = peaks[order]
        heights = heights[order] * state.level
        first = np.sort(np.unique(region.in_cells(peaks).round(3), axis=0, return_index=True)[1])
        peaks, heights = peaks[first], heights[first]
    return Survey(design, state, values, peaks, heights)


def optimise(
    objective: Objective, tolerance: float, start: ContinuousDesign | None = None
) -> Optimum:
    """A design whose value is within `tolerance` of the best."""
    region, regular = objective.region, objective.regular
    if not regular:
        objective = objective.ridged(np.sqrt(tolerance / (8 if objective.workload.noisy else 100)))
    anchors = region.points[scattered(len(region.points), 3 * objective.width)]
    working = _joined(start, anchors, 1e-3)
    accuracy = 0.01 if start else 0.1
    near = bool(start)
    failures = 0
    best = to_beat = -np.inf
    kept: list[ContinuousDesign] = []
    for _ in range(MAX_ROUNDS):
        state = best_weights(objective, working, accuracy)
        design = working._replace(weights=state.weights)
        support = design.keeping(supporting(state))
        polished = None
        if failures < MAX_FAILURES and (near if len(region.intervals) else accuracy < tolerance):
            polished, settled = _polished(objective, support, state.value, tolerance)
            if settled.value >= max(state.value - NOISE, to_beat):
                design = support = polished
                state = settled
                kept = [polished]
                to_beat = settled.value + (NOISE if regular else tolerance / 5)
            failures += design is not polished
        found = survey(objective, design, state)
        if found.shortfall <= tolerance / 2:
            # A singular optimum's own sensitivity may prove nothing, while a neighbour's does.
            min_value = found.bound - tolerance
            others = () if design is polished else _tidied(objective, design, min_value, tolerance)
            for choice in chain(kept, others, [design]):
                for final in (snapped(objective, choice), choice):
                    if objective.aim.value(scores := objective.scores(*final)) >= min_value:
                        return Optimum(final, scores, found)
        fresh = found.peaks[found.heights > state.gradient.max() * (1 + 1e-12)]
        near = found.shortfall < CLOSE
        accuracy = max(min(found.shortfall * 0.02 * bool(len(fresh)), accuracy), tolerance / 10)
        # Without progress the old points stay: they pin down a singular design's sensitivity.
        progress = state.value > best + 0.01 * found.gap
        best = max(best, state.value)
        additions = [fresh, *(old.points for old in kept), *([] if regular else [anchors])]
        additions += [] if progress else [working.points]
        share = float(np.clip(found.shortfall, 1e-9, 0.5))
        working = _joined(support if progress else design, np.vstack(additions), share)
    raise ConvergenceError(
        f"after {MAX_ROUNDS} rounds the certified efficiency is {np.exp(-found.gap):.9g}. If the "
        "model is noisy or not smooth, give the factors `points`, or lower `efficiency`."
    )


def _polished(
    objective: Objective, design: ContinuousDesign, value: float, tolerance: float
) -> tuple[ContinuousDesign, State]:
    """With each point in its best place. Joining neighbours may lose a little of `value`."""
    if not len(objective.region.intervals):
        return _settled(objective, design, tolerance)
    design = merged(objective, design, value - (1e-4 if objective.regular else 0.02), 0.03)
    if objective.ridge and len(design.weights) < objective.width:
        # Useful singular designs lie in a narrow curved valley, which a larger ridge widens.
        for ridge in np.geomspace(0.03, objective.ridge, 4)[:-1]:
            design = slide(objective.ridged(ridge), design)
    design, state = _settled(objective, slide(objective, design), tolerance)
    if objective.ridge:
        # A point that is split in two can stand in for the singular optimum, and never close up.
        joined = merged(objective, design, state.value - 0.02, 0.03)
        if len(joined.weights) < len(design.weights):
            fewer, after = _polished(objective, joined, state.value, tolerance)
            if after.value >= state.value - tolerance / 20:
                return fewer, after
    return design, state


def _joined(design: ContinuousDesign | None, points: Floats, share: float) -> ContinuousDesign:
    """With `share` of the weight spread over all points, old and new."""
    if design is None:
        return ContinuousDesign(points, np.full(len(points), 1 / len(points)))
    both = np.vstack([design.points, points]) + 0.0
    bits, place = distinct_rows(np.ascontiguousarray(both).view(np.int64))
    weights = binned(place[: len(design.weights)], design.weights, len(bits))
    return ContinuousDesign(bits.view(float), (1 - share) * weights + share / len(bits))


def _settled(
    objective: Objective, design: ContinuousDesign, tolerance: float
) -> tuple[ContinuousDesign, State]:
    """With the best weights to many digits, on no more points than they need."""
    state = best_weights(objective, design, tolerance * 1e-3)
    weights = fewest_weights(state)
    for kept in (weights > 1e-4, weights > 0):
        if kept.all():
            break
        fewer = design._replace(weights=weights).keeping(kept)
        after = best_weights(objective, fewer, tolerance * 1e-3)
        padded = np.zeros(len(kept))
        padded[kept] = after.weights
        heights = objective.state(state.points, padded).gradient
        if after.value >= state.value - tolerance / 5 and (
            heights.max() <= after.level * (1 + tolerance / 4) or not objective.regular
        ):
            return fewer._replace(weights=after.weights), after
    return design._replace(weights=state.weights), state


def _tidied(
    objective: Objective, design: ContinuousDesign, min_value: float, tolerance: float
) -> Iterator[ContinuousDesign]:
    """Versions without traces of weight and without split points, the plainest first."""
    for trace in 10.0 ** -np.arange(3, 9):
        plain = design.keeping(design.weights > trace * design.weights.max())
        yield _polished(objective, plain, min_value, tolerance)[0]
        yield merged(objective, plain, min_value) if len(objective.region.intervals) else plain

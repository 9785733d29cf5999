"""The shape of the sensitivity around points, along the factors that are intervals.

Differences use a step of their own for each point and factor, which follows the local scale:
a sampling time of 0.2 hours needs a finer one than a time of 20. Moves are counted in steps.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mocu.arrays import Bools, Floats
from mocu.models.regression_design.region import Region

BEND = 1e-7
"""The second difference that a step should give, relative to the mean sensitivity."""
LONGEST_MOVE = 1000.0
Heights = Callable[[Floats], Floats]
"""The sensitivity at points, relative to its mean."""


@dataclass(frozen=True)
class Stencil:
    region: Region
    points: Floats
    steps: Floats
    """(points, intervals), signed so that two steps stay in the region."""
    second: Floats
    """The offset of the second neighbour, in steps: −1 or, at an end, 2."""
    height: Floats
    slope: Floats
    bend: Floats
    """(points, intervals, intervals)"""

    @classmethod
    def fit(
        cls, region: Region, heights: Heights, points: Floats, steps: Floats | None
    ) -> "Stencil":
        low, high = region.bounds
        if steps is None:
            steps = np.tile(1e-4 * (high - low), (len(points), 1))
        for _ in range(4):
            stencil = cls._measure(region, heights, points, np.abs(steps))
            steps = stencil.next_steps
            if (steps > 0.1 * np.abs(stencil.steps)).all():
                break
        return stencil

    @classmethod
    def _measure(cls, region: Region, heights: Heights, points: Floats, sizes: Floats) -> "Stencil":
        (low, high) = region.bounds
        inner = points[:, region.intervals]
        steps = np.where(inner + sizes > high, -sizes, sizes)
        second = np.where((inner - sizes < low) | (inner + sizes > high), 2.0, -1.0)
        n, m = steps.shape
        i, j = np.triu_indices(m, 1)
        along = np.eye(m)[:, None] * steps
        shifts = np.concatenate([np.zeros((1, n, m)), along, along * second, along[i] + along[j]])
        found = heights(moved(region, points, shifts)).reshape(-1, n)
        near, far, corner = np.split((found[1:] - found[0]).T, [m, 2 * m], axis=1)
        bend = np.zeros((n, m, m))
        bend[:, i, j] = bend[:, j, i] = corner - near[:, i] - near[:, j]
        bend[:, range(m), range(m)] = 2 * (far - second * near) / (second * (second - 1))
        slope = near - bend.diagonal(axis1=1, axis2=2) / 2
        return cls(region, points, steps, second, found[0], slope, bend)

    @property
    def next_steps(self) -> Floats:
        span = np.diff(self.region.bounds, axis=0)
        bend = np.abs(self.bend.diagonal(axis1=1, axis2=2)) / np.maximum(self.height, 1)[:, None]
        change = np.sqrt(BEND / np.maximum(bend, BEND / 100))
        return (np.abs(self.steps) * np.maximum(change, 0.01)).clip(1e-11 * span, 3e-4 * span)

    @property
    def free(self) -> Bools:
        """Coordinates that neither press against an end nor leave the sensitivity unchanged."""
        (low, high) = self.region.bounds
        inner = self.points[:, self.region.intervals]
        rising = self.slope * np.sign(self.steps)
        idle = np.abs(self.slope) + np.abs(self.bend).sum(axis=2) < 1e-14
        return ~(((inner <= low) & (rising <= 0)) | ((inner >= high) & (rising >= 0)) | idle)


def moved(region: Region, points: Floats, shifts: Floats) -> Floats:
    """Copies of the points, one for each of `shifts` (..., points, intervals), kept in bounds."""
    copies = np.array(np.broadcast_to(points, (*shifts.shape[:-1], points.shape[1])))
    copies[..., region.intervals] = (copies[..., region.intervals] + shifts).clip(*region.bounds)
    return copies.reshape(-1, points.shape[1])


def ascent(force: Floats, curvature: Floats, min_curvature: float) -> Floats:
    """Newton's step, which a small curvature, or one of the wrong sign, cannot turn downhill."""
    sizes, axes = np.linalg.eigh(curvature)
    along = (force[..., None, :] @ axes)[..., 0, :] / np.maximum(np.abs(sizes), min_curvature)
    return (axes @ along[..., None])[..., 0]


def climb(region: Region, heights: Heights, starts: Floats) -> tuple[Floats, Floats]:
    """The local maxima above `starts`, and their heights."""
    points = starts.copy()
    found = np.zeros(len(starts))
    active = np.arange(len(starts))
    steps = None
    lengths = 4.0 ** -np.arange(5)[:, None, None]
    for _ in range(40):
        stencil = Stencil.fit(region, heights, points[active], steps)
        free, found[active] = stencil.free, stencil.height
        move = ascent(stencil.slope * free, -stencil.bend * free[:, None] * free[..., None], 1e-13)
        move *= free / np.maximum(np.abs(move).max(axis=1, keepdims=True) / LONGEST_MOVE, 1)
        if not (hopeful := (move * stencil.slope).sum(axis=1) > 1e-11).any():
            break
        active = active[hopeful]
        shifts = (move * stencil.steps)[hopeful]
        trials = moved(region, points[active], lengths * shifts)
        tried = heights(trials).reshape(len(lengths), -1)
        better = tried.max(axis=0) > found[active] + 1e-13
        best = (tried.argmax(axis=0) * len(active) + np.arange(len(active)))[better]
        active = active[better]
        steps = stencil.next_steps[hopeful][better]
        points[active] = trials[best]
        found[active] = tried.ravel()[best]
        if not len(active):
            break
    return points, found

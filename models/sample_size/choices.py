"""Sizes chosen on a curve. Those from a simulation are valued on trials that had no say."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import InputError
from mocu.models.sample_size.answer import Choice
from mocu.models.sample_size.curves import SizeCurve
from mocu.models.sample_size.goals import Goals
from mocu.models.sample_size.simulation import Simulated
from mocu.models.sample_size.smoothing import evenly_chosen
from mocu.reports.document import with_error

MARGIN = 2.0
"""Standard errors by which a size on a jagged curve must clear the target."""
TEETH = 2.0
"""The teeth of a jagged curve move its crossing of a target by up to so many √size."""
MANY = 64
FEW = 3
"""Sizes that are tried in one round, where trials are cheap and where they are dear."""


class Fresh(NamedTuple):
    simulate: Callable[[Ints], Simulated]
    """New trials at ascending sizes, on every call."""
    cheap: bool


class Chooser:
    def __init__(self, goals: Goals, curve: SizeCurve, jagged: bool, fresh: Fresh | None) -> None:
        self._goals = goals
        self._curve = curve
        self._jagged = jagged
        self._fresh = fresh
        self._short = [-1, *curve.offered[~goals.reached(curve.fitted)][-1:].tolist()]
        """Sizes that fell short of the target."""
        self.confirmed = jagged and fresh is not None and goals.target is not None
        self._picked = {} if goals.target is None else {"least": self._least()}
        if goals.wants_best:
            self._picked["best"] = self._pick(goals.best)
        self.size = self._size()

    def _pick(self, pick: Callable[[Ints, Floats], Ints]) -> tuple[int, int, int]:
        """A size, and the ends of a 95% interval for it."""
        curve = self._curve
        size = int(curve.offered[pick(curve.offered, curve.fitted)])
        if curve.replicas is None:
            return size, size, size
        sizes, replicas = curve.replicas
        low, high = np.quantile(sizes[pick(sizes, replicas)], [0.025, 0.975], method="nearest")
        return size, int(min(low, size)), int(max(high, size))

    def _least(self) -> tuple[int, int, int]:
        size, low, high = self._pick(self._goals.least)
        if not (self.confirmed and size and self._fresh):
            return size, low, high
        offered = self._curve.offered
        teeth = int(TEETH * np.sqrt(size)) if self._curve.smoothed else 0
        low = int(offered[offered.searchsorted(max(1, low - teeth))])
        size, possible = self._confirm(low if self._fresh.cheap else size, high + teeth)
        return size, possible if self._fresh.cheap else low, size

    def _confirm(self, low: int, high: int) -> tuple[int, int]:
        """The first size from `low` on that surely reaches the target in trials of its own, and
        the first that may. No spline can tell, for it averages over the teeth."""
        assert self._fresh
        goals = self._goals
        left = self._curve.offered[self._curve.offered >= low]
        possible = None
        while len(left):
            window = left[: max(1, left.searchsorted(high, "right"))]
            sizes = evenly_chosen(window, MANY if self._fresh.cheap else FEW)
            found = self._fresh.simulate(sizes)
            values, margins = found.values[:-1], MARGIN * goals.sign * found.errors[:-1]
            self._short += sizes[~goals.reached(values)].tolist()
            hopeful = goals.reached(values + margins)
            if possible is None and len(sizes) < len(window):
                possible = int(window[0])
            elif possible is None and hopeful.any():
                possible = int(sizes[hopeful.argmax()])
            if (sure := goals.reached(values - margins)).any():
                return int(sizes[sure.argmax()]), possible or low
            left = left[len(window) :]
            high = max(high, int(window[-1])) * 2 - low + 1
        raise InputError(
            f"no size on offer is sure to reach the target of {goals.target:g}: at {sizes[-1]:,} "
            f"the value is {with_error(*found.at(sizes[-1]))}. Allow larger sizes, or raise "
            "`simulations`."
        )

    def _size(self) -> int | None:
        sizes = {key: picked[0] for key, picked in self._picked.items()}
        if len(sizes) < 2:
            return next(iter(sizes.values()), None)
        curve = self._curve
        size = int(curve.offered[self._goals.best_on_target(curve.offered, curve.fitted)])
        if not self.confirmed or not size:
            return size
        if min(size, sizes["best"]) <= sizes["least"]:
            return sizes["least"]
        return self._confirm(size, size + int(TEETH * np.sqrt(size)))[0]

    @property
    def holds_from(self) -> int | None:
        if "least" not in self._picked:
            return None
        offered = self._curve.offered
        later = offered[(offered > max(self._short)) & (offered >= self._picked["least"][0])]
        return int(later[0]) if len(later) else None

    def choices(self) -> dict[str, Choice]:
        """`least` and `best`, as far as they are wanted."""
        scored = None
        if self._fresh and self._picked:
            nothing = [0] if self._curve.sizes[0] == 0 else []
            scored = self._fresh.simulate(
                np.unique(nothing + [x[0] for x in self._picked.values()])
            )
        return {key: self._choice(*picked, scored) for key, picked in self._picked.items()}

    def _choice(self, size: int, low: int, high: int, scored: Simulated | None) -> Choice:
        goals, curve = self._goals, self._curve
        k = int(curve.offered.searchsorted(size))
        value, error = scored.at(size) if scored else (float(curve.fitted[k]), None)
        rise, rise_error = scored.rise(size) if scored else (value - float(curve.values[0]), None)
        has_gain = curve.sizes[0] == 0
        slope = slope_error = None
        around = np.clip([k - 1, k + 1], 0, len(curve.offered) - 1)
        if size and len(curve.offered) > 1 and (curve.smoothed or not self._jagged):
            slope = _slope(curve.offered[around], curve.fitted[around]).item()
            if curve.replicas:
                sizes, replicas = curve.replicas
                around = np.clip(sizes.searchsorted(size) + np.array([-1, 1]), 0, len(sizes) - 1)
                misses = _slope(sizes[around], replicas[:, around]) - slope
                slope_error = float(np.sqrt(np.mean(misses**2)))
        return Choice(
            size=size,
            value=value,
            standard_error=error,
            size_interval=(low, high) if scored else None,
            price=float(goals.prices(np.array(size))),
            net=float(goals.net(np.array(size), np.array(value))),
            net_gain=goals.sign * float(goals.net(np.array(size), np.array(rise)))
            if has_gain
            else None,
            net_gain_error=rise_error if has_gain else None,
            slope=slope,
            slope_error=slope_error,
        )


def _slope(sizes: Ints, values: Floats) -> Floats:
    return np.diff(values) / np.diff(sizes)

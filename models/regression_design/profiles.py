"""The sensitivity plot: along each factor, the greatest sensitivity over the other factors."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mocu.arrays import Floats
from mocu.models.regression_design.continuous import Optimum
from mocu.models.regression_design.region import Region
from mocu.reports.colours import PLAIN
from mocu.reports.document import Figure

MAX_FIGURES = 8


@dataclass(frozen=True)
class Profiles:
    region: Region
    optimum: Optimum
    unit: float
    """From the gradient of the score to the customary sensitivity."""

    def along(self, factor: int) -> tuple[Floats, Floats]:
        witness = self.optimum.witness
        points = self.region.points, witness.peaks, witness.design.points
        heights = np.concatenate([witness.on_candidates, witness.heights, witness.state.gradient])
        levels, place = np.unique(
            np.concatenate([p[:, factor] for p in points]), return_inverse=True
        )
        greatest = np.zeros(len(levels))
        np.maximum.at(greatest, place, heights * self.unit)
        if len(self.region.axes) > 1 and self.region.axes[factor].continuous:
            # Off the grid, the other factors were tried at a few places only.
            kept = np.isin(levels, self.region.axes[factor].values)
            kept |= greatest >= np.interp(levels, levels[kept], greatest[kept])
            return levels[kept], greatest[kept]
        return levels, greatest

    def figures(self) -> tuple[Figure, ...]:
        return tuple(
            Figure(f"Sensitivity along {name}", partial(self._draw, k))
            for k, name in enumerate(self.region.names[:MAX_FIGURES])
        )

    def _draw(self, factor: int, axes: Any) -> None:
        axis = self.region.axes[factor]
        levels, heights = self.along(factor)
        mean = self.optimum.witness.state.level * self.unit
        support = np.unique(self.optimum.design.points[:, factor])
        label = "greatest sensitivity" if len(self.region.axes) > 1 else "sensitivity"
        style = "s" if axis.labels else "-" if len(levels) > 12 else ".-"
        axes.plot(levels, heights, style, label=label)
        axes.axhline(mean, color=PLAIN, linestyle="--", label="mean over the design")
        axes.plot(
            support,
            np.full(len(support), mean),
            "o",
            fillstyle="none",
            markersize=9,
            label="support",
        )
        if axis.labels:
            axes.set_xticks(axis.values, axis.labels)
        elif (
            levels[0] >= 0
            and 0 < (first := support[support > 0].min(initial=np.inf)) < levels[-1] / 50
        ):
            axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(first)))
            axes.set_xlim(levels[0], levels[-1] * 1.1)
        axes.set(xlabel=axis.name, ylabel="d(x)", ylim=(0, 1.1 * max(mean, heights.max())))
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=3, frameon=False)

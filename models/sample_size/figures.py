"""The curve of utility against size, and the same net of the price."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.models.sample_size.answer import Choice, SizeAdvice
from mocu.models.sample_size.curves import Curve
from mocu.models.sample_size.goals import Goals
from mocu.reports.document import Figure

MAX_EXPERTS = 8
CHOSEN, QUIET = "#d98200", "#777777"


@dataclass(frozen=True)
class Drawing:
    grid: list[int]
    """Sizes that are spread over the whole range."""
    sizes: Ints
    values: Floats
    errors: Floats
    net: Floats | None

    @classmethod
    def of(cls, curve: Curve, goals: Goals, grid: Ints) -> "Drawing":
        sizes, errors = curve.offered, np.zeros(len(curve.offered))
        if curve.replicas:
            sizes, errors = curve.replicas[0], curve.replicas[1].std(axis=0)
        values = curve.fitted[curve.offered.searchsorted(sizes)]
        net = goals.net(sizes, values) if goals.price_weight else None
        return cls(grid.tolist(), sizes, values, errors, net)

    def figures(self, advice: SizeAdvice) -> list[Figure]:
        figures = [Figure(f"{advice.measure.capitalize()} by size", partial(self._curve, advice))]
        if self.net is not None:
            figures.append(Figure("Net of the price", partial(self._net, advice, self.net)))
        return figures

    def _line(self, values: Floats, label: str, axes: Any) -> None:
        axes.plot(self.sizes, values, color="C0", label=label, marker="." * (len(values) < 10))
        if self.errors.any():
            band = values - 2 * self.errors, values + 2 * self.errors
            axes.fill_between(self.sizes, *band, color="C0", alpha=0.2, linewidth=0)

    def _curve(self, advice: SizeAdvice, axes: Any) -> None:
        points = [point for point in advice.curve if point.size >= self.sizes[0]]
        sizes, smoothed = [point.size for point in points], points[0].smoothed is not None
        self._line(self.values, "smoothed" if smoothed else advice.method, axes)
        if smoothed:
            values, bars = zip(
                *((p.value, 2 * (p.standard_error or 0)) for p in points), strict=True
            )
            label = "simulated, ± 2 standard errors"
            axes.errorbar(sizes, values, bars, fmt=".", color="black", linewidth=0.8, label=label)
        for k, name in enumerate(list(points[0].experts)[:MAX_EXPERTS]):
            own = [point.experts[name] for point in points]
            axes.plot(sizes, own, "--", linewidth=1, color=f"C{k + 2}", label=f"for {name:.30}")
        if advice.target is not None:
            axes.axhline(advice.target, color=CHOSEN, linewidth=0.8, label="target")
        if advice.ceiling is not None and advice.utility == "assurance":
            axes.axhline(advice.ceiling, color=QUIET, linestyle=":", label="parameters known")
        if advice.lower_is_better and 0 < 20 * self.values.min() < self.values.max():
            axes.set_yscale("log")
        _finish(advice.least or advice.best, "value", advice.measure, axes)

    def _net(self, advice: SizeAdvice, net: Floats, axes: Any) -> None:
        self._line(net, "net of the price", axes)
        if advice.without_data is not None and not advice.lower_is_better:
            axes.axhline(advice.without_data, color=QUIET, linestyle=":", label="without data")
        if advice.lower_is_better and 0 < 20 * net.min() < net.max():
            axes.set_yscale("log")
        _finish(
            advice.best,
            "net",
            "loss plus price" if advice.lower_is_better else "utility less price",
            axes,
        )


def _finish(choice: Choice | None, key: str, label: str, axes: Any) -> None:
    if choice:
        name = f"size {choice.size:,}"
        axes.plot(
            choice.size, getattr(choice, key), "^", color=CHOSEN, markersize=8, label=name, zorder=5
        )
    axes.set(xlabel="size", ylabel=label.replace(" of the hypothesis", ""))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)

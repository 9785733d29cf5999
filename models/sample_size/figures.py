"""The curve of utility against size, and the same net of the price."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from mocu.arrays import Floats
from mocu.models.sample_size.answer import Choice, SizeAdvice
from mocu.models.sample_size.curves import SizeCurve
from mocu.models.sample_size.goals import Goals
from mocu.reports.colours import CHOSEN, PLAIN
from mocu.reports.document import Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_EXPERTS = 8


def figures(advice: SizeAdvice, curve: SizeCurve, goals: Goals) -> tuple[Figure, ...]:
    drawing = _Drawing(curve)
    plain = Figure(f"{advice.measure.capitalize()} by size", partial(drawing.curve, advice))
    if not goals.price_weight:
        return (plain,)
    net = goals.net(drawing.sizes, drawing.values)
    return plain, Figure("Net of the price", partial(drawing.net, advice, net))


class _Drawing:
    def __init__(self, curve: SizeCurve) -> None:
        self.sizes = curve.offered
        self.errors = np.zeros(len(curve.offered))
        if curve.replicas:
            self.sizes = curve.replicas[0]
            self.errors = curve.replicas[1].std(axis=0)
        self.values = curve.fitted[curve.offered.searchsorted(self.sizes)]

    def _line(self, values: Floats, label: str, axes: "Axes") -> None:
        axes.plot(
            self.sizes, values, color="C0", label=label, marker="." if len(values) < 10 else ""
        )
        if self.errors.any():
            band = values - 2 * self.errors, values + 2 * self.errors
            axes.fill_between(self.sizes, *band, color="C0", alpha=0.2, linewidth=0)

    def curve(self, advice: SizeAdvice, axes: "Axes") -> None:
        points = [point for point in advice.curve if point.size >= self.sizes[0]]
        sizes = [point.size for point in points]
        smoothed = points[0].smoothed is not None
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
            axes.axhline(advice.ceiling, color=PLAIN, linestyle=":", label="parameters known")
        if advice.lower_is_better and 0 < 20 * self.values.min() < self.values.max():
            axes.set_yscale("log")
        _finish(advice.least or advice.best, "value", advice.measure, axes)

    def net(self, advice: SizeAdvice, net: Floats, axes: "Axes") -> None:
        self._line(net, "net of the price", axes)
        if advice.without_data is not None and not advice.lower_is_better:
            axes.axhline(advice.without_data, color=PLAIN, linestyle=":", label="without data")
        if advice.lower_is_better and 0 < 20 * net.min() < net.max():
            axes.set_yscale("log")
        _finish(
            advice.best,
            "net",
            "loss plus price" if advice.lower_is_better else "utility less price",
            axes,
        )


def _finish(choice: Choice | None, key: str, label: str, axes: "Axes") -> None:
    if choice:
        name = f"size {choice.size:,}"
        axes.plot(
            choice.size, getattr(choice, key), "^", color=CHOSEN, markersize=8, label=name, zorder=5
        )
    axes.set(xlabel="size", ylabel=label.replace(" of the hypothesis", ""))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)

"""The figure of a Gaussian classifier's boundary, beside that of the plug-in classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mocu.arrays import Floats
from mocu.models.classifier.data.samples import Samples
from mocu.models.classifier.families.distributions import Mixture
from mocu.models.classifier.families.gaussian import GaussianClasses
from mocu.models.classifier.training import Trained
from mocu.reports.colours import CHOSEN, PLAIN
from mocu.reports.document import Figure, Section

GRID = 241
RIVAL = "#222222"


def boundary_figure(
    trained: Trained,
    rival: Trained | None,
    training: Samples,
    pool: Floats,
    chosen: Sequence[int],
    errors: Mapping[str, float],
) -> list[Section]:
    """Of many features, the two that part the classes most; the others are integrated out."""
    distributions = trained.distributions
    if isinstance(distributions, Mixture):
        distributions = distributions.parts[0]
    if not isinstance(distributions, GaussianClasses):
        return []
    means = np.array([of.mean for of in distributions.classes])
    widths = np.sqrt([of.scale * of.scatter.variances() for of in distributions.classes])
    shown = np.sort(np.argsort(-means.std(axis=0) / widths.mean(axis=0))[:2])
    names = [trained.features[trained.used[k]] for k in shown]
    samples = trained.points(training.values)[:, shown]
    pool = pool[:, shown]
    reach = np.vstack(
        [(means - 4.5 * widths)[:, shown], (means + 4.5 * widths)[:, shown], samples, pool]
    )
    ticks = np.linspace(np.nanmin(reach, axis=0), np.nanmax(reach, axis=0), GRID).T
    grid = np.stack(np.meshgrid(*ticks), axis=-1).reshape(-1, len(shown))
    compared = [distributions]
    if rival and isinstance(rival.distributions, GaussianClasses):
        compared.append(rival.distributions)
    slopes = np.ones_like(ticks)
    if skew := trained.skew and trained.skew.subset(shown):  # draw the values as measured
        ticks, samples, pool = skew.restored(ticks.T).T, skew.restored(samples), skew.restored(pool)
        slopes = np.exp(skew.log_slopes(ticks.T)).T
    legends = [
        f"{name}, error {error:.5f}" if distributions.size <= 2 else name
        for name, error in errors.items()
    ]

    def draw(axes: Any) -> None:
        densities = [one.marginal(shown).log_density(grid) for one in compared]
        joints = [each + np.log(trained.shares)[:, None] for each in densities]
        odds = joints.copy()
        if trained.validation:
            tempered = trained.validation.tempering.apply(densities[0])
            odds[0] = tempered + np.log(trained.shares)[:, None]
        for joint, legend, colour, style in zip(
            odds, legends, (CHOSEN, RIVAL), ("-", "--"), strict=False
        ):
            _boundary(axes, ticks, joint, colour, style)
            axes.plot([], [], color=colour, linestyle=style, label=legend)
        for y, (name, joint) in enumerate(zip(trained.classes, joints[-1], strict=True)):
            if len(shown) == 2:
                levels = joint.max() - np.array([2.0, 0.5])
                heights = joint.reshape(GRID, GRID)
                axes.contour(
                    *ticks, heights, levels, colors=f"C{y}", linewidths=0.8, linestyles=":"
                )
            else:
                axes.plot(*ticks, np.exp(joints[0][y]) * slopes[0], color=f"C{y}", linewidth=0.8)
            _dots(axes, samples[training.labels == y], color=f"C{y}", label=f"class {name}")
        if len(pool):
            _dots(
                axes, pool, facecolors="none", edgecolors=PLAIN, linewidths=0.6, label="unlabelled"
            )
        if chosen:
            _dots(axes, pool[chosen], s=160, marker="*", color=CHOSEN, label="label next")
        axes.set(
            xlabel=names[0], ylabel=names[1] if len(names) == 2 else "share × effective density"
        )
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=2, frameon=False)

    title = "The decision boundary" + (" on two of the features" if distributions.size > 2 else "")
    return [Figure(title, draw, (6.4, 6.2))]


def _dots(axes: Any, points: Floats, **style: Any) -> None:
    heights = points[:, 1] if points.shape[1] == 2 else np.zeros(len(points))
    axes.scatter(points[:, 0], heights, **{"s": 18, "zorder": 3} | style)


def _boundary(axes: Any, ticks: Floats, joint: Floats, colour: str, style: str) -> None:
    if len(ticks) == 1:
        for k in np.flatnonzero(np.diff(joint.argmax(axis=0))):
            axes.axvline(ticks[0, k : k + 2].mean(), color=colour, linestyle=style)
        return
    for y in range(len(joint) - 1):
        lead = (joint[y] - np.delete(joint, y, axis=0).max(axis=0)).reshape(GRID, GRID)
        if lead.min() < 0 < lead.max():
            axes.contour(*ticks, lead, [0], colors=colour, linestyles=style, linewidths=1.6)

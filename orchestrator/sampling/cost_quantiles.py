"""How much the best operators' costs vary over the class."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from mocu.arrays import Floats
from mocu.engine.posterior import Posterior
from mocu.engine.shard import WeightedBlock
from mocu.reports.colours import UNCERTAIN
from mocu.reports.document import Cell, Figure, Section, Table
from mocu.sampling.estimates import quantiles

MAX_OPERATORS = 20
LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


def _costs(slopes: Floats, offset: float, held: WeightedBlock) -> tuple[Floats, Floats]:
    return slopes @ held.block.rows.T + offset, held.weights


def cost_quantiles(posterior: Posterior) -> list[Section]:
    problem, operators = posterior.problem, posterior.operators
    decision, sign = problem.decision, -1 if problem.utilities else 1
    names = sorted(operators, key=operators.__getitem__)[:MAX_OPERATORS]
    if decision.names:
        slopes, offset = np.zeros((len(names), decision.width)), 0.0
        slopes[range(len(names)), [decision.names.index(name) for name in names]] = 1
    else:
        slope, offset = decision.linear(posterior.means)
        slopes = slope[None]
    costs = partial(_costs, sign * slopes, sign * (offset + posterior.cost_offset))
    at = quantiles(posterior, costs, np.tile(LEVELS, (len(names), 1)))
    means = [sign * operators[name] for name in names]
    rows: list[list[Cell]] = [[n, m, *q] for n, m, q in zip(names, means, at.tolist(), strict=True)]
    measure, title = "utility" if problem.utilities else problem.cost_name, "Spread over the class"
    return [
        Figure(title, partial(_draw, names, means, at.T, measure), (7.0, 1.3 + 0.25 * len(names))),
        Table(title, ["Operator", "Mean", *(f"{level:.0%}" for level in LEVELS)], rows),
    ]


def _draw(names: Sequence[str], means: list[float], at: Floats, measure: str, axes: Any) -> None:
    places = range(len(names))
    axes.hlines(places, at[0], at[4], linewidth=1, label="5% to 95% of models")
    axes.hlines(places, at[1], at[3], linewidth=5, label="25% to 75%")
    axes.plot(means, places, "o", color=UNCERTAIN, label="mean")
    axes.set_yticks(places, [f"{name:.60}" for name in names])
    axes.set(xlabel=measure, ylim=(len(names) - 0.4, -0.6))
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)

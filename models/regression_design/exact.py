"""An exact design, of whole runs, from the continuous optimum."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import InputError
from mocu.models.regression_design.averages import scattered
from mocu.models.regression_design.continuous import Optimum
from mocu.models.regression_design.exchange import SPARE, Exchange
from mocu.models.regression_design.objective import ContinuousDesign, Objective
from mocu.models.regression_design.rounding import efficient_rounding, rounding_within_budget
from mocu.models.regression_design.schema import MAX_RUNS
from mocu.models.regression_design.sliding import slide, snapped
from mocu.reports.document import counted, number

POOL_WORK = (1e6, 2e7)
"""Swaps in one step, over all draws: of the search, and of the last descent."""
POOL_POINTS = (50, 1500)


class WholeRuns(NamedTuple):
    points: Floats
    counts: Ints
    method: str

    def measure(self, objective: Objective) -> ContinuousDesign:
        """Its weights sum to less than 1 where part of the budget is left."""
        return ContinuousDesign(self.points, self.counts * objective.spec.shares(self.points))


def exact_design(objective: Objective, optimum: Optimum) -> WholeRuns:
    spec, (points, weights) = objective.spec, optimum.design
    shares = spec.shares(points)
    method = spec.model.exact
    if (weights / shares).sum() > MAX_RUNS * (1 + 1e-9):
        raise InputError(f'the budget buys over {MAX_RUNS:,} runs. Set `exact = "none"`.')
    if shares.sum() > SPARE:
        return _below_the_support(objective, optimum)
    counts = (
        rounding_within_budget(weights, shares)
        if spec.budget
        else efficient_rounding(weights, int(spec.size))
    )
    rounded = WholeRuns(points, counts, "efficient rounding")
    if method == "rounding":
        return rounded
    return _exchanged(objective, optimum, rounded._replace(method="rounding and exchange"))


def _below_the_support(objective: Objective, optimum: Optimum) -> WholeRuns:
    """By exchange alone: on request, or if it shows that another optimum has fewer points."""
    spec, (points, weights) = objective.spec, optimum.design
    shares = spec.shares(points)
    method = spec.model.exact
    short = (
        f"{spec.size_text} is below the support size of the optimal design, which has "
        f"{counted(len(weights), 'point')}"
    )
    if spec.budget:
        short += f" that cost {number(shares.sum() * spec.size)} together"
    advice = 'Allow more runs, or set `exact = "exchange"` for the best design of this size'
    if method == "rounding":
        raise InputError(f"{short}. {advice}.")
    start = WholeRuns(points, np.floor(weights / shares).astype(int), "exchange")
    found = _exchanged(objective, optimum, start)
    if not found.counts.any() or not np.isfinite(merit := _merit(objective, found)):
        raise InputError(
            f"{short}, and every design of this size that was found is singular. The model has "
            f"{counted(objective.width, 'coefficient')}. Allow more runs."
        )
    efficiency = np.exp(merit - objective.aim.merit(optimum.scores))
    if method == "both" and efficiency < spec.model.efficiency:
        worth = "" if len(objective.aim.floors) else f", with an efficiency of {efficiency:.1%}"
        raise InputError(f"{short}. {advice}{worth}.")
    return found


def _exchanged(objective: Objective, optimum: Optimum, start: WholeRuns) -> WholeRuns:
    region = objective.region
    heights = optimum.witness.on_candidates
    swaps = objective.workload.models * min(len(start.counts) + 1, 2 * objective.width + 20)
    method = start.method
    enough = float(objective.aim.merit(optimum.scores)) - 1e-8
    exchange, pool, counts = _on_pool(objective, start, _pool(heights, POOL_WORK[0] / swaps))
    counts = exchange.search(counts, enough, objective.spec.seed)
    best = WholeRuns(pool[counts > 0], counts[counts > 0], method)
    merit = exchange.merit(counts)
    if not np.isfinite(merit) or merit >= enough:
        return best
    if len(region.intervals):
        return _off_the_grid(objective, best)
    wider = np.argsort(-heights, kind="stable")[: int(POOL_WORK[1] / swaps)]
    exchange, pool, counts = _on_pool(objective, best, wider)
    counts = exchange.descend(counts)
    better = exchange.merit(counts) > merit + 1e-10
    return WholeRuns(pool[counts > 0], counts[counts > 0], method) if better else best


def _off_the_grid(objective: Objective, design: WholeRuns) -> WholeRuns:
    """Slide the points along the intervals, and join those that belong together."""
    aim = replace(objective.aim, floors=objective.aim.floors + 1e-7, stiffness=300.0)
    slid = design
    # Where a run's cost changes as it slides, so would the number of runs that can be paid for.
    for _ in range(0 if objective.spec.cost_slides else 8 if len(aim.floors) else 1):
        sliding = objective.aimed(aim).ridged(0.0 if objective.regular else 1e-4)
        apart = slide(sliding, slid.measure(objective), reweigh=False)
        slid = design._replace(points=snapped(objective, apart).points)
        aim = replace(aim, multipliers=aim.pressures(objective.scores(*slid.measure(objective))))
    if _merit(objective, slid) > _merit(objective, design) + 1e-10:
        design = slid
    while len(design.counts) > 1:
        joined = _nearest_joined(objective, design)
        if not _merit(objective, joined) >= _merit(objective, design) - 1e-10:
            break
        design = joined
    return design


def _merit(objective: Objective, design: WholeRuns) -> float:
    points, weights = design.measure(objective)
    return (
        float(objective.aim.merit(objective.scores(points, weights)))
        if weights.sum() <= SPARE
        else -np.inf
    )


def _nearest_joined(objective: Objective, design: WholeRuns) -> WholeRuns:
    region = objective.region
    counts = design.counts.copy()
    cells = region.in_cells(design.points)
    apart = np.abs(cells[:, None] - cells).max(axis=2) + np.diag(np.full(len(cells), np.inf))
    kept, gone = np.unravel_index(apart.argmin(), apart.shape)
    counts[kept] += counts[gone]
    points = design.points.copy()
    towards = design.points[gone] - design.points[kept]
    points[kept, region.intervals] += towards[region.intervals] * counts[gone] / counts[kept]
    return design._replace(points=np.delete(points, gone, 0), counts=np.delete(counts, gone))


def _pool(heights: Floats, affordable: float) -> Ints:
    """Candidates of high sensitivity, as a run elsewhere costs efficiency; and a few others."""
    count = int(np.clip(affordable, *POOL_POINTS))
    return np.union1d(
        np.argsort(-heights, kind="stable")[:count], scattered(len(heights), count // 4)
    )


def _on_pool(
    objective: Objective, design: WholeRuns, chosen: Ints
) -> tuple[Exchange, Floats, Ints]:
    both = np.vstack([design.points, objective.region.points[chosen]])
    pool, place = np.unique(both, axis=0, return_inverse=True)
    counts = np.bincount(place[: len(design.counts)], design.counts, len(pool)).astype(int)
    return Exchange(objective, pool), pool, counts

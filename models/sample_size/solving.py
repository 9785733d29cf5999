"""From a sample-size study to its answer."""

from collections.abc import Callable
from dataclasses import replace
from typing import Unpack

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.engine.backend import Options
from mocu.errors import InputError
from mocu.experiments.schema import SizeRange
from mocu.models.sample_size.answer import Choice, Point, SizeAdvice
from mocu.models.sample_size.curves import SizeCurve, counting, simulated_curve, summed_curve
from mocu.models.sample_size.figures import figures
from mocu.models.sample_size.goals import Goals
from mocu.models.sample_size.scenario import Scenario
from mocu.models.sample_size.schema import SampleSize
from mocu.models.sample_size.smoothing import evenly_chosen
from mocu.models.sample_size.sums import Intractable, sums_for
from mocu.models.sample_size.trials import Trials
from mocu.planning.design import Design
from mocu.reports.document import number


def solve(spec: SampleSize, title: str, design: Design, **options: Unpack[Options]) -> SizeAdvice:
    scenario = Scenario(spec, design.seed if spec.seed is None else spec.seed)
    utility = scenario.utility
    goals = Goals.of(spec, design, utility)
    candidates = goals.affordable(_offered(spec))
    grid = evenly_chosen(candidates[candidates > 0], spec.points)
    # A user's function may divide by the size.
    if candidates[0] == 0 or (spec.built_in and not scenario.by_function):
        grid = np.append(0, grid)
    curve = None
    effective = []
    if spec.method != "simulation":
        try:
            curve = summed_curve(
                title, sums_for(scenario, grid), grid, candidates, goals, **options
            )
        except Intractable as why:
            if spec.method == "exact":
                raise InputError(f"method: there is no exact sum here, because {why}.") from None
    if curve is None:
        trials = Trials(title, spec, scenario, grid)
        curve = simulated_curve(trials, candidates, **options)
        effective = [each.effective for each in trials.draws if each.effective is not None]
    ceiling = _ceiling(scenario, curve)
    _require_reached(goals, curve, utility.measure, ceiling)
    jagged = utility.jumps and scenario.groups.counts and not curve.smoothed
    least = None if goals.target is None else _choice(goals, curve, goals.least, jagged)
    best = _choice(goals, curve, goals.best, jagged) if goals.wants_best else None
    chosen = goals.best_on_target(curve.offered, curve.fitted)
    size = int(curve.offered[chosen]) if best else least.size if least else None
    short = np.flatnonzero(~goals.reached(curve.fitted))
    holds = curve.offered[short[-1] + 1 :] if len(short) else curve.offered
    advice = SizeAdvice(
        title=title,
        utility=spec.utility if isinstance(spec.utility, str) else _name(spec.utility),
        measure=utility.measure,
        lower_is_better=utility.sign < 0,
        size=size,
        target=goals.target,
        least=least,
        holds_from=int(holds[0]) if least and len(holds) else None,
        best=best,
        largest=int(candidates[-1]),
        without_data=float(curve.values[0]) if curve.sizes[0] == 0 else None,
        ceiling=ceiling,
        curve=_points(scenario, goals, curve),
        method="exact" if curve.errors is None else "simulation",
        simulations=None if curve.errors is None else spec.simulations,
        effective_draws=min(effective, default=None),
        ran=curve.ran,
        _grid=tuple(grid.tolist()),
    )
    return replace(advice, _figures=figures(advice, curve, goals))


def _offered(spec: SampleSize) -> Ints:
    if not isinstance(spec.sizes, SizeRange):
        return np.unique(spec.sizes)
    sizes = spec.sizes.sizes
    from_zero = spec.sizes.low is None and spec.built_in
    return np.arange(0 if from_zero else sizes.start, sizes.stop, sizes.step)


def _name(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _ceiling(scenario: Scenario, curve: SizeCurve) -> float | None:
    """None where it is no bound, as for the chance of a false success."""
    if curve.limit is None:
        return None
    limit = float(curve.limit[counting(scenario.utility, curve.limit)])
    slack = 1e-9 * abs(limit) + (0 if curve.errors is None else 4 * curve.errors)
    return limit if (curve.values <= limit + slack).all() else None


def _require_reached(goals: Goals, curve: SizeCurve, measure: str, ceiling: float | None) -> None:
    if goals.reached(curve.fitted).any():
        return
    k = (goals.sign * curve.fitted).argmax()
    remedy = (
        "Allow larger sizes" if goals.budget is None else "Allow larger sizes or a larger budget"
    )
    if ceiling is not None and not goals.reached(np.array(ceiling)):
        remedy = f"Even with the parameters known it is {number(ceiling)}, so lower the target"
    raise InputError(
        f"the target of {goals.target:g} cannot be met by any size up to {curve.offered[-1]:,}: "
        f"the {measure} is at best {number(float(curve.fitted[k]))}, at {curve.offered[k]:,}. "
        f"{remedy}, or leave out `target` to see the curve."
    )


def _choice(
    goals: Goals, curve: SizeCurve, pick: Callable[[Ints, Floats], Ints], jagged: bool
) -> Choice:
    k = int(pick(curve.offered, curve.fitted))
    size, value = curve.offered[k], curve.fitted[k]
    error = interval = None
    if curve.replicas:
        sizes, replicas = curve.replicas
        error = float(np.interp(size, sizes, replicas.std(axis=0, ddof=1)))
        low, high = np.quantile(sizes[pick(sizes, replicas)], [0.025, 0.975], method="nearest")
        interval = int(min(low, size)), int(max(high, size))
    net = float(goals.net(size, value))
    before, after = max(k - 1, 0), min(k + 1, len(curve.offered) - 1)
    rise, run = (x[after] - x[before] for x in (curve.fitted, curve.offered))
    return Choice(
        size=int(size),
        value=float(value),
        standard_error=error,
        size_interval=interval,
        price=float(goals.prices(size)),
        net=net,
        net_gain=goals.sign * (net - float(curve.values[0])) if curve.sizes[0] == 0 else None,
        slope=float(rise / run) if run and size and not jagged else None,
    )


def _points(scenario: Scenario, goals: Goals, curve: SizeCurve) -> tuple[Point, ...]:
    fitted = curve.fitted[curve.offered.searchsorted(curve.sizes)]
    fitted = np.where(np.isin(curve.sizes, curve.offered), fitted, curve.values)
    names = scenario.experts if 1 < len(scenario.experts) <= curve.curves.shape[1] else []
    return tuple(
        Point(
            size=int(size),
            value=float(curve.values[k]),
            standard_error=None if curve.errors is None else float(curve.errors[k]),
            smoothed=float(fitted[k]) if curve.smoothed else None,
            price=float(goals.prices(size)),
            net=float(goals.net(size, fitted[k])),
            experts=dict(zip(names, curve.curves[k].tolist(), strict=False)),
        )
        for k, size in enumerate(curve.sizes)
    )

"""From a sample-size study to its answer."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Unpack

import numpy as np

from mocu.arrays import Ints
from mocu.engine.backend import Options
from mocu.engine.connection import backend_for
from mocu.errors import InputError
from mocu.experiments.schema import SizeRange
from mocu.models.sample_size.answer import Point, SizeAdvice
from mocu.models.sample_size.choices import Chooser, Fresh
from mocu.models.sample_size.curves import SizeCurve, smoothed_curve, summed_curve
from mocu.models.sample_size.figures import figures
from mocu.models.sample_size.goals import Goals
from mocu.models.sample_size.moments import infinite_without_data
from mocu.models.sample_size.scenario import Scenario
from mocu.models.sample_size.schema import SampleSize
from mocu.models.sample_size.simulation import Simulated, simulated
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
    if infinite := infinite_without_data(scenario, int(grid[-1])):
        candidates = candidates[candidates > 0]
    # A user's function may divide by the size.
    elif candidates[0] == 0 or (spec.built_in and not scenario.by_function):
        grid = np.append(0, grid)
    curve = fresh = None
    effective = []
    if spec.method != "simulation":
        try:
            sums = sums_for(scenario, grid)
            curve = summed_curve(title, sums, grid, candidates, goals, **options)
        except Intractable as why:
            if spec.method == "exact":
                raise InputError(f"method: there is no exact sum here, because {why}.") from None
    with ExitStack() as stack:
        if curve is None:
            trials = Trials(title, spec, scenario, grid)
            effective = [each.effective for each in trials.draws if each.effective is not None]
            backend = stack.enter_context(backend_for(trials, **options))

            def simulate(sizes: Ints) -> Simulated:
                nonlocal trials
                trials = trials.fresh(sizes)
                return simulated(trials, backend, **options)

            curve = smoothed_curve(scenario, simulate(grid), candidates, backend.place)
            fresh = Fresh(simulate, trials.cheap)
        ceiling = _ceiling(curve)
        _require_reached(goals, curve, utility.measure, ceiling)
        chooser = Chooser(goals, curve, scenario.jagged, fresh)
        choices = chooser.choices()
    points = _points(scenario, goals, curve)
    nothing = points[0] if points[0].size == 0 else None
    found = curve.simulated
    advice = SizeAdvice(
        title=title,
        utility=spec.utility if isinstance(spec.utility, str) else _name(spec.utility),
        measure=utility.measure,
        lower_is_better=utility.sign < 0,
        size=chooser.size,
        target=goals.target,
        least=choices.get("least"),
        confirmed=chooser.confirmed,
        holds_from=chooser.holds_from,
        best=choices.get("best"),
        largest=int(candidates[-1]),
        without_data=nothing.value if nothing else None,
        without_data_error=nothing.standard_error if nothing else None,
        infinite_without_data=infinite,
        ceiling=ceiling,
        ceiling_error=float(found.errors[-1]) if found and ceiling is not None else None,
        curve=points,
        method="simulation" if found else "exact",
        simulations=spec.simulations if found else None,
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


def _ceiling(curve: SizeCurve) -> float | None:
    """None where it is no bound, as for the chance of a false success."""
    if curve.limit is None:
        return None
    slack = 1e-9 * abs(curve.limit) + (4 * curve.simulated.errors[:-1] if curve.simulated else 0)
    return curve.limit if (curve.values <= curve.limit + slack).all() else None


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


def _points(scenario: Scenario, goals: Goals, curve: SizeCurve) -> tuple[Point, ...]:
    fitted = curve.fitted[curve.offered.searchsorted(curve.sizes)]
    fitted = np.where(np.isin(curve.sizes, curve.offered), fitted, curve.values)
    names = scenario.experts if 1 < len(scenario.experts) <= curve.curves.shape[1] else []
    found = curve.simulated
    return tuple(
        Point(
            size=int(size),
            value=float(curve.values[k]),
            standard_error=float(found.errors[k]) if found else None,
            smoothed=float(fitted[k]) if curve.smoothed else None,
            price=float(goals.prices(size)),
            net=float(goals.net(size, fitted[k])),
            experts=dict(zip(names, curve.curves[k].tolist(), strict=False)),
            expert_errors=dict(
                zip(names, found.curve_errors[k].tolist() if found else [], strict=False)
            ),
        )
        for k, size in enumerate(curve.sizes)
    )

"""What the posterior says of the quantities in `report`, and its most probable model."""

from collections.abc import Callable

import numpy as np

from mocu.arrays import Floats
from mocu.engine.posterior import Posterior
from mocu.engine.queries import ByBlock
from mocu.engine.shard import WeightedBlock
from mocu.errors import ConvergenceError
from mocu.inputs.user_code import Columns
from mocu.models.python.details import PythonDetails, Summary
from mocu.models.python.problem import PythonProblem
from mocu.models.python.schema import PythonModel
from mocu.reports.document import Cell, Section, Table, Text, number
from mocu.results import Findings
from mocu.sampling.estimates import moments, quantiles
from mocu.sampling.evppi import evppi
from mocu.sampling.problem import PILOT

STEP = 1e-5
"""For derivatives, in posterior standard deviations."""
STARTS = 4


def _reported(held: WeightedBlock) -> tuple[Floats, Floats]:
    reported = held.workload.reported.values()
    return np.array([quantity.finite(held.block.data) for quantity in reported]), held.weights


class _Heaviest(ByBlock[tuple[float, Columns]]):
    def value(self, held: WeightedBlock) -> tuple[float, Columns]:
        k = int(held.log_weights.argmax())
        return held.scale, {name: x[k : k + 1] for name, x in held.block.data.items()}


def _heaviest(posterior: Posterior) -> Columns:
    """The first of the listed models with the greatest weight."""
    found = posterior.reduce(_Heaviest())
    return max((found[start] for start in sorted(found)), key=lambda each: each[0])[1]


def _peak(height: Callable[[Floats], Floats], starts: Floats) -> Floats:
    """The highest point that climbs from the highest few of `starts` reach."""
    from scipy.optimize import minimize

    scale = starts.std(axis=0)
    steps = STEP * np.vstack([np.zeros(len(scale)), np.eye(len(scale)), -np.eye(len(scale))])

    def descent(point: Floats) -> tuple[float, Floats]:
        near = height(((point + steps) * scale).clip(-30, 30))
        if not np.isfinite(near).all():
            return np.inf, np.zeros(len(point))
        ahead, behind = np.split(near[1:], 2)
        return -near[0], (behind - ahead) / (2 * STEP)

    with np.errstate(all="ignore"):
        heights = height(starts)
        climbs = [
            minimize(descent, start / scale, jac=True, options={"gtol": 1e-7})
            for start in starts[np.argsort(-heights)[:STARTS]]
        ]
    best = min(climbs, key=lambda climb: climb.fun)
    # A density that grows without limit leads the climb far out, until rounding flattens it.
    far = np.abs(best.x * scale).max() > 8 and -best.fun > np.median(heights) + 30 + len(scale)
    if not np.isfinite(best.fun) or np.abs(best.jac).max() > 1e-3 or far:
        raise ConvergenceError(
            "the search for the mode did not settle: the posterior may have a corner there, or "
            "grow without limit. Remove `mode`, or put the parameters on grids."
        )
    return best.x * scale


def _mode(problem: PythonProblem, posterior: Posterior) -> Columns:
    prior = problem.prior
    if problem.listed or not prior.dimension:
        return _heaviest(posterior)

    def height(scores: Floats) -> Floats:
        return prior.log_density(prior.at(scores)) + problem.log_evidence(scores, posterior.history)

    if problem.particles:
        starts = problem.particles.scores
    else:
        starts = np.random.default_rng([problem.seed, 4]).standard_normal((PILOT, prior.dimension))
    return prior.at(_peak(height, starts)[None])


def _summaries(
    problem: PythonProblem, posterior: Posterior, interval: float
) -> tuple[dict[str, Summary], Table]:
    levels = np.array([(1 - interval) / 2, 0.5, (1 + interval) / 2])
    found = moments(posterior, _reported)
    # A quantile's error is half the range that one standard error of its level spans.
    shift = np.sqrt(levels * (1 - levels) / found.effective[:, None])
    asked = np.hstack([levels + sign * shift for sign in ((0, -1, 1) if problem.sampled else (0,))])
    at = quantiles(posterior, _reported, asked)
    summaries: dict[str, Summary] = {}
    rows: list[list[Cell]] = []
    for k, name in enumerate(problem.reported):
        mean, sd, (lower, median, upper) = (
            float(found.mean[k]),
            float(found.sd[k]),
            at[k, :3].tolist(),
        )
        summaries[name] = Summary(mean=mean, sd=sd, lower=lower, median=median, upper=upper)
        rows.append([name, mean, sd, lower, median, upper])
        if problem.sampled:
            errors = [float(found.standard_error[k]), *((at[k, 6:] - at[k, 3:6]) / 2).tolist()]
            keys = "mean", "lower", "median", "upper"
            summaries[name]["standard_errors"] = dict(zip(keys, errors, strict=True))
            rows[-1].append(max(errors))
    columns = ["Quantity", "Mean", "SD", *(f"{100 * level:.4g}%" for level in levels)]
    if problem.sampled:
        columns.append("Largest standard error")
    return summaries, Table("Estimates", columns, rows)


def findings(spec: PythonModel, posterior: Posterior) -> Findings[PythonDetails]:
    problem = posterior.problem
    assert isinstance(problem, PythonProblem)
    details: PythonDetails = {}
    sections: list[Section] = []
    if spec.mode:
        model = _mode(problem, posterior)
        values = {**model, **{name: x.finite(model) for name, x in problem.reported.items()}}
        details["mode"] = mode = {name: x[0].item() for name, x in values.items()}
        shown = ", ".join(f"{name} = {number(value)}" for name, value in mode.items())
        sections.append(Text(f"The most probable model (the MAP estimate) has {shown}."))
    if problem.reported:
        details["estimates"], table = _summaries(problem, posterior, spec.interval)
        details["interval"] = spec.interval
        sections.append(table)
    return Findings(details, sections, evppi(posterior, spec.evppi))

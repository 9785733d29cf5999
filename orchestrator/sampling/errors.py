"""The standard errors of MOCU, the costs and the gains.

Once the decisions are fixed, each is a weighted mean of some x over the models. Where those are
independent draws, its variance is Σ w² (x − mean)², with the weights w summing to 1.
"""

from dataclasses import dataclass, replace

import numpy as np

from mocu.arrays import Floats, ratio
from mocu.engine.posterior import Posterior
from mocu.engine.queries import Scaled, Sum
from mocu.engine.shard import WeightedBlock
from mocu.reports.document import Text
from mocu.sampling.estimates import moments
from mocu.sampling.noise import noise_errors

UNMIXED = 1e-4
"""A bound on the bias above this, as a share of the cost range, is worth telling the user about."""
CHUNK = 1 << 15
"""Doubles in a temporary that should stay in the cache."""


@dataclass(frozen=True)
class Errors:
    """None where a figure is exact. Arrays have an entry for each operator or experiment."""

    mocu: float | None = None
    costs: Floats | None = None
    gaps: Floats | None = None
    gains: Floats | None = None
    effective_models: float | None = None
    notes: tuple[Text, ...] = ()


@dataclass(frozen=True)
class _Deviations(Sum):
    """Σ weight² × (x − centre)² for the regret, each cost, each gap and each gain.

    Decisions are linear forms on (row, 1): `now` for the robust operator, and `change` for
    how each result alters its cost.
    """

    now: Floats
    change: Floats
    operators: int
    centre: Floats
    name = "sampling error"

    def part(self, held: WeightedBlock) -> Scaled:
        rows, squares, count = held.block.rows, held.weights**2, self.operators
        centres = np.split(self.centre, 1 + count * np.arange(3))
        robust = rows @ self.now[:-1] + self.now[-1]
        sums = [squares @ (robust - held.block.best - centres[0])[:, None] ** 2]
        of_costs, step = np.zeros((2, count)), max(1, CHUNK // max(1, count))
        for own in (slice(start, start + step) for start in range(0, len(rows), step)):
            costs = rows[own, :count]
            of_costs[0] += squares[own] @ (costs - centres[1]) ** 2
            of_costs[1] += squares[own] @ (costs - robust[own, None] - centres[2]) ** 2
        sums += list(of_costs)
        if len(self.change):
            wide = np.column_stack([rows, np.ones(len(rows))])
            gains = held.likelihoods.expectations(self.change, wide)
            sums.append(squares @ (gains - centres[3]) ** 2)
        return Scaled(np.array(2 * held.scale), np.concatenate(sums))


def _rows_and_best(held: WeightedBlock) -> tuple[Floats, Floats]:
    return np.vstack([held.block.rows.T, held.block.best]), held.weights


def _of_sampling(posterior: Posterior, with_gains: bool) -> Errors:
    problem, decision = posterior.problem, posterior.problem.decision
    now, count = np.append(*decision.linear(posterior.means)), len(decision.names)
    change, gains = np.zeros((0, len(now))), np.zeros(0)
    if with_gains:
        sums, first = posterior.ahead.values[0], problem.catalogue.first_result
        means = ratio(sums[:, :-2], sums[:, -1:])
        change = now - np.array([np.append(*decision.linear(row)) for row in means])
        falls = (change * np.delete(sums, -2, axis=1)).sum(axis=1)
        gains = np.add.reduceat(falls, first[:-1]) / sums[: first[1], -1].sum()
    costs = posterior.means[:count]
    centre = np.concatenate([[posterior.regret], costs, costs - posterior.risk, gains])
    scale, sums = posterior.reduce(_Deviations(now, change, count, centre))
    inflation = moments(posterior, _rows_and_best).inflation.max() if problem.correlated else 1.0
    errors = inflation * np.sqrt(sums * np.exp(scale - 2 * posterior.log_mass))
    of_mocu, of_costs, of_gaps, of_gains = np.split(errors, 1 + count * np.arange(3))
    known = problem.known.mocu_error if problem.known else None
    effective = float(posterior.effective_models / inflation**2)
    return Errors(
        float(of_mocu[0]) if known is None else known, of_costs, of_gaps, of_gains, effective
    )


def errors_of(posterior: Posterior, with_gains: bool) -> Errors:
    """From sampling the models, from simulating their costs, or from both."""
    errors = _of_sampling(posterior, with_gains) if posterior.problem.sampled else Errors()
    if not posterior.problem.simulated:
        return errors
    own, gap, bound = noise_errors(posterior)
    unmixed = Text(
        "Some simulations had not forgotten their start by the last step, so their errors span "
        "all their trajectories. Raise `most_steps` or the perturbation to narrow them."
    )
    return replace(
        errors,
        mocu=float(np.hypot(gap[-1], errors.mocu or 0.0)),
        costs=np.hypot(own[:-1], 0.0 if errors.costs is None else errors.costs),
        gaps=np.hypot(gap[:-1], 0.0 if errors.gaps is None else errors.gaps),
        notes=(unmixed,) if bound[:-1].max() > UNMIXED * max(1.0, np.ptp(posterior.means)) else (),
    )

"""The standard errors of MOCU, the costs and the gains.

Once the decisions are fixed, each is a weighted mean of some x over the models, so `moments` gives
its error. The noise of simulated costs is added to that.
"""

from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from mocu.arrays import Floats, ratio
from mocu.engine.posterior import Posterior
from mocu.engine.shard import WeightedBlock
from mocu.errors import NoAdvice
from mocu.reports.document import Text
from mocu.sampling.estimates import Moments, moments
from mocu.sampling.held_out import Shifted
from mocu.sampling.noise import noise_errors, noise_of_markers
from mocu.sampling.weights import standard_error

UNMIXED = 1e-4
"""A bound on the bias above this, as a share of the cost range, is worth telling the user about."""
MIN_EFFECTIVE = 15
"""Results that leave fewer effective models leave no honest error either."""
MIN_CLUSTERS = 4
MAX_RIVALS = 300


@dataclass(frozen=True)
class Errors:
    """None where a figure is exact. Arrays have an entry for each named operator."""

    mocu: float | None = None
    costs: Floats | None = None
    gaps: Floats | None = None
    effective_models: float | None = None
    choice: float = 0.0
    """By how much the robust operator's cost may be too low, for having been chosen."""
    notes: tuple[Text, ...] = ()


def _regret_costs_and_gaps(now: Floats, count: int, held: WeightedBlock) -> tuple[Floats, Floats]:
    rows = held.block.rows
    values, robust = np.empty((1 + 2 * count, len(rows))), rows @ now[:-1] + now[-1]
    values[0], values[1 : 1 + count] = robust - held.block.best, rows[:, :count].T
    np.subtract(values[1 : 1 + count], robust, out=values[1 + count :])
    return values, held.weights


def _now(posterior: Posterior) -> Floats:
    """The robust operator's cost, as a linear form on (row, 1)."""
    return np.append(*posterior.problem.decision.linear(posterior.means))


_found: WeakKeyDictionary[Posterior, Moments] = WeakKeyDictionary()


def cost_moments(posterior: Posterior) -> Moments:
    """Of the regret, then of each operator's cost, then of each one's gap from the robust one."""
    if posterior not in _found:
        count = len(posterior.problem.decision.names)
        _found[posterior] = moments(
            posterior, partial(_regret_costs_and_gaps, _now(posterior), count)
        )
    return _found[posterior]


def effective_draws(posterior: Posterior) -> float:
    """How many independent, equally weighted draws would give the costs as precisely."""
    if not posterior.problem.correlated:
        return posterior.effective_models
    return float(cost_moments(posterior).effective.min())


def require_enough(posterior: Posterior) -> None:
    """Raise where the results have left too few of the drawn models to advise from."""
    problem = posterior.problem
    if not problem.sampled or not (posterior.history or problem.correlated):
        return
    count = effective_draws(posterior)
    if problem.correlated and (clusters := cost_moments(posterior).clusters.min()) < MIN_CLUSTERS:
        count = min(count, clusters)
    if count < (min(MIN_EFFECTIVE, problem.models / 4) if posterior.history else 2):
        raise NoAdvice(
            f"the results leave only {count:.2g} of the {problem.models:,} sampled models "
            f"effective, so any advice would be noise. {problem.when_depleted}"
        )


def _winners_curse(gaps: Floats, errors: Floats) -> float:
    """By how much the least of the operators' estimated costs may be too low.

    Another sample could choose any that is within its error of the robust one. At worst those tie.
    """
    rivals = np.flatnonzero(gaps < 4 * errors)
    rivals = rivals[np.argsort(gaps[rivals])][:MAX_RIVALS]
    if not len(rivals):
        return 0.0
    noise = np.random.default_rng(0).standard_normal((1000, len(rivals) + 1))
    ahead = (noise[:, 1:] - noise[:, :1]) * errors[rivals] / np.sqrt(2)
    return float((ahead - (gaps - 2 * errors)[rivals].clip(0)).max(axis=1).clip(0).mean())


def errors_of(posterior: Posterior) -> Errors:
    """From sampling the models, from simulating their costs, or from both."""
    problem, count = posterior.problem, len(posterior.problem.decision.names)
    if not problem.sampled and not problem.simulated:
        return Errors()
    errors, effective, notes = np.zeros(1 + 2 * count), None, []
    if problem.sampled:
        found = cost_moments(posterior)
        errors, effective = found.standard_error.copy(), float(found.effective.min())
    mocu, costs, gaps = float(errors[0]), errors[1 : 1 + count], errors[1 + count :]
    if isinstance(posterior, Shifted):
        of_robust = posterior.errors[:, [posterior.means.argmin()]]
        gaps = np.linalg.norm(posterior.errors - of_robust, axis=0)
        costs = np.hypot(costs[posterior.reference], np.linalg.norm(posterior.errors, axis=0))
    if problem.known and problem.known.mocu_error is not None:
        mocu = problem.known.mocu_error
    if problem.simulated:
        own, gap, bound = noise_errors(posterior)
        mocu, costs, gaps = (
            np.hypot(mocu, gap[-1]),
            np.hypot(costs, own[:-1]),
            np.hypot(gaps, gap[:-1]),
        )
        if bound[:-1].max() > UNMIXED * max(1.0, np.ptp(posterior.means)):
            text = (
                "Some simulations had not forgotten their start by the last step, so their errors "
                "span all their trajectories. Raise `most_steps` or the perturbation to narrow "
                "them."
            )
            notes.append(Text(text))
    curse = 0.0
    if count:
        operators, robust = posterior.operators, posterior.robust
        behind = np.array([operators.get(name, np.inf) for name in problem.decision.names])
        # Two standard errors must cover it.
        curse = _winners_curse(behind - robust.expected_cost, gaps) / np.sqrt(2)
        mocu, winner = np.hypot(mocu, curse), problem.decision.names.index(robust.operator)
        costs[winner] = np.hypot(costs[winner], curse)
    return Errors(float(mocu), costs, gaps, effective, float(curse * np.sqrt(2)), tuple(notes))


def _model_gains(change: Floats, held: WeightedBlock) -> tuple[Floats, Floats]:
    wide = np.column_stack([held.block.rows, np.ones(len(held.block))])
    return held.likelihoods.expectations(change, wide).T, held.weights


def _noise_of_gains(change: Floats, held: WeightedBlock) -> Floats:
    """(models, (replicates + 1) × experiments): each replicate's departure, and last the bound."""
    noise, bound = held.block.data["noise"][:, :-1], held.block.data["bound"][:, :-1]
    of_markers = noise_of_markers(change, held)
    change, expected = change[:, : bound.shape[1]], held.likelihoods.expectations
    each = [expected(change, replicate) for replicate in noise.transpose(2, 0, 1)]
    return np.hstack([*(each + of_markers), expected(np.abs(change), bound)])


def gain_errors(posterior: Posterior, decider: Posterior) -> Floats:
    """Of each experiment's gain on the posterior's costs, if `decider` chooses the operators."""
    problem, sums = posterior.problem, decider.ahead.values[0]
    after = problem.decision.forms(ratio(sums[:, :-2], sums[:, -1:]))
    change, errors = _now(decider) - after, np.zeros(len(problem.experiments))
    if problem.sampled:
        errors = moments(posterior, partial(_model_gains, change)).standard_error
    if problem.simulated:
        *each, bound = posterior.mean(partial(_noise_of_gains, change)).reshape(-1, len(errors))
        errors = np.hypot(errors, standard_error(np.array(each)) + bound / 2)
    return errors


def bounded_gain(
    posterior: Posterior, held_out: Floats, promised: Floats, error: Floats, limit: float
) -> tuple[Floats, Floats]:
    """Gains from 0 to `limit`, and their whole errors, from the sampling errors alone.

    The truth lies between what held-out draws achieve and what all draws promise. And another
    sample might start from another operator, which can account for no more than either.
    """
    gain = held_out.clip(0, limit)
    choice = np.minimum(error, np.maximum(gain, promised)).clip(max=errors_of(posterior).choice)
    whole = np.sqrt(error**2 + choice**2 + ((promised - gain) / 2) ** 2)
    # A gain below 0 is raised to it, but the top of its interval stays where it was.
    return gain, (whole + held_out.clip(max=0) / 2).clip(whole / 4)

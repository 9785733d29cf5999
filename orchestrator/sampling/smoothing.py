"""Costs regressed on what the experiments measure.

Outcomes depend on a model only through those quantities, so deciding on the fitted costs loses
nothing, and all the variation that no experiment could see stops passing for information.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mocu.arrays import Bools, Floats
from mocu.decisions import LeastCost
from mocu.engine.backend import Shards
from mocu.engine.posterior import Posterior
from mocu.engine.queries import LogMasses
from mocu.engine.shard import WeightedBlock
from mocu.experiments.experiment import Experiment
from mocu.experiments.measurements import Categorical, Measurement, UserLikelihood
from mocu.experiments.trials import Arm, Trial
from mocu.sampling.errors import cost_moments, effective_draws
from mocu.sampling.estimates import moments
from mocu.sampling.held_out import Part, Shifted, Smoother, Unweighted
from mocu.sampling.regression import FOLDS, CostRegression
from mocu.workload import Block

MAX_QUANTITIES = 50

Columns = dict[Hashable, Callable[[Block], Floats]]


def _column(key: str, block: Block) -> Floats:
    return block.data[key]


def _mean(arm: Arm, block: Block) -> Floats:
    return arm.distribution.checked(arm.models(block))


def _chance(measurement: Measurement, outcome: int, block: Block) -> Floats:
    return measurement.chances(block)[outcome]


def _measured(experiment: Experiment) -> Columns | None:
    """The quantities through which its outcome depends on the model; None if they are unknown."""
    measurement, columns = experiment.measurement, Columns()
    if isinstance(measurement, Categorical):
        others = range(1, min(len(measurement.outcomes), MAX_QUANTITIES + 2))
        return {(id(measurement.source), k): partial(_chance, measurement, k) for k in others}
    if isinstance(measurement, UserLikelihood):
        taken = sorted(set(measurement.function.takes) - {*measurement.settings, "outcome"})
        return {name: partial(_column, name) for name in taken}
    if not isinstance(measurement, Trial):
        return None
    for arm in measurement.arms:
        mean, sd = arm.distribution.mean, arm.distribution.sd
        keys = {name: (arm.columns or {}).get(name, name) for name in mean.names}
        # One formula at many settings is many quantities, but all follow from its few names.
        if len(keys) > 1 and not (experiment.offer and experiment.offer.settings):
            columns[mean.identity, *keys.values()] = partial(_mean, arm)
            keys = {}
        keys |= {name: (arm.columns or {}).get(name, name) for name in (sd.names if sd else ())}
        columns |= {key: partial(_column, key) for key in keys.values()}
    return columns


def _stacked(columns: Sequence[Callable[[Block], Floats]], held: WeightedBlock) -> Floats:
    return np.column_stack([column(held.block) for column in columns])


class Smoothing(NamedTuple):
    regression: CostRegression
    relevant: Bools
    """Whether the draws show each experiment to bear on the costs at all."""


_fits: WeakKeyDictionary[Shards, tuple[set[int], Smoothing | None]] = WeakKeyDictionary()


def smoothing(posterior: Posterior) -> Smoothing | None:
    """None where it does not apply: to direct tests, whose worth lies in their interactions, or to
    too many quantities.

    Results do not alter how costs depend on what was measured, so it is fitted to all the draws.
    """
    blocks = set(posterior.reduce(LogMasses()))
    if _fits.get(posterior.shards, (None,))[0] != blocks:
        _fits[posterior.shards] = blocks, _fit(Unweighted(posterior))
    return _fits[posterior.shards][1]


def _fit(posterior: Posterior) -> Smoothing | None:
    problem = posterior.problem
    if not isinstance(problem.decision, LeastCost) or problem.simulated:
        return None
    each, columns = [], Columns()
    for experiment in problem.catalogue.experiments:
        own = _measured(experiment)
        columns |= own or {}
        if (
            own is None
            or len(columns) > MAX_QUANTITIES
            or not columns.keys().isdisjoint(problem.categories)
        ):
            return None
        each.append(own)
    if not columns:
        return None
    regression = CostRegression(
        posterior, partial(_stacked, list(columns.values())), effective_draws(posterior)
    )
    shown = regression.equations().relevant(regression.query.features)
    relevant = dict(zip(columns, shown, strict=True))
    return Smoothing(regression, np.array([any(map(relevant.get, own)) for own in each]))


def denoised(posterior: Posterior) -> Posterior:
    """After results, the fit to all the draws gives the expected costs better than the few that
    keep their weight. The errors are the jackknife's (Tukey 1958), over the folds of the fit."""
    problem = posterior.problem
    if not problem.sampled or not posterior.is_reweighted or not (found := smoothing(posterior)):
        return posterior
    regression, count = found.regression, problem.decision.width
    parts = None, *(Part(number, FOLDS, rest=True) for number in range(FOLDS))
    slopes = [regression.fitted(part).slopes for part in parts]
    basis = partial(regression.query.basis, size=max(map(len, slopes)))
    mean = posterior.mean(basis)
    fits = np.array([mean[: len(each)] @ each for each in slopes]) + regression.query.targets.now
    raw = cost_moments(posterior)
    reference = int(raw.sd[1 : 1 + count].argmin())
    fits -= fits[:, [reference]]
    shift = fits[0] - (posterior.means - posterior.means[reference])
    of_fit = (fits[1:] - fits[1:].mean(axis=0)) * np.sqrt((FOLDS - 1) / FOLDS)
    of_draws = moments(
        posterior, partial(_distances, regression.fitted(), reference)
    ).standard_error
    # What the fit leaves is noise only if it is no larger than noise.
    of_raw = raw.standard_error[1 + count :]
    if (np.abs(shift) > 3 * (of_raw + of_raw[reference]) + posterior.tie).any():
        return posterior
    return Shifted(posterior, shift, reference, np.vstack([of_fit, of_draws]))


def _distances(fitted: Smoother, reference: int, held: WeightedBlock) -> tuple[Floats, Floats]:
    costs = fitted(held).T
    return costs - costs[reference], held.weights

"""Errors of costs that were simulated.

Models share their random numbers, so their errors do not average out over the class. The groups
of trajectories are independent, though: each gives one replicate of every class mean.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from mocu.arrays import Floats, ratio
from mocu.engine.posterior import Posterior
from mocu.engine.shard import WeightedBlock
from mocu.experiments.trials import NOISE_OF, Trial
from mocu.sampling.weights import standard_error


def debiased_best(costs: Floats, noise: Floats, bound: Floats) -> tuple[Floats, dict[str, Any]]:
    """Each model's least cost, and the arrays that a block keeps for `noise_errors`.

    costs, bound: (models, operators), where `bound` limits a cost's bias.
    noise: (models, operators, groups), each replicate less the cost.

    The least of noisy costs is too low. Choosing without one replicate and scoring on that one
    is too high. The truth lies between, so take the middle and count half the gap as error.
    """
    groups = noise.shape[2]
    chosen = (costs[:, :, None] - noise / (groups - 1)).argmin(axis=1)
    held_out = np.take_along_axis(costs[:, :, None] + noise, chosen[:, None], axis=1)[:, 0].mean(
        axis=1
    )
    low, models = costs.min(axis=1), np.arange(len(costs))
    winner = costs.argmin(axis=1)
    half_gap = (held_out - low) / 2
    best_bound = np.maximum(bound[models, winner], low - (costs - bound).min(axis=1)) + 2 * half_gap
    return low + half_gap, {
        "noise": np.concatenate([noise, noise[models, winner][:, None]], axis=1).astype(np.float32),
        "bound": np.column_stack([bound, best_bound]),
    }


def _noise_and_bound(held: WeightedBlock) -> Floats:
    data = held.block.data
    return np.dstack([data["noise"], data["bound"]]).reshape(len(held.block), -1)


def noise_errors(posterior: Posterior) -> tuple[Floats, Floats, Floats]:
    """For each operator and last the best cost: its error, that of its gap from the robust
    operator, and the bound on its bias.

    A bound counts as two standard errors, so that two standard errors cover it.
    """
    names = posterior.problem.decision.names
    means = posterior.mean(_noise_and_bound).reshape(len(names) + 1, -1)
    noise, bound = means[:, :-1], means[:, -1]
    robust = names.index(posterior.robust.operator)
    own = standard_error(noise.T) + bound / 2
    gap = standard_error((noise - noise[robust]).T) + (bound + bound[robust]) / 2
    gap[robust] = 0.0
    return own, gap, bound


def noise_of_markers(change: Floats, held: WeightedBlock) -> Floats:
    """(replicates, models, experiments): how each replicate of the simulated chances that trials
    measure would move each model's gain, to first order.

    change: (results, width + 1), the fall in cost that each result brings, as a form on (row, 1).
    """
    block, catalogue = held.block, held.workload.catalogue
    wide = np.column_stack([block.rows, np.ones(len(block))])
    noise = np.zeros((block.data["noise"].shape[2], len(block), len(catalogue.measurements)))
    for k, results in enumerate(pairwise(catalogue.first_result)):
        if not isinstance(trial := catalogue.measurements[k], Trial):
            continue
        for column in sorted(c for c in trial.columns if NOISE_OF + c in block.data):
            chance = block.data[column]
            step = 1e-3 * np.minimum(chance, 1 - chance)
            moved = trial.chances(replace(block, data={**block.data, column: chance + step}))
            forms = (moved - trial.chances(block)).T @ change[slice(*results)]
            noise[..., k] += block.data[NOISE_OF + column].T * ratio(np.vecdot(forms, wide), step)
    return noise

"""Whether the prior's tails and the poles of a quantity leave the expected utility finite."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError
from mocu.inputs.priors.joint import JointPrior
from mocu.inputs.quantities import Quantity
from mocu.models.sample_size.scenario import Scenario
from mocu.models.sample_size.utilities import Asymmetric, ChosenOperator, Ending, Own, Quadratic
from mocu.sampling.infinite_means import infinite_near, model_at


def infinite_without_data(scenario: Scenario, size: int) -> bool:
    """Raises where the mean is infinite with a sample of this `size` too."""
    utility = scenario.utility
    for payoff in utility.payoffs:
        for prior in dict.fromkeys([scenario.design, *scenario.analysts]):
            found = _infinite(scenario, prior, partial(_magnitude, prior, payoff, 1))
            scored = prior is scenario.design and isinstance(utility, ChosenOperator)
            if found is not None and not scored:  # an analyst needs only a posterior mean
                error = partial(_posterior_sd, scenario, prior, payoff, size, 1)
                found = _infinite(scenario, prior, error)
            _refuse(prior, found, f"{payoff.key} has no finite mean utility")
    if isinstance(utility, Own) and not utility.is_chance and "rng" not in utility.formula.names:
        found = _infinite(scenario, scenario.design, partial(_own, scenario, size))
        _refuse(scenario.design, found, "the expected utility is infinite")
    if not isinstance(utility, Quadratic):
        return False
    losses = [_infinite_prior_loss(scenario, quantity, size) for quantity in utility.of]
    return any(losses)


def _infinite_prior_loss(scenario: Scenario, quantity: Quantity, size: int) -> bool:
    """A heavy tail does no harm where data can tell its values apart, as they can a mean's."""
    power = 1 if isinstance(scenario.utility, Asymmetric) else 2
    what = f"the {scenario.utility.measure} for {quantity.text} is infinite at every size"
    # An analyst needs a posterior mean, or for an asymmetric loss only a quantile.
    powers = dict.fromkeys(scenario.analysts if power == 2 else [], 1) | {scenario.design: power}
    infinite = False
    for prior, needed in powers.items():
        found = _infinite(scenario, prior, partial(_magnitude, prior, quantity, needed))
        if found is None:
            continue
        infinite = True
        for analyst in scenario.analysts if prior is scenario.design else []:
            if infinite_near(analyst, partial(_magnitude, analyst, quantity, needed)) is None:
                _refuse(prior, found, what)  # the estimate is shrunk, and falls ever further short
        error = partial(_posterior_sd, scenario, prior, quantity, size, needed)
        _refuse(prior, _infinite(scenario, prior, error), what)
    return infinite


def _infinite(
    scenario: Scenario, prior: JointPrior, function: Callable[[Floats], Floats]
) -> Floats | None:
    given = scenario.given
    if given is None or prior is not scenario.design:
        return infinite_near(prior, function)
    return infinite_near(prior, lambda z: np.where(given.holds(prior.at(z)), function(z), np.nan))


def _refuse(prior: JointPrior, found: Floats | None, what: str) -> None:
    if found is not None:
        raise InputError(
            f"{what}: the prior lets it grow without bound, as near {model_at(prior, found)}. "
            "Keep the prior away from there with `bounds` or a lighter tail, or use a scale on "
            "which the quantity grows more slowly, such as its logarithm."
        )


def _magnitude(prior: JointPrior, quantity: Quantity, power: int, scores: Floats) -> Floats:
    """Measured from the centre, so that a large offset hides nothing."""
    values = quantity(prior.at(np.vstack([np.full(prior.dimension, 0.0123), scores])))
    return np.abs(values[1:] - np.nan_to_num(values[0], posinf=0, neginf=0)) ** power


def _own(scenario: Scenario, size: int, scores: Floats) -> Floats:
    """For one trial under each model, after which the analysts are sure of the truth."""
    values = scenario.design.at(scores)
    rng = np.random.default_rng(0)
    statistics = scenario.groups.simulate(values, np.array([size]), rng)[0]
    truth = scenario.utility.features(values)
    ending = Ending(values | scenario.groups.seen(statistics, size), truth[None], truth)
    return np.abs(scenario.utility.values(ending)[0])


def _posterior_sd(
    scenario: Scenario, prior: JointPrior, quantity: Quantity, size: int, power: int, scores: Floats
) -> Floats:
    """A power of the quantity's posterior sd under each model, by Laplace's approximation."""
    here = prior.at(scores)
    steps = np.where(np.abs(scores) > 6.1, 1e-2, 1e-7)  # far tails have few digits
    slopes, rows = [], []
    for k in (k for k, each in enumerate(prior.coordinates) if each.weights is None):
        moved = prior.at(scores + steps * (np.arange(prior.dimension) == k))
        slopes.append((quantity(moved) - quantity(here)) / steps[:, k])
        rows.append(scenario.groups.distances(here, moved) * np.sqrt(size) / steps[:, k])
    identity = np.broadcast_to(np.eye(len(rows)), (len(scores), len(rows), len(rows)))
    root: Any = np.linalg.qr(np.concatenate([np.nan_to_num(rows).T, identity], axis=1), "r")
    seen = np.linalg.solve(root.mT, np.array(slopes).T[..., None])
    return np.linalg.norm(seen[..., 0], axis=1) ** power

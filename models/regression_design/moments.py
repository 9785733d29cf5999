"""Whether a criterion has a finite mean over the prior."""

from functools import partial

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError, located
from mocu.inputs.priors.joint import JointPrior
from mocu.models.regression_design.averages import scattered
from mocu.models.regression_design.information import RIDGE, squares, triangle, weighted_rows
from mocu.models.regression_design.objective import ContinuousDesign
from mocu.models.regression_design.response import Inputs, count_of, part_of
from mocu.models.regression_design.specification import Member, Specification
from mocu.models.regression_design.targets import Target
from mocu.sampling.infinite_means import infinite_near, model_at


def require_finite_logarithms(spec: Specification) -> None:
    """Where even the log of the information has no mean, no criterion has, for any design."""
    for member, prior, inputs in zip(spec.members, spec.priors, spec.candidates, strict=True):
        if not member.response.linear and len(member.precision) < len(member.response.names):
            some = part_of(inputs, scattered(count_of(inputs), 32))
            found = infinite_near(prior, partial(_log_size, prior, member, some), poles=False)
            _refuse(member, prior, found, "every criterion", "")


def require_finite_variance(
    spec: Specification, criterion: int, name: str, design: ContinuousDesign
) -> None:
    """At a design that is not singular."""
    if spec.model.criterion[criterion].type == "D":
        return
    places = spec.inputs(design.points)
    for member, prior, inputs in zip(spec.members, spec.priors, places, strict=True):
        if len(member.nodes.weights) > 1:
            target = member.targets[criterion]
            variance = partial(_variance, prior, member, target, inputs, design.weights, spec.size)
            remedy = " The criterion D takes the logarithm of a variance, which may be finite."
            _refuse(member, prior, infinite_near(prior, variance), f"the criterion {name}", remedy)


def _refuse(member: Member, prior: JointPrior, found: Floats | None, what: str, more: str) -> None:
    if found is not None:
        with located(member.name and f"rival {member.name!r}"):
            raise InputError(
                f"{what} has an infinite mean: the prior lets the variance grow without bound, as "
                f"near {model_at(prior, found)}. Keep the prior away from there with `bounds` or a "
                f"lighter tail, or give a `prior_precision`.{more}"
            )


def _variance(
    prior: JointPrior,
    member: Member,
    target: Target,
    inputs: Inputs,
    weights: Floats,
    size: float,
    scores: Floats,
) -> Floats:
    """tr K'P⁻¹K under each model."""
    draws = prior.at(scores)
    rows = weighted_rows(member.response.information(draws, inputs), weights)
    factor = triangle(rows, member.beside(draws) / np.sqrt(size))
    # Each coefficient on its own scale, so that rounding cannot make the factor singular.
    scales = np.abs(factor).max(axis=1, keepdims=True).clip(1e-300)
    factor = triangle(factor / scales, RIDGE * np.eye(factor.shape[1])[None])
    columns = np.asarray(target.columns(member.response, draws)) / scales.mT
    return squares(np.asarray(np.linalg.solve(factor.mT, columns), float)).sum(axis=1)


def _log_size(prior: JointPrior, member: Member, inputs: Inputs, scores: Floats) -> Floats:
    """The largest |log| of the information at a point, or about a coefficient. It grows as
    |log det P| does, and stays accurate where P is singular to rounding."""
    draws = prior.at(np.vstack([np.full(prior.dimension, 0.0123), scores]))
    sizes = np.abs(member.response.information(draws, inputs))
    largest = np.hstack([sizes.max(axis=1), sizes.max(axis=2)])
    return np.abs(np.log(largest[1:, largest[0] > 0])).max(axis=1, initial=0)

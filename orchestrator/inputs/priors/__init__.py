"""Priors on named parameters, for every kind of study that takes them."""

from mocu.inputs.priors.joint import JointPrior
from mocu.inputs.priors.schema import Parameters, Prior

__all__ = ["JointPrior", "Parameters", "Prior"]

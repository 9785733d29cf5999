"""Studies with the utilities 0 and u, where u is linear in independent standard normals."""

import numpy as np
from scipy.stats import norm

READING = 0.2
"""The standard error with which a study reads one of them."""
SEEN = 1 / np.sqrt(1 + READING**2)
"""The sd of the posterior mean that such a study leaves."""


def loss(mean, sd):
    """The unit normal loss: the worth of learning a normal u, of this mean and sd, exactly."""
    z = abs(mean) / sd
    return sd * (norm.pdf(z) - z * norm.sf(z))


def readings(names, **keys):
    return [{"name": name, "normal": name, "sd": READING, **keys} for name in names]


def gains(result):
    return {each.name: (each.gain, each.standard_error) for each in result.experiments}


def plan_gain(result):
    return result.mocu - result.plan.remaining_mocu, result.plan.standard_error or 0.0


def cost(result):
    return result.robust.expected_cost, result.operator_errors[result.robust.operator]

"""Tempered sequential Monte Carlo (Del Moral, Doucet and Jasra 2006).

Particles follow a path of distributions from the prior, at time 0, to the posterior. Each stage
goes as far as keeps a share of them effective, resamples them, and moves them apart again.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import ConvergenceError
from mocu.sampling.weights import effective_size, from_logs, resample

KEPT_SHARE = 0.5
MAX_STAGES = 1000
SHORTEST_STEP = 1e-12
"""As a share of the path."""

Increments = Callable[[float], Floats]
"""From a later time to each particle's log weight for the step there."""


class Particles(Protocol):
    count: int
    """How many each stage keeps."""
    end: float
    """The time of the posterior."""

    def increments(self, time: float) -> Increments:
        """The particles follow the distribution at `time`."""

    def move(self, kept: Ints, time: float) -> None:
        """Keep these particles, and take steps that leave the distribution at `time` unchanged."""


def temper(particles: Particles, rng: np.random.Generator, share: float = KEPT_SHARE) -> bool:
    """Carry the particles to the end of their path. False if the data rule out every one."""
    time = 0.0
    for _ in range(MAX_STAGES):
        increments = particles.increments(time)
        time = _next_time(increments, time, particles.end, share)
        weights = from_logs(increments(time))
        if not weights.any():
            return False
        # Shuffled, so that particles that are tempered in separate parts stay independent.
        particles.move(rng.permutation(resample(weights, particles.count, rng)), time)
        if time == particles.end:
            return True
    raise ConvergenceError(
        f"the sampled models did not reach the posterior in {MAX_STAGES:,} stages: the results "
        "lie far outside the prior. Check them, or widen the prior."
    )


def _next_time(increments: Increments, time: float, end: float, share: float) -> float:
    """By bisection, to within a tenth of the step."""
    low, high = min(end, time + SHORTEST_STEP * end), end
    # Particles that the next datum rules out are lost by any step, however short.
    needed = share * np.isfinite(increments(low)).sum()
    if effective_size(from_logs(increments(end))) >= needed > 0:
        return end
    while high - low > 0.1 * (high - time):
        middle = (low + high) / 2
        if effective_size(from_logs(increments(middle))) >= needed > 0:
            low = middle
        else:
            high = middle
    return low

"""Running Markov chains until they agree: split R-hat and the effective sample size."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mocu.arrays import Floats, ratio
from mocu.errors import ConvergenceError

CHAINS = 4
MAX_R_HAT = 1.05
MIN_EFFECTIVE = 100
MAX_THINNING = 256
T = TypeVar("T")


@dataclass(frozen=True)
class Diagnostics:
    """The worst over all monitored quantities."""

    r_hat: float
    effective_draws: float
    sweeps: int
    """Of the longest chain, after its warm-up."""

    @classmethod
    def worst(cls, several: list["Diagnostics"]) -> "Diagnostics":
        return cls(
            max(one.r_hat for one in several),
            min(one.effective_draws for one in several),
            max(one.sweeps for one in several),
        )


def diagnose(trace: Floats) -> tuple[Floats, Floats]:
    """R-hat and the effective size of each quantity of a (chains, draws, quantities) trace.

    Chains are split in halves. Autocorrelations are summed in pairs while those are positive.
    """
    n = trace.shape[1] // 2
    halves = np.concatenate([trace[:, :n], trace[:, n : 2 * n]]).transpose(2, 0, 1)
    means = halves.mean(axis=2, keepdims=True)
    power = (np.abs(np.fft.rfft(halves - means, 2 * n)) ** 2).mean(axis=1)
    covariances = np.fft.irfft(power)[:, : n - n % 2] / n
    within = covariances[:, :1] * n / (n - 1)
    pooled = covariances[:, :1] + means.var(axis=1, ddof=1)
    pairs = (1 - ratio(within - covariances, pooled)).reshape(len(halves), -1, 2).sum(axis=2)
    time = 2 * np.minimum.accumulate(pairs, axis=1).clip(0).sum(axis=1) - 1
    moving = pooled[:, 0] > 0
    r_hat = np.sqrt(pooled[:, 0] / within[:, 0].clip(1e-300))
    return np.where(moving, r_hat, 1.0), halves[0].size / np.where(moving, time.clip(1), 1.0)


def until_mixed(
    run: Callable[[int], tuple[Floats, T]], what: str, remedy: str
) -> tuple[T, Diagnostics]:
    """`run(thinning)` gives a trace and a result. Thin more until the chains agree."""
    thinning = 1
    while True:
        trace, result = run(thinning)
        r_hat, effective = diagnose(trace)
        found = Diagnostics(float(r_hat.max()), float(effective.min()), thinning * trace.shape[1])
        if found.r_hat <= MAX_R_HAT and found.effective_draws >= MIN_EFFECTIVE:
            return result, found
        if thinning >= MAX_THINNING:
            raise ConvergenceError(
                f"the chains for {what} did not converge in {found.sweeps:,} sweeps: R-hat is "
                f"{found.r_hat:.3g} (at most {MAX_R_HAT}) and the effective sample size "
                f"{found.effective_draws:.0f} (at least {MIN_EFFECTIVE}). {remedy}"
            )
        thinning *= 2 if found.effective_draws > MIN_EFFECTIVE / 2 else 4

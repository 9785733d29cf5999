"""The best weights on a few points, by a primal-dual interior-point method.

At the optimum gradient + slack = constant, and weight × slack = 0 at each point. Newton's method
follows weight × slack = μ as μ falls. No weight reaches zero, so singular optima are no trouble.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from mocu.arrays import Bools, Floats
from mocu.models.regression_design.objective import ContinuousDesign, Objective, State

MAX_STEPS = 100
NOISE = 1e-12
"""In a value of the objective."""


def best_weights(objective: Objective, start: ContinuousDesign, tolerance: float) -> State:
    """Stop once no point's sensitivity exceeds the mean by more than that share of it."""
    n = len(start.weights)
    state = objective.state(objective.prepared(start.points), start.weights)
    slack = None
    mu = np.inf
    for _ in range(MAX_STEPS):
        weights, gradient, level = state.weights, state.gradient, state.level
        gap = gradient.max() - level
        if gap <= tolerance * level and (slack is None or weights @ slack <= tolerance * level):
            break
        if slack is None:
            slack = np.maximum(level - gradient, 0.1 * min(gap, level) / (n * weights))
        system = _Newton(state.curvature, slack / weights)
        # Near a singular optimum the objective has a sharp edge, and only a steady μ gets past it.
        if objective.regular or gap <= 2 * n * mu:
            affine = system.step(gradient - level)
            left = 1 - min(_reach(weights, affine), _reach(slack, -slack * (1 + affine / weights)))
            fall = np.clip(left**2, 0.0 if objective.regular else 0.1, 0.5)
            floor = max(0.01 * min(gap, level), 0.3 * tolerance * level)
            mu = max(fall * (weights @ slack), floor) / n
        step = system.step(gradient - level + mu / weights)
        slack_step = mu / weights - slack - slack / weights * step
        before, length = state.value + mu * np.log(weights).sum(), _reach(weights, step)
        for _ in range(20):
            moved = weights + length * step
            trial = objective.state(state.points, moved / moved.sum())
            rising = (trial.gradient - trial.level + mu / moved) @ step >= 0
            if rising or trial.value + mu * np.log(moved).sum() >= before - NOISE:
                break
            length /= 3
        else:
            break
        state = trial
        slack = slack + _reach(slack, slack_step) * slack_step
    return state


def _reach(positive: Floats, step: Floats) -> float:
    """The share of a step, up to all of it, that keeps every entry above a trace of its value."""
    return 0.995 / max(0.995, float((-step / positive).max()))


class _Newton:
    """Solves (curvature + diagonal) step = force − constant, for a step that sums to zero."""

    def __init__(self, curvature: Floats, diagonal: Floats) -> None:
        for damping in 10.0 ** np.arange(-14, 4, 2):
            matrix = curvature.copy()
            matrix.flat[:: len(matrix) + 1] += diagonal + damping * np.abs(curvature.diagonal())
            self._factor, failed = dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)
            if not failed:
                break
        self._drift = dpotrs(self._factor, np.ones(len(diagonal)), lower=True)[0]

    def step(self, force: Floats) -> Floats:
        free = dpotrs(self._factor, force, lower=True)[0]
        return free - self._drift * (free.sum() / self._drift.sum())


def supporting(state: State) -> Bools:
    """The points whose weight outlasts their slack as μ falls."""
    slack = 1 - state.gradient / max(state.gradient.max(), 1e-300)
    return state.weights * len(slack) >= slack


def fewest_weights(state: State) -> Floats:
    """Weights with the same information on fewer points, where the optimum is not unique.

    Carathéodory: move along a direction of no curvature until a weight vanishes, and repeat.
    """
    kept = supporting(state)
    scale = np.abs(state.curvature).max()
    sizes, axes = np.linalg.eigh(state.curvature[kept][:, kept] + scale / kept.sum())
    weights = state.weights * kept
    flat = axes[:, np.abs(sizes) < 1e-13 * scale].T @ np.eye(len(kept))[kept]
    while len(flat):
        rates = flat[0] / np.maximum(weights, 1e-300)
        leaving = int(np.abs(rates).argmax())
        weights -= flat[0] / rates[leaving]
        weights[leaving] = 0.0
        pivot = int(np.abs(flat[:, leaving]).argmax())
        flat = np.delete(
            flat - np.outer(flat[:, leaving] / flat[pivot, leaving], flat[pivot]), pivot, 0
        )
        flat[:, leaving] = 0.0
    return np.where(weights > 1e-9 * state.weights, weights, 0.0)

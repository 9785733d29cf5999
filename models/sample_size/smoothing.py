"""Where to evaluate a curve, and a smoothing spline through values with known covariance."""

import numpy as np

from mocu.arrays import Floats, Ints


def axis_of(sizes: Ints, low: int, high: int) -> Floats:
    """From 0 to 1, halfway between the logarithm and the root: curves bend about evenly on it."""
    logs = np.log(sizes / low) / np.log(high / low)
    return (logs + (np.sqrt(sizes) - low**0.5) / (high**0.5 - low**0.5)) / 2


def evenly_chosen(candidates: Ints, points: int) -> Ints:
    """About so many of the ascending, positive `candidates`, with the first and the last."""
    if len(candidates) <= points:
        return candidates
    places = axis_of(candidates, candidates[0], candidates[-1])
    nearest = np.interp(np.linspace(0, 1, points), places, np.arange(len(places))).round()
    # Where candidates are sparse, a point moves on to the next free one.
    steps = np.arange(points)
    free = np.maximum.accumulate(nearest.astype(int) - steps).clip(max=len(places) - points)
    return candidates[free + steps]


def smoother(places: Floats, values: Floats, covariance: Floats) -> Floats:
    """The matrix from values to those of a natural cubic smoothing spline at the same places.

    Its stiffness minimises Stein's unbiased estimate of the error. Unlike cross-validation,
    that allows for errors which neighbouring sizes share.
    """
    variances = covariance.diagonal()
    if not variances.any():
        return np.eye(len(places))
    roots = np.sqrt(np.maximum(variances, 1e-3 * np.median(variances[variances > 0])))
    gaps = np.diff(places)
    second = np.diff(np.diff(np.eye(len(places)), axis=0) / gaps[:, None], axis=0) * roots
    overlap = (
        np.diag(gaps[:-1] + gaps[1:]) / 3 + (np.diag(gaps[1:-1], 1) + np.diag(gaps[1:-1], -1)) / 6
    )
    _, singular, modes = np.linalg.svd(np.linalg.solve(np.linalg.cholesky(overlap), second))
    roughness = np.append(singular**2, [0.0, 0.0])
    signal = (modes @ (values / roots)) ** 2
    noise = np.einsum("ij,jk,ik->i", modes / roots, covariance, modes / roots)
    stiffness = np.geomspace(1e-3 / roughness[0], 1e3 / roughness[-3], 200)
    kept = 1 / (1 + stiffness[:, None] * roughness)
    best = kept[np.argmin((1 - kept) ** 2 @ signal + 2 * kept @ noise)]
    return (roots[:, None] * modes.T * best) @ (modes / roots)


def through(places: Floats, values: Floats, at: Floats) -> Floats:
    """The natural cubic spline through `values` (places, ...)."""
    from scipy.interpolate import CubicSpline

    return CubicSpline(places, values, bc_type="natural")(at)

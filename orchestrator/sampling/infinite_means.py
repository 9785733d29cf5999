"""Whether a function has an infinite mean over a prior, which no average of draws can show.

The function is followed along lines through the prior's scores. Its mean is infinite if it grows
as fast as 1 / distance towards a pole, or as fast as 1 / (the chance that lies beyond) in a tail.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import log_ndtr, ndtri

from mocu.arrays import Floats
from mocu.errors import InputError
from mocu.inputs.priors.joint import JointPrior

POLE_PLACES = np.linspace(-6, 6, 97) + 0.0123
"""Scores between which poles are sought; shifted, so that round numbers do not hit one."""
TAIL_PLACES = np.arange(1.5, 7.1, 0.5)
CRITICAL = 0.95
"""A power of growth that counts as 1."""
ZOOMS = 7
MAX_STARTS = 16
CHUNK = 4096

OfScores = Callable[[Floats], Floats]
"""From (models, dimension) scores to values that are not negative, or NaN."""


def infinite_near(prior: JointPrior, function: OfScores, poles: bool = True) -> Floats | None:
    """The scores (1, dimension) of a model near which the mean diverges, if there is one."""
    continuous = [k for k, each in enumerate(prior.coordinates) if each.weights is None]
    if not continuous:
        return None
    with np.errstate(all="ignore"):
        starts = _starts(prior)
        axes = np.eye(prior.dimension)[continuous]
        behind, ahead = _along(function, starts[:1], axes, np.array([-0.7, 0.9])).T
        known = np.array([x for x in (*behind, *ahead) if np.isfinite(x)])
        typical = float(np.median(known)) if len(known) else 0.0
        origins = np.repeat(starts, len(axes), axis=0)
        directions = np.tile(axes, (len(starts), 1))
        # A pole at a − b = 0 is nearest along the slope, and may be far along every axis.
        slope = np.nan_to_num(np.log(ahead / behind), posinf=0, neginf=0) @ axes
        if np.count_nonzero(slope) > 1:
            origins = np.vstack([origins, starts[:1]])
            directions = np.vstack([directions, slope / np.linalg.norm(slope)])
        both = np.vstack([origins, origins]), np.vstack([directions, -directions])
        found = _heavy_tail(function, *both, typical)
        return _pole(function, origins, directions, typical) if found is None and poles else found


def _starts(prior: JointPrior) -> Floats:
    """The centre, and the centre with each value of each short list, such as a mixture's."""
    starts = [np.full(prior.dimension, 0.0123)]
    for k, (chances, _) in enumerate(prior.coordinates):
        if chances is not None:
            middles = (chances.cumsum() - chances / 2)[chances > 0]
            for score in ndtri(middles if len(middles) <= 8 else [0.1, 0.9]):
                starts.append(starts[0].copy())
                starts[-1][k] = score
    return np.array(starts[:MAX_STARTS])


def _along(function: OfScores, origins: Floats, directions: Floats, places: Floats) -> Floats:
    """(lines, places)"""
    origins = np.broadcast_to(origins, directions.shape)
    places = np.broadcast_to(places, (len(directions), places.shape[-1]))
    values = np.empty(places.shape)
    for first in range(0, len(places), step := CHUNK // places.shape[1]):
        lines = slice(first, first + step)
        scores = origins[lines, None] + places[lines, :, None] * directions[lines, None]
        found = _where_defined(function, scores.reshape(-1, scores.shape[2]))
        values[lines] = found.reshape(scores.shape[:2])
    return values


def _where_defined(function: OfScores, scores: Floats) -> Floats:
    """So far out a model may be invalid, which is not this search's concern."""
    try:
        return function(scores)
    except InputError:
        if len(scores) <= 3:
            return np.full(len(scores), np.nan)
        return np.concatenate([_where_defined(function, x) for x in np.array_split(scores, 2)])


def _heavy_tail(
    function: OfScores, origins: Floats, directions: Floats, typical: float
) -> Floats | None:
    beyond = log_ndtr(-TAIL_PLACES)
    for line, values in enumerate(_along(function, origins, directions, TAIL_PLACES)):
        count = int(np.append(np.isfinite(values), False).argmin())
        overflows = count < len(values) and values[count] == np.inf
        if count < 2 or not (overflows or TAIL_PLACES[count - 1] >= 5):
            continue
        last = count - 1
        power = np.log(values[last] / values[last - 1]) / (beyond[last - 1] - beyond[last])
        if power >= CRITICAL and values[last] * np.exp(beyond[last]) > 1e-3 * typical:
            return (origins[line] + TAIL_PLACES[last] * directions[line])[None]
    return None


def _pole(function: OfScores, origins: Floats, directions: Floats, typical: float) -> Floats | None:
    """Close in on the sharpest bend of each line, for as long as it stays sharp."""
    places = np.tile(POLE_PLACES, (len(origins), 1))
    before = np.zeros(len(origins))
    for _ in range(ZOOMS):
        logs = np.log(typical + _along(function, origins, directions, places))
        bends = np.nan_to_num(-np.diff(logs, 2))
        if not (sharp := bends.max(axis=1) > np.maximum(before / 5, 1e-9)).any():
            return None
        ends = bends.argmax(axis=1)[:, None] + [0, 2]
        low, high = np.take_along_axis(places, ends, axis=1)[sharp].T
        origins, directions = origins[sharp], directions[sharp]
        before = bends.max(axis=1)[sharp].clip(max=1)
        places = np.linspace(low, high, 18, axis=1)
    steps = np.array([1e-5, 1e-4, 1e-3])
    centres = places.mean(axis=1, keepdims=True)
    values = _along(function, origins, directions, centres + np.append(steps, -steps))
    near, middle, far = values.reshape(-1, 2, 3).T
    growing = near - middle >= 10**CRITICAL * (middle - far)
    infinite = (growing & (middle > 2 * far) & (near > 10 * typical)).any(axis=0)
    return (origins + (centres + 1e-6) * directions)[infinite][:1] if infinite.any() else None


def model_at(prior: JointPrior, scores: Floats) -> str:
    """In a message: the parameters there."""
    values = {name: x[0] for name, x in prior.at(scores).items()}
    return ", ".join(f"{k} = {x if isinstance(x, str) else f'{x:.3g}'}" for k, x in values.items())

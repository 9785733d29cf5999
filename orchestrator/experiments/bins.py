"""The bins of a numeric outcome that plans branch on. Binning can only understate its worth."""

from itertools import pairwise

import numpy as np

from mocu.arrays import Floats, ratio


def interval_labels(edges: Floats) -> tuple[str, ...]:
    inner = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(edges)]
    return f"below {edges[0]:.4g}", *inner, f"above {edges[-1]:.4g}"


def count_labels(edges: Floats, highest: int | None) -> tuple[str, ...]:
    """Each edge is the highest count of its bin. The last bin ends at `highest`, or never."""
    tops = edges.astype(int).tolist()
    if highest is not None:
        tops.append(highest)
    ranges = zip([0, *(top + 1 for top in tops)], tops, strict=False)
    labels = [str(low) if low == top else f"{low} to {top}" for low, top in ranges]
    return (*labels, f"above {tops[-1]}") if highest is None else tuple(labels)


def bin_chances(below: Floats) -> Floats:
    """From the distribution function at each edge (edges, models) to the chance of each bin."""
    return np.diff(below, axis=0, prepend=0.0, append=1.0).clip(0)


def edges_for(outcomes: Floats, bins: int) -> Floats:
    """Edges for a sample of outcomes: halfway between even steps and quantiles at even normal
    scores. They are fine where the mass is, yet not coarse in the tails or between modes."""
    from scipy.special import ndtr

    # A few bins cannot spare two for the far tails.
    reach = min(3.6, 1.5 * np.log(bins / 2)) if bins < 20 else 3.6
    ranks = ndtr(np.linspace(-reach, reach, 4 * bins)) * (len(outcomes) - 1)
    quantiles = np.interp(ranks, np.arange(len(outcomes)), np.sort(outcomes))
    steps = ratio(quantiles - quantiles[0], np.ptp(quantiles)) + np.linspace(0, 1, len(ranks))
    return np.unique(np.interp(np.linspace(0, 2, bins - 1), steps, quantiles))

"""Named distributions, as increasing functions of a standard normal score."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from mocu.arrays import Floats
from mocu.errors import InputError, suggestion

MAX_ATOMS = 1000

Bounds = tuple[float, float] | None


class _Friendly(NamedTuple):
    arguments: tuple[str, ...]
    scipy: Callable[..., tuple[str, dict[str, Any]]]
    shortcut: Callable[..., Floats] | None = None
    """Spares importing `scipy.stats`, which takes longer than most studies."""


def _positive(x: Any) -> Any:
    return np.where(np.greater(x, 0), x, np.nan)


def _scale(x: Any) -> Any:
    """Where another parameter sets it, a scale may be 0, as at the start of a grid."""
    return np.where(x >= 0, x, np.nan) if np.ndim(x) else _positive(x)


_FRIENDLY = {
    "normal": _Friendly(
        ("mean", "sd"),
        lambda mean, sd: ("norm", {"loc": mean, "scale": sd}),
        lambda z, mean, sd: mean + _scale(sd) * z,
    ),
    "lognormal": _Friendly(
        ("meanlog", "sdlog"),
        lambda meanlog, sdlog: ("lognorm", {"s": sdlog, "scale": np.exp(meanlog)}),
        lambda z, meanlog, sdlog: np.exp(meanlog + _scale(sdlog) * z),
    ),
    "uniform": _Friendly(
        ("low", "high"),
        lambda low, high: ("uniform", {"loc": low, "scale": high - low}),
        lambda z, low, high: low + _positive(high - low) * ndtr(z),
    ),
    "gamma": _Friendly(
        ("shape", "rate"), lambda shape, rate: ("gamma", {"a": shape, "scale": 1 / _positive(rate)})
    ),
}


def _friendly(name: Any, arguments: Mapping[str, Any]) -> tuple[_Friendly, list[Any]] | None:
    known = _FRIENDLY.get(name.strip().casefold()) if isinstance(name, str) else None
    if known is None:
        return None
    given = {key.casefold(): value for key, value in arguments.items()}
    if given.keys() != set(known.arguments):
        raise InputError(
            f"{name} takes {' and '.join(f'`{key}`' for key in known.arguments)}, but was given "
            f"{', '.join(f'`{key}`' for key in arguments) or 'nothing'}."
        )
    return known, [given[key] for key in known.arguments]


@cache
def _families() -> dict[str, Any]:
    from scipy import stats

    kinds = stats.rv_continuous | stats.rv_discrete
    return {key: value for key, value in vars(stats).items() if isinstance(value, kinds)}


def frozen(name: Any, arguments: Mapping[str, Any]) -> Any:
    """The `scipy.stats` distribution. Arguments may be arrays."""
    if not isinstance(name, str):
        if not hasattr(name, "ppf") or not hasattr(name, "isf"):
            raise InputError(f"{name!r} is neither a name nor a distribution of scipy.stats.")
        if arguments or (getattr(name, "shapes", None) and not hasattr(name, "dist")):
            raise InputError("give a distribution of scipy.stats its arguments: stats.beta(2, 3).")
        return name
    if found := _friendly(name, arguments):
        name, arguments = found[0].scipy(*found[1])
    families = _families()
    key = name.strip().casefold().removeprefix("scipy.stats.")
    if key not in families:
        choices = [*_FRIENDLY, "beta", *families]
        raise InputError(f"there is no distribution {name!r}. {suggestion(key, choices)}")
    spelt = {word.casefold(): word for word in (families[key].shapes or "").split(", ")}
    try:
        return families[key](
            **{spelt.get(word.casefold(), word.casefold()): x for word, x in arguments.items()}
        )
    except TypeError:
        shapes = f"{families[key].shapes}, " if families[key].shapes else ""
        raise InputError(
            f"{name} takes {shapes}loc and scale, but was given {', '.join(arguments) or 'none'}."
        ) from None


def few_atoms(name: Any, arguments: Mapping[str, Any]) -> tuple[Floats, Floats] | None:
    """The values and chances of a discrete distribution, if it has few enough to list."""
    if _friendly(name, arguments) or not hasattr(distribution := frozen(name, arguments), "pmf"):
        return None
    low, high = distribution.support()
    if not high - low < MAX_ATOMS:
        return None
    atoms = getattr(distribution, "xk", np.arange(low, high + 1)).astype(float)
    return atoms, distribution.pmf(atoms)


def _masses(distribution: Any, bounds: tuple[float, float]) -> tuple[Any, Any, Any]:
    """The chances below, between and above the bounds, which count as inside."""
    low, high = np.ceil(bounds[0]) - 1 if hasattr(distribution, "pmf") else bounds[0], bounds[1]
    below, above = distribution.cdf(low), distribution.sf(high)
    between = np.where(below < above, distribution.cdf(high) - below, distribution.sf(low) - above)
    if np.any(between <= 0):
        raise InputError(f"the distribution has no mass within `bounds` {list(bounds)}.")
    return below, between, above


def log_density(name: Any, arguments: Mapping[str, Any], bounds: Bounds, values: Floats) -> Floats:
    if not hasattr(distribution := frozen(name, arguments), "logpdf"):
        raise InputError("a discrete distribution has no density.")
    with np.errstate(all="ignore"):
        return distribution.logpdf(values) - (
            np.log(_masses(distribution, bounds)[1]) if bounds else 0.0
        )


def at_scores(
    name: Any, arguments: Mapping[str, Any], scores: Floats, bounds: Bounds = None
) -> Floats:
    """The quantiles that match standard normal `scores`."""
    with np.errstate(all="ignore"):
        if bounds:
            below, between, above = _masses(frozen(name, arguments), bounds)
            under = below + between * ndtr(scores)
            over = above + between * ndtr(-scores)
            scores = np.where(under < over, ndtri(under), -ndtri(over))
        if (found := _friendly(name, arguments)) and found[0].shortcut:
            values = found[0].shortcut(scores, *found[1])
        else:
            # Each tail from its own side, where its chance is not rounded to 1.
            distribution = frozen(name, arguments)
            upper = scores > 0
            tail = ndtr(-np.abs(scores))
            if any(map(np.ndim, arguments.values())):
                values = np.where(upper, distribution.isf(tail), distribution.ppf(tail))
            else:
                values = np.empty(len(scores))
                values[upper], values[~upper] = (
                    distribution.isf(tail[upper]),
                    distribution.ppf(tail[~upper]),
                )
    if np.isnan(values).any():
        at = np.isnan(values).argmax()
        shown = (
            f"{key} = {np.broadcast_to(x, values.shape)[at]:g}" for key, x in arguments.items()
        )
        label = name if isinstance(name, str) else "the distribution"
        raise InputError(f"{label} is not defined for {', '.join(shown) or 'its arguments'}.")
    return values.clip(*bounds) if bounds else values

"""Named distributions, as increasing functions of a standard normal score."""

from collections.abc import Callable, Mapping
from functools import cache
from types import SimpleNamespace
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


def _with_classic_names(variable: Any) -> SimpleNamespace:
    """One of SciPy's random variables, such as `stats.Normal()`, as a frozen distribution."""
    if np.ndim(variable.median()):
        raise InputError("give a distribution of scipy.stats one number for each argument.")
    methods = {"ppf": variable.icdf, "isf": variable.iccdf, "cdf": variable.cdf}
    methods |= {"sf": variable.ccdf, "support": variable.support}
    if any(base.__name__ == "DiscreteDistribution" for base in type(variable).__mro__):
        # SciPy 1.17 cannot invert the far upper tail of those from `make_distribution`.
        methods["isf"] = lambda tail: variable.icdf(1 - np.maximum(tail, 1e-15))
        return SimpleNamespace(**methods, pmf=variable.pmf)
    return SimpleNamespace(**methods, pdf=variable.pdf, logpdf=variable.logpdf)


def frozen(name: Any, arguments: Mapping[str, Any]) -> Any:
    """The `scipy.stats` distribution. Arguments may be arrays."""
    if not isinstance(name, str):
        if hasattr(name, "icdf") and not isinstance(name, type) and not arguments:
            return _with_classic_names(name)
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
    shapes = (families[key].shapes or "").split(", ")
    # Letter case counts only where it tells shapes apart, as it does the `n` and `N` of hypergeom.
    spelt = {word.casefold(): word for word in shapes} | {word: word for word in shapes}
    named = {spelt.get(w, spelt.get(w.casefold(), w.casefold())): x for w, x in arguments.items()}
    try:
        return families[key](**named)
    except TypeError:
        placing = "loc" if hasattr(families[key], "pmf") else "loc and scale"
        takes = ", ".join(filter(None, [*shapes, placing]))
        raise InputError(
            f"{name} takes {takes}, but was given {', '.join(arguments) or 'none'}."
        ) from None


def few_atoms(
    name: Any, arguments: Mapping[str, Any], bounds: Bounds
) -> tuple[Floats, Floats] | None:
    """The values and chances of a discrete distribution, if it has few enough to list."""
    if _friendly(name, arguments) or not hasattr(distribution := frozen(name, arguments), "pmf"):
        return None
    low, high = distribution.support()
    family = getattr(distribution, "dist", distribution)
    if hasattr(family, "xk"):  # it was made from values, which need not be whole numbers
        atoms, chances = family.xk + float(low - family.xk[0]), family.pk
        inside = (atoms >= bounds[0]) & (atoms <= bounds[1]) if bounds else chances >= 0
        if not chances[inside].any():
            raise _no_mass(bounds)
        return atoms[inside], chances[inside]
    if bounds or not high - low < MAX_ATOMS:
        return None
    atoms = low + np.arange(round(high - low) + 1.0)
    if low % 1:  # rounding could hide such a value from `pmf`
        return atoms, np.diff(distribution.cdf(atoms + 0.5), prepend=0)
    return atoms, distribution.pmf(atoms)


def _no_mass(bounds: Bounds) -> InputError:
    return InputError(f"the distribution has no mass within `bounds` {list(bounds or ())}.")


def _masses(distribution: Any, bounds: tuple[float, float]) -> tuple[Any, Any, Any]:
    """The chances below, between and above the bounds, which count as inside."""
    low, high = bounds
    if hasattr(distribution, "pmf"):
        shift = distribution.ppf(0.5) % 1
        low = np.ceil(low - shift - 1e-9) - 1 + np.where(shift, shift + 0.5, 0)
    below, above = distribution.cdf(low), distribution.sf(high)
    between = np.where(below < above, distribution.cdf(high) - below, distribution.sf(low) - above)
    if np.any(between <= 0):
        raise _no_mass(bounds)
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

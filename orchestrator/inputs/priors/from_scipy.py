"""SciPy's distributions as the tables that a study file would hold, which a campaign can store."""

from typing import Any

import numpy as np

_LEVELS = np.array([0.013, 0.31, 0.57, 0.991])
_RENAMED = {"StandardNormal": "norm", "Normal": "norm", "Binomial": "binom"}


def is_from_scipy(given: object) -> bool:
    return hasattr(given, "ppf") or hasattr(given, "icdf")


def table_of(given: Any) -> dict[str, Any]:
    """By name or by its values where that can be done; otherwise it holds the object itself."""
    if isinstance(given, type):
        raise ValueError(f"give {given.__name__} its arguments, as in stats.Normal(mu=0, sigma=1).")
    found = _of_frozen(given) if hasattr(given, "ppf") else _of_variable(given)
    return found or {"distribution": given}


def _named(name: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
    if any(np.ndim(x) or not np.isfinite(x) for x in arguments.values()):
        return None
    plain = {key: float(x) for key, x in arguments.items()}
    return {"distribution": f"scipy.stats.{name}", "arguments": plain}


def _of_frozen(frozen: Any) -> dict[str, Any] | None:
    from scipy import stats

    family = getattr(frozen, "dist", frozen)
    if hasattr(family, "xk"):
        shift = frozen.support()[0] - family.xk[0]
        return {"values": (family.xk + shift).tolist(), "weights": family.pk.tolist()}
    if family is frozen or not isinstance(getattr(stats, family.name, None), type(family)):
        return None
    names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    return _named(family.name, dict(zip(names, frozen.args, strict=False)) | frozen.kwds)


def _of_variable(variable: Any) -> dict[str, Any] | None:
    """Of the family of `stats.Normal()`, whose members do not say which classic one they are. So
    a name is inferred, and kept if the quantiles agree."""
    from scipy import stats

    if hasattr(variable, "components"):
        return {"mixture": list(variable.components), "weights": variable.weights.tolist()}
    inner = variable
    while hasattr(inner, "_dist"):  # shifted, scaled, truncated or otherwise transformed
        inner = inner._dist
    title = str(inner).partition("(")[0]
    family = getattr(stats, name := _RENAMED.get(title, title.lower()), None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete) or np.ndim(
        variable.median()
    ):
        return None
    shapes = (family.shapes or "").replace(",", " ").split()
    arguments = {shape: getattr(inner, shape, np.nan) for shape in shapes}
    cut = type(variable).__name__ == "TruncatedDistribution"
    whole = variable._dist if cut else variable
    quantiles = whole.icdf(_LEVELS)
    if isinstance(family, stats.rv_continuous):
        standard = family(**arguments).ppf(_LEVELS)
        scale = np.ptp(quantiles) / np.ptp(standard)
        arguments |= {"loc": quantiles[1] - scale * standard[1], "scale": scale}
    if not np.allclose(family(**arguments).ppf(_LEVELS), quantiles, 0, 1e-9 * np.ptp(quantiles)):
        return None
    table = _named(name, arguments)
    return table | {"bounds": [float(x) for x in variable.support()]} if table and cut else table

"""Nonlinear predictors and quantities, with their slopes in the parameters."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError
from mocu.inputs.expressions import Slopes
from mocu.inputs.user_code import UserFunction

RELATIVE_STEP = 1e-5


class BuiltIn(NamedTuple):
    """`{x}` stands for the factor, and the other fields for parameters."""

    predictor: str
    parameters: Mapping[str, str]
    """Each parameter's name, and the letter that may replace it."""
    quantities: Mapping[str, str]
    family: str = "normal"


_TMAX = "(log({absorption} / {elimination}) / ({absorption} - {elimination}))"
_LEVEL = "{scale} * (exp(-{elimination} * {x}) - exp(-{absorption} * {x}))"
BUILT_IN = {
    "logistic": BuiltIn(
        "{slope} * ({x} - {location})",
        {"location": "a", "slope": "b"},
        {f"ed{n}": f"{{location}} + logit({n / 100}) / {{slope}}" for n in (5, 10, 50, 90, 95)},
        "binomial",
    ),
    "emax": BuiltIn(
        "{e0} + {emax} * {x}^{hill} / ({ed50}^{hill} + {x}^{hill})",
        {"e0": "e0", "emax": "emax", "ed50": "ec50", "hill": "h"},
        {"ed90": "{ed50} * 9^(1 / {hill})"},
    ),
    "compartmental": BuiltIn(
        _LEVEL,
        {"elimination": "e", "absorption": "a", "scale": "s"},
        {
            "auc": "{scale} * (1 / {elimination} - 1 / {absorption})",
            "tmax": _TMAX,
            "cmax": _LEVEL.replace("{x}", _TMAX),
        },
    ),
}


def spelled_out(
    name: str, factors: Sequence[str], parameters: Collection[str]
) -> tuple[str, dict[str, str]]:
    """A built-in predictor and its quantities, as expressions in the study's names."""
    built_in, given = BUILT_IN[name], {key.casefold(): key for key in parameters}
    if len(factors) != 1:
        raise InputError(
            f"{name} takes one numeric factor, not {len(factors)}. For more, write the predictor "
            "as an expression."
        )
    fields = {"x": f"`{factors[0]}`", "hill": "1"}
    for word, letter in built_in.parameters.items():
        if found := given.get(word, given.get(letter)):
            fields[word] = f"`{found}`"
        elif word not in fields:
            needed = ", ".join(key for key in built_in.parameters if key != "hill")
            raise InputError(f"{name} needs the `parameters` {needed}, and {word!r} is missing.")
    quantities = {key: text.format(**fields) for key, text in built_in.quantities.items()}
    return built_in.predictor.format(**fields), quantities


class Differenced:
    """A user's function, with slopes by central differences. It serves as an `Expression` does.

    It gets whole arrays if, on the `sample`, that gives what single numbers give.
    """

    def __init__(
        self, function: Callable[..., Any], sample: Mapping[str, Any], scales: Mapping[str, float]
    ) -> None:
        self._function, self._scales = UserFunction(function, sample), scales
        self.names, self.text = self._function.takes, self._function.name
        if not self.names:
            raise InputError(f"{self.text}() takes none of {', '.join(sample)}.")
        singly, self._function = self(sample), UserFunction(function, sample, vectorized=True)
        try:
            alike = np.allclose(self(sample), singly, rtol=1e-10, atol=0)
        except InputError:
            alike = False
        self._function = UserFunction(function, sample, vectorized=alike)

    def __call__(self, values: Mapping[str, Any]) -> Floats:
        arrays = np.broadcast_arrays(*(values[name] for name in self.names))
        flat = self._function({n: x.flatten() for n, x in zip(self.names, arrays, strict=True)})
        if flat.size != arrays[0].size:
            raise InputError(f"{self.text}() must return one number.")
        return flat.reshape(arrays[0].shape)

    def with_slopes(self, values: Mapping[str, Any], by: Collection[str]) -> tuple[Floats, Slopes]:
        slopes = {}
        for name in (name for name in self.names if name in by):
            step = RELATIVE_STEP * np.maximum(np.abs(values[name]), 0.01 * self._scales[name])
            above, below = (self({**values, name: values[name] + s}) for s in (step, -step))
            slopes[name] = (above - below) / (2 * step)
        return self(values), slopes

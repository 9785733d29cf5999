"""Nonlinear predictors and quantities, with their slopes in the parameters."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError
from mocu.inputs.expressions import Expression, Slopes
from mocu.inputs.priors.joint import Values
from mocu.inputs.quantities import Quantity
from mocu.inputs.user_code import Code, Formula, Function, UserFunction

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
    built_in = BUILT_IN[name]
    given = {key.casefold(): key for key in parameters}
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


class Curve(Quantity):
    """A quantity of arrays that broadcast, with slopes: exact, or by central differences.

    `draws` are typical parameters, and `others` a few values of each other name on offer. A
    function gets whole arrays if, on those, that gives what single numbers give.
    """

    def __init__(
        self, given: Formula, code: Code, draws: Values, others: Values, more: Collection[str] = ()
    ) -> None:
        sample = {name: x[:: -(-len(x) // 3), None] for name, x in draws.items()} | others
        super().__init__("", given, [*sample, *more], code)
        if isinstance(self._source, str):
            self._source = Expression(f"`{self._source}`", self.names)
        if not self.is_function:
            return
        if not self.names or set(self.names) - set(sample):
            raise InputError(f"{self.text}() must take some of {', '.join(sample)}, and no others.")
        numeric = {name: x for name, x in draws.items() if x.dtype.kind == "f"}
        self._scales = {name: float(np.abs(x).mean()) or 100.0 for name, x in numeric.items()}
        plain = self._source
        singly = self.values(sample)
        self._source = UserFunction(code.named(cast(Function, given)), sample, vectorized=True)
        with suppress(InputError):
            if np.allclose(self.values(sample), singly, rtol=1e-10, atol=0):
                return
        self._source = plain

    def values(self, named: Mapping[str, Any]) -> Floats:
        if isinstance(self._source, Expression):
            return self._source(named)
        arrays = np.broadcast_arrays(*(named[name] for name in self.names))
        flat = {name: x.flatten() for name, x in zip(self.names, arrays, strict=True)}
        return self(flat).reshape(arrays[0].shape)

    def with_slopes(self, values: Mapping[str, Any], by: Collection[str]) -> tuple[Floats, Slopes]:
        if isinstance(self._source, Expression):
            return self._source.with_slopes(values, by)
        slopes = {}
        for name in (name for name in self.names if name in by):
            step = RELATIVE_STEP * np.maximum(np.abs(values[name]), 0.01 * self._scales[name])
            above, below = (self.values({**values, name: values[name] + s}) for s in (step, -step))
            slopes[name] = (above - below) / (2 * step)
        return self.values(values), slopes

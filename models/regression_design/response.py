"""One model of the response, and its information vector f(x) under each prior draw."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError, located, suggestion
from mocu.inputs.priors.joint import Values
from mocu.inputs.user_code import Code, Function, model_text
from mocu.models.regression_design.curves import BUILT_IN, Curve, spelled_out
from mocu.models.regression_design.links import LINKS, USUAL_LINKS, root_weight
from mocu.models.regression_design.region import Region
from mocu.models.regression_design.schema import Regression

Inputs = dict[str, Any]
"""What a model needs to know of some points. The last axis of each array runs over them."""
MATRIX = "(model matrix)"
SCALE = "(scale)"
"""Keys of `Inputs`, beside the factors: a formula's columns, and a multiplier of f."""


def part_of(inputs: Inputs, points: Any) -> Inputs:
    return {key: array[..., points] for key, array in inputs.items()}


def count_of(inputs: Inputs) -> int:
    return next(iter(inputs.values())).shape[-1]


class Response:
    """f = ∇η × |dμ/dη| / sd(y), so that a run's Fisher information is f f'.

    `names` lists the coefficients that the analysis will estimate.
    """

    def __init__(
        self,
        given: Regression,
        region: Region,
        draws: Values,
        columns: list[str] | None,
        code: Code,
    ) -> None:
        if not columns and (clash := draws.keys() & region.names):
            raise InputError(f"{min(clash)!r} is both a factor and a parameter. Rename one.")
        self.curve: Curve | None = None
        self.quantities: dict[str, str] = {}
        self.family: str = given.family or "normal"
        self.link: str = given.link or (USUAL_LINKS[self.family] if columns else "identity")
        rows = np.linspace(0, len(region.points) - 1, 7).astype(int)
        some = region.columns(region.points[rows])
        if columns:
            self.names = _coefficients(columns, given, draws)
        else:
            with located("predictor"):
                self.curve = Curve(self._written(given, region, draws, code), code, draws, some)
            for name in given.known:
                if name not in draws:
                    raise InputError(f"known: {name!r} is no parameter. {suggestion(name, draws)}")
            self.names = [n for n in draws if n in self.curve.names and n not in given.known]
            if not self.names:
                raise InputError(f"{self.curve.text!r} uses none of the `parameters` to estimate.")
        with located("sd"):
            self._sd = Curve(given.sd, code, draws, {"mean": np.full(7, 0.5)} | some)
            if (
                isinstance(given.sd, float)
                and given.sd != 1
                and self.family in ("binomial", "poisson")
            ):
                raise InputError(f"the mean fixes the variance of a {self.family} response.")
        self._fixed_sd = given.sd if isinstance(given.sd, float) else None
        used = [*(self.curve.names if self.curve else ()), *self._sd.names]
        self.uses = {*used, *self.names}
        """Every name that the response depends on."""
        self.differenced = self.curve is not None and self.curve.is_function
        """Its slopes come from differences of a user's function, which are slow and noisy."""
        self.factors = [name for name in region.names if name in used]
        self._plain = (self.family, self.link) == ("normal", "identity")
        self.linear = self._plain and set(used) <= set(self.factors)
        """Whether f is the same under every draw."""
        if not self.linear:
            self.require_values(draws)

    def _written(self, given: Regression, region: Region, draws: Values, code: Code) -> Function:
        """The predictor, with a built-in one spelled out."""
        text = given.predictor or ""
        if callable(text) or (code.file and text.isidentifier() and text not in BUILT_IN):
            return text
        if (name := text.strip().casefold()) in BUILT_IN:
            numeric = [axis.name for axis in region.axes if not axis.labels]
            text, self.quantities = spelled_out(name, numeric, draws)
            self.family = given.family or BUILT_IN[name].family
            self.link = given.link or ("logit" if name == "logistic" else "identity")
        elif text.strip().isidentifier():
            advice = suggestion(text, BUILT_IN)
            raise InputError(f"{text!r} is not built in, and there is no `file`. {advice}")
        return text

    def require_values(self, draws: Values) -> None:
        if missing := [name for name in self.names if name not in draws]:
            raise InputError(
                f"the design depends on the coefficients, so `parameters` needs a value or a "
                f"prior for each of {', '.join(map(repr, self.names))}; {missing[0]!r} is missing."
            )

    def information(self, draws: Values, inputs: Inputs, of_mean: bool = False) -> Floats:
        """f, or the gradient of the mean: (draws, coefficients, points), or 1 for the draws."""
        values = {name: x[:, None] for name, x in draws.items()} | inputs
        with np.errstate(all="ignore"):
            eta, slopes = self._predictor(draws, values, count_of(inputs))
            if of_mean:
                scale = 1.0 if self._plain else LINKS[self.link].slope(eta)
            else:
                scale = inputs.get(SCALE, 1.0) / self._noise(values, eta)
                scale = scale if self._plain else scale * root_weight(self.family, self.link, eta)
            if np.ndim(scale) or scale != 1:
                slopes = slopes * np.atleast_2d(scale)[:, None]
            if not (self.linear and slopes is inputs.get(MATRIX)) and not np.isfinite(slopes.sum()):
                raise self._undefined(draws, inputs, slopes)
        return slopes

    def _predictor(
        self, draws: Values, values: Mapping[str, Any], points: int
    ) -> tuple[Any, Floats]:
        if self.curve is None:
            matrix = values[MATRIX]
            if not all(name in draws for name in self.names):
                return None, matrix[None]
            return np.column_stack([draws[name] for name in self.names]) @ matrix, matrix[None]
        eta, by_name = self.curve.with_slopes(values, self.names)
        slopes = np.empty((len(draws[self.names[0]]), len(self.names), points))
        for k, name in enumerate(self.names):
            slopes[:, k] = by_name.get(name, 0.0)
        return eta, slopes

    def _noise(self, values: Mapping[str, Any], eta: Any) -> Any:
        if self._fixed_sd is not None:
            return self._fixed_sd
        mean = {} if eta is None else {"mean": LINKS[self.link].mean(eta)}
        sd = self._sd.values({**mean, **values})
        return np.where(sd > 0, sd, np.nan)

    def _undefined(self, draws: Values, inputs: Inputs, slopes: Floats) -> InputError:
        draw, _, point = np.unravel_index(np.isfinite(slopes).argmin(), slopes.shape)
        factors = {name: x for name, x in inputs.items() if name not in (MATRIX, SCALE)}
        model = f" for the model {model_text(draws, int(draw))}" if draws else ""
        return InputError(
            f"the information is not finite at {model_text(factors, int(point))}{model}: the "
            f"predictor or its slope is undefined there, sd is not positive, or a {self.family} "
            "response cannot have that mean. Narrow the region or the prior."
        )


def plain_name(name: str) -> str:
    """`I(x ** 2)` is `x^2`, `(Intercept)` is `intercept`, and `g[T.b]` is `g[b]`."""
    name = re.sub(r"\s|`", "", name).replace("**", "^").replace("[T.", "[")
    return re.sub(r"^I?\((.*)\)$", r"\1", name).casefold()


def _coefficients(columns: list[str], given: Regression, draws: Values) -> list[str]:
    if given.known:
        raise InputError("known: every coefficient of a formula is estimated.")
    if given.coefficients is None:
        spelled = {plain_name(name): name for name in draws}
        return [spelled.get(plain_name(name), name) for name in columns]
    if not len(set(given.coefficients)) == len(given.coefficients) == len(columns):
        raise InputError(f"`coefficients` needs a different name for each of {', '.join(columns)}.")
    return given.coefficients

"""The `[model]` table of a regression design."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, Unpack

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from mocu.inputs.priors import Prior
from mocu.inputs.schema import DataFile, Price, Schema, Seed
from mocu.inputs.user_code import Function
from mocu.planning.design import Design
from mocu.study import OneOffModel, WithCode

if TYPE_CHECKING:
    from mocu.engine.backend import Options
    from mocu.models.regression_design.answer import OptimalDesign

MAX_CANDIDATES = 5 * 10**6
MAX_RUNS = 10**6


def _plain(given: Any) -> Any:
    """Arrays and data frames, as the lists and tables that a study file would hold."""
    if hasattr(given, "columns") and hasattr(given, "to_dict"):
        return given.to_dict("list")
    if isinstance(given, dict):
        return {key: _plain(value) for key, value in given.items()}
    return np.asarray(given).tolist() if hasattr(given, "tolist") or type(given) is range else given


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _quantities(given: Any) -> Any:
    """A list of numbers is one quantity: a combination of the coefficients."""
    items = _listed(_plain(given))
    return [items] if items and isinstance(items[0], int | float) else items


Positive = Annotated[float, Field(gt=0)]
Matrix = Annotated[float | list[float] | list[list[float]], BeforeValidator(_plain)]
"""A number stands for that multiple of the identity, and a list for a diagonal."""
Runs = Annotated[DataFile | dict[str, list[float] | list[str]], BeforeValidator(_plain)]
"""A table with a column for each factor: a file, or the columns themselves."""


class Factor(Schema):
    """An interval, a grid on it, or listed levels. A bare list gives the levels."""

    low: float | None = None
    high: float | None = None
    points: Annotated[int, Field(ge=2, le=MAX_CANDIDATES)] | None = None
    step: Positive | None = None
    levels: list[float] | list[str] | None = None

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: Any) -> Any:
        given = _plain(given)
        return given if isinstance(given, dict | Factor) else {"levels": _listed(given)}

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.levels is not None:
            if (self.low, self.high, self.points, self.step) != (None,) * 4:
                raise ValueError("give either `levels`, or `low` and `high`.")
            if not self.levels:
                raise ValueError("the region is empty: this factor has no levels.")
        elif self.low is None or self.high is None:
            raise ValueError("give `low` and `high`, or a list of levels.")
        elif self.low >= self.high:
            raise ValueError("the region is empty: `low` must be below `high`.")
        elif self.points and self.step:
            raise ValueError("give `points` or `step`, not both.")
        elif self.step and (self.high - self.low) / self.step > MAX_CANDIDATES:
            raise ValueError(f"`step` gives more than {MAX_CANDIDATES:,} points.")
        return self


class Criterion(Schema):
    type: Literal["D", "A", "c", "prediction"]
    name: str | None = None
    of: Annotated[list[Function | list[float]], BeforeValidator(_quantities)] = []
    """The quantities of interest; by default, every coefficient."""
    weights: Annotated[list[Price], BeforeValidator(_plain)] | None = None
    """For A, of each quantity's variance."""
    matrix: Matrix | None = None
    """For A, the matrix in tr(A P⁻¹)."""
    at: Runs | None = None
    """For prediction; by default, the whole region."""
    weight: Price | None = None
    """In a combination: 1, or 0 for a criterion with `at_least`."""
    at_least: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The least efficiency allowed."""

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: Any) -> Any:
        return {"type": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "c" and len(self.of) != 1:
            raise ValueError("c needs `of`: one quantity, or one list of coefficients.")
        if self.type != "A" and (self.weights, self.matrix) != (None, None):
            raise ValueError("`weights` and `matrix` go with the criterion A.")
        if self.matrix is not None and (self.of or self.weights):
            raise ValueError("give `matrix`, or `of` and `weights`, not both.")
        if self.of if self.type == "prediction" else self.at is not None:
            raise ValueError("prediction takes `at`, and the other criteria take `of`.")
        return self

    @property
    def share(self) -> float:
        return float(self.at_least is None) if self.weight is None else self.weight


class Regression(Schema):
    """One model of the response."""

    formula: str | None = None
    """A predictor that is linear in its coefficients."""
    predictor: Function | None = None
    """A nonlinear one: `logistic`, `emax`, `compartmental`, an expression or a function."""
    family: Literal["normal", "binomial", "poisson", "gamma"] | None = None
    link: Literal["identity", "logit", "probit", "cloglog", "log", "inverse", "sqrt"] | None = None
    sd: Positive | str = 1.0
    """Of normal noise; or the coefficient of variation of gamma noise."""
    parameters: dict[str, Prior] = Field({}, max_length=1000)
    coefficients: list[str] | None = None
    """Other names for a formula's columns."""
    known: Annotated[list[str], BeforeValidator(_listed)] = []
    """Parameters of a nonlinear predictor that the analysis will not estimate."""
    prior_precision: Literal["parameters"] | Matrix | None = None
    prior_covariance: Matrix | None = None

    @property
    def predictors(self) -> int:
        return (self.formula is not None) + (self.predictor is not None)


class Rival(Regression):
    """Keys that it leaves out come from `[model]`."""

    name: str | None = None
    weight: Positive = 1.0


class RegressionDesign(Regression, WithCode, OneOffModel):
    kind: Literal["regression-design"] = "regression-design"
    factors: dict[str, Factor] = Field({}, max_length=100)
    candidates: Runs | None = None
    where: Annotated[list[str], BeforeValidator(_listed)] = []
    rivals: list[Rival] = Field([], max_length=100)
    criterion: Annotated[list[Criterion], BeforeValidator(_listed)] = Field(
        default_factory=lambda: [Criterion(type="D")], min_length=1, max_length=20
    )
    runs: Annotated[int, Field(ge=1, le=MAX_RUNS)] | None = None
    cost: Positive | str | None = None
    budget: Positive | None = None
    exact: Literal["both", "rounding", "exchange", "none"] = "both"
    earlier: Runs | None = None
    compare: Runs | None = None
    draws: Annotated[int, Field(ge=16, le=200_000)] = 1024
    efficiency: Annotated[float, Field(ge=0.5, le=1 - 1e-9)] = 0.999999
    seed: Seed | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        counts = [rival.predictors or self.predictors for rival in self.rivals] or [self.predictors]
        if set(counts) != {1}:
            raise ValueError("give either `formula` or `predictor`, for each model.")
        if bool(self.factors) == (self.candidates is not None):
            raise ValueError("give the region as either `factors` or `candidates`.")
        if not any(criterion.share for criterion in self.criterion):
            raise ValueError("every criterion is a constraint. Give one of them a `weight`.")
        return self

    def solve(self, title: str, design: Design, **options: Unpack["Options"]) -> "OptimalDesign":
        from mocu.models.regression_design.solving import solve

        return solve(self, title, design, **options)

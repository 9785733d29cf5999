"""The `[model]` table of a regression design."""

from typing import Annotated, Any, Literal, Self, Unpack

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from mocu.engine.backend import Options
from mocu.inputs.priors.schema import Prior
from mocu.inputs.schema import Names, Positive, Price, Schema, Seed, TableSource, listed
from mocu.inputs.user_code import Function
from mocu.models.regression_design.answer import OptimalDesign
from mocu.planning.design import Design
from mocu.study import OneOffModel, WithCode

MAX_CANDIDATES = 5 * 10**6
MAX_RUNS = 10**6


def _plain(given: Any) -> Any:
    return np.asarray(given).tolist() if hasattr(given, "__array__") else given


def _quantities(given: Any) -> Any:
    """A list of numbers is one quantity: a combination of the coefficients."""
    items = listed(given)
    return (
        [items]
        if isinstance(items, list | tuple) and items and isinstance(items[0], int | float)
        else items
    )


Matrix = Annotated[float | list[float] | list[list[float]], BeforeValidator(_plain)]
"""A number stands for that multiple of the identity, and a list for a diagonal."""
Levels = Annotated[list[float] | list[str], BeforeValidator(listed)]
CriterionType = Literal["D", "A", "c", "prediction"]
_Quantity = Function | list[float]


class Factor(Schema):
    """An interval, a grid on it, or listed levels. A bare list gives the levels."""

    low: float | None = None
    """The lower end."""
    high: float | None = None
    """The upper end."""
    points: Annotated[int, Field(ge=2, le=MAX_CANDIDATES)] | None = None
    """So many evenly spaced levels, in place of the whole interval."""
    step: Positive | None = None
    """Levels this far apart, in place of the whole interval."""
    levels: Levels | None = None
    """Text makes the factor categorical."""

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
    """What a design should make precise. A bare word gives the `type`."""

    type: CriterionType
    """The determinant, a sum of variances, one variance, or the mean variance of a prediction."""
    name: str | None = None
    """How tables call it."""
    of: Annotated[
        list[_Quantity],
        BeforeValidator(_quantities, json_schema_input_type=_Quantity | list[_Quantity]),
    ] = []
    """The quantities of interest; by default, every coefficient."""
    weights: Annotated[list[Price], BeforeValidator(listed)] | None = None
    """For A, of each quantity's variance."""
    matrix: Matrix | None = None
    """For A, the matrix in tr(A P⁻¹)."""
    at: TableSource | None = None
    """For prediction; by default, the whole region."""
    weight: Price | None = None
    """In a combination: 1, or 0 for a criterion with `at_least`."""
    at_least: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The least efficiency allowed."""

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


def _factor(given: Any) -> Any:
    return given if isinstance(given, dict | Factor) else {"levels": given}


def _criteria(given: Any) -> Any:
    items = given if isinstance(given, list | tuple) else [given]
    return [{"type": item} if isinstance(item, str) else item for item in items]


_Factor = Annotated[Factor, BeforeValidator(_factor, json_schema_input_type=Factor | Levels)]
_Criterion = Criterion | CriterionType
_Criteria = Annotated[
    list[Criterion],
    Field(min_length=1, max_length=20),
    BeforeValidator(_criteria, json_schema_input_type=_Criterion | list[_Criterion]),
]


class Regression(Schema):
    """One model of the response."""

    formula: str | None = None
    """A predictor that is linear in its coefficients."""
    predictor: Function | None = None
    """A nonlinear one: `logistic`, `emax`, `compartmental`, an expression or a function."""
    family: Literal["normal", "binomial", "poisson", "gamma"] | None = None
    """The distribution of a response; `normal` by default."""
    link: Literal["identity", "logit", "probit", "cloglog", "log", "inverse", "sqrt"] | None = None
    """From the mean to the predictor. By default the family's usual one for a formula."""
    sd: Positive | Function = 1.0
    """Of normal noise; or the coefficient of variation of gamma noise."""
    parameters: dict[str, Prior] = Field({}, max_length=1000)
    """A value or a prior for each parameter of the predictor, or column of the formula."""
    coefficients: list[str] | None = None
    """Other names for a formula's columns."""
    known: Names = []
    """Parameters of a nonlinear predictor that the analysis will not estimate."""
    prior_precision: Literal["parameters"] | Matrix | None = None
    """What the analysis knows beforehand. `parameters` takes it from their covariance."""
    prior_covariance: Matrix | None = None
    """The inverse of `prior_precision`, in its place."""

    @property
    def predictors(self) -> int:
        return (self.formula is not None) + (self.predictor is not None)


class Rival(Regression):
    """Keys that it leaves out come from `[model]`."""

    name: str | None = None
    """How tables call it. By default its formula or predictor."""
    weight: Positive = 1.0
    """Of its efficiency, in the geometric mean over the rivals."""


class RegressionDesign(Regression, WithCode, OneOffModel):
    """Where to place the runs of a linear, generalised linear or nonlinear regression."""

    kind: Literal["regression-design"] = "regression-design"
    """Which sort of model this is."""
    factors: dict[str, _Factor] = Field({}, max_length=100)
    """The region: an interval, a grid or levels for each factor."""
    candidates: TableSource | None = None
    """The region, in place of `factors`: a table with a row for each allowed point."""
    where: Names = []
    """Conditions that every point must meet."""
    rivals: list[Rival] = Field([], max_length=100)
    """Several models, all of which the design should serve."""
    criterion: _Criteria = Field(default_factory=lambda: [Criterion(type="D")])
    """One, or several whose efficiencies are combined. By default D."""
    runs: Annotated[int, Field(ge=1, le=MAX_RUNS)] | None = None
    """How many to make. Without it or a `budget`, there is only the continuous design."""
    cost: Positive | Function | None = None
    """Of one run: a number, or an expression or function of the factors."""
    budget: Positive | None = None
    """The total cost of the runs."""
    exact: Literal["both", "rounding", "exchange", "none"] = "both"
    """How the continuous design becomes whole runs."""
    earlier: TableSource | None = None
    """A table of runs already made."""
    compare: TableSource | None = None
    """A table of your own design, to be rated."""
    draws: Annotated[int, Field(ge=16, le=200_000)] = 1024
    """The most models in an average over the prior."""
    efficiency: Annotated[float, Field(ge=0.5, le=1 - 1e-9)] = 0.999999
    """What the certificate must reach."""
    seed: Seed | None = None
    """Of the run sheet, the exchange search and sampled priors. By default the design's."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        counts = [rival.predictors or self.predictors for rival in self.rivals] or [self.predictors]
        if set(counts) != {1}:
            raise ValueError("give either `formula` or `predictor`, for each model.")
        if bool(self.factors) == (self.candidates is not None):
            raise ValueError("give the region as either `factors` or `candidates`.")
        if not any(criterion.share for criterion in self.criterion):
            raise ValueError("every criterion is a constraint. Give one of them a `weight`.")
        if self.coefficients and not (self.formula or any(rival.formula for rival in self.rivals)):
            raise ValueError("`coefficients` names the columns of a `formula`, and there is none.")
        if self.predictors and self.rivals and all(rival.predictors for rival in self.rivals):
            raise ValueError("this `formula` or `predictor` is not used. Add it to the `rivals`.")
        return self

    def solve(self, title: str, design: Design, **options: Unpack[Options]) -> OptimalDesign:
        """Find the continuous optimum and, if there is a size, a design in whole runs."""
        from mocu.models.regression_design.solving import solve

        return solve(self, title, design, **options)

"""The `[model]` table of a sample-size study."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, Unpack

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from mocu.arrays import Ints
from mocu.experiments.schema import Group, Measured
from mocu.inputs.priors import Parameters, Prior
from mocu.inputs.schema import Positive, Price, Schema, Seed, listed
from mocu.inputs.user_code import Formula, Function
from mocu.planning.design import Design
from mocu.study import OneOffModel, WithCode

if TYPE_CHECKING:
    from mocu.engine.backend import Options
    from mocu.models.sample_size.answer import SizeAdvice

MAX_SIZES = 10**6
MAX_DRAWS = 2**20
UTILITIES = ("discrimination", "assurance", "agreement", "decision", "quadratic", "asymmetric")

Size = Annotated[int, Field(ge=0, le=10**9)]


class Sizes(Schema):
    """A range, or a bare list."""

    low: Size | None = None
    high: Size | None = None
    step: Annotated[int, Field(ge=1)] = 1
    values: list[Size] | None = Field(None, min_length=1, max_length=MAX_SIZES)

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: Any) -> Any:
        return given if isinstance(given, dict | Sizes) else {"values": listed(given)}

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.values is None) == (self.high is None) or (self.values and self.low is not None):
            raise ValueError("give a list of sizes, or a range such as { low = 10, high = 500 }.")
        if not (self.high or max(self.values or [0])) or (self.low or 0) > (self.high or 0):
            raise ValueError("there is no size to choose: give one above 0, and `low` <= `high`.")
        if ((self.high or 0) - (self.low or 0)) // self.step > MAX_SIZES:
            raise ValueError(f"the range holds over {MAX_SIZES:,} sizes. Give a larger `step`.")
        return self

    def candidates(self, from_zero: bool) -> Ints:
        if self.high is None:
            return np.unique(np.array(self.values))
        low = min(self.step * (not from_zero), self.high) if self.low is None else self.low
        return np.arange(low, self.high + 1, self.step)


class Expert(Schema):
    name: str = Field(min_length=1)
    parameters: dict[str, Prior] = {}
    """Those that it leaves out come from `[model.parameters]`."""


class SampleSize(Measured, WithCode, OneOffModel):
    DESIGN_KEYS = ("seed", "budget", "price_weight")
    kind: Literal["sample-size"] = "sample-size"
    parameters: Parameters
    """The prior of the analysis."""
    design_prior: dict[str, Prior] = {}
    """Replaces some of `parameters` in the prior that generates the data."""
    given: Function | None = None
    """A condition on the design prior. Under `discrimination` it is the hypothesis by default."""
    experts: list[Expert] = Field([], max_length=100)
    groups: list[Group] = Field([], max_length=100)
    allocation: Literal["fixed", "random", "dirichlet"] = "fixed"
    sizes: Sizes
    utility: Function
    hypothesis: Function | None = None
    success: Function | None = None
    level: Annotated[float, Field(ge=0.5, lt=1)] = 0.975
    of: Annotated[list[Function], BeforeValidator(listed)] = Field([], max_length=100)
    under: Positive = 1.0
    over: Positive = 1.0
    operators: dict[str, Formula] = Field({}, max_length=1000)
    """The utility of each."""
    target: float | None = None
    price: Price = 0.0
    price_per_sample: Price = 0.0
    method: Literal["auto", "exact", "simulation"] = "auto"
    simulations: Annotated[int, Field(ge=100, le=10**8)] = 10_000
    points: Annotated[int, Field(ge=8, le=200)] = 24
    draws: Annotated[int, Field(ge=256, le=MAX_DRAWS)] | None = None
    vectorized: bool = False
    seed: Seed | None = None

    @field_validator("utility")
    @classmethod
    def _in_any_case(cls, given: Function) -> Function:
        word = given.strip().casefold() if isinstance(given, str) else None
        return word if word in UTILITIES else given

    @property
    def built_in(self) -> bool:
        return self.utility in UTILITIES

    @model_validator(mode="after")
    def _complete(self) -> Self:
        utility, keys = self.utility, self.model_fields_set
        if self.families and self.groups:
            raise ValueError(f"give `{self.families[0]}` or `groups`, not both.")
        if self.built_in and not (self.families or self.groups):
            raise ValueError(
                "say what a sample gives: `binomial`, `normal`, `poisson` or `groups`."
            )
        needs = {
            "discrimination": ("`hypothesis`", self.hypothesis),
            "assurance": ("`hypothesis` or `success`", self.hypothesis or self.success),
            "agreement": ("two `experts`", len(self.experts) > 1),
            "decision": ("two `operators`", len(self.operators) > 1),
        }
        for name, (what, present) in needs.items():
            if utility == name and not present:
                raise ValueError(f"the utility {name!r} needs {what}.")
        if utility == "agreement" and (len(self.operators) > 1) == (self.hypothesis is not None):
            raise ValueError("experts agree on either a `hypothesis` or one of two `operators`.")
        if self.success is not None and utility != "assurance":
            raise ValueError("`success` goes with the utility 'assurance'.")
        if "level" in keys and (utility not in ("assurance", "agreement") or self.success):
            raise ValueError("`level` goes with 'agreement', or 'assurance' without `success`.")
        if keys & {"under", "over"} and utility != "asymmetric":
            raise ValueError("`under` and `over` go with the utility 'asymmetric'.")
        return self

    def solve(self, title: str, design: Design, **options: Unpack["Options"]) -> "SizeAdvice":
        from mocu.models.sample_size.solving import solve

        return solve(self, title, design, **options)

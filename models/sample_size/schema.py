"""The `[model]` table of a sample-size study."""

from typing import Annotated, Literal, Self, Unpack

from pydantic import BeforeValidator, Field, field_validator, model_validator

from mocu.engine.backend import Options
from mocu.experiments.schema import MAX_SIZE, Group, Measured, SizeRange
from mocu.inputs.priors.schema import Parameters, Prior
from mocu.inputs.schema import Positive, Price, Schema, Seed, listed
from mocu.inputs.user_code import Formula, Function
from mocu.models.sample_size.answer import SizeAdvice
from mocu.planning.design import Design
from mocu.study import OneOffModel, WithCode

MAX_SIZES = 10**6
MAX_DRAWS = 2**20
UTILITIES = ("discrimination", "assurance", "agreement", "decision", "quadratic", "asymmetric")
_USED_BY = {
    "hypothesis": ("discrimination", "assurance", "agreement", "your own"),
    "success": ("assurance",),
    "level": ("assurance", "agreement"),
    "of": ("quadratic", "asymmetric", "assurance", "your own"),
    "under": ("asymmetric",),
    "over": ("asymmetric",),
    "operators": ("decision", "agreement"),
}

ListedSizes = Annotated[list[Annotated[int, Field(ge=0, le=MAX_SIZE)]], BeforeValidator(listed)]


class Expert(Schema):
    """Someone who analyses the same data under a prior of their own."""

    name: str = Field(min_length=1)
    """How tables and figures call them."""
    parameters: dict[str, Prior] = {}
    """Those that it leaves out come from `[model.parameters]`."""


class SampleSize(Measured, WithCode, OneOffModel):
    """How large a study should be: its expected utility against its size."""

    DESIGN_KEYS = ("seed", "budget", "price_weight")
    kind: Literal["sample-size"] = "sample-size"
    """Which sort of model this is."""
    parameters: Parameters
    """The prior of the analysis."""
    design_prior: dict[str, Prior] = {}
    """Replaces some of `parameters` in the prior that generates the data."""
    given: Function | None = None
    """A condition on the design prior. Under `discrimination` it is the hypothesis by default."""
    experts: list[Expert] = Field([], max_length=100)
    """Assurance must hold for all of them at once. Under other utilities the worst counts."""
    groups: list[Group] = Field([], max_length=100)
    """The samples are divided among these, as among the arms of a trial."""
    allocation: Literal["fixed", "random", "dirichlet"] = "fixed"
    """To the groups: in proportion to their shares, by chance, or by uncertain chances."""
    sizes: ListedSizes | SizeRange
    """The total sizes to choose from. Under a built-in utility, a range starts at 0 by default."""
    utility: Function
    """`discrimination`, `assurance`, `agreement`, `decision`, `quadratic`, `asymmetric`, or an
    expression or function of the parameters, the data and the posterior."""
    hypothesis: Function | None = None
    """A condition on the parameters. Its posterior probability is called `chance`."""
    success: Function | None = None
    """For assurance: the condition that a trial succeeds. By default `chance >= level`."""
    level: Annotated[float, Field(ge=0.5, lt=1)] = 0.975
    """The posterior probability that convinces."""
    of: Annotated[list[Function], BeforeValidator(listed)] = Field([], max_length=100)
    """The quantities to estimate. With one group, its mean by default."""
    under: Positive = 1.0
    """The asymmetric loss for each unit by which an estimate is too low."""
    over: Positive = 1.0
    """The asymmetric loss for each unit by which an estimate is too high."""
    operators: dict[str, Formula] = Field({}, max_length=1000)
    """The utility of each."""
    target: float | None = None
    """The utility to reach, or the loss to fall to."""
    price: Price = 0.0
    """Of any size above 0."""
    price_per_sample: Price = 0.0
    """Added to the price for each sample."""
    method: Literal["auto", "exact", "simulation"] = "auto"
    """By default exact sums where they are possible, and otherwise simulation."""
    simulations: Annotated[int, Field(ge=100, le=10**8)] = 10_000
    """Trials at each size."""
    points: Annotated[int, Field(ge=8, le=200)] = 24
    """Sizes that are evaluated across a range."""
    draws: Annotated[int, Field(ge=256, le=MAX_DRAWS)] | None = None
    """Of the prior, for each simulated posterior. By default as many as it needs."""
    vectorized: bool = False
    """Functions get an array for each name, and are not called trial by trial."""
    seed: Seed | None = None
    """Of the simulation. By default the design's."""

    @field_validator("sizes")
    @classmethod
    def _some_sizes(cls, given: list[int] | SizeRange) -> list[int] | SizeRange:
        sizes = given.sizes if isinstance(given, SizeRange) else given
        if len(sizes) > MAX_SIZES + 1:
            raise ValueError(f"there are over {MAX_SIZES:,} sizes. Give a larger `step`.")
        if not any(sizes):
            raise ValueError("there is no size to choose: give one above 0.")
        return given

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
        utility = self.utility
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
        return self

    @model_validator(mode="after")
    def _every_key_applies(self) -> Self:
        fields = type(self).model_fields
        keys = {key for key in self.model_fields_set if getattr(self, key) != fields[key].default}
        for key, utilities in _USED_BY.items():
            if key in keys and (self.utility if self.built_in else "your own") not in utilities:
                names = " or ".join(repr(u) if u in UTILITIES else u for u in utilities)
                raise ValueError(f"`{key}` goes with the utility {names}. Leave it out.")
        if "level" in keys and (self.success or self.operators):
            raise ValueError("`level` has no effect beside `success` or `operators`.")
        if "allocation" in keys and not self.groups:
            raise ValueError("`allocation` goes with `groups`.")
        if self.method == "exact" and (idle := keys & {"simulations", "draws"}):
            raise ValueError(f"`{min(idle)}` has no effect on exact sums. Leave it out.")
        return self

    def solve(self, title: str, design: Design, **options: Unpack[Options]) -> SizeAdvice:
        """Evaluate the curve, and choose a size on it."""
        from mocu.models.sample_size.solving import solve

        return solve(self, title, design, **options)

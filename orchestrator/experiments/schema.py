"""The keys of `[[model.experiments]]`, which every kind with experiments shares."""

from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from mocu.errors import require_distinct
from mocu.inputs.schema import Positive, Price, Schema, listed
from mocu.inputs.user_code import Formula, Function

FAMILIES = ("binomial", "poisson", "normal")
MAX_SIZE = 10**9
MAX_SIZES = 1000
MAX_GROUPS = 12

Value = int | float | str | bool
Size = Annotated[int, Field(ge=1, le=MAX_SIZE)]
Overdispersion = Annotated[float, Field(ge=0, lt=1)]


class Grid(Schema):
    """Evenly spaced values."""

    grid: tuple[float, float, Annotated[int, Field(ge=2, le=10**7)]]
    """Low, high and the number of points."""

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if self.grid[0] >= self.grid[1]:
            raise ValueError("`grid` is [low, high, points], with low below high.")
        return self


ListedValues = Annotated[list[Value], BeforeValidator(listed), Field(min_length=1)]
Values = ListedValues | Grid


def values_of(given: list[Value] | Grid) -> list[Value]:
    if isinstance(given, list):
        return given
    digits = 11 - int(np.log10(given.grid[1] - given.grid[0]))
    return (np.linspace(*given.grid).round(digits) + 0.0).tolist()


class SizeRange(Schema):
    """Sizes in even steps."""

    low: Annotated[int, Field(ge=0, le=MAX_SIZE)] | None = None
    """The first size. By default one step."""
    high: Size
    """No size is larger."""
    step: Size = 1
    """From each size to the next."""

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if (self.low or 0) > self.high:
            raise ValueError("there is no size to choose: `low` is above `high`.")
        return self

    @property
    def sizes(self) -> range:
        low = min(self.step, self.high) if self.low is None else self.low
        return range(low, self.high + 1, self.step)


class Measured(Schema):
    """What each sample gives. The key names its distribution, and the value is its mean."""

    binomial: Formula | None = None
    """The chance of success. The outcome is the number of successes."""
    poisson: Formula | None = None
    """The mean count of one sample. The outcome is the total count."""
    normal: Formula | None = None
    """The mean of one reading. The outcome is the mean of the readings."""
    sd: Positive | Function | None = None
    """The standard deviation of one `normal` reading."""
    _overdispersion: float = PrivateAttr(0.0)
    """That of the experiment which this is part of."""

    @property
    def families(self) -> list[str]:
        """Those of `binomial`, `poisson` and `normal` that were given."""
        return [name for name in FAMILIES if getattr(self, name) is not None]

    @model_validator(mode="after")
    def _one_distribution(self) -> Self:
        if len(self.families) > 1 or (isinstance(self, Reading) and not self.families):
            raise ValueError("give one of `binomial`, `poisson`, `normal`.")
        if (self.normal is None) != (self.sd is None):
            raise ValueError("`normal` goes with `sd`, the noise of one reading.")
        return self


class Reading(Measured):
    """One of several things that are measured on every sample."""

    name: str = Field(min_length=1)
    """How results and messages call it."""


class Group(Reading):
    """Some of the samples, such as one arm of a trial."""

    share: Positive = 1.0
    """Its part of the samples, relative to the other groups'."""


class ExperimentKeys(Measured):
    """An experiment, on offer at each combination of its settings and at each size."""

    FORMS: ClassVar[tuple[str, ...]] = ()
    """A kind's own keys that say what is measured, in place of the shared ones."""

    name: str = Field(min_length=1)
    """How advice and results call it. Its settings and size follow, as in `trial n=40`."""
    price: Price = 0.0
    """Of running it once, whatever its size."""
    price_per_sample: Price = 0.0
    """Added to the price for each sample."""
    repeatable: bool = False
    """Whether it may be run again, with an independent outcome."""
    groups: list[Group] = Field([], max_length=MAX_GROUPS)
    """The samples are divided among these."""
    readings: list[Reading] = Field([], max_length=MAX_GROUPS)
    """Every sample gives each of these, independently under a given model."""
    sizes: Annotated[list[Size], BeforeValidator(listed)] | SizeRange = []
    """The numbers of samples on offer, over all groups. By default one for each group."""
    settings: dict[str, Values] = {}
    """A list or a grid for each. Expressions and functions get them by name."""
    overdispersion: Overdispersion = 0.0
    """How much a `binomial` chance p varies between runs: its variance over p (1 − p).

    Above 0, each count is beta-binomial.
    """

    @property
    def is_trial(self) -> bool:
        """Whether it has one of the shared forms."""
        return bool(self.families or self.groups or self.readings)

    @property
    def offered_sizes(self) -> list[int]:
        sizes = self.sizes.sizes if isinstance(self.sizes, SizeRange) else self.sizes
        if len(sizes) > MAX_SIZES + 1:
            raise ValueError(f"`sizes` holds over {MAX_SIZES:,} sizes. Give a larger `step`.")
        return [size for size in sizes if size] or [len(self.groups) or 1]

    @property
    def is_binomial(self) -> bool:
        """Whether it counts successes, in any group or reading."""
        return any(part.binomial is not None for part in (self, *self.groups, *self.readings))

    @model_validator(mode="after")
    def _shared_overdispersion(self) -> Self:
        usual = 0, type(self).model_fields["overdispersion"].default
        if self.overdispersion not in usual and not self.is_binomial:
            raise ValueError("`overdispersion` goes with `binomial`.")
        self._overdispersion = self.overdispersion
        for parts in (self.groups, self.readings):
            for k, part in enumerate(parts):
                parts[k] = own = part.model_copy()  # type: ignore[call-overload]
                own._overdispersion = self.overdispersion
        return self

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        forms = (*self.FORMS, *FAMILIES, "groups", "readings")
        if sum(getattr(self, form) not in (None, []) for form in forms) != 1:
            raise ValueError(f"give one of {', '.join(f'`{form}`' for form in forms)}.")
        if not self.is_trial and (self.sizes or self.price_per_sample):
            raise ValueError(
                "`sizes` and `price_per_sample` go with `binomial`, `poisson`, `normal`, `groups` "
                "or `readings`."
            )
        require_distinct([part.name.casefold() for part in self.groups], "groups")
        require_distinct([part.name.casefold() for part in self.readings], "readings")
        if min(self.offered_sizes) < len(self.groups):
            raise ValueError("`sizes` counts the samples of all groups, so none is below theirs.")
        return self

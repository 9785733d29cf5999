"""An experiment, the offer that it belongs to, and what it was seen to give."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from math import prod
from typing import NamedTuple, Self

import numpy as np

from mocu.errors import InputError, located, require_distinct
from mocu.experiments.distributions import distribution_of
from mocu.experiments.matching import alike, assignments, finite_number, plain, value_text
from mocu.experiments.measurements import Measurement, Outcome, require_free
from mocu.experiments.schema import ExperimentKeys, Measured, Value, values_of
from mocu.experiments.trials import Arm, Trial, whole_size
from mocu.inputs.quantities import Quantity, Vocabulary
from mocu.inputs.user_code import Code
from mocu.workload import Block

MAX_EXPERIMENTS = 100_000
MEAN_BINS = (20, 128)
MODELS_A_BIN = 50
"""With fewer sampled models in a bin of outcomes, their noise would pass for information."""
JOINT_BINS = (1024, 16384)
JOINT_WORK = 2 * 10**7
"""Between those bounds, the joint bins of an offer's experiments × the models."""
_LOGIC = re.compile(r"[&|]|\b(and|or|not)\b")


class Variant(NamedTuple):
    """The values of an offer's settings, in their order, and a size."""

    values: tuple[Value, ...]
    size: int


class Observation(NamedTuple):
    """A result. If it was not on offer, `variant` says how it differs from the `experiment`."""

    experiment: int
    outcome: Outcome
    variant: Variant | None = None


History = tuple[Observation, ...]


class ExperimentName(str):
    """An experiment's full name, such as `probe hours=4 n=10`, with its parts."""

    name: str
    """Without settings and size."""
    settings: dict[str, Value]
    """Each setting's value and, for a trial, its size as `n`."""


@dataclass(frozen=True)
class Experiment:
    """Something that can be run next."""

    name: str
    """Unique in its study."""
    outcomes: tuple[str, ...]
    """What it can give or, for a measured number, the bins that plans branch on."""
    price: float = 0.0
    """Of running it once."""
    repeatable: bool = False
    """Whether it may be run again, with an independent outcome."""
    measurement: Measurement | None = field(default=None, repr=False)
    """Gives its likelihood. Without one, `Problem.likelihood` does."""
    offer: "Offer | None" = field(default=None, repr=False)
    """The same experiment at all its settings and sizes."""
    variant: Variant = field(default=Variant((), 1), repr=False)
    """Its own settings and size."""

    @classmethod
    def of(
        cls, name: str, measurement: Measurement, price: float = 0.0, repeatable: bool = False
    ) -> Self:
        """An experiment with the outcomes of its measurement."""
        return cls(name, measurement.outcomes, price, repeatable, measurement)

    @property
    def full_name(self) -> ExperimentName:
        """`name`, with its parts as attributes."""
        text = ExperimentName(self.name)
        text.name, text.settings = self.name, {}
        if self.offer:
            size = {"n": self.variant.size} if self.offer.sized else {}
            text.name = self.offer.name
            text.settings = size | dict(zip(self.offer.settings, self.variant.values, strict=True))
        return text


class Measurable(NamedTuple):
    """What a kind lets trials measure."""

    names: Collection[str]
    code: Code
    column: Callable[[Measured, str], str] | None = None
    """From the keys of a trial, group or reading and a name that it uses, to the key under which
    blocks will hold that quantity. By default the name itself."""
    events: bool = False
    """Names are events, and stand for their chances. Plans then interpolate no likelihood."""


def trial_of(keys: ExperimentKeys, measurable: Measurable) -> Trial:
    require_free(keys.settings, measurable.names.__contains__)
    offered = Vocabulary([*measurable.names, *keys.settings], measurable.names.__contains__)
    arms, uncertain = [], False
    parts: Sequence[tuple[str, Measured]] = [(p.name, p) for p in (*keys.groups, *keys.readings)]
    for name, part in parts or [("", keys)]:
        distribution = distribution_of(part, name and f"{name}: ", offered, measurable.code)
        used = [n for x in distribution.quantities for n in x.names if n not in keys.settings]
        uncertain |= bool(used) or distribution.mean.is_function
        if measurable.events:
            _require_arithmetic(distribution.quantities)
        column = measurable.column
        arms.append(Arm(name, distribution, column and {n: column(part, n) for n in used}))
    if not uncertain:
        raise InputError(f"{arms[0].distribution.mean.text} is the same under every model.")
    shares = np.array([group.share for group in keys.groups])
    return Trial(tuple(arms), shares / shares.sum() if keys.groups else None, not measurable.events)


def _require_arithmetic(quantities: Sequence[Quantity]) -> None:
    """Logic on chances would take any chance above 0 for true."""
    for quantity in quantities:
        if quantity.names != [quantity.text] and _LOGIC.search(re.sub("`.*?`", "", quantity.text)):
            raise InputError(
                f"{quantity.key}: {quantity.text!r} mixes logic with arithmetic. Put each event "
                "in backticks, as in '100 * `A & B`'."
            )


def event_names(listed: Sequence[str], parse: Callable[[str], object]) -> Vocabulary:
    """The `listed` names, and any text without arithmetic that `parse` takes for an event."""

    def accepts(text: str) -> bool:
        with suppress(InputError):
            return not re.search(r"[+*/^`]", text) and parse(text) is not None
        return False

    return Vocabulary(listed, accepts)


class Offer:
    """One entry of `[[model.experiments]]`: a measurement at each of its settings and sizes."""

    def __init__(self, keys: ExperimentKeys, measurement: Measurement) -> None:
        self.name, self.repeatable, self.measurement = keys.name, keys.repeatable, measurement
        self._prices = keys.price, keys.price_per_sample
        self.settings = {name: values_of(given) for name, given in keys.settings.items()}
        self.sized, self.sizes = isinstance(measurement, Trial), keys.offered_sizes
        self.count = len(self.sizes) * prod(map(len, self.settings.values()))

    def variants(self) -> Iterator[Variant]:
        for values in product(*self.settings.values()):
            yield from (Variant(values, size) for size in self.sizes)

    def at(self, variant: Variant) -> Experiment:
        """Ready for results, though not for plans: it has no bins, and so no outcomes."""
        settings = dict(zip(self.settings, variant.values, strict=True))
        words = [self.name, *(f"{key}={value_text(value)}" for key, value in settings.items())]
        if self.sizes != [variant.size]:
            words.append(f"n={variant.size}")
        price = self._prices[0] + variant.size * self._prices[1]
        measurement = self.measurement.at(settings, variant.size)
        return Experiment(" ".join(words), (), price, self.repeatable, measurement, self, variant)

    def split(self, told: str) -> tuple[str, list[tuple[str, str]]]:
        """The name that a user's text starts with, and the settings and size that follow."""
        keys = [*self.settings, "n"] if self.sized else list(self.settings)
        own = len(self.name) if told.casefold().startswith(self.name.casefold()) else 0
        head, pairs = assignments(told[own:], keys)
        return told[:own] + head, pairs

    def variant(self, pairs: Sequence[tuple[str, str]]) -> Variant:
        """What was told may leave out a setting or a size of which only one is on offer."""
        told: dict[str, str] = {}
        sizes: list[int] = []
        for key, text in pairs:
            if key in self.settings and key not in told:
                told[key] = text
            elif key == "n" and self.sized and not sizes:
                sizes = [whole_size(f"the size of {self.name!r}", text)]
            else:
                raise InputError(f"{key!r} is given twice for {self.name!r}.")
        missing = [key for key, each in self.settings.items() if key not in told and len(each) > 1]
        if len(sizes or self.sizes) > 1:
            missing.append("n")
        if missing:
            form = " ".join([self.name, *(f"{key}=…" for key in (*told, *missing))])
            raise InputError(f"say at which {missing[0]!r} {self.name!r} was run: {form!r}.")
        values = (self._value(key, told.get(key)) for key in self.settings)
        return Variant(tuple(values), (sizes or self.sizes)[0])

    def _value(self, key: str, told: str | None) -> Value:
        offered = self.settings[key]
        texts = list(map(value_text, offered))
        if (place := 0 if told is None else alike(told, texts)) is not None:
            return offered[place]
        what = f"{key!r} of {self.name!r}"
        if all(isinstance(value, str | bool) for value in offered):
            raise InputError(f"{what} is one of {', '.join(map(repr, texts[:12]))}, not {told!r}.")
        value = float(plain(finite_number(what, told)))
        whole = value.is_integer() and not any(isinstance(each, float) for each in offered)
        return int(value) if whole else value


def experiments_of(
    offers: Sequence[Offer], pilot: Callable[[], Block], models: int, sampled: bool
) -> tuple[Experiment, ...]:
    """Each offer at each of its settings and sizes.

    `pilot` gives typical models, which set the bins of outcomes. It is called only if needed.
    """
    if sum(offer.count for offer in offers) > MAX_EXPERIMENTS:
        raise InputError(f"a study may offer {MAX_EXPERIMENTS:,} experiments at most.")
    mean_bins = int(np.clip(models // MODELS_A_BIN, *MEAN_BINS)) if sampled else MEAN_BINS[1]
    pilot, experiments = cache(pilot), []
    for offer in offers:
        joint_bins = int(np.clip(JOINT_WORK // (max(models, 100) * offer.count), *JOINT_BINS))
        with located(f"experiment {offer.name!r}"):
            for experiment in map(offer.at, offer.variants()):
                measurement = experiment.measurement
                if isinstance(measurement, Trial):
                    measurement = measurement.binned(pilot, mean_bins, joint_bins)
                assert measurement
                outcomes = measurement.outcomes
                experiments.append(replace(experiment, outcomes=outcomes, measurement=measurement))
    require_distinct([experiment.name for experiment in experiments], "experiments")
    return tuple(experiments)

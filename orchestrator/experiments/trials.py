"""Trials: binomial, Poisson or normal measurements, of one quantity or of several at once.

Plans branch on the joint bins of the outcomes. A real result is used exactly as it was measured,
at the sizes that were reached.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from mocu.arrays import Floats, Ints, ratio, row_products
from mocu.errors import InputError
from mocu.experiments.distributions import COUNT_BINS, Binomial, Distribution, Error, Pilot
from mocu.experiments.matching import assignments, finite_number, place_among
from mocu.experiments.measurements import Measurement, Outcome, Settings
from mocu.experiments.schema import MAX_SIZE
from mocu.inputs.tables import MISSING
from mocu.inputs.user_code import Columns
from mocu.workload import Block

COARSE_BINS = 8
"""Fewer bins lose over a twentieth of what a normal reading tells."""
ERROR_OF = "error of "
"""Before a column's key in `Block.data`, it holds the standard errors of simulated chances."""
NOISE_OF = "noise of "
"""Likewise, as (models, replicates): each replicate of such a chance, less the chance."""


def apportioned(shares: Floats, sizes: Sequence[int] | Ints) -> Iterator[Ints]:
    """Whole numbers for each ascending size by D'Hondt's rule, under which none ever falls."""
    counts = np.zeros(len(shares), int)
    for size in sizes:
        counts = np.maximum(counts, (size * shares).astype(int) - 1)
        for _ in range(size - counts.sum()):
            counts[np.argmax(shares / (counts + 1))] += 1
        yield counts


@dataclass(frozen=True, eq=False)
class Arm:
    """One group or reading of a trial."""

    name: str
    distribution: Distribution
    columns: Mapping[str, str] | None
    """Where `Block.data` keeps each name that its quantities use; None if under that name."""
    size: int = 1
    edges: Floats = field(default_factory=lambda: np.zeros(0))

    def models(self, block: Block) -> Columns:
        if self.columns is None:
            return block.data
        named = {name: block.data[column] for name, column in self.columns.items()}
        return named or {"model": np.arange(len(block))}

    def error(self, block: Block) -> Error:
        """Of the mean, by the delta method. The chances' errors are taken as independent."""
        mean, terms = self.distribution.mean, []
        for name, column in (self.columns or {}).items():
            if name in mean.names and (error := block.data.get(ERROR_OF + column)) is not None:
                models, chance = self.models(block), block.data[column]
                step = np.minimum(chance, 1 - chance) * 1e-4
                low, high = (mean({**models, name: chance + side * step}) for side in (-1, 1))
                terms.append(np.nan_to_num(ratio(high - low, 2 * step)) * error)
        return np.linalg.norm(terms, axis=0) if terms else None

    def chances(self, block: Block, means: Floats | None = None) -> Floats:
        """(bins, models) or, at the given values of the mean, (bins, means)."""
        models = self.models(block)
        means = self.distribution.checked(models) if means is None else means
        if not self.size:
            return np.ones((1, len(means)))
        return self.distribution.chances(means, models, self.size, self.edges, self.error(block))

    def labels(self) -> tuple[str, ...]:
        return self.distribution.labels(self.edges, self.size) if self.size else ("NA",)


@dataclass(frozen=True, eq=False)
class Trial(Measurement):
    """An outcome holds each arm's count or mean, and after it the size that the arm reached."""

    arms: tuple[Arm, ...]
    shares: Floats | None
    """Of the samples, where the arms are groups. Readings each take all of them."""
    interpolated: bool = True
    """Whether plans may interpolate its likelihood between values of the mean."""
    coarse: bool = False
    """There are so many arms that plans see only a few bins of each."""
    continuous = True

    @cached_property
    def outcomes(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(map(self._joined, product(*(arm.labels() for arm in self.arms))))

    def _joined(self, texts: Sequence[str]) -> str:
        if not self.arms[0].name:
            return texts[0]
        return ", ".join(f"{arm.name}={text}" for arm, text in zip(self.arms, texts, strict=True))

    def at(self, settings: Settings, size: int) -> Self:
        sizes = [size] * len(self.arms)
        if self.shares is not None:
            sizes = next(apportioned(self.shares, [size])).tolist()
        arms = (
            replace(arm, distribution=arm.distribution.at(settings), size=own)
            for arm, own in zip(self.arms, sizes, strict=True)
        )
        return replace(self, arms=tuple(arms))

    def binned(self, pilot: Callable[[], Block], mean_bins: int, joint_bins: int) -> Self:
        """With at most `mean_bins` for a normal mean, and `joint_bins` for all arms together."""

        def models_of(arm: Arm) -> Pilot:
            return lambda: arm.models(pilot())

        def wanted(arm: Arm) -> float:
            limit = COUNT_BINS if arm.distribution.counts else mean_bins
            return min(arm.distribution.exact_bins(models_of(arm), arm.size), limit)

        # Arms that need few bins go first, and leave more to the others.
        queue = sorted(((wanted(arm), k) for k, arm in enumerate(self.arms) if arm.size))
        arms = list(self.arms)
        room = float(joint_bins)
        coarse = False
        for done, (needed, k) in enumerate(queue):
            bins = max(2, int(min(needed, room ** (1 / (len(queue) - done)) + 1e-9)))
            edges = arms[k].distribution.edges(models_of(arms[k]), arms[k].size, bins)
            arms[k] = replace(arms[k], edges=edges)
            room /= len(edges) + 1
            coarse |= bins < min(needed, COARSE_BINS)
        return replace(self, arms=tuple(arms), coarse=coarse)

    def chances(self, block: Block) -> Floats:
        return row_products([arm.chances(block) for arm in self.arms])

    @property
    def columns(self) -> set[str]:
        """The keys in `Block.data` of the events that it measures."""
        return {column for arm in self.arms for column in (arm.columns or {}).values()}

    def _reached(self, outcome: Outcome) -> Iterator[tuple[Arm, float, int]]:
        assert isinstance(outcome, tuple)
        return zip(self.arms, outcome[::2], map(int, outcome[1::2]), strict=True)

    def log_likelihood(self, block: Block, outcome: Outcome) -> Floats:
        first, *others = (
            arm.distribution.log_likelihood(arm.models(block), value, size, arm.error(block))
            for arm, value, size in self._reached(outcome)
            if size
        )
        return sum(others, first)

    def text(self, outcome: Outcome) -> str:
        def arm_text(arm: Arm, value: float, size: int) -> str:
            if not size:
                return "NA"
            return repr(value) if size == arm.size else f"{value!r}/{size}"

        return self._joined([arm_text(*reached) for reached in self._reached(outcome)])

    def parse(self, experiment: str, told: object) -> Outcome:
        what = f"the outcome of {experiment!r}"
        if not self.arms[0].name:
            pairs = [_value_and_size(self.arms[0], what, told)]
        else:
            parts = zip(self.arms, self._for_each_arm(what, told), strict=True)
            pairs = [_value_and_size(arm, f"{arm.name!r} in {what}", own) for arm, own in parts]
        if not any(size for _, size in pairs):
            raise InputError(f"{what} holds no samples, so there is nothing to record.")
        return tuple(number for pair in pairs for number in pair)

    def _for_each_arm(self, what: str, told: object) -> list[object]:
        names = [arm.name for arm in self.arms]
        pairs: list[tuple[str, object]] = []
        if hasattr(told, "items"):
            pairs = [
                (names[place_among(k, names, f"a part of {what}")], x) for k, x in told.items()
            ]
        elif isinstance(told, list | tuple | np.ndarray) and len(told) == len(names):
            pairs = list(zip(names, told, strict=True))
        elif isinstance(told, str):
            head, found = assignments(told, names)
            pairs = [] if head else list(found)
        if sorted(name for name, _ in pairs) != sorted(names):
            example = self._joined([f"…/{arm.size}" for arm in self.arms])
            raise InputError(
                f"{what} needs one value for each of its parts, as in {example!r}, not "
                f"{told!r:.200}. The sizes that were reached may follow a /, and NA marks a part "
                "that was lost."
            )
        return list(map(dict(pairs).__getitem__, names))


def _value_and_size(arm: Arm, what: str, told: object) -> tuple[float, int]:
    """From a value alone, `value/size`, or such a pair."""
    if arm.name and (told is None or str(told).strip().casefold() in MISSING):
        return 0, 0
    size = arm.size
    # A lone mean such as 1/2 could be meant as a fraction.
    if isinstance(told, str) and "/" in told and (arm.name or arm.distribution.counts):
        told = told.split("/", 1)
    if isinstance(told, list | tuple) and len(told) == 2:
        told, size = told[0], whole_size(f"the size of {what}", told[1], low=0)
    if isinstance(told, bool | np.bool_) and isinstance(arm.distribution, Binomial):
        told = int(told)
    value = arm.distribution.outcome(finite_number(what, told), size, what)
    if value and not size:
        raise InputError(f"{what} is {value:g} from no samples. Give its size after a /.")
    return value, size


def whole_size(what: str, told: object, low: int = 1) -> int:
    size = finite_number(what, told)
    if not size.is_integer() or not low <= size <= MAX_SIZE:
        raise InputError(f"{what} must be a whole number from {low} to 10^9, not {size:g}.")
    return int(size)

"""A study's experiments, numbered: finding them by name, and the table of their likelihoods."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from math import isqrt, log, prod

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import InputError
from mocu.experiments.experiment import Experiment, Observation, Offer, Variant
from mocu.experiments.likelihoods import Dense, Factored, Likelihoods
from mocu.experiments.matching import alike, hint, plain
from mocu.experiments.measurements import Direct, Measurement, product_levels
from mocu.experiments.trials import Trial
from mocu.workload import Block, product_block_size

FEW_MODELS = 512
"""A class this small is summed by NumPy long before a kernel would have loaded."""
NEAR_SIZE = 2
"""A trial within this factor of a size on offer counts as that experiment."""


class Catalogue:
    """Every experiment must have its measurement.

    `radices` are given where the class is the whole product of axes with so many levels.
    """

    def __init__(self, experiments: Sequence[Experiment], radices: Sequence[int] = ()) -> None:
        self.experiments, self.radices = tuple(experiments), tuple(radices)
        self.measurements = [e.measurement for e in experiments if e.measurement]
        self.first_result: Ints = np.cumsum([0, *(len(e.outcomes) for e in experiments)])
        self.direct = [each for each in self.measurements if isinstance(each, Direct)]
        self.factored = bool(radices) and len(self.direct) == len(experiments) > 0
        """The class is a product, and every experiment tests one of its axes."""

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {experiment.name: k for k, experiment in enumerate(self.experiments)}

    @cached_property
    def _offers(self) -> dict[Offer, list[int]]:
        numbers: dict[Offer, list[int]] = {}
        for k, experiment in enumerate(self.experiments):
            if experiment.offer:
                numbers.setdefault(experiment.offer, []).append(k)
        return numbers

    def find(self, name: object) -> tuple[int, Variant | None]:
        """The number of the named experiment or, with how that differs, of the nearest one."""
        if not isinstance(name, str | int | np.integer):
            raise InputError(f"an experiment is named by text, not by {name!r:.80}.")
        told = str(name).strip()
        if (number := self._numbers.get(told)) is not None:
            return number, None
        if (number := alike(told, list(self._numbers))) is not None:
            return number, None
        for offer, numbers in self._offers.items():
            head, pairs = offer.split(told)
            if plain(head) == plain(offer.name):
                return self._nearest(numbers, offer.variant(pairs))
        raise InputError(f"{name!r:.200} is not an experiment of this study. {self._hint(told)}")

    def _nearest(self, numbers: Sequence[int], variant: Variant) -> tuple[int, Variant | None]:
        def distance(number: int) -> tuple[bool, float]:
            offered = self.experiments[number].variant
            return offered.values != variant.values, abs(log(offered.size / variant.size))

        number = min(numbers, key=distance)
        return number, None if self.experiments[number].variant == variant else variant

    def _hint(self, told: str) -> str:
        """It keeps the settings and the size as they were typed."""
        names = [each.name for each in self.experiments if each.offer is None]
        for offer in self._offers:
            typed = (f"{key}={value}" for key, value in offer.split(told)[1])
            names.append(" ".join([offer.name, *typed]))
        return hint(told, names)

    def number(self, name: object) -> int:
        """Of an experiment that is on offer."""
        number, variant = self.find(name)
        if variant:
            raise InputError(f"{name!r} is not on offer at that setting or size.")
        return number

    def _at(self, number: int, variant: Variant | None) -> Experiment:
        offered = self.experiments[number]
        return offered.offer.at(variant) if offered.offer and variant else offered

    def observation(self, name: object, told: object) -> Observation:
        """What a user's words for an experiment and its outcome stand for."""
        number, variant = self.find(name)
        experiment = self._at(number, variant)
        return Observation(number, _measurement(experiment).parse(experiment.name, told), variant)

    def experiment(self, observation: Observation) -> Experiment:
        """As it was run."""
        return self._at(observation.experiment, observation.variant)

    def texts(self, observation: Observation) -> tuple[str, str]:
        """The inverse of `observation`, as campaigns store it."""
        experiment = self.experiment(observation)
        return experiment.name, _measurement(experiment).text(observation.outcome)

    def used_up(self, observation: Observation) -> int | None:
        """The experiment on offer that a result counts as. One at other settings counts as none."""
        offered = self.experiments[observation.experiment].variant
        run = observation.variant or offered
        near = 1 / NEAR_SIZE <= run.size / offered.size <= NEAR_SIZE
        return observation.experiment if near and run.values == offered.values else None

    def log_likelihood(self, block: Block, observation: Observation) -> Floats:
        """(models,), up to a constant."""
        return _measurement(self.experiment(observation)).log_likelihood(block, observation.outcome)

    def likelihoods(self, block: Block) -> Likelihoods:
        """All results' likelihoods, in the form that sums fastest."""
        if self.factored and prod(self.radices) > FEW_MODELS:
            return self._on_grid(block)
        trials = (each for each in self.measurements if isinstance(each, Trial))
        if any(trial.interpolated or len(trial.arms) > 1 for trial in trials):
            from mocu.experiments.interpolated import Interpolated  # it loads scipy.sparse

            return Interpolated(self.measurements, block, self.first_result)
        matrix = np.empty((self.first_result[-1], len(block)))
        for measurement, rows in zip(self.measurements, pairwise(self.first_result), strict=True):
            matrix[slice(*rows)] = measurement.chances(block)
        return Dense(matrix, self.first_result)

    def _on_grid(self, block: Block) -> Factored:
        # The sums of so few lows stay in the first-level cache.
        lows = product_block_size(self.radices, min(32, isqrt(len(block))))
        inner = product_block_size(self.radices, lows * isqrt(len(block) // lows))
        grid = block.start + np.arange(0, len(block), inner), range(0, inner, lows), range(lows)
        factors = [np.ones((self.first_result[-1], len(models))) for models in grid]
        reads = np.empty(self.first_result[-1], int)
        for test, results in zip(self.direct, pairwise(self.first_result), strict=True):
            period, own = prod(self.radices[test.axis :]), slice(*results)
            reads[own] = part = (period <= inner) + (period <= lows)
            levels = product_levels(np.array(grid[part]), self.radices, test.axis)
            factors[part][own] = test.channel[:, levels]
        return Factored(factors, reads, self.first_result)


def _measurement(experiment: Experiment) -> Measurement:
    assert experiment.measurement
    return experiment.measurement

"""What held-out samples say of a model that may be wrong: how far to believe it, and its error.

Densities are tempered (Grünwald and van Ommen 2017): class y has odds c_y f_y(x)^β. The power is
gamma distributed from sample to sample, with mean b and variance v b². So with g the gap from
log f_y(x) up to the largest log density, the odds are c_y (1 + b v g)^(−1 / v). The posterior of
b and v is that of the labels of held-out samples, under priors that lean to the model: b has
density 2 b on (0, 1], and v is uniform. A few samples cannot vouch for near certainty, so as in
Platt (1999) a little of the probability, which falls with their number, is shared out evenly.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints, binned, ratio
from mocu.models.classifier.data.samples import Samples
from mocu.models.classifier.families.distributions import log_sum, normalised

FOLDS = 10
ENOUGH = 500
"""No more folds are trained once so many samples have been held out."""
POWERS = np.geomspace(1e-3, 1, 48)[:, None]
VARIANCES = np.array([0.001, 0.05, 0.1, 0.15, 0.2])
DOUBT = 0.2
"""With n samples more than classes, DOUBT / (n + 2) of the probability is shared out."""
MODEL_SAMPLES = 4
"""How many held-out samples the model's own error estimate is worth."""


class Tempering(NamedTuple):
    """The mean of β, and its variance over its squared mean."""

    power: float
    variance: float

    def apply(self, log_densities: Floats) -> Floats:
        """In place. The classes are on the first axis."""
        gaps = np.subtract(log_densities.max(axis=0), log_densities, out=log_densities)
        gaps *= self.power * self.variance
        np.log1p(gaps, out=gaps)
        gaps /= -self.variance
        return gaps

    @classmethod
    def after(cls, log_likelihoods: Floats | float = 0.0) -> "Tempering":
        """From (powers, variances). The posterior's own width adds to the variance."""
        logs = np.broadcast_to(2 * np.log(POWERS) + log_likelihoods, (len(POWERS), len(VARIANCES)))
        weights = normalised(logs.ravel()).reshape(logs.shape)
        power = float((weights * POWERS).sum())
        return cls(power, float((weights * POWERS**2 * (1 + VARIANCES)).sum() / power**2 - 1))


class Fold(NamedTuple):
    """Held-out samples, as the classifier that was trained without them sees them."""

    numbers: Ints
    log_densities: Floats
    """(classes, samples)"""
    shares: Floats


def fold_numbers(labels: Ints, folds: int, seed: int) -> Iterator[Ints]:
    """Stratified folds. The only sample of a class cannot be held out."""
    order = np.random.default_rng([seed, 5]).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    order = order[np.bincount(labels)[labels[order]] > 1]
    return (order[k::folds] for k in range(min(folds, len(order))))


@dataclass(frozen=True)
class Validation:
    """The folds are trained when a figure is first read, each with a default prior of its own."""

    samples: Samples
    hold_out: Callable[[Samples, Ints], Fold | None] | None
    """None where nothing can be held out."""
    shares: Floats
    typical: int
    """So many of the first samples are random ones of their classes. The others were chosen."""

    @cached_property
    def folds(self) -> list[Fold]:
        folds: list[Fold] = []
        for numbers in fold_numbers(self.samples.labels, FOLDS, 0):
            if not self.hold_out or sum(len(fold.numbers) for fold in folds) >= ENOUGH:
                break
            if fold := self.hold_out(self.samples, numbers):
                folds.append(fold)
        return folds

    @cached_property
    def _held(self) -> tuple[Ints, Ints, Floats, Floats]:
        """Numbers, labels, log densities, and what each sample counts for.

        A class's samples are judged by each other, so together they count for one fewer.
        """
        numbers = np.concatenate([np.empty(0, int), *(fold.numbers for fold in self.folds)])
        densities = [np.empty((len(self.shares), 0)), *(f.log_densities for f in self.folds)]
        labels = self.samples.labels[numbers]
        return numbers, labels, np.hstack(densities), 1 - 1 / self._sizes[labels]

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self.samples.labels, minlength=len(self.shares))

    @cached_property
    def _log_likelihoods(self) -> Floats:
        """(powers, variances, held-out samples). Here the classes have their shares in training."""
        _, labels, densities, weights = self._held
        gaps = (densities.max(axis=0) - densities)[:, None]
        sizes = np.log(self._sizes + 1)[:, None, None]
        rows = []
        for power in POWERS:
            odds = sizes - np.log1p(power * VARIANCES[:, None] * gaps) / VARIANCES[:, None]
            rows.append(odds[labels, :, range(len(labels))].T - log_sum(odds))
        return np.array(rows) * weights

    @cached_property
    def tempering(self) -> Tempering:
        return Tempering.after(self._log_likelihoods.sum(axis=2))

    def tempering_without(self, numbers: Ints) -> Tempering:
        """For predicting these samples, whose own labels must then play no part."""
        return Tempering.after(self._log_likelihoods @ ~np.isin(self._held[0], numbers))

    def hedged(self, chances: Floats) -> Floats:
        """(classes, n) probabilities that claim no more than so many samples can show."""
        doubt = DOUBT / (float((self._sizes - 1).clip(0).sum()) + 2)
        return chances * (1 - doubt) + doubt / len(chances)

    def error(self, model_error: float) -> tuple[float, float, float]:
        """The error's estimate, the standard deviation of that, and the weight of `model_error`.

        The estimate is the mean of a beta posterior. For its standard deviation one error and one
        success are added (Agresti and Coull 1998), so that no errors in ten are not proof of none.
        """
        numbers, labels, densities, weights = self._held
        odds = self.tempering.apply(densities.copy()) + np.log(self.shares)[:, None]
        weights = weights * (numbers < self.typical)
        counts = binned(labels, weights, len(self.shares))
        # Each class counts by its share. The model speaks for those of which none was held out.
        weights *= ratio(self.shares, counts)[labels]
        rate = weights @ (odds.argmax(axis=0) != labels) + (1 - weights.sum()) * model_error
        # A held-out sample's class was short of it. The odds of the error against that of a blind
        # guess are taken to fall as the root of a class's size.
        if rate < (blind := 1 - self.shares.max()):
            fall = np.sqrt(weights @ (1 - 1 / self._sizes[labels]) + 1 - weights.sum())
            rate = blind * rate * fall / (blind - rate + rate * fall)
        count = weights.sum() ** 3 / ratio(self.shares**2, counts).sum() if counts.any() else 0.0
        errors = count * rate + MODEL_SAMPLES * model_error
        wide = (errors + 1) / (count + MODEL_SAMPLES + 2)
        return (
            float(errors / (count + MODEL_SAMPLES)),
            float(np.sqrt(wide * (1 - wide) / (count + 3))),
            float(1 - weights.sum() * count / (count + MODEL_SAMPLES)),
        )

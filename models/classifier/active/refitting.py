"""Gains under the default prior, which a result changes too.

`Retraining` holds that prior fixed. So some outcomes are scored again with the prior set anew, and
those of the best labels with the tempering learnt anew as well, just as a campaign does it. How far
that moves their gains corrects the others, and gives their errors. Such moves are about equal in
the root of a gain.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mocu.arrays import Floats, Ints, ratio
from mocu.experiments.experiment import History, Observation
from mocu.models.classifier.active.retraining import Retraining
from mocu.models.classifier.data.samples import Samples
from mocu.models.classifier.families.covariance import FEW_FEATURES
from mocu.models.classifier.families.distributions import Rng
from mocu.models.classifier.families.gaussian import GaussianClasses
from mocu.models.classifier.training import Trained
from mocu.problem import KnownGains
from mocu.sampling.weights import Estimate, resample

REFITS = 32
"""Outcomes of labels for which the prior is set anew. Many features halve all of these counts."""
FULL_REFITS = 6
"""And for which the folds are trained too."""
SET_REFITS = 9
"""Joint outcomes of a batch for which both are done."""
DRAWS = 32
"""Samples of each class for which the prior is set anew."""
POINTS = 256
"""Of each class, where the population is scored."""


def _roots(gains: Floats | float) -> Floats:
    return np.sqrt(np.maximum(gains, 0.0))


def _typical(moves: Floats) -> float:
    """Few moves are known, so this errs on the high side."""
    return float(np.sqrt((moves**2).mean() * (1 + 3 / len(moves))))


def _widened(errors: Floats | float, gains: Floats | float, move: float) -> Floats:
    """Two of the added errors reach as far as two moves of the gain's root do."""
    return np.hypot(errors, 2 * move * (_roots(gains) + move))


@dataclass(frozen=True)
class Refitting:
    retraining: Retraining
    training: Samples
    pool: Samples
    retrained: Callable[[History], Trained]
    """The classifier after more results."""
    experiments: Ints
    """Those that may still be run."""

    def gains(self, after: Sequence[int], experiments: Ints) -> KnownGains:
        if not after:
            gains, errors = self._single[1:]
            return KnownGains(gains[experiments], errors[experiments], 0.0, 0.0)
        classes, labels = len(self.retraining.trained.classes), self.retraining.labels
        members = [*after, *experiments.tolist()]
        few = len(experiments) == 1 and classes ** len(members) <= self._share(SET_REFITS)
        if few and max(members) < labels and not np.isnan(self.pool.values[members]).any():
            earlier, both = self._gains_in_turn(members, True)[-2:]
            return KnownGains(np.array([both - earlier]), np.zeros(1), float(earlier), 0.0)
        return self.widened(self.retraining.gains(after, experiments))

    def widened(self, known: KnownGains) -> KnownGains:
        """Gains under a fixed prior, with errors that allow for its changing as it does here."""
        fixed, refitted, _ = (each[self.experiments] for each in self._single)
        best = np.argsort(-np.maximum(fixed, refitted))[: self._share(REFITS) // 4]
        move = _typical(_roots(refitted[best]) - _roots(fixed[best]))
        gains, errors, earlier, error = known
        error = float(_widened(error, earlier, move)) if earlier else error
        return KnownGains(gains, _widened(errors, gains, move), earlier, error)

    @cached_property
    def _single(self) -> Floats:
        """(3, all experiments): the gain under a fixed prior, the gain, and its error."""
        labels, trained = self.retraining.labels, self.retraining.trained
        found = np.zeros((3, labels + len(trained.classes)))
        known = self.retraining.gains((), self.experiments)
        found[:, self.experiments] = known.gains, known.gains, known.errors
        own = self.experiments[self.experiments < labels]
        # A sample with gaps would need MCMC.
        if len(whole := own[~np.isnan(self.pool.values[own]).any(axis=1)]):
            self._rescore_labels(whole, found[1, :labels], found[2, :labels])
        if isinstance(trained.distributions, GaussianClasses):
            for draw in self.experiments[self.experiments >= labels]:
                found[1:, draw] = self._gain_of_draw(int(draw), found[0, draw])
        return found

    def _share(self, count: int) -> int:
        return count // 2 if len(self.retraining.trained.used) > FEW_FEATURES else count

    def _rescore_labels(self, labels: Ints, gains: Floats, errors: Floats) -> None:
        """In place, from some of these labels: mostly leaders, and a few from further down."""
        classes = len(self.retraining.trained.classes)
        count = min(len(labels), max(4, self._share(REFITS) // classes))
        places = np.geomspace(1, max(count, len(labels) / 2), count).astype(int) - 1
        some = labels[np.argsort(-gains[labels])[np.maximum(places, np.arange(count))]]
        found = np.array([self._gains_in_turn([label], False)[1] for label in some])
        before, after = _roots(gains[some]), _roots(found)
        slope = float(ratio(before @ after, before @ before))
        gains *= slope**2
        errors[:] = _widened(errors * slope**2, gains, _typical(after - slope * before))
        gains[some], errors[some] = found, 0.0
        exact: dict[int, float] = {}
        for _ in range(min(len(labels), max(1, self._share(FULL_REFITS) // classes))):
            rest = np.setdiff1d(labels, list(exact))
            best = int(rest[gains[rest].argmax()])
            exact[best] = self._gains_in_turn([best], True)[1]
        some, found = np.array(list(exact)), np.array(list(exact.values()))
        errors[:] = _widened(errors, gains, _typical(_roots(found) - _roots(gains[some])))
        gains[some], errors[some] = found, 0.0

    @cached_property
    def _chances(self) -> Floats:
        return self.retraining.trained.chances(self.retraining.pool)

    def _gains_in_turn(self, labels: Sequence[int], full: bool) -> Floats:
        """After none of the labels, the first, the first two, and so on."""
        paths: list[tuple[float, History, Floats]] = [(1.0, (), self._chances)]
        gains = [0.0]
        for label in map(int, labels):
            told = [
                (chance * own, (*history, Observation(label, y)))
                for chance, history, chances in paths
                for y, own in enumerate(chances[:, label])
            ]
            paths = [(p, each, self._chances_of(self.retrained(each), full)) for p, each in told]
            gains.append(sum(chance * self._fall(chances) for chance, _, chances in paths))
        return np.array(gains)

    def _chances_of(self, after: Trained, full: bool) -> Floats:
        """On the pool, with today's tempering unless `full`."""
        after = after if full else replace(after, validation=self.retraining.trained.validation)
        return after.chances(after.points(self.pool.values, self.pool.depths))

    def _fall(self, chances: Floats) -> float:
        return float(_behind(chances, self._chances.argmax(axis=0)).mean())

    def _gain_of_draw(self, draw: int, fixed: float) -> Estimate:
        """Samples that are likelier to change a prediction are tried more often."""
        retraining, count = self.retraining, self._share(DRAWS)
        rng = np.random.default_rng([retraining.seed, 7, draw])
        samples, sizes = retraining.draws(draw - retraining.labels, rng)
        sizes = sizes / (sizes.mean() or 1.0) + 0.25
        falls = []
        for k in resample(sizes, count, rng):
            after = self.retrained((Observation(draw, tuple(self._values(samples[k]))),))
            if len(self.pool):
                fall = self._fall(self._chances_of(after, False))
            else:
                fall = self._fall_at_large(after, rng)
            falls.append(retraining.scale * fall * sizes.mean() / sizes[k])
        gain, error = Estimate.of(np.array(falls))
        # Large falls are rare, so a sample that lacks them is both too low and too even. Its error
        # allows for one more like its largest, and for the gain that a fixed prior shows.
        unseen = max(falls) / count + max(gain, fixed) / np.sqrt(count)
        return Estimate(gain, float(np.hypot(error, unseen)))

    def _fall_at_large(self, after: Trained, rng: Rng) -> float:
        """On the population, as the retrained model expects it."""
        trained, after = self.retraining.trained, after.untempered
        count = self._share(self._share(POINTS))
        points = np.vstack(
            [after.distributions.sample(y, count, rng) for y in range(len(after.classes))]
        )
        values = np.full((len(points), len(after.features)), np.nan)
        values[:, after.used] = after.values(points)
        behind = _behind(after.chances(points), trained.labels(trained.points(values)))
        return float(after.shares @ behind.reshape(-1, count).mean(axis=1))

    def _values(self, point: Floats) -> Floats:
        """Of every feature. Those that the classifier leaves out stay constant."""
        trained = self.retraining.trained
        values = np.fmax.reduce(self.training.values, initial=np.nan)
        values[trained.used] = trained.values(point)
        return values


def _behind(chances: Floats, said: Ints) -> Floats:
    return chances.max(axis=0) - chances[said, np.arange(len(said))]

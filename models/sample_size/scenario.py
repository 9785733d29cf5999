"""A sample-size study, checked and ready to evaluate."""

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np

from mocu.arrays import Floats, Ints, log
from mocu.errors import InputError, located, require_distinct, suggestion
from mocu.inputs.priors.joint import JointPrior, Values
from mocu.inputs.priors.schema import Prior
from mocu.inputs.quantities import Quantity
from mocu.inputs.user_code import Columns
from mocu.models.sample_size.groups import Groups
from mocu.models.sample_size.posteriors import weighed
from mocu.models.sample_size.replicates import absences
from mocu.models.sample_size.schema import SampleSize
from mocu.models.sample_size.utilities import Ending, Own, utility_of
from mocu.sampling.quadrature import antithetic_scores
from mocu.sampling.weights import from_logs

PILOT = 256
MIN_CHANCE = 1e-4
"""Of the condition on the design prior."""
NEGLIGIBLE = 1e-6
"""So much of a prior may be invalid, as where a normal prior on a chance passes 0."""


class Models(NamedTuple):
    """A prior as weighted models."""

    natural: Floats
    """(width + 1, models), with the log weights last."""
    features: Floats
    absent: Ints
    """From replicates."""


class Posteriors(NamedTuple):
    """An entry for each data set."""

    beliefs: Floats
    """(replicates, data sets, features)"""
    log_evidence: Floats
    """Of Σ prior × likelihood."""
    effective: Floats


def _prior(spec: SampleSize, replaced: Mapping[str, Prior], place: str | None) -> JointPrior:
    with located(place):
        for name in (name for name in replaced if name not in spec.parameters):
            advice = suggestion(name, spec.parameters)
            raise InputError(f"{name!r} is not in [model.parameters]. {advice}")
        return JointPrior({**spec.parameters, **replaced})


class Scenario:
    def __init__(self, spec: SampleSize, seed: int) -> None:
        self.seed = seed
        self.experts = [expert.name for expert in spec.experts]
        require_distinct(self.experts, "experts")
        common = _prior(spec, {}, None)
        self.design = (
            _prior(spec, spec.design_prior, "design_prior") if spec.design_prior else common
        )
        self.analysts = [_prior(spec, e.parameters, f"expert {e.name!r}") for e in spec.experts]
        self.analysts = self.analysts or [common]
        self.given = None
        if spec.given or spec.utility == "discrimination":
            key = "given" if spec.given else "hypothesis"
            self.given = Quantity(key, getattr(spec, key), spec.parameters, spec.functions)
        self.coherent = self.analysts == [self.design] and not self.given
        """The one analyst's posterior is also that of the design prior."""
        self.pilot = self.truths(PILOT, np.random.default_rng([seed, 1]))[0]
        self.groups = Groups(spec, self.pilot)
        self.utility = utility_of(spec, self.groups, self.pilot)
        for prior in self.analysts if spec.operators else []:
            self.utility.allow_ties(prior.sample(PILOT, np.random.default_rng([seed, 1])))
        self.jagged = self.utility.jumps and self.groups.counts
        """A larger size may be worse than a smaller one, since counts are whole numbers."""
        self.needs_beliefs = not isinstance(self.utility, Own) or self.utility.needs_beliefs
        if spec.experts and not self.needs_beliefs:
            raise InputError("`experts` have no effect, since nothing here uses a posterior.")
        own = self.utility.formula if isinstance(self.utility, Own) else None
        self.by_function = own is not None and own.is_function
        self.has_limit = spec.utility in ("assurance", "decision") and not self.by_function
        """Its value with the parameters known is worth stating."""

    def truths(self, count: int, rng: np.random.Generator) -> tuple[Values, Ints]:
        """Draws from the design prior, and their absences from replicates."""
        parts, absent = [], []
        found = tried = 0
        while found < count:
            more = min(10**6, int(1.2 * (count - found) * (tried + 1) / (found + 1)) + 16)
            scores = rng.standard_normal((more if self.given else count, self.design.dimension))
            drawn = self.design.at(scores)
            holds = self.given.holds(drawn) > 0 if self.given else np.ones(count, bool)
            parts.append({name: values[holds] for name, values in drawn.items()})
            absent.append(absences(self.design.folds(scores[holds])))
            found += int(holds.sum())
            tried += more
            if self.given and found + 20 < MIN_CHANCE * tried:
                raise InputError(
                    f"{self.given.key}: {self.given.text!r} has a chance below {MIN_CHANCE:g} "
                    "under the design prior. Give a `design_prior` under which it holds; for "
                    "an exact value, make the prior a mixture."
                )
        truths = {name: np.concatenate([p[name] for p in parts])[:count] for name in parts[0]}
        return truths, np.concatenate(absent)[:count]

    def listed_models(self, prior: JointPrior, given: Quantity | None = None) -> Models:
        """All those of a finite prior."""
        values, weights = prior.listed(range(prod(prior.radices)))
        weights = weights * given.holds(values) if given else weights
        return self.models(values, log(weights), absences(prior.folds(None)))

    def even_models(
        self, prior: JointPrior, count: int, stream: tuple[int, ...], given: Quantity | None = None
    ) -> Models:
        """For means without data: so many, or more where few of them meet the condition."""
        if prior.finite and prod(prior.radices) <= 8 * count:
            return self.listed_models(prior, given)
        rng = np.random.default_rng([self.seed, *stream])
        scores = antithetic_scores(prior.dimension, count, self.seed, rng)
        values = prior.at(scores)
        weights = given.holds(values) if given else np.ones(count)
        if weights.sum() < 16:
            return self.even_models(prior, 8 * count, stream, given)
        return self.models(values, log(weights), absences(prior.folds(scores)))

    def mean_row(self, models: Models, replicates: int) -> Floats:
        """(replicates, 1, features)"""
        return self.posteriors(np.zeros((1, self.groups.width)), models, 1e-12, replicates).beliefs

    def models(self, values: Columns, log_weights: Floats, absent: Ints | None = None) -> Models:
        """Without those that have no weight, or are invalid and have next to none."""
        natural = np.vstack([self.groups.natural(values), log_weights])
        features = self.utility.features(values)
        good = (np.abs(natural) < 1e100).all(axis=0) & (np.abs(features) < 1e200).all(axis=1)
        weights = from_logs(log_weights)
        if weights[~good].sum() > NEGLIGIBLE * weights.sum():
            worst = [np.argmax(weights * ~good)]
            culprit = {name: x[worst] for name, x in values.items()}
            self.groups.check(culprit)
            self.utility.check(culprit)
            raise InputError("the prior reaches values too large to compute with. Give `bounds`.")
        absent = np.zeros(len(good), int) if absent is None else absent
        kept = np.flatnonzero(good)[self.utility.order(features[good], absent[good])]
        return Models(natural.take(kept, axis=1), features[kept], absent[kept])

    def posteriors(
        self, statistics: Floats, models: Models, lost: float, replicates: int = 1
    ) -> Posteriors:
        sums = np.empty((replicates, len(statistics), models.features.shape[1]))
        scales, squares = np.empty((2, len(statistics)))
        last = summed = None
        # Single precision is twice as fast, and holds a chance to far less than may be lost.
        precision = np.float32 if lost > 1e-5 and self.utility.by_chance_alone else np.float64
        every: Any = models.features.astype(precision, copy=False)
        for rows, kept, weights, scale in weighed(statistics, models.natural, lost, precision):
            if kept is not last or summed is None:
                last = kept
                features = every.take(kept, axis=0)
                summed = self.utility.summing(features, models.absent.take(kept), replicates)
            sums[:, rows] = summed(weights)
            scales[rows] = scale
            squares[rows] = np.vecdot(weights, weights)
        if not (weighty := sums[..., -1:] > 0).all():  # a replicate may have no weight
            sums = np.where(weighty, sums, sums[0])
        totals = sums[0, :, -1]
        return Posteriors(sums / sums[..., -1:], scales + np.log(totals), totals**2 / squares)

    def in_the_limit(self, values: Columns) -> Ending:
        """The ending of trials that show these models to be true."""
        truth = self.utility.features(values)
        data = {**values, **self.groups.seen_in_the_limit(values)}
        return Ending(data, np.repeat(truth[None], len(self.analysts), axis=0), truth)

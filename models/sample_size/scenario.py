"""A sample-size study, checked and ready to evaluate."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError, located, require_distinct, suggestion
from mocu.inputs.priors import JointPrior, Prior
from mocu.inputs.priors.joint import Values
from mocu.inputs.quantities import Quantity
from mocu.inputs.user_code import Columns
from mocu.models.sample_size.groups import Groups
from mocu.models.sample_size.posteriors import weighed
from mocu.models.sample_size.schema import SampleSize
from mocu.models.sample_size.utilities import Ending, Own, utility_of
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


class Posteriors(NamedTuple):
    """An entry for each data set."""

    beliefs: Floats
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
        self.pilot = self.truths(PILOT, np.random.default_rng([seed, 1]))
        self.groups = Groups(spec, self.pilot)
        self.utility = utility_of(spec, self.groups, self.pilot)
        for prior in self.analysts if spec.operators else []:
            self.utility.allow_ties(prior.sample(PILOT, np.random.default_rng([seed, 1])))
        self.needs_beliefs = not isinstance(self.utility, Own) or self.utility.needs_beliefs
        if spec.experts and not self.needs_beliefs:
            raise InputError("`experts` have no effect, since nothing here uses a posterior.")
        own = self.utility.formula if isinstance(self.utility, Own) else None
        self.by_function = own is not None and own.is_function
        self.has_limit = spec.utility in ("assurance", "decision") and not self.by_function
        """Its value with the parameters known is worth stating."""

    def truths(self, count: int, rng: np.random.Generator) -> Values:
        """Draws from the design prior."""
        if self.given is None:
            return self.design.sample(count, rng)
        parts = []
        found = tried = 0
        while found < count:
            more = min(10**6, int(1.2 * (count - found) * (tried + 1) / (found + 1)) + 16)
            drawn = self.design.sample(more, rng)
            holds = self.given.holds(drawn) > 0
            parts.append({name: values[holds] for name, values in drawn.items()})
            found += int(holds.sum())
            tried += more
            if found + 20 < MIN_CHANCE * tried:
                raise InputError(
                    f"{self.given.key}: {self.given.text!r} has a chance below {MIN_CHANCE:g} "
                    "under the design prior. Give a `design_prior` under which it holds; for "
                    "an exact value, make the prior a mixture."
                )
        return {name: np.concatenate([p[name] for p in parts])[:count] for name in parts[0]}

    def models(self, values: Columns, log_weights: Floats) -> Models:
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
        kept = np.flatnonzero(good)[self.utility.order(features[good])]
        return Models(natural.take(kept, axis=1), features[kept])

    def posteriors(self, statistics: Floats, models: Models, lost: float) -> Posteriors:
        sums = np.empty((len(statistics), models.features.shape[1]))
        scales, effective = np.empty((2, len(statistics)))
        last = features = None
        for rows, kept, weights, scale in weighed(statistics, models.natural, lost):
            if kept is not last or features is None:
                last = kept
                features = models.features.take(kept, axis=0)
            sums[rows] = summed = self.utility.summed(weights, features)
            scales[rows] = scale
            effective[rows] = summed[:, -1] ** 2 / np.vecdot(weights, weights)
        return Posteriors(sums / sums[:, -1:], scales + np.log(sums[:, -1]), effective)

    def in_the_limit(self, values: Columns) -> Ending:
        """The ending of trials that show these models to be true."""
        truth = self.utility.features(values)
        data = {**values, **self.groups.seen_in_the_limit(values)}
        return Ending(data, np.repeat(truth[None], len(self.analysts), axis=0), truth)

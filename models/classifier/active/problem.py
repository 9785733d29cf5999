"""A classification study in the engine's terms: models are drawn from the conjugate posterior.

A real result retrains the classifier (`renew`), so gains come from `Retraining`, and the error is
`known` from `Assessment`. The drawn models serve to look further ahead. In each fold their chances
at a point are self-normalised to the classifier's own.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import lcm
from typing import Any

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import InputError
from mocu.experiments.experiment import Experiment, History
from mocu.experiments.matching import finite_number
from mocu.experiments.measurements import Measurement, Outcome
from mocu.inputs.tables import MISSING
from mocu.models.classifier.active.labelling import (
    OPTIMAL,
    Labelling,
    LabellingProblem,
    kept_chances,
    label_experiments,
)
from mocu.models.classifier.active.refitting import Refitting
from mocu.models.classifier.active.retraining import Retraining, thinned
from mocu.models.classifier.assessment import Assessment
from mocu.models.classifier.data.expression import listing
from mocu.models.classifier.data.samples import Samples
from mocu.models.classifier.data.study_data import StudyData
from mocu.models.classifier.families.distributions import Rng, log_sum, normalised
from mocu.models.classifier.schema import Classifier
from mocu.models.classifier.training import Trained, priors_of, train
from mocu.planning.cross_validation import FOLDS
from mocu.problem import Known, KnownGains
from mocu.sampling.weights import effective_size
from mocu.workload import ANCESTOR, Block

POINTS = (128, 512)
MODELS = (512, 4096)
"""The fewest and the most by default, according to what fits in SECONDS."""
SECONDS = 4.0
BLOCK = 1024
BATCH = 256
NODES = 32
"""Plans branch on so many typical samples of a class."""
MAX_POOL = 50_000
MAX_NAMED_FEATURES = 50
MIN_OVERLAP = 0.1
"""Below this effective share of the models, their densities at a point are too unequal to use."""


@dataclass(frozen=True, eq=False)
class NewSample(Measurement):
    """A sample drawn from one class. Plans branch on typical ones, from the result `first` on."""

    outcomes: tuple[str, ...]
    first: int
    training: Samples
    trained: Trained
    continuous = True

    def chances(self, block: Block) -> Floats:
        return kept_chances(self.first, len(self.outcomes), block)

    def parse(self, experiment: str, told: object) -> Outcome:
        """It is told as its values in the order of the features, and then any depth."""
        what = f"the outcome of {experiment!r}"
        training = self.training
        text = told if isinstance(told, str) else ",".join(map(str, np.ravel(np.asarray(told))))
        cells = re.split(r"\s*[,;]\s*|\s+", text.strip())
        deep = training.depths is not None
        size = len(training.features)
        if len(cells) != size + deep:
            order = listing([*training.features, "depth"] if deep else training.features)
            raise InputError(
                f"{what} is {size + deep} numbers, separated by commas: {order}. "
                f"It has {len(cells)}; write NA for a missing one."
            )
        values = [
            np.nan if x.casefold() in (*MISSING, "none") else finite_number(what, x) for x in cells
        ]
        self.trained.points(np.array([values[:size]]), np.array(values[size:]) if deep else None)
        return tuple(values)


class DrawnProblem(LabellingProblem):
    sampled = True
    renew_below = np.inf
    too_large = "Use a smaller pool, or fewer `models`."

    def __init__(self, spec: Classifier, data: StudyData, history: History = ()) -> None:
        if data.source is not None:
            raise InputError("transfer only predicts: use `mocu classify`, or leave out `source`.")
        self.spec, self.data, self.drawn_for = spec, data, history
        wanted = spec.experiments
        labels = wanted in ("label", "both") or (wanted == "auto" and len(data.pool) > 0)
        if labels and not 0 < len(data.pool) <= MAX_POOL:
            raise InputError(
                f"labelling needs 1 to {MAX_POOL:,} unlabelled samples, in `pool` or in `data`, "
                f"and there are {len(data.pool):,}."
            )
        self._offered = len(data.pool) if labels else 0
        self.training = self._with_results(history)
        self.trained = self._trained_on(history)
        self.assessment = Assessment(self.trained, spec.seed)
        self.pool = self.trained.points(data.pool.values, data.pool.depths)
        rng = np.random.default_rng([spec.seed, 3])
        draws = wanted in ("draw", "both") or (wanted == "auto" and not labels)
        if not draws and any(prior.price for prior in spec.classes):
            raise InputError(
                "a class's `price` is that of drawing from it, and no draws are on offer. Set "
                '`experiments = "both"`, or give the model one `price` for labels.'
            )
        self.experiments = label_experiments(
            data.pool.names[: self._offered], data.classes, spec.price, False
        )
        self.experiments += self._draw_experiments(rng) if draws else ()
        self._choose_points(rng)
        distributions = self.trained.distributions
        results = int(self.catalogue.first_result[-1])
        self.model_seconds = distributions.model_seconds * (
            len(self._points) + results // len(data.classes)
        )
        self._size(spec.models or int(np.clip(SECONDS / self.model_seconds, *MODELS)))
        self.block_size = -(-self.models // -(-self.models // BLOCK))

    def _trained_on(self, history: History) -> Trained:
        data = self.data
        told = [experiment for experiment, *_ in history if experiment < self._offered]
        return train(
            self.spec,
            data.classes,
            self._with_results(history),
            pool=data.pool.rows(np.delete(np.arange(len(data.pool)), told)),
            counted=len(data.training),
            typical=len(data.training) if self._offered else None,
        )

    def _with_results(self, history: History) -> Samples:
        training, pool = self.data.training, self.data.pool
        for experiment, outcome, _ in history:
            if experiment < self._offered:
                more = replace(pool.rows([experiment]), labels=np.array([outcome]))
            else:
                told = np.atleast_2d(outcome).astype(float)
                size = len(training.features)
                label = np.array([experiment - self._offered])
                depths = told[0, size:]
                more = Samples(
                    told[:, :size],
                    label,
                    training.features,
                    depths if len(depths) else None,
                    ("drawn",),
                )
            training = training.joined(more)
        return training

    def _draw_experiments(self, rng: Rng) -> tuple[Experiment, ...]:
        distributions = self.trained.distributions
        experiments = []
        self._nodes: list[tuple[Floats, Floats]] = []
        for y, prior in enumerate(priors_of(self.spec, self.data.classes)):
            if (nodes := distributions.support()) is None:
                nodes = distributions.sample(y, NODES, rng)
                self._nodes.append((nodes, distributions.log_density(nodes)[y]))
                names = tuple(f"sample {k + 1}" for k in range(NODES))
            else:
                self._nodes.append((nodes, np.zeros(len(nodes))))
                names = tuple(map(distributions.text, nodes))
            price = self.spec.price if prior.price is None else prior.price
            first = self._offered * len(self.data.classes) + y * len(names)
            sample = NewSample(names, first, self.data.training, self.trained)
            experiments.append(Experiment.of(f"draw {prior.name}", sample, price, repeatable=True))
        return tuple(experiments)

    def _choose_points(self, rng: Rng) -> None:
        """The error is that on the pool, or else on the population."""
        # Points that the model itself makes up follow it exactly, so they are not tempered.
        trained = self._judge = self.trained if len(self.pool) else self.trained.untempered
        distributions = trained.distributions
        points = self.pool
        weights = np.full(len(points), 1 / max(1, len(points)))
        if not len(points) and (support := distributions.support()) is not None:
            points = support
            weights = np.exp(trained.log_joint(support)).sum(axis=0)
        elif not len(points):
            count = int(np.clip(0.2 / distributions.point_seconds, POINTS[0], 4096))
            points = np.vstack(
                [distributions.sample(y, count, rng) for y in range(len(trained.classes))]
            )
            weights = np.repeat(trained.shares / count, count)
        chances = self._pool_chances = trained.chances(points)
        errors = 1 - chances.max(axis=0)
        if len(self.pool):
            self.known = Known(float(weights @ errors))
        else:
            self.known = Known(self.assessment.error.value, *self.assessment.mocu)
            weights = weights * self.assessment.inflation
        limit = int(np.clip(SECONDS / (distributions.model_seconds * MODELS[0]), *POINTS))
        if len(points) > limit:
            kept, weights = thinned(weights, chances, limit, rng)
            points = points[kept]
            chances = chances[:, kept]
        self._points, self._chances = points, chances
        operator = OPTIMAL if len(self.training) else "robust classifier"
        self.decision: Labelling = Labelling(self.spec, len(trained.classes), weights, operator)
        pilot = normalised(
            log_sum(distributions.draw(BATCH, rng).log_density(points[:: -(-len(points) // 32)]))
        )
        self.overlapping = bool(np.median(effective_size(pilot, axis=0)) >= MIN_OVERLAP * BATCH)
        self._generative = self.overlapping and not trained.validation

    def evaluate(self, block: int, source: None) -> Block:
        span = self.span(block)
        rng = np.random.default_rng([self.spec.seed, 4, block])
        batches = [self._batch(len(x), rng) for x in np.array_split(span, -(-len(span) // BATCH))]
        data = {key: np.concatenate([b[key] for b in batches], axis=1) for key in batches[0]}
        means = (self._chances * self.decision.weights)[:, None]
        joint = normalised(data.pop("joint"), axis=1) * means * len(span)
        # Each fold must have the known means, or its errors would mirror those of the others.
        data[ANCESTOR] = np.arange(len(span))
        for group in range(groups := lcm(*FOLDS)):
            joint[:, group::groups] += means - joint[:, group::groups].mean(axis=1, keepdims=True)
        rows, best = self.decision.rows(joint)
        return Block(span.start, np.zeros(len(span)), rows, best, data)

    def _batch(self, count: int, rng: Rng) -> dict[str, Floats]:
        """Arrays whose second axis is the models."""
        drawn = self.trained.distributions.draw(count, rng)
        shares = self.trained.draw_shares(count, rng)
        densities = drawn.log_density(self._points)
        # With many features a few models would take all the weight at each point. Then they give
        # only the chance of each class there, and not that of the point itself.
        joint = self._odds(densities, shares, self._chances)
        likelihoods = [np.empty((0, count))]
        if self._offered:
            densities = densities if self._points is self.pool else drawn.log_density(self.pool)
            # Chosen samples never change the shares, so their labels must not tell of them.
            odds = self._odds(densities, self.trained.shares[:, None, None], self._pool_chances)
            likelihoods.append(normalised(odds).transpose(2, 0, 1).reshape(-1, count))
        for y in range(len(self.experiments) - self._offered):
            nodes, effective = self._nodes[y]
            likelihoods.append(normalised(drawn.log_density(nodes)[y] - effective, axis=1).T)
        batch = {
            "joint": joint if self._generative else joint - log_sum(joint),
            "likelihoods": np.vstack(likelihoods),
            "shares": shares[:, :, 0],
        }
        if len(self.trained.used) <= MAX_NAMED_FEATURES and (means := drawn.means()) is not None:
            batch["means"] = self.trained.values(means)
        return batch

    def _odds(self, densities: Floats, shares: Floats, chances: Floats) -> Floats:
        """(classes, models, points) log odds, which on average give the classifier's `chances`.

        Tempering by β scales the posterior variance of log odds by β. Their centre is that which
        allows for their variance s², by MacKay's (1992) factor √(1 + π s² / 8).
        """
        if self._generative:
            return densities + np.log(shares)
        validation = self._judge.validation
        odds = densities * np.sqrt(validation.tempering.power if validation else 1.0)
        odds += np.log(shares)
        odds -= odds.mean(axis=1, keepdims=True)
        likeliest = np.take_along_axis(odds, chances.argsort(axis=0)[-2:, None], axis=0)
        stretch = np.sqrt(1 + np.pi / 8 * (likeliest[1] - likeliest[0]).var(axis=0))
        odds += (np.log(chances.clip(1e-300)) * stretch)[:, None]
        return odds

    def known_gains(self, after: Sequence[int], experiments: Ints) -> KnownGains | None:
        if not self.trained.distributions.can_update:
            return None
        if not self.trained.validation:
            return self._retraining.gains(after, experiments)
        if not self.trained.distributions.diagnostics:
            return self._refitting.gains(after, experiments)
        known = self._retraining.gains(after, experiments)
        return self._stand_in._refitting.widened(known) if self._stand_in else known

    @cached_property
    def _retraining(self) -> Retraining:
        scale = 1.0 if len(self.pool) else self.assessment.inflation
        return Retraining(self._judge, self.pool, self._offered, scale, self.spec.seed)

    @cached_property
    def _refitting(self) -> Refitting:
        told = [experiment for experiment, *_ in self.drawn_for if experiment < self._offered]
        left = np.setdiff1d(np.arange(len(self.experiments)), told)
        return Refitting(self._retraining, self.training, self.data.pool, self._trained_after, left)

    @cached_property
    def _stand_in(self) -> "DrawnProblem | None":
        """A like study that needs no MCMC, and so can show how far a result moves the prior."""
        if self.spec.family == "discrete":
            return None
        samples = self.training.joined(self.data.pool)
        spec, like = self.trained.distributions.stand_in(
            self.spec, samples.columns(self.trained.used)
        )
        filled = np.where(np.isnan(like.values), np.nanmean(like.values, axis=0), like.values)
        like, labelled = replace(like, values=filled, names=samples.names), len(self.training)
        training, pool = (like.rows(x) for x in np.split(np.arange(len(like)), [labelled]))
        assert isinstance(spec, Classifier)
        return DrawnProblem(spec, replace(self.data, training=training, pool=pool))

    def _trained_after(self, results: History) -> Trained:
        return self._trained_on((*self.drawn_for, *results))

    def renew(self, history: History) -> "DrawnProblem":
        renewed = DrawnProblem(self.spec, self.data, history)
        renewed.name = self.name
        return renewed

    def parameters(self, block: Block) -> dict[str, Any]:
        classes = self.data.classes
        features = [self.trained.features[k] for k in self.trained.used]
        named = {f"share of {c}": x for c, x in zip(classes, block.data["shares"], strict=True)}
        for name, means in zip(classes, block.data.get("means", ()), strict=False):
            named |= {f"mean of {f} in {name}": x for f, x in zip(features, means.T, strict=True)}
        return named

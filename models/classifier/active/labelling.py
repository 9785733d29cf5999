"""The decision of a classifier: a label for each of some weighted points.

With q[y, t] the weight of point t times a model's chance of class y there, a row holds the error
of saying class 0 everywhere, then q[0, t] − q[y, t] for each other class y and point t: what
saying y there adds. The weighted criterion also needs max q[·, t] − q[0, t].
"""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from mocu.arrays import Floats
from mocu.decisions import Guided, Robust
from mocu.experiments.catalogue import Catalogue
from mocu.experiments.experiment import Experiment
from mocu.experiments.likelihoods import Dense
from mocu.experiments.measurements import Categorical
from mocu.models.classifier.active.outcomes import Outcomes
from mocu.models.classifier.schema import Classifier
from mocu.problem import Problem
from mocu.workload import Block

OPTIMAL = "optimal Bayesian classifier"


class Labelling(Guided):
    """Where K is a point's error less its mean Bayes error, MOCU is the mean of K.

    Weighted MOCU is the mean of (1 − K) K. Soft MOCU puts a log-sum-exp for the largest chance.
    """

    def __init__(
        self, spec: Classifier, classes: int, weights: Floats, operator: str = OPTIMAL
    ) -> None:
        self.weights = weights
        self.operator = operator
        self.sharpness = spec.sharpness
        self.weighted = spec.criterion == "weighted"
        self.always = spec.criterion != "mocu"
        self._shape = classes - 1, len(weights)
        self._end = 1 + (classes - 1) * len(weights)
        self.width = self._end + len(weights) if self.weighted else self._end

    def rows(self, joint: Floats) -> tuple[Floats, Floats]:
        """Rows and Bayes errors, from (classes, models, points) values of q."""
        edge = joint.max(axis=0) - joint[0]
        first = joint[1:].sum(axis=(0, 2))
        rows = np.column_stack([first, *(joint[0] - joint[1:])])
        if self.weighted:
            rows = np.hstack([rows, edge])
        return rows, first - edge.sum(axis=1)

    def _added(self, sums: Floats) -> Floats:
        return sums[..., 1 : self._end].reshape(*sums.shape[:-1], *self._shape)

    def _least(self, sums: Floats) -> Floats:
        added = self._added(sums)
        return np.minimum(added[..., 0, :] if self._shape[0] == 1 else added.min(axis=-2), 0.0)

    def risk(self, sums: Floats, mass: Floats) -> Floats:
        return sums[..., 0] + self._least(sums).sum(axis=-1)

    def robust(self, means: Floats, tie: float) -> Robust:
        return Robust(self.operator, float(self.risk(means, np.array(1.0))))

    def linear(self, means: Floats) -> tuple[Floats, float]:
        added = self._added(means)
        slope = np.zeros(self.width)
        chosen = (added.argmin(axis=0) == np.arange(len(added))[:, None]) & (added < 0)
        slope[0] = 1.0
        slope[1 : self._end] = chosen.ravel()
        return slope, 0.0

    def smooth_risk(self, means: Floats, temperature: Floats) -> Floats:
        least = self._least(means)
        if self.weighted:
            regret = means[..., self._end :] + least
            return (regret * (1 - regret / self.weights)).sum(axis=-1)
        heat = self.weights / self.sharpness
        others = np.exp((least[..., None, :] - self._added(means)) / heat).sum(axis=-2)
        return means[..., 0] + (least - heat * np.log(np.exp(least / heat) + others)).sum(axis=-1)


def kept_chances(first: int, count: int, block: Block) -> Floats:
    """Blocks keep the chance of every result in `data["likelihoods"]`."""
    return block.data["likelihoods"][first : first + count]


class LabelCatalogue(Catalogue):
    def likelihoods(self, block: Block) -> Dense:
        return Outcomes(block.data["likelihoods"], self.first_result, block)


class LabellingProblem(Problem):
    cost_name = "error"

    @cached_property
    def catalogue(self) -> Catalogue:
        return LabelCatalogue(self.experiments)

    def _size(self, models: int) -> None:
        self.models = models
        self.model_bytes = 16 * (self.decision.width + int(self.catalogue.first_result[-1]) + 2)


def label_experiments(
    names: Sequence[str], classes: Sequence[str], price: float, repeatable: bool
) -> tuple[Experiment, ...]:
    labels = (
        Categorical(tuple(classes), partial(kept_chances, k * len(classes), len(classes)))
        for k in range(len(names))
    )
    pairs = zip(names, labels, strict=True)
    return tuple(Experiment.of(name, label, price, repeatable) for name, label in pairs)

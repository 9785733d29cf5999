"""Active learning over a finite class, given as p(label | model, point). Nothing is sampled."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mocu.arrays import Bools, Floats, log
from mocu.engine.posterior import ROOT, prior_of
from mocu.errors import InputError, located
from mocu.experiments.experiment import Experiment
from mocu.experiments.likelihoods import Dense
from mocu.inputs.schema import TableFile
from mocu.inputs.tables import DataTable, fold
from mocu.models.classifier.active.labelling import (
    LabelCatalogue,
    Labelling,
    LabellingProblem,
    label_experiments,
)
from mocu.models.classifier.active.outcomes import PairedOutcomes
from mocu.models.classifier.data.samples import numbered
from mocu.models.classifier.schema import Classifier, validated
from mocu.planning.oracle import Oracle
from mocu.workload import Block, ideal_block_size

WEIGHT = ("weight", "prior")
IGNORED = ("model", "name", "id", "note", "notes", "remark", "remarks", "comment", "comments")
MIN_PAIRED = 8 * 10**6
"""Models × points². Smaller sweeps do not repay loading a kernel."""


class _PairedCatalogue(LabelCatalogue):
    def __init__(self, experiments: Sequence[Experiment], contested: Bools) -> None:
        super().__init__(experiments)
        self._contested = contested

    def likelihoods(self, block: Block) -> Dense:
        return PairedOutcomes(block.data["likelihoods"], self.first_result, block, self._contested)


class ListedProblem(LabellingProblem):
    too_large = "Use fewer models or points."

    def __init__(self, spec: Classifier) -> None:
        given = spec.chances
        file = given.paths[0] if isinstance(given, TableFile) else given
        stated = [prior.name for prior in spec.classes]
        with located(None if isinstance(file, Path) else "chances"):
            chances, weights, self.points, named = _read(given, stated)
        self.chances = chances
        self.classes = named or stated or [str(k) for k in range(chances.shape[2])]
        weights = weights if spec.weights is None else np.array(spec.weights)
        with located(file if isinstance(file, Path) else "chances"):
            self._check(weights)
        self.log_prior = log(weights)
        # Where all models agree on the label no outcome can change it, so such points are summed.
        best = chances.argmax(axis=2)
        self.settled = (best == best[0]).all(axis=0) & (spec.criterion != "soft")
        contested = np.full(np.count_nonzero(~self.settled), 1 / len(self.points))
        self.decision: Labelling = Labelling(spec, len(self.classes), contested)
        if spec.experiments != "none":
            self.experiments = label_experiments(
                self.points, self.classes, spec.price, spec.repeatable
            )
        paired = (
            len(self.classes) == 2 and not self.decision.weighted and self.settled.mean() < 0.75
        )
        if paired and len(chances) * len(self.points) ** 2 >= MIN_PAIRED:
            self.catalogue = _PairedCatalogue(self.experiments, ~self.settled)
        self._size(len(chances))
        self.block_size = ideal_block_size(self.models, self.model_bytes // 4, 0.0)

    def _check(self, weights: Floats) -> None:
        models, _, classes = self.chances.shape
        if len(self.classes) != classes or classes < 2:
            raise InputError(
                f"there are chances for {classes} class(es), and names for {len(self.classes)}."
            )
        good = (self.chances >= 0).all(axis=2) & (np.abs(self.chances.sum(axis=2) - 1) < 1e-4)
        if not good.all():
            model, point = np.argwhere(~good)[0]
            raise InputError(
                f"model {model + 1}, point {self.points[point]!r}: chances must lie in [0, 1], "
                "and sum to 1 over the classes."
            )
        if len(weights) != models or not weights.any():
            raise InputError(f"`weights` needs {models:,} numbers, not all zero.")

    def evaluate(self, block: int, source: None) -> Block:
        span = slice((models := self.span(block)).start, models.stop)
        chances = self.chances[span] / self.chances[span].sum(axis=2, keepdims=True)
        rows, best = self.decision.rows(
            chances[:, ~self.settled].transpose(2, 0, 1) / len(self.points)
        )
        agreed = (1 - chances[:, self.settled].max(axis=2)).sum(axis=1) / len(self.points)
        rows[:, 0] += agreed
        likelihoods = np.ascontiguousarray(chances.reshape(len(chances), -1).T)
        return Block(
            span.start, self.log_prior[span], rows, best + agreed, {"likelihoods": likelihoods}
        )

    def parameters(self, block: Block) -> dict[str, Any]:
        return {"model": np.arange(len(block)) + block.start + 1, "Bayes error": block.best}


Listed = tuple[Floats, Floats, Sequence[str], list[str]]
"""(models, points, classes) chances, the models' weights, and names of points and of classes."""


def _read(given: object, classes: list[str]) -> Listed:
    """A column `point` holds the second class's chance, and `point: class` that class's."""
    if isinstance(given, np.ndarray) and given.ndim == 3:
        if given.dtype.kind not in "biuf" or not given.size:
            raise InputError("a (models, points, classes) array must hold numbers.")
        return given.astype(float), np.ones(len(given)), numbered(given.shape[1], "point "), []
    table = DataTable(given)
    columns = [name for name in table.data_columns if fold(name) not in WEIGHT + IGNORED]
    if not columns:
        raise InputError(f"{table.where}: there is no column of chances.")
    weights = table.weights(WEIGHT) if table.has(WEIGHT) else None
    if not all(":" in name for name in columns):
        second = table.numbers(columns)
        points = columns if table.has_header else numbered(len(columns), "point ")
        chances, named = np.stack([1 - second, second], axis=2), []
    else:
        cells = {(p.strip(), fold(c)): x for x in columns for p, c in [x.rsplit(":", 1)]}
        points = list(dict.fromkeys(point for point, _ in cells))
        named = classes or list(
            {fold(c := x.rsplit(":", 1)[1].strip()): c for x in columns}.values()
        )
        wanted = [cells.get((p, fold(c)), f"{p}: {c}") for p in points for c in named]
        chances = table.numbers(wanted).reshape(-1, len(points), len(named))
    return chances, np.ones(len(chances)) if weights is None else weights, points, named


def label_gains(
    chances: ArrayLike,
    weights: ArrayLike | None = None,
    criterion: str = "mocu",
    sharpness: float = 10.0,
) -> Floats:
    """The expected fall in MOCU, or in `weighted` or `soft` MOCU, from labelling each point.

    chances: (models, points) of the second class, or (models, points, classes).
    """
    keys = {
        "chances": chances,
        "weights": weights,
        "criterion": criterion,
        "sharpness": sharpness,
    }
    spec = validated(Classifier, keys | {"family": "table"})
    with prior_of(problem := ListedProblem(spec), actors=0) as prior:
        if problem.decision.always:
            return Oracle(prior).smooth_gain(ROOT)[0]
        mocu, chance, left = Oracle(prior).outlook(ROOT)
        return mocu[0] - (chance * left).reshape(len(problem.points), -1).sum(axis=1)

"""From an expression table and labels to predictions with probabilities."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mocu.arrays import Bools, Floats, Ints
from mocu.errors import InputError, as_path, located, wrong_type
from mocu.models.classifier.assessment import Assessment, ModelAssessment
from mocu.models.classifier.data.study_data import StudyData, read
from mocu.models.classifier.families.distributions import normalised
from mocu.models.classifier.findings import Predicted, TrainingSummary
from mocu.models.classifier.schema import Classifier, validated
from mocu.models.classifier.training import Trained, held_out, train
from mocu.models.classifier.validation import FOLDS, fold_numbers
from mocu.reports.answer import Answer, Json, json_object
from mocu.reports.document import Section, Text, counted, with_error
from mocu.sampling.weights import Estimate
from mocu.study import Study, load

MCMC_FOLDS = 5
OF_STUDIES = {"experiments", "price", "criterion", "sharpness", "models"}


@dataclass(frozen=True)
class Predictions(Answer):
    """The classes of some samples, and how far to trust them."""

    title: str
    predicted: Predicted
    """The unlabelled samples or, if there are none, the labelled ones while each was held out."""
    held_out: bool
    """Which of the two it is."""
    mocu: Estimate | None
    """The part of the error that more samples could remove. Transfer has none."""
    cross_validated: Estimate | None
    """The share of labelled samples that were misclassified while held out."""
    at_odds: bool
    """That share is too far from the model's own estimate for the model to be believed."""
    summary: TrainingSummary
    """How the classifier was trained, and its error estimate."""
    inputs: tuple[Path, ...]
    """The files that were read."""

    def to_dict(self) -> dict[str, Json]:
        checked = self.cross_validated
        keys = {
            "title": self.title,
            "predictions": self.predicted.to_list(),
            "held_out": self.held_out,
            "error": None,
            **self.summary.details,
            "mocu": self.mocu and self.mocu.value,
            "mocu_error": self.mocu and self.mocu.standard_error,
            "cross_validated": None,
        }
        if checked:
            keys["cross_validated"] = {
                "error": checked.value,
                "standard_error": checked.standard_error,
                "contradicts_model": self.at_odds,
            }
        return json_object(keys)

    def sections(self) -> list[Section]:
        count = counted(len(self.predicted.samples), "sample")
        lead = f"Every sample has a label, so each of {count} is predicted from the others."
        sections: list[Section] = [
            Text(lead if self.held_out else f"Predicted the class of {count}.", lead=True),
            self.predicted.table(),
            *self.summary.sections,
        ]
        if self.cross_validated:
            figure = with_error(*self.cross_validated)
            text = f"Cross-validation, which assumes no model, gives {figure}."
            if self.at_odds and self.summary.tempered:
                text += " The model fits poorly; the estimate and probabilities allow for that."
            elif self.at_odds:
                text += (
                    " The two differ by more than chance, so the model fits poorly: prefer this "
                    "figure, and take the probabilities and MOCU as rough."
                )
            sections.append(Text(text))
        if self.mocu:
            text = with_error(*self.mocu)
            sections.append(
                Text(f"MOCU is {text}: the part of the error that more samples could remove.")
            )
        return sections

    def save(self, path: str | PathLike[str]) -> None:
        """Write the predictions as CSV."""
        from mocu.reports.export import write_csv

        table = self.predicted.table()
        if as_path("the path", path).resolve() in self.inputs:
            raise InputError(f"{path} is one of the inputs. Write the predictions elsewhere.")
        write_csv(Path(path), table.columns, table.rows)


def classify(
    data: Any, labels: object = None, *, folds: int | None = None, **keys: object
) -> Predictions:
    """`data` is an expression table, or a study of kind classifier. `keys` are those of its model.

    By default the error is also cross-validated in 10 `folds`, unless that would repeat MCMC.
    """
    keys = {key: x for key, x in {"labels": labels, **keys}.items() if x is not None}
    asked = set(keys)
    if idle := sorted(asked & OF_STUDIES):
        raise InputError(f"`{idle[0]}` is about experiments, and `classify` only predicts.")
    if keys.get("family") == "table":
        raise InputError('family "table" has no samples to classify. Use `mocu run` on a study.')
    named = isinstance(data, str | PathLike)
    file = data.get("file") if isinstance(data, dict) else data
    if isinstance(data, Study) or (named and Path(data).suffix.casefold() == ".toml"):
        study = load(data)
        if not isinstance(study.model, Classifier) or study.model.family == "table":
            raise InputError(f"{study.source or study.title}: this is not a classifier of samples.")
        title = study.title
        keys = study.contents()["model"] | keys
    else:
        title = Path(file).stem if isinstance(file, str | PathLike) else "predictions"
        keys = keys | {"data": data}
    if not isinstance(folds, int | np.integer | None):
        raise wrong_type("folds", "a whole number", folds)
    if folds is not None and (folds < 0 or folds == 1):
        raise InputError(f"folds must be 0, or 2 or more, not {folds}.")
    spec = validated(Classifier, keys)
    spec.refuse_unread(asked)
    found = read(spec)
    with located(data if named else None):
        return _predictions(title, spec, found, folds)


def _predictions(title: str, spec: Classifier, data: StudyData, folds: int | None) -> Predictions:
    trained = train(spec, data.classes, data.training, data.source)
    pool = data.pool
    if folds is None:
        folds = (0 if len(pool) else MCMC_FOLDS) if trained.distributions.diagnostics else FOLDS
    tested, chances = _held_out(spec, data, trained, folds)
    checked = None
    wrong = chances.argmax(axis=1) != data.training.labels[tested]
    if len(tested):
        # Two errors and two successes more keep the standard error of "no errors" above 0.
        share = (wrong.sum() + 2) / (len(wrong) + 4)
        checked = Estimate(
            float(wrong.mean()), float(np.sqrt(share * (1 - share) / (len(wrong) + 4)))
        )
    if len(pool):
        names = pool.names
        chances = trained.chances(trained.points(pool.values, pool.depths)).T
    elif not (names := data.training.rows(tested).names):
        raise InputError("there is nothing to predict. Give a `pool`, or leave some labels empty.")
    assessment = (
        Assessment(trained, spec.seed, seconds=0.2) if trained.distributions.can_draw else None
    )
    return Predictions(
        title,
        Predicted(names, data.classes, chances),
        held_out=not len(pool),
        mocu=assessment.mocu if assessment else None,
        cross_validated=checked,
        at_odds=bool(checked and assessment and _at_odds(wrong, assessment.model)),
        summary=TrainingSummary.of(trained, data.training, assessment, data.notes),
        inputs=tuple(path.resolve() for path in Study(model=spec).files()),
    )


def _at_odds(wrong: Bools, assessment: ModelAssessment) -> bool:
    """Whether the count of errors is in a 2.5% tail for any error within 2 RMS of the estimate."""
    from scipy.special import bdtr, bdtrc

    if assessment.trained.certainty == np.inf:
        return False  # the estimate weighs the classes by their shares, and the count does not
    low, high = np.clip(assessment.error.value + np.array([-2, 2]) * assessment.rms, 0, 1)
    errors = int(wrong.sum())
    tested = len(wrong)
    return min(bdtr(errors, tested, low), bdtrc(errors - 1, tested, high)) < 0.025


def _held_out(
    spec: Classifier, data: StudyData, trained: Trained, count: int
) -> tuple[Ints, Floats]:
    """The samples that can be held out, and their probabilities. Each fold sets its own prior."""
    training, validation = data.training, trained.validation
    # The folds that tempered the classifier serve again, unless they stood in for MCMC.
    same = (count, spec.seed) == (FOLDS, 0) and not trained.distributions.diagnostics
    done = {fold.numbers[0]: fold for fold in validation.folds} if validation and same else {}
    chances = np.full((len(training), len(data.classes)), np.nan)
    for numbers in fold_numbers(training.labels, count, spec.seed):
        fold = done.get(numbers[0]) or held_out(spec, data.classes, data.source, training, numbers)
        odds = fold.log_densities.copy()
        if validation:
            validation.tempering_without(numbers).apply(odds)
        own = normalised(odds + np.log(fold.shares)[:, None])
        chances[numbers] = (validation.hedged(own) if validation else own).T
    tested = np.flatnonzero(~np.isnan(chances[:, 0]))
    return tested, chances[tested]

"""What a classifier adds to an answer: its predictions, its honest error, and its boundary."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from mocu.arrays import Floats
from mocu.engine.posterior import Posterior
from mocu.engine.shard import WeightedBlock
from mocu.models.classifier.active.listed import ListedProblem
from mocu.models.classifier.active.problem import DrawnProblem, NewSample
from mocu.models.classifier.assessment import Assessment
from mocu.models.classifier.boundary import boundary_figure
from mocu.models.classifier.data.expression import listing
from mocu.models.classifier.data.samples import Samples
from mocu.models.classifier.details import ClassifierDetails, Prediction
from mocu.models.classifier.families.gaussian import GaussianClasses
from mocu.models.classifier.training import Trained
from mocu.reports.document import Cell, Section, Table, Text, counted, with_error
from mocu.results import Findings, Plan
from mocu.sampling.errors import errors_of
from mocu.sampling.weights import Estimate

PLUG_IN = "plug-in classifier"


@dataclass(frozen=True)
class Predicted:
    """The chance of each class for some samples."""

    samples: Sequence[str]
    """Their names."""
    classes: Sequence[str]
    """Their names."""
    probabilities: Floats
    """(samples, classes)"""

    @property
    def labels(self) -> list[str]:
        """Each sample's likeliest class."""
        return [self.classes[k] for k in self.probabilities.argmax(axis=1)]

    def _rows(self) -> Iterator[tuple[str, str, list[float]]]:
        return zip(self.samples, self.labels, self.probabilities.tolist(), strict=True)

    def to_list(self) -> list[Prediction]:
        """A dictionary for each sample."""
        return [
            {
                "sample": name,
                "predicted": label,
                "probabilities": dict(zip(self.classes, chances, strict=True)),
            }
            for name, label, chances in self._rows()
        ]

    def table(self) -> Table:
        """A row for each sample."""
        rows: list[list[Cell]] = [[name, label, *chances] for name, label, chances in self._rows()]
        return Table(
            "Predictions", ["Sample", "Predicted", *(f"P({c})" for c in self.classes)], rows, 20
        )


@dataclass(frozen=True)
class TrainingSummary:
    """How a classifier was trained and how good it is, as JSON keys and as text."""

    details: ClassifierDetails
    """The keys."""
    sections: list[Section]
    """The text."""
    tempered: bool
    """Held-out samples set how far the model is believed."""

    @classmethod
    def of(
        cls,
        trained: Trained,
        training: Samples,
        assessment: Assessment | None,
        notes: Sequence[str],
    ) -> Self:
        """`notes` say what was left out of the tables."""
        distributions = trained.distributions
        sizes = np.bincount(training.labels, minlength=len(trained.classes))
        unused = [
            trained.features[k] for k in np.setdiff1d(range(len(trained.features)), trained.used)
        ]
        notes = list(notes)
        if unused:
            notes.append(f"Left out as constant or empty in training: {listing(unused)}.")
        if trained.validation and not sizes.all():
            absent = [name for name, size in zip(trained.classes, sizes, strict=True) if not size]
            notes.append(
                f"No sample of {listing(absent)} is labelled yet, so the prior comes from the "
                "unlabelled ones."
            )
        rows = list(zip(trained.classes, sizes.tolist(), trained.shares.tolist(), strict=True))
        diagnostics: Any = distributions.diagnostics and asdict(distributions.diagnostics)
        details: ClassifierDetails = {
            "classes": {name: {"samples": size, "share": share} for name, size, share in rows},
            "features": len(trained.used),
            "diagnostics": diagnostics,
            "notes": notes,
        }
        each = ", ".join(f"{name}: {size}" for name, size, _ in rows)
        samples = f"{counted(len(training), 'sample')} ({each})" if len(training) else "no samples"
        features = counted(len(trained.used), "feature")
        texts = [f"The classifier rests on {features}, the prior and {samples}."]
        if assessment:
            error, rms = assessment.error, assessment.rms
            details["error"] = {
                "estimate": error.value,
                "standard_error": error.standard_error,
                "rms": rms,
            }
            if trained.validation:
                texts[0] += (
                    f" The estimate of its error on new samples, from the model and from held-out "
                    f"samples, is {error.value:.2g}. The true error"
                )
            else:
                texts[0] += (
                    " The Bayesian estimate of its error on new samples is "
                    f"{with_error(error.value, error.standard_error or None)}. If the model "
                    "holds, the true error"
                )
            texts[0] += f" typically lies within {rms:.2g} of that."
        if found := distributions.diagnostics:
            texts.append(
                f"MCMC converged in {found.sweeps:,} sweeps: R-hat is at most {found.r_hat:.3f}, "
                f"and the effective sample size at least {found.effective_draws:,.0f}."
            )
        sections: list[Section] = [Text(text) for text in (*texts, *notes)]
        if slack := getattr(distributions, "slack", None):
            details["slack"] = slack
            cells = [[name, *pair] for name, each in slack.items() for pair in each.items()]
            sections.append(Table("Pathway statements", ["Class", "Statement", "Slack"], cells))
        return cls(details, sections, trained.validation is not None)


def _label_chances(held: WeightedBlock) -> Floats:
    return held.block.data["likelihoods"].T


def findings(posterior: Posterior, plan: Plan) -> Findings[ClassifierDetails]:
    if isinstance(problem := posterior.problem, ListedProblem):
        chances = posterior.mean(_label_chances).reshape(len(problem.points), -1)
        predicted = Predicted(problem.points, problem.classes, chances)
        return Findings({"predictions": predicted.to_list()}, [predicted.table()])
    assert isinstance(problem, DrawnProblem)
    trained, assessment, data = problem.trained, problem.assessment, problem.data
    summary = TrainingSummary.of(trained, problem.training, assessment, data.notes)
    details = summary.details
    sections = summary.sections
    rivals = {}
    plug_in = (
        trained.distributions.plug_in()
        if isinstance(trained.distributions, GaussianClasses)
        else None
    )
    rival = replace(trained.untempered, distributions=plug_in) if plug_in else None
    if len(data.pool):
        chances = trained.chances(problem.pool)
        predicted = Predicted(data.pool.names, trained.classes, chances.T)
        details["predictions"] = predicted.to_list()
        scope = (
            f"Expected errors and MOCU are for the {counted(len(data.pool), 'sample')} of the pool."
        )
        sections = [Text(scope), *sections, predicted.table()]
        if rival:
            said = rival.labels(problem.pool)
            behind = chances.max(axis=0) - chances[said, np.arange(len(said))]
            rivals[PLUG_IN] = posterior.robust.expected_cost + float(behind.mean())
    elif rival:
        rivals[PLUG_IN] = _error_of(rival, assessment)
    draws = any(isinstance(each, NewSample) for each in problem.catalogue.measurements)
    if draws and not problem.overlapping and not trained.distributions.can_update:
        sections.append(Text("With so many features, the gains of drawing a sample are too low."))
    chosen = [k for k, name in enumerate(data.pool.names) if name == plan.first]
    operators = posterior.operators | rivals
    sections += boundary_figure(trained, rival, problem.training, problem.pool, chosen, operators)
    return Findings(details, sections, rivals=rivals)


def _error_of(rival: Trained, assessment: Assessment) -> float:
    """In closed form where the plug-in classifier is linear."""
    assert isinstance(rival.distributions, GaussianClasses)
    first, second, *others = rival.distributions.classes
    if (
        not others
        and first.scatter.size <= 1000
        and np.allclose(first.scatter.matrix(), second.scatter.matrix(), 1e-12, 0)
    ):
        white = first.scatter.whiten(np.eye(first.scatter.size))
        slope = white @ ((second.mean - first.mean) @ white)
        level = slope @ (first.mean + second.mean) / 2 + np.log(rival.shares[0] / rival.shares[1])
        if slope.any():
            return assessment.linear_error(slope, level)
    return assessment.error_of(rival.labels).value


def summary(posterior: Posterior) -> dict[str, Estimate]:
    problem, error = posterior.problem, 0.0
    if isinstance(problem, DrawnProblem) and not len(problem.pool):
        error = problem.assessment.error.standard_error
    of_best = float(np.hypot(error, errors_of(posterior).mocu or 0.0))
    return {
        "expected error": Estimate(posterior.robust.expected_cost, error),
        "Bayes error": Estimate(posterior.best, of_best),
    }

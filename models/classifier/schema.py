"""The `[model]` table of a classification study, and the settings that estimators share with it."""

from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, ValidationError, WrapValidator, model_validator

from mocu.engine.posterior import Posterior
from mocu.errors import InputError
from mocu.inputs.schema import DataFile, Price, Schema, Seed, explain
from mocu.models.classifier.details import ClassifierDetails
from mocu.problem import Problem
from mocu.results import Findings, Plan
from mocu.study import DecisionModel


def _plain(given: Any) -> Any:
    return given.tolist() if isinstance(given, np.ndarray | np.number) else given


def _file_or_array(given: Any, as_file: Any) -> Any:
    if isinstance(given, list | tuple):
        return list(given)
    if hasattr(given, "iloc"):  # a data frame or a series, whose names are matched later
        return given
    return np.asarray(given) if hasattr(given, "__array__") else as_file(given)


Positive = Annotated[float, Field(gt=0)]
Vector = Annotated[float | list[float], BeforeValidator(_plain)]
"""One number for all features, or one for each."""
Matrix = Annotated[float | list[float] | list[list[float]], BeforeValidator(_plain)]
"""A multiple of the identity, a diagonal, or the whole matrix."""
Texts = Annotated[list[str], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]
Data = Annotated[DataFile, WrapValidator(_file_or_array)]
"""A file or, from Python, an array or a data frame."""

KEYS = {
    "gaussian": {"covariance", "relatedness", "source", "mean", "nu", "kappa", "scatter"},
    "discrete": {"levels", "binarize", "independent", "slack", "objective", "alpha", "pathways",
                 "strength"},
    "counts": {"covariance", "depth", "mean", "mean_sd", "kappa", "scatter"},
    "table": {"chances", "weights", "repeatable"},
}  # fmt: skip
"""The keys, of the model and of its classes, that only some families read."""
COVARIANCES = {
    "gaussian": ("shared", "separate", "scaled-identity", "known"),
    "counts": ("diagonal", "separate"),
}


class ClassPrior(Schema):
    """What is known of one class. Whatever is left out is set from the training samples."""

    name: Annotated[str, BeforeValidator(str)]
    share: Positive | None = None
    """Of the population, if it is known."""
    mean: Vector | None = None
    nu: Positive | None = None
    """How many samples `mean` is worth."""
    mean_sd: Vector | None = None
    kappa: Positive | None = None
    scatter: Matrix | None = None
    """The covariance is inverse Wishart(kappa, scatter)."""
    covariance: Matrix | None = None
    """Where it is known."""
    alpha: Vector | None = None
    """Dirichlet weights of the bins."""
    pathways: Texts = Field([], max_length=1000)
    strength: Positive | None = None
    """How many samples the pathways are worth: Σ alpha."""
    price: Price | None = None
    """Of drawing one sample of this class."""

    def given(self) -> set[str]:
        return {key for key, value in self if value not in (None, [])}


class Method(Schema):
    """How samples become a classifier."""

    family: Literal["gaussian", "discrete", "counts", "table"] = "gaussian"
    covariance: Literal["auto", "shared", "separate", "scaled-identity", "known", "diagonal"] = (
        "auto"
    )
    classes: Annotated[
        list[ClassPrior],
        BeforeValidator(lambda xs: [{"name": x} if isinstance(x, str | int) else x for x in xs]),
    ] = []
    sampling: Literal["random", "separate"] = "random"
    """Only under random sampling do the classes' sizes say anything of their shares."""
    levels: Annotated[list[float], BeforeValidator(_plain)] | None = None
    binarize: bool = False
    independent: bool | None = None
    slack: Annotated[float, Field(ge=0, lt=1)] = 0.5
    """β: the weight of the pathway statements' slack against the prior's vagueness."""
    objective: Literal["entropy", "information"] = "entropy"
    relatedness: Annotated[float, Field(ge=0, lt=1)] = 0.9
    seed: Seed = 0

    @model_validator(mode="after")
    def _fits_family(self) -> Self:
        fields = type(self).model_fields
        given = {k for k, v in self if hasattr(v, "__array__") or v != fields[k].default}
        given = given.union(*(prior.given() for prior in self.classes))
        for key in sorted(given - KEYS[self.family]):
            if homes := [f'"{family}"' for family, keys in KEYS.items() if key in keys]:
                raise ValueError(f"`{key}` goes with family {' or '.join(homes)}.")
        known = COVARIANCES.get(self.family, ())
        if self.covariance not in ("auto", *known):
            raise ValueError(f"the covariance of {self.family} is one of {', '.join(known)}.")
        names = [prior.name.casefold() for prior in self.classes]
        if len(set(names)) < len(names):
            raise ValueError("two classes have the same name.")
        return self


class Classifier(Method, DecisionModel):
    kind: Literal["classifier"] = "classifier"
    data: Data | None = None
    """The expression table."""
    labels: Data | None = None
    label: str | None = None
    """The column of `labels`, or of `data` itself, that holds the classes."""
    samples_in: Literal["auto", "rows", "columns"] = "auto"
    features: Texts | None = None
    depth: str | None = None
    """The column or row of `data` that holds each sample's depth."""
    pool: Data | None = None
    """Samples to predict and to offer for labelling, beside the unlabelled ones of `data`."""
    source: Data | None = None
    source_labels: Data | None = None
    chances: Data | None = None
    """p(label | model, point) for each model of a finite class."""
    weights: Annotated[list[Price], BeforeValidator(_plain)] | None = None
    repeatable: bool = True
    experiments: Literal["auto", "label", "draw", "both", "none"] = "auto"
    price: Price = 0.0
    criterion: Literal["mocu", "weighted", "soft"] = "mocu"
    sharpness: Positive = 10.0
    models: Annotated[int, Field(ge=256, le=10**7)] | None = None
    """How many are drawn from the posterior."""

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        if self.family == "table":
            if self.chances is None or self.data is not None or self.pool is not None:
                raise ValueError('family "table" needs `chances`, and takes no `data` or `pool`.')
            if self.experiments in ("draw", "both"):
                raise ValueError("a table of chances has no samples to draw: it labels points.")
        elif self.data is None and (len(self.classes) < 2 or self.labels is not None):
            raise ValueError("give `data` and its labels, or priors for at least two `classes`.")
        if self.source is None and self.source_labels is not None:
            raise ValueError("`source_labels` goes with `source`.")
        return self

    def build(self) -> Problem:
        from mocu.models.classifier import listed, problem, study_data

        if self.family == "table":
            return listed.ListedProblem(self)
        return problem.DrawnProblem(self, study_data.read(self))

    def findings(self, posterior: Posterior, plan: Plan) -> Findings[ClassifierDetails]:
        from mocu.models.classifier.findings import findings

        return findings(posterior, plan)

    def summary(self, posterior: Posterior) -> dict[str, float]:
        return {"expected error": posterior.robust.expected_cost, "Bayes error": posterior.best}


M = TypeVar("M", bound=Method)


def validated(schema: type[M], keys: dict[str, Any]) -> M:
    """Keywords from Python, refused in the same words as a study's keys."""
    try:
        return schema.model_validate(keys)
    except ValidationError as error:
        raise InputError(explain(error, "")) from None

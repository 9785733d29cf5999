"""The `[model]` table of a classification study, and the settings that estimators share with it."""

from collections.abc import Collection
from numbers import Number
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from mocu.engine.posterior import Posterior
from mocu.errors import InputError
from mocu.inputs.schema import Names, Positive, Price, Schema, Seed, TableSource, explain, listed
from mocu.models.classifier.details import ClassifierDetails
from mocu.problem import Problem
from mocu.results import Findings, Plan
from mocu.sampling.weights import Estimate
from mocu.study import DecisionModel


def _plain(given: object) -> object:
    return given.tolist() if isinstance(given, np.ndarray | np.number) else given


def _unnamed_index(given: Any) -> object:
    """A data frame's index names its rows, whatever it is called."""
    return given.rename_axis(None) if hasattr(given, "iloc") and given.index.nlevels == 1 else given


def _label_columns(given: Any) -> object:
    """A list of labels is a table of one column. A series keeps its index beside it."""
    if hasattr(given, "iloc") and given.ndim == 1:
        return {"": given.index, given.name or "label": given}
    if isinstance(given, list | tuple):
        flat = not any(isinstance(x, dict | list | tuple | np.ndarray) for x in given)
    else:
        flat = getattr(given, "ndim", 0) == 1
    return {"label": given} if flat else given


def _number_as_text(given: object) -> object:
    return str(given) if isinstance(given, Number | np.generic) else given


def _named(given: object) -> object:
    given = listed(given)
    if not isinstance(given, list | tuple):
        return given
    return [x if isinstance(x, dict | ClassPrior) else {"name": x} for x in given]


Vector = Annotated[float | list[float], BeforeValidator(_plain)]
"""One number for all features, or one for each."""
Matrix = Annotated[float | list[float] | list[list[float]], BeforeValidator(_plain)]
"""A multiple of the identity, a diagonal, or the whole matrix."""
Data = Annotated[TableSource, BeforeValidator(_unnamed_index)]
Labels = Annotated[TableSource, BeforeValidator(_label_columns)]
Label = Annotated[str, BeforeValidator(_number_as_text, json_schema_input_type=str | int)]
Fraction = Annotated[float, Field(ge=0, lt=1)]

_OF_SAMPLES = "data labels label unlabelled samples_in features pool sampling models seed share"
KEYS = {
    "gaussian": f"{_OF_SAMPLES} covariance relatedness source mean nu kappa scatter".split(),
    "discrete": (
        f"{_OF_SAMPLES} levels binarize independent slack objective alpha pathways strength"
    ).split(),
    "counts": f"{_OF_SAMPLES} covariance depth mean mean_sd kappa scatter".split(),
    "table": ["chances", "weights", "repeatable"],
}
"""The keys, of the model and of its classes, that only some families read."""
NEEDS = {
    "relatedness": "source",
    "source_labels": "source",
    "source": "data",
    "labels": "data",
    "label": "data",
    "unlabelled": "data",
    "slack": "pathways",
    "objective": "pathways",
}
"""Keys that are read only beside another."""
COVARIANCES = {
    "gaussian": ("shared", "separate", "scaled-identity", "known"),
    "counts": ("diagonal", "separate"),
}


class ClassPrior(Schema):
    """What is known of one class. Whatever is left out is set from the training samples."""

    name: Label
    """As the labels spell it."""
    share: Positive | None = None
    """Of the population, if it is known."""
    mean: Vector | None = None
    """The expected mean: of the values or, for counts, of the log expression."""
    nu: Positive | None = None
    """How many samples `mean` is worth."""
    mean_sd: Vector | None = None
    """The prior standard deviation of the mean log expression."""
    kappa: Positive | None = None
    """The covariance is inverse Wishart(kappa, scatter)."""
    scatter: Matrix | None = None
    """The inverse Wishart's scale: a number, a diagonal or a matrix."""
    covariance: Matrix | None = None
    """Where it is known."""
    alpha: Vector | None = None
    """Dirichlet weights of the bins."""
    pathways: Names = Field([], max_length=1000)
    """Statements about genes that are on or off, such as `A & !B -> C`."""
    strength: Positive | None = None
    """How many samples the pathways are worth: Σ alpha."""
    price: Price | None = None
    """Of drawing one sample of this class."""

    def given(self) -> set[str]:
        """The keys that have values."""
        return {key for key, value in self if value not in (None, [])}

    @property
    def informs(self) -> bool:
        """Whether it says anything of the class's samples."""
        return bool(self.given() - {"name", "share", "price"})


class Method(Schema):
    """How samples become a classifier."""

    family: Literal["gaussian", "discrete", "counts", "table"] = "gaussian"
    """How a class's samples are distributed. A `table` lists the models instead."""
    covariance: Literal["auto", "shared", "separate", "scaled-identity", "known", "diagonal"] = (
        "auto"
    )
    """By default shared by Gaussian classes, unless their priors differ; diagonal for counts."""
    classes: Annotated[
        list[ClassPrior],
        BeforeValidator(_named, json_schema_input_type=list[ClassPrior | str | int]),
    ] = []
    """Their names, or their priors. The labels may add more."""
    sampling: Literal["random", "separate"] = "random"
    """Only under random sampling do the classes' sizes say anything of their shares."""
    levels: Annotated[list[float], BeforeValidator(listed)] | None = None
    """The values that a discrete feature can take. By default, those of the training samples."""
    binarize: bool = False
    """Cut each feature at its median."""
    independent: bool | None = None
    """Whether discrete features are, within a class. By default, above 256 combinations."""
    slack: Fraction = 0.5
    """β: the weight of the pathway statements' slack against the prior's vagueness."""
    objective: Literal["entropy", "information"] = "entropy"
    """How the vagueness of a prior from pathways is measured."""
    relatedness: Fraction = 0.9
    """How closely the source's covariances resemble the target's. 0 ignores the source."""
    seed: Seed = 0
    """Of drawn models, Markov chains and folds."""

    def given(self) -> set[str]:
        """The keys, of the model and of its classes, that are not at their defaults."""
        fields = type(self).model_fields
        own = {k for k, v in self if isinstance(v, np.ndarray | dict) or v != fields[k].default}
        return own.union(*(prior.given() for prior in self.classes))

    def refuse_unread(self, keys: Collection[str]) -> None:
        """Raise an InputError if one of these keys would have no effect."""
        for key in sorted(set(keys) - set(KEYS[self.family])):
            if homes := [f'"{family}"' for family, read in KEYS.items() if key in read]:
                raise InputError(f"`{key}` goes with family {' or '.join(homes)}.")

    @model_validator(mode="after")
    def _fits_family(self) -> Self:
        self.refuse_unread(self.given())
        known = COVARIANCES.get(self.family, ())
        if self.covariance not in ("auto", *known):
            raise ValueError(f"the covariance of {self.family} is one of {', '.join(known)}.")
        if self.binarize and self.levels:
            raise ValueError("`binarize` makes the levels 0 and 1. Leave out `levels`.")
        names = [prior.name.casefold() for prior in self.classes]
        if len(set(names)) < len(names):
            raise ValueError("two classes have the same name.")
        return self


class Classifier(Method, DecisionModel):
    """The classifier with the least expected error, and which sample to label or draw next."""

    kind: Literal["classifier"] = "classifier"
    """Which sort of model this is."""
    data: Data | None = None
    """The expression table."""
    labels: Labels | None = None
    """A table of sample names and classes, unless `data` holds the classes."""
    label: str | None = None
    """The column of `labels`, or of `data` itself, that holds the classes."""
    unlabelled: Annotated[list[Label], BeforeValidator(listed)] = []
    """What stands for no label, beside an empty cell, `NA`, `?`, `unknown` and the like."""
    samples_in: Literal["auto", "rows", "columns"] = "auto"
    """Where `data` has its samples. By default the names show it."""
    features: Names | None = None
    """Those to use. By default, every numeric one."""
    depth: str | None = None
    """The column or row of `data` that holds each sample's depth."""
    pool: Data | None = None
    """Samples to predict and to offer for labelling, beside the unlabelled ones of `data`."""
    source: Data | None = None
    """A related expression table to transfer from."""
    source_labels: Labels | None = None
    """The classes of its samples, unless it holds them."""
    chances: TableSource | None = None
    """p(label | model, point) for each model of a finite class."""
    weights: Annotated[list[Price], BeforeValidator(listed)] | None = None
    """The prior weight of each of those models."""
    repeatable: bool = True
    """A point of `chances` can be labelled more than once."""
    experiments: Literal["auto", "label", "draw", "both", "none"] = "auto"
    """By default labels where there are unlabelled samples, and otherwise draws from a class."""
    price: Price = 0.0
    """Of one experiment."""
    criterion: Literal["mocu", "weighted", "soft"] = "mocu"
    """What greedy steps follow."""
    sharpness: Positive = 10.0
    """Of the log-sum-exp that stands for the maximum in soft MOCU."""
    models: Annotated[int, Field(ge=256, le=10**7)] | None = None
    """How many are drawn from the posterior."""

    def refuse_unread(self, keys: Collection[str]) -> None:
        super().refuse_unread(keys)
        given = self.given()
        for key, needed in NEEDS.items():
            if key in keys and needed not in given:
                raise InputError(f"`{key}` goes with `{needed}`.")
        for key in ("price", "criterion", "sharpness", "repeatable"):
            if key in keys and self.experiments == "none":
                raise InputError(f'`{key}` does not apply with `experiments = "none"`.')
        if "sharpness" in keys and self.criterion == "weighted":
            raise InputError('`sharpness` does not apply with `criterion = "weighted"`.')
        if "samples_in" in keys and not given & {"data", "pool"}:
            raise InputError("`samples_in` goes with `data`.")

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        if self.family == "table":
            if self.chances is None:
                raise ValueError('family "table" needs `chances`.')
            if self.experiments in ("draw", "both") or any(c.price for c in self.classes):
                raise ValueError("a table of chances has no samples to draw: it labels points.")
        elif self.data is None and len(self.classes) < 2:
            raise ValueError("give `data` and its labels, or priors for at least two `classes`.")
        return self

    def build(self) -> Problem:
        from mocu.models.classifier.active import listed, problem
        from mocu.models.classifier.data import study_data

        if self.family == "table":
            return listed.ListedProblem(self)
        return problem.DrawnProblem(self, study_data.read(self))

    def findings(self, posterior: Posterior, plan: Plan) -> Findings[ClassifierDetails]:
        from mocu.models.classifier.findings import findings

        return findings(posterior, plan)

    def summary(self, posterior: Posterior) -> dict[str, Estimate]:
        from mocu.models.classifier.findings import summary

        return summary(posterior)


M = TypeVar("M", bound=Method)


def validated(schema: type[M], keys: dict[str, Any]) -> M:
    """Keywords from Python, refused in the same words as a study's keys."""
    try:
        return schema.model_validate(keys)
    except ValidationError as error:
        raise InputError(explain(error, "")) from None

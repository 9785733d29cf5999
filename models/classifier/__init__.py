"""Optimal Bayesian classification: `kind = "classifier"`, and scikit-learn estimators.

Names are imported on first use, so that a study needs no scikit-learn.
"""

from importlib import import_module
from typing import Any

from mocu.models.classifier.schema import Classifier, ClassPrior

_HOMES = {
    "BayesianRegressor": "estimators",
    "CountClassifier": "estimators",
    "DiscreteClassifier": "estimators",
    "GaussianClassifier": "estimators",
    "TransferClassifier": "estimators",
    "classify": "predictions",
    "label_gains": "active.listed",
    "pathway_prior": "pathways",
}
__all__ = ["ClassPrior", "Classifier"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_HOMES]

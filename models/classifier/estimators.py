"""The classifiers and the regression as scikit-learn estimators."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mocu.arrays import Floats
from mocu.errors import InputError, wrong_type
from mocu.models.classifier.assessment import Assessment
from mocu.models.classifier.data.samples import Samples, numbered
from mocu.models.classifier.families.distributions import log_sum
from mocu.models.classifier.families.regression import ConjugateRegression
from mocu.models.classifier.schema import Method, validated
from mocu.models.classifier.training import train

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_array, check_consistent_length, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "mocu's estimators need scikit-learn 1.6 or later: pip install 'mocu[classifier]'. "
        "Studies and `mocu classify` work without it."
    ) from error

Priors = Mapping[Any, Mapping[str, Any]] | None
"""For each label, the keys of a `ClassPrior`."""
_CHECKS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _Estimator(BaseEstimator):
    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _values(self, X: Any) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_CHECKS)


class _Classifier(ClassifierMixin, _Estimator):
    """After `fit`: `classes_`, `shares_`, `diagnostics_` (of MCMC, or None) and, computed when
    first read, `error_` (the Bayesian error estimate), `error_rms_` and `mocu_`. `assessment_`
    holds those with their standard errors. NaN in X is missing at random."""

    _family: str
    priors: Priors

    def fit(self, X: Any, y: Any) -> Self:
        """Train on (samples, features) values and a label for each sample."""
        return self._fit(*self._labelled(X, y))

    def fit_prior(self, n_features: int) -> Self:
        """The robust classifier: that of `priors` alone, before any sample."""
        self.__dict__.pop("feature_names_in_", None)
        self.n_features_in_ = n_features
        return self._fit(np.empty((0, n_features)), np.array(list(self.priors or {}))[:0])

    def _labelled(self, X: Any, y: Any) -> tuple[Floats, Any]:
        X, y = validate_data(self, X, y, **_CHECKS)
        check_classification_targets(y)
        return X, y

    def _fit(self, X: Floats, y: Any, depths: Any = None, source: Any = None) -> Self:
        priors = self.priors or {}
        if not isinstance(priors, Mapping) or not all(
            isinstance(keys, Mapping) for keys in priors.values()
        ):
            raise wrong_type("priors", "a dictionary from labels to dictionaries", priors)
        unseen = [label for label in priors if label not in set(np.unique(y).tolist())]
        self.classes_ = np.unique(np.concatenate([y, unseen]) if unseen else y)
        names = [str(label) for label in self.classes_]
        pairs = zip(names, self.classes_.tolist(), strict=True)
        classes = [{**priors[label], "name": name} for name, label in pairs if label in priors]
        keys = {k: v for k, v in self.get_params().items() if k in Method.model_fields}
        method = validated(
            Method, keys | {"family": self._family, "classes": classes, "seed": self._seed()}
        )
        features = tuple(getattr(self, "feature_names_in_", numbered(X.shape[1])))
        samples = Samples(X, self.classes_.searchsorted(y), features, _depths(depths))
        if source is not None:
            if len(strange := np.setdiff1d(source[1], self.classes_)):
                raise InputError(
                    f"the source has class {strange.tolist()[0]!r}, and the target has not."
                )
            source = Samples(source[0], self.classes_.searchsorted(source[1]), features)
        self.trained_ = train(method, names, samples, source)
        self.shares_ = self.trained_.shares
        self.diagnostics_ = self.trained_.distributions.diagnostics
        if self.trained_.distributions.can_draw:
            self.assessment_ = Assessment(self.trained_, method.seed)
        else:
            self.__dict__.pop("assessment_", None)
        return self

    def _points(self, X: Any, depths: Any) -> Floats:
        values = self._values(X)
        if depths is not None and self._family != "counts":
            raise InputError("only counts have depths.")
        return self.trained_.points(values, _depths(depths))

    def predict(self, X: Any, depths: Any = None) -> NDArray[np.generic]:
        """The likeliest class of each sample."""
        points = self._points(X, depths)
        return self.classes_[self.trained_.labels(points)]

    def predict_proba(self, X: Any, depths: Any = None) -> Floats:
        """(samples, classes): the probability of each of `classes_`."""
        points = self._points(X, depths)
        return self.trained_.chances(points).T

    def predict_log_proba(self, X: Any, depths: Any = None) -> Floats:
        """The logarithm of `predict_proba`, which does not underflow."""
        points = self._points(X, depths)
        if self.trained_.validation:
            return np.log(self.trained_.chances(points)).T
        joint = self.trained_.log_joint(points)
        return (joint - log_sum(joint)).T

    def log_density(self, X: Any, depths: Any = None) -> Floats:
        """(samples, classes): each class's effective density, which is never tempered."""
        points = self._points(X, depths)
        densities = self.trained_.distributions.log_density(points)
        if skew := self.trained_.skew:
            densities += np.nansum(skew.log_slopes(skew.restored(points)), axis=1)
        return densities.T

    @property
    def error_(self) -> float:
        """The expected error on new samples."""
        return self.assessment_.error.value

    @property
    def error_rms_(self) -> float:
        """How far the true error typically lies from `error_`."""
        return self.assessment_.rms

    @property
    def mocu_(self) -> float:
        """The part of `error_` that more samples could remove."""
        return self.assessment_.mocu.value


class GaussianClassifier(_Classifier):
    """Gaussian classes. `covariance` is shared, separate, scaled-identity or known; `auto` is
    shared unless `priors` differ. A prior has mean, nu, kappa, scatter, covariance and share."""

    _family = "gaussian"

    def __init__(
        self,
        covariance: str = "auto",
        *,
        priors: Priors = None,
        sampling: str = "random",
        random_state: Any = 0,
    ) -> None:
        self.covariance, self.priors = covariance, priors
        self.sampling, self.random_state = sampling, random_state

    def error_of(self, predict: Callable[[Floats], Any]) -> float:
        """The posterior expected error of any classifier, given as its `predict`."""
        used = self.trained_.used
        centre = self._constants

        def rule(points: Floats) -> Any:
            values = np.tile(centre, (len(points), 1))
            values[:, used] = self.trained_.values(points)
            return self.classes_.searchsorted(predict(values))

        return self.assessment_.error_of(rule).value

    def _fit(self, X: Floats, y: Any, depths: Any = None, source: Any = None) -> Self:
        self._constants = np.nan_to_num(np.fmax.reduce(X, initial=np.nan))
        return super()._fit(X, y)


class DiscreteClassifier(_Classifier):
    """Categorical features. A prior has alpha, or pathways and strength; and share."""

    _family = "discrete"

    def __init__(
        self,
        *,
        priors: Priors = None,
        levels: Any = None,
        binarize: bool = False,
        independent: bool | None = None,
        slack: float = 0.5,
        objective: str = "entropy",
        sampling: str = "random",
        random_state: Any = 0,
    ) -> None:
        self.priors, self.levels, self.binarize = priors, levels, binarize
        self.independent, self.slack, self.objective = independent, slack, objective
        self.sampling, self.random_state = sampling, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = not self.binarize
        tags.classifier_tags.poor_score = self.binarize  # two levels cannot part three classes
        return tags


class CountClassifier(_Classifier):
    """RNA-seq counts. `covariance` is diagonal or separate. A prior has mean, mean_sd, kappa,
    scatter, share. Without `depths`, they are estimated where there are 20 genes or more."""

    _family = "counts"

    def __init__(
        self,
        covariance: str = "diagonal",
        *,
        priors: Priors = None,
        sampling: str = "random",
        random_state: Any = 0,
    ) -> None:
        self.covariance, self.priors = covariance, priors
        self.sampling, self.random_state = sampling, random_state

    def fit(self, X: Any, y: Any, depths: Any = None) -> Self:
        """Train on (samples, genes) raw counts, with each sample's label and any depth."""
        return self._fit(*self._labelled(X, y), depths=depths)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class TransferClassifier(_Classifier):
    """Gaussian classes whose covariances resemble a source's, by a `relatedness` in [0, 1)."""

    _family = "gaussian"

    def __init__(
        self,
        relatedness: float = 0.9,
        *,
        priors: Priors = None,
        sampling: str = "random",
        random_state: Any = 0,
    ) -> None:
        self.relatedness, self.priors = relatedness, priors
        self.sampling, self.random_state = sampling, random_state

    def fit(self, X: Any, y: Any, source: tuple[Any, Any] | None = None) -> Self:
        """`source` is the pair (X, y) of the related data set."""
        X, y = self._labelled(X, y)
        if source is not None:
            check_consistent_length(*source)
            source = validate_data(self, source[0], reset=False, **_CHECKS), np.asarray(source[1])
        return self._fit(X, y, source=source)


class BayesianRegressor(RegressorMixin, _Estimator):
    """`prior` has mean, nu, kappa and scatter for the rows (x, y). After `fit`: `coef_`,
    `intercept_` and `diagnostics_`."""

    def __init__(self, prior: Mapping[str, Any] | None = None, *, random_state: Any = 0) -> None:
        self.prior, self.random_state = prior, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Train on (samples, features) values and a number for each sample."""
        X, y = validate_data(self, X, y, y_numeric=True, **_CHECKS)
        if not isinstance(self.prior, Mapping | None):
            raise wrong_type("prior", "a dictionary", self.prior)
        prior = {**(self.prior or {}), "name": "(x, y)"}
        method = validated(Method, {"classes": [prior]})
        self.regression_ = ConjugateRegression(X, y.astype(float), method.classes[0], self._seed())
        self.coef_, self.intercept_ = self.regression_.line()
        self.diagnostics_ = self.regression_.diagnostics
        return self

    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The mean of y for each sample and, with `return_std`, its standard deviation."""
        values = self._values(X)
        if not return_std and not self.diagnostics_:
            line = values @ self.coef_ + self.intercept_
            if not np.isnan(line).any():
                return line
        mean, std = self.regression_.predict(values)
        return (mean, std) if return_std else mean


def _depths(depths: Any) -> Floats | None:
    return None if depths is None else check_array(depths, ensure_2d=False, dtype=np.float64)

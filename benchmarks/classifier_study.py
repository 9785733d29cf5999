"""Accuracy on scikit-learn's breast cancer and wine data, as docs/classifier.md reports it.

python -m benchmarks.classifier_study [errors | curves] [SPLITS]
"""

import sys

import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.timing import ROOT
from mocu import Design
from mocu.engine.posterior import prior_of
from mocu.models.classifier import Classifier, GaussianClassifier
from mocu.models.classifier.assessment import Assessment
from mocu.planning.adviser import Adviser

DATA = {"breast cancer": load_breast_cancer, "wine": load_wine}
RIVALS = {
    "OBC (default)": GaussianClassifier(),
    "OBC, separate": GaussianClassifier("separate"),
    "Shrinkage LDA": LinearDiscriminantAnalysis("lsqr", "auto"),
    "Logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "Linear SVM": make_pipeline(StandardScaler(), SVC(kernel="linear")),
    "RBF SVM": make_pipeline(StandardScaler(), SVC()),
}
FIRST, LAST, POOL = 6, 40, 100
SHOWN = (10, 15, 20, 30, 40)


def percent(errors, sign=""):
    errors = 100 * np.asarray(errors)
    return f"{errors.mean():{sign}.1f} ± {errors.std(ddof=1) / np.sqrt(len(errors)):.1f}"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def errors(splits):
    row("Data", "Samples", *RIVALS, "OBC's own estimate")
    row(*["---"] * (len(RIVALS) + 3))
    for name, load in DATA.items():
        x, y = load(return_X_y=True)
        for size in (10, 20, 40):
            found = []
            for seed in range(splits):
                seen, rest, labels, truth = train_test_split(
                    x, y, train_size=size, stratify=y, random_state=seed
                )
                found.append([1 - m.fit(seen, labels).score(rest, truth) for m in RIVALS.values()])
                found[-1].append(
                    Assessment(RIVALS["OBC (default)"].trained_, seconds=0.01).error.value
                )
            row(name, size, *map(percent, np.transpose(found)))


def by_mocu(fitted, x, y, pool, rng):
    study = Classifier(data=x, labels=y, pool=pool, models=1024, sampling="separate")
    with prior_of(problem := study.build(), actors=0) as prior:
        step = Adviser(prior, Design(horizon=1)).next_step()
    # The advice stops where no gain is left, but the curve must go on.
    return problem.experiments.index(step) if step else by_uncertainty(fitted, x, y, pool, rng)


def by_uncertainty(fitted, x, y, pool, rng):
    return int(np.sort(fitted.predict_log_proba(pool), axis=1)[:, -2].argmax())


def at_random(fitted, x, y, pool, rng):
    return int(rng.integers(len(pool)))


CHOICES = {"MOCU": by_mocu, "Uncertainty": by_uncertainty, "Random": at_random}


def curve(choose, x, y, seed):
    """The test error after each label. Shares are equal, as chosen samples say nothing of them."""
    seen, rest = train_test_split(range(len(y)), train_size=FIRST, stratify=y, random_state=seed)
    pool, test, rng, found = rest[:POOL], rest[POOL:], np.random.default_rng(seed), []
    while True:
        fitted = GaussianClassifier(sampling="separate").fit(x[seen], y[seen])
        found.append(1 - fitted.score(x[test], y[test]))
        if len(seen) == LAST:
            return found
        seen.append(pool.pop(choose(fitted, x[seen], y[seen], x[pool], rng)))


def curves(splits):
    from matplotlib.figure import Figure

    figure, sizes = Figure((9, 3.4), layout="constrained"), np.arange(FIRST, LAST + 1)
    row("Data", "Labelling", *SHOWN, "Mean over the curve, less MOCU's")
    row(*["---"] * (len(SHOWN) + 3))
    for axes, (name, load) in zip(figure.subplots(1, 2), DATA.items(), strict=True):
        x, y = load(return_X_y=True)
        found = {
            key: np.array([curve(choose, x, y, seed) for seed in range(splits)])
            for key, choose in CHOICES.items()
        }
        for key, paths in found.items():
            behind = percent((paths - found["MOCU"]).mean(axis=1), "+") if key != "MOCU" else ""
            row(name, key, *(percent(paths[:, size - FIRST]) for size in SHOWN), behind)
            mean, error = 100 * paths.mean(axis=0), 100 * paths.std(axis=0, ddof=1) / splits**0.5
            axes.plot(sizes, mean, label=key)
            axes.fill_between(sizes, mean - error, mean + error, alpha=0.25)
        axes.set(title=name, xlabel="labelled samples", ylabel="test error (%)", ylim=(0, None))
        axes.legend(frameon=False)
    (folder := ROOT / "docs" / "images").mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "classifier_learning.png", dpi=110)


if __name__ == "__main__":
    for part in (
        [{"errors": errors, "curves": curves}[sys.argv[1]]] if sys.argv[1:] else [errors, curves]
    ):
        part(int(sys.argv[2]) if sys.argv[2:] else 200)

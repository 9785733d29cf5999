"""Optimal Bayesian classification: prediction, fitting, and the active-learning sweep."""

from itertools import count

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

from benchmarks.timing import Row, best
from mocu.engine.posterior import ROOT, Engine
from mocu.experiments.experiment import Observation
from mocu.models.classifier import Classifier, GaussianClassifier
from mocu.planning.oracle import Oracle


def synthetic(samples, features, classes):
    rng, labels = np.random.default_rng(0), np.arange(samples) % classes
    means = rng.standard_normal((classes, features)) * 2 / features**0.4
    return rng.standard_normal((samples, features)) + means[labels], labels


def prediction(features, classes, method):
    x, y = synthetic(10**6, features, classes)
    ours = GaussianClassifier("separate").fit(x[:20_000], y[:20_000])
    theirs = QuadraticDiscriminantAnalysis().fit(x[:20_000], y[:20_000])
    (seconds, found), (baseline, expected) = (
        best(lambda m=m: getattr(m, method)(x)) for m in (ours, theirs)
    )
    assert np.abs(found - expected).mean() < 0.02
    work = f"`{method}`, 1,000,000 rows, {features} features, {classes} classes"
    return Row(work, seconds, "scikit-learn QDA", baseline, "≥ 1×")


def fitting():
    x, y = synthetic(260, 2000, 2)
    (seconds, found), (baseline, expected) = (
        best(lambda m=m: m.fit(x[:60], y[:60]).score(x[60:], y[60:]))
        for m in (GaussianClassifier(), LinearDiscriminantAnalysis("lsqr", "auto"))
    )
    assert found > expected - 0.05
    return Row(
        "Fit on 60 samples of 2,000 genes, and predict 200",
        seconds,
        "scikit-learn shrinkage LDA",
        baseline,
    )


def published_chances():
    x = np.linspace(-4, 4, 100)
    a, b = (
        v.reshape(-1, 1)
        for v in np.meshgrid(np.linspace(-0.1, 0.1, 100), np.linspace(-0.2, 0.2, 100))
    )
    edges = np.exp(-((x - 4) ** 2)) + np.exp(-((x + 4) ** 2))
    return 0.6 / (1 + np.exp(-x)) + 0.2 + a * np.exp(-(x**2)) + b * edges


def contested_chances():
    """Logistic curves whose thresholds lie anywhere, so that models disagree at every point."""
    threshold, slope = (
        np.random.default_rng(0).uniform([-5, 0.5], [5, 3], (10_000, 2)).T[:, :, None]
    )
    return 1 / (1 + np.exp(slope * (threshold - np.linspace(-4, 4, 100))))


def numpy_sweep(chances, point):
    """Condition on one label, and find the error that each next label would leave."""
    weights = chances[:, point] / chances[:, point].sum()
    mean, both = weights @ chances, (chances * weights[:, None]).T @ chances
    one, zero = mean[:, None], 1 - mean[:, None]
    return (np.minimum(both, one - both) + np.minimum(mean - both, zero - mean + both)).mean(axis=1)


def sweep(name, chances, goal):
    engine = Engine(Classifier(family="table", chances=chances).build(), actors=0)

    def ours(point):
        posterior = engine.posterior((Observation(point, 1),))
        _, chance, left = Oracle(posterior).outlook(ROOT)
        return (chance * left).reshape(-1, 2).sum(axis=1) + posterior.best

    assert np.allclose(ours(50), numpy_sweep(chances, 50), rtol=0, atol=1e-12)
    points = count()
    seconds = best(lambda: ours(next(points) % 100))[0]
    baseline = best(lambda: numpy_sweep(chances, next(points) % 100))[0]
    engine.close()
    work = f"Active-learning sweep, 10,000 models × 100 points, {name}"
    return Row(work, seconds, "NumPy, one matrix product", baseline, goal)


def rows():
    yield prediction(2, 2, "predict")
    yield prediction(10, 2, "predict")
    yield prediction(30, 3, "predict_proba")
    yield fitting()
    yield sweep("the standard case", published_chances(), "≥ 2×")
    yield sweep("every point contested", contested_chances(), "≥ 2×")

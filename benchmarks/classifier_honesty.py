"""Whether the default classifier's error estimate and probabilities hold, on real and made data.

python -m benchmarks.classifier_honesty [SPLITS [DATA …]]
"""

import sys
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mocu.models.classifier import GaussianClassifier
from mocu.models.classifier.assessment import Assessment

SIZES = (10, 20, 40, 60)
TESTED = 600
SURE = 0.99


def heavy_tails():
    """Ten correlated features with Student's t tails, on 3 degrees of freedom."""
    rng = np.random.default_rng(1)
    labels = np.arange(2000) % 2
    noise = rng.standard_normal((2000, 10)) + 0.7 * rng.standard_normal((2000, 1))
    noise /= np.sqrt(rng.chisquare(3, (2000, 1)) / 3)
    return noise + labels[:, None] * rng.normal(0, 1.2, 10), labels


def many_genes(effect):
    """A thousand genes with five hidden factors. Fifty differ, and one class is twice as common."""
    rng = np.random.default_rng(2)
    labels = (np.arange(900) % 3 == 0).astype(int)
    values = rng.standard_normal((900, 1000))
    values += rng.standard_normal((900, 5)) @ rng.normal(0, 0.4, (5, 1000))
    values[:, :50] += labels[:, None] * rng.normal(0, effect, 50)
    return values, labels


def diabetes():
    values, progression = datasets.load_diabetes(return_X_y=True)
    return values, (progression > np.median(progression)).astype(int)


DATA = {
    "wine": partial(datasets.load_wine, return_X_y=True),
    "breast cancer": partial(datasets.load_breast_cancer, return_X_y=True),
    "digits": partial(datasets.load_digits, return_X_y=True),
    # The method was fixed before it met these.
    "iris": partial(datasets.load_iris, return_X_y=True),
    "diabetes": diabetes,
    "heavy tails": heavy_tails,
    "many genes": partial(many_genes, 1.0),
    "pure noise": partial(many_genes, 0.0),
}


class Figures(NamedTuple):
    error: float
    estimate: float
    rms: float
    within: float
    """The share of splits whose true error is within two RMS of the estimate."""
    sure: float
    """The share of calls above 0.99."""
    sure_but_wrong: float
    """The share of those that are wrong."""
    log_loss: float
    logistic_log_loss: float


@cache
def load(name):
    return DATA[name]()


def split(name, size, seed):
    seen, rest, labels, truth = train_test_split(
        *load(name), train_size=size, stratify=load(name)[1], random_state=seed
    )
    return seen, labels, rest[:TESTED], truth[:TESTED]


def figures(name, size, splits):
    rows = []
    for seed in range(splits):
        seen, labels, rest, truth = split(name, size, seed)
        ours = GaussianClassifier().fit(seen, labels)
        rival = make_pipeline(StandardScaler(), LogisticRegression()).fit(seen, labels)
        logs = [each.predict_log_proba(rest) for each in (ours, rival)]
        wrong = logs[0].argmax(axis=1) != truth
        sure = logs[0].max(axis=1) > np.log(SURE)
        stated = Assessment(ours.trained_, seconds=0.002)
        within = abs(wrong.mean() - stated.error.value) <= 2 * stated.rms
        losses = [-each[range(len(truth)), truth].mean() for each in logs]
        calls = sure.mean(), (sure & wrong).mean()
        rows.append([wrong.mean(), stated.error.value, stated.rms, within, *calls, *losses])
    found = Figures(*np.mean(rows, axis=0))
    return found._replace(sure_but_wrong=found.sure_but_wrong / (found.sure or 1))


def main(splits=200, *names):
    print(
        "| Data | Samples | True error | Estimate | RMS | Within 2 RMS | Calls above 0.99 "
        "| Wrong among them | Log loss | Logistic's |\n" + "| --- " * 10 + "|"
    )
    for name in names or DATA:
        for size in SIZES:
            x = figures(name, size, int(splits))
            print(
                f"| {name} | {size} | {x.error:.1%} | {x.estimate:.1%} | {x.rms:.1%} "
                f"| {x.within:.0%} | {x.sure:.0%} | {x.sure_but_wrong:.1%} | {x.log_loss:.3f} "
                f"| {x.logistic_log_loss:.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Errors against closed forms, and the gains of labels and draws against retraining."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import stats

from benchmarks.calibration.scoring import Case
from mocu import Design
from mocu.engine.posterior import prior_of
from mocu.experiments.experiment import Observation
from mocu.models.classifier import Classifier
from mocu.models.classifier.assessment import Assessment
from mocu.planning.adviser import Adviser

MODELS = 1024


@cache
def keys(features, pool):
    """Twelve labelled samples of two overlapping classes, under a stated prior."""
    rng = np.random.default_rng(features)
    labels = np.arange(12 + pool) % 2
    values = rng.standard_normal((12 + pool, features)) + labels[:, None] * 2 / features**0.45
    prior = {"mean": 0, "nu": 1, "kappa": features + 10, "scatter": 9, "share": 0.5}
    classes = [prior | {"name": name} for name in "01"]
    return {"data": values[:12], "labels": labels[:12], "pool": values[12:], "classes": classes}


def retrained(trained, points, labels):
    return replace(trained, distributions=trained.distributions.updated(points, np.array(labels)))


def fall(before, after, pool):
    """By how much the retrained classifier expects to err less on the pool than the old one."""
    chances = after.chances(pool)
    return (chances.max(axis=0) - chances[before.labels(pool), range(len(pool))]).mean()


@cache
def worth_of_draw(features, pool, label):
    """By retraining on each of many samples of the class."""
    problem = Classifier(**keys(features, pool), experiments="draw").build()
    trained = problem.trained
    count = 32_768 if pool < 100 else 8192
    samples = trained.distributions.sample(label, count, np.random.default_rng(99))
    return np.mean(
        [fall(trained, retrained(trained, x[None], [label]), problem.pool) for x in samples]
    )


def worth_in_campaign(problem, members, now=None):
    """Tell every outcome of each label in turn, as likely as the campaign then takes it to be."""
    now = now or problem
    chances = now.trained.chances(now.pool)
    if not members:
        said = problem.trained.chances(problem.pool).argmax(axis=0)
        return (chances.max(axis=0) - chances[said, range(len(said))]).mean()
    histories = ((*now.drawn_for, Observation(members[0], y)) for y in range(len(chances)))
    return chances[:, members[0]] @ [
        worth_in_campaign(problem, members[1:], problem.renew(history)) for history in histories
    ]


@cache
def worth_of_labels(features, pool, members):
    return worth_in_campaign(Classifier(**keys(features, pool)).build(), members)


def advice_on_labels(spec, worth, pair):
    problem = spec.build()
    numbers = {experiment.name: k for k, experiment in enumerate(problem.experiments)}
    with prior_of(problem, actors=0) as prior:
        adviser = Adviser(prior, Design(seed=spec.seed))
        ranked = adviser.ranked()
        places = {"the best": ranked[0], "a middling": ranked[len(ranked) // 2]}
        figures = {
            f"gain of {place} label": (*gain(each), worth((numbers[each.name],)))
            for place, each in places.items()
        }
        if pair:
            batch = adviser.batch(2)
            truth = worth(tuple(numbers[name] for name in batch.experiments))
            claimed = prior.mocu - batch.remaining_mocu
            figures["gain of two labels"] = claimed, batch.standard_error, truth
    return figures


def label_figures(features, pool, seed):
    spec = Classifier(**keys(features, pool), models=256, seed=seed)
    return advice_on_labels(spec, partial(worth_of_labels, features, pool), pair=pool < 100)


def default_prior_figures(seed):
    """Each seed has other data, as a campaign's gains on the same data are always the same."""
    rng, labels = np.random.default_rng(seed), np.arange(42) % 2
    values = rng.standard_normal((42, 5)) + labels[:, None]
    spec = Classifier(data=values[:12], labels=labels[:12], pool=values[12:], models=256, seed=seed)
    return advice_on_labels(spec, partial(worth_in_campaign, spec.build()), pair=True)


@cache
def default_draws():
    """A study under the default prior, and the mean of what 1,024 draws gain in its campaign."""
    given = {key: value for key, value in keys(5, 20).items() if key != "classes"}
    problem = Classifier(**given, experiments="draw").build()
    trained, falls = problem.trained, []
    for x in trained.values(trained.distributions.sample(1, 1024, np.random.default_rng(99))):
        falls.append(worth_in_campaign(problem, (), problem.renew((Observation(1, tuple(x)),))))
    return given, np.mean(falls)


def gain(ranked):
    return ranked.gain, ranked.standard_error


def advice_on_draws(given, truth, seed):
    spec = Classifier(**given, experiments="draw", models=MODELS, seed=seed)
    with prior_of(spec.build(), actors=0) as prior:
        ranked = {each.name: each for each in Adviser(prior, Design(seed=seed)).ranked()}
    return {"gain of a draw": (*gain(ranked["draw 1"]), truth)}


def draw_figures(features, pool, seed):
    return advice_on_draws(keys(features, pool), worth_of_draw(features, pool, 1), seed)


@cache
def errors(features):
    """The classifier, its error by Student's t, and its MOCU by Mahalanobis distances."""
    trained = Classifier(**keys(features, 20)).build().trained
    first, second = trained.distributions.classes
    rng, apart = np.random.default_rng(99), second.mean - first.mean
    slope = np.linalg.solve(first.scatter.matrix(), apart)
    error = Assessment(trained).linear_error(slope, slope @ (first.mean + second.mean) / 2)
    precisions = stats.wishart(first.kappa, np.linalg.inv(first.scatter.matrix())).rvs(50_000, rng)
    gaps = apart @ np.linalg.cholesky(precisions)
    gaps += rng.standard_normal(gaps.shape) * np.sqrt(1 / first.nu + 1 / second.nu)
    return trained, error, error - stats.norm.sf(np.linalg.norm(gaps, axis=1) / 2).mean()


def error_figures(features, seed):
    trained, error, mocu = errors(features)
    found = Assessment(trained, seed, seconds=0.01)
    return {"expected error": (*found.error, error), "MOCU": (*found.mocu, mocu)}


CASES = [
    Case("classifier, 2 features", partial(error_figures, 2), quick=True),
    Case("classifier, 13 features", partial(error_figures, 13)),
    Case("classifier, labels", partial(label_figures, 2, 20)),
    Case("classifier, labels, 13 features", partial(label_figures, 13, 20)),
    Case("classifier, labels, default prior", default_prior_figures),
    Case("classifier, draws", partial(draw_figures, 2, 20)),
    Case("classifier, draws, a pool of 2,000", partial(draw_figures, 2, 2000)),
    Case("classifier, draws, 5 features", partial(draw_figures, 5, 20)),
    Case("classifier, draws, 13 features", partial(draw_figures, 13, 20)),
    Case("classifier, draws, default prior", lambda seed: advice_on_draws(*default_draws(), seed)),
]

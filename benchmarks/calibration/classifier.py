"""Errors against closed forms, labels against Bayes' rule, and draws against retraining."""

from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np
from scipy import stats
from scipy.special import softmax

from benchmarks.calibration.scoring import Case
from mocu import Design
from mocu.engine.posterior import prior_of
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
def reference(features, pool):
    """Plain arrays for 200,000 models: the chance of each label, and each point's cost of saying
    class 1 and not 0, weighted by how well the model explains the point."""
    problem = Classifier(**keys(features, pool)).build()
    trained, rng = problem.trained, np.random.default_rng(99)
    logs = trained.distributions.draw(200_000, rng).log_density(problem.pool)
    effective = trained.distributions.log_density(problem.pool)
    joint = np.exp(logs - effective[:, None])
    joint *= trained.chances(problem.pool)[:, None] / joint.mean(axis=1, keepdims=True)
    return softmax(logs, axis=0), (joint[0] - joint[1]) / pool


@cache
def worth_of_labels(features, pool, members):
    """By Bayes' rule on the labels alone, as the samples' values are known beforehand."""
    chances, costs = reference(features, pool)
    after = 0.0
    for labels in product((0, 1), repeat=len(members)):
        weights = chances[labels, :, members].prod(axis=0)
        after += np.minimum(weights @ costs / len(weights), 0).sum()
    return np.minimum(costs.mean(axis=0), 0).sum() - after


@cache
def worth_of_draw(features, pool, label):
    """By retraining on each of 2,048 evenly spread samples of the class."""
    problem = Classifier(**keys(features, pool), experiments="draw").build()
    trained = problem.trained
    samples = trained.distributions.sample(label, 2048, np.random.default_rng(99))
    return np.mean(
        [fall(trained, retrained(trained, x[None], [label]), problem.pool) for x in samples]
    )


@cache
def worth_of_retraining(features, pool, members):
    """Retraining learns from the samples' values as well as from their labels."""
    problem = Classifier(**keys(features, pool)).build()
    weights, falls = [], []
    for labels in product((0, 1), repeat=len(members)):
        after, weight = problem.trained, 1.0
        for member, label in zip(members, labels, strict=True):
            point = problem.pool[[member]]
            weight *= np.exp(after.log_joint(point)[label, 0])
            after = retrained(after, point, [label])
        weights.append(weight)
        falls.append(fall(problem.trained, after, problem.pool))
    return np.average(falls, weights=weights)


def label_figures(features, pool, seed):
    problem = Classifier(**keys(features, pool), seed=seed).build()
    numbers = {experiment.name: k for k, experiment in enumerate(problem.experiments)}
    with prior_of(problem, actors=0) as prior:
        adviser = Adviser(prior, Design(seed=seed))
        ranked = {numbers[each.name]: gain(each) for each in adviser.ranked()}
        batch = adviser.batch(2)
        of_batch = prior.mocu - batch.remaining_mocu, batch.standard_error
    best, middling = next(iter(ranked)), typical(features, pool)
    pair = tuple(sorted(numbers[name] for name in batch.experiments))
    worth = partial(worth_of_labels, features, pool)
    retraining = partial(worth_of_retraining, features, pool)
    return {
        "gain of the best label": (*ranked[best], worth((best,))),
        "gain of a middling label": (*ranked[middling], worth((middling,))),
        "gain of two labels": (*of_batch, worth(pair)),
        "best label, against retraining": (*ranked[best], retraining((best,))),
        "two labels, against retraining": (*of_batch, retraining(pair)),
    }


@cache
def typical(features, pool):
    return np.argsort([worth_of_labels(features, pool, (k,)) for k in range(pool)])[pool // 2]


def gain(ranked):
    return ranked.gain, ranked.standard_error


def draw_figures(features, pool, seed):
    spec = Classifier(**keys(features, pool), experiments="draw", models=MODELS, seed=seed)
    with prior_of(spec.build(), actors=0) as prior:
        ranked = {each.name: each for each in Adviser(prior, Design(seed=seed)).ranked()}
    return {"gain of a draw": (*gain(ranked["draw 1"]), worth_of_draw(features, pool, 1))}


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
    Case("classifier, draws", partial(draw_figures, 2, 20)),
    Case("classifier, draws, a pool of 2,000", partial(draw_figures, 2, 2000)),
    Case("classifier, draws, 5 features", partial(draw_figures, 5, 20)),
]

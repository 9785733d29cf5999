"""The gains that a study reports, against really retraining."""

import numpy as np
import pytest

import mocu
from benchmarks.calibration.classifier import (
    fall,
    keys,
    retrained,
    worth_in_campaign,
)
from mocu.engine.posterior import prior_of
from mocu.experiments.experiment import Observation
from mocu.models.classifier import Classifier
from mocu.planning.adviser import Adviser
from tests.classifier.test_gaussian import synthetic


def gaussian(covariance, size):
    x, y = synthetic(0, 24, size, 3)
    known = [{"name": k, "covariance": 1 + k} for k in range(3)] if covariance == "known" else []
    return {"data": x[:15], "labels": y[:15], "pool": x[15:], "covariance": covariance} | (
        {"classes": known} if known else {}
    )


def discrete(**more):
    x, y = synthetic(0, 30, 3, 2)
    x = (x > np.median(x, axis=0)) * 1.0
    return {"data": x[:15], "labels": y[:15], "pool": x[15:], "family": "discrete"} | more


FAMILIES = [
    *(
        gaussian(covariance, size)
        for covariance in ("shared", "separate", "scaled-identity", "known")
        for size in (3, 100)
    ),
    discrete(),
    discrete(independent=True),
]


@pytest.mark.parametrize("given", FAMILIES)
def test_changes_are_those_of_updating(given):
    problem = Classifier(**given, models=256).build()
    distributions, pool = problem.trained.distributions, problem.pool
    changes = distributions.changes(1, pool[:3], pool)
    for k in range(3):
        after = distributions.updated(pool[[k]], np.array([1]))
        expected = after.log_density(pool) - distributions.log_density(pool)
        assert changes[:, k] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("given", [keys(2, 20), keys(13, 20), discrete()])
def test_labels_gain_what_a_campaign_does(given):
    problem = Classifier(**given, models=256).build()
    numbers = {experiment.name: k for k, experiment in enumerate(problem.experiments)}
    with prior_of(problem, actors=0) as prior:
        adviser = Adviser(prior, mocu.Design())
        ranked, plan, one, two = adviser.ranked(), adviser.plan(), *map(adviser.batch, (1, 2))
        best, second = (numbers[each.name] for each in ranked[:2])
        for each in ranked[::4]:
            assert each.gain == pytest.approx(worth_in_campaign(problem, [numbers[each.name]]))
        assert adviser.next_step().name == plan.first == one.experiments[0] == ranked[0].name
        left = sum(branch.chance * branch.mocu for branch in plan.tree.branches)
        assert [plan.remaining_mocu, one.remaining_mocu, left] == pytest.approx(
            [ranked[0].remaining_mocu] * 3
        )
        pair = [numbers[name] for name in two.experiments]
        assert prior.mocu - two.remaining_mocu == pytest.approx(worth_in_campaign(problem, pair))

        beside = Adviser(prior, mocu.Design(), pending=[Observation(second, 0)])
        top, plan = beside.ranked()[0], beside.plan()
        both = worth_in_campaign(problem, [second, numbers[top.name]])
        assert plan.first == top.name
        assert [plan.remaining_mocu, top.remaining_mocu] == pytest.approx([prior.mocu - both] * 2)

        longer = Adviser(prior, mocu.Design(horizon=2)).plan()
        assert numbers[longer.first] == best
        assert longer.remaining_mocu <= ranked[0].remaining_mocu + longer.standard_error


def test_the_best_label_allows_for_the_default_prior_changing():
    x, y = synthetic(3, 50, 4)
    spec = Classifier(data=x[:12], labels=y[:12], pool=x[12:], models=256)
    best, problem = mocu.run(spec, actors=0).experiments[0], spec.build()
    number = problem.data.pool.names.index(best.name)
    assert best.gain == pytest.approx(worth_in_campaign(problem, [number]))


def test_a_large_pool_has_exact_leaders_and_errors_for_the_rest():
    problem = Classifier(**keys(2, 2000), models=256).build()
    known, trained, pool = problem.known_gains((), np.arange(2000)), problem.trained, problem.pool
    some = np.argsort(-known.gains)[::50]
    exact = [
        trained.chances(pool[[k]])[:, 0]
        @ [fall(trained, retrained(trained, pool[[k]], [y]), pool) for y in (0, 1)]
        for k in some
    ]
    assert (known.gains[some[0]], known.errors[some[0]]) == (pytest.approx(exact[0]), 0)
    assert np.mean(abs(known.gains[some] - exact) <= 3 * known.errors[some] + 1e-12) > 0.85


def test_a_draw_of_many_features_gains_what_retraining_does():
    problem = Classifier(**keys(13, 20), experiments="draw", models=256).build()
    trained, known = problem.trained, problem.known_gains((), np.arange(2))
    samples = trained.distributions.sample(1, 1500, np.random.default_rng(0))
    falls = [fall(trained, retrained(trained, x[None], [1]), problem.pool) for x in samples]
    assert known.gains[1] == pytest.approx(np.mean(falls), rel=0.15)
    assert 0 < known.errors[1] < 0.05 * known.gains[1]


def test_counts_gain_about_what_a_campaign_does():
    rng, y = np.random.default_rng(0), np.arange(32) % 2
    x = rng.poisson(np.exp(3 + 0.5 * rng.standard_normal((32, 6)) + 0.4 * y[:, None]))
    classes = [{"name": k, "mean": 3, "mean_sd": 1, "kappa": 6, "scatter": 1} for k in (0, 1)]
    given = {"data": x[:12], "labels": y[:12], "pool": x[12:], "classes": classes}
    problem = Classifier(**given, family="counts", models=256).build()
    known = problem.known_gains((), np.arange(20))
    best = int(known.gains.argmax())
    assert known.gains[best] == pytest.approx(worth_in_campaign(problem, [best]), rel=0.25)


def test_errors_allow_for_the_default_prior_where_samples_have_gaps():
    x, y = synthetic(3, 32, 4)
    x[[1, 5, 20], [0, 2, 1]] = np.nan
    problem = Classifier(data=x[:12], labels=y[:12], pool=x[12:], models=256).build()
    known = problem.known_gains((), np.arange(20))
    best = int(known.gains.argmax())
    assert abs(known.gains[best] - worth_in_campaign(problem, [best])) < 2 * known.errors[best]


def test_a_label_is_bought_only_if_it_repays_its_price():
    best = mocu.run(Classifier(**keys(2, 20), models=256), actors=0).experiments[0]
    for factor, first in ((0.99, best.name), (20, None)):
        model = Classifier(**keys(2, 20), models=256, price=factor * best.gain)
        plan = mocu.run(mocu.Study(model=model, design={"price_weight": 1}), actors=0).plan
        assert plan.first == first
        assert plan.expected_price == pytest.approx(factor * best.gain if first else 0)

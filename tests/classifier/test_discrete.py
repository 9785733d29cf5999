from itertools import product

import numpy as np
import pytest
from scipy.special import gammaln

from mocu.errors import InputError
from mocu.models.classifier import DiscreteClassifier, pathway_prior

STATEMENTS = ["x1 -> x2", "!x1 -| x2"]


def test_dirichlet_case():
    priors = {0: {"alpha": [2, 1, 1, 0.5]}, 1: {"alpha": [0.5, 1, 1, 2]}}
    bins = np.repeat([0, 1, 2, 3] * 2, [3, 2, 0, 1, 0, 1, 2, 1])[:, None]
    fitted = DiscreteClassifier(priors=priors).fit(bins, [0] * 6 + [1] * 4)
    every = np.arange(4)[:, None]
    assert fitted.shares_[0] == pytest.approx(0.5833333333, abs=1e-9)
    assert fitted.predict(every).tolist() == [0, 0, 1, 1]
    assert fitted.predict_proba(every)[:, 1] == pytest.approx(
        [0.08108108108, 0.3703703704, 0.7258064516, 0.6382978723], abs=1e-9
    )
    assert fitted.error_ == pytest.approx(0.2614379085, abs=1e-9)
    assert fitted.error_rms_ == pytest.approx(0.09961915018, abs=1e-9)
    assert fitted.mocu_ == pytest.approx(0.0503, abs=3e-4)
    with pytest.raises(InputError, match="has the value 4, but its levels are 0, 1, 2, 3"):
        fitted.predict([[4]])


def test_missing_values_match_enumeration():
    x = np.array([[0, 0], [0, 0], [1, 1], [0, np.nan], [np.nan, 1], [1, np.nan], [1, 0]])
    fitted = DiscreteClassifier().fit(x, [0] * 6 + [1])
    tables = [
        1 + np.bincount([0, 0, 3, *bins], minlength=4) for bins in product((0, 1), (1, 3), (2, 3))
    ]
    expected = np.average(tables, axis=0, weights=np.exp(gammaln(tables).sum(axis=1))) / 10
    found = np.exp(fitted.log_density([[0, 0], [0, 1], [1, 0], [1, 1], [0, np.nan]])[:, 0])
    assert found == pytest.approx([*expected, expected[:2].sum()], abs=0.006)


def test_many_features_are_naive_bayes():
    from sklearn.naive_bayes import CategoricalNB

    rng = np.random.default_rng(0)
    y = np.arange(90) % 3
    x = rng.binomial(2, rng.uniform(0.3, 0.7, (3, 12))[y])
    fitted = DiscreteClassifier(sampling="separate").fit(x - 1, y)
    plain = CategoricalNB().fit(x, y)
    stated = DiscreteClassifier(priors={0: {"alpha": 1}}, sampling="separate").fit(x - 1, y)
    assert stated.predict_proba(x - 1) == pytest.approx(plain.predict_proba(x))
    assert (fitted.predict(x - 1) == plain.predict(x)).all()
    assert 0 < fitted.mocu_ < fitted.error_ < 2 / 3


@pytest.mark.parametrize(
    ("objective", "high", "value"),
    [
        ("entropy", 3.15743, 1.616428724),
        ("information", 3.31854, 2.219310202),
        ("likelihood", 4.04515, 1.002902333),
    ],
)
def test_pathway_prior(objective, high, value):
    built = pathway_prior(STATEMENTS, ["x1", "x2"], 10, 0.5, objective, counts=[2, 1, 1, 2])
    assert built.alpha == pytest.approx([high, 5 - high, 5 - high, high], abs=1e-4)
    assert built.objective == pytest.approx(value, abs=1e-7)
    assert list(built.slack.values()) == pytest.approx([1 - high / 5] * 2, abs=1e-4)


def test_contradictory_statements_share_the_slack():
    built = pathway_prior(["a & b -> c", "A & B -| C", "a"], ["a", "b", "c"], slack=0.9)
    one, other, third = built.slack.values()
    assert (one, other) == pytest.approx((0.5, 0.5), abs=1e-4)
    assert third < 0.4


def test_pathways_alone_classify_and_other_genes_stay_independent():
    priors = {"on": {"pathways": STATEMENTS}, "off": {"pathways": ["x1 -| x2", "!x1 -> x2"]}}
    robust = DiscreteClassifier(priors=priors, slack=0.9).fit_prior(12)
    assert robust.predict(np.pad([[0, 0], [0, 1], [1, 0], [1, 1]], ((0, 0), (0, 10)))).tolist() == [
        "on",
        "off",
        "off",
        "on",
    ]
    assert [len(group.columns) for group in robust.trained_.distributions.groups] == [2] + [1] * 10


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("x1 -> x22", "Did you mean 'x2'"),
        ("x1 -> x2 -> x1", "one arrow"),
        ("x1 & !x1 -> x2", "both on and off"),
        ("-> x2", "not a feature"),
    ],
)
def test_bad_statements_are_named(statement, words):
    with pytest.raises(InputError, match=words):
        pathway_prior([statement], ["x1", "x2"])


def test_continuous_values_must_be_cut():
    x, y = np.linspace(0, 1, 10)[:, None], np.arange(10) // 5
    with pytest.raises(InputError, match="binarize"):
        DiscreteClassifier().fit(x, y)
    assert DiscreteClassifier(binarize=True).fit(x, y).score(x, y) == 1

"""Data on cases, against quadrature and against plain reweighing."""

import numpy as np
import pytest
from pytest import approx

from tests.knowledge_network import twin
from tests.knowledge_network.studies import (
    ASIA,
    answers,
    assert_near,
    refusal,
    run,
    say,
    weights,
)

BOTH = [{"target": "b", "do": do} for do in ("!a", "a")]


@pytest.fixture
def cases(tmp_path):
    def write(*lines):
        (tmp_path / "cases.csv").write_text("\n".join(lines))
        return str(tmp_path / "cases.csv")

    return write


def posterior(priors, log_likelihood):
    """Of the classes raises, lowers and independent, and the means of p0 and p1, on a grid."""
    p0, p1 = twin.grid(1000)
    inside = [(p1 > p0) + (p1 == p0) / 2, (p1 < p0) + (p1 == p0) / 2, p1 == p0]
    logs = log_likelihood(p0, p1)
    masses = [
        w * x / x.sum() * np.exp(logs - logs.max()) for w, x in zip(priors, inside, strict=True)
    ]
    total = sum(masses)
    return [m.sum() / total.sum() for m in masses], [np.average(p, weights=total) for p in (p0, p1)]


@pytest.mark.parametrize(
    ("counts", "priors"),
    [
        ((3, 1, 2, 4), (1, 1, 1)),
        ((2800, 1200, 2690, 1310), (1, 1, 1)),
        ((600, 400, 700, 300), (1, 1e-5, 1)),
    ],
)
def test_complete_cases_weigh_the_classes_and_narrow_the_tables(cases, counts, priors):
    data = cases("A,B,count", *map("{},{}".format, ("no,no", "no,yes", "1,0", "TRUE,True"), counts))
    texts = "a raises b", "a lowers b", "a independent b"
    statements = [say(text, weight=weight) for text, weight in zip(texts, priors, strict=True)]
    result = run(*statements, data=data, queries=[*BOTH, "a"], samples=16_000)
    shares, means = posterior(
        priors, lambda p0, p1: np.tensordot(counts, np.log([1 - p0, p0, 1 - p1, p1]), 1)
    )
    assert_near(result.details["queries"], [*means, (sum(counts[2:]) + 1) / (sum(counts) + 2)])
    for statement, share in zip(result.details["statements"], shares, strict=True):
        assert statement["posterior"] == approx(share, abs=4.5 * statement["standard_error"] + 1e-3)
    assert result.details["cases"] == sum(counts)
    assert min(query["effective_models"] for query in result.details["queries"]) > 1000


def test_gaps_and_interventions(cases):
    data = cases(
        "id,a,b,c,do,count",
        "1,,yes,,,70", "2,NA,no,,,30", "3,yes,,yes,,8", "4,yes,?,no,,4",
        "5,,no,,!a,5", "6,,yes,yes,b,9",
    )  # fmt: skip
    tables = {"a": 0.4, "c": {"parents": "b", "chances": [0.2, 0.9]}}

    def log_likelihood(p0, p1):
        b, c = 0.6 * p0 + 0.4 * p1, 0.2 + 0.7 * p1
        return np.tensordot([70, 30, 8, 4, 5], np.log([b, 1 - b, c, 1 - c, 1 - p0]), 1)

    result = run(
        "a raises b",
        "a lowers b",
        "a independent b",
        tables=tables,
        data=data,
        queries=BOTH,
        samples=8000,
    )
    shares, means = posterior((1, 1, 1), log_likelihood)
    assert_near(result.details["queries"], means)
    assert list(weights(result, "posterior").values()) == approx([shares[2], *shares[:2]], abs=0.04)


def test_cases_over_time(cases):
    data = cases("x@0,x@1,x@3,count", "yes,yes,,12", "no,no,,9", "no,yes,no,4")
    p0, p1 = twin.grid()
    back = (1 - p1) * (1 - p0) + p1 * (1 - p1)
    mass = ((p1 > p0) + (p1 == p0) / 2) * p1**12 * (1 - p0) ** 9 * (p0 * back) ** 4
    queries = [{"target": "x", "do": do} for do in ("!x@0", "x@0")]
    found = answers("x raises x", steps=1, data=data, queries=queries, samples=8000)
    assert_near(found, [np.average(p, weights=mass) for p in (p0, p1)])


def test_data_against_a_narrow_class_stay_inside_it(cases):
    data = cases("a,b,count", "no,no,900", "no,yes,100", "yes,no,500", "yes,yes,500")
    found = answers(say("a raises b", ratio=[2, 2.00001]), data=data, queries=BOTH, samples=8000)
    p = np.linspace(1e-4, 0.4999, 5000)
    logs = np.array([900, 101, 500, 500]) @ np.log([1 - p, p, 1 - 2 * p, 2 * p])
    mean = np.average(p, weights=np.exp(logs - logs.max()))
    assert_near(found, [mean, 2 * mean])


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["smoke,lungs", "yes,no"], "there is no node 'lungs'"),
        (["smoke,lung", "yes,no", "often,no"], "line 3, column 'smoke': 'often' is not a state"),
        (["lung,tub,either", "no,no,no", "yes,no,no"], "line 3: the known table of 'either'"),
        (["lung,do", "yes,!lung"], "line 2: 'lung' differs from its clamped state"),
        (["lung,count", "yes,-1"], "negative"),
        (["lung;count", "no;12", "yes;1.5"], "line 3, column 'count': a count is a whole number"),
        (["lung;count", "no;12", "yes;1.310"], "line 3, column 'count': '1.310' is ambiguous"),
    ],
)
def test_bad_cases(cases, lines, cause):
    assert cause in refusal("smoke raises lung", network=ASIA, data=cases(*lines))

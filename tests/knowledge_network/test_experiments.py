"""The shared experiments on a knowledge network, against quadrature."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import binom, norm, poisson

import mocu
from tests.knowledge_network import twin
from tests.knowledge_network.studies import assert_near, refusal, say, study

P0, P1 = map(np.ravel, twin.grid(200))
PRIOR = (1.5 + np.sign(P1 - P0) / 2) / (1.5 * len(P0))
MIXED = 0.7 * P0 + 0.3 * P1
RIVALS = say("a raises b", weight=2), say("a lowers b")
KEYS = {
    "tables": {"a": 0.3},
    "undesirable": "b",
    "interventions": ["!a", "a"],
    "queries": [{"target": "b", "do": do} for do in ("!a", "a")],
    "settle": False,
    "samples": 8000,
}
ARMS = [
    {"name": "old", "binomial": "b", "given": "!a"},
    {"name": "new", "binomial": "b", "do": "a"},
]
READINGS = [{"name": "both", "binomial": "a & b"}, {"name": "visits", "poisson": "2 * b"}]


def score(b):
    return 4 * b**2


def counts(n):
    return np.arange(n + 1)[:, None]


FORMS = {
    "setting": (
        {"poisson": "years * `b & (a | !a)`", "do": "a", "settings": {"years": 3}},
        lambda: poisson.pmf(counts(25), 3 * P1),
        ("trial years=400", 100, poisson.pmf(100, 400 * P1)),
    ),
    "function": (
        {"normal": score, "sd": 2, "given": "a", "sizes": 4},
        lambda: norm.pdf(np.linspace(-6, 10, 161)[:, None], score(P1)) / 10,
        ("trial n=900", 1.0, norm.pdf(1.0, score(P1), 2 / 30)),
    ),
    "groups": (
        {"groups": ARMS, "sizes": 8},
        lambda: binom.pmf(counts(4), 4, P0)[:, None] * binom.pmf(counts(4), 4, P1),
        ("trial", "old=50/200, new=45/150", binom.pmf(50, 200, P0) * binom.pmf(45, 150, P1)),
    ),
    "readings": (
        {"readings": READINGS, "sizes": 3},
        lambda: binom.pmf(counts(3), 3, 0.3 * P1)[:, None] * poisson.pmf(counts(25), 6 * MIXED),
        ("trial", [1, 2], binom.pmf(1, 3, 0.3 * P1) * poisson.pmf(2, 6 * MIXED)),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_gains_and_results_follow_bayes_rule(form):
    """All but the last result leave so few models that they are drawn again."""
    keys, likelihood, (name, told, weights) = FORMS[form]
    joint = likelihood().reshape(-1, len(PRIOR)) * PRIOR
    gain = PRIOR @ P0 - np.minimum(joint @ P0, joint @ P1).sum()
    asked = study(*RIVALS, experiments=[{"name": "trial"} | keys], **KEYS)
    with mocu.Campaign.start(asked, actors=0) as lab:
        (ranked,) = lab.advice().experiments
        assert ranked.gain == approx(gain, abs=4 * ranked.standard_error)
        lab.tell(name, told)
        found = lab.status()
    assert_near(found.details["queries"], [np.average(p, 0, PRIOR * weights) for p in (P0, P1)])
    assert found.effective_models > 1000


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"binomial": "b & c"}, "'c', which is unknown"),
        ({"binomial": "b", "cases": 5}, "Give `sizes` instead"),
        ({"groups": ARMS, "given": "a"}, "impossible"),
        ({"poisson": "3 * (a | b)"}, "backticks"),
    ],
)
def test_bad_experiments(keys, cause):
    assert cause in refusal(*RIVALS, experiments=[{"name": "trial"} | keys], **KEYS)

"""Knowledge networks against quadrature over p0 = p(b | !a) and p1 = p(b | a)."""

from functools import cache, partial

import numpy as np
from scipy.stats import binom

import mocu
from benchmarks.calibration.scoring import Case

AXIS = (np.arange(600) + 0.5) / 600
P0, P1 = (grid.ravel() for grid in np.meshgrid(AXIS, AXIS))
RAISES = (1 + np.sign(P1 - P0)) / 2
MIXED = 0.7 * P0 + 0.3 * P1
CASES_A_TRIAL = 5

COMPLETE = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "count": [6, 4, 5, 4]}
WITH_GAPS = {"a": [0, 0, 1, 1, None, None], "b": [0, 1] * 3, "count": [6, 4, 5, 4, 30, 25]}
_SEEN = (1 - P0) ** 6 * P0**4 * (1 - P1) ** 5 * P1**4
DATA = {
    "none": ({}, (), 1.0),
    "complete": ({"data": COMPLETE}, (), _SEEN),
    "gaps": ({"data": WITH_GAPS}, (), _SEEN * (1 - MIXED) ** 30 * MIXED**25),
    "result": ({}, [("arm n=200", 110)], binom.pmf(110, 200, P0)),
}
"""The study's keys, the results that are told, and the likelihood of both."""


@cache
def _truths(data, weight):
    classes = np.array([weight * RAISES, 1 - RAISES])
    weights = classes.sum(axis=0) * DATA[data][2]
    classes /= classes.sum(axis=0)
    weights /= weights.sum()
    risk = min(weights @ P0, weights @ P1)

    def gain(likelihood):
        return risk - np.minimum(likelihood @ (weights * P0), likelihood @ (weights * P1)).sum()

    trial = binom.pmf(np.arange(CASES_A_TRIAL + 1)[:, None], CASES_A_TRIAL, P1)
    return {
        "query": weights @ P1,
        "query with evidence": weights @ (0.3 * P1) / (weights @ MIXED),
        "statement": weights @ classes[0],
        "MOCU": risk - weights @ np.minimum(P0, P1),
        "gain of settling": gain(classes),
        "gain of a trial": gain(trial),
        "irrelevant gain": 0.0,
    }


def _figures(data, weight, samples, seed):
    keys, results, _ = DATA[data]
    model = {
        "kind": "knowledge-network",
        "tables": {"a": 0.3},
        "nodes": "c",
        "statements": [
            {"cause": "a", "effect": "b", "relation": "raises", "weight": weight},
            {"cause": "a", "effect": "b", "relation": "lowers"},
        ],
        "queries": [{"target": "b", "do": "a"}, {"target": "a", "given": "b"}],
        "undesirable": "b",
        "interventions": ["!a", "a"],
        "experiments": [
            {"name": "trial", "observe": "b", "do": "a", "cases": CASES_A_TRIAL},
            {"name": "arm", "observe": "b", "do": "!a", "cases": 2},
            {"name": "idle", "observe": "c", "cases": CASES_A_TRIAL},
        ],
        "samples": samples,
        "seed": seed,
    }
    study = {"model": model | keys, "design": {"horizon": 1}}
    with mocu.Campaign.start(study, actors=0, cache=False) as lab:
        for result in results:
            lab.tell(*result)
        result = lab.advice()
    plain, conditional = result.details["queries"]
    statement = result.details["statements"][0]
    gains = {each.name: (each.gain, round(each.standard_error, 12)) for each in result.experiments}
    found = {
        "query": (plain["mean"], plain["standard_error"]),
        "query with evidence": (conditional["mean"], conditional["standard_error"]),
        "statement": (statement["posterior"], statement["standard_error"]),
        "MOCU": (result.mocu, result.mocu_error),
        "gain of settling": gains["settle: a raises b"],
        "gain of a trial": gains["trial"],
        "irrelevant gain": gains["idle"],
    }
    return {figure: (*found[figure], truth) for figure, truth in _truths(data, weight).items()}


def _case(title, data, weight, samples, quick=False):
    return Case(f"Knowledge network: {title}", partial(_figures, data, weight, samples), quick)


CASES = [
    _case("300 models", "none", 2, 300, quick=True),
    _case("8,000 models", "none", 2, 8000),
    _case("at a tie", "none", 1, 2000),
    _case("complete cases", "complete", 2, 2000),
    _case("cases with gaps", "gaps", 2, 2000),
    _case("drawn again after a result", "result", 2, 2000),
]

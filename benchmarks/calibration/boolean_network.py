"""Simulated costs and sampled classes of gene networks, against the exact solver on all models."""

from functools import cache, partial

import mocu
from benchmarks.calibration.scoring import Case
from mocu.models.boolean_network import Network

EDGES = [
    ("b", "c", 1),
    ("a", "b", 1),
    ("d", "c", 1),
    ("c", "d", -1),
    ("a", "d", 1),
    ("d", "a", -1),
    ("b", "b", -1),
    ("e", "c", -1),
    ("b", "e", 1),
    ("c", "e", 1),
    ("f", "f", 1),
    ("f", "g", 1),
]
"""f and g play no part in the cost."""
IRRELEVANT = "f -> g"
STAIN = {"name": "stain", "marker": "c", "perturb": "overexpress a", "cells": 30}
FEW = ["b -> c", "e -> c", "a -> d", IRRELEVANT]
MANY = [f"{source} -> {target}" for source, target, _ in EDGES[:10]] + [IRRELEVANT]

MODELS = {
    "few": {"uncertain": FEW},
    "slow": {"uncertain": FEW, "perturbation": 0.008},
    "many": {"uncertain": MANY},
    # x and y are alike, so the operators tie on average, and in half of the models.
    "tie": {
        "network": Network.from_edges([*EDGES, ("x", "c", 1), ("y", "c", 1)]),
        "uncertain": ["x -> c", "y -> c", IRRELEVANT],
        "interventions": ["knockout x", "knockout y"],
    },
}


def _figures(name, results, keys):
    model = {
        "kind": "boolean-network",
        "network": Network.from_edges(EDGES),
        "perturbation": 0.05,
        "undesirable": "c",
        "interventions": ["knockout a", "overexpress a"],
        "experiments": [STAIN],
    }
    study = {"model": model | MODELS[name] | keys, "design": {"horizon": 1}}
    with mocu.Campaign.start(study, actors=0, cache=False) as lab:
        for result in results:
            lab.tell(*result)
        found = lab.advice()
    errors = found.operator_errors or {}
    gains = {
        each.name: (each.gain, round(each.standard_error or 0, 12)) for each in found.experiments
    }
    operator = study["model"]["interventions"][0]
    return {
        "cost": (found.operators[operator], errors.get(operator)),
        "MOCU": (found.mocu, found.mocu_error),
        "gain of a test": gains[study["model"]["uncertain"][0]],
        "gain of a marker": gains["stain"],
        "irrelevant gain": gains[IRRELEVANT],
    }


@cache
def _exact(name, results):
    return _figures(name, results, {"method": "exact"})


def _scored(name, results, keys, seed):
    truths, found = _exact(name, results), _figures(name, results, keys | {"seed": seed})
    return {figure: (*found[figure], truth) for figure, (truth, _) in truths.items()}


def _case(title, name, results=(), quick=False, **keys):
    return Case(f"Gene network: {title}", partial(_scored, name, results, keys), quick)


RESULTS = (
    ("a -> b", "activating"),
    ("d -> c", "activating"),
    ("b -> e", "activating"),
    ("stain", 12),
)
CASES = [
    _case("simulated", "few", quick=True, method="simulation"),
    _case("simulated, at a tie", "tie", method="simulation"),
    _case("simulated, mixing slowly", "slow", method="simulation"),
    _case("128 models", "many", samples=128),
    _case("2,048 models", "many", samples=2048),
    _case("256 models, after four results", "many", RESULTS, samples=256),
    _case("64 simulated models", "many", samples=64, method="simulation"),
]

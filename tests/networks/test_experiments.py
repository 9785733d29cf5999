"""The shared experiments on a network, against sums over the twin's steady states."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx
from scipy.stats import betabinom, binom, nbinom, norm, poisson

import mocu
from mocu.experiments import overdispersion
from mocu.sampling.noise import noise_of_markers
from tests.networks import twin

EDGES = [(0, 1, 1), (1, 2, 1), (3, 2, 1), (2, 3, -1), (0, 3, 1), (3, 0, -1), (1, 1, -1)]
P = 0.05
ON = twin.bits(4).T.astype(bool)


def shares(states, held=None, value=0):
    """The mass of `states` under each choice of the first three signs, with a gene held."""
    found = []
    for flips in product((1, -1), repeat=3):
        edges = [(a, b, s * f) for (a, b, s), f in zip(EDGES, [*flips, 1, 1, 1, 1], strict=True)]
        update = twin.majority_update(edges, 4)
        if held is not None:
            update = update & ~(1 << held) | value << held
        found.append(twin.steady_state(twin.transitions(update, P)) @ states)
    return np.array(found)


COSTS = np.column_stack([shares(ON[2], 0, 0), shares(ON[2], 0, 1)])


def study(*experiments, **keys):
    return twin.study(
        twin.network_of(EDGES, 4),
        "g2",
        perturbation=P,
        interventions=["knockout g0", "overexpress g0"],
        uncertain=[f"g{a} -> g{b}" for a, b, _ in EDGES[:3]],
        experiments=[{"name": "assay", "overdispersion": 0} | keys for keys in experiments],
        **keys,
    )


def gain(likelihood):
    """From p(outcome | model) as (…, models)."""
    joint = likelihood.reshape(-1, 8) @ COSTS / 8
    return COSTS.mean(axis=0).min() - joint.min(axis=1).sum()


def counts(n):
    return np.arange(n + 1)[:, None]


def both(first, second):
    return first[:, None] * second


def ratio_of(g1, g2):
    return 3 * g1 / (g1 + g2)


def varied(count, size, chance, rho=0.1):
    return betabinom.pmf(count, size, chance * (1 / rho - 1), (1 - chance) * (1 / rho - 1))


G1, G2, G2_UP = shares(ON[1]), shares(ON[2]), shares(ON[2], 0, 1)
ARMS = [
    {"name": "control", "binomial": "g1"},
    {"name": "treated", "binomial": "g2", "perturb": "overexpress g0"},
]
READINGS = [{"name": "stain", "binomial": "g1"}, {"name": "reads", "poisson": "2 * g2"}]
GRID = np.linspace(-3, 5, 8001)[:, None]
FORMS = {
    "condition": (
        {"binomial": "g1 & !g2", "sizes": 6},
        binom.pmf(counts(6), 6, shares(ON[1] & ~ON[2])),
        ("assay n=9", "4", binom.pmf(4, 9, shares(ON[1] & ~ON[2]))),
    ),
    "setting": (
        {"poisson": "depth * `g1 | g3`", "settings": {"depth": 4}},
        poisson.pmf(counts(60), 4 * shares(ON[1] | ON[3])),
        ("assay depth=2.5", 1, poisson.pmf(1, 2.5 * shares(ON[1] | ON[3]))),
    ),
    "function": (
        {"normal": ratio_of, "sd": 0.6, "sizes": 4},
        norm.pdf(GRID, ratio_of(G1, G2), 0.3) * 0.001,
        ("assay n=9", 1.2, norm.pdf(1.2, ratio_of(G1, G2), 0.2)),
    ),
    "groups": (
        {"groups": ARMS, "sizes": 8},
        both(binom.pmf(counts(4), 4, G1), binom.pmf(counts(4), 4, G2_UP)),
        ("assay", "control=1/3, treated=4/5", binom.pmf(1, 3, G1) * binom.pmf(4, 5, G2_UP)),
    ),
    "overdispersed groups": (
        {"groups": ARMS, "sizes": 12, "overdispersion": 0.1},
        both(varied(counts(6), 6, G1), varied(counts(6), 6, G2_UP)),
        ("assay", [(1, 3), (40, 50)], varied(1, 3, G1) * varied(40, 50, G2_UP)),
    ),
    "readings": (
        {"readings": READINGS, "sizes": 3},
        both(binom.pmf(counts(3), 3, G1), poisson.pmf(counts(40), 6 * G2)),
        ("assay", {"stain": 2, "reads": 1}, binom.pmf(2, 3, G1) * poisson.pmf(1, 6 * G2)),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_gains_and_results_follow_bayes_rule(form):
    keys, likelihood, (name, told, weights) = FORMS[form]
    with mocu.Campaign.start(study(keys), actors=0) as lab:
        (found,) = (e.gain for e in lab.advice().experiments if e.name.startswith("assay"))
        assert found == approx(gain(likelihood), rel=1e-3) and found > 0.001
        lab.tell(name, told)
        assert list(lab.status().operators.values()) == approx(weights @ COSTS / weights.sum())


def test_a_renewed_sample_keeps_the_markers_results(tmp_path):
    keys, _, (name, told, weights) = FORMS["groups"]
    with mocu.Campaign.start(study(keys, samples=400), actors=0) as lab:
        lab.tell(name, told)
        for edge in ("g0 -> g1", "g1 -> g2", "g3 -> g2"):
            lab.tell(edge, "activating")
            weights = weights[: len(weights) // 2]
            found = lab.status()
            expected = weights @ COSTS[: len(weights)] / weights.sum()
            for (operator, cost), truth in zip(found.operators.items(), expected, strict=True):
                assert cost == approx(truth, abs=4 * found.operator_errors[operator] + 1e-9)
        assert found.effective_models > 100


@pytest.mark.parametrize("method", ["exact", "simulation"])
def test_a_sample_is_drawn_again_for_a_marker_that_few_models_fit(method):
    keys = {"binomial": "g1 & !g2", "sizes": 300}
    chances = shares(ON[1] & ~ON[2])
    weights = binom.pmf(count := round(300 * chances.max()), 300, chances)
    assert weights.sum() ** 2 / (weights @ weights) < 2.5
    with mocu.Campaign.start(study(keys, samples=100, method=method), actors=0) as lab:
        lab.tell("assay", count)
        found = lab.advice()
    assert found.effective_models > 75
    for (name, cost), truth in zip(found.operators.items(), weights @ COSTS, strict=True):
        error = found.operator_errors[name]
        assert cost == approx(truth / weights.sum(), abs=4 * error + 1e-3)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"binomial": "g1 & g9"}, "'g9', which is unknown"),
        ({"poisson": "3 * (g1 & g2)"}, "backticks"),
        ({"binomial": "9 * g1"}, "a chance from 0 to 1"),
        ({"binomial": "g1", "settings": {"g2": [1, 2]}}, "that name is taken"),
        ({"groups": ARMS, "perturb": "knockout g0"}, "overrides another"),
        ({"poisson": "g1", "overdispersion": 0.1}, "goes with `binomial`"),
        ({"binomial": "g1", "cells": 5}, "`marker` goes with `cells`"),
    ],
)
def test_bad_experiments(keys, cause):
    with pytest.raises(mocu.InputError, match=cause):
        mocu.run(study(keys), actors=0)


@pytest.mark.parametrize(("size", "tolerance"), [(1, 1e-9), (700, 1e-9), (20_000, 0.025)])
def test_the_bins_of_a_beta_binomial(size, tolerance):
    edges = np.unique(np.round(size * np.sin(np.linspace(0, np.pi / 2, 256)) ** 2))[:-1]
    chance, rho = np.array([0, 1, 0.002, 0.3, 0.9]), np.array([0.1, 0.1, 0.005, 1e-5, 0.3])
    found = overdispersion.beta_binomial_bins(edges, size, chance, rho).cumsum(axis=0)[:-1]
    expected = varied(counts(size), size, chance[2:], rho[2:]).cumsum(axis=0)[edges.astype(int)]
    assert found[:, :2] == approx(np.tile([1, 0], (len(edges), 1)))
    assert np.abs(found[:, 2:] - expected).max() < tolerance


def test_a_poisson_count_of_an_unsure_mean():
    mean, error = np.array([0.5, 40]), np.array([0.1, 3])
    shape = (mean / error) ** 2
    expected = nbinom.pmf(counts(99), shape, shape / (shape + mean))
    assert overdispersion.negative_binomial_bins(np.arange(100.0), mean, error)[:-1] == approx(
        expected
    )
    found = np.exp(overdispersion.negative_binomial_log(3, mean, error))
    assert found / 6 == approx(expected[3])


def relay(network, *experiments, **keys):
    """g1 copies or inverts g0, so it is on in half of the cells under either sign."""
    return twin.study(
        network,
        "g1",
        interventions=["knockout g0", "overexpress g0"],
        uncertain=[{"edge": "g0 -> g1", "testable": False}],
        method="simulation",
        most_steps=4096,
        experiments=[
            {"name": "flow", "sizes": 10**6, "overdispersion": 0} | e for e in experiments
        ],
        **keys,
    )


@pytest.mark.parametrize("p", [1e-5, 0.02])
@pytest.mark.parametrize(
    ("keys", "told"),
    [
        ({"binomial": "g1"}, 499_000),
        ({"poisson": "g1"}, 499_000),
        ({"normal": "g1", "sd": 1}, 0.499),
    ],
)
def test_the_noise_of_a_simulated_marker_tells_no_models_apart(tmp_path, keys, told, p):
    (path := tmp_path / "relay.bnet").write_text("g0, g0\ng1, g0")
    with mocu.Campaign.start(relay(path, keys, perturbation=p), actors=0) as lab:
        assert lab.advice().experiments[0].gain == approx(0, abs=1e-9)
        lab.tell("flow", told)
        assert lab.status().posterior["g0 -> g1: activating"] == approx(0.5)


def test_a_simulated_marker_still_tells_different_models_apart():
    keys = {"binomial": "g1", "sizes": 10**6}
    exact, simulated = (
        mocu.run(study(keys, method=method), actors=0) for method in ("exact", "simulation")
    )
    truth, found = (next(e for e in r.experiments if e.name == "assay") for r in (exact, simulated))
    assert truth.gain > 0.01
    assert found.gain == approx(truth.gain, abs=4 * found.standard_error)


def test_the_noise_of_a_marker_moves_gains_as_its_replicates_would():
    asked = study({"binomial": "g1", "sizes": 20}, method="simulation")
    problem = mocu.load(asked).problem()
    block = problem.evaluate(0, None)
    change = np.random.default_rng(0).standard_normal((problem.catalogue.first_result[-1], 3))
    found = noise_of_markers(change, SimpleNamespace(block=block, workload=problem))
    falls = change[-21:] @ np.column_stack([block.rows, np.ones(len(block))]).T
    share, noise = block.data["marker 1"], block.data["noise of marker 1"][:, 0] / 100
    moved = binom.pmf(counts(20), 20, share + noise) - binom.pmf(counts(20), 20, share)
    assert found[0, :, -1] == approx(100 * (moved * falls).sum(axis=0), rel=0.05, abs=1e-4)
    assert found[..., -1].any() and not found[..., :-1].any()

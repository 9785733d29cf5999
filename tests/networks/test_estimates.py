"""Simulated costs and sampled classes, against exact answers."""

import numpy as np
import pytest

import mocu
from mocu.inputs.logic import Atom
from mocu.models.boolean_network import simulated
from mocu.models.boolean_network.family import Family
from mocu.models.boolean_network.states import Noise
from tests.networks import cell_cycle, twin


@pytest.mark.parametrize("convention", ["instead", "after"])
def test_the_bit_parallel_kernel_follows_each_trajectory(convention):
    edges = twin.random_edges(np.random.default_rng(0), 5)
    network, update = twin.network_of(edges, 5), twin.majority_update(edges, 5)
    rules = Family(network, []).networks(network.genes, np.zeros((1, 0), int), [()])
    run = simulated.Run(network.genes, ((1.0, Atom("g0")),), Noise(0.05, convention, 5), 0, *rules)

    def numbers(words):
        return 2 ** np.arange(5) @ np.unpackbits(words.view(np.uint8), axis=-1, bitorder="little")

    states, counted = numbers(run.states[0]), []
    means = run.window(np.arange(1), simulated.CHUNK_STEPS)
    for drawn in run._drawn:
        flipped = numbers(drawn[:5].copy())
        states = (
            np.where((flipped > 0) & (convention == "instead"), states, update[states]) ^ flipped
        )
        counted.append(states & 1)
    assert (numbers(run.states[0]) == states).all()
    assert means[0] == pytest.approx(np.mean(counted[3::4], axis=0))


def scores(study):
    exact, estimate = (
        mocu.run(mocu.load(study).changed({"method": m})) for m in ("exact", "simulation")
    )
    found = [
        (estimate.operators[n] - x) / estimate.operator_errors[n]
        for n, x in exact.operators.items()
    ]
    return np.abs([*found, (estimate.mocu - exact.mocu) / max(estimate.mocu_error, 1e-12)])


def test_error_bars_cover_exact_values():
    found = []
    for seed in range(6):
        edges = twin.random_edges(np.random.default_rng(seed), 8)
        uncertain = [f"g{source} -> g{target}" for source, target, _ in edges[:2]]
        keys = {"uncertain": uncertain, "interventions": ["none", "knockout"], "seed": seed}
        found += list(scores(twin.study(twin.network_of(edges, 8), **keys)))
    assert np.mean(np.array(found) < 2) > 0.85
    assert max(found) < 4


@pytest.mark.parametrize("p", [1e-2, 1e-5])
def test_error_bars_cover_a_network_that_mixes_slowly(p, tmp_path):
    votes = ", ".join(f"g{k}" for k in range(7))
    (path := tmp_path / "sticky.bnet").write_text(
        "\n".join(f"g{k}, sumgt({votes}, 2)" for k in range(7))
    )
    assert scores(twin.study(path, perturbation=p, most_steps=4096)).max() < 3


def test_operators_that_cannot_be_told_apart_are_named():
    network = twin.network_of([(0, 0, 1), (1, 0, 1), (2, 0, 1)], 3)
    study = twin.study(network, interventions=["knockout g1", "knockout g2"], method="simulation")
    result = mocu.run(study)
    assert len(result.indistinct) == 1
    assert "cannot be told apart" in str(result)


def test_the_least_of_noisy_costs_does_not_inflate_mocu():
    """Eight operators are equally good under every model, so MOCU is zero."""
    edges = [(k, 0, 1) for k in range(1, 9)] + [(0, 0, -1), (0, 9, 1)]
    keys = {"interventions": "knockout", "deny": ["g0", "g9"], "uncertain": ["g0 -> g0"]}
    study = twin.study(twin.network_of(edges, 10), method="simulation", precision=0.01, **keys)
    results = [mocu.run(mocu.load(study).changed({"model.seed": seed})) for seed in range(8)]
    assert all(result.mocu <= 2 * result.mocu_error for result in results)


def test_a_hundred_genes_are_simulated_and_said_to_be():
    edges = twin.random_edges(np.random.default_rng(0), 100)
    result = mocu.run(twin.study(twin.network_of(edges, 100), most_steps=4096))
    assert result.details["method"] == "simulation"
    assert "Estimating by simulation" in str(result)
    assert result.operator_errors["none"] > 0


def test_a_sampled_class_covers_the_listed_one():
    exact = mocu.run(cell_cycle.STUDY, horizon=1)
    sampled = mocu.run(mocu.load(cell_cycle.STUDY).changed({"samples": 300}), horizon=1)
    assert 0 < abs(sampled.mocu - exact.mocu) < 3 * sampled.mocu_error


def test_thirty_unknown_signs_are_sampled_and_renewed():
    edges = twin.random_edges(np.random.default_rng(0), 6, 5)
    names = [f"g{source} -> g{target}" for source, target, _ in edges]
    with mocu.Campaign.start(
        twin.study(twin.network_of(edges, 6), uncertain=names), actors=0
    ) as campaign:
        assert campaign.status().mocu_error is not None
        for name, (_, _, sign) in zip(names, edges, strict=True):
            campaign.tell(name, "activating" if sign > 0 else "suppressing")
        found = campaign.status().operators["none"]
    assert found == cell_cycle.close(twin.activity(edges, 6, 0.01)[0])

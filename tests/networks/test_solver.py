from itertools import product

import numpy as np
import pytest
from scipy.linalg import hadamard

import mocu
from mocu.errors import ConvergenceError
from mocu.kernels.simd import aligned
from mocu.models.boolean_network import exact, gth, read_network
from mocu.models.boolean_network.flips import convolve, flips
from tests.networks import cell_cycle, twin
from tests.networks.cell_cycle import close


def cost(network, undesirable="g0", **keys):
    return mocu.run(twin.study(network, undesirable, **keys), cache=False).robust.expected_cost


def test_every_known_value_of_the_cell_cycle():
    cell_cycle.check_every_value(actors=0)


def test_greedy_design_leaves_more_than_dp():
    assert mocu.run(cell_cycle.STUDY, policy="greedy").plan.remaining_mocu >= 0.0037
    assert mocu.run(cell_cycle.STUDY).plan.remaining_mocu == pytest.approx(0.00256, abs=5e-6)


@pytest.mark.parametrize("genes", range(1, 11))
def test_random_networks_agree_with_a_dense_solve(genes):
    rng = np.random.default_rng(genes)
    cases = list(product([0.5, 0.4, 0.05, 1e-3, 1e-6], ["instead", "after"]))
    for p, convention in cases if genes < 9 else cases[genes - 2 :: 4]:
        edges = twin.random_edges(rng, genes, rng.integers(1, 5))
        found = cost(twin.network_of(edges, genes), perturbation=p, flips=convention)
        assert found == close(twin.activity(edges, genes, p, convention)[0])


def from_update(update, tmp_path):
    genes, lines = len(update).bit_length() - 1, []
    for gene in range(genes):
        terms = [
            " & ".join(f"{'' if state >> k & 1 else '!'}g{k}" for k in range(genes))
            for state in np.flatnonzero(update >> gene & 1)
        ]
        lines.append(f"g{gene}, {' | '.join(terms) or 0}")
    (path := tmp_path / "rules.bnet").write_text("\n".join(lines))
    return read_network(path)


UPDATES = {
    "one long cycle": lambda rng: np.roll(order := rng.permutation(256), 1)[np.argsort(order)],
    "many cycles": lambda rng: rng.permutation(256),
    "hundreds of fixed points": lambda rng: np.where(
        rng.random(512) < 0.7, np.arange(512), rng.integers(0, 512, 512)
    ),
    "two deep basins": lambda rng: np.where(np.bitwise_count(np.arange(256)) > 4, 255, 0),
}


@pytest.mark.parametrize("shape", UPDATES)
def test_hard_updates_agree_with_a_dense_solve(shape, tmp_path):
    update = UPDATES[shape](np.random.default_rng(1))
    network = from_update(update, tmp_path)
    for p in (0.1, 1e-6):
        expected = twin.steady_state(twin.transitions(update, p))[3::4].sum()
        assert cost(network, "g0 & g1", perturbation=p) == close(expected)


def test_a_solve_that_cannot_be_certified_raises(tmp_path, monkeypatch):
    monkeypatch.setattr(exact, "TOLERANCE", 1e-30)
    monkeypatch.setattr(gth, "MAX_ELIMINATED", 0)
    with pytest.raises(ConvergenceError, match="certified only"):
        cost(from_update(UPDATES["many cycles"](np.random.default_rng(1)), tmp_path))


@pytest.mark.parametrize("genes", [6, 7, 8, 9, 10, 11])
def test_convolution_is_that_of_the_flip_matrix(genes):
    kernel, x = flips(0.03, "after", genes, genes), aligned(2**genes)
    x[:] = before = np.random.default_rng(genes).random(2**genes)
    convolve(x, kernel.spectrum)
    walsh = hadamard(2**genes, float)
    noisy = walsh @ (0.94 ** np.bitwise_count(np.arange(2**genes)) * (walsh @ before)) / 2**genes
    assert (1 - kernel.escape) * before + kernel.escape * x == pytest.approx(noisy, abs=1e-12)


def test_gene_order_changes_nothing():
    rng = np.random.default_rng(3)
    edges = twin.random_edges(rng, 7)
    uncertain = [f"g{source} -> g{target}" for source, target, _ in edges[:12:4]]
    named = [(f"g{source}", f"g{target}", sign) for source, target, sign in edges]
    first, second = (
        mocu.run(twin.study(network, uncertain=uncertain, interventions=["none", "block"]))
        for network in (twin.network_of(edges, 7), twin.Network.from_edges(named[::-1]))
    )
    assert first.operators == close(second.operators)
    assert first.mocu == close(second.mocu)


def test_genes_without_influence_still_flip():
    edges = [(0, 0, -1), (1, 0, 1), (0, 1, -1), (0, 2, 1), (2, 3, 1), (3, 4, -1)]
    assert cost(twin.network_of(edges, 5), perturbation=0.1) == close(
        twin.activity(edges, 5, 0.1)[0]
    )


@pytest.mark.parametrize("convention", ["instead", "after"])
def test_a_probabilistic_network_draws_its_rules_at_every_step(convention, tmp_path):
    (path := tmp_path / "pbn.bn").write_text(
        "targets, factors, probabilities\n"
        "a, b | c, 0.6\na, !b, 0.4\nb, a & !c, 1\nc, a, 0.5\nc, 0, 0.5"
    )
    update = np.zeros((8, 8))
    for state, (a, b, c) in enumerate(twin.bits(3)):
        for (new_a, p), (new_c, q) in product([(b | c, 0.6), (1 - b, 0.4)], [(a, 0.5), (0, 0.5)]):
            update[state, new_a + 2 * (a & (1 - c)) + 4 * new_c] += p * q
    expected = twin.steady_state(twin.transitions(update, 0.02, convention))[1::2].sum()
    keys = {"perturbation": 0.02, "flips": convention}
    assert cost(path, "a", **keys) == close(expected)
    simulated = mocu.run(twin.study(path, "a", method="simulation", **keys))
    assert abs(simulated.robust.expected_cost - expected) < 4 * simulated.operator_errors["none"]

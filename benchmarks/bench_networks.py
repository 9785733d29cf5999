"""Cost tables and single networks, against LAPACK and SciPy; simulation against NumPy.

`mocu` computes whole tables through `mocu.run`. A baseline solves a few of the same networks,
must agree on them, and has its time scaled to the whole table.
"""

import os

import numpy as np

import mocu
from benchmarks import networks
from benchmarks.timing import Row, best, duration, once

P = 0.01
SEED = int(os.environ.get("SEED", 2027))


def run(study):
    return mocu.run(study, actors=0, cache=False)


def agree(result, signs, costs, genes=None):
    operators = ["none", *(f"block {edge}" for edge in networks.edge_names(signs, genes))]
    found = [result.operators[name] for name in operators[: len(costs)]]
    np.testing.assert_allclose(found, costs, atol=1e-8, rtol=0)


def cell_cycle_rows(rng):
    study, (genes, signs) = mocu.load(networks.CELL_CYCLE, horizon=0), networks.cell_cycle()
    on = dict(zip(genes, networks.bits(10).T, strict=True))
    solver = networks.DenseSolver(10, P, 1.0 * (on["CycD"] + on["Rb"] + on["p27"] == 0))
    known = run(study.changed({"uncertain": []}))
    low_rank, costs = best(lambda: solver.by_low_rank(signs))
    agree(known, signs, costs, genes)
    lu, costs = best(lambda: solver.by_lu(signs))
    agree(known, signs, costs, genes)
    seconds, work = best(lambda: run(study))[0], "Cell cycle cost table, 8 unknown signs"
    yield Row(work, seconds, "low-rank updates", 256 * low_rank, "20×")
    yield Row(work, seconds, "dense LU", 256 * lu, "200×")
    twelve = rng.choice(networks.edge_names(signs, genes), 12, replace=False).tolist()
    seconds = best(lambda: run(study.changed({"uncertain": twelve})))[0]
    yield Row("The same, 12 random signs", seconds, "low-rank updates", 4096 * low_rank, "60×")


def table_row(rng, genes, count):
    ours = theirs = 0
    states = networks.bits(genes)
    for signs in (networks.random_signs(rng, genes) for _ in range(count)):
        unknown = rng.choice(networks.edge_names(signs), 3, replace=False).tolist()
        ours += once(lambda: run(networks.study(signs, uncertain=unknown)))[0]  # noqa: B023
        all_blocks = list(networks.blocks(signs))
        seconds, costs = once(lambda: [networks.by_gmres(b, P, states) for b in all_blocks[:6]])  # noqa: B023
        agree(run(networks.study(signs)), signs, costs)
        theirs += 8 * len(all_blocks) * seconds / 6
    work = f"Cost table of a random {genes}-gene network, 3 unknown signs"
    return Row(work, ours / count, "SciPy GMRES", theirs / count, "50×")


def single_row(rng, genes, count, goal):
    ours = theirs = 0
    states = networks.bits(genes)
    for signs in (networks.random_signs(rng, genes) for _ in range(count)):
        seconds, result = best(lambda: run(networks.study(signs, interventions="none")), 0)  # noqa: B023
        baseline, cost = once(lambda: networks.by_gmres(signs, P, states))  # noqa: B023
        agree(result, signs, [cost])
        ours, theirs = ours + seconds, theirs + baseline
    return Row(
        f"One random {genes}-gene network", ours / count, "SciPy GMRES", theirs / count, goal
    )


def simulation_row(rng):
    from mocu.models.boolean_network.circuit import TRAJECTORIES
    from mocu.models.boolean_network.simulated import Run
    from mocu.models.boolean_network.states import Noise

    signs, steps = networks.random_signs(rng, 50), 4096
    network = networks.study(signs)["model"]["network"]
    rules = [rule.altered((), ()) for rule in network.rules.values()]
    setting = network.genes, ((1.0, network.proposition("g0")),), Noise(P, "instead", 50), 0, rules

    def simulate():
        return Run(*setting, np.arange(50)[None]).window(np.arange(1), steps).mean()

    ours, share = best(simulate)
    theirs, expected = once(lambda: networks.numpy_steps(signs, P, TRAJECTORIES, steps, rng))
    assert abs(share - expected) < 0.02
    note = f"{duration(ours / steps / TRAJECTORIES)} a step"
    return Row(
        "Simulating one 50-gene network, 8 million steps", ours, "NumPy", theirs, "30×", note
    )


def rows():
    rng = np.random.default_rng(SEED)
    yield from cell_cycle_rows(rng)
    yield table_row(rng, 14, 6)
    yield table_row(rng, 16, 4)
    yield single_row(rng, 16, 8, "15×")
    yield single_row(rng, 20, 4, "25×")
    yield simulation_row(rng)

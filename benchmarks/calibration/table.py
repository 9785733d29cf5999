"""Tables of draws: plain, weighted, rounded, repeated, autocorrelated, and used up by results."""

from functools import partial

import numpy as np
from scipy.signal import lfilter

import mocu
from benchmarks.calibration.normal_utilities import READING, SEEN, gains, loss, plan_gain, readings
from benchmarks.calibration.scoring import Case


def study(columns, utility, design=None, **keys):
    file = {**columns, "keep": np.zeros(len(utility)), "switch": utility}
    model = {"kind": "table", "file": file, "utilities": ["keep", "switch"], **keys}
    return {"model": model, "design": design or {}}


def plain(rng, rows):
    return rng.standard_normal((3, rows)), {}


def weighted(rng, rows):
    draws = 1.3 * rng.standard_normal((3, rows))
    return draws, {"w": np.exp((draws**2).sum(axis=0) * (1 / 1.3**2 - 1) / 2)}


def rounded(rng, rows):
    return rng.standard_normal((3, rows)).round(1), {}


def repeated(rng, rows):
    return rng.standard_normal((3, rows // 10))[:, rng.integers(rows // 10, size=rows)], {}


def chain(rng, rows):
    steps = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], rng.standard_normal((3, rows + 200)))
    return steps[:, 200:], {}


def one_study(draw, rows, lead, noise, seed):
    """u = lead + x + noise × e, and z plays no part."""
    (x, z, e), weights = draw(np.random.default_rng(seed), rows)
    keys = {"experiments": readings("xz"), "evppi": ["x", "z"], "weight": next(iter(weights), None)}
    result = mocu.run(study({"x": x, "z": z, **weights}, lead + x + noise * e, **keys), actors=0)
    evppi = {name: (value, result.evppi_errors[name]) for name, value in result.evppi.items()}
    return {
        "MOCU": (result.mocu, result.mocu_error, loss(lead, np.hypot(1, noise))),
        "cost": (result.operators["switch"], result.operator_errors["switch"], -lead),
        "EVSI": (*gains(result)["x"], loss(lead, SEEN)),
        "EVSI, irrelevant": (*gains(result)["z"], 0.0),
        "EVPPI": (*evppi["x"], loss(lead, 1)),
        "EVPPI, irrelevant": (*evppi["z"], 0.0),
    }


BEST_TWO = loss(0.3, 0.5 * np.sqrt(2) * SEEN)


def three_studies(rows, seed, **design):
    """u = 0.3 + 0.5 (a + b + c) + 3e."""
    *measured, e = np.random.default_rng(seed).standard_normal((4, rows))
    columns = dict(zip("abc", measured, strict=True))
    utility = 0.3 + 0.5 * sum(measured) + 3 * e
    return study(columns, utility, {"horizon": 2, **design}, experiments=readings("abc"))


def two_of_three(rows, seed):
    with mocu.Campaign.start(three_studies(rows, seed, policy="dp"), actors=0) as campaign:
        result = campaign.advice(batch=2)
    batch = result.mocu - result.batch.remaining_mocu, result.batch.standard_error or 0.0
    return {"plan": (*plan_gain(result), BEST_TWO), "batch": (*batch, BEST_TWO)}


def simulated(rows, seed):
    policies = mocu.simulate(three_studies(rows, seed), policies=["greedy"], actors=0).policies
    curve = policies["greedy"]
    return {"cost after two": (curve.cost[2], curve.standard_error[2], -0.3 - BEST_TWO)}


def six_of_eight(rows, seed):
    """u is the sum of eight parameters, and results on six leave about one row effective."""
    rng = np.random.default_rng(seed)
    columns = dict(zip("abcdefgh", rng.standard_normal((8, rows)), strict=True))
    seen = 0.6 * rng.standard_normal(6)
    table = study(columns, sum(columns.values()), experiments=readings(columns))
    with mocu.Campaign.start(table, actors=0) as campaign:
        campaign.import_results({"experiment": list("abcdef"), "outcome": seen})
        result = campaign.advice()
    lead, sd = seen.sum() * SEEN**2, np.sqrt(2 + 6 * (READING * SEEN) ** 2)
    return {
        "MOCU": (result.mocu, result.mocu_error, loss(lead, sd)),
        "cost": (result.operators["switch"], result.operator_errors["switch"], -lead),
        "EVSI": (*gains(result)["g"], loss(lead, SEEN)),
    }


CASES = [
    Case("100 rows", partial(one_study, plain, 100, 0.1, 1), quick=True),
    Case("1,000 rows at a tie", partial(one_study, plain, 1000, 0.0, 3), quick=True),
    Case("10,000 rows", partial(one_study, plain, 10_000, 0.1, 3)),
    Case("1,000 weighted rows", partial(one_study, weighted, 1000, 0.1, 1)),
    Case("1,000 rounded rows", partial(one_study, rounded, 1000, 0.1, 1)),
    Case("3,000 rows from 300 draws", partial(one_study, repeated, 3000, 0.1, 1), quick=True),
    Case("5,000 rows of a chain", partial(one_study, chain, 5000, 0.1, 1)),
    Case("Two of three studies, 1,000 rows", partial(two_of_three, 1000)),
    Case("Two of three studies, 10,000 rows", partial(two_of_three, 10_000)),
    Case("Two of three studies, simulated on 1,000 rows", partial(simulated, 1000)),
    Case("Six of eight measured, 1,000 rows", partial(six_of_eight, 1000)),
]

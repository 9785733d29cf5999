"""Designs under sampled priors, against closed forms for an exponential decay.

A reading of exp(−k t) has the information t² exp(−2 k t) about k. Here k is normal, and is written
as a sum of parameters so that there are too many for quadrature; or it comes from a table.
"""

from functools import partial

import numpy as np
from scipy import special

import mocu
from benchmarks.calibration.scoring import Case

MEAN = 1.0
SD = 0.25
PARTS = "abcde"
TIMES = np.array([0.5, 0.8, 1.25, 2.0])
NODES, CHANCES = special.roots_hermitenorm(60)


def design_of(rows, amount):
    times, weights = np.array([(row["point"]["t"], row[amount]) for row in rows]).T
    return times, weights / weights.sum()


def value_of(criterion, times, weights, mean=MEAN):
    information = times**2 * np.exp(-2 * (mean + SD * NODES[:, None]) * times) @ weights
    return CHANCES @ (np.log(information) if criterion == "D" else 1 / information) / CHANCES.sum()


def figures(criterion, seed, mean=MEAN, **keys):
    model = {"kind": "regression-design", "factors": {"t": TIMES.tolist()}, "seed": seed}
    model |= {"criterion": criterion, "runs": 2, "exact": "rounding", "efficiency": 0.9999}
    answer = mocu.run({"model": model | {"compare": {"t": TIMES}} | keys}, actors=0)
    value = value_of(criterion, *design_of(answer.design, "weight"), mean)
    exact = value_of(criterion, *design_of(answer.exact.design, "runs"), mean)
    own = value_of(criterion, TIMES, np.full(4, 0.25), mean)
    efficiency = np.exp(own - value) if criterion == "D" else value / own
    compared = answer.compared
    return {
        "value": (answer.value, answer.value_error, value),
        "value of the exact design": (answer.exact.value, answer.exact.value_error, exact),
        "efficiency of another design": (
            compared.efficiency,
            compared.efficiency_error,
            efficiency,
        ),
    }


def sampled(criterion, draws, seed, mean=MEAN):
    part = {"distribution": "normal", "mean": mean / len(PARTS), "sd": SD / len(PARTS) ** 0.5}
    keys = {"predictor": f"exp(-({' + '.join(PARTS)}) * t)", "known": list(PARTS[1:])}
    keys |= {"parameters": dict.fromkeys(PARTS, part), "draws": draws}
    return figures(criterion, seed, mean, **keys)


def tabled(rows, seed):
    draws = {"k": np.random.default_rng(seed).normal(MEAN, SD, rows)}
    return figures("D", seed, predictor="exp(-k * t)", parameters={"k": {"posterior": draws}})


CASES = [
    Case("D, 32 draws", partial(sampled, "D", 32), quick=True),
    Case("A, 32 draws", partial(sampled, "A", 32)),
    Case("A, 1,024 draws", partial(sampled, "A", 1024)),
    Case("D, two times at a tie", partial(sampled, "D", 64, mean=np.log(1.25 / 0.8) / 0.45)),
    Case("D, a table of 100 draws", partial(tabled, 100)),
    Case("D, a table of 4,000 draws", partial(tabled, 4000)),
]

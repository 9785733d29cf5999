"""Models of one's own: drawn from a prior, renewed after results, or from a sampler's file."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import norm

import mocu
from benchmarks.calibration.normal_utilities import READING, SEEN, gains, loss, readings
from benchmarks.calibration.scoring import Case

STANDARD = {"distribution": "normal", "mean": 0, "sd": 1}


def study(parameters, utility, **keys):
    model = {"kind": "python", "vectorized": True, "operators": ["keep", "switch"]}
    return {"model": model | {"parameters": parameters, "utility": utility, **keys}}


def common(result, lead, sd):
    return {
        "MOCU": (result.mocu, result.mocu_error, loss(lead, sd)),
        "cost": (result.operators["switch"], result.operator_errors["switch"], -lead),
    }


def drawn(samples, seed):
    keys = {"samples": samples, "seed": seed, "evppi": ["x"], "report": ["x"]}
    keys["experiments"] = readings("xz")
    model = study(dict.fromkeys("xze", STANDARD), lambda x, e: (0, 0.1 + x + e), **keys)
    result = mocu.run(model, actors=0)
    x = result.details["estimates"]["x"]
    return common(result, 0.1, np.sqrt(2)) | {
        "EVSI": (*gains(result)["x"], loss(0.1, SEEN)),
        "EVPPI": (result.evppi["x"], result.evppi_errors["x"], loss(0.1, 1)),
        "posterior mean": (x["mean"], x["standard_errors"]["mean"], 0.0),
        "95th percentile": (x["upper"], x["standard_errors"]["upper"], norm.ppf(0.95)),
    }


def total(operator, **parameters):
    return sum(parameters.values()) * (operator == "switch")


def renewed(seed):
    """Six of eight parameters are measured, and u is the sum of all."""
    keys = {"samples": 4000, "seed": seed, "experiments": readings("abcdefg")}
    model = study(dict.fromkeys("abcdefgh", STANDARD), total, **keys)
    seen = 0.6 * np.random.default_rng(seed).standard_normal(6)
    with mocu.Campaign.start(model, actors=0) as campaign:
        campaign.import_results({"experiment": list("abcdef"), "outcome": seen})
        status = campaign.status()
    lead, sd = seen.sum() * SEEN**2, np.sqrt(2 + 6 * (READING * SEEN) ** 2)
    mean = status.posterior["mean of a"], status.posterior_errors["mean of a"], seen[0] * SEEN**2
    evsi = *gains(status)["g"], loss(lead, SEEN)
    return common(status, lead, sd) | {"EVSI": evsi, "posterior mean": mean}


def tied(seed):
    """Twenty operators are equally good, so the least of their means is always too low."""
    parameters = {f"x{k}": STANDARD for k in range(20)}
    keys = {"operators": list(range(20)), "samples": 2000, "seed": seed}
    result = mocu.run(study(parameters, lambda operator, **x: x[f"x{operator}"], **keys), actors=0)
    ranks = np.linspace(-8, 8, 4001)
    greatest = np.trapezoid(ranks * 20 * norm.pdf(ranks) * norm.cdf(ranks) ** 19, ranks)
    error = result.operator_errors[result.robust.operator]
    return {
        "MOCU": (result.mocu, result.mocu_error, greatest),
        "cost": (result.robust.expected_cost, error, 0.0),
    }


def from_a_file(seed):
    with TemporaryDirectory() as folder:
        file = Path(folder) / "draws.csv"
        draws = np.random.default_rng(seed).standard_normal((400, 2))
        np.savetxt(file, draws, "%.6f", ",", header="x,e", comments="")
        parameters = {name: {"posterior": file} for name in "xe"}
        model = study(parameters, lambda x, e: (0, 0.1 + x + e), evppi=["x"])
        result = mocu.run(model, actors=0)
    evppi = result.evppi["x"], result.evppi_errors["x"], loss(0.1, 1)
    return common(result, 0.1, np.sqrt(2)) | {"EVPPI": evppi}


CASES = [
    Case("200 drawn models", partial(drawn, 200), quick=True),
    Case("20,000 drawn models", partial(drawn, 20_000)),
    Case("20 operators in a tie", tied),
    Case("Six of eight measured, renewed", renewed),
    Case("A prior of 400 draws from a file", from_a_file, quick=True),
]

"""Simulated sample sizes against closed forms and sums over all outcomes."""

import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy import signal, stats

import mocu
from benchmarks.calibration.scoring import Case, Z


def normal(mean, sd):
    return {"distribution": "normal", "mean": mean, "sd": sd}


def beta(a, b):
    return {"distribution": "beta", "a": a, "b": b}


EFFECT = {"parameters": {"delta": normal(0.3, 0.2)}, "normal": "delta", "sd": 2}
SIGNIFICANT = {"utility": "assurance", "success": f"observed > {Z} * se"}
ARMS = [{"name": "old", "binomial": "p"}, {"name": "new", "binomial": "q"}]
TWO_RATES = {
    "parameters": {"p": 0.1, "q": 0.5},
    "groups": ARMS,
    "utility": "assurance",
    "success": f"observed_new - observed_old > {Z} * sqrt(se_old^2 + se_new^2)",
    "sizes": {"low": 4, "high": 120},
    "target": 0.8,
}


def run(seed, *parts, design=None, **keys):
    model = {"kind": "sample-size", "method": "simulation", "seed": seed}
    for part in (*parts, keys):
        model |= part
    return mocu.run({"model": model, "design": design or {}}, actors=0)


def interval(choice, truth):
    """A 95% interval of whole numbers, as an estimate and a standard error."""
    low, high = choice.size_interval
    return (low + high) / 2, (high - low + 1) / 2 / Z, truth


def at(point, truth):
    return point.value, point.standard_error, truth(point.size)


def assurance(size):
    return stats.norm.sf(2 * Z / np.sqrt(size), 0.3, np.hypot(0.2, 2 / np.sqrt(size)))


def least_size(simulations, seed):
    keys = {"sizes": {"high": 1500}, "target": 0.6, "points": 10, "simulations": simulations}
    advice = run(seed, EFFECT, SIGNIFICANT, keys)
    least = advice.least
    slope = (assurance(least.size + 1) - assurance(least.size - 1)) / 2
    figures = {
        "assurance at the largest size": at(advice.curve[-1], assurance),
        "least size": interval(least, 1 + np.argmax(assurance(np.arange(1, 1500)) >= 0.6)),
        "assurance there": at(least, assurance),
        "slope there": (least.slope, least.slope_error, slope),
    }
    if advice.ceiling is not None:
        figures["ceiling"] = advice.ceiling, advice.ceiling_error, stats.norm.cdf(1.5)
    return figures


@cache
def power(size):
    """Of the z-test of `TWO_RATES`, summed over all outcomes."""
    old, new = (size + 1) // 2, size // 2
    x, y = np.arange(old + 1)[:, None], np.arange(new + 1)
    error = np.sqrt(x / old * (1 - x / old) / old + y / new * (1 - y / new) / new)
    chances = stats.binom.pmf(x, old, 0.1) * stats.binom.pmf(y, new, 0.5)
    return chances[y / new - x / old > Z * error].sum()


def jagged_power(seed):
    least = run(seed, TWO_RATES, simulations=1000, points=8).least
    first = next(size for size in range(4, 120) if power(size) >= 0.8)
    return {"least size": interval(least, first), "power there": at(least, power)}


@cache
def assurance_under_flat_priors(size):
    counts, grid = np.arange(size // 2 + 1)[:, None], (np.arange(4000) + 0.5) / 4000
    posteriors = stats.beta(1 + counts, 1 + size // 2 - counts)
    better = posteriors.cdf(grid) @ posteriors.pdf(grid).T / len(grid)
    chances = stats.binom.pmf(counts, size // 2, 0.3) * stats.binom.pmf(counts.T, size // 2, 0.45)
    return chances[better >= 0.975].sum()


def two_arms(seed):
    flat = {"distribution": "uniform", "low": 0, "high": 1}
    keys = {"parameters": {"p": flat, "q": flat}, "design_prior": {"p": 0.3, "q": 0.45}}
    keys |= {"groups": ARMS, "utility": "assurance", "hypothesis": "q > p", "sizes": 100}
    advice = run(seed, keys, simulations=6400)
    return {"assurance": at(advice.curve[-1], assurance_under_flat_priors)}


def utility_of_adopting(mean, size):
    """The expected utility of adopting, for `mean` plus the effect, if the posterior favours it."""
    sd = 0.2 * np.sqrt(size / (size + 100)) + 1e-100
    return mean * stats.norm.cdf(mean / sd) + sd * stats.norm.pdf(mean / sd)


def best_size(mean, price, simulations, seed):
    keys = {"utility": "decision", "operators": {"adopt": f"delta - 0.3 + {mean}", "keep": 0}}
    keys |= {"sizes": {"high": 600}, "price_per_sample": 1, "price": price, "points": 8}
    keys |= {"draws": 256, "sizes": [0, 100, 140]} if price else {"draws": 256}
    advice = run(seed, EFFECT, keys, simulations=simulations, design={"price_weight": 1e-4})
    sizes = np.arange(601)
    values = utility_of_adopting(mean, sizes)
    gains = values - 1e-4 * (sizes + price * (sizes > 0)) - values[0]
    best = advice.best
    figures = {}
    if advice.ceiling is not None:
        figures["ceiling"] = advice.ceiling, advice.ceiling_error, utility_of_adopting(mean, 1e30)
    if not price:
        figures["best size"] = interval(best, gains.argmax())
    if best.size:
        figures["utility there"] = at(best, values.__getitem__)
        figures["net gain there"] = best.net_gain, best.net_gain_error, gains[best.size]
    return figures


def losses(seed):
    keys = {"utility": "asymmetric", "under": 4, "sizes": 50, "simulations": 200, "draws": 256}
    advice = run(seed, EFFECT, keys)
    factor = 5 * stats.norm.pdf(stats.norm.ppf(0.8))
    return {
        "loss without data": (advice.without_data, advice.without_data_error, factor / 5),
        "loss": at(advice.curve[-1], lambda size: factor / np.sqrt(25 + size / 4)),
    }


def on_a_table(rows, correlation, seed, **keys):
    """The prior of the effect is a chain of draws, which is new for each seed."""
    noise = np.random.default_rng(seed).standard_normal(rows + 100)
    chain = signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)[100:]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "draws.csv")
        np.savetxt(file, 0.3 + 0.2 * chain, header="delta", comments="")
        return run(seed, EFFECT, keys, parameters={"delta": {"posterior": file}}, sizes=100)


def assurance_on_a_chain(seed):
    return {"assurance": at(on_a_table(2000, 0.8, seed, **SIGNIFICANT).curve[-1], assurance)}


def error_on_few_rows(seed):
    advice = on_a_table(300, 0, seed, utility="quadratic", simulations=1000)
    return {
        "squared error without data": (advice.without_data, advice.without_data_error, 0.04),
        "squared error": at(advice.curve[-1], lambda size: 1 / (25 + size / 4)),
    }


def experts_at_a_tie(seed):
    experts = [{"name": str(m), "parameters": {"delta": normal(m, 0.2)}} for m in (0.2, 0.4)]
    keys = {"utility": "quadratic", "experts": experts, "sizes": 100, "draws": 256}
    point = run(seed, EFFECT, keys, simulations=400).curve[-1]
    return {
        "the worse squared error": at(point, lambda _: 0.0225),
        "one expert's": (point.experts["0.2"], point.expert_errors["0.2"], 0.0225),
    }


CASES = [
    Case("Normal trial, 200 trials", partial(least_size, 200), quick=True),
    Case("Normal trial, 10,000 trials", partial(least_size, 10_000)),
    Case("Two rates with jagged power", jagged_power, quick=True),
    Case("Two arms under flat priors", two_arms),
    Case("Best size, 400 trials", partial(best_size, 0.1, 0, 400)),
    Case("Best size, at a tie with no data", partial(best_size, 0, 469, 400)),
    Case("Asymmetric loss, 256 draws", losses),
    Case("Prior from a chain of 2,000 draws", assurance_on_a_chain),
    Case("Prior from 300 draws", error_on_few_rows),
    Case("Two experts at a tie", experts_at_a_tie),
]

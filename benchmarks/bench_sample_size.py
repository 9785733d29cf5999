"""Sample sizes: a whole `mocu.run`, against nested Monte Carlo in vectorised NumPy.

The baseline simulates as many trials at the same sizes. It weighs draws from the analysis prior
by one matrix product, and is told how many draws meet our own rule: a harmonic mean of 200
effective ones in a posterior.
"""

import numpy as np
from scipy import special, stats

import mocu
from benchmarks.timing import ROOT, Row, best, once

TRIALS, EFFECTIVE, TILE = 10_000, 200, 1 << 17


def run(**keys):
    return mocu.run({"model": {"kind": "sample-size"} | keys}, actors=0)


def weights_of(hits, counts, logs):
    weights = np.hstack([hits, counts - hits]) @ logs
    weights -= weights.max(axis=1, keepdims=True)
    return np.exp(weights.clip(-300, out=weights), out=weights)


def logs_of(rates):
    return np.vstack([np.log(rates.T), np.log1p(-rates.T)])


def draws_needed(prior, truths, shares, sizes):
    rng, needed = np.random.default_rng(1), []
    logs = logs_of(prior(100_000, rng)[0])
    for size in sizes:
        counts = np.round(size * shares).astype(int)
        weights = weights_of(rng.binomial(counts, truths(64, rng)), counts, logs)
        effective = stats.hmean(weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1))
        needed.append(max(1024, int(100_000 * EFFECTIVE / effective)))
    return needed


def nested(prior, truths, shares, sizes, needed, utility):
    """`prior` gives each draw's rates in the groups, and whether the hypothesis holds there."""
    rng, curve = np.random.default_rng(0), []
    (rates, holds), true = prior(max(needed), rng), truths(TRIALS, rng)
    logs, features = logs_of(rates), np.column_stack([holds, np.ones(len(holds))])
    for size, draws in zip(sizes, needed, strict=True):
        counts, own = np.round(size * shares).astype(int), logs[:, :draws].copy()
        parts = np.array_split(rng.binomial(counts, true), TRIALS // max(4, TILE // draws))
        sums = np.vstack([weights_of(hits, counts, own) @ features[:draws] for hits in parts])
        curve.append(utility(sums[:, 0] / sums[:, 1]).mean())
    return np.array(curve)


def against_numpy(work, keys, prior, truths, shares, utility):
    run(**keys, simulations=100)  # imports
    seconds, advice = once(lambda: run(**keys, simulations=TRIALS))
    sizes = [size for size in advice._grid if size]
    needed = draws_needed(prior, truths, shares, sizes)
    baseline, curve = once(lambda: nested(prior, truths, shares, sizes, needed, utility))
    gap = abs(curve[-1] - advice.value_at(sizes[-1]))
    assert gap < 0.03, gap
    note = f"values at the largest size differ by {gap:.1g}"
    return Row(work, seconds, "nested NumPy", baseline, note=note)


def beta(a, b):
    return {"distribution": "beta", "a": a, "b": b}


def one_rate():
    def prior(count, rng):
        return (rates := rng.beta(6, 10, (count, 1))), rates[:, 0] < 0.5

    def truths(count, rng):
        return stats.beta(6, 10).ppf(rng.random((count, 1)) * stats.beta(6, 10).cdf(0.5))

    def conjugate():
        for size in range(501):
            hits = np.arange(size + 1)
            chance = special.betainc(6 + hits, 10 + size - hits, 0.5)
            joint = stats.betabinom.pmf(hits, size, 6, 10) * chance
            if joint @ chance >= 0.95 * joint.sum():
                return size

    keys = {"parameters": {"p": beta(6, 10)}, "binomial": "p", "hypothesis": "p < 0.5"}
    keys |= {"utility": "discrimination", "sizes": {"high": 500}, "target": 0.95}
    setting = prior, truths, np.ones(1), lambda chance: chance
    yield against_numpy(
        "One rate, 10,000 trials at 24 sizes", keys | {"method": "simulation"}, *setting
    )
    yield against_numpy("One rate, by exact sums", keys, *setting)
    (seconds, advice), (baseline, size) = best(lambda: run(**keys)), best(conjugate)
    assert advice.size == size
    yield Row("The same", seconds, "the beta-binomial formula in SciPy", baseline)


def two_arms():
    def prior(count, rng):
        return (rates := rng.random((count, 2))), rates[:, 1] > rates[:, 0]

    keys = {
        "parameters": {"p": beta(1, 1), "q": beta(1, 1)},
        "design_prior": {"p": beta(30, 70), "q": beta(18, 22)},
        "groups": [{"name": "old", "binomial": "p"}, {"name": "new", "binomial": "q"}],
        "utility": "assurance",
        "hypothesis": "q > p",
        "sizes": {"high": 2000, "step": 2},
        "target": 0.8,
    }
    return against_numpy(
        "Two arms of up to 1,000 under flat priors, 10,000 trials at 24 sizes",
        keys,
        prior,
        lambda count, rng: rng.beta([30, 18], [70, 22], (count, 2)),
        np.full(2, 0.5),
        lambda chance: chance >= 0.975,
    )


def nine_doses():
    means, sds, doses = np.array([-1, 0.3, -0.2]), np.array([0.4, 0.1, 0.25]), np.arange(9)
    columns = np.array([doses**0, doses.clip(max=5), (doses - 5).clip(0)])

    def prior(count, rng):
        drawn = rng.normal(means, sds, (count, 3))
        return special.expit(drawn @ columns), drawn[:, 2] < 0

    def truths(count, rng):
        rates, holds = prior(3 * count, rng)
        return rates[holds][:count]

    priors = (
        {"distribution": "normal", "mean": m, "sd": s} for m, s in zip(means, sds, strict=True)
    )
    rates = (f"expit(a + {x} * b + {y} * c)" for _, x, y in columns.T)
    keys = {
        "parameters": dict(zip("abc", priors, strict=True)),
        "groups": [{"name": str(k), "binomial": rate} for k, rate in enumerate(rates)],
        "utility": "discrimination",
        "hypothesis": "c < 0",
        "sizes": {"high": 900, "step": 9},
    }
    work = "A logistic model over nine doses, 10,000 trials at 24 sizes"
    return against_numpy(work, keys, prior, truths, np.full(9, 1 / 9), lambda chance: chance)


def rows():
    yield from one_rate()
    yield two_arms()
    yield nine_doses()
    study = ROOT / "examples" / "trial_size.toml"
    yield Row("The example with two experts", once(lambda: mocu.run(study, actors=0))[0])

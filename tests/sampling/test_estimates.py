"""The core's weighted estimates and its sampler, against plain twins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import mocu
from mocu.decisions import Constrained, LeastCost, SquaredError
from mocu.engine.posterior import prior_of
from mocu.experiments.experiment import Observation
from mocu.sampling.estimates import moments, quantiles
from mocu.sampling.particles import anneal
from mocu.sampling.weights import effective_size, resample

SEEDS = st.integers(0, 10**6)


def first_cost(held):
    return held.block.rows[:, :1].T, held.weights


@pytest.mark.parametrize("rows", [5, 3000, 30_000])
@pytest.mark.parametrize("shape", ["heavy tails", "few values", "in order"])
def test_moments_and_quantiles_over_many_blocks(rows, shape, monkeypatch):
    monkeypatch.setattr("mocu.workload.BLOCK_BYTES", 40_000)
    rng = np.random.default_rng(rows)
    x = {
        "heavy tails": np.exp(8 * rng.standard_normal(rows)),
        "few values": rng.integers(4, size=rows) * 1.0,
        "in order": np.arange(rows) % 9 + np.arange(rows) / rows,
    }[shape]
    weights, levels = rng.random(rows) ** 8, np.array([0, 0.001, 0.3, 0.5, 0.975])
    keys = {"file": {"a": x, "b": -x, "w": weights}, "costs": ["a", "b"], "weight": "w"}
    with prior_of(mocu.load({"model": {"kind": "table", **keys}}).problem(), actors=0) as prior:
        found, at = moments(prior, first_cost), quantiles(prior, first_cost, levels[None])
    weights /= weights.sum()
    assert found.mean[0] == approx(weights @ x)
    assert found.standard_error[0] == approx(np.sqrt(weights**2 @ (x - weights @ x) ** 2))
    assert found.effective[0] == approx(1 / (weights @ weights))
    assert list(at[0]) == list(np.quantile(x, levels, weights=weights, method="inverted_cdf"))


@given(SEEDS)
def test_systematic_resampling_is_within_one_of_each_share(seed):
    rng = np.random.default_rng(seed)
    weights = rng.random(30) * (rng.random(30) < 0.7) + np.eye(30)[0]
    counts = np.bincount(resample(weights, 200, rng), minlength=30)
    assert (np.abs(counts - 200 * weights / weights.sum()) < 1).all()
    assert 1 <= effective_size(weights) <= np.count_nonzero(weights)


@given(SEEDS, st.integers(0, 3))
def test_a_choice_is_scored_by_its_linear_form(seed, kind):
    rng = np.random.default_rng(seed)
    decision = [
        LeastCost("abc"),
        Constrained("abc"),
        SquaredError("ab"),
        SquaredError("ab", weighted=True),
    ][kind]
    chosen, scored = rng.random((2, 5, decision.width))
    if kind == 1:
        chosen[:, 3:5] = 0
    forms = np.array([np.append(*decision.linear(row)) for row in chosen])
    expected = (forms[:, :-1] * scored).sum(axis=1) + forms[:, -1]
    assert decision.score(chosen, scored) == approx(expected)
    assert decision.forms(chosen) == approx(forms)


@pytest.mark.parametrize("size", [1, 12])
def test_tempering_reaches_a_sharp_conjugate_posterior(size):
    def logs_of(scores, data):
        return np.array([stats.norm.logpdf(datum.outcome, scores[:, 0], 0.02) for datum in data])

    data = Observation(0, 3.0), Observation(0, 3.02)
    scores = anneal(data, logs_of, size, 20_000, np.random.default_rng(size)).scores
    precision = 1 + 2 / 0.02**2
    assert scores[:, 0].mean() == approx(6.02 / 0.02**2 / precision, abs=0.002)
    assert scores[:, 0].std() == approx(precision**-0.5, rel=0.08)
    assert np.abs(scores[:, 1:].mean(axis=0)).max(initial=0) < 0.12


def test_tempering_gives_up_on_what_is_impossible():
    def never(scores, data):
        return np.full((len(data), len(scores)), -np.inf)

    assert anneal((Observation(0, 0),), never, 2, 4000, np.random.default_rng(0)) is None

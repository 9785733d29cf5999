"""Kernels and sums against plain NumPy; shards and the cache must change nothing."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mocu
from mocu import examples
from mocu.engine import threads
from mocu.kernels.margins import margins
from mocu.models.boolean_network.problem import NetworkProblem
from tests.networks import cell_cycle


@given(
    st.tuples(*(st.integers(1, most) for most in (3, 3, 10))), st.integers(1, 40), st.integers(1, 3)
)
def test_margins_are_the_three_marginal_sums(shape, width, beliefs):
    rng, models = np.random.default_rng(width), np.prod(shape)
    weights = rng.random((beliefs, models)) * (rng.random(models) < 0.8)
    wide = np.column_stack([rng.normal(size=(models, width + 1)), np.ones(models)])
    grid = (weights[:, :, None] * wide).reshape(beliefs, *shape, -1)
    expected = np.concatenate([grid.sum(axis=axes) for axes in ((2, 3), (1, 3), (1, 2))], axis=1)
    assert margins(weights, wide[:, :width], wide[:, width], shape) == pytest.approx(expected)


def figures(result):
    left = [ranked.remaining_mocu for ranked in result.experiments]
    return [result.mocu, result.plan.remaining_mocu, *result.operators.values(), *left]


@pytest.mark.parametrize("shards", [1, 2, 3, 7])
def test_the_number_of_shards_changes_nothing(shards, monkeypatch):
    expected = mocu.run(cell_cycle.STUDY, policy="greedy")
    monkeypatch.setattr(threads, "PARALLEL_BYTES", 0)
    with threads.ThreadBackend(shards) as backend:
        result = mocu.run(cell_cycle.STUDY, policy="greedy", backend=backend)
    assert figures(result) == pytest.approx(figures(expected), abs=1e-13)
    assert [e.name for e in result.experiments] == [e.name for e in expected.experiments]


@pytest.fixture
def evaluated(monkeypatch, tmp_path):
    monkeypatch.setenv("MOCU_CACHE_DIR", str(tmp_path / "cache"))
    blocks, evaluate = [], NetworkProblem.evaluate
    monkeypatch.setattr(NetworkProblem, "evaluate", lambda *a: blocks.append(a[1]) or evaluate(*a))
    return blocks


def test_a_damaged_cache_is_evaluated_again(evaluated, tmp_path):
    expected = figures(mocu.run(cell_cycle.STUDY))
    files = [next(tmp_path.glob(f"cache/tables/*/{k}.npz")) for k in range(4)]
    flipped = bytearray(files[1].read_bytes())
    flipped[len(flipped) // 2] ^= 1
    for file, content in zip(
        files, [files[0].read_bytes()[:-30], flipped, files[3].read_bytes()], strict=False
    ):
        file.write_bytes(content)
    evaluated.clear()
    assert figures(mocu.run(cell_cycle.STUDY)) == expected
    assert sorted(evaluated) == [0, 1, 2]


def test_the_cache_follows_content_and_not_names(evaluated, tmp_path):
    first = mocu.run(examples.write("cell_cycle", tmp_path / "a")).mocu
    evaluated.clear()
    study = examples.write("cell_cycle", tmp_path / "b")
    assert mocu.run(study, horizon=1).mocu == pytest.approx(first)
    assert not evaluated
    edges = study.with_suffix(".csv")
    edges.write_text(edges.read_text().replace("CycD,Rb,-", "CycD,Rb,+"))
    assert mocu.run(study).mocu != pytest.approx(first)


def test_a_cache_that_cannot_be_written_is_ignored(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MOCU_CACHE_DIR", str(tmp_path / "file"))
    assert mocu.run(cell_cycle.STUDY).mocu == cell_cycle.close(0.02555413347)


@pytest.mark.parametrize("policy", ["greedy", "entropy"])
def test_factored_sums_give_what_dense_ones_give(policy, monkeypatch):
    study = mocu.load(cell_cycle.STUDY, policy=policy).changed({"test_error": 0.1})
    expected = mocu.run(study)
    monkeypatch.setattr("mocu.experiments.catalogue.FEW_MODELS", 0)
    assert figures(mocu.run(study)) == pytest.approx(figures(expected), abs=1e-13)

import json
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import psutil
import pytest

import mocu
from mocu import examples
from mocu.errors import ClusterError
from tests.clusters.nodes import three_nodes
from tests.conftest import MOCU
from tests.networks import cell_cycle

pytestmark = [pytest.mark.ray, pytest.mark.xdist_group("ray")]

LONG = "classifier_counts", "dose_finding_design", "response_surface_design", "trial_size"
EXAMPLES = [
    pytest.param(name, marks=[pytest.mark.slow] * (name in LONG))
    for name in examples.descriptions()
]

MODEL = """
import os, signal, time
from pathlib import Path

FOLDER = Path({folder!r})


def strike(phase):
    try:
        (FOLDER / phase).unlink()
    except FileNotFoundError:
        return
    os.kill(os.getpid(), signal.SIGKILL)


def cost(x):
    if x == 37:
        strike("evaluation")
    if x == 50 and (FOLDER / "deadly").exists():
        os._exit(1)
    if (FOLDER / "slow").exists():
        time.sleep(0.03 * (1 + x % 3))
        with (FOLDER / "log").open("a") as log:
            log.write(f"{{x}}\\n")
    return [(x - k) ** 2 / 1000 for k in (10, 30, 50)]


def log_density(x, outcome):
    if x == 37:
        strike("update" if outcome == 33.3 else "reduction")
    return -0.5 * ((outcome - x) / 20) ** 2 - 3.9146708
"""
STUDY = """
[model]
kind = "python"
file = "models.py"
parameters.x = { grid = [0, 63, 64] }
operators = [10, 30, 50]
cost = "cost"
block_size = 4
experiments = [
  { name = "read", log_density = "log_density", grid = [-80, 140, 23], repeatable = true },
]
"""


@pytest.fixture(scope="module")
def nodes():
    with three_nodes(dashboard=True) as nodes:
        yield nodes


@pytest.fixture
def study(tmp_path):
    (tmp_path / "models.py").write_text(MODEL.format(folder=str(tmp_path)))
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def figures(result):
    found = result if isinstance(result, dict) else result.to_dict()
    left = [ranked["remaining_mocu"] for ranked in found["experiments"]]
    return [found["mocu"], found["plan"]["remaining_mocu"], *found["operators"].values(), *left]


def same(result):
    return pytest.approx(figures(result), abs=1e-12, rel=1e-12)


def campaign_figures(study, **options):
    with mocu.Campaign.start(study, **options) as campaign:
        campaign.ask()
        campaign.tell("read", 20.5)
        campaign.tell("read", 33.3)
        return campaign.status()


@pytest.mark.parametrize("actors", [1, 2, 3])
def test_every_known_value_on_actors(nodes, actors, tmp_path, monkeypatch):
    monkeypatch.setenv("MOCU_CACHE_DIR", str(tmp_path))
    with mocu.connect(actors, nodes.address) as backend:
        cell_cycle.check_every_value(backend=backend)


class TestOnThreeActors:
    @pytest.fixture(scope="class")
    @classmethod
    def backend(cls, nodes):
        with mocu.connect(3, nodes.address) as backend:
            yield backend

    def test_shards_spread_over_the_nodes(self, backend):
        def node(_):
            import ray

            return ray.get_runtime_context().get_node_id()

        assert len(set(backend.map(node, range(3), "where"))) == 3

    @pytest.mark.parametrize("name", EXAMPLES)
    def test_every_example_gives_the_answer_of_the_process(self, backend, name):
        def close_to(value):
            if isinstance(value, dict):
                return {key: ANY if key == "ran" else close_to(x) for key, x in value.items()}
            if isinstance(value, list | tuple):
                return type(value)(map(close_to, value))
            return pytest.approx(value, rel=1e-9, abs=1e-9) if isinstance(value, float) else value

        study = examples.FOLDER / f"{name}.toml"
        expected = mocu.run(study, actors=0).to_dict()
        assert mocu.run(study, cache=False, backend=backend).to_dict() == close_to(expected)

    def test_a_table_travels_in_blocks_and_merges_in_a_tree(self, backend, tmp_path, monkeypatch):
        monkeypatch.setattr("mocu.actors.shards.FAN_IN", 2)
        monkeypatch.setattr("mocu.workload.BLOCK_BYTES", 4000)
        np.save(tmp_path / "t.npy", costs := np.random.default_rng(0).random((1000, 4)))
        table = {"model": {"kind": "table", "file": tmp_path / "t.npy", "costs": "*"}}
        expected = costs.mean(axis=0).min() - costs.min(axis=1).mean()
        assert mocu.run(table, backend=backend).mocu == pytest.approx(expected, abs=1e-12)

    def test_a_simulation_spreads_its_beliefs(self, backend, monkeypatch):
        expected = mocu.simulate(cell_cycle.STUDY, actors=0).policies
        monkeypatch.setattr("mocu.planning.oracle.PARALLEL_SECONDS", 0)
        for name, curve in mocu.simulate(cell_cycle.STUDY, backend=backend).policies.items():
            assert curve.cost == pytest.approx(expected[name].cost, abs=1e-12)

    def test_a_second_study_shares_the_cluster(self, backend, nodes, study):
        command = [MOCU, "run", study, "--address", nodes.address, "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as other:
            assert mocu.run(cell_cycle.STUDY, backend=backend).mocu == cell_cycle.close(
                0.02555413347
            )
            assert figures(json.load(other.stdout)) == same(mocu.run(study, actors=0))

    @pytest.mark.parametrize("phase", ["evaluation", "reduction", "update"])
    def test_an_actor_dies_in_each_phase(self, backend, study, phase):
        expected = campaign_figures(study, actors=0)
        study.with_name(phase).touch()
        assert figures(campaign_figures(study, backend=backend)) == same(expected)
        assert not study.with_name(phase).exists()

    def test_a_model_that_always_kills_is_named(self, backend, study):
        study.with_name("deadly").touch()
        with pytest.raises(ClusterError, match=r"model 51 \(x = 50.0\) killed its actor"):
            mocu.run(study, backend=backend)


def test_a_killed_coordinator_resumes_from_its_checkpoint(nodes, study):
    study.write_text(STUDY + "cache = true")
    expected, log = mocu.run(study, actors=0, cache=False), study.with_name("log")
    study.with_name("slow").touch()
    command = [MOCU, "run", study, "--address", nodes.address, "--actors", "2", "--json"]
    with subprocess.Popen(command) as first:
        while first.poll() is None and (not log.exists() or len(log.read_text().split()) < 26):
            time.sleep(0.01)
        first.kill()
    assert figures(json.loads(subprocess.check_output(command))) == same(expected)
    repeated = [float(x) for x, count in Counter(log.read_text().split()).items() if count > 1]
    assert len({x // 4 for x in repeated}) <= 2


def test_a_job_runs_on_the_cluster_that_it_was_submitted_to(nodes, study):
    submit = [Path(MOCU).with_name("ray"), "job", "submit", "--address", nodes.dashboard]
    command = [*submit, "--working-dir", study.parent, "--", MOCU, "run", "study.toml"]
    printed = subprocess.run(
        command, capture_output=True, text=True, timeout=120, check=True
    ).stdout
    assert f"Ray actors at {nodes.address}" in printed


def test_what_cannot_work_is_refused_in_bounded_time(nodes, study, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        port = closed.getsockname()[1]
    with pytest.raises(ClusterError, match="cannot reach"):
        mocu.connect(address=f"127.0.0.1:{port}")
    with pytest.raises(ClusterError, match="50 actors cannot be placed"):
        mocu.connect(50, nodes.address)
    command, wrong = [MOCU, "run", study, "--address", nodes.address], {"RAY_AUTH_TOKEN": "0" * 64}
    done = subprocess.run(
        command, env=os.environ | wrong, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "token" in done.stderr.splitlines()[-1]
    monkeypatch.setattr(mocu, "__version__", "0.0.0", raising=False)
    with pytest.raises(ClusterError, match=r"has mocu .*, but this is mocu 0\.0\.0"):
        mocu.connect(1, nodes.address)


def test_a_node_dies(nodes, study):
    expected, struck = campaign_figures(study, actors=0), []

    def strike(phase, done, total):
        if done > total / 2 and not struck:
            struck.append(nodes.kill_a_worker_node())

    assert figures(campaign_figures(study, address=nodes.address, progress=strike)) == same(
        expected
    )
    assert struck
    nodes.add()


@pytest.mark.slow
def test_fifty_random_kills(nodes, study):
    expected, rng, kills = campaign_figures(study, actors=0), random.Random(0), []
    study.with_name("slow").touch()

    def strike():
        while len(kills) < 50:
            time.sleep(rng.uniform(0.2, 4))
            if len(kills) % 12 == 11:
                kills.append(nodes.kill_a_worker_node())
                nodes.add()
            elif actors := nodes.actors():
                with suppress(psutil.Error):
                    kills.append(rng.choice(actors).send_signal(signal.SIGKILL))

    with mocu.connect(3, nodes.address) as backend:
        (striker := threading.Thread(target=strike, daemon=True)).start()
        while striker.is_alive():
            with mocu.Campaign.start(study, backend=backend) as campaign:
                campaign.tell("read", 20.5)
                for _ in range(100):
                    campaign.tell("read", 33.3)
                    assert figures(campaign.status()) == same(expected)
                    campaign.undo()
    print(len(kills), "kills", file=sys.stderr)
    assert len(kills) == 50

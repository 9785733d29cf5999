import json
import os
import shutil
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path
from unittest import mock

import psutil
import pytest

from mocu.actors import processes, settings
from mocu.actors.local_cluster import local_cluster
from tests.conftest import MOCU
from tests.networks import cell_cycle

pytestmark = [pytest.mark.ray, pytest.mark.xdist_group("ray")]

SEAL = ["unshare", "--map-root-user", "--net"]
STUDY = '[model]\nkind="python"\nfile="models.py"\nparameters.x=[0,1]\noperators=[0]\ncost="cost"'


@pytest.fixture
def sealed(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*SEAL, "true"], check=False).returncode:
        pytest.skip("needs a network namespace")
    (home := tmp_path / "home").mkdir()

    def run(ending, *command):
        script, env = Path(__file__).with_name("sealed.py"), os.environ | {"HOME": str(home)}
        command = [*SEAL, sys.executable, "-P", script, ending, *command]
        found = json.loads(subprocess.check_output(command, cwd=tmp_path, env=env, timeout=200))
        assert found["processes"] > 3
        assert set(found["addresses"]) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
        assert (found["attempts"], found["left"]) == (0, [])
        assert [Path(folder).exists() for folder in found["folders"]] == [False]
        assert not list(home.iterdir())
        assert "Traceback" not in found["stderr"]
        return found

    return run


def test_a_run_with_the_dashboard_stays_on_loopback(sealed):
    found = sealed("exit", MOCU, "run", cell_cycle.STUDY, "--actors", "2", "--dashboard", "--json")
    assert json.loads(found["stdout"])["ran"] == "on 2 Ray actors"
    assert "Ray dashboard: http://127.0.0.1:" in found["stderr"]


def test_an_error_leaves_nothing_behind_even_if_ray_was_imported_first(sealed, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "models.py").write_text("import ray\ndef cost(x, operator):\n return 1 / x")
    found = sealed("exit", MOCU, "run", "study.toml", "--actors", "1")
    assert found["status"] == 2
    assert "ZeroDivisionError" in found["stderr"]


def test_ctrl_c_leaves_nothing_behind(sealed, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "models.py").write_text(
        f"import time\ndef cost(x, operator):\n open({str(tmp_path / 'started')!r}, 'w')"
        "\n time.sleep(99)"
    )
    assert sealed("interrupt", MOCU, "run", "study.toml", "--actors", "1")["status"] == 130


def test_a_local_cluster_outlives_commands_and_stops_only_itself(tmp_path, monkeypatch):
    def mocu(*arguments):
        return json.loads(subprocess.check_output([MOCU, *arguments, "--json"], timeout=120))

    monkeypatch.setenv("MOCU_CACHE_DIR", str(tmp_path))
    with subprocess.Popen(["raylet", "600"], executable=shutil.which("sleep")) as bystander:
        try:
            started = mocu("cluster", "start", "--cpus", "1")
            ours = processes.family([psutil.Process(local_cluster().daemon[0])])
            assert mocu("run", cell_cycle.STUDY, "--actors", "1")["ran"].endswith(
                started["address"]
            )
            assert mocu("cluster", "status") == started
            browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with pytest.raises(urllib.error.HTTPError, match="401"):
                browser.open(f"{started['dashboard']}/api/v0/actors")
            token = {"Authorization": f"Bearer {Path(started['token_file']).read_text()}"}
            request = urllib.request.Request(f"{started['dashboard']}/api/v0/actors", headers=token)
            assert b"cell_cycle/shard-0" in browser.open(request).read()
        finally:
            stopped, survived = mocu("cluster", "stop"), bystander.poll() is None
            bystander.kill()
    assert (stopped, survived, processes.living(ours)) == ({"stopped": True}, True, [])
    assert mocu("cluster", "status") == {"running": False}


@pytest.mark.parametrize(("host", "loopback"), [("127.0.0.1", "0"), ("head.example", None)])
def test_joining_keeps_the_token_and_binds_to_loopback_only_for_loopback(
    host, loopback, monkeypatch
):
    from mocu.actors import session

    def init(address):
        seen.append((os.environ.get(settings.LOOPBACK), os.environ["RAY_AUTH_TOKEN"]))
        return address, None

    seen = []
    monkeypatch.setenv("RAY_AUTH_TOKEN", "theirs")
    monkeypatch.delenv(settings.LOOPBACK, raising=False)
    for name, fake in (("_init", init), ("socket", mock.MagicMock()), ("ray", mock.MagicMock())):
        monkeypatch.setattr(session, name, fake)
    with session.joined(f"{host}:6379"):
        assert seen == [(loopback, "theirs")]

"""Installing, and running where there is less than here: no Ray, no POSIX, no room to write."""

import ast
import errno
import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path
from types import SimpleNamespace

import pytest

import mocu
from tests.conftest import MOCU
from tests.networks import cell_cycle

ROOT = Path(__file__).parents[2]
PACKAGES = "orchestrator", "models", "actors", "cli", "examples"


def run(*command, **keywords):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **keywords)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.ray
@pytest.mark.xdist_group("ray")
def test_a_wheel_from_a_git_url_runs_beside_the_users_own_models(tmp_path):
    """The environment borrows this one's dependencies."""
    source, home, work = tmp_path / "source", tmp_path / "venv", tmp_path / "work"
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    run("git", "init", source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=test", "-c", "user.email=test", "commit", "-m", "All", cwd=source)
    pip = sys.executable, "-m", "pip"
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", f"git+{source.as_uri()}", cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    files = {
        f"mocu/{path.relative_to(source).as_posix().removeprefix('orchestrator/')}"
        for name in PACKAGES
        for path in (source / name).rglob("*.*")
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == files

    venv.create(home)
    run(*pip, "--python", home / "bin" / "python", "install", "--no-deps", wheel)
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    work.mkdir()
    for name in ("models", "actors", "cli"):
        (work / f"{name}.py").write_text("raise SystemExit('the user’s own file was imported')")
    assert str(home) in run(home / "bin" / "python", "-c", "import mocu; print(mocu)", cwd=work)
    run(home / "bin" / "mocu", "example", "cell_cycle", cwd=work)
    command = home / "bin" / "mocu", "run", "cell_cycle.toml", "--actors", "1", "--no-cache"
    found = json.loads(run(*command, "--json", cwd=work))
    assert found["ran"] == "on 1 Ray actor"
    assert found["plan"]["remaining_mocu"] == cell_cycle.close(cell_cycle.BY_HORIZON[0.0][2])


def test_every_import_is_declared():
    def normal(name):
        return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = project["dependencies"] + project["optional-dependencies"]["classifier"]
    imported = set()
    for path in (path for name in PACKAGES for path in (ROOT / name).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    homes = packages_distributions()
    needed = {
        normal(homes.get(name, [name])[0]) for name in imported - {"mocu", *sys.stdlib_module_names}
    }
    assert needed - set(map(normal, declared)) == set()


def test_help_shows_no_type_for_a_flag_and_the_examples_line_up(cli):
    for command in ([], ["tell"], ["cluster"], ["cluster", "start"]):
        assert "bool" not in cli(*command, "--help").stdout.lower()
    lines = cli("example").stdout.splitlines()
    assert len({re.match(r"\S+ +", line).end() for line in lines}) == 1


WITHOUT_POSIX = """
import os, signal, sys
import platformdirs, psutil, threadpoolctl  # these have their own code for Windows

for name in "SIGHUP SIGKILL SIGALRM SIGCHLD SIGPIPE SIGUSR1 SIGQUIT pause alarm".split():
    delattr(signal, name)
for name in "fork getuid getpgid killpg setsid sched_getaffinity mkfifo nice".split():
    delattr(os, name)
sys.modules.update(dict.fromkeys(["fcntl", "resource", "grp", "termios", "ray"]))
from mocu.cli.app import main

for command in sys.argv[1:]:
    sys.argv = ["mocu", *command.split()]
    try:
        main()
    except SystemExit as leaving:
        assert not leaving.code, command
"""


def test_work_in_the_process_needs_nothing_that_windows_lacks(tmp_path):
    commands = [
        "--help",
        "example oil",
        "run oil.toml",
        "start oil.toml c.mocu",
        "tell c.mocu seismic open",
        "status c.mocu",
        "cluster status",
    ]
    assert "So far: 1 result" in run(sys.executable, "-c", WITHOUT_POSIX, *commands, cwd=tmp_path)


def test_on_windows_long_jobs_stay_in_the_process(cli, monkeypatch):
    def never(*_, **__):
        pytest.fail("Ray would have been started")

    cli("example", "harvest")
    monkeypatch.setattr("mocu.engine.connection.sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr("mocu.engine.connection.RAY_PAYS_SECONDS", 0.0)
    monkeypatch.setattr("mocu.engine.connection.entry_points", never)
    monkeypatch.setattr("mocu.actors.local_cluster.subprocess", SimpleNamespace(Popen=never))
    study = mocu.load("harvest.toml").changed({"samples": 500, "evppi": [], "experiments": []})
    assert mocu.run(study).ran == "in this process"
    assert "WSL" in cli("run", "harvest.toml", "--actors", 2, status=1).stderr
    assert "WSL" in cli("cluster", "start", status=1).stderr


def test_kernels_run_where_their_cache_cannot_be_written(monkeypatch):
    from numba.core import caching

    from mocu.kernels.jit import njit

    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def double(x):
        return 2 * x

    monkeypatch.setattr(caching.IndexDataCacheFile, "save", refuse)
    assert njit(cache=True)(double)(2) == 4
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert njit(cache=True)(double)(3) == 6


def test_every_kernel_uses_that_cache():
    direct = re.compile(r"from numba import .*\b(n?jit|vectorize)\b|numba\.n?jit")
    sources = (path for name in PACKAGES for path in (ROOT / name).rglob("*.py"))
    cached = (path for path in sources if "cache=True" in path.read_text(encoding="utf-8"))
    assert [path for path in cached if direct.search(path.read_text(encoding="utf-8"))] == []


def test_folders_that_cannot_be_written_give_no_traceback(cli, monkeypatch):
    cli("example", "oil")
    Path("file").touch()
    monkeypatch.setenv("MOCU_CACHE_DIR", "file/cache")
    cli("start", "oil.toml", "c.mocu")
    for command in (
        ["example", "oil", "file/below"],
        ["start", "oil.toml", "file/c.mocu"],
        ["run", "oil.toml", "--csv", "file/tables"],
        ["draws", "c.mocu", "-o", "file/draws.csv"],
        ["unpack", "c.mocu", "file/below"],
    ):
        assert "cannot be written" in cli.refusal(*command)
    with monkeypatch.context() as patch:
        patch.setattr("tempfile.tempdir", "file/tmp")
        assert "TMPDIR" in cli("status", "c.mocu", status=1).stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it stands for a full disk")
def test_output_to_a_full_disk_is_one_line_of_error():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([MOCU, "example"], stdout=full, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (1, b"Error: No space left on device.\n")

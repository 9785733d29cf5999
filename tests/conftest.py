import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

MOCU = str(Path(sys.executable).with_name("mocu"))


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    os.environ["MOCU_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["MOCU_STATE_DIR"] = str(tmp_path_factory.mktemp("state"))


class Cli:
    """The command line, run in this process from a temporary folder."""

    def __init__(self, capfd, monkeypatch):
        self._capfd, self._monkeypatch = capfd, monkeypatch

    def __call__(self, *arguments, status=0):
        from mocu.cli.app import execute

        self._capfd.readouterr()
        self._monkeypatch.setattr(sys, "argv", ["mocu", *map(str, arguments)])
        with pytest.raises(SystemExit) as leaving:
            execute()
        out, err = self._capfd.readouterr()
        assert (leaving.value.code or 0) == status, out + err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def refusal(self, *arguments):
        """The message for bad input, which must exit with 2 and print nothing else."""
        done = self(*arguments, status=2)
        assert not done.stdout
        return done.stderr


@pytest.fixture
def cli(capfd, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return Cli(capfd, monkeypatch)

import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

import mocu
from mocu.examples import FOLDER

WRITER = """
import sys, mocu
with mocu.Campaign.open(sys.argv[1]) as campaign:
    for k in range(int(sys.argv[3])):
        campaign.tell("seismic", "open", id=f"{sys.argv[2]}{k}")
        print(f"{sys.argv[2]}{k}", flush=True)
"""
FULL_DISK = """
import resource, signal, sys
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
"""


@pytest.fixture
def path(tmp_path):
    mocu.Campaign.start(FOLDER / "oil.toml", tmp_path / "c.mocu").close()
    return tmp_path / "c.mocu"


def writer(path, prefix, count, setup=""):
    command = [sys.executable, "-c", setup + WRITER, path, prefix, str(count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def ids(path):
    with mocu.Campaign.open(path) as campaign:
        return [entry.id for entry in campaign.status().history]


def test_killed_writers_lose_no_acknowledged_result(path):
    acknowledged = []
    for k in range(4):
        process = writer(path, f"{k}-", 10**6)
        acknowledged.append(process.stdout.readline().strip())
        time.sleep(0.013 * k)
        process.kill()
        acknowledged += process.stdout.read().split()
        process.communicate()
    stored = ids(path)
    assert set(acknowledged) <= set(stored)
    assert len(set(stored)) == len(stored) <= len(acknowledged) + 4


def test_two_writers_at_once(path):
    processes = [writer(path, prefix, 60) for prefix in "aab"]
    assert [process.communicate()[1] for process in processes] == [""] * 3
    assert sorted(ids(path)) == sorted(f"{prefix}{k}" for prefix in "ab" for k in range(60))


def test_a_full_disk_refuses_the_result_and_keeps_the_rest(path):
    acknowledged, error = writer(path, "x" * 500, 1000, FULL_DISK).communicate()
    assert "Nothing was changed" in error
    assert ids(path) == acknowledged.split() != []


def test_other_files_are_refused(cli, path):
    assert "no such campaign" in cli.refusal("next", "absent.mocu")
    assert not Path("absent.mocu").exists()
    assert "not a campaign" in cli.refusal("next", FOLDER / "oil.toml")
    assert "is a campaign, not a study" in cli.refusal("run", path)
    Path("cut.mocu").write_bytes(path.read_bytes()[:5000])
    assert "damaged" in cli.refusal("status", "cut.mocu")
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    assert "format 99" in cli.refusal("status", path)


def test_a_campaign_of_format_1_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.mocu")) as db:
        db.executescript(Path(__file__).with_name("format_1.sql").read_text())
    with mocu.Campaign.open(tmp_path / "old.mocu") as campaign:
        assert campaign.results == [("seismic", "closed")]
        assert campaign.status().posterior["state: dry"] == pytest.approx(0.05 / 0.24)
        assert campaign.why_stop() == "no experiment is left to run"

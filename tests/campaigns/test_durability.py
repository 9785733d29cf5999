import os
import sqlite3
import stat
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


@pytest.mark.parametrize("missing", [1, 100, 4096, 4196])
@pytest.mark.parametrize("old", [False, True])
def test_a_file_cut_short_is_noticed(cli, path, missing, old):
    if old:
        path.unlink()
        with closing(sqlite3.connect(path)) as db:
            db.executescript((Path(__file__).parent / "format_1" / "table.sql").read_text())
    else:
        cli("tell", path, "seismic", "open")
    path.write_bytes(cut := path.read_bytes()[:-missing])
    assert "damaged" in cli.refusal("status", path)
    assert "damaged" in cli.refusal("tell", path, "seismic", "closed")
    assert "damaged" in cli.refusal("start", FOLDER / "oil.toml", "new.mocu", "--from", path)
    assert path.read_bytes() == cut


@pytest.mark.parametrize("text", [b"plate 7", b"soaking", b"price_weight", b"population"])
def test_a_changed_byte_is_noticed(cli, path, text):
    cli("tell", path, "seismic", "open", "--id", "plate 7")
    whole = path.read_bytes()
    path.write_bytes(whole.replace(text, text[:-1] + b"1"))
    assert text in whole
    assert "checksum" in cli.refusal("status", path)


def test_a_lost_last_result_is_noticed(cli, path):
    cli("tell", path, "seismic", "open")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("DELETE FROM events")
    assert "damaged" in cli.refusal("status", path)


@pytest.mark.parametrize("links", [True, False])
def test_a_campaign_is_on_the_disk_before_it_has_its_name(tmp_path, monkeypatch, links):
    path, flushed, fsync = tmp_path / "c.mocu", [], os.fsync

    def watched(descriptor):
        flushed.append((stat.S_ISDIR(os.fstat(descriptor).st_mode), path.exists()))
        fsync(descriptor)

    def refused(*_):
        raise PermissionError

    monkeypatch.setattr(os, "fsync", watched)
    if not links:
        monkeypatch.setattr(os, "link", refused)
    mocu.Campaign.start(FOLDER / "oil.toml", path).close()
    assert flushed == [(False, False), (True, True)]
    assert list(tmp_path.iterdir()) == [path]
    assert ids(path) == []

"""A loopback cluster that stays up between commands, held by a detached daemon process."""

import json
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from mocu.actors import processes
from mocu.engine.backend import cores
from mocu.engine.cache import cache_folder
from mocu.engine.connection import why_not_ray
from mocu.errors import ClusterError, InputError


@dataclass(frozen=True)
class LocalCluster:
    address: str
    dashboard: str | None
    cpus: int
    folder: str
    daemon: processes.Identity

    @property
    def token_file(self) -> Path:
        return Path(self.folder) / "token"

    def save(self) -> None:
        _record().write_text(json.dumps(asdict(self)))


def _record() -> Path:
    return cache_folder() / "cluster.json"


def _recorded() -> LocalCluster | None:
    with suppress(OSError, ValueError, TypeError):
        return LocalCluster(**json.loads(_record().read_text()))
    return None


def local_cluster() -> LocalCluster | None:
    """The cluster that `start_cluster` made, if it still runs."""
    cluster = _recorded()
    return cluster if cluster and processes.living([cluster.daemon]) else None


def start_cluster(cpus: int | None = None) -> LocalCluster:
    if reason := why_not_ray():
        raise ClusterError(reason)
    if cluster := local_cluster():
        raise InputError(
            f"a cluster already runs at {cluster.address}. Use `mocu cluster stop` first."
        )
    stop_cluster()
    cache_folder().mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-P", "-m", "mocu.actors.daemon", str(cpus or cores())]
    daemon = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    )
    assert daemon.stdout
    try:
        with daemon.stdout:
            said = daemon.stdout.readline().strip()
    except KeyboardInterrupt:
        daemon.terminate()
        daemon.wait()
        raise
    if (cluster := local_cluster()) is None:
        raise ClusterError(said or "the cluster did not start.")
    return cluster


def stop_cluster() -> bool:
    """End the cluster's own processes, by id. Returns whether it was running."""
    if (cluster := _recorded()) is None:
        return False
    ours = processes.family(processes.living(processes.recorded_processes(Path(cluster.folder))))
    daemons = processes.living([cluster.daemon])
    for daemon in daemons:
        with suppress(psutil.Error):
            daemon.terminate()
    processes.wait_for_exit([cluster.daemon], 20)
    processes.end([cluster.daemon, *ours])
    if Path(cluster.folder).name.startswith(processes.PREFIX):
        shutil.rmtree(cluster.folder, ignore_errors=True)
    _record().unlink(missing_ok=True)
    return bool(daemons)


def login_advice(dashboard: str | None, token_file: object) -> str:
    if dashboard is None:
        return "This Ray cluster was started without a dashboard."
    token = f"the token in {token_file}" if token_file else "the cluster's token"
    return f"Ray dashboard: {dashboard}\nTo log in, paste {token}"

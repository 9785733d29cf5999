"""Starting Ray on loopback, or joining a cluster. `embedded` is the only place that starts it."""

import ipaddress
import logging
import os
import secrets
import shutil
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import ray

from mocu.actors import processes, settings
from mocu.actors.local_cluster import LocalCluster, local_cluster
from mocu.errors import ClusterError, InputError

CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Session:
    address: str
    dashboard: str | None
    token_file: Path | None
    """Where this package made the token."""
    embedded: bool = False


def _init(**options: object) -> tuple[str, str | None]:
    # Actors' output stays in their logs, where it cannot spoil `--json`.
    context = ray.init(logging_level=logging.CRITICAL, log_to_driver=False, **options)
    url = context.dashboard_url
    return context.address_info["gcs_address"], f"http://{url}" if url else None


@contextmanager
def embedded(cpus: int, dashboard: bool) -> Iterator[Session]:
    """A cluster of one node that touches only loopback, and leaves nothing behind."""
    folder = processes.new_folder()
    token = secrets.token_hex(32)
    others = set(psutil.Process().children())
    ours = []
    with settings.driver_settings(loopback=True, token=token):
        try:
            (folder / "token").write_text(token)
            try:
                with settings.node_settings(folder):
                    address, url = _init(
                        address="local",
                        num_cpus=cpus,
                        num_gpus=0,
                        resources=settings.NO_ACCELERATORS,
                        include_dashboard=dashboard,
                        dashboard_host="127.0.0.1",
                        dashboard_port=_dashboard_port(),
                        _temp_dir=str(folder),
                        _system_config=settings.PROMPT_FREEING,
                    )
            except Exception as error:
                raise ClusterError(f"Ray did not start: {error} Use `--actors 0`.") from error
            finally:
                ours = [child for child in psutil.Process().children() if child not in others]
            processes.record_processes(folder, processes.family(ours))
            yield Session(address, url, folder / "token", embedded=True)
        finally:
            with processes.uninterrupted():
                started = processes.family(ours)
                try:
                    ray.shutdown()
                finally:
                    processes.end(started + processes.family(ours))
                    shutil.rmtree(folder, ignore_errors=True)


def _dashboard_port() -> int:
    """Ray's usual port or, if that is taken, any free one."""
    try:
        probe = socket.create_server(("127.0.0.1", 8265))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return int(probe.getsockname()[1])


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if "://" not in address and parts.hostname and parts.port:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise InputError(
        f"address {address!r} must be HOST:PORT, as `ray start --head` prints it, or 'auto'. "
        "From a machine outside the cluster, use `ray job submit`."
    )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _automatic_address(local: LocalCluster | None) -> str:
    from ray._private.services import get_ray_address_from_environment

    if local and "RAY_ADDRESS" not in os.environ:
        return local.address
    try:
        return str(get_ray_address_from_environment("auto", None))
    except ConnectionError:
        raise ClusterError(
            "no Ray cluster runs on this machine. Give HOST:PORT, or use `mocu cluster start`."
        ) from None


@contextmanager
def joined(address: str) -> Iterator[Session]:
    """A running cluster, with the user's token unless `mocu cluster start` made it."""
    local = local_cluster()
    address = _automatic_address(local) if address == "auto" else address
    host, port = _host_and_port(address)
    try:
        socket.create_connection((host, port), CONNECT_SECONDS).close()
    except OSError as error:
        raise ClusterError(
            f"cannot reach a Ray cluster at {address}: {error.strerror or error}. "
            "Check the address, and that the head is running."
        ) from None
    ours = local and is_loopback(host) and port == _host_and_port(local.address)[1]
    token_file = local.token_file if local and ours else None
    with settings.driver_settings(
        is_loopback(host), token_file.read_text() if token_file else None
    ):
        try:
            with settings.environment({"RAY_gcs_server_port_wait_time_s": "2"}):
                address, url = _init(address=address)
        except Exception as error:
            ray.shutdown()
            raise ClusterError(_refusal(address, error)) from error
        try:
            yield Session(address, url, token_file)
        finally:
            with processes.uninterrupted():
                ray.shutdown()


def _refusal(address: str, error: Exception) -> str:
    if isinstance(error, ray.exceptions.AuthenticationError):
        return (
            f"the Ray cluster at {address} needs a token, and ours is missing or wrong. "
            "Set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH to the cluster's token."
        )
    cause = str(error.__cause__ or error).strip().splitlines()[0]
    return (
        f"cannot join a Ray cluster at {address}: {cause} Check that this is the head's port, and "
        "run on one of the cluster's nodes (or use `ray job submit`)."
    )


class _Shared:
    """A process has one connection to Ray, which its back ends share until the last closes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._stack = ExitStack()
        self._session: Session | None = None

    @contextmanager
    def use(self, address: str | None, cpus: int, dashboard: bool) -> Iterator[Session]:
        with self._lock:
            if self._session is None:
                self._session = self._open(address, cpus, dashboard)
            session = self._session
            if (
                address not in (None, "auto")
                and _host_and_port(address)[1] != _host_and_port(session.address)[1]
            ):
                if not self._users:
                    self._session = None
                raise ClusterError(
                    f"this process already uses Ray at {session.address}, not {address}."
                )
            self._users += 1
        try:
            yield session
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._session = None
                    self._stack.close()

    def _open(self, address: str | None, cpus: int, dashboard: bool) -> Session:
        if ray.is_initialized():  # the user's own Ray, which stays running
            url = ray._private.worker.get_dashboard_url()
            return Session(
                ray.get_runtime_context().gcs_address, f"http://{url}" if url else None, None
            )
        if address is None and (local := local_cluster()):
            address = local.address
        return self._stack.enter_context(joined(address) if address else embedded(cpus, dashboard))


use = _Shared().use

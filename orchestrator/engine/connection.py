"""Choosing a back end, and loading a workload onto it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from importlib.util import find_spec
from math import log10
from numbers import Integral
from typing import Unpack

from mocu.engine.backend import Backend, Options, Shards, cores, require_options
from mocu.engine.cache import BlockCache
from mocu.engine.threads import ThreadBackend
from mocu.errors import ClusterError, InputError, wrong_type
from mocu.memory import require_memory
from mocu.workload import Workload

MAX_MODELS = 2**36
"""Even on a cluster."""
RAY_PAYS_SECONDS = 15.0
"""A job estimated to be shorter runs in the process: Ray needs several seconds to start."""


def why_not_ray() -> str | None:
    """Why actors cannot run here, if they cannot."""
    if sys.platform == "win32":
        # What keeps Ray on loopback, and what ends its processes, rest on POSIX.
        return "mocu does not use Ray on Windows. Use `--actors 0`, or run it under WSL."
    if "ray" not in sys.modules and find_spec("ray") is None:
        return "Ray is not installed: it has no release for Python after 3.14. Use `--actors 0`."
    return None


def connect(
    actors: int | None = None,
    address: str | None = None,
    dashboard: bool = False,
    name: str = "study",
) -> Backend:
    """Open a back end: threads where `actors` is 0, and otherwise Ray. Close it, or use `with`."""
    if not isinstance(actors, Integral | None):
        raise wrong_type("`actors`", "a whole number", actors)
    if not isinstance(address, str | None):
        raise wrong_type("`address`", "text such as 'HOST:PORT'", address)
    if actors is not None and actors < 0:
        raise InputError(f"actors must be 0 or more, not {actors}.")
    if actors != 0:
        if reason := why_not_ray():
            raise ClusterError(reason)
        return entry_points(group="mocu.backends")["ray"].load()(actors, address, dashboard, name)
    if address or dashboard:
        raise InputError("0 actors runs without Ray, so it takes no address and has no dashboard.")
    return ThreadBackend(cores())


def _require_room(workload: Workload) -> None:
    models = (
        f"{workload.models:,}" if workload.models < 1e15 else f"10^{log10(workload.models):.0f}"
    )
    size = min(workload.models * workload.model_bytes, 10**30)
    require_memory(size, f"a class of {models} models", workload.too_large)


@contextmanager
def backend_for(workload: Workload, **options: Unpack[Options]) -> Iterator[Backend]:
    """The back end that the options name, or else the one that will finish sooner."""
    require_options(options)
    if backend := options.get("backend"):
        if backend.local:
            _require_room(workload)
        yield backend
        return
    actors, address = options.get("actors"), options.get("address")
    dashboard = options.get("dashboard", False)
    if actors != 0 and "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:
        address = address or "auto"  # a job from `ray job submit` belongs on its cluster
    if not address or workload.models > MAX_MODELS:
        _require_room(workload)
    if actors is None and not address and not dashboard:
        missing = 1 - BlockCache(workload, options.get("cache", True)).count() / workload.blocks
        seconds = missing * workload.models * workload.model_seconds / cores()
        if seconds < RAY_PAYS_SECONDS or min(cores(), workload.blocks) == 1 or why_not_ray():
            actors = 0
    with connect(actors, address, dashboard, workload.name) as backend:
        yield backend


@contextmanager
def loaded(workload: Workload, on: Backend, **options: Unpack[Options]) -> Iterator[Shards]:
    """Evaluate a workload's blocks, or take them from the cache."""
    cache = BlockCache(workload, options.get("cache", True))
    progress = options.get("progress") or (lambda *_: None)
    if workload.notice:
        progress(workload.notice, 0, 0)
    shards = on.load(workload, cache, progress)
    try:
        yield shards
    finally:
        shards.close()

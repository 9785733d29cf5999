"""Where shards live: what every back end does, and the options that choose one."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self, TypedDict

from mocu.engine.cache import BlockCache
from mocu.engine.shard import Query, T
from mocu.errors import wrong_type
from mocu.experiments.experiment import History
from mocu.workload import Workload

Progress = Callable[[str, int, int], None]
"""Called with a phase, the units done and the units in all; or with a notice and two zeros."""


class Shards(ABC):
    """One workload, evaluated and held by a back end."""

    @abstractmethod
    def reduce(self, query: Query[T], history: History = ()) -> T | None:
        """The answer over all models, or None where the history rules out every one."""

    @abstractmethod
    def close(self) -> None: ...


class Backend(ABC):
    """Threads or Ray actors that hold shards. Close it, or use `with`."""

    place: str
    """Where work runs, in words."""
    workers: int
    local = True
    """All shards share this machine's memory."""
    watched = False
    """There is a dashboard, so figures are worth computing for `record`."""

    @abstractmethod
    def load(self, workload: Workload, cache: BlockCache, progress: Progress) -> Shards: ...

    @abstractmethod
    def map(self, task: Callable[[Any], T], items: Sequence[Any], name: str) -> list[T]:
        """`task` on each item, in order. The task travels once; `name` labels the phase."""

    def record(self, metric: str, value: float) -> None:  # noqa: B027
        """Publish a figure, where there is a dashboard to show it."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Options(TypedDict, total=False):
    """Where and how to compute. None of these changes a result."""

    actors: int | None
    """Ray actors; 0 runs in the process. By default only long jobs use Ray."""
    address: str | None
    """A running Ray cluster to use."""
    dashboard: bool
    """Run on Ray, and print how to open its dashboard."""
    backend: Backend | None
    """From `connect`, to share one set of actors between calls."""
    cache: bool
    """False neither reads nor writes cached costs."""
    progress: Progress | None
    """Hears how far each phase has come."""


def require_options(options: Options) -> None:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if not isinstance(backend := options.get("backend"), Backend | None):
        raise wrong_type("`backend`", "what `mocu.connect` returns", backend)
    if (progress := options.get("progress")) and not callable(progress):
        raise wrong_type("`progress`", "a function", progress)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

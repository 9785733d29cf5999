"""The Ray back end: a session, a pool of actors, and workloads on them."""

import atexit
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from mocu.actors import serialisation, session
from mocu.actors.local_cluster import login_advice
from mocu.actors.pool import Deadly, Pool, Worker
from mocu.actors.shards import RayShards
from mocu.engine.backend import Backend, Progress, Shards, cores
from mocu.engine.cache import BlockCache
from mocu.engine.shard import T
from mocu.errors import ClusterError
from mocu.memory import require_memory
from mocu.reports.document import counted
from mocu.workload import Workload

ACTOR_BYTES = 250 * 10**6


class RayBackend(Backend):
    def __init__(self, actors: int | None, address: str | None, dashboard: bool, name: str) -> None:
        if address is None and actors:
            require_memory(actors * ACTOR_BYTES, f"running {actors} actors here", "Ask for fewer.")
        self._progress_due = 0.0
        with ExitStack() as stack:
            self.session = stack.enter_context(session.use(address, actors or cores(), dashboard))
            if dashboard:
                print(
                    login_advice(self.session.dashboard, self.session.token_file), file=sys.stderr
                )
            self._pool = Pool(name, lambda restarts: self.record("restarts", restarts))
            stack.callback(self._pool.close)
            self._pool.start(actors)
            self.record("restarts", 0)
            self._resources = stack.pop_all()
        atexit.register(self.close)
        self.workers = len(self._pool.workers)
        self.local = self.session.embedded
        self.place = f"on {counted(self.workers, 'Ray actor')}"
        if not self.local:
            self.place += f" at {self.session.address}"
        self.watched = self.session.dashboard is not None

    def load(self, workload: Workload, cache: BlockCache, progress: Progress) -> Shards:
        def record_now_and_then(metric: str, done: float) -> None:
            if done == workload.models or time.monotonic() > self._progress_due:
                self._progress_due = time.monotonic() + 2
                self.record(metric, done)

        cache.ensure_checkpoint(workload)
        shards = RayShards(self._pool, workload, cache, progress, record_now_and_then)
        try:
            shards.fill()
        except BaseException:
            shards.close()
            raise
        return shards

    def map(self, task: Callable[[Any], T], items: Sequence[Any], name: str) -> list[T]:
        sent = serialisation.send(task)
        results = dict[int, T]()

        def submit(worker: Worker, job: int) -> Any:
            return worker.handle.call.options(name=name).remote(sent, items[job])

        try:
            self._pool.run(
                range(len(items)), submit, lambda _, job, value: results.update({job: value})
            )
        except Deadly as deadly:
            raise ClusterError(
                f"part {deadly.job} of {name!r} killed its actor each time."
            ) from None
        return [results[job] for job in range(len(items))]

    def record(self, metric: str, value: float) -> None:
        """A Prometheus gauge and a log line; and a task's name, which shows without Prometheus."""
        for worker in self._pool.ready()[:1] if self.session.dashboard else ():
            worker.handle.record.options(name=f"{metric} = {value:.6g}").remote(metric, value)

    def close(self) -> None:
        atexit.unregister(self.close)
        self._resources.close()

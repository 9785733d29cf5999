"""One workload divided among a pool of actors, and rebuilt where they die."""

import random
from collections.abc import Callable
from itertools import count
from typing import Any

import ray

from mocu.actors import serialisation
from mocu.actors.pool import MAX_DEATHS, Deadly, Lost, Pool, Worker, translated
from mocu.engine.backend import Progress, Shards
from mocu.engine.cache import BlockCache
from mocu.engine.shard import Query, T
from mocu.errors import ClusterError
from mocu.experiments.experiment import History
from mocu.workload import Block, Workload, can_probe

FAN_IN = 16
"""Beyond this many actors, replies are merged in a tree before they reach the coordinator."""

_keys = count()


class RayShards(Shards):
    def __init__(
        self,
        pool: Pool,
        workload: Workload,
        cache: BlockCache,
        progress: Progress,
        record: Callable[[str, float], None],
    ) -> None:
        self._pool, self._workload, self._cache = pool, workload, cache
        self._progress, self._record = progress, record
        self._key = next(_keys)
        self._workload_reference = serialisation.send(workload)
        self._owner: dict[int, Worker] = {}
        self._holders: list[Worker] = []

    def fill(self) -> None:
        """Give every block a living owner."""
        blocks = range(self._workload.blocks)
        while missing := [n for n in blocks if n not in self._owner or not self._owner[n].alive]:
            # Mixed, so that an outcome that rules out half the class leaves no actor idle.
            random.Random(0).shuffle(missing)
            self._done = self._workload.models - sum(len(self._workload.span(n)) for n in missing)
            self._progress("Evaluating models", self._done, self._workload.models)
            try:
                self._pool.run(missing, self._submit, self._finish)
            except Deadly as deadly:
                culprit = self._workload.culprit(self._narrow(self._workload.span(deadly.job)))
                raise ClusterError(
                    f"{culprit} killed its actor each time it was evaluated: a crash, an exit or "
                    "too much memory. Mend that model or leave it out."
                ) from None
        self._holders = sorted(set(self._owner.values()), key=lambda worker: worker.slot)

    def _opened(self, worker: Worker) -> Any:
        if self._key not in worker.opened:
            reply = worker.handle.open.options(name="receive study").remote(
                self._key, self._workload_reference
            )
            try:
                with translated():
                    ray.get(reply)
                worker.opened.add(self._key)
            except Lost:
                pass  # the job that follows fails too, and is counted then
        return worker.handle

    def _submit(self, worker: Worker, number: int) -> Any:
        actor = self._opened(worker)
        if (block := self._cache.get(number)) is not None:
            return actor.adopt.options(name="restore costs").remote(self._key, number, block)
        source = self._workload.read(number)
        reply = self._cache.folder is not None
        return actor.evaluate.options(name="evaluate costs").remote(
            self._key, number, source, reply
        )

    def _finish(self, worker: Worker, number: int, block: Block | None) -> None:
        if block is not None:
            self._cache.put(number, block)
        self._owner[number] = worker
        self._done += len(self._workload.span(number))
        self._progress("Evaluating models", self._done, self._workload.models)
        self._record("models evaluated", self._done)

    def _narrow(self, models: range) -> range:
        """Halve a deadly block until one model is left, where the workload allows."""
        while len(models) > 1 and can_probe(self._workload):
            half = models[: len(models) // 2]
            models = half if self._kills(half) else models[len(half) :]
        return models

    def _kills(self, models: range) -> bool:
        def submit(worker: Worker, _: int) -> Any:
            return self._opened(worker).probe.options(name="find crash").remote(self._key, models)

        try:
            self._pool.run([0], submit, lambda *_: None, max_deaths=1)
        except Deadly:
            return True
        return False

    def reduce(self, query: Query[T], history: History = ()) -> T | None:
        for _ in range(2 * MAX_DEATHS):
            if not all(worker.alive for worker in self._holders):
                self.fill()
            try:
                with translated():
                    return query.merge_all(ray.get(self._ask(query, history)))
            except Lost:
                self._pool.replace_dead()
        raise ClusterError(
            f"actors kept dying in the phase {query.name!r}: a likelihood that crashes, or too "
            "little memory. See the cluster's logs."
        )

    def _ask(self, query: Query[T], history: History) -> list[Any]:
        replies = [
            (
                worker.handle,
                worker.handle.reduce.options(name=query.name).remote(self._key, query, history),
            )
            for worker in self._holders
        ]
        while len(replies) > FAN_IN:
            groups = (replies[k : k + FAN_IN] for k in range(0, len(replies), FAN_IN))
            replies = [
                (
                    actor := group[0][0],
                    actor.merge.options(name="merge").remote(query, *(r for _, r in group)),
                )
                for group in groups
            ]
        return [reply for _, reply in replies]

    def close(self) -> None:
        for worker in self._pool.ready():
            worker.handle.drop.options(name="release study").remote(self._key)
        self._cache.close()

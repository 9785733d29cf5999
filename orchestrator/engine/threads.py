"""The back end in the process: one shard for each thread, over kernels that release the GIL."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from mocu.engine.backend import Backend, Progress, Shards
from mocu.engine.cache import BlockCache
from mocu.engine.shard import Query, Shard, T
from mocu.experiments.experiment import History
from mocu.workload import Block, Workload

PARALLEL_BYTES = 1 << 24
"""Smaller tables are summed sooner by one thread."""


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class ThreadBackend(Backend):
    place = "in this process"

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix="mocu")

    def _each(self, task: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        if min(self.workers, len(items)) <= 1:
            yield from map(task, items)
        else:
            with _thread_pools().limit(limits=1):
                yield from self._pool.map(task, items)

    def map(self, task: Callable[[Any], T], items: Sequence[Any], name: str) -> list[T]:
        return list(self._each(task, items))

    def load(self, workload: Workload, cache: BlockCache, progress: Progress) -> Shards:
        def obtain(number: int) -> Block:
            if (block := cache.get(number)) is None:
                block = workload.evaluate(number, workload.read(number))
                cache.put(number, block)
            return block

        large = workload.models * workload.model_bytes >= PARALLEL_BYTES
        shards = [Shard(workload) for _ in range(self.workers if large else 1)]
        progress("Evaluating models", 0, workload.models)
        with closing(self._each(obtain, range(workload.blocks))) as blocks:  # type: ignore[type-var]
            for number, block in enumerate(blocks):
                shards[_mixed(number, len(shards))].add(number, block)
                progress("Evaluating models", workload.span(number).stop, workload.models)
        return _ThreadShards(self, shards)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


class _ThreadShards(Shards):
    def __init__(self, backend: ThreadBackend, shards: list[Shard]) -> None:
        self._backend, self._shards = backend, shards

    def reduce(self, query: Query[T], history: History = ()) -> T | None:
        parts = self._backend.map(lambda shard: shard.reduce(query, history), self._shards, "")
        return query.merge_all(parts)

    def close(self) -> None:
        self._shards = []


def _mixed(number: int, shards: int) -> int:
    """Spread blocks evenly, and so that an outcome on any one axis leaves no shard idle."""
    return (number + (number // shards).bit_count()) % shards

"""The actor: a thin remote face on shards, one for each workload that is loaded."""

import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from copy import deepcopy
from importlib.metadata import version
from typing import Any

from ray.util.metrics import Gauge

from mocu.actors.settings import REAL_HOME
from mocu.engine.shard import Query, Shard, T
from mocu.experiments.experiment import History
from mocu.workload import Block, Workload


class ShardActor:
    def __init__(self, study: str, label: str) -> None:
        self._study, self._label = study, label
        self._shards: dict[int, Shard] = {}
        self._metrics: dict[str, float] = {}
        if REAL_HOME in os.environ:
            os.environ["HOME"] = os.environ[REAL_HOME]
        # Ray limits the threads of BLAS but not those of numba, which is not imported yet.
        os.environ["NUMBA_NUM_THREADS"] = "1"

    def __repr__(self) -> str:
        return self._label

    def _log(self, message: str) -> None:
        print(f"{time.strftime('%H:%M:%S')} {message}", file=sys.stderr, flush=True)

    def greet(self) -> tuple[str, str]:
        """The version of the package here, and this machine's name."""
        return version("mocu"), socket.gethostname()

    def open(self, key: int, workload: Workload) -> None:
        self._shards[key] = Shard(workload)
        self._log(f"{self._label}: {workload.models:,} models in {workload.blocks:,} blocks")

    def evaluate(self, key: int, number: int, source: Any, reply: bool) -> Block | None:
        shard = self._shards[key]
        start = time.perf_counter()
        # A copy, because a view would pin Ray's object store for as long as the block lives.
        block = shard.workload.evaluate(number, deepcopy(source))
        shard.add(number, block)
        self._log(f"block {number}: {len(block):,} models in {time.perf_counter() - start:.2f} s")
        return block if reply else None

    def adopt(self, key: int, number: int, block: Block) -> None:
        self._shards[key].add(number, deepcopy(block))
        self._log(f"block {number}: {len(block):,} models from the checkpoint")

    def probe(self, key: int, models: range) -> None:
        self._shards[key].workload.probe(models)

    def reduce(self, key: int, query: Query[T], history: History) -> T | None:
        return self._shards[key].reduce(query, history)

    def merge(self, query: Query[T], *parts: T | None) -> T | None:
        return query.merge_all(parts)

    def call(self, task: Callable[[Any], T], item: Any) -> T:
        return task(item)

    def drop(self, key: int) -> None:
        self._shards.pop(key, None)

    def record(self, metric: str, value: float) -> None:
        is_new = metric not in self._metrics
        self._metrics[metric] = value
        if is_new:
            name = "mocu_" + metric.lower().replace(" ", "_")
            gauge = Gauge(name, metric, tag_keys=("study",))
            threading.Thread(target=self._publish, args=(metric, gauge), daemon=True).start()
        self._log(f"{metric} = {value:.6g}")

    def _publish(self, metric: str, gauge: Any) -> None:
        """Ray forgets a gauge that is not set again."""
        while True:
            gauge.set(self._metrics[metric], {"study": self._study})
            time.sleep(2)

"""A set of actors: placing them, handing them jobs, and replacing those that die.

Ray's own restarts are off. A restarted actor would answer from blank state without an error,
so the coordinator makes a new one, and rebuilds what the dead one held.
"""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

import mocu
from mocu.actors.actor import ShardActor
from mocu.errors import ClusterError, MocuError

CPU_SHARE = 0.5
"""What an actor reserves. Two studies can then share a cluster that each would fill."""
PLACE_SECONDS = 60.0
MAX_DEATHS = 4
"""A job that is running at this many deaths is taken to cause them."""

_serials: Counter[str] = Counter()


@dataclass(eq=False)
class Worker:
    slot: int
    handle: Any
    greeting: Any
    """Pending until the actor has been placed and checked."""
    opened: set[int] = field(default_factory=set)
    alive: bool = True


class Lost(Exception):
    """An actor died, or took with it an object that was needed."""


class Deadly(Exception):
    def __init__(self, job: int) -> None:
        self.job = job


@contextmanager
def translated() -> Iterator[None]:
    """Our own errors come back as they were raised; Ray's failures become `Lost`."""
    try:
        yield
    except RayTaskError as error:
        if isinstance(error.cause, MocuError):
            raise error.cause from None
        if isinstance(error.cause, RayError):
            raise Lost from error
        if isinstance(error.cause, ImportError):
            raise ClusterError(f"a node lacks what the model needs: {error.cause}.") from error
        raise
    except GetTimeoutError:
        raise
    except RayError as error:
        raise Lost from error


def free_places() -> int:
    nodes = ray._private.state.available_resources_per_node().values()
    return sum(int(node.get("CPU", 0) / CPU_SHARE) for node in nodes)


class Pool:
    def __init__(self, study: str, on_restart: Callable[[int], None]) -> None:
        self._study = study
        self._on_restart = on_restart
        self._restarts = count(1)
        self._actor = ray.remote(ShardActor)
        self.workers: list[Worker] = []

    def start(self, actors: int | None) -> None:
        """Place `actors`, or by default one for each of the cluster's CPUs."""
        cpus = int(ray.cluster_resources().get("CPU", 0))
        deadline = time.monotonic() + 10  # actors of a study that just ended take a moment to go
        while (actors or 1) <= cpus / CPU_SHARE and free_places() < (actors or cpus):
            if time.monotonic() > deadline or (actors is None and free_places()):
                break
            time.sleep(0.2)
        if (actors or 1) > (free := free_places()):
            raise ClusterError(
                f"{actors or 1} actors cannot be placed: the cluster has {cpus} CPUs, and room "
                f"for {free} now. Ask for fewer, or wait for other jobs to end."
            )
        self.workers = [self._spawn(slot) for slot in range(actors or min(cpus, free))]
        for _ in range(MAX_DEATHS):
            starting = [worker for worker in self.workers if worker.greeting]
            ray.wait(
                [w.greeting for w in starting], num_returns=len(starting), timeout=PLACE_SECONDS
            )
            for worker in starting:
                self._welcome(worker)
            if len(self.ready()) == len(self.workers):
                return
        raise ClusterError("actors keep dying as they start. See the cluster's logs.")

    def _spawn(self, slot: int) -> Worker:
        label = f"{self._study}/shard-{slot}"
        _serials[label] += 1
        name = label if _serials[label] == 1 else f"{label}.{_serials[label]}"
        options = {"name": name, "num_cpus": CPU_SHARE, "scheduling_strategy": "SPREAD"}
        handle = self._actor.options(**options).remote(self._study, label)
        return Worker(slot, handle, handle.greet.options(name="start").remote())

    def _welcome(self, worker: Worker) -> None:
        try:
            found, host = ray.get(worker.greeting, timeout=0.1)
        except GetTimeoutError:
            raise ClusterError(
                f"an actor was not placed within {PLACE_SECONDS:.0f} s. Check the cluster's free "
                "CPUs, or ask for fewer actors."
            ) from None
        except RayError as error:
            if "creation task" in str(error) or isinstance(error, RayTaskError):
                cause = str(error).strip().splitlines()[-1]
                raise ClusterError(
                    f"a node cannot run mocu {mocu.__version__}: {cause} Install it on every node."
                ) from error
            self.replace(worker)
            return
        if found != mocu.__version__:
            raise ClusterError(
                f"node {host} has mocu {found}, but this is mocu {mocu.__version__}. "
                "Install the same version on every node."
            )
        worker.greeting = None

    def ready(self) -> list[Worker]:
        return [worker for worker in self.workers if worker.greeting is None]

    def replace(self, worker: Worker) -> None:
        """Where no node has room, the replacement waits while the survivors do the work."""
        worker.alive = False
        ray.kill(worker.handle)
        self.workers[worker.slot] = self._spawn(worker.slot)
        self._on_restart(next(self._restarts))

    def replace_dead(self) -> None:
        for worker, reply in [(worker, worker.handle.greet.remote()) for worker in self.ready()]:
            try:
                ray.get(reply)
            except RayError:
                self.replace(worker)

    def run(
        self,
        jobs: Iterable[int],
        submit: Callable[[Worker, int], Any],
        finish: Callable[[Worker, int, Any], None],
        max_deaths: int = MAX_DEATHS,
    ) -> None:
        """Idle actors take the next job, so uneven jobs balance. A dead one's job is redone."""
        waiting = deque(jobs)
        deaths = Counter[int]()
        running: dict[Any, tuple[Worker, int]] = {}
        idle_since = time.monotonic()
        while waiting or running:
            busy = {worker for worker, _ in running.values()}
            for worker in self.ready():
                if waiting and worker not in busy:
                    job = waiting.popleft()
                    running[submit(worker, job)] = worker, job
            if running:
                idle_since = time.monotonic()
            elif time.monotonic() > idle_since + PLACE_SECONDS:
                raise ClusterError(
                    "every actor has died, and the cluster has no room for another. Finished "
                    "blocks are cached: run again when it has."
                )
            starting = {worker.greeting: worker for worker in self.workers if worker.greeting}
            for reply in ray.wait([*running, *starting], timeout=1.0)[0]:
                if reply in starting:
                    self._welcome(starting[reply])
                    continue
                worker, job = running.pop(reply)
                try:
                    with translated():
                        value = ray.get(reply)
                except Lost:
                    self.replace(worker)
                    deaths[job] += 1
                    if deaths[job] == max_deaths:
                        raise Deadly(job) from None
                    waiting.appendleft(job)
                else:
                    finish(worker, job, value)

    def close(self) -> None:
        for worker in self.workers:
            ray.kill(worker.handle)
        self.workers = []

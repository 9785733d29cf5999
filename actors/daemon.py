"""The process that holds a local cluster until it is told to terminate."""

import fcntl
import os
import signal
import sys

import psutil

from mocu.actors.local_cluster import LocalCluster
from mocu.actors.processes import identity
from mocu.actors.session import embedded
from mocu.engine.cache import cache_folder
from mocu.errors import MocuError


def serve(cpus: int) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # Ray's children must not inherit the pipe that the starting command waits on.
    pipe = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    with (cache_folder() / "cluster.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            with embedded(cpus, dashboard=True) as session:
                assert session.token_file
                folder = str(session.token_file.parent)
                daemon = identity(psutil.Process())
                LocalCluster(session.address, session.dashboard, cpus, folder, daemon).save()
                print("ready", file=pipe)
                while True:
                    signal.pause()
        except BlockingIOError:
            print("another command is starting the cluster.", file=pipe)
        except MocuError as error:
            print(" ".join(str(error).split()), file=pipe)


if __name__ == "__main__":
    serve(int(sys.argv[1]))

"""What surrounds a computation: its options, its progress bar, and the dashboard's lifetime."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mocu.cli.output import plain, quiet_stdout, show

if TYPE_CHECKING:
    from mocu.engine.backend import Options, Progress
    from mocu.reports.answer import Answer

LOG_SECONDS = 5.0


@contextmanager
def _progress() -> Iterator["Progress"]:
    """A bar on a terminal, and elsewhere a line now and then. Both go to standard error."""
    bar: Any = None
    started = logged = time.monotonic()
    first: tuple[str, int] = ("", 0)

    def report(phase: str, done: int, total: int) -> None:
        nonlocal bar, started, logged, first
        now = time.monotonic()
        if not total:
            print(plain(phase), file=sys.stderr)
            return
        # The clock starts with the first finished unit, whose time includes compilation.
        if phase != first[0] or done <= first[1] or not first[1]:
            started, first = now, (phase, done)
        if sys.stderr.isatty():
            bar = bar or stack.enter_context(_bar())
            bar.update(bar.task_ids[0], description=phase, completed=done, total=total)
        elif now > logged + LOG_SECONDS and first[1] < done < total:
            left = timedelta(seconds=round((now - started) * (total - done) / (done - first[1])))
            logged = now
            print(f"{phase}: {done:,} of {total:,}, {left} left", file=sys.stderr)

    with ExitStack() as stack:
        yield report


def _bar() -> Any:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("")
    return bar


class Where(NamedTuple):
    """Where a command computes, and where its tables go."""

    actors: int | None = None
    address: str | None = None
    dashboard: bool = False
    no_cache: bool = False
    keep_open: str | None = None
    """The name of the study whose dashboard should outlast the command."""
    csv: Path | None = None


def answer(
    compute: Callable[["Options"], "Answer"], as_json: bool, where: Where | None = None
) -> None:
    """Compute and print."""
    actors, address, dashboard, no_cache, keep_open, csv = where or Where()
    options: Options = {
        "actors": actors,
        "address": address,
        "dashboard": dashboard,
        "cache": not no_cache,
    }
    with ExitStack() as stack:
        with quiet_stdout(), _progress() as options["progress"]:
            if keep_open:
                from mocu.engine.connection import connect

                options["backend"] = stack.enter_context(connect(actors, address, True, keep_open))
            found = compute(options)
        if csv:
            found.save_tables(csv)
        show(found, as_json)
        if keep_open:
            sys.stdout.flush()
            print("The dashboard stays open. Press Ctrl-C to close it.", file=sys.stderr)
            with suppress(KeyboardInterrupt):
                while True:
                    time.sleep(3600)

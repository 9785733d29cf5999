"""The `mocu` program."""

import os
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import mocu
from mocu.cli.commands import campaigns, classify, cluster, studies
from mocu.cli.output import plain
from mocu.errors import MocuError


class _Commands(TyperGroup):
    """Typer's help shows `<bool>` beside a flag, as if it took a value."""

    def make_context(self, *arguments: Any, **keywords: Any) -> Any:
        _mark_flags(self)
        return super().make_context(*arguments, **keywords)


def _mark_flags(command: Any) -> None:
    for parameter in command.get_params(command.context_class(command)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for each in getattr(command, "commands", {}).values():
        _mark_flags(each)


app = typer.Typer(
    cls=_Commands,
    help="Choose the next experiment by what uncertainty costs the decision.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(studies.app)
app.add_typer(campaigns.app)
app.add_typer(classify.app)
app.add_typer(cluster.app, name="cluster", rich_help_panel="Ray")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"mocu {mocu.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def execute() -> None:
    """Run the command in `sys.argv`, and exit."""
    try:
        try:
            app()
        finally:
            sys.stdout.flush()  # so that a full disk is reported here, and not as Python ends
    except MocuError as error:
        print(f"Error: {plain(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"Error: {plain(f'{place}{error.strerror or error}')}.", file=sys.stderr)
        sys.exit(1)


def main() -> None:
    # Shards already fill the cores, and on a busy machine BLAS's own threads mostly wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", None)):  # Windows has no SIGHUP
        if ending and signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        execute()
    except SystemExit as leaving:
        if isinstance(leaving.code, int) and leaving.code > 128:
            # Clean-up has run. Python would now wait for threads that are deep in a kernel.
            sys.stdout.flush()
            os._exit(leaving.code)
        raise

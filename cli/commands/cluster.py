"""Commands for a loopback Ray cluster that stays up between runs."""

from typing import TYPE_CHECKING, Annotated

import typer

from mocu.cli import options as opt
from mocu.cli.output import Confirmation, print_json, show

if TYPE_CHECKING:
    from mocu.actors.local_cluster import LocalCluster

app = typer.Typer(
    help="Keep a local Ray cluster and its dashboard alive between commands.", no_args_is_help=True
)


def _describe(cluster: "LocalCluster | None", as_json: bool) -> None:
    from mocu.actors.local_cluster import login_advice

    if cluster is None:
        show(Confirmation("No cluster is running.", {"running": False}), as_json)
    elif as_json:
        facts = {"address": cluster.address, "dashboard": cluster.dashboard, "cpus": cluster.cpus}
        print_json({"running": True, **facts, "token_file": str(cluster.token_file)})
    else:
        print(
            f"A cluster of {cluster.cpus} CPUs runs at {cluster.address}. Runs on Ray will use it."
        )
        print(login_advice(cluster.dashboard, cluster.token_file))


@app.command()
def start(
    cpus: Annotated[int | None, typer.Option(min=1, max=1024, help="By default, all.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Start the cluster, on loopback only."""
    from mocu.actors.local_cluster import start_cluster

    _describe(start_cluster(cpus), as_json)


@app.command()
def status(as_json: opt.Json = False) -> None:
    """Say whether it runs, and how to open its dashboard."""
    from mocu.actors.local_cluster import local_cluster

    _describe(local_cluster(), as_json)


@app.command()
def stop(as_json: opt.Json = False) -> None:
    """Stop it. No other process is touched."""
    from mocu.actors.local_cluster import stop_cluster

    stopped = stop_cluster()
    text = "Stopped." if stopped else "No cluster is running."
    show(Confirmation(text, {"stopped": stopped}), as_json)

"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_WHERE = "Where it runs"

StudyFile = Annotated[Path, Argument(metavar="STUDY", help="A study: one TOML file.")]
CampaignFile = Annotated[Path, Argument(metavar="CAMPAIGN", help="A campaign file.")]
Policy = Annotated[
    str | None, Option(help="greedy, dp, entropy or random, in place of the study's.")
]
Horizon = Annotated[int | None, Option(help="The most experiments, in place of the study's.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Trust = Annotated[
    bool, Option("--trust", help="Agree, once, to run the code in a campaign from someone else.")
]
Csv = Annotated[Path | None, Option(metavar="FOLDER", help="Also write each table as CSV.")]
Actors = Annotated[
    int | None,
    Option(
        help="Ray actors; 0 runs in this process. By default only long jobs use Ray.",
        rich_help_panel=_WHERE,
    ),
]
Address = Annotated[
    str | None, Option(help="A running Ray cluster: HOST:PORT, or auto.", rich_help_panel=_WHERE)
]
Dashboard = Annotated[
    bool,
    Option(
        "--dashboard",
        help="Run on Ray, and print how to open its dashboard.",
        rich_help_panel=_WHERE,
    ),
]
KeepOpen = Annotated[
    bool,
    Option(
        "--keep-open",
        help="Keep the dashboard open after the run, until Ctrl-C.",
        rich_help_panel=_WHERE,
    ),
]
NoCache = Annotated[
    bool, Option("--no-cache", help="Neither read nor write cached costs.", rich_help_panel=_WHERE)
]

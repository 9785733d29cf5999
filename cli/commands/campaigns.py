"""Commands that make and advance a campaign."""

from collections.abc import Callable
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import mocu
from mocu.cli import options as opt
from mocu.cli.output import Confirmation
from mocu.cli.running import Where, answer
from mocu.reports.answer import Answer
from mocu.reports.document import counted

if TYPE_CHECKING:
    from mocu.engine.backend import Options

app = typer.Typer()
PANEL = "Campaigns"

Experiment = Annotated[str, Argument(metavar="EXPERIMENT", help="Its name.")]
Confirm = Annotated[bool, Option("--confirm", help="Record it although no model comes near.")]
Again = Annotated[bool, Option("--again", help="Count a repeat as a replicate.")]


def _on(
    path: Path, trust: bool, act: Callable[["mocu.Campaign"], "Answer"], as_json: bool, where: Where
) -> None:
    def compute(options: "Options") -> "Answer":
        with mocu.Campaign.open(path, trust=trust, **options) as campaign:
            return act(campaign)

    answer(compute, as_json, where)


@app.command(rich_help_panel=PANEL)
def start(
    study: opt.StudyFile,
    campaign: opt.CampaignFile,
    old: Annotated[
        Path | None, Option("--from", help="Replay this campaign's results under the study.")
    ] = None,
    policy: opt.Policy = None,
    horizon: opt.Horizon = None,
    as_json: opt.Json = False,
    actors: opt.Actors = None,
    address: opt.Address = None,
) -> None:
    """Make a campaign: one new file that holds the study, its data and all results."""

    def compute(options: "Options") -> "Answer":
        loaded = mocu.load(study, policy=policy, horizon=horizon)
        with mocu.Campaign.start(loaded, campaign, replay=old, **options) as made:
            count = len(made.results)
        replayed = f" with {counted(count, 'result')} from {old}" if old else ""
        text = f"Started {campaign}{replayed}. Now try: mocu next {quote(str(campaign))}"
        return Confirmation(text, {"campaign": str(campaign), "results": count})

    answer(compute, as_json, Where(actors, address))


@app.command("next", rich_help_panel=PANEL)
def next_(
    campaign: opt.CampaignFile,
    batch: Annotated[int | None, Option(help="Choose up to so many to run together.")] = None,
    trust: opt.Trust = False,
    as_json: opt.Json = False,
    actors: opt.Actors = None,
    address: opt.Address = None,
    dashboard: opt.Dashboard = False,
) -> None:
    """What to run next, or why to stop."""
    where = Where(actors, address, dashboard)
    _on(campaign, trust, lambda opened: opened.advice(batch), as_json, where)


@app.command(rich_help_panel=PANEL)
def begin(
    campaign: opt.CampaignFile,
    experiment: Experiment,
    again: Again = False,
    trust: opt.Trust = False,
    as_json: opt.Json = False,
) -> None:
    """Mark an experiment as under way, so that `next` chooses what adds most to it."""

    def act(opened: "mocu.Campaign") -> "Answer":
        opened.begin(experiment, again=again)
        text = f"Began {experiment}. Telling its result ends it, and `mocu undo` withdraws it."
        return Confirmation(text, {"begun": experiment})

    _on(campaign, trust, act, as_json, Where())


@app.command(rich_help_panel=PANEL, context_settings={"ignore_unknown_options": True})
def tell(
    campaign: opt.CampaignFile,
    experiment: Experiment,
    outcome: Annotated[str, Argument(metavar="OUTCOME", help="What was seen.")],
    again: Again = False,
    confirm: Confirm = False,
    key: Annotated[str | None, Option("--id", help="Telling an id twice changes nothing.")] = None,
    trust: opt.Trust = False,
    as_json: opt.Json = False,
    actors: opt.Actors = None,
    address: opt.Address = None,
) -> None:
    """Record a result, whether or not it was asked for."""

    def act(opened: "mocu.Campaign") -> "Answer":
        new = opened.tell(experiment, outcome, id=key, again=again, confirm=confirm)
        count = len(opened.results)
        text = f"Recorded {experiment}: {outcome}." if new else "That id was told before."
        return Confirmation(
            f"{text} The campaign has {counted(count, 'result')}.",
            {"recorded": new, "results": count},
        )

    _on(campaign, trust, act, as_json, Where(actors, address))


@app.command("import", rich_help_panel=PANEL)
def import_(
    campaign: opt.CampaignFile,
    table: Annotated[Path, Argument(help="With the columns experiment, outcome and perhaps id.")],
    sheet: Annotated[
        str | None, Option(help="Of a workbook: its name, or its number from 1.")
    ] = None,
    decimal: Annotated[
        str | None,
        Option(metavar="MARK", help="A point or a comma, where the numbers leave it open."),
    ] = None,
    again: Again = False,
    confirm: Confirm = False,
    trust: opt.Trust = False,
    as_json: opt.Json = False,
    actors: opt.Actors = None,
    address: opt.Address = None,
) -> None:
    """Record a table of results: all of them, or none."""

    def act(opened: "mocu.Campaign") -> "Answer":
        which = int(sheet) if sheet and sheet.isdecimal() else sheet
        count = opened.import_results(
            {"file": table, "sheet": which, "decimal": decimal}, again, confirm=confirm
        )
        return Confirmation(f"Recorded {counted(count, 'new result')}.", {"recorded": count})

    _on(campaign, trust, act, as_json, Where(actors, address))


@app.command(rich_help_panel=PANEL)
def rule_out(
    campaign: opt.CampaignFile,
    experiment: Experiment,
    trust: opt.Trust = False,
    as_json: opt.Json = False,
) -> None:
    """Never offer an experiment again."""

    def act(opened: "mocu.Campaign") -> "Answer":
        opened.rule_out(experiment)
        return Confirmation(f"Ruled out {experiment}.", {"ruled_out": experiment})

    _on(campaign, trust, act, as_json, Where())


@app.command(rich_help_panel=PANEL)
def undo(
    campaign: opt.CampaignFile,
    entry: Annotated[
        int | None, Option(help="Its number in `status`; by default the last.")
    ] = None,
    trust: opt.Trust = False,
    as_json: opt.Json = False,
) -> None:
    """Withdraw a result, a beginning or a rule-out."""

    def act(opened: "mocu.Campaign") -> "Answer":
        from mocu.campaigns.status import outcome_text

        old = opened.undo(entry)
        text = f"Withdrew entry {old.number}, {old.experiment}: {outcome_text(old)}."
        if old.ends:
            text += " The experiment is under way again."
        return Confirmation(text, {"withdrawn": old._asdict()})

    _on(campaign, trust, act, as_json, Where())


@app.command(rich_help_panel=PANEL)
def status(
    campaign: opt.CampaignFile,
    trust: opt.Trust = False,
    as_json: opt.Json = False,
    csv: opt.Csv = None,
    actors: opt.Actors = None,
    address: opt.Address = None,
    dashboard: opt.Dashboard = False,
) -> None:
    """Where things stand: the advice, the results so far and the posterior."""
    _on(
        campaign,
        trust,
        lambda opened: opened.status(),
        as_json,
        Where(actors, address, dashboard, csv=csv),
    )


@app.command(rich_help_panel=PANEL)
def draws(
    campaign: opt.CampaignFile,
    output: Annotated[Path, Option("--output", "-o", help="The CSV file to write.")],
    trust: opt.Trust = False,
    as_json: opt.Json = False,
    actors: opt.Actors = None,
    address: opt.Address = None,
) -> None:
    """Write the posterior of the parameters as weighted draws, to start another study from."""

    def act(opened: "mocu.Campaign") -> "Answer":
        count = opened.save_draws(output)
        text = f"Wrote {counted(count, 'weighted draw')} to {output}."
        return Confirmation(text, {"draws": count, "file": str(output)})

    _on(campaign, trust, act, as_json, Where(actors, address))


@app.command(rich_help_panel=PANEL)
def unpack(
    campaign: opt.CampaignFile,
    folder: Annotated[Path, Argument(help="Where to write them.")],
    as_json: opt.Json = False,
) -> None:
    """Write a campaign's study, data and code into a folder, to read or revise them."""

    def compute(_: "Options") -> "Answer":
        study = mocu.Campaign.unpack(campaign, folder)
        return Confirmation(f"Wrote {study} and the files that it names.", {"study": str(study)})

    answer(compute, as_json)

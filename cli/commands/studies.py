"""Commands that take a study or a network."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import mocu
from mocu.cli import options as opt
from mocu.cli.output import Confirmation, print_json, quiet_stdout
from mocu.cli.running import Where, answer
from mocu.errors import InputError
from mocu.reports.answer import Answer

if TYPE_CHECKING:
    from mocu.engine.backend import Options

app = typer.Typer()


Output = Annotated[Path | None, Option("--output", "-o", help="The HTML file to write.")]


def _values(assignments: list[str]) -> dict[str, list[Any]]:
    """KEY=a,b,c, where the values are TOML or else plain words."""
    import tomllib

    def parsed(text: str) -> list[Any] | None:
        try:
            return tomllib.loads(f"values = [{text}]")["values"]
        except (tomllib.TOMLDecodeError, RecursionError):
            return None

    values = {}
    for assignment in assignments:
        key, _, text = (part.strip() for part in assignment.partition("="))
        if not key or not text or key in values:
            raise InputError(f"--vary takes KEY=a,b,c, once for each key, not {assignment!r}.")
        words = (re.sub(r"^(-?)\.(?=\d)", r"\g<1>0.", word.strip()) for word in text.split(","))
        values[key] = parsed(text) or [(parsed(word) or [word])[0] for word in words]
    return values


@app.command()
def run(
    study: opt.StudyFile,
    policy: opt.Policy = None,
    horizon: opt.Horizon = None,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=a,b,c", help="Show where the advice changes with a key's value."),
    ] = None,
    as_json: opt.Json = False,
    csv: opt.Csv = None,
    actors: opt.Actors = None,
    address: opt.Address = None,
    dashboard: opt.Dashboard = False,
    keep_open: opt.KeepOpen = False,
    no_cache: opt.NoCache = False,
) -> None:
    """What to do now, what uncertainty costs, and which experiments to run."""
    with quiet_stdout():
        loaded = mocu.load(study, policy=policy, horizon=horizon)
        values = _values(vary or [])

    def compute(options: "Options") -> Answer:
        return mocu.vary(loaded, values, **options) if values else mocu.run(loaded, **options)

    name = loaded.title if keep_open else None
    answer(compute, as_json, Where(actors, address, dashboard, no_cache, name, csv))


@app.command()
def simulate(
    study: opt.StudyFile,
    policy: Annotated[
        list[str] | None, Option(help="Repeat it for several. By default, all.")
    ] = None,
    horizon: opt.Horizon = None,
    truths: Annotated[
        int | None, Option(help="Models drawn to play the truth; by default 200 to 1,000.")
    ] = None,
    seed: Annotated[int | None, Option(help="In place of the design's.")] = None,
    output: Output = None,
    as_json: opt.Json = False,
    csv: opt.Csv = None,
    actors: opt.Actors = None,
    address: opt.Address = None,
    dashboard: opt.Dashboard = False,
    no_cache: opt.NoCache = False,
) -> None:
    """Compare policies on the same simulated truths."""

    def compute(options: "Options") -> Answer:
        from mocu.planning.design import POLICIES

        names = ",".join(policy or POLICIES).split(",")
        found = mocu.simulate(
            study, policies=names, horizon=horizon, truths=truths, seed=seed, **options
        )
        return mocu.report(found, output) if output else found

    answer(compute, as_json, Where(actors, address, dashboard, no_cache, csv=csv))


@app.command()
def report(
    subject: Annotated[Path, Argument(metavar="STUDY_OR_CAMPAIGN")],
    output: Output = None,
    simulate: Annotated[bool, Option("--simulate", help="Add a comparison of policies.")] = False,
    policy: opt.Policy = None,
    horizon: opt.Horizon = None,
    trust: opt.Trust = False,
    as_json: opt.Json = False,
    csv: opt.Csv = None,
    actors: opt.Actors = None,
    address: opt.Address = None,
    no_cache: opt.NoCache = False,
) -> None:
    """Write one HTML page that works offline."""
    page = output or Path(subject.stem + ".html")

    def compute(options: "Options") -> Answer:
        as_study = simulate or policy is not None or horizon is not None
        study = mocu.load(subject, policy=policy, horizon=horizon) if as_study else subject
        more = [mocu.simulate(study, **options)] if simulate else []
        found = mocu.report(study, page, *more, trust=trust, **options)
        if csv:
            for each in (found, *more):
                each.save_tables(csv)
        text = f"Wrote {page}."
        if reason := getattr(found, "no_advice", None):
            text += f" It has the history, but no advice: {reason}"
        return Confirmation(text, {"report": str(page)})

    answer(compute, as_json, Where(actors, address, no_cache=no_cache))


@app.command()
def check(study: opt.StudyFile, as_json: opt.Json = False) -> None:
    """Check that your own model keeps the promises that the engine relies on."""
    answer(lambda _: mocu.check(study), as_json)


@app.command()
def schema() -> None:
    """Print the JSON Schema of study files, for an editor to complete and explain their keys."""
    print_json(mocu.schema())


@app.command()
def inspect(
    network: Annotated[Path, Argument(help="Rules, SBML-qual, SIF or a signed edge table.")],
    perturbation: Annotated[float, Option(help="The chance that a gene flips in a step.")] = 0.01,
    flips: Annotated[str, Option(help="instead (of the update) or after.")] = "instead",
    as_json: opt.Json = False,
) -> None:
    """Show what a network file holds, and what a study on it would cost."""
    from mocu.models import boolean_network

    answer(lambda _: boolean_network.inspect(network, perturbation, flips), as_json)


@app.command()
def example(
    name: Annotated[str | None, Argument(help="Leave it out to list the examples.")] = None,
    folder: Annotated[Path, Argument(help="Where to write it.")] = Path(),
    as_json: opt.Json = False,
) -> None:
    """Write a bundled example study and its data into a folder."""
    from shlex import quote

    from mocu import examples

    if name is None:
        facts = examples.descriptions()
        width = max(map(len, facts)) + 2
        text = "\n".join(f"{key:{width}}{about}" for key, about in facts.items())
    else:
        facts = {"study": str(examples.write(name, folder))}
        text = f"Wrote it. Now try: mocu run {quote(facts['study'])}"
    if as_json:
        print_json(facts)
    else:
        print(text)

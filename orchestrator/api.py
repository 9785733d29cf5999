"""What users call: run, simulate, vary, report, check and schema."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from itertools import product
from math import prod
from os import PathLike
from pathlib import Path
from typing import Protocol, TypeVar, Unpack, overload

from mocu.campaigns.campaign import Campaign
from mocu.engine.backend import Options, require_options
from mocu.engine.conformance import Conformance, check_problem
from mocu.engine.connection import connect
from mocu.engine.posterior import Posterior, prior_of
from mocu.errors import InputError, as_path, located, wrong_type
from mocu.inputs.schema import listed
from mocu.inputs.text import is_campaign
from mocu.planning.advice import advise
from mocu.planning.design import POLICIES, Design
from mocu.planning.rules import Rules
from mocu.planning.selection import require_plannable
from mocu.planning.simulation import Simulation, compare
from mocu.problem import Problem
from mocu.reports.answer import Answer, Json, json_object
from mocu.reports.export import write_text
from mocu.reports.sweep import MAX_RUNS, Sweep, setting_text
from mocu.results import Details, Findings, Plan, Result
from mocu.study import DecisionModel, OneOffModel, Study, StudyLike, kind_class, kind_names, load

Solved = TypeVar("Solved", bound=Answer, covariant=True)


class _Solves(Protocol[Solved]):
    def solve(self, title: str, design: Design, **options: Unpack[Options]) -> Solved: ...


class _Finds(Protocol[Details]):
    def findings(self, posterior: Posterior, plan: Plan) -> Findings[Details]: ...


class RunOptions(Options, total=False):
    """The keywords of `run`."""

    policy: str | None
    """In place of the design's."""
    horizon: int | None
    """In place of the design's."""
    full: bool
    """Add what only a report shows: how the operators' costs vary over the class."""


@overload
def run(study: _Solves[Solved], **options: Unpack[RunOptions]) -> Solved: ...
@overload
def run(study: _Finds[Details], **options: Unpack[RunOptions]) -> Result[Details]: ...
@overload
def run(
    study: StudyLike, *, kind: type[_Solves[Solved]], **options: Unpack[RunOptions]
) -> Solved: ...
@overload
def run(
    study: StudyLike, *, kind: type[_Finds[Details]], **options: Unpack[RunOptions]
) -> Result[Details]: ...
@overload
def run(study: StudyLike, **options: Unpack[RunOptions]) -> Result: ...
def run(study: object, *, kind: type | None = None, **options: Unpack[RunOptions]) -> Answer:
    """Answer a study: with a `Result`, or a design's or a sample size's own answer.

    An editor cannot see into a file or a dictionary, and takes its answer for a plain `Result`.
    Give the model's class as `kind` to get the exact type. A study of another kind is then refused.
    """
    policy, horizon = options.pop("policy", None), options.pop("horizon", None)
    full = options.pop("full", False)
    where: Options = options
    require_options(where)
    study = load(study, policy=policy, horizon=horizon)  # type: ignore[arg-type]
    model = study.model
    with located(study.source):
        if kind is not None and not (isinstance(kind, type) and isinstance(model, kind)):
            raise InputError(f"this is a {model.kind} study, which is not of the kind {kind!r}.")
        if isinstance(model, OneOffModel):
            return model.solve(study.title, study.design, **where)
    problem = study.problem()
    assert isinstance(model, DecisionModel)
    with located(study.source):
        require_plannable(problem, study.design, Rules.of(problem, study.design))
        with prior_of(problem, **where) as prior:
            return advise(prior, study.design, model.findings, full=full)


def simulate(
    study: StudyLike,
    *,
    policies: Sequence[str] = POLICIES,
    horizon: int | None = None,
    truths: int | None = None,
    seed: int | None = None,
    **options: Unpack[Options],
) -> Simulation:
    """Follow each policy. DP's figure for k experiments is that of the best plan of horizon k.

    By default there are 1,000 truths, or as few as 200 where each step is dear.
    """
    study = load(study, horizon=horizon, seed=seed)
    problem = study.problem()
    if not isinstance(names := listed(policies), Iterable):
        raise wrong_type("`policies`", "a list of names", policies)
    designs = {d.policy: d for d in (load(study, policy=name).design for name in names)}
    with located(study.source):
        return compare(problem, list(designs.values()), truths, **options)


def vary(
    study: StudyLike, values: Mapping[str, Iterable[object]], **options: Unpack[Options]
) -> Sweep:
    """Run every combination of `values`, whose keys are those of `Study.changed`."""
    study = load(study)
    if not hasattr(values, "items"):
        raise wrong_type("`values`", "a dictionary with a list for each key", values)
    lists = {key: listed(each) for key, each in values.items()}
    for key, each in lists.items():
        if not isinstance(each, list | tuple):
            raise wrong_type(f"the values of {key!r}", "a list", each)
    if not lists or not 0 < prod(map(len, lists.values())) <= MAX_RUNS:
        raise InputError(f"vary at least one key, over at most {MAX_RUNS:,} combinations.")
    settings = [dict(zip(lists, each, strict=True)) for each in product(*lists.values())]
    studies = [study.changed(setting) for setting in settings]
    runs = []
    with ExitStack() as stack:
        where = options.get("actors"), options.get("address"), options.get("dashboard", False)
        if any(where) and not options.get("backend"):
            options["backend"] = stack.enter_context(connect(*where, study.title))
        for setting, changed in zip(settings, studies, strict=True):
            with located(setting_text(setting)):
                runs.append((setting, run(changed, **options)))
    return Sweep(study.title, runs)


def report(
    subject: StudyLike | Campaign | Answer,
    output: str | PathLike[str],
    *more: Answer,
    trust: bool = False,
    **options: Unpack[Options],
) -> Answer:
    """Write one HTML page, with any `more` answers (a simulation, say) below. Returns the first.

    `trust` is that of `Campaign.open`.
    """
    from mocu.reports.page import html  # it loads matplotlib

    output = as_path("the report's name", output)
    # So that a slip cannot replace a study or a campaign.
    if output.suffix.lower() not in (".html", ".htm") or is_campaign(output):
        raise InputError(f"{output}: a report needs a name of its own that ends in .html.")
    for extra in (each for each in more if not isinstance(each, Answer)):
        raise wrong_type("what follows the report's name", "an answer", extra)
    answer = _in_full(subject, trust, **options)
    sections = [section for each in (answer, *more) for section in each.sections()]
    write_text(output, html(answer.title, sections, whole=True))
    return answer


def _in_full(
    subject: StudyLike | Campaign | Answer, trust: bool, **options: Unpack[Options]
) -> Answer:
    if isinstance(subject, Answer):
        return subject
    if isinstance(subject, Campaign):
        return subject.status(full=True)
    if isinstance(subject, str | PathLike) and is_campaign(Path(subject)):
        with Campaign.open(subject, trust=trust, **options) as campaign:
            return campaign.status(full=True)
    return run(subject, full=True, **options)


def check(study: StudyLike | Problem) -> Conformance:
    """Test the promises that the engine relies on. An input error names the first broken one."""
    return check_problem(study if isinstance(study, Problem) else load(study).problem())


def schema() -> dict[str, Json]:
    """The JSON Schema of study files, with every installed kind and a description of each key."""
    from mocu.inputs.json_schema import definitions

    (_, *kinds), shared = definitions([Study, *map(kind_class, kind_names())])
    study = shared.pop("Study")
    model = {"description": study["properties"]["model"]["description"], "required": ["kind"]}
    study["properties"]["model"] = model | {"oneOf": kinds}
    del shared["Model"]
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return json_object({"$schema": dialect, **study, "$defs": shared})

"""Ask and tell. All state is the journal, so resuming equals never having stopped."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from numbers import Integral
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from mocu.arrays import Floats
from mocu.campaigns import packing
from mocu.campaigns.journal import Event, Journal, now, taken
from mocu.campaigns.ledger import Ledger
from mocu.campaigns.status import Status, status_of
from mocu.engine.backend import Options, require_options
from mocu.engine.posterior import Engine, ImpossibleHistory, Posterior
from mocu.engine.shard import WeightedBlock
from mocu.errors import InputError, as_path, located, wrong_type
from mocu.experiments.experiment import ExperimentName, History, Observation
from mocu.inputs.tables import DataTable
from mocu.planning.advice import advise
from mocu.planning.adviser import Adviser
from mocu.planning.design import MAX_STEPS
from mocu.problem import Problem
from mocu.results import Batch, Result
from mocu.study import DecisionModel, Study, StudyLike, load

PathLikeText = str | PathLike[str]


class _Told(NamedTuple):
    experiment: str
    outcome: object
    id: str | None = None
    place: str | None = None
    time: str | None = None


class Campaign:
    """Make one with `start` or `open`. Close it, or use `with`.

    Several processes may have one file open: each call first reads what the others wrote.
    """

    def __init__(self, study: Study, journal: Journal, **options: Unpack[Options]) -> None:
        require_options(options)
        self.study = study
        """The study that it was started with."""
        self._journal, self._options = journal, options
        self._ledger, self._lock, self._resources = Ledger(), threading.RLock(), ExitStack()
        self._resources.callback(lambda: self._journal.close())
        self._observations: dict[int, Observation] = {}

    @classmethod
    def start(
        cls,
        study: StudyLike,
        path: PathLikeText | None = None,
        *,
        replay: PathLikeText | None = None,
        **options: Unpack[Options],
    ) -> Self:
        """A new campaign file or, without `path`, one in memory.

        `replay` names an earlier campaign, whose results are carried over.
        """
        if path is not None and as_path("the campaign", path).exists():
            raise taken(Path(path))
        campaign = cls(load(study), Journal(None), **options)
        try:
            campaign._problem  # noqa: B018 - a study that cannot be built makes no file
            if replay is not None:
                campaign._replay(as_path("`replay`", replay))
            if path is not None:
                with closing(campaign._journal) as memory:
                    campaign._journal = memory.save_as(Path(path), packing.pack(campaign.study))
        except BaseException:
            campaign.close()
            raise
        return campaign

    @classmethod
    def open(
        cls, path: PathLikeText, study: StudyLike | None = None, **options: Unpack[Options]
    ) -> Self:
        """`study` is needed only where the campaign's study holds Python objects."""
        with ExitStack() as stack:
            journal = stack.enter_context(closing(Journal.open(as_path("the campaign", path))))
            contents = journal.contents()
            if study is not None and packing.pack(study := load(study)).contents != contents:
                raise InputError(
                    f"{path} was started with another study. To revise it, start a new campaign "
                    "that replays this one."
                )
            if not isinstance(study, Study) or '{"$python": ' not in contents:
                folder = Path(stack.enter_context(TemporaryDirectory(prefix="mocu-campaign-")))
                journal.extract(folder)
                study = packing.unpack(contents, folder, Path(path))
            campaign = cls(study, journal, **options)
            campaign._resources.enter_context(stack.pop_all())
        return campaign

    def ask(self) -> ExperimentName | None:
        """The experiment to run next; None to stop, and then `why_stop` gives the reason.

        It is text, which also has the attributes `name` and `settings`.
        """
        with self._current():
            step = self._adviser().next_step()
            return step.full_name if step else None

    def why_stop(self) -> str | None:
        """The reason to run no experiment, or None if there is one to run."""
        with self._current():
            return self._adviser().why_stop()

    def ask_batch(self, size: int) -> Batch:
        """Up to `size` experiments to run at once, chosen for what they gain together."""
        with self._current():
            return self._adviser().batch(size)

    def tell(
        self, experiment: str, outcome: object, *, id: str | None = None, again: bool | None = None
    ) -> bool:
        """Record a result, asked for or not. Returns False if its `id` had been told already.

        A second result of a one-shot experiment needs `again=True`. With `again=False`, so does
        a repeat of the last result. The experiment may have settings or a size that were not on
        offer. The outcome of groups or readings is text such as `old=5/20, new=9/18`, or a
        dictionary.
        """
        return bool(self._record([_Told(experiment, outcome, id)], again))

    def import_results(self, file: PathLikeText, again: bool = False) -> int:
        """Record a table's results, all or none. Returns how many were new.

        The columns are `experiment`, `outcome` and, if wanted, `id`.
        """
        names = ("experiment", "test"), ("outcome", "result")
        table = DataTable(as_path("the table", file), names)
        experiments, outcomes = map(table.text, names)
        ids = table.text("id") if table.has("id") else [""] * len(outcomes)
        told = [
            _Told(experiment, outcome, key or None, table.row_place(k))
            for k, (experiment, outcome, key) in enumerate(
                zip(experiments, outcomes, ids, strict=True)
            )
        ]
        return self._record(told, again or None, None if again else str(file))

    def rule_out(self, experiment: str) -> None:
        """Never offer this experiment again, unless this is undone."""
        with self._writing() as events:
            name = self._problem.experiments[self._problem.catalogue.number(experiment)].name
            if all(event.experiment != name for event in self._ledger.of_kind("rule-out")):
                events.append(Event(self._ledger.last + 1, now(), "rule-out", name))

    def undo(self, number: int | None = None) -> Event:
        """Withdraw the last result or rule-out, or the one with this number, and return it."""
        with self._writing() as events:
            in_force = self._ledger.in_force
            wanted = max(in_force, default=0) if number is None else number
            if not isinstance(wanted, Integral) or (old := in_force.get(wanted)) is None:
                entry = "nothing" if number is None else f"no entry {number!r}"
                raise InputError(f"there is {entry} to undo.")
            events.append(
                Event(self._ledger.last + 1, now(), "undo", old.experiment, refers_to=old.number)
            )
        return old

    def run(self, measure: Callable[[ExperimentName], object], most: int = MAX_STEPS) -> Status:
        """Ask, call `measure` with the experiment's name, and tell, until the plan is to stop."""
        if not callable(measure):
            raise wrong_type("`measure`", "a function", measure)
        if not isinstance(most, Integral):
            raise wrong_type("`most`", "a whole number", most)
        for _ in range(most):
            if (experiment := self.ask()) is None:
                break
            self.tell(experiment, measure(experiment))
        return self.status()

    def advice(self, batch: int | None = None) -> Result:
        """What `mocu next` prints: the study's answer under the results, and perhaps a batch."""
        with self._current():
            posterior, findings = self._posterior(self._history()), self._model.findings
            return advise(posterior, self.study.design, findings, self._ruled_out(), batch=batch)

    def status(self, full: bool = False) -> Status:
        """Where things stand. `full` adds what a report shows, such as MOCU over time."""
        with self._current():
            events = list(self._ledger.in_force.values())
            history, ruled_out = self._history(), self._ruled_out()
            return status_of(
                self._engine, self._model, self.study.design, events, history, ruled_out, full
            )

    @property
    def results(self) -> list[tuple[str, str | None]]:
        """Each experiment and its outcome, in order."""
        with self._current():
            return [(event.experiment, event.outcome) for event in self._ledger.of_kind("result")]

    def draws(self, most: int = 10_000) -> tuple[dict[str, NDArray[np.float64 | np.str_]], Floats]:
        """The posterior of the named parameters: an array for each, and weights that sum to 1."""
        with self._current():
            rows, weights = self._engine.posterior(self._history()).sample(_parameters, most)
        return {name: rows[name] for name in rows.dtype.names}, weights

    def close(self) -> None:
        """Release the file and the back end."""
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _problem(self) -> Problem:
        return self.study.problem()

    @property
    def _model(self) -> DecisionModel:
        assert isinstance(self.study.model, DecisionModel)
        return self.study.model

    @cached_property
    def _engine(self) -> Engine:
        return self._resources.enter_context(closing(Engine(self._problem, **self._options)))

    @contextmanager
    def _current(self) -> Iterator[None]:
        with self._lock:
            self._catch_up()
            yield

    @contextmanager
    def _writing(self) -> Iterator[list[Event]]:
        with self._lock, self._journal.writing() as events:
            self._catch_up()
            yield events

    def _catch_up(self) -> None:
        for event in self._journal.events(self._ledger.last):
            if event.kind == "result":
                self._observations[event.number] = self._parse(event.experiment, event.outcome)
            elif event.kind == "undo":
                self._observations.pop(event.refers_to or 0, None)
            self._ledger.apply(event)

    def _parse(self, experiment: str, outcome: object) -> Observation:
        return self._problem.catalogue.observation(experiment, outcome)

    def _history(self) -> History:
        return tuple(self._observations.values())

    def _ruled_out(self) -> list[int]:
        ruled_out = self._ledger.of_kind("rule-out")
        return [self._problem.catalogue.number(event.experiment) for event in ruled_out]

    def _adviser(self) -> Adviser:
        return Adviser(self._posterior(self._history()), self.study.design, self._ruled_out())

    def _posterior(self, history: History) -> Posterior:
        posterior = self._engine.posterior(history)
        posterior.require_possible()
        return posterior

    def _record(self, told: Sequence[_Told], again: bool | None, file: str | None = None) -> int:
        parsed = []
        for each in told:
            with located(each.place):
                parsed.append(self._parse(each.experiment, each.outcome))
        self._engine  # noqa: B018 - costs may take long, so not while others wait to write
        with self._writing() as events:
            ledger, pending, new = self._ledger, Ledger(), list[tuple[_Told, Observation]]()
            done = set(map(self._one_shot, set(self._history())))
            for each, observation in zip(told, parsed, strict=True):
                name, outcome = self._problem.catalogue.texts(observation)
                event = Event(
                    number=ledger.last + len(events) + 1,
                    time=each.time or now(),
                    kind="result",
                    experiment=name,
                    outcome=outcome,
                    id=None if each.id is None else str(each.id),
                    refers_to=ledger.last + 1 if each.place else None,
                )
                with located(each.place):
                    if ledger.is_retry(event, pending):
                        continue
                    if again is False and event.id is None:
                        ledger.require_no_slip(event)
                    if (run := self._one_shot(observation)) in done and run and not again:
                        raise InputError(
                            f"{run!r} already has a result, and is not repeatable. Undo that one, "
                            "or add `--again` if this is an independent replicate."
                        )
                done.add(run)
                pending.apply(event)
                events.append(event)
                new.append((each, observation))
            self._require_possible(new)
            if file:
                with located(file):
                    ledger.require_new_import(events)
        return len(events)

    def _one_shot(self, observation: Observation) -> str | None:
        """The experiment that a result uses up, unless it is repeatable."""
        catalogue = self._problem.catalogue
        if catalogue.experiments[observation.experiment].repeatable:
            return None
        number = catalogue.used_up(observation)
        return (
            catalogue.experiment(observation) if number is None else catalogue.experiments[number]
        ).name

    def _require_possible(self, new: Sequence[tuple[_Told, Observation]]) -> None:
        def possible(count: int) -> bool:
            try:
                self._posterior((*self._history(), *(seen for _, seen in new[:count])))
            except ImpossibleHistory:
                return False
            return True

        if not possible(len(new)):
            first = new[bisect_left(range(1, len(new)), True, key=lambda n: not possible(n))][0]
            with located(first.place):
                raise ImpossibleHistory(
                    f"{first.experiment!r}: {first.outcome} is impossible under every model that "
                    "the earlier results leave, so nothing was recorded. Check it, undo a wrong "
                    "result, or revise the study (allow for test errors, say) and replay: "
                    "`mocu start NEW_STUDY NEW --from OLD`."
                )

    def _replay(self, path: Path) -> None:
        with closing(Journal.open(path)) as journal:
            old = Ledger(journal.events())
        results = old.of_kind("result")
        told = [
            _Told(e.experiment, e.outcome, e.id, f"{path}: entry {e.number}", e.time)
            for e in results
        ]
        if told:
            self._record(told, again=True)
        offered = {experiment.name for experiment in self._problem.experiments}
        for event in old.of_kind("rule-out"):
            if event.experiment in offered:
                self.rule_out(event.experiment)


def campaign_draws(path: Path, limit: int) -> tuple[Mapping[str, Any], Floats]:
    """The reader of a prior that names a campaign, under the entry point group `mocu.readers`."""
    with Campaign.open(path, actors=0) as campaign:
        return campaign.draws(limit)


def _parameters(held: WeightedBlock) -> Any:
    if not (named := held.workload.parameters(held.block)):
        raise InputError("this kind of study has no named parameters to draw.")
    return np.rec.fromarrays(list(named.values()), dtype=[(k, x.dtype) for k, x in named.items()])

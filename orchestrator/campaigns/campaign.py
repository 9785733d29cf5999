"""Ask and tell. All state is the journal, so resuming equals never having stopped."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from mocu.arrays import Floats
from mocu.campaigns import defaults, stored
from mocu.campaigns.journal import Event, Journal, now, taken
from mocu.campaigns.ledger import Ledger
from mocu.campaigns.status import HistoryOnly, Status, status_of
from mocu.campaigns.stored import StoredStudy, UnusableStudy
from mocu.campaigns.told import Told, told_in
from mocu.campaigns.trust import NotTrusted, remember
from mocu.engine.backend import Options, require_options
from mocu.engine.posterior import Engine, ImpossibleHistory, Posterior
from mocu.engine.shard import WeightedBlock
from mocu.errors import InputError, NoAdvice, as_path, located, wrong_type
from mocu.experiments.experiment import ExperimentName, History, Observation
from mocu.inputs.priors.earlier import MAX_DRAWS, WEIGHT
from mocu.inputs.text import is_campaign
from mocu.planning.advice import advise
from mocu.planning.adviser import Adviser
from mocu.planning.design import MAX_STEPS
from mocu.problem import Problem
from mocu.reports.document import Text
from mocu.reports.export import write_csv
from mocu.results import Batch, Findings, Plan, Result
from mocu.sampling.fit import first_surprise
from mocu.study import DecisionModel, Study, StudyLike, load

PathLikeText = str | PathLike[str]


class Campaign:
    """Make one with `start` or `open`. Close it, or use `with`.

    Several processes may have one file open: each call first reads what the others wrote.
    """

    def __init__(self, source: Study | StoredStudy, **options: Unpack[Options]) -> None:
        self._source, self._options = source, options
        self._resources = ExitStack()
        if isinstance(source, StoredStudy):
            self._journal = self._resources.enter_context(closing(source)).journal
        else:
            self._journal = self._resources.enter_context(closing(Journal(None)))
        self._ledger = Ledger()
        self._lock = threading.RLock()
        self._observations: dict[int, Observation] = {}
        """The results in force, by number, among the first `_parsed` events."""
        self._parsed = 0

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

        `replay` names an earlier campaign, whose journal is carried over.
        """
        require_options(options)
        if path is not None and as_path("the campaign", path).exists():
            raise taken(Path(path))
        study = load(study)
        problem = study.problem()  # a study that cannot be built makes no file
        worked_out = {} if path is None else defaults.worked_out(study.model, problem)
        if "models" in worked_out:
            # Left to itself, a classifier would work that out again after each result.
            campaign = cls(study.changed({"model.models": worked_out["models"]}), **options)
        else:
            campaign = cls(study, **options)
            campaign._problem = problem
        with ExitStack() as stack:
            stack.push(campaign)
            if replay is not None:
                campaign._replay(as_path("`replay`", replay))
            if path is not None:
                campaign._journal.save_as(Path(path), stored.packed(study, worked_out))
                if study.model.functions.file or any(map(is_campaign, study.files())):
                    campaign._trust()
            stack.pop_all()
        return campaign

    @classmethod
    def open(
        cls,
        path: PathLikeText,
        study: StudyLike | None = None,
        *,
        trust: bool = False,
        **options: Unpack[Options],
    ) -> Self:
        """`study` is needed only where the campaign's study holds Python objects.

        `trust` agrees, for good, to run the code in a campaign that this user did not start.
        """
        require_options(options)
        if not isinstance(trust, bool):
            raise wrong_type("`trust`", "True or False", trust)
        source = StoredStudy(as_path("the campaign", path), None if study is None else load(study))
        campaign = cls(source, **options)
        with ExitStack() as stack:
            stack.push(campaign)
            source.require_objects()
            campaign._catch_up()
            if trust:
                campaign._trust()
            stack.pop_all()
        return campaign

    @staticmethod
    def unpack(path: PathLikeText, folder: PathLikeText) -> Path:
        """Write a campaign's study and files into a folder, running nothing. Returns the study."""
        with closing(StoredStudy(as_path("the campaign", path))) as source:
            return source.write_into(as_path("the folder", folder))

    @property
    def study(self) -> Study:
        """The study that it was started with."""
        return self._source if isinstance(self._source, Study) else self._source.study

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

    def begin(self, experiment: str, *, again: bool | None = None) -> None:
        """Mark an experiment as under way, until its result is told or this is undone.

        Its price and its step are committed, and advice is then for what adds most to it. A
        one-shot experiment that has been run or begun needs `again=True`. With `again=False`, so
        does any that is under way.
        """
        begun = self._begun(experiment)
        name = self._problem.catalogue.experiment(begun).name
        with self._writing() as events:
            run = self._one_shot(begun)
            if not again and run and run in map(self._one_shot, self._history()):
                raise _not_repeatable(run)
            twice = (run and run in map(self._one_shot, self._pending())) or (
                again is False and begun in self._pending()
            )
            if not again and twice:
                raise InputError(
                    f"{run or name!r} is already under way. Add `--again` if this is a replicate."
                )
            events.append(Event(self._ledger.last + 1, now(), "begin", name))

    def tell(
        self,
        experiment: str,
        outcome: object,
        *,
        id: str | None = None,
        again: bool | None = None,
        confirm: bool = False,
    ) -> bool:
        """Record a result, asked for or not. Returns False if its `id` had been told already.

        A second result of a one-shot experiment needs `again=True`. With `again=False`, so does
        a repeat of the last result. The experiment may have settings or a size that were not on
        offer. The outcome of groups or readings is text such as `old=5/20, new=9/18`, or a
        dictionary. A result ends the same experiment if that is under way, at whatever size.
        One that no model comes near is refused without `confirm=True`.
        """
        return bool(self._record([Told(experiment, outcome, id)], again, confirm))

    def import_results(self, file: object, again: bool = False, *, confirm: bool = False) -> int:
        """Record a table's results, all or none. Returns how many were new.

        It is a file, a data frame, a dictionary of columns or a list of rows. The columns are
        `experiment`, `outcome` and, if wanted, `id`.
        """
        where, told = told_in(file, self._problem.catalogue)
        return self._record(told, again or None, confirm, None if again else where)

    def rule_out(self, experiment: str) -> None:
        """Never offer this experiment again, unless this is undone."""
        name = self._problem.experiments[self._problem.catalogue.number(experiment)].name
        with self._writing() as events:
            if all(event.experiment != name for event in self._ledger.of_kind("rule-out")):
                events.append(Event(self._ledger.last + 1, now(), "rule-out", name))

    def undo(self, number: int | None = None) -> Event:
        """Withdraw the last entry in force, or the one with this number, and return it."""
        with self._writing() as events:
            latest = max((event.number for event in self._ledger.in_force()), default=0)
            wanted = latest if number is None else number
            if not isinstance(wanted, Integral) or (old := self._ledger.find(int(wanted))) is None:
                entry = "nothing" if number is None else f"no entry {number!r}"
                raise InputError(f"there is {entry} to undo.")
            events.append(_undoing(old, self._ledger.last + 1))
        return old

    def run(
        self,
        measure: Callable[[ExperimentName], object],
        most: int = MAX_STEPS,
        *,
        confirm: bool = False,
    ) -> Status:
        """Ask, call `measure` with the experiment's name, and tell, until the plan is to stop.

        `confirm` is passed to `tell`.
        """
        if not callable(measure):
            raise wrong_type("`measure`", "a function", measure)
        if not isinstance(most, Integral):
            raise wrong_type("`most`", "a whole number", most)
        for _ in range(most):
            if (experiment := self.ask()) is None:
                break
            self.tell(experiment, measure(experiment), confirm=confirm)
        return self.status()

    def advice(self, batch: int | None = None) -> Result:
        """What `mocu next` prints: the study's answer under the results, and perhaps a batch."""
        with self._current():
            return self._advice(batch=batch)

    def status(self, full: bool = False) -> Status:
        """Where things stand. `full` adds what a report shows, such as MOCU over time.

        Where no advice can be given it still has the history, and `no_advice` says why.
        """
        with self._current():
            events = self._ledger.in_force()
            try:
                state = events, self._history(), self._pending()
                advice = partial(self._advice, full=full)
                return status_of(self._engine, self._model, self.study.design, *state, advice, full)
            except (NoAdvice, NotTrusted, UnusableStudy) as reason:
                return HistoryOnly(self._source.title, events, reason)

    @property
    def results(self) -> list[tuple[str, str | None]]:
        """Each experiment and its outcome, in order."""
        with self._current():
            return [(event.experiment, event.outcome) for event in self._ledger.of_kind("result")]

    def draws(self, most: int = 10_000) -> tuple[dict[str, NDArray[np.float64 | np.str_]], Floats]:
        """The posterior of the named parameters: an array for each, and weights that sum to 1."""
        if not isinstance(most, Integral) or most < 1:
            raise wrong_type("`most`", "a whole number above 0", most)
        with self._current():
            rows, weights = self._engine.posterior(self._history()).sample(_parameters, most)
        return {name: rows[name] for name in rows.dtype.names}, weights

    def save_draws(self, file: PathLikeText, most: int = MAX_DRAWS) -> int:
        """Write `draws` and their `weight` as CSV, which a prior can name. Returns how many."""
        path = as_path("the file", file)
        if path.suffix.lower() != ".csv" or is_campaign(path):  # so that a slip replaces neither
            raise InputError(f"{path}: the draws need a name of their own that ends in .csv.")
        values, weights = self.draws(most)
        for name in (name for name in values if name.casefold() in WEIGHT):
            raise InputError(
                f"the parameter {name!r} would be taken for the weights of the draws. Name the "
                "campaign itself as `posterior`, or use `draws()` from Python."
            )
        columns = [column.tolist() for column in (*values.values(), weights)]
        write_csv(path, [*values, "weight"], zip(*columns, strict=True))
        return len(weights)

    def close(self) -> None:
        """Release the file and the back end."""
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _problem(self) -> Problem:
        return self._source.problem()

    @property
    def _model(self) -> DecisionModel:
        assert isinstance(self.study.model, DecisionModel)
        return self.study.model

    @cached_property
    def _engine(self) -> Engine:
        problem = self._problem
        with self._explained(only_of_files=True):
            return self._resources.enter_context(closing(Engine(problem, **self._options)))

    def _explained(self, only_of_files: bool = False) -> AbstractContextManager[None]:
        source = self._source
        return nullcontext() if isinstance(source, Study) else source.explained(only_of_files)

    def _trust(self) -> None:
        notice, progress = remember(self._journal.checksum), self._options.get("progress")
        if notice and progress:
            progress(notice, 0, 0)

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
        for event in self._journal.news():
            self._ledger.apply(event)

    def _parse(self, experiment: str, outcome: object) -> Observation:
        return self._problem.catalogue.observation(experiment, outcome)

    def _begun(self, experiment: str) -> Observation:
        """Its outcome means nothing."""
        number, variant = self._problem.catalogue.find(experiment)
        return Observation(number, 0, variant)

    def _observed(self, event: Event) -> Observation:
        """What a stored event stands for. A stricter version may refuse it."""
        self._problem  # noqa: B018 - its errors are not the entry's
        with self._explained(), located(f"entry {event.number}"):
            if event.kind == "result":
                return self._parse(event.experiment, event.outcome)
            return self._begun(event.experiment)

    def _history(self) -> History:
        alike: dict[tuple[str, str | None], Observation] = {}
        for event in self._ledger.events[self._parsed :]:
            if event.kind == "undo":
                self._observations.pop(event.refers_to or 0, None)
            elif event.kind == "result" and self._ledger.find(event.number):
                if (texts := (event.experiment, event.outcome)) not in alike:
                    alike[texts] = self._observed(event)
                self._observations[event.number] = alike[texts]
            self._parsed = event.number
        return tuple(self._observations.values())

    def _pending(self) -> History:
        return tuple(map(self._observed, self._ledger.of_kind("begin")))

    def _ruled_out(self) -> list[int]:
        return [self._observed(event).experiment for event in self._ledger.of_kind("rule-out")]

    def _advice(self, batch: int | None = None, full: bool = False) -> Result:
        posterior = self._posterior(self._history())
        setting = self.study.design, self._findings, self._ruled_out()
        return advise(posterior, *setting, pending=self._pending(), batch=batch, full=full)

    def _findings(self, posterior: Posterior, plan: Plan) -> Findings:
        found = self._model.findings(posterior, plan)
        if isinstance(self._source, StoredStudy) and (correction := self._source.correction):
            return replace(found, sections=(Text(correction), *found.sections))
        return found

    def _adviser(self) -> Adviser:
        posterior = self._posterior(self._history())
        return Adviser(posterior, self.study.design, self._ruled_out(), self._pending())

    def _posterior(self, history: History) -> Posterior:
        posterior = self._engine.posterior(history)
        posterior.require_possible()
        return posterior

    def _record(
        self, told: Sequence[Told], again: bool | None, confirm: bool, file: str | None = None
    ) -> int:
        parsed = []
        for each in told:
            with located(each.place):
                parsed.append(self._parse(each.experiment, each.outcome))
        self._engine  # noqa: B018 - costs may take long, so not while others wait to write
        with self._writing() as events:
            ledger = self._ledger
            unwritten = Ledger()
            new: list[tuple[Told, Observation]] = []
            done = set(map(self._one_shot, set(self._history())))
            under_way = {event: self._observed(event) for event in ledger.of_kind("begin")}
            time = now()
            for each, observation in zip(told, parsed, strict=True):
                name, outcome = self._problem.catalogue.texts(observation)
                ended = self._ended_by(observation, under_way) if under_way else None
                event = Event(
                    number=ledger.last + len(events) + 1,
                    time=time,
                    kind="result",
                    experiment=name,
                    outcome=outcome,
                    id=None if each.id is None else str(each.id),
                    refers_to=ledger.last + 1 if each.place else None,
                    ends=ended.number if ended else None,
                )
                run = self._one_shot(observation)
                with located(each.place):
                    if ledger.is_retry(event, unwritten):
                        continue
                    # Beginning it has already said that this is a run of its own.
                    if again is False and event.id is None and not ended:
                        ledger.require_no_slip(event)
                    if run and run in done and not again and not ended:
                        raise _not_repeatable(run)
                if ended:
                    del under_way[ended]
                done.add(run)
                unwritten.apply(event)
                events.append(event)
                new.append((each, observation))
            if file and not all(event.ends for event in events):
                with located(file):
                    ledger.require_new_import(events)
            surprise = None if confirm else self._surprise(new)
            self._require_possible(new)
            if surprise:
                raise surprise
        return len(events)

    def _ended_by(
        self, result: Observation, under_way: Mapping[Event, Observation]
    ) -> Event | None:
        """The earliest of those with the result's settings, and then with the nearest size."""
        experiment = self._problem.catalogue.experiment
        run = experiment(result)
        apart = {}
        for event, observation in under_way.items():
            begun = experiment(observation)
            same_offer = run.offer is not None and begun.offer is run.offer
            if begun.name == run.name or (
                same_offer and begun.variant.values == run.variant.values
            ):
                apart[event] = abs(begun.variant.size - run.variant.size)
        return min(apart, key=apart.__getitem__, default=None)

    def _one_shot(self, observation: Observation) -> str | None:
        """The experiment that a result uses up, unless it is repeatable."""
        catalogue = self._problem.catalogue
        if catalogue.experiments[observation.experiment].repeatable:
            return None
        number = catalogue.used_up(observation)
        return (
            catalogue.experiment(observation) if number is None else catalogue.experiments[number]
        ).name

    def _surprise(self, new: Sequence[tuple[Told, Observation]]) -> InputError | None:
        """Why to hold the results back, if no model comes near one of them."""
        observations, found = [seen for _, seen in new], None
        with suppress(ImpossibleHistory):  # which has its own message
            found = first_surprise(self._engine, self._history(), observations)
        if found is None:
            return None
        place = new[observations.index(found[0])][0].place
        text = (
            f"{found[1]}. Nothing was recorded. Check it and, if it is right, add `--confirm` "
            "(`confirm=True` from Python)."
        )
        return InputError(f"{place}: {text}" if place else text)

    def _require_possible(self, new: Sequence[tuple[Told, Observation]]) -> None:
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
        """Copy the whole journal, so that entries keep their numbers, ids and imports."""
        with closing(Journal.open(path)) as journal:
            old = Ledger()
            for event in journal.news():
                old.apply(event)
        catalogue = self._problem.catalogue
        offered = {experiment.name for experiment in self._problem.experiments}
        new: list[tuple[Told, Observation]] = []
        with self._writing() as events:
            for event in old.events:
                place = f"{path}: entry {event.number}"
                with located(place):
                    if old.find(event.number) and event.kind == "begin":
                        self._begun(event.experiment)
                    if old.find(event.number) and event.kind == "result":
                        observation = self._parse(event.experiment, event.outcome)
                        new.append(
                            (Told(event.experiment, event.outcome, None, place), observation)
                        )
                        name, outcome = catalogue.texts(observation)
                        event = event._replace(experiment=name, outcome=outcome)
                events.append(event)
            for event in old.of_kind("rule-out"):
                if event.experiment not in offered:
                    events.append(_undoing(event, len(events) + 1))
            if new:
                self._require_possible(new)


def _undoing(event: Event, number: int) -> Event:
    return Event(number, now(), "undo", event.experiment, refers_to=event.number)


def _not_repeatable(name: str) -> InputError:
    return InputError(
        f"{name!r} already has a result, and is not repeatable. Undo that one, or add `--again` "
        "if this is an independent replicate."
    )


def campaign_draws(path: Path, limit: int) -> tuple[Mapping[str, Any], Floats]:
    """The reader of a prior that names a campaign, under the entry point group `mocu.readers`."""
    with Campaign.open(path, actors=0) as campaign:
        return campaign.draws(limit)


def _parameters(held: WeightedBlock) -> Any:
    if not (named := held.workload.parameters(held.block)):
        raise InputError("this kind of study has no named parameters to draw.")
    return np.rec.fromarrays(list(named.values()), dtype=[(k, x.dtype) for k, x in named.items()])

"""A study: a model of some kind and a design, from a TOML file or built in Python."""

import tomllib
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from importlib.metadata import EntryPoints, entry_points
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self, Unpack

from pydantic import (
    BaseModel,
    PrivateAttr,
    SerializeAsAny,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from mocu.engine.backend import Options
from mocu.engine.posterior import Posterior
from mocu.errors import InputError, located, suggestion, wrong_type
from mocu.inputs.schema import DataFile, Schema, explain
from mocu.inputs.text import is_campaign, read_text
from mocu.inputs.user_code import Code
from mocu.planning.design import Design
from mocu.problem import Problem
from mocu.reports.answer import Answer
from mocu.results import Findings, Plan
from mocu.sampling.summary import summary
from mocu.sampling.weights import Estimate

MAX_STUDY_BYTES = 20 * 10**6


@cache
def _kinds() -> EntryPoints:
    return entry_points(group="mocu.kinds")


def kind_names() -> list[str]:
    return sorted(_kinds().names)


def kind_class(name: str) -> "type[Model]":
    return _kinds()[name].load()


class Model(Schema):
    """The `[model]` table. Each kind subclasses this, and is listed in `mocu.kinds`."""

    kind: str
    """Which sort of model this is."""
    _working: Path | None = PrivateAttr(None)

    def model_post_init(self, context: Any) -> None:
        self._working = (context or {}).get("working")

    @cached_property
    def functions(self) -> Code:
        """The user's functions that its keys may name."""
        return Code()


class WithCode(Model):
    """A kind whose `file` is the source of its functions."""

    file: DataFile | None = None
    """Python source. It runs with your rights, as any script does."""
    include: list[DataFile] = []
    """Data files that the source reads, so that campaigns carry them."""

    @cached_property
    def functions(self) -> Code:
        vectorized = getattr(self, "vectorized", False)
        return Code(self.file, vectorized, "file", self._working, bool(self.include))


class WithMeasuringCode(Model):
    """A kind that needs functions only for what its experiments measure."""

    code: DataFile | None = None
    """Python source with the functions that experiments name. It runs with your rights."""
    include: list[DataFile] = []
    """Data files that the source reads, so that campaigns carry them."""
    vectorized: bool = False
    """Those functions get an array for each name, and are not called model by model."""

    @cached_property
    def functions(self) -> Code:
        return Code(self.code, self.vectorized, "code", self._working, bool(self.include))


class DecisionModel(Model):
    """A kind with operators and experiments, so that every policy and campaigns apply."""

    @abstractmethod
    def build(self) -> Problem:
        """Read and check the data, quickly: costs are evaluated later."""

    def findings(self, posterior: Posterior, plan: Plan) -> Findings:
        """What the kind adds to a result."""
        return Findings({})

    def summary(self, posterior: Posterior) -> dict[str, Estimate]:
        """Named posterior quantities, which a campaign follows over time."""
        return summary(posterior)


class OneOffModel(Model):
    """A kind that designs all of its runs at once."""

    DESIGN_KEYS: ClassVar[tuple[str, ...]] = ("seed", "budget")
    """Those keys of `[design]` that apply to it. Others are refused."""

    @abstractmethod
    def solve(self, title: str, design: Design, **options: Unpack[Options]) -> Answer:
        """The kind's own answer."""


class Study(Schema):
    """A model and a design. Make one with `mocu.load`."""

    model: SerializeAsAny[Model]
    """What is uncertain, what can be done, and which experiments are on offer."""
    design: Design = Design()
    """How experiments are chosen."""
    title: str = "study"
    """Heads the answers. By default the file's name."""
    _source: Path | None = PrivateAttr(None)

    @field_validator("model", mode="before")
    @classmethod
    def _of_its_kind(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, Mapping):
            return given
        kind = next(
            (str(value) for key, value in given.items() if str(key).casefold() == "kind"), ""
        )
        name = kind.strip().casefold().replace("_", "-")
        if name not in kind_names():
            cause = f"kind {kind!r} is unknown" if kind else "the key 'kind' is missing"
            raise ValueError(f"{cause}. {suggestion(kind, kind_names())}")
        rest = {key: value for key, value in given.items() if str(key).casefold() != "kind"}
        return kind_class(name).model_validate(rest, context=info.context)

    @model_validator(mode="after")
    def _design_applies(self) -> Self:
        if isinstance(self.model, OneOffModel):
            for key in sorted(self.design.model_fields_set - set(self.model.DESIGN_KEYS)):
                raise ValueError(
                    f"`{key}` does not apply to a {self.model.kind} study, which plans all its "
                    "runs at once. Leave it out."
                )
        return self

    @property
    def source(self) -> Path | None:
        """The file that the study was read from."""
        return self._source

    def problem(self) -> Problem:
        """The study in the engine's terms."""
        with located(self.source):
            if not isinstance(self.model, DecisionModel):
                raise InputError(
                    f"a {self.model.kind} study plans all its runs at once, so it has no sequence "
                    "of experiments. Use `mocu run`."
                )
            problem = self.model.build()
            priced = [experiment.name for experiment in problem.experiments if experiment.price]
            if priced and self.design.price_weight is None and self.design.budget is None:
                raise InputError(
                    f"experiment {priced[0]!r} has a price, so [design] needs `price_weight` "
                    "(cost units for one unit of price), `budget`, or both."
                )
        problem.name = self.title
        return problem

    def contents(self) -> dict[str, Any]:
        """The keys that were given, as nested dictionaries and lists."""
        contents = _given(self)
        contents["model"]["kind"] = self.model.kind
        return contents

    def files(self) -> list[Path]:
        """Every data file that the study names."""
        return list(dict.fromkeys(_paths([self.contents(), self.model.functions.modules])))

    def changed(self, changes: Mapping[str, object]) -> "Study":
        """A copy with new values at dotted keys, such as `model.experiments.0.price`.

        `model.` and `design.` may be left out, and an item of a list may be called by its name.
        """
        if not isinstance(changes, Mapping) or not all(isinstance(key, str) for key in changes):
            raise wrong_type("the changes", "a dictionary with dotted keys", changes)
        contents = self.contents()
        same_model = True
        for key, value in changes.items():
            parts = key.split(".")
            if parts[0] not in Study.model_fields:
                own = parts[0] in type(self.model).model_fields
                parts.insert(
                    0, "design" if parts[0] in Design.model_fields and not own else "model"
                )
            same_model &= parts[0] != "model"
            place: Any = contents
            for part in parts[:-1]:
                step = _step(place, part, key)
                place = place.setdefault(step, {}) if isinstance(place, dict) else place[step]
            place[_step(place, parts[-1], key)] = value
        if same_model:
            contents["model"] = self.model
        return parse(contents, self.source, working=self.model._working)


def _step(place: Any, part: str, key: str) -> Any:
    if isinstance(place, dict):
        return part
    if not isinstance(place, list):
        raise InputError(f"{key}: there is nothing called {part!r} inside {place!r}.")
    names = [str(item.get("name")) if isinstance(item, dict) else "" for item in place]
    if part in names:
        return names.index(part)
    if part.isdecimal() and int(part) < len(place):
        return int(part)
    raise InputError(
        f"{key}: the list has no item {part!r}. {suggestion(part, filter(None, names))}"
    )


def _given(value: Any) -> Any:
    if isinstance(value, BaseModel):
        given = (
            name
            for name in type(value).model_fields
            if name in value.model_fields_set or name == "kind"
        )
        return {name: _given(getattr(value, name)) for name in given}
    if isinstance(value, dict):
        return {key: _given(item) for key, item in value.items()}
    return [_given(item) for item in value] if isinstance(value, list | tuple) else value


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)


StudyLike = Study | Model | Mapping[str, object] | str | PathLike[str]


def load(study: StudyLike, **design: object) -> Study:
    """A study from a file, from a dictionary with the same keys, or from a model alone.

    Keywords that are not None replace keys of its `[design]`.
    """
    if isinstance(study, Model | Mapping):
        study = parse({"model": study} if isinstance(study, Model) else dict(study), None)
    if not isinstance(study, Study | str | PathLike):
        raise wrong_type("a study", "a path, a dictionary, a kind's model or a Study", study)
    if not isinstance(study, Study):
        path = Path(study)
        if is_campaign(path):
            raise InputError(f"{path} is a campaign, not a study. Try `mocu next`.")
        text = read_text(path, MAX_STUDY_BYTES)
        try:
            contents = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path}: not valid TOML: {error}.") from None
        except RecursionError:
            raise InputError(f"{path}: lists or tables are nested too deeply.") from None
        named = any(key.casefold() == "title" for key in contents)
        study = parse(contents if named else contents | {"title": path.stem}, path, text)
    changes = {f"design.{key}": value for key, value in design.items() if value is not None}
    return study.changed(changes) if changes else study


def parse(
    contents: Mapping[str, Any], source: Path | None, text: str = "", working: Path | None = None
) -> Study:
    """Validate a study's contents.

    `text` serves only to find the line of an error. `working` is the folder that its code runs in.
    """
    context = {"folder": source.parent if source else Path(), "working": working}
    try:
        study = Study.model_validate(contents, context=context)
    except ValidationError as error:
        with located(source):
            raise InputError(explain(error, text)) from None
    study._source = source
    return study

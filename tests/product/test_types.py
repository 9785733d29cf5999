"""What an editor shows: types without `Any`, docstrings, and the JSON Schema of study files."""

import ast
import dataclasses
import inspect
import re
import textwrap
import tomllib
import typing
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import mocu
from mocu.examples import FOLDER
from mocu.reports.answer import Answer
from mocu.study import DecisionModel, kind_class, kind_names

SCHEMA = mocu.schema()
MANUAL = sorted((Path(__file__).parents[2] / "docs").glob("*.md"))
STUDIES = {path.stem: path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.toml"))}
for page in MANUAL:
    blocks = re.findall(r'```toml title="(.+?)"\n(.*?)```', page.read_text(encoding="utf-8"), re.S)
    STUDIES |= {f"{page.stem}: {title}": text for title, text in blocks}


def tables_below(reference, found):
    for name in re.findall(r"#/\$defs/([^']+)'", repr(reference)):
        if name not in found:
            found[name] = SCHEMA["$defs"][name]
            tables_below(found[name], found)
    return found


def reference_to(kind):
    return SCHEMA["properties"]["model"]["oneOf"][kind_names().index(kind)]


@pytest.mark.parametrize("kind", kind_names())
def test_every_key_is_described(kind):
    tables = tables_below([reference_to(kind), SCHEMA["properties"]["design"]], {})
    keys = {
        f"{name}.{key}": each
        for name, table in tables.items()
        for key, each in table.get("properties", {}).items()
    }
    assert [name for name, each in (tables | keys).items() if not each.get("description")] == []
    own = next(iter(tables.values()))
    assert set(own["properties"]) == set(kind_class(kind).model_fields)


@pytest.mark.parametrize("name", STUDIES)
def test_the_schema_takes_what_people_write(name):
    study = tomllib.loads(STUDIES[name])
    own = reference_to(study["model"]["kind"]) | {"$defs": SCHEMA["$defs"]}
    jsonschema.validate(study["model"], own)  # for a readable failure
    jsonschema.validate(study, SCHEMA)
    study["model"]["misspelt"] = 1
    assert not jsonschema.Draft202012Validator(SCHEMA).is_valid(study)


def documented_attributes(cls):
    body = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0].body
    return {
        above.target.id
        for above, below in pairwise(body)
        if isinstance(above, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def hints(owner):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from mocu.reports.answer import Json

    return typing.get_type_hints(owner, localns={"Axes": Axes, "Canvas": Figure, "Json": Json})


def faults(hint, place, seen):
    """Each `Any` and each missing docstring that can be reached from a type."""
    origin = typing.get_origin(hint) or hint
    if hint is typing.Any or hint in (dict, list, tuple):
        yield f"{place} is untyped"
    if origin is not np.ndarray and not isinstance(origin, typing.TypeVar):
        for argument in hint if isinstance(hint, list) else typing.get_args(hint):
            yield from faults(argument, place, seen)
    if not isinstance(origin, type) or not origin.__module__.startswith("mocu") or origin in seen:
        return
    seen.add(origin)
    name, ours = origin.__name__, [c for c in origin.__mro__ if c.__module__.startswith("mocu")]
    if (origin.__doc__ or f"{name}(").startswith(f"{name}("):  # a dataclass makes one up
        yield f"{name} has no docstring"
    # The keys of a typed dictionary and the parts of a section are explained with their class.
    plain = typing.is_typeddict(origin) or origin.__module__ == "mocu.reports.document"
    explained = set() if plain else set().union(*map(documented_attributes, ours))
    for key, each in hints(origin).items():
        if not key.startswith("_") and not key.isupper():
            yield from faults(each, f"{name}.{key}", seen)
            if key not in explained and not plain:
                yield f"{name}.{key} has no docstring"
    for key, member in (item for cls in ours for item in vars(cls).items()):
        member = member.func if isinstance(member, cached_property) else member
        member = getattr(member, "fget", getattr(member, "__func__", member))
        if inspect.isfunction(member) and not key.startswith("_"):
            yield from faults(hints(member).get("return"), f"{name}.{key}()", seen)
            if not inspect.getdoc(getattr(origin, key)):
                yield f"{name}.{key}() has no docstring"


@pytest.mark.parametrize("kind", kind_names())
def test_a_kinds_answer_is_typed_and_explained(kind):
    model = kind_class(kind)
    if issubclass(model, DecisionModel):
        answer = mocu.Result[typing.get_args(hints(model.findings)["return"]) or dict[str, int]]
    else:
        answer = hints(model.solve)["return"]
        assert dataclasses.is_dataclass(answer) and issubclass(answer, Answer)
    assert list(faults(answer, kind, set())) == []


@pytest.mark.parametrize(
    "function",
    [
        *("run", "simulate", "vary", "report", "check", "schema"),
        *("Campaign.status", "Campaign.ask", "Campaign.undo", "Campaign.draws"),
        *("models.classifier.classify", "models.boolean_network.inspect"),
    ],
)
def test_other_answers_are_typed_and_explained(function):
    from pkgutil import resolve_name

    found = resolve_name(f"mocu.{function}")
    assert inspect.getdoc(found)
    assert list(faults(hints(found)["return"], function, set())) == []


@pytest.mark.parametrize("name", mocu.__all__)
def test_every_public_object_has_a_docstring(name):
    found = getattr(mocu, name)
    members = vars(found).items() if isinstance(found, type) else ()
    public = [key for key, _ in members if not key.startswith(("_", "model_"))]
    methods = [getattr(found, key) for key in public if callable(getattr(found, key))]
    assert [each for each in (found, *methods) if not inspect.getdoc(each)] == []

"""The values that a study depends on but does not state, so that a campaign can keep them.

A campaign stores what was typed, and beside it the defaults of its day. On opening, a stored
default is passed on only where it differs from today's, as validators tell typed keys from others.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import numpy as np
from pydantic.fields import FieldInfo

from mocu.campaigns.first_defaults import FIRST_SAMPLED_ROWS, FIRST_SAMPLES, first_defaults
from mocu.inputs.schema import Schema
from mocu.problem import Problem
from mocu.study import Model, Study

Defaults = dict[str, dict[str, Any]]
"""For each place, such as `design` or `table.experiments`, the default of each key."""


def _below(place: str, key: str) -> str:
    """A table that nests in itself, as a mixture does, has one place at any depth."""
    return place if place.endswith(f".{key}") else f"{place}.{key}"


def _default(field: FieldInfo) -> Any:
    """As JSON would give it back. Raises TypeError for what JSON cannot hold, or no default."""
    return json.loads(json.dumps(field.get_default(call_default_factory=True)))


def _tables(value: Any, place: str) -> Iterator[tuple[str, type[Schema]]]:
    if isinstance(value, Schema):
        yield place, type(value)
        for key in type(value).model_fields:
            yield from _tables(getattr(value, key), _below(place, key))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tables(item, place)


def defaults_of(study: Study) -> Defaults:
    """Today's defaults of every table in the study."""
    defaults: Defaults = {}
    tables = [*_tables(study.design, "design"), *_tables(study.model, study.model.kind)]
    for place, table in dict.fromkeys(tables):
        for key, field in table.model_fields.items():
            with suppress(TypeError):
                defaults.setdefault(place, {})[key] = _default(field)
    return defaults


def with_defaults(typed: Any, annotation: Any, place: str, stored: Defaults) -> Any:
    """What was typed at a place, with those of a campaign's defaults that are not today's."""
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        for each in inner:
            typed = with_defaults(typed, each, place, stored)
    elif origin is list and isinstance(typed, list):
        typed = [with_defaults(item, inner[0], place, stored) for item in typed]
    elif origin is dict and isinstance(typed, dict):
        typed = {key: with_defaults(item, inner[1], place, stored) for key, item in typed.items()}
    elif isinstance(annotation, type) and issubclass(annotation, Schema):
        fields = annotation.model_fields
        if isinstance(typed, dict) and typed.keys() <= fields.keys():
            typed = _changed(fields, first_defaults(place) | stored.get(place, {})) | {
                key: with_defaults(item, fields[key].annotation, _below(place, key), stored)
                for key, item in typed.items()
            }
    return typed


def _changed(fields: Mapping[str, FieldInfo], earlier: Mapping[str, Any]) -> dict[str, Any]:
    changed = {key: value for key, value in earlier.items() if key in fields}
    for key in list(changed):
        with suppress(TypeError):
            if _default(fields[key]) == changed[key]:
                del changed[key]
    return changed


def worked_out(model: Model, problem: Problem) -> dict[str, Any]:
    """Keys of the model that were left for code to decide, with what it decided."""
    drawn = problem.models if problem.sampled else None
    decided: dict[str, Any] = {"samples": drawn}
    match model.kind:
        case "table":
            decided = {"sampled": problem.sampled}
        case "classifier":
            decided = {"models": drawn}
        case "boolean-network":
            decided["method"] = "simulation" if problem.simulated else "exact"
        case "knowledge-network" if any(experiment.offer for experiment in problem.experiments):
            # After a cohort's result each draw is far dearer, and so fewer are made.
            decided = {}
    return {
        key: value
        for key, value in decided.items()
        if value is not None and getattr(model, key, "") in (None, "auto")
    }


def worked_out_at_first(model: Model, problem: Problem) -> dict[str, Any]:
    """Those of `worked_out` that version 0.1.0, which stored none, decided in another way."""
    today = worked_out(model, problem)
    first = dict[str, Any]()
    if model.kind == "python" and "samples" in today:
        first["samples"] = FIRST_SAMPLES
    if model.kind == "table" and "sampled" in today:
        weighted = getattr(model, "weight", None) is not None
        is_long = problem.models >= FIRST_SAMPLED_ROWS
        first["sampled"] = is_long and (not weighted or _is_scattered(problem))
    return {key: value for key, value in first.items() if value != today[key]}


def corrected_since_first(model: Model) -> str | None:
    """What a campaign of version 0.1.0 must be told, where no key brings its old default back."""
    if model.kind != "classifier" or getattr(model, "family", None) == "table":
        return None
    if any(prior.informs for prior in getattr(model, "classes", ())):
        return None
    return (
        "This campaign was started by mocu 0.1.0, whose default prior for a classifier was far too "
        "sure. It now uses the corrected one, so its advice may differ from what it gave then."
    )


def _is_scattered(problem: Problem) -> bool:
    """Whether hardly any two models agree on some parameter."""
    named = problem.parameters(problem.evaluate(0, problem.read(0)))
    numbers = (x for name, x in named.items() if name not in problem.categories)
    return any(len(np.unique(x)) > len(x) / 2 for x in numbers)

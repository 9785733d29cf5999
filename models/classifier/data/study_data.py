"""A study's samples, from its files or arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import InputError, located, suggestion
from mocu.inputs.tables import MISSING, fold
from mocu.models.classifier.data.expression import ExpressionTable, listing, matched
from mocu.models.classifier.data.labels import LABEL_NAMES, LabelSheet, label_column
from mocu.models.classifier.data.samples import UNLABELLED, Samples, numbered
from mocu.models.classifier.schema import Classifier


@dataclass(frozen=True)
class StudyData:
    classes: tuple[str, ...]
    training: Samples
    pool: Samples
    """The samples without labels."""
    source: Samples | None
    notes: tuple[str, ...]
    """What was left out, and why."""


def read(spec: Classifier) -> StudyData:
    notes: list[str] = []
    if spec.data is None:
        features = tuple(spec.features or _implied_features(spec))
        data = _unlabelled(np.empty((0, len(features))), features, ())
        texts = list[str]()
    else:
        data, texts = _read(spec, "data", spec.labels, spec.features, notes)
    stated = {fold(prior.name): prior.name for prior in spec.classes}
    found = {fold(text): text for text in texts[::-1] if fold(text) not in (*MISSING, *stated)}
    classes = (*stated.values(), *sorted(found.values(), key=fold))
    data.labels[:] = _numbers(texts, classes)
    notes += _likely_misspelt(classes, data.labels)
    pool = data.rows(data.labels == UNLABELLED)
    source = None
    if spec.pool is not None:
        more = _read(spec, "pool", None, data.features, notes)[0]
        if twice := sorted({*more.names} & {*pool.names}):
            raise InputError(f"pool: {listing(twice)} also in `data` without a label. Keep one.")
        pool = pool.joined(more) if len(pool) else more
    if spec.source is not None:
        source, texts = _read(spec, "source", spec.source_labels, data.features, notes)
        with located("source"):
            source.labels[:] = _numbers(texts, classes)
        source = source.rows(source.labels != UNLABELLED)
    return StudyData(classes, data.rows(data.labels != UNLABELLED), pool, source, tuple(notes))


def _unlabelled(
    values: Floats, features: Sequence[str], names: Sequence[str], depths: Floats | None = None
) -> Samples:
    return Samples(values, np.full(len(values), UNLABELLED), tuple(features), depths, tuple(names))


def _numbers(texts: Sequence[str], classes: Sequence[str]) -> list[int]:
    numbers = dict.fromkeys(MISSING, UNLABELLED) | {fold(name): k for k, name in enumerate(classes)}
    if strange := sorted({text for text in texts if fold(text) not in numbers}):
        raise InputError(f"class {listing(strange)} is not among {listing(classes)}.")
    return [numbers[fold(text)] for text in texts]


def _likely_misspelt(classes: Sequence[str], labels: Ints) -> list[str]:
    """`ER+` and `ER-` are also alike, so this is only a note."""
    sizes = np.bincount(labels[labels != UNLABELLED], minlength=len(classes))
    larger = [name for name, size in zip(classes, sizes, strict=True) if size > 1]
    return [
        f"Class {name!r} has one sample. If it is {alike[0]!r}, correct its label."
        for name, size in zip(classes, sizes, strict=True)
        if size == 1 and (alike := get_close_matches(name, larger, 1, 0.8))
    ]


def _implied_features(spec: Classifier) -> Sequence[str]:
    if any(prior.pathways for prior in spec.classes):
        raise InputError("without `data`, pathways need `features`: the names of the genes.")
    sized = (x for p in spec.classes for x in (p.mean, p.mean_sd, p.scatter, p.covariance))
    return numbered(next((len(x) for x in sized if isinstance(x, list)), 1))


def _read(
    spec: Classifier, key: str, labels: Any, features: Sequence[str] | None, notes: list[str]
) -> tuple[Samples, list[str]]:
    """The samples under a key of the study, and the text of each one's label."""
    given = getattr(spec, key)
    if not isinstance(given, Path):
        with located(key):
            samples = _from_array(spec, given, features, "sample " if key == "data" else f"{key} ")
            return samples, [] if key == "pool" else _listed(labels, samples.names)
    sheet = LabelSheet(labels, spec.label) if isinstance(labels, Path) else None
    known = features or ([spec.label] if spec.label else LABEL_NAMES)
    table = ExpressionTable(
        given, spec.samples_in if key == "data" else "auto", sheet.names if sheet else (), known
    )
    aside = table.find([spec.depth] if spec.depth else [])
    if sheet or key == "pool":
        texts = sheet.labels_of(table) if sheet else []
    elif labels is not None:
        texts = _listed(labels, table.samples)
    else:
        aside += table.find([spec.label]) if spec.label else [label_column(table.variables, given)]
        texts = table.text(aside[-1])
    if sheet and not features:  # a copy of the labels must not become a feature
        aside += [k for k, name in enumerate(table.variables) if fold(name) == fold(sheet.title)]
    chosen = table.find(features) if features else table.numeric(but=aside)
    values = table.numbers(chosen + aside[: bool(spec.depth)])
    notes += table.notes
    names = features or [table.variables[k] for k in chosen]
    depths = None
    if spec.depth:
        values, depths = values[:, :-1], values[:, -1]
        if not (good := depths > 0).all():
            raise InputError(
                f"{given}: sample {table.samples[good.argmin()]!r} needs a positive depth."
            )
    return _unlabelled(values, names, table.samples, depths), texts


def _from_array(spec: Classifier, given: Any, features: Sequence[str] | None, stem: str) -> Samples:
    try:
        values = np.array(given, float)
    except (TypeError, ValueError):
        raise InputError("must be a table of numbers, with NaN where one is missing.") from None
    if values.ndim != 2 or np.isinf(values).any():
        raise InputError("must be a (samples, features) array without infinities.")
    if spec.depth:
        raise InputError("`depth` names a column of a file. With arrays, use `CountClassifier`.")
    values = values.T if spec.samples_in == "columns" else values
    names: Sequence[str] = numbered(len(values), stem)
    if hasattr(given, "columns"):
        frame = given.T if spec.samples_in == "columns" else given
        names = list(map(str, frame.index))
        titles = list(map(str, frame.columns))
        if len(set(names)) < len(names) or len(set(titles)) < len(titles):
            raise InputError("every sample and every feature needs a name of its own.")
        features = features or titles
        places = matched(features, titles)
        if absent := [name for name, k in zip(features, places, strict=True) if k is None]:
            raise InputError(
                f"there is no feature {listing(absent)}. {suggestion(absent[0], titles)}"
            )
        values = values[:, np.array(places, int)]
    features = features or numbered(values.shape[1])
    if len(features) != values.shape[1]:
        raise InputError(f"has {values.shape[1]} features, where {len(features)} are expected.")
    return _unlabelled(values, features, names)


def _listed(labels: Any, names: Sequence[str]) -> list[str]:
    """A series whose index names the samples is matched by it. Anything else is in their order."""
    count = len(names)
    if hasattr(labels, "iloc") and labels.ndim == 1:
        index = list(map(str, labels.index))
        labels = labels.to_numpy(object, na_value=None)
        if len(set(index) & set(names)) == len(index):
            by_name = dict(zip(index, labels, strict=True))
            labels = [by_name.get(name) for name in names]
        elif not set(index).isdisjoint(names):
            strange = [name for name in index if name not in names]
            cause = f"there is no sample {listing(strange)}" if strange else "a name is repeated"
            raise InputError(f"in the index of the labels, {cause}.")
    if labels is None or isinstance(labels, Path) or np.shape(labels) != (count,):
        raise InputError(f"the labels must be a list of {count}, one for each sample.")
    whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in labels)
    return ["" if label is None else str(label) for label in whole]

"""A study's samples, from its tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from mocu.arrays import Floats, Ints
from mocu.errors import InputError, located
from mocu.inputs.schema import TableFile
from mocu.inputs.tables import fold, no_label_marks
from mocu.models.classifier.data.expression import ExpressionTable, listing
from mocu.models.classifier.data.labels import LABEL_NAMES, LabelTable, label_column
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
    informed = any(prior.informs for prior in spec.classes)
    only_pool = spec.data is None and spec.pool is not None and not informed
    if only_pool:
        data, texts = _read(spec, "pool", None, spec.features, notes)
    elif spec.data is None:
        features = tuple(spec.features or _implied_features(spec))
        data = _unlabelled(np.empty((0, len(features))), features, ())
        texts = list[str]()
    else:
        data, texts = _read(spec, "data", spec.labels, spec.features, notes)
    stated = {fold(prior.name): prior.name for prior in spec.classes}
    found = {fold(text): text for text in texts[::-1] if text and fold(text) not in stated}
    classes = (*stated.values(), *sorted(found.values(), key=fold))
    data.labels[:] = _numbers(texts, classes)
    notes += _likely_misspelt(classes, data.labels)
    if "-1" in found and len(classes) > 2:
        notes.append("'-1' is read as a class. If it stands for no label, give it as `unlabelled`.")
    pool = data.rows(data.labels == UNLABELLED)
    source = None
    if spec.pool is not None and not only_pool:
        more = _read(spec, "pool", None, data.features, notes)[0]
        if twice := sorted({*more.names} & {*pool.names}):
            raise InputError(f"pool: {listing(twice)} also in `data` without a label. Keep one.")
        pool = pool.joined(more)
    if spec.source is not None:
        source, texts = _read(spec, "source", spec.source_labels, data.features, notes)
        with located("source"):
            source.labels[:] = _numbers(texts, classes)
        source = source.labelled()
    return StudyData(classes, data.labelled(), pool, source, tuple(notes))


def _unlabelled(
    values: Floats, features: Sequence[str], names: Sequence[str], depths: Floats | None = None
) -> Samples:
    return Samples(values, np.full(len(values), UNLABELLED), tuple(features), depths, tuple(names))


def _numbers(texts: Sequence[str], classes: Sequence[str]) -> list[int]:
    numbers = {"": UNLABELLED} | {fold(name): k for k, name in enumerate(classes)}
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


def _marks(spec: Classifier, texts: Sequence[str]) -> set[str]:
    """The folded labels that stand for none."""
    stated = (prior.name for prior in spec.classes)
    return no_label_marks(texts, stated) | set(map(fold, spec.unlabelled))


def _awaits_labels(spec: Classifier, table: ExpressionTable) -> bool:
    """Whether the classes are named, and nothing in the table could be their labels."""
    classes = {fold(prior.name) for prior in spec.classes}
    if (
        spec.label
        or len(classes) < 2
        or not set(LABEL_NAMES).isdisjoint(map(fold, table.variables))
    ):
        return False
    possible = classes | _marks(spec, ())
    cells = (set(map(fold, table.text(k))) for k in range(len(table.variables)))
    return not any(found <= possible and found & classes for found in cells)


def _read(
    spec: Classifier, key: str, labels: object, features: Sequence[str] | None, notes: list[str]
) -> tuple[Samples, list[str]]:
    """The samples under a key of the study, and the text of each one's label, or ""."""
    given = getattr(spec, key)
    in_file = isinstance(given, Path | TableFile)
    listed = None if labels is None else LabelTable(labels, spec.label)
    with located(None if in_file else key):
        table = ExpressionTable(
            given,
            spec.samples_in if key == "data" or isinstance(given, np.ndarray) else "auto",
            listed.hints if listed else (),
            features or ([spec.label] if spec.label else LABEL_NAMES),
            "sample" if key == "data" else key,
        )
        aside = table.find([spec.depth] if spec.depth else [])
        texts = [""] * len(table.samples)
        if listed:
            texts = listed.labels_of(table, _marks(spec, listed.texts))
            # A copy of the labels must not become a feature.
            aside += [k for k, x in enumerate(table.variables) if fold(x) == fold(listed.title)]
        elif key != "pool" and not (key == "data" and _awaits_labels(spec, table)):
            if spec.label:
                aside += table.find([spec.label])
            else:
                aside.append(label_column(table.variables, table.where))
            texts = table.text(aside[-1])
        chosen = table.find(features) if features and not table.nameless else table.features(aside)
        if features and len(features) != len(chosen):
            raise InputError(
                f"{table.where} has {len(chosen)} features, where {len(features)} are expected."
            )
        values = table.numbers([*chosen, aside[0]] if spec.depth else chosen)
    notes += table.notes
    depths = None
    if spec.depth:
        values, depths = values[:, :-1], values[:, -1]
        if not (good := depths > 0).all():
            raise InputError(
                f"{table.where}: sample {table.samples[good.argmin()]!r} needs a positive depth."
            )
    marks = _marks(spec, texts)
    names = features or [table.variables[k] for k in chosen]
    samples = _unlabelled(values, names, table.samples, depths)
    return samples, ["" if fold(text) in marks else text for text in texts]

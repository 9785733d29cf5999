"""A study as JSON and named files, and back. Nothing is pickled.

A data file becomes {"$file": name} and an array {"$array": name}. A Python object, such as a
function, becomes {"$python": its name}, and must be supplied again when the campaign is opened.
"""

import json
import os
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from mocu.errors import InputError, MocuError
from mocu.inputs.files import digest
from mocu.study import Model, Study, kind_names

PART_BYTES = 1 << 24
FORMAT_1_IMPLIED = '{"version": "0.1.0"}'

Part = tuple[str, int, bytes]
"""A file's name, the number of this part of it, and the part."""


class Implied(TypedDict, total=False):
    """What a study depends on, beside what was typed. Format 1 has none of it."""

    version: str
    """Of the mocu that started the campaign."""
    defaults: dict[str, dict[str, Any]]
    """From `defaults.defaults_of`."""
    worked_out: dict[str, Any]
    """From `defaults.worked_out`."""
    folder: str
    """Among the stored files, the folder that the study's code runs in."""


class Packed(NamedTuple):
    contents: str
    """The keys that were typed, as JSON."""
    files: dict[str, Path | bytes]
    implied: str = "{}"
    """`Implied`, as JSON."""


def pack(study: Study, implied: Implied | None = None) -> Packed:
    """Files keep their places relative to each other, so that source finds what lies beside it.

    With `implied`, they also keep their places in the current folder, if code may look there.
    """
    paths = {path: Path(os.path.normpath(path)) for path in study.files()}
    top = _common_folder([path.parent for path in paths.values()])
    if implied is not None and study.model.functions.file:
        working = study.model.functions.folder or Path.cwd()
        if study.model.functions.reads_files and top.is_relative_to(working):
            top = working
        working = working if working.is_relative_to(top) else top
        implied = implied | {"folder": _name(working, top)}
    names = {path: _name(plain, top) for path, plain in paths.items()}
    files: dict[str, Path | bytes] = {name: path for path, name in names.items()}

    def stand_in(value: Any) -> Any:
        if isinstance(value, Path):
            return {"$file": names[value]}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            np.save(saved := BytesIO(), value, allow_pickle=False)
            files[name := f"arrays/{len(files)}.npy"] = saved.getvalue()
            return {"$array": name}
        return {"$python": getattr(value, "__name__", type(value).__name__)}

    contents = study.contents()
    if study.model.kind not in kind_names():
        contents["model"]["kind"] = {"$python": type(study.model).__name__}
    return Packed(json.dumps(contents, default=stand_in), files, json.dumps(implied or {}))


def _common_folder(folders: list[Path]) -> Path:
    if len({folder.anchor for folder in folders}) > 1:
        raise InputError("the study's files lie on several drives. Move them onto one.")
    return Path(os.path.commonpath(folders) if folders else "")


def _name(path: Path, top: Path) -> str:
    return ("files" / path.relative_to(top)).as_posix()


def holds_objects(contents: str) -> bool:
    return '{"$python": ' in contents


def study_digest(model: Model) -> str | None:
    """Changes with any key of the model, and with any file that it names or imports.

    None if it holds Python objects, whose content is unknown.
    """
    contents, files, _ = pack(Study(model=model))
    return None if holds_objects(contents) else digest(contents, *files.values())


def parts(packed: Packed) -> Iterator[Part]:
    """In the order in which SQLite sorts them."""
    for name, content in sorted(packed.files.items()):
        with BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
            yield name, 0, file.read(PART_BYTES)
            for number, part in enumerate(iter(lambda: file.read(PART_BYTES), b""), 1):
                yield name, number, part


def written(files: Iterable[Part], folder: Path) -> Iterator[Part]:
    """Pass the parts on, after writing each into the folder."""
    for name, number, content in files:
        try:
            place(folder, name).parent.mkdir(parents=True, exist_ok=True)
            with place(folder, name).open("ab") as file:
                file.write(content)
        except OSError as error:
            cause = f"the campaign's data cannot be unpacked into {folder}: {error.strerror}"
            raise MocuError(f"{cause}. Nothing was changed.") from None
        yield name, number, content


def place(folder: Path, name: str) -> Path:
    if "\0" in name or not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise InputError(f"the campaign is damaged: it holds a file called {name!r}.")
    return folder / name


def unpack(contents: str, folder: Path) -> dict[str, Any]:
    """The keys that were typed. `folder` holds the files."""

    def restored(table: dict[str, Any]) -> Any:
        match list(table.items()):
            case [("$file", name)]:
                return place(folder, name)
            case [("$array", name)]:
                return np.load(place(folder, name), allow_pickle=False)
        return table

    return dict(json.loads(contents, object_hook=restored))

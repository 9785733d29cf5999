"""A study as JSON and named files, and back. Nothing is pickled.

A data file becomes {"$file": name} and an array {"$array": name}. A Python object, such as a
function, becomes {"$python": its name}, and must be supplied again when the campaign is opened.
"""

import json
import os
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mocu.errors import InputError
from mocu.inputs.files import digest
from mocu.study import Model, Study, kind_names, parse


class Packed(NamedTuple):
    contents: str
    files: dict[str, Path | bytes]


def pack(study: Study) -> Packed:
    """Files keep their places relative to each other, so that source finds what lies beside it."""
    paths = {path: Path(os.path.normpath(path)) for path in study.files()}
    top = os.path.commonpath([path.parent for path in paths.values()]) if paths else ""
    names = {path: f"files/{plain.relative_to(top).as_posix()}" for path, plain in paths.items()}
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
    return Packed(json.dumps(contents, default=stand_in), files)


def study_digest(model: Model) -> str | None:
    """Changes with any key of the model, and with any file that it names or imports.

    None if it holds Python objects, whose content is unknown.
    """
    contents, files = pack(Study(model=model))
    return None if '{"$python": ' in contents else digest(contents, *files.values())


def place(folder: Path, name: str) -> Path:
    if not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise InputError(f"the campaign is damaged: it holds a file called {name!r}.")
    return folder / name


def unpack(contents: str, folder: Path, source: Path) -> Study:
    """`folder` holds the files."""

    def restored(table: dict[str, Any]) -> Any:
        match list(table.items()):
            case [("$file", name)]:
                return place(folder, name)
            case [("$array", name)]:
                return np.load(place(folder, name), allow_pickle=False)
            case [("$python", name)]:
                raise InputError(
                    f"{source}: its study uses the Python object {name!r}, which a file cannot "
                    "hold. Open it with `mocu.Campaign.open(path, study)`."
                )
        return table

    return parse(json.loads(contents, object_hook=restored), source)

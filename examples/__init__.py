"""The bundled example studies."""

from os import PathLike
from pathlib import Path

from mocu.errors import InputError, suggestion
from mocu.inputs.files import write_new

FOLDER = Path(__file__).parent


def descriptions() -> dict[str, str]:
    """Each example's name, and the comment that opens its file."""
    studies = sorted(FOLDER.glob("*.toml"))
    return {p.stem: p.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ") for p in studies}


def write(name: str, folder: str | PathLike[str] = ".") -> Path:
    """Copy an example and its data into `folder`, overwriting nothing. Returns the study's path."""
    from mocu.study import load

    study = FOLDER / f"{name.removesuffix('.toml').replace('-', '_')}.toml"
    if study.stem not in descriptions() or study.parent != FOLDER:
        raise InputError(f"there is no example {name!r}. {suggestion(name, descriptions())}")
    write_new({Path(folder) / file.name: file for file in (study, *load(study).files())})
    return Path(folder) / study.name

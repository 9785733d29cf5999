"""What every table of a study file shares: strict keys, and paths relative to the study."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    ValidationError,
    ValidationInfo,
    WrapValidator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from mocu.errors import InputError, suggestion
from mocu.inputs.frames import Arrays, as_arrays


class Schema(BaseModel):
    """Keys and fixed words may be in any letter case. Unknown keys are refused."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        arbitrary_types_allowed=True,
        allow_inf_nan=False,
        defer_build=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields, clean = {name.casefold(): name for name in cls.model_fields}, {}
        for key, value in given.items():
            name = (
                key
                if key in cls.model_fields
                else fields.get(str(key).casefold().replace("-", "_"))
            )
            if name is None or name in clean:
                cause = (
                    f"unknown key. {suggestion(str(key), fields)}"
                    if name is None
                    else "given twice."
                )
                raise PydanticCustomError("key", "{cause}", {"key": str(key), "cause": cause})
            annotation = cls.model_fields[name].annotation
            if get_origin(annotation) is Literal and isinstance(value, str):
                words = {str(word).casefold(): word for word in get_args(annotation)}
                value = words.get(value.strip().casefold(), value)
            clean[name] = value
        return clean


def listed(given: Any) -> Any:
    """One value where a list is expected is a list of one; arrays and ranges are lists too."""
    given = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(given, range):
        return list(given)
    return [given] if isinstance(given, str | int | float) or callable(given) else given


def _existing(path: Path, info: ValidationInfo) -> Path:
    return _existing_file(_folder(info) / path.expanduser())


def _folder(info: ValidationInfo) -> Path:
    """The study's own."""
    return (info.context or {}).get("folder", Path())


def _existing_file(path: Path) -> Path:
    if not path.is_file():
        others = (other.name for other in path.parent.glob("*") if other.is_file())
        raise InputError(f"there is no file {str(path)!r}. {suggestion(path.name, others)}")
    return path.absolute()


DataFile = Annotated[Path, AfterValidator(_existing)]
"""A file that the study reads. Campaigns and examples carry every such file with them."""


def _files(given: Any, info: ValidationInfo) -> Any:
    return _matching_files(given, _folder(info))


def _matching_files(given: Any, folder: Path) -> Any:
    """A pattern's files come in the order of their numbers: chain 2 before chain 10."""
    if isinstance(given, str | PathLike):
        given = [given]
    if not _is_paths(given):
        return given
    paths: list[Path] = []
    for each in given:
        path = folder / Path(each).expanduser()
        if "*" not in str(each) or path.is_file():
            paths.append(_existing_file(path))
            continue
        pattern = Path(each).expanduser()
        root = Path(pattern.anchor) if pattern.anchor else folder
        found = [x.absolute() for x in root.glob(str(pattern.relative_to(pattern.anchor)))]
        if not (found := [x for x in found if x.is_file()]):
            raise InputError(f"no file matches {str(path)!r}.")
        paths += sorted(found, key=lambda x: re.sub(r"\d+", lambda n: n[0].zfill(20), str(x)))
    if len(set(paths)) < len(paths):
        raise InputError(f"the file {str(max(paths, key=paths.count))!r} is listed twice.")
    return paths[0] if len(paths) == 1 else tuple(paths)


def _is_paths(given: Any) -> bool:
    several = given if isinstance(given, list | tuple) else [given]
    return bool(several) and all(isinstance(each, str | PathLike) for each in several)


class TableFile(Schema):
    """A table's file, with what cannot be told from it."""

    file: Annotated[
        Path | tuple[Path, ...], BeforeValidator(_files, json_schema_input_type=str | list[str])
    ]
    """A path. A list or a pattern of files with the same columns gives all their rows, in order."""
    sheet: str | int | None = None
    """A workbook's sheet: its name, or its number from 1."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where no number shows whether `12.500` has one."""
    header: bool | None = None
    """Whether the first row names the columns, where it could also be data."""

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files, in order."""
        return (self.file,) if isinstance(self.file, Path) else self.file


def _table_source(given: Any, folder: Path) -> Path | TableFile | Arrays:
    if isinstance(given, TableFile):
        return given
    if _is_paths(given):
        files = _matching_files(given, folder)
        return files if isinstance(files, Path) else TableFile(file=files)
    if isinstance(given, Mapping):
        keys = {str(key).casefold(): value for key, value in given.items()}
        file = keys.pop("file", None)
        if _is_paths(file) and all(isinstance(x, str | int | None) for x in keys.values()):
            return TableFile.model_validate(dict(given), context={"folder": folder})
    return as_arrays(given)


def table_source(given: object) -> Path | TableFile | Arrays:
    """What a `TableSource` key would hold, for the argument of a function."""
    try:
        return _table_source(given, Path())
    except ValidationError as failure:
        raise InputError(explain(failure, "")) from None


_Cell = float | str | bool
AS_TABLE = WrapValidator(
    lambda given, _, info: _table_source(given, _folder(info)),
    json_schema_input_type=str
    | list[str]
    | TableFile
    | dict[str, list[_Cell]]
    | list[dict[str, _Cell]]
    | list[list[_Cell]],
)
TableSource = Annotated[
    Path | TableFile | InstanceOf[np.ndarray] | dict[str, InstanceOf[np.ndarray]], AS_TABLE
]
"""A key that holds a table, to be passed to `DataTable`. Test it with `is None`, not for truth.

One file becomes a `Path`; several, or `{ file, sheet, decimal, header }`, a `TableFile`. An array
or a list of lists becomes an array, and a data frame, a dictionary of columns or a list of row
dictionaries a dictionary of arrays. Campaigns store all of these as they are.
"""
Probability = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Price = Annotated[float, Field(ge=0)]
Seed = Annotated[int, Field(ge=0)]
Names = Annotated[list[str], BeforeValidator(listed)]
ParameterGroups = list[Annotated[Names, Field(min_length=1, max_length=50)]]
"""Each item is a name, or a list of names that are learnt together."""


def explain(failure: ValidationError, text: str) -> str:
    """The place and the cause of the first error. `text` is the TOML, to find its line."""
    # Of the branches of a union, the one that got furthest is what the user meant.
    errors = failure.errors()
    rivals = [error for error in errors if error["loc"][:2] == errors[0]["loc"][:2]]
    error = max(rivals, key=lambda e: (not e["type"].endswith("_type"), len(e["loc"])))
    place = [*error["loc"], *([error["ctx"]["key"]] if error["type"] == "key" else [])]
    keys = [part for part in place if isinstance(part, int) or not _UNION_BRANCH.search(part)]
    cause = error["msg"].removeprefix("Value error, ")
    if error["type"] == "missing":
        cause = "this key is required."
    elif error["type"] not in ("key", "value_error"):
        cause = f"{cause.replace('Input should', 'must')}, not {error['input']!r:.80}."
    dotted = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys)
    last = next((key for key in reversed(keys) if isinstance(key, str)), "")
    pattern = re.compile(rf"\s*\[*\s*{re.escape(last)}\s*[=\]]", re.IGNORECASE)
    lines = [number for number, line in enumerate(text.split("\n"), 1) if pattern.match(line)]
    where = [f"line {lines[0]}"] if len(lines) == 1 else []
    return ": ".join([*where, *filter(None, [dotted.lstrip(".")]), cause])


_UNION_BRANCH = re.compile(r"\[|^(str|int|float|bool|callable|constrained-\w+)$")

"""What every table of a study file shares: strict keys, and paths relative to the study."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from mocu.errors import suggestion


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
    path = (info.context or {}).get("folder", Path()) / path.expanduser()
    if not path.is_file():
        others = (other.name for other in path.parent.glob("*") if other.is_file())
        raise ValueError(f"there is no file {str(path)!r}. {suggestion(path.name, others)}")
    return path.absolute()


DataFile = Annotated[Path, AfterValidator(_existing)]
"""A file that the study reads. Campaigns and examples carry every such file with them."""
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

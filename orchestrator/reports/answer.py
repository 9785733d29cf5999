"""What every answer can do: be printed, drawn, saved, and shown in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from mocu.errors import as_path
from mocu.reports.document import Figure, Section, Text

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

Json: TypeAlias = "dict[str, Json] | list[Json] | str | int | float | bool | None"
NOT_JSON = {"json": False}
"""As a field's metadata, it keeps the field out of the JSON."""


def to_json(value: object) -> Json:
    """Dataclasses and named tuples become objects, and arrays lists."""
    if value is None or type(value) in (str, int, float, bool):
        return value  # type: ignore[return-value]
    if hasattr(value, "tolist"):  # NumPy's, which `mocu --help` should not have to load
        return value.tolist()
    if is_dataclass(value) or isinstance(value, Mapping) or hasattr(value, "_asdict"):
        return json_object(value)
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return str(value)


def json_object(value: object) -> dict[str, Json]:
    if is_dataclass(value):
        value = {f.name: getattr(value, f.name) for f in fields(value) if f.metadata != NOT_JSON}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    assert isinstance(value, Mapping)
    return {str(key): to_json(item) for key, item in value.items()}


class Answer(ABC):
    """Anything that a command prints. Subclasses are dataclasses."""

    title: str
    """Of the study."""

    @abstractmethod
    def sections(self) -> list[Section]:
        """Its texts, tables, trees and figures, in order."""

    def to_dict(self) -> dict[str, Json]:
        """Plain data, as `--json` prints it."""
        return json_object(self)

    def headline(self) -> dict[str, str]:
        """The advice in brief, for telling whether it changes between runs."""
        leads = (part.text for part in self.sections() if isinstance(part, Text) and part.lead)
        return {"Recommendation": next(leads, "")}

    def figures(self) -> dict[str, "Canvas"]:
        """matplotlib figures, by title."""
        from mocu.reports.figures import drawn

        return {part.title: drawn(part) for part in self.sections() if isinstance(part, Figure)}

    def save_tables(self, folder: str | PathLike[str]) -> list[Path]:
        """Write each table as a CSV file named after its title."""
        from mocu.reports.export import save_tables  # it loads NumPy

        return save_tables(self.sections(), as_path("the folder", folder))

    def _repr_html_(self) -> str:
        from mocu.reports.page import html

        return html(self.title, self.sections(), whole=False)

    def __str__(self) -> str:
        return "\n".join(part.text for part in self.sections() if isinstance(part, Text))

"""One study under several values of its keys, to see where the recommendation changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

from mocu.reports.answer import Answer, Json, json_object, to_json
from mocu.reports.document import Cell, Section, Table, Text

MAX_RUNS = 1000

Values = Mapping[str, object]
Change = TypedDict("Change", {"what": str, "from": str, "to": str, "between": list[Values]})
Change.__doc__ = "Which advice changes, from what to what, and between which two runs."


def setting_text(values: Values) -> str:
    return ", ".join(f"{key} = {value}" for key, value in values.items())


@dataclass(frozen=True)
class Sweep(Answer):
    """One study under several values of its keys."""

    title: str
    runs: Sequence[tuple[Values, Answer]]
    """The values of the keys, and the answer under them."""

    @property
    def changes(self) -> list[Change]:
        """Each change of advice between runs that differ by one step in one key."""
        found: list[Change] = []
        latest: dict[str, tuple[Values, dict[str, str]]] = {}
        for values, answer in self.runs:
            after = answer.headline()
            for key in values:
                others = f"{key} {setting_text({k: v for k, v in values.items() if k != key})}"
                earlier, before = latest.get(others, (values, after))
                latest[others] = values, after
                found += [
                    {"what": what, "from": before[what], "to": to, "between": [earlier, values]}
                    for what, to in after.items()
                    if before[what] != to
                ]
        return found

    def to_dict(self) -> dict[str, Json]:
        runs: Json = [json_object({"values": at}) | answer.to_dict() for at, answer in self.runs]
        return {"title": self.title, "changes": to_json(self.changes), "runs": runs}

    def sections(self) -> list[Section]:
        said = [
            f"{c['what']}: “{c['from']}” at {setting_text(c['between'][0])} becomes “{c['to']}” at "
            f"{setting_text(c['between'][1])}."
            for c in self.changes
        ]
        lead = "The recommendation changes." if said else "The recommendation stays the same."
        shown: list[dict[str, Cell]] = [
            {key: str(value) for key, value in values.items()}
            | answer.headline()
            | ({"MOCU": answer.mocu} if hasattr(answer, "mocu") else {})
            for values, answer in self.runs
        ]
        table = Table("Runs", list(shown[0]), [list(row.values()) for row in shown], MAX_RUNS)
        return [Text(lead, lead=True), *([Text("\n".join(said[:20]))] if said else []), table]

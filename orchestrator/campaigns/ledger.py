"""What a journal adds up to: the events in force, and whether a new result may join them."""

from collections.abc import Iterable

from mocu.campaigns.journal import Event
from mocu.errors import InputError


class Ledger:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.last = 0
        self.in_force: dict[int, Event] = {}
        self._ids: dict[str, Event] = {}
        for event in events:
            self.apply(event)

    def apply(self, event: Event) -> None:
        self.last = event.number
        if event.kind == "undo":
            assert event.refers_to
            del self.in_force[event.refers_to]
            return
        self.in_force[event.number] = event
        if event.id is not None:
            self._ids[event.id] = event

    def of_kind(self, kind: str) -> list[Event]:
        return [event for event in self.in_force.values() if event.kind == kind]

    def is_retry(self, new: Event, pending: "Ledger") -> bool:
        """Whether the id has been told before. A withdrawn id may be told another way."""
        old = None if new.id is None else pending._ids.get(new.id) or self._ids.get(new.id)
        if old is None or (old.experiment, old.outcome) == (new.experiment, new.outcome):
            return old is not None
        if old.number in self.in_force or old.number in pending.in_force:
            raise InputError(
                f"id {new.id!r} is already the result {old.experiment!r}: {old.outcome}. "
                "Use another id, or undo that result."
            )
        return False

    def require_no_slip(self, new: Event) -> None:
        last = next((e for e in reversed(self.in_force.values()) if e.kind == "result"), None)
        if last and (last.experiment, last.outcome) == (new.experiment, new.outcome):
            raise InputError(
                f"the last result was also {new.experiment!r}: {new.outcome}. Nothing was "
                "recorded. If this is a replicate, add `--again`."
            )

    def require_new_import(self, new: list[Event]) -> None:
        earlier: dict[int, list[tuple[str, str | None]]] = {}
        for event in self.in_force.values():
            if event.refers_to:
                earlier.setdefault(event.refers_to, []).append((event.experiment, event.outcome))
        told = [(event.experiment, event.outcome) for event in new if event.id is None]
        if same := [rows for rows in earlier.values() if rows == told[: len(rows)]]:
            raise InputError(
                f"its first {len(same[0]):,} rows are those of an earlier import. Remove them, "
                "or add `--again` if they are replicates."
            )

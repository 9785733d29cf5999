"""What a journal adds up to: the events in force, and whether a new result may join them."""

from mocu.campaigns.journal import Event
from mocu.errors import InputError


class Ledger:
    def __init__(self) -> None:
        self.events: list[Event] = []
        """All of them. The one with the number n is at n − 1."""
        self._not_undone: dict[int, Event] = {}
        self._ended: set[int] = set()
        self._ids: dict[str, Event] = {}

    @property
    def last(self) -> int:
        return len(self.events)

    def apply(self, event: Event) -> None:
        self.events.append(event)
        if event.kind != "undo":
            self._not_undone[event.number] = event
            self._ended.add(event.ends or 0)
            if event.id is not None:
                self._ids[event.id] = event
        elif old := self._not_undone.pop(event.refers_to or 0, None):
            self._ended.discard(old.ends or 0)
            if old.id is not None:
                self._ids.pop(old.id, None)

    @property
    def in_force(self) -> dict[int, Event]:
        """By number, those that no undo has withdrawn and no result has ended."""
        return {k: event for k, event in self._not_undone.items() if k not in self._ended}

    def of_kind(self, kind: str) -> list[Event]:
        return [event for event in self.in_force.values() if event.kind == kind]

    def is_retry(self, new: Event, unwritten: "Ledger") -> bool:
        """Whether a result with this id is in force. An undo frees an id."""
        old = None if new.id is None else unwritten._ids.get(new.id) or self._ids.get(new.id)
        if old and (old.experiment, old.outcome) != (new.experiment, new.outcome):
            raise InputError(
                f"id {new.id!r} is already the result {old.experiment!r}: {old.outcome}. "
                "Use another id, or undo that result."
            )
        return old is not None

    def require_no_slip(self, new: Event) -> None:
        last = next((e for e in reversed(self._not_undone.values()) if e.kind == "result"), None)
        if last and (last.experiment, last.outcome) == (new.experiment, new.outcome):
            raise InputError(
                f"the last result was also {new.experiment!r}: {new.outcome}. Nothing was "
                "recorded. If this is a replicate, add `--again`."
            )

    def require_new_import(self, new: list[Event]) -> None:
        """Refuse rows that begin with an earlier import, as it was made or as undos left it."""
        imports: dict[int, list[Event]] = {}
        for event in self.events:
            if event.kind == "result" and event.refers_to and event.id is None:
                imports.setdefault(event.refers_to, []).append(event)
        told = _rows([event for event in new if event.id is None])
        for events in imports.values():
            kept = [event for event in events if event.number in self._not_undone]
            for rows in map(_rows, (events, kept) if kept else ()):
                if rows == told[: len(rows)]:
                    raise InputError(
                        f"its first {len(rows):,} rows are those of an earlier import. Remove "
                        "them, or add `--again` if they are replicates."
                    )


def _rows(events: list[Event]) -> list[tuple[str, str | None]]:
    return [(event.experiment, event.outcome) for event in events]

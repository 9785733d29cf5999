"""What a journal adds up to: the events in force, and whether a new result may join them."""

from mocu.campaigns.journal import KINDS, Event
from mocu.errors import InputError


class Ledger:
    def __init__(self) -> None:
        self.events: list[Event] = []
        """All of them. The one with the number n is at n − 1."""
        self._in_force: dict[str, dict[int, Event]] = {kind: {} for kind in KINDS}
        self._ids: dict[str, Event] = {}

    @property
    def last(self) -> int:
        return len(self.events)

    def apply(self, event: Event) -> None:
        self.events.append(event)
        if event.kind != "undo":
            self._in_force[event.kind][event.number] = event
            if event.ends:
                self._in_force["begin"].pop(event.ends, None)
            if event.id is not None:
                self._ids[event.id] = event
        elif old := self.find(event.refers_to):
            del self._in_force[old.kind][old.number]
            if old.ends:
                begun = self._in_force["begin"] | {old.ends: self.events[old.ends - 1]}
                self._in_force["begin"] = dict(sorted(begun.items()))
            if old.id is not None:
                self._ids.pop(old.id, None)

    def find(self, number: int | None) -> Event | None:
        """The event with this number, unless an undo has withdrawn it or a result ended it."""
        for own in self._in_force.values():
            if number in own:
                return own[number]
        return None

    def in_force(self) -> list[Event]:
        return sorted(event for own in self._in_force.values() for event in own.values())

    def of_kind(self, kind: str) -> list[Event]:
        return list(self._in_force[kind].values())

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
        last = next(reversed(self._in_force["result"].values()), None)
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
            kept = [event for event in events if event.number in self._in_force["result"]]
            for rows in map(_rows, (events, kept) if kept else ()):
                if rows == told[: len(rows)]:
                    raise InputError(
                        f"its first {len(rows):,} rows are those of an earlier import. Remove "
                        "them, or add `--again` if they are replicates."
                    )


def _rows(events: list[Event]) -> list[tuple[str, str | None]]:
    return [(event.experiment, event.outcome) for event in events]

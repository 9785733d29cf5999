"""The campaign file: SQLite, with a study, its files and a journal that only grows."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from mocu.campaigns.packing import Packed, place
from mocu.errors import InputError, MocuError
from mocu.inputs.text import is_campaign

FORMAT = 1
APPLICATION = int.from_bytes(b"MOCU")
PART_BYTES = 1 << 24
WAIT_SECONDS = 600

_TABLES = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE study (contents TEXT NOT NULL);
CREATE TABLE files (name TEXT NOT NULL, part INTEGER NOT NULL, bytes BLOB NOT NULL,
                    PRIMARY KEY (name, part));
CREATE TABLE events (number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL,
                     experiment TEXT NOT NULL, outcome TEXT, id TEXT, refers_to INTEGER);
"""


class Event(NamedTuple):
    """One entry of a campaign's journal."""

    number: int
    """From 1, in the order of writing."""
    time: str
    """In UTC, as ISO 8601."""
    kind: str
    """`result`, `rule-out` or `undo`."""
    experiment: str
    """Its full name."""
    outcome: str | None = None
    """Of a result."""
    id: str | None = None
    """As the user gave it."""
    refers_to: int | None = None
    """The event that an undo withdraws, or the first event of a result's import."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@contextmanager
def _explained(path: Path | None) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise MocuError(f"{path}: {error}. Nothing was changed.") from None
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: the campaign is damaged: {error}.") from None


class Journal:
    """Without a path it lives in memory."""

    def __init__(self, path: Path | None, mode: str = "rw") -> None:
        self.path = path
        target = f"{path.absolute().as_uri()}?mode={mode}" if path else ":memory:"
        with _explained(path):
            self._db = sqlite3.connect(
                target, WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
            # A commit is the removal of the rollback journal, and EXTRA makes that durable too.
            self._db.execute("PRAGMA synchronous = EXTRA")
        if path is None:
            self._db.executescript(_TABLES)

    @classmethod
    def open(cls, path: Path) -> "Journal":
        if not path.is_file():
            raise InputError(f"{path}: there is no such campaign. Make one with `mocu start`.")
        if is_campaign(path):
            journal = cls(path)
            marks = "SELECT * FROM pragma_application_id, pragma_user_version"
            with _explained(path):
                application, version = journal._db.execute(marks).fetchone()
            if (application, version) == (APPLICATION, FORMAT):
                return journal
            journal.close()
            if application == APPLICATION:
                raise InputError(
                    f"{path}: the campaign has format {version}, and this mocu reads format "
                    f"{FORMAT}. Upgrade mocu."
                )
        raise InputError(f"{path}: not a campaign. Make one from a study with `mocu start`.")

    def save_as(self, path: Path, packed: Packed) -> "Journal":
        """A new file with these events. It appears whole or not at all, and overwrites nothing."""
        partial = path.with_name(f".{uuid4().hex}.partial")
        try:
            partial.touch()
            with _explained(path), closing(sqlite3.connect(partial)) as db:
                self._db.backup(db)
                with db:
                    db.execute("INSERT INTO study VALUES (?)", [packed.contents])
                    db.executemany("INSERT INTO files VALUES (?, ?, ?)", _parts(packed))
            path.touch(exist_ok=False)
            partial.replace(path)
        except FileExistsError:
            raise taken(path) from None
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}.") from None
        finally:
            partial.unlink(missing_ok=True)
        return Journal(path)

    def contents(self) -> str:
        with _explained(self.path):
            return str(self._db.execute("SELECT contents FROM study").fetchone()[0])

    def extract(self, folder: Path) -> None:
        with _explained(self.path):
            for name, part in self._db.execute("SELECT name, bytes FROM files ORDER BY name, part"):
                try:
                    place(folder, name).parent.mkdir(parents=True, exist_ok=True)
                    with place(folder, name).open("ab") as file:
                        file.write(part)
                except OSError as error:
                    cause = f"its data cannot be unpacked into {folder}: {error.strerror}"
                    raise MocuError(f"{self.path}: {cause}. Nothing was changed.") from None

    def events(self, after: int = 0) -> list[Event]:
        with _explained(self.path):
            rows = self._db.execute("SELECT * FROM events WHERE number > ? ORDER BY 1", [after])
            return [Event(*row) for row in rows]

    @contextmanager
    def writing(self) -> Iterator[list[Event]]:
        """Keep other writers out. Events put in the list are on the disk when the block ends."""
        events: list[Event] = []
        with _explained(self.path), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield events
            self._db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", events)

    def close(self) -> None:
        self._db.close()


def taken(path: Path) -> InputError:
    return InputError(f"{path} already exists, and is never overwritten. Choose another name.")


def _parts(packed: Packed) -> Iterator[tuple[str, int, bytes]]:
    for name, content in packed.files.items():
        with BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
            yield name, 0, file.read(PART_BYTES)
            for number, part in enumerate(iter(lambda: file.read(PART_BYTES), b""), 1):
                yield name, number, part

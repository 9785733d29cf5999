"""The campaign file: SQLite, with a study, its files and a journal that only grows.

SQLite reads a file that is cut short, or has a changed byte, without complaint. So the file holds
a checksum of the study with its files, and another of all events, and every reading checks them.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from mocu.campaigns.packing import FORMAT_1_IMPLIED, Packed, Part, parts, written
from mocu.errors import InputError, MocuError
from mocu.inputs.files import creating
from mocu.inputs.text import is_campaign

FORMAT = 2
APPLICATION = int.from_bytes(b"MOCU")
WAIT_SECONDS = 600
KINDS = ("result", "begin", "rule-out")
"""Of the events that can be undone."""

_FORMAT_1 = f"""
PRAGMA application_id = {APPLICATION};
CREATE TABLE study (contents TEXT NOT NULL);
CREATE TABLE files (name TEXT NOT NULL, part INTEGER NOT NULL, bytes BLOB NOT NULL,
                    PRIMARY KEY (name, part));
CREATE TABLE events (number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL,
                     experiment TEXT NOT NULL, outcome TEXT, id TEXT, refers_to INTEGER);
"""
_TO_FORMAT_2 = (
    "PRAGMA user_version = 2",
    f"ALTER TABLE study ADD COLUMN implied TEXT NOT NULL DEFAULT '{FORMAT_1_IMPLIED}'",
    "ALTER TABLE events ADD COLUMN ends INTEGER",
    "CREATE TABLE checksums (study TEXT NOT NULL, events TEXT NOT NULL)",
    f"INSERT INTO checksums VALUES ('', '{sha256().hexdigest()}')",
)
_NOT_DAMAGE = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
)


class Event(NamedTuple):
    """One entry of a campaign's journal."""

    number: int
    """From 1, in the order of writing."""
    time: str
    """In UTC, as ISO 8601."""
    kind: str
    """`result`, `begin`, `rule-out` or `undo`."""
    experiment: str
    """Its full name."""
    outcome: str | None = None
    """Of a result."""
    id: str | None = None
    """As the user gave it."""
    refers_to: int | None = None
    """The event that an undo withdraws, or the first event of a result's import."""
    ends: int | None = None
    """The `begin` that a result ends."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def damaged(path: Path | None, cause: object) -> InputError:
    return InputError(f"{path}: the campaign is damaged: {cause}. Restore it from a copy.")


@contextmanager
def _explained(path: Path | None) -> Iterator[None]:
    try:
        yield
    except sqlite3.ProgrammingError:
        raise InputError("the campaign has been closed. Open it again.") from None
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _NOT_DAMAGE:
            raise MocuError(f"{path}: {error}. Nothing was changed.") from None
        raise damaged(path, f"{error!s:.100}") from None


def _event_bytes(events: list[Event]) -> bytes:
    """The same however a journal is cut into lists."""
    return f"{json.dumps(events, default=repr)[1:-1]}, ".encode() if events else b""


def _study_checksum(contents: str, implied: str, files: Iterable[Part]) -> str:
    """Each part is hashed while the next is read and written."""
    checksum = sha256()
    with ThreadPoolExecutor(1) as thread:
        hashed = thread.submit(checksum.update, json.dumps([contents, implied]).encode())
        for name, number, content in files:
            hashed.result()
            checksum.update(json.dumps([name, number, len(content)]).encode())
            hashed = thread.submit(checksum.update, content)
    return checksum.hexdigest()


class Journal:
    """Without a path it lives in memory. A file of format 1 is converted by the first writing."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.contents = self.implied = ""
        """See `Packed`."""
        self.checksum = ""
        """Of the study and its files. No event changes it, and neither does a conversion."""
        self._read = 0
        self._events_hash = sha256()
        target = f"{path.absolute().as_uri()}?mode=rw" if path else ":memory:"
        with _explained(path):
            self._db = sqlite3.connect(
                target,
                timeout=WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
        if path is None:
            self._db.executescript(_FORMAT_1 + ";".join(_TO_FORMAT_2))

    @classmethod
    def open(cls, path: Path, folder: Path | None = None) -> "Journal":
        """Check the file, and write the study's files into `folder`."""
        if not path.is_file():
            raise InputError(f"{path}: there is no such campaign. Make one with `mocu start`.")
        if not is_campaign(path):
            raise _not_a_campaign(path)
        journal = cls(path)
        try:
            with journal._reading():
                journal._require_whole(path)
                journal._read_study(folder)
        except BaseException:
            journal.close()
            raise
        return journal

    def _pragma(self, name: str) -> int:
        return int(self._db.execute(f"PRAGMA {name}").fetchone()[0])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """All that is read in the block belongs to one moment."""
        with _explained(self.path), nullcontext() if self._db.in_transaction else self._db:
            try:
                if not self._db.in_transaction:
                    self._db.execute("BEGIN")
                yield
            except UnicodeDecodeError:  # of a column's name, or of a message that quotes one
                raise damaged(self.path, "its tables cannot be read") from None

    def _require_whole(self, path: Path) -> None:
        if self._pragma("application_id") != APPLICATION:
            raise _not_a_campaign(path)
        if not 1 <= (version := self._pragma("user_version")) <= FORMAT:
            raise InputError(
                f"{path}: the campaign has format {version}, and this mocu reads formats up to "
                f"{FORMAT}. Upgrade mocu."
            )
        missing = self._pragma("page_count") * self._pragma("page_size") - path.stat().st_size
        if missing > 0:
            raise damaged(path, f"its last {missing:,} bytes are missing")
        # From format 2 the checksums cover what is read, which leaves what is written to.
        check = "PRAGMA integrity_check" if version == 1 else "PRAGMA integrity_check(events)"
        if self._db.execute(check).fetchone() != ("ok",):
            raise damaged(path, "it fails SQLite's check")

    def _read_study(self, folder: Path | None) -> None:
        match self._pragma("user_version"), self._db.execute("SELECT * FROM study").fetchall():
            case 1, [(str(contents),)]:
                self.contents, self.implied = contents, FORMAT_1_IMPLIED
            case 2, [(str(contents), str(implied))]:
                self.contents, self.implied = contents, implied
            case _:
                raise damaged(self.path, "it holds no study")
        query = "SELECT name, part, bytes FROM files ORDER BY name, part"
        with closing(self._db.execute(query)) as rows:
            files = map(self._checked, rows)
            self.checksum = _study_checksum(
                self.contents, self.implied, written(files, folder) if folder else files
            )
        self._require_checksum("study", self.checksum)

    def _checked(self, part: Part) -> Part:
        if tuple(map(type, part)) != (str, int, bytes):
            raise damaged(self.path, "its files cannot be read")
        return part

    def _require_checksum(self, of: str, found: str) -> None:
        if self._pragma("user_version") == 1:
            return
        if self._db.execute(f"SELECT {of} FROM checksums").fetchall() != [(found,)]:
            raise damaged(self.path, f"the checksum of its {of} is wrong")

    def save_as(self, path: Path, packed: Packed) -> None:
        """Move to a new file. It appears whole or not at all, and overwrites nothing."""

        def inserted() -> Iterator[Part]:
            for part in parts(packed):
                db.execute("INSERT INTO files VALUES (?, ?, ?)", part)
                yield part

        try:
            with (
                creating(path) as partial,
                _explained(path),
                closing(sqlite3.connect(partial)) as db,
            ):
                db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
                self._db.backup(db)
                with db:
                    study = packed.contents, packed.implied
                    checksum = _study_checksum(*study, inserted())
                    db.execute("INSERT INTO study VALUES (?, ?)", study)
                    db.execute("UPDATE checksums SET study = ?", [checksum])
        except FileExistsError:
            raise taken(path) from None
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}.") from None
        self.close()
        self._db, self.path, self.checksum = Journal(path)._db, path, checksum

    def news(self) -> list[Event]:
        """The events that no earlier call has returned."""
        with self._reading():
            rows = self._db.execute(
                "SELECT * FROM events WHERE number > ? ORDER BY 1", [self._read]
            )
            events = [Event(*row) for row in rows]
            hashed = self._events_hash.copy()
            hashed.update(_event_bytes(events))
            self._require_checksum("events", hashed.hexdigest())
        for number, event in enumerate(events, self._read + 1):
            if event.number != number or event.kind not in (*KINDS, "undo"):
                raise damaged(self.path, f"entry {number} is missing")
        self._read += len(events)
        self._events_hash = hashed
        return events

    @contextmanager
    def writing(self) -> Iterator[list[Event]]:
        """Keep other writers out. Events put in the list are on the disk when the block ends.

        They must follow on from `news`, read within the block.
        """
        events: list[Event] = []
        with _explained(self.path), self._db:
            # A commit is the removal of the rollback journal, and EXTRA makes that durable too.
            self._db.execute("PRAGMA synchronous = EXTRA")
            self._db.execute("BEGIN IMMEDIATE")
            yield events
            if not events:
                return
            if self._pragma("user_version") == 1:
                for statement in _TO_FORMAT_2:
                    self._db.execute(statement)
                self._db.execute("UPDATE checksums SET study = ?", [self.checksum])
            self._db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", events)
            hashed = self._events_hash.copy()
            hashed.update(_event_bytes(events))
            self._db.execute("UPDATE checksums SET events = ?", [hashed.hexdigest()])

    def close(self) -> None:
        self._db.close()


def taken(path: Path) -> InputError:
    return InputError(f"{path} already exists, and is never overwritten. Choose another name.")


def _not_a_campaign(path: Path) -> InputError:
    return InputError(f"{path}: not a campaign. Make one from a study with `mocu start`.")

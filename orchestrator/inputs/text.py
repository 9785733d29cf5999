"""Reading users' text files."""

from pathlib import Path

from mocu.errors import InputError
from mocu.memory import size_text


def read_text(path: Path, max_bytes: int) -> str:
    """The file as UTF-8, with any line ending turned into a newline."""
    try:
        if (size := path.stat().st_size) > max_bytes:
            limit = size_text(max_bytes)
            raise InputError(f"{path}: the file has {size_text(size)}; the limit is {limit}.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line}: not UTF-8 text. Save the file as UTF-8.") from None


def is_campaign(path: Path) -> bool:
    """Whether the file is SQLite at all, and so not a study."""
    try:
        with path.open("rb") as file:
            return file.read(16) == b"SQLite format 3\0"
    except OSError:
        return False

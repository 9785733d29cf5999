"""Files that appear whole or not at all, and names that follow from content."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import file_digest, sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from mocu.errors import InputError, MocuError


@contextmanager
def _partial(path: Path) -> Iterator[Path]:
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        yield partial
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file beside `path`, which takes its place if the block ends without an error."""
    with _partial(path) as partial:
        yield partial
        partial.replace(path)


@contextmanager
def creating(path: Path) -> Iterator[Path]:
    """Like `replacing`, but it raises FileExistsError, and what it made outlasts a power cut."""
    with _partial(path) as partial:
        partial.touch()
        yield partial
        _flush(partial, os.O_RDWR)
        try:
            os.link(partial, path)
        except OSError:  # it exists, or the file system has no hard links
            if os.path.lexists(path):
                raise FileExistsError(path) from None
            partial.rename(path)
    with suppress(OSError):  # Windows and some network drives cannot flush a folder
        _flush(path.parent, os.O_RDONLY)


def _flush(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_new(copies: Mapping[Path, Path | bytes]) -> None:
    """Give each path its content, or that of a file. None is written if one holds another."""
    try:
        for path, content in copies.items():
            if path.exists() and digest(path) != digest(content):
                raise InputError(f"{path} exists, and holds something else. Name another folder.")
        for path, content in copies.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as partial:
                if isinstance(content, bytes):
                    partial.write_bytes(content)
                else:
                    shutil.copyfile(content, partial)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None


@contextmanager
def scratch_folder(purpose: str) -> Iterator[Path]:
    """A temporary folder, which is removed with all that it holds."""
    try:
        scratch = TemporaryDirectory(prefix=f"mocu-{purpose}-", ignore_cleanup_errors=True)
    except OSError as error:
        raise MocuError(
            f"no temporary folder can be made: {error.strerror}. Set TMPDIR to one with room."
        ) from None
    with scratch as folder:
        yield Path(folder).resolve()


def digest(*parts: object) -> str:
    """A hash of the content of paths, of bytes, and of the `repr` of anything else."""

    def hashed(part: object) -> bytes:
        if isinstance(part, Path):
            with part.open("rb") as file:
                return file_digest(file, "sha256").digest()
        return sha256(part if isinstance(part, bytes) else repr(part).encode()).digest()

    return sha256(b"".join(map(hashed, parts))).hexdigest()

"""Files that appear whole or not at all, and names that follow from content."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import file_digest, sha256
from pathlib import Path
from uuid import uuid4


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file beside `path`, which takes its place if the block ends without an error."""
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def digest(*parts: object) -> str:
    """A hash of the content of paths, of bytes, and of the `repr` of anything else."""

    def hashed(part: object) -> bytes:
        if isinstance(part, Path):
            with part.open("rb") as file:
                return file_digest(file, "sha256").digest()
        return sha256(part if isinstance(part, bytes) else repr(part).encode()).digest()

    return sha256(b"".join(map(hashed, parts))).hexdigest()

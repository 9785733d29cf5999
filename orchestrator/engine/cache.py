"""Evaluated blocks on disk, named by their content. The cache is also the checkpoint.

A file is an `.npz` archive that repeats its own key. One that is cut short, fails its checksum
or holds another key counts as absent. The key covers the study's content and the source code
that evaluates it. Nothing here is needed, so a cache that cannot be written is ignored.
"""

import os
import shutil
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from platformdirs import user_cache_path

from mocu.inputs.files import digest, replacing
from mocu.workload import Block, Workload

MAX_BYTES = 20 * 10**9
"""Beyond this, the tables that were used longest ago are removed."""


def cache_folder() -> Path:
    return Path(os.environ.get("MOCU_CACHE_DIR") or user_cache_path("mocu")).absolute()


@cache
def _code_digest(kind: type) -> str:
    """Changes with the package's version, and with any edit beside the source of the classes."""
    modules = (
        sys.modules.get(base.__module__) for base in kind.__mro__[: kind.__mro__.index(Workload)]
    )
    folders = {Path(file).parent for each in modules if (file := getattr(each, "__file__", None))}
    return digest(version("mocu"), *sorted(path for at in folders for path in at.glob("*.py")))


class BlockCache:
    def __init__(self, workload: Workload, enabled: bool = True) -> None:
        content = workload.fingerprint() if enabled else None
        self.folder: Path | None = None
        self._scratch: TemporaryDirectory[str] | None = None
        if content is not None:
            identity = digest(_code_digest(type(workload)), workload.block_size, content)
            with suppress(OSError, RuntimeError):  # the second where the user has no home
                self.folder = cache_folder() / "tables" / identity
                os.utime(self.folder)

    def ensure_checkpoint(self, workload: Workload) -> None:
        """Keep slow blocks that cannot be cached in a folder of their own, until `close`."""
        if self.folder is None and workload.checkpointed:
            with suppress(OSError):
                self._scratch = TemporaryDirectory(
                    prefix="mocu-blocks-", ignore_cleanup_errors=True
                )
                self.folder = Path(self._scratch.name)

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def count(self) -> int:
        """How many blocks seem to be there."""
        return len(list(self.folder.glob("*.npz"))) if self.folder else 0

    def get(self, number: int) -> Block | None:
        if self.folder is None:
            return None
        try:
            with (self.folder / f"{number}.npz").open("rb") as file, np.load(file) as archive:
                # A damaged header could make NumPy stop short of the checksum.
                if archive.zip.testzip() is not None:
                    return None
                key, start, *names = archive["key"].tolist()
                if key != f"{self.folder.name}/{number}":
                    return None
                core = (archive[name] for name in ("log_prior", "rows", "best"))
                data = {name: archive[f"data{k}"] for k, name in enumerate(names)}
                return Block(int(start), *core, data=data)  # type: ignore[misc]
        except Exception:  # damage surfaces as almost any error of zipfile or NumPy
            return None

    def put(self, number: int, block: Block) -> None:
        if self.folder is None:
            return
        arrays = {f"data{k}": array for k, array in enumerate(block.data.values())}
        arrays |= {"log_prior": block.log_prior, "rows": block.rows, "best": block.best}
        key = np.array([f"{self.folder.name}/{number}", str(block.start), *block.data])
        with suppress(OSError):
            if not self._scratch and not self.folder.exists():
                self.folder.mkdir(parents=True, exist_ok=True)
                _evict(self.folder.parent)
            with replacing(self.folder / f"{number}.npz") as partial, partial.open("wb") as file:
                np.savez(file, key=key, allow_pickle=False, **arrays)


def _evict(tables: Path) -> None:
    kept = 0
    for folder in sorted(tables.iterdir(), key=lambda path: -path.stat().st_mtime):
        kept += sum(file.stat().st_size for file in folder.iterdir())
        if kept > MAX_BYTES:
            shutil.rmtree(folder, ignore_errors=True)

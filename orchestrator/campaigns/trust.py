"""The campaigns whose code this user has agreed to run, remembered by their content.

Each has an empty file, named by its checksum, in a folder of the user's. Nothing in a campaign can
say that it is trusted, and no result that is told changes its checksum.
"""

import os
from pathlib import Path

from platformdirs import user_state_path

from mocu.errors import InputError

_for_now: set[str] = set()


class NotTrusted(InputError):
    """A campaign holds code that this user has not agreed to run."""


def _folder() -> Path:
    if given := os.environ.get("MOCU_STATE_DIR"):
        return Path(given) / "trusted"
    if not (folder := user_state_path("mocu")).is_absolute():
        raise RuntimeError("there is no home")
    return folder / "trusted"


def is_trusted(checksum: str) -> bool:
    try:
        return checksum in _for_now or (_folder() / checksum).is_file()
    except (OSError, RuntimeError):
        return False


def trust_for_now(checksum: str) -> None:
    """Until this process ends."""
    _for_now.add(checksum)


def remember(checksum: str) -> str | None:
    """Trust it from now on. Returns a notice if that holds only until this process ends."""
    try:
        if not (_folder() / checksum).is_file():
            _folder().mkdir(parents=True, exist_ok=True)
            (_folder() / checksum).touch()
    except (OSError, RuntimeError) as error:
        trust_for_now(checksum)
        return (
            f"That this campaign is trusted cannot be remembered ({error}). Add `--trust` to each "
            "command, or set MOCU_STATE_DIR to a folder of your own."
        )
    return None

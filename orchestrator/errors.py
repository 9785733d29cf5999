"""The errors that users see. Each message names the place, the cause and a way forward."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from os import PathLike
from pathlib import Path


class MocuError(Exception):
    """A failure that the command line prints without a traceback."""

    exit_code = 1


class InputError(MocuError, ValueError):
    """A study, file, option or outcome that cannot be used."""

    exit_code = 2


class ConvergenceError(MocuError):
    """A solver could not reach its stated accuracy."""


class NoAdvice(MocuError):
    """The results have left too few sampled models for any advice to be honest."""


class ClusterError(MocuError):
    """Ray could not be started, reached or kept running."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` (a file, a line or a key) in front of any input error raised inside."""
    try:
        yield
    except InputError as error:
        if place is not None:
            error.args = (f"{place}: {error}",)
        raise


def choices(names: Iterable[str]) -> str:
    """A sentence that lists the first few of `names`."""
    shown = [repr(name) for name in names]
    if not shown:
        return "There are none to choose from."
    return f"Choose from {', '.join(shown[:12])}{', …' if len(shown) > 12 else '.'}"


def suggestion(found: str, names: Iterable[str]) -> str:
    """A sentence that offers the nearest of `names`, or else lists the first few."""
    by_folded = {name.casefold(): name for name in names}
    if close := get_close_matches(found.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return choices(by_folded.values())


def wrong_type(what: str, wanted: str, given: object) -> InputError:
    """For an argument from Python."""
    return InputError(f"{what} must be {wanted}, not {type(given).__name__} {given!r:.60}.")


def as_path(what: str, given: object) -> Path:
    if not isinstance(given, str | PathLike):
        raise wrong_type(what, "a path", given)
    return Path(given)


def require_distinct(names: Iterable[str], what: str) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"two {what} are called {twice[0]!r}. Rename one.")

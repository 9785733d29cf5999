"""numba's compiler, with a cache on disk that is used where it can be and never needed."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _OptionalCache(FunctionCache):
    """numba's own raises on a full disk, and on another user's files."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def njit(cache: bool = False, **options: Any) -> Callable[[Any], Any]:
    """As numba's. With no folder to write to, each process compiles for itself."""

    def compiled(function: Any) -> Any:
        dispatcher = numba.njit(**options)(function)
        if cache:
            with suppress(RuntimeError):
                dispatcher._cache = _OptionalCache(function)
        return dispatcher

    return compiled

"""Users' own functions: loading them from a file, and calling them on many models."""

import inspect
import os
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from itertools import repeat
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from mocu.arrays import Floats
from mocu.errors import InputError, suggestion

Function = str | Callable[..., Any]
"""The name of a function in the study's `file` or, from Python, the function itself."""
Formula = int | float | Function
"""A number, a name, an expression or a function."""
Columns = Mapping[str, Any]
"""An array for each parameter, with an entry for each model."""

_importing = threading.Lock()


class _FreshLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> Any:
        """Cached bytecode would miss an edit of the same size within the same second."""
        return self.source_to_code(self.get_data(self.path), self.path)


class _CurrentFolder:
    """A process has only one, so threads that want another wait until this one is left."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._users = 0
        self._folder = self._before = Path()

    @contextmanager
    def set_to(self, folder: Path | None) -> Iterator[None]:
        if folder is None or not folder.is_dir():  # an actor on another machine lacks it
            yield
            return
        with self._changed:
            self._changed.wait_for(lambda: not self._users or self._folder == folder)
            if not self._users:
                self._folder, self._before = folder, Path.cwd()
                os.chdir(folder)
            self._users += 1
        try:
            yield
        finally:
            with self._changed:
                self._users -= 1
                if not self._users:
                    self._changed.notify_all()
                    os.chdir(self._before)


_current_folder = _CurrentFolder()


def _import(file: Path) -> tuple[ModuleType, list[Path]]:
    """Run a file, and list the modules beside it that it imported.

    They are imported afresh, and none of them stays in `sys.modules`. So two studies may each have
    a `helpers.py`, and the functions travel to actors by value.
    """
    name = f"_mocu_{file.stem}"
    spec = spec_from_loader(name, _FreshLoader(name, str(file)))
    assert spec and spec.loader
    with _importing:
        hidden = {key: sys.modules.pop(key) for key in _namesakes(file)}
        before = set(sys.modules)
        wrote = sys.dont_write_bytecode
        module = sys.modules[name] = module_from_spec(spec)
        sys.path.insert(0, str(file.parent))
        sys.dont_write_bytecode = True
        try:
            spec.loader.exec_module(module)
        except (Exception, SystemExit) as error:
            raise InputError(f"{file}: cannot be run: {_failure(error, str(file))}") from error
        finally:
            sys.dont_write_bytecode = wrote
            sys.path.remove(str(file.parent))
            fresh = {key: _beside(file, key) for key in set(sys.modules) - before - {name}}
            beside = {key: path for key, path in fresh.items() if path}
            for key in (name, *beside):
                _disable_numba_caches(sys.modules.pop(key))
            sys.modules.update(hidden)
    return module, sorted(beside.values())


def _file_of(module: object) -> Path:
    return Path(getattr(module, "__dict__", {}).get("__file__") or "")


def _namesakes(file: Path) -> list[str]:
    """The user's modules that are already imported under the name of something beside the file."""
    tops = {key.partition(".")[0] for key in list(sys.modules)}
    own = set()
    for name in tops - {"__main__", "mocu", *sys.stdlib_module_names}:
        installed = {"site-packages", "dist-packages"} & set(_file_of(sys.modules.get(name)).parts)
        top = file.parent / name
        if not installed and (top.with_suffix(".py").is_file() or any(top.glob("*.py"))):
            own.add(name)
    return [key for key in list(sys.modules) if key.partition(".")[0] in own]


def _disable_numba_caches(module: ModuleType) -> None:
    """numba loads cached code by its module's name, and misses changes in what the module read."""
    if numba := sys.modules.get("numba"):
        for value in vars(module).values():
            if numba.extending.is_jitted(value):
                value._cache.disable()


def _beside(file: Path, module: str) -> Path | None:
    path = _file_of(sys.modules[module])
    top = file.parent / module.partition(".")[0]
    return path if path == top.with_suffix(".py") or top in path.parents else None


def _failure(error: BaseException, file: str | None) -> str:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    where = f" (line {lines[-1]} of {Path(file).name})" if file and lines else ""
    return f"{type(error).__name__}: {error}{where}"


@dataclass(frozen=True)
class Code:
    """Where a study's functions come from, and how they are called."""

    file: Path | None = None
    """Python source. It runs with the user's rights, as any script does."""
    vectorized: bool = False
    key: str = "file"
    """The study's key for the source."""
    folder: Path | None = None
    """The current folder while the source is run: a campaign's copy of the one it started in."""
    reads_files: bool = False
    """`folder` is also the current one while its functions are called."""

    @cached_property
    def _imported(self) -> tuple[ModuleType, list[Path]] | None:
        with _current_folder.set_to(self.folder):
            return _import(self.file) if self.file else None

    @property
    def modules(self) -> list[Path]:
        """Those beside the source that it imports."""
        return self._imported[1] if self._imported else []

    def named(self, given: Function) -> Callable[..., Any]:
        if callable(given):
            return given
        if self._imported is None:
            raise InputError(
                f"the function {given!r} needs `{self.key}`, the source that defines it."
            )
        defined = {key: value for key, value in vars(self._imported[0]).items() if callable(value)}
        if given not in defined:
            raise InputError(f"{self.file} has no function {given!r}. {suggestion(given, defined)}")
        return defined[given]

    def function(self, given: Function, offered: Collection[str]) -> "UserFunction":
        folder = self.folder if self.reads_files else None
        return UserFunction(self.named(given), offered, self.vectorized, folder)


def count_of(models: Columns) -> int:
    return len(next(iter(models.values())))


class UserFunction:
    """A plain or jitted function, which gets by name those of `offered` that it asks for.

    It is called once for each model, or with whole arrays if it is `vectorized`.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        offered: Collection[str],
        vectorized: bool = False,
        folder: Path | None = None,
    ) -> None:
        self._function, self._vectorized, self._folder = function, vectorized, folder
        source = getattr(function, "py_func", None) or getattr(function, "__wrapped__", function)
        self.name = getattr(function, "__name__", type(function).__name__)
        self._file = getattr(getattr(source, "__code__", None), "co_filename", None)
        self.takes: list[str] = []
        self._positional = True
        for argument in inspect.signature(source).parameters.values():
            if argument.kind is argument.VAR_KEYWORD:
                self.takes += [name for name in offered if name not in self.takes]
            elif argument.name in offered:
                self.takes.append(argument.name)
            elif argument.default is argument.empty:
                raise InputError(
                    f"{self.name}() takes {argument.name!r}, which the study does not supply. "
                    f"{suggestion(argument.name, offered)}"
                )
            if argument.name not in offered or argument.kind is argument.KEYWORD_ONLY:
                self._positional = False

    def _call(self, *values: Any) -> Any:
        return self._function(**dict(zip(self.takes, values, strict=True)))

    def _values(self, models: Columns, fixed: Columns) -> Floats:
        count = count_of(models)
        call = self._function if self._positional else self._call
        if not any(name in models for name in self.takes):
            value = np.asarray(call(*(fixed[name] for name in self.takes)), float)
            return np.repeat(value[..., None], count, axis=-1)
        if self._vectorized:
            value = call(*(models[n] if n in models else fixed[n] for n in self.takes))
            if isinstance(value, list | tuple):
                return np.array([np.broadcast_to(part, count) for part in value], float)
            return np.broadcast_to(value, (*np.shape(value)[:-1], count)).astype(float)
        columns = (models[n].tolist() if n in models else repeat(fixed[n]) for n in self.takes)
        return np.moveaxis(np.array(list(map(call, *columns)), float), 0, -1)

    def __call__(self, models: Columns, infinite: bool = False, **fixed: Any) -> Floats:
        """(..., models). An exception, NaN or (unless allowed) infinity names the model."""
        try:
            with np.errstate(all="ignore"), _current_folder.set_to(self._folder):
                values = self._values(models, fixed)
        except (Exception, SystemExit) as error:
            raise self._blame(models, fixed, error) from error
        if not (good := ~np.isnan(values) if infinite else np.isfinite(values)).all():
            place = tuple(np.argwhere(~good)[0])
            raise self.fault(models, int(place[-1]), fixed, f"returned {values[place]}")
        return values

    def single(self, models: Columns, fixed: Columns, infinite: bool = False) -> Floats:
        """(models,)"""
        values = self(models, infinite, **fixed)
        if values.ndim != 1:
            raise InputError(f"{self.name}() must return one number for a model.")
        return values

    def logs(self, models: Columns, fixed: Columns) -> Floats:
        """(models,): logarithms, so −inf is allowed."""
        values = self.single(models, fixed, infinite=True)
        if values.max() == np.inf:
            raise self.fault(models, int(values.argmax()), fixed, "returned inf")
        return values

    def for_each(self, models: Columns, key: str, items: Sequence[Any], fixed: Columns) -> Floats:
        """(items, models): it takes `key`, or else returns a value for every item."""
        if key in self.takes:
            return np.array([self.single(models, {**fixed, key: item}) for item in items])
        values = self(models, **fixed)
        if values.shape[:-1] != (len(items),):
            raise InputError(
                f"{self.name}() must take `{key}`, or return {len(items)} numbers: one for each."
            )
        return values

    def _blame(self, models: Columns, fixed: Columns, error: BaseException) -> InputError:
        """Halve the models until one fails alone."""
        low, high = 0, count_of(models)

        def failure(start: int, stop: int) -> BaseException | None:
            try:
                with np.errstate(all="ignore"), _current_folder.set_to(self._folder):
                    self._values({key: x[start:stop] for key, x in models.items()}, fixed)
            except (Exception, SystemExit) as raised:
                return raised
            return None

        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if failure(low, middle) else (middle, high)
        if alone := failure(low, high):
            return self.fault(models, low, fixed, f"raised {_failure(alone, self._file)}")
        advice = (
            "With `vectorized`, it gets arrays and returns an entry for each model."
            if self._vectorized
            else "It must return as many numbers for every model."
        )
        cause = _failure(error, self._file)
        return InputError(f"{self.name}() works for single models only: {cause}. {advice}")

    def fault(self, models: Columns, model: int, fixed: Columns, what: str) -> InputError:
        context = "".join(f" and {key} {value!r:.60}" for key, value in fixed.items())
        return InputError(
            f"{self.name}() {what} for the model {model_text(models, model)}{context}."
        )


def model_text(models: Columns, model: int) -> str:
    return f"({', '.join(f'{name} = {x[model].tolist()!r}' for name, x in models.items())})"

"""Named columns from text or arrays. An `.npy` file is read a block at a time."""

import re
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mocu.arrays import Floats
from mocu.errors import InputError, located, suggestion
from mocu.inputs.tables import DataTable, fold
from mocu.memory import require_memory

Reader = Callable[[slice], Floats]


class Source(ABC):
    names: list[str]

    @abstractmethod
    def name(self, wanted: str) -> str:
        """The column's own spelling."""

    @abstractmethod
    def numbers(self, names: Sequence[str]) -> tuple[int, Reader]:
        """The number of rows, and a function that gives (rows, names) for a slice of them."""

    @abstractmethod
    def text(self, name: str) -> list[str]: ...

    @abstractmethod
    def place(self, row: int, name: str) -> str: ...

    def has(self, wanted: str) -> bool:
        return fold(wanted) in map(fold, self.names)

    def matching(self, patterns: Sequence[str], used: Sequence[str] = ()) -> list[str]:
        """Columns by name, by a pattern with `*` (which skips `used` ones), or by their array."""
        found, folded = [], {fold(name) for name in self.names}
        for pattern in patterns:
            wild = re.sub(r"[\[?]", r"[\g<0>]", fold(pattern)) + ("" if "*" in pattern else "[[]*]")
            alike = [name for name in self.names if fnmatchcase(fold(name), wild)]
            alike = [name for name in alike if name and name not in used]
            found += alike if alike and fold(pattern) not in folded else [self.name(pattern)]
        return found


class Delimited(Source):
    def __init__(self, path: Path, wanted: Sequence[str], hints: Sequence[str]) -> None:
        self._table = DataTable(path, [name for name in wanted if "*" not in name], hints)
        self.names = self._table.columns

    def name(self, wanted: str) -> str:
        return self.names[self._table.index(wanted)]

    def numbers(self, names: Sequence[str]) -> tuple[int, Reader]:
        values = self._table.numbers(names)
        return len(values), values.__getitem__

    def text(self, name: str) -> list[str]:
        return self._table.text(name)

    def place(self, row: int, name: str) -> str:
        return self._table.place(row, name)


class Arrays(Source):
    """`opened` gives the arrays afresh, so that a file's pages are released after each block."""

    def __init__(
        self, where: object, opened: Callable[[], Mapping[str, Any]], given: list[str] | None
    ) -> None:
        self._where, self._opened = where, opened
        self._columns: dict[str, tuple[str, int | None]] = {}
        self._shapes = {key: array.shape for key, array in opened().items()}
        for key, shape in self._shapes.items():
            if len(shape) == 1:
                self._columns[key or "0"] = key, None
            elif len(shape) == 2:
                self._columns |= {
                    f"{key}[{k}]" if key else str(k): (key, k) for k in range(shape[1])
                }
        if not self._columns:
            raise InputError(f"{where}: there is no array of one or two dimensions.")
        if given is not None:
            if len(given) != len(self._columns) or len(set(given)) != len(given):
                raise InputError(f"`columns` needs {len(self._columns)} different names.")
            self._columns = dict(zip(given, self._columns.values(), strict=True))
        self.names = list(self._columns)

    def name(self, wanted: str) -> str:
        if wanted in self._columns:
            return wanted
        if len(alike := [name for name in self.names if fold(name) == fold(wanted)]) != 1:
            nearest = suggestion(wanted, self.names)
            raise InputError(f"{self._where}: there is no column {wanted!r}. {nearest}")
        return alike[0]

    def numbers(self, names: Sequence[str]) -> tuple[int, Reader]:
        places, arrays = [self._columns[name] for name in names], self._opened()
        count = self._shapes[places[0][0]][0]
        for name, (key, _) in zip(names, places, strict=True):
            if arrays[key].dtype.kind not in "biuf":
                raise InputError(f"{self._where}: column {name!r} does not hold real numbers.")
            if not 0 < len(arrays[key]) == count:
                raise InputError(
                    f"{self._where}: column {name!r} has {len(arrays[key]):,} rows and "
                    f"{names[0]!r} has {count:,}. They need as many, and at least one."
                )

        def read(rows: slice) -> Floats:
            arrays = self._opened()
            if len({key for key, _ in places}) == 1 and places[0][1] is not None:
                whole, columns = arrays[places[0][0]][rows], [k for _, k in places]
                if columns == list(range(whole.shape[1])):
                    return np.array(whole, float, order="C")
                return np.asarray(whole.take(columns, axis=1), float)
            parts = [arrays[key][rows] if k is None else arrays[key][rows, k] for key, k in places]
            return np.column_stack(parts).astype(float, copy=False)

        return count, read

    def text(self, name: str) -> list[str]:
        key, k = self._columns[name]
        column = self._opened()[key] if k is None else self._opened()[key][:, k]
        return [f"{x:.12g}" if isinstance(x, float) else str(x) for x in column.tolist()]

    def place(self, row: int, name: str) -> str:
        return f"{self._where}: row {row} (from 0), column {name!r}"


def _fields(array: NDArray[Any]) -> dict[str, Any]:
    return {name: array[name] for name in array.dtype.names} if array.dtype.names else {"": array}


def _load(path: Path) -> dict[str, Any]:
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return _fields(loaded)
        with closing(loaded), located(path):
            size = sum(member.file_size for member in loaded.zip.infolist())
            require_memory(2 * size, "the archive", "Save the table as one `.npy` array.")
            return {key: np.asarray(loaded[key]) for key in loaded}
    except InputError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        raise InputError(
            f"{path}: not a whole NumPy file of plain arrays. Pickled objects are never read."
        ) from None


def open_source(
    given: Any, wanted: Sequence[str], columns: list[str] | None, hints: Sequence[str]
) -> Source:
    if not isinstance(given, Path):
        arrays = given if isinstance(given, dict) else _fields(given)
        return Arrays("the table", lambda: arrays, columns)
    if given.suffix.lower() == ".npy":
        return Arrays(given, lambda: _load(given), columns)
    if given.suffix.lower() == ".npz":
        arrays = _load(given)
        return Arrays(given, lambda: arrays, columns)
    if columns is not None:
        raise InputError("`columns` names the columns of an array; a text table has a header.")
    return Delimited(given, wanted, hints)

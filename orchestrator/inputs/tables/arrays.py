"""Columns of arrays, from memory, NumPy files or Parquet. An `.npy` is read a block at a time."""

import unicodedata
import zipfile
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mocu.arrays import Floats
from mocu.errors import InputError, located
from mocu.inputs.frames import Arrays, as_arrays, named_arrays
from mocu.inputs.tables.cells import HEAD_ROWS, Blocks, Row, Stored, TablePart
from mocu.memory import require_memory


def _texts(column: NDArray[Any]) -> list[str]:
    if column.dtype.kind == "f":
        return [Stored(f"{x:.12g}") if x == x else "" for x in column.tolist()]
    if column.dtype.kind in "iu":
        return list(map(Stored, column.tolist()))
    if column.dtype.kind == "S":
        column = np.char.decode(column, "utf-8", "replace")
    return [unicodedata.normalize("NFC", x.strip()) for x in column.astype(str).tolist()]


class ArrayColumns(TablePart):
    """`opened` gives the arrays afresh, so that a file's pages are released after each block.

    An archive may hold arrays of other lengths, as long as they are not used.
    """

    separator = ","
    """In text that a program holds, a lone point is a decimal point."""

    def __init__(self, where: str, opened: Callable[[], Arrays], decimal: str | None) -> None:
        self.where = self.header_place = where
        self._opened, self.decimal = opened, decimal
        self.columns = []
        self._places: list[tuple[str, int | None]] = []
        self._first_used: int | None = None
        arrays = named_arrays(opened())
        self.has_header = list(arrays) != [""]
        self._lengths = {key: len(array) for key, array in arrays.items() if array.ndim}
        for key, array in arrays.items():
            if array.ndim == 1:
                self.columns.append(key.strip() if self.has_header else "0")
                self._places.append((key, None))
            elif array.ndim == 2:
                self.columns += [f"{key}[{k}]" if key else str(k) for k in range(array.shape[1])]
                self._places += [(key, k) for k in range(array.shape[1])]
        if not self.columns:
            raise InputError(f"{where}: there is no array of one or two dimensions.")

    def _length(self, column: int) -> int:
        first = self._first_used = column if self._first_used is None else self._first_used
        own, count = (self._lengths[self._places[k][0]] for k in (column, first))
        if own != count:
            raise InputError(
                f"{self.where}: the columns differ in length: {self.columns[column]!r} has "
                f"{own:,} rows and {self.columns[first]!r} has {count:,}."
            )
        if not count:
            raise InputError(f"{self.where}: the table is empty.")
        return count

    def __len__(self) -> int:
        return self._length(self._first_used or 0)

    def _column(self, column: int) -> NDArray[Any]:
        key, k = self._places[column]
        array = named_arrays(self._opened())[key]
        return array if k is None else array[:, k]

    def cells(self, column: int) -> list[str]:
        self._length(column)
        return _texts(self._column(column))

    def head(self, column: int) -> list[str]:
        return _texts(self._column(column)[:HEAD_ROWS])

    @cached_property
    def rows(self) -> list[Row]:
        columns = map(self.cells, range(len(self.columns)))
        return list(enumerate(map(list, zip(*columns, strict=True))))

    def row_place(self, row: int) -> str:
        return f"{self.where}: row {row} (from 0)"

    def blocks(self, columns: Sequence[int]) -> Blocks | None:
        places, arrays = [self._places[k] for k in columns], named_arrays(self._opened())
        count = min(map(self._length, columns))
        if any(arrays[key].dtype.kind not in "biuf" for key, _ in places):
            return None

        def read(rows: slice) -> Floats:
            arrays = named_arrays(self._opened())
            if len({key for key, _ in places}) == 1 and places[0][1] is not None:
                whole, taken = arrays[places[0][0]][rows], [k or 0 for _, k in places]
                if taken == list(range(whole.shape[1])):
                    return np.array(whole, float, order="C")
                return np.asarray(whole.take(taken, axis=1), float)
            parts = [arrays[key][rows] if k is None else arrays[key][rows, k] for key, k in places]
            return np.column_stack(parts).astype(float, copy=False)

        return count, read


def load_numpy(path: Path) -> Arrays:
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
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


def load_parquet(path: Path) -> Arrays:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file, located(path):
            size = 16 * file.metadata.num_rows * file.metadata.num_columns
            require_memory(size, "the table", "Save fewer columns, or one `.npy` array.")
            table = file.read(use_threads=False)
            # pandas stores a frame's unnamed index last, under a name of its own.
            names = ["" if x == "__index_level_0__" else x for x in table.column_names]
            order = sorted(range(len(names)), key=lambda k: bool(names[k]))
            return as_arrays(table.rename_columns(names).select(order))
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{path}: not a whole Parquet file ({error}).") from None

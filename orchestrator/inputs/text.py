"""Reading users' text files, and telling what a file is if it is not text."""

import gzip
import zlib
from io import BytesIO
from math import inf
from pathlib import Path

from mocu.errors import InputError
from mocu.memory import size_text

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""In order of preference, where a file could be in several."""

GZIP = "a gzip file"
ZIP = "a workbook or another zip archive"
OFFICE = "an Excel workbook or another Office file"
PARQUET = "a Parquet file"
SQLITE = "a campaign or another SQLite database"
_SIGNATURES: dict[bytes | tuple[bytes, ...], str] = {
    b"\x1f\x8b": GZIP,
    b"PK\x03\x04": ZIP,
    b"\xd0\xcf\x11\xe0": OFFICE,
    b"PAR1\x15": PARQUET,
    b"SQLite format 3\0": SQLITE,
    b"\x93NUMPY": "a NumPy array, whose name must end in .npy",
    b"\x89HDF": "an HDF5 file (such as NetCDF, AnnData or MATLAB's)",
    (b"CDF\x01", b"CDF\x02"): "a NetCDF file",
    b"MATLAB ": "a MATLAB file",
    (b"X\n\0\0\0", b"RDX2\n", b"RDX3\n"): "an R data file",
    (b"ARROW1\0", b"FEA1\0"): "an Arrow or Feather file",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a Python pickle",
    (b"$FL2@", b"$FL3@"): "an SPSS file",
    b"<stata_dta>": "a Stata file",
    bytes(12) + b"\xc2\xea\x81\x60": "a SAS file",
    b"%PDF-": "a PDF document",
    b"{\\rtf": "a rich-text document",
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*"): "an image",
    b"BZh91AY": "a bzip2 archive",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"Rar!\x1a": "a RAR archive",
}


def _type_of(data: bytes) -> str | None:
    return next((name for start, name in _SIGNATURES.items() if data.startswith(start)), None)


def file_type(path: Path) -> str | None:
    """What the first bytes say that the file is. None for text, or if it cannot be read."""
    try:
        with path.open("rb") as file:
            return _type_of(file.read(16))
    except OSError:
        return None


def is_campaign(path: Path) -> bool:
    """Whether the file is SQLite at all, and so not a study."""
    return file_type(path) == SQLITE


def _read_bytes(path: Path, max_bytes: int) -> bytes:
    limit = size_text(max_bytes)
    try:
        if (size := path.stat().st_size) > max_bytes:
            raise InputError(f"{path}: the file has {size_text(size)}; the limit is {limit}.")
        if not (data := path.read_bytes()).startswith(b"\x1f\x8b"):
            return data
        with gzip.GzipFile(fileobj=BytesIO(data)) as file:
            if file.seek(max_bytes + 1) > max_bytes:  # which keeps nothing in memory
                raise InputError(f"{path}: unpacked, the file is over the limit of {limit}.")
        return gzip.decompress(data)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path}: this gzip file is damaged or cut short.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None


def read_text(path: Path, max_bytes: int) -> str:
    """UTF-8, Windows-1252 or UTF-16, perhaps gzipped, with any line ending made a newline."""
    from charset_normalizer import from_bytes

    data = _read_bytes(path, max_bytes)
    if kind := _type_of(data):
        raise InputError(f"{path}: this is {kind}, not text. Export what it holds as text.")
    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=inf, preemptive_behaviour=False)
    # Its own `best` takes UTF-8 such as `NF-κB` for Windows-1252, which fits nearly any bytes.
    match = min(matches, key=lambda each: ENCODINGS.index(each.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(
            f"{path}: this is a binary file, or text in an unusual encoding. Save it as UTF-8 text."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

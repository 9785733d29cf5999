"""Network files. The format is told from the content, and then from the extension."""

import re
import unicodedata
from os import PathLike
from pathlib import Path

from mocu.errors import InputError
from mocu.inputs.schema import TableFile, table_source
from mocu.inputs.text import read_text
from mocu.models.boolean_network.network import Network
from mocu.models.boolean_network.readers import edges, rules

MAX_BYTES = 50 * 10**6
_NOT_TEXT = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".gz"


def read_network(file: object) -> Network:
    """Read BoolNet, `.bnet` or BooleanNet rules, SBML-qual, SIF or a table of signed edges.

    That table may also be a workbook, `{file, sheet}`, a data frame or a dictionary of columns.
    """
    path = Path(file) if isinstance(file, str | PathLike) else table_source(file)
    if isinstance(path, TableFile) and len(path.paths) > 1:
        raise InputError(f"a network is one file, not {len(path.paths)}.")
    if not isinstance(path, Path) or path.suffix.lower() in _NOT_TEXT:
        return edges.read_table(path)
    text = unicodedata.normalize("NFC", read_text(path, MAX_BYTES))
    suffix = path.suffix.lower()
    lines = [re.split(r"#|(?<!\S)//", line)[0].strip() for line in text.split("\n")]
    lines = ["" if line.startswith("```") else line for line in lines]
    if not any(lines):
        raise InputError(f"{path}: the file is empty.")
    if suffix in (".sbml", ".xml") or re.match(r"\s*<(\?xml|sbml)", text):
        from mocu.models.boolean_network.readers.sbml import read_sbml

        return read_sbml(path, text)
    if suffix == ".bif":
        raise InputError(
            f"{path}: this is a Bayesian network, not a Boolean one. Name it in a study of kind "
            "knowledge-network."
        )
    if suffix == ".sif":
        return edges.read_sif(path, lines)
    if any(map(rules.BOOLEANNET.match, lines)):
        return rules.read_booleannet(path, lines)
    if suffix in (".bnet", ".bn") or any(map(rules.HEADER.fullmatch, lines)):
        return rules.read_boolnet(path, lines)
    return edges.read_edges(path, lines, required=suffix in (".csv", ".tsv")) or rules.read_boolnet(
        path, lines
    )

"""The one reader of tables: text, workbooks, Parquet, NumPy files and Python objects."""

from mocu.inputs.tables.cells import MISSING, Row, Wanted, fold, no_label_marks
from mocu.inputs.tables.delimited import SEPARATORS, split_rows
from mocu.inputs.tables.numbers import is_number, mostly_numbers, parse_number
from mocu.inputs.tables.table import DataTable

__all__ = [
    "MISSING",
    "SEPARATORS",
    "DataTable",
    "Row",
    "Wanted",
    "fold",
    "is_number",
    "mostly_numbers",
    "no_label_marks",
    "parse_number",
    "split_rows",
]

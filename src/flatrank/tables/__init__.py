"""Tables as people save them: CSV, TSV and .xlsx, read as text and typed on request."""

from flatrank.tables.options import FormatOptions
from flatrank.tables.reading import read_table
from flatrank.tables.table import MISSING_WORDS, Table

__all__ = ["MISSING_WORDS", "FormatOptions", "Table", "read_table"]

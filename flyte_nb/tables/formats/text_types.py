"""The type that holds a column of text exactly.

DuckDB's own guess reads ``0x1F`` as 31, rounds long integers and takes ``NA`` for a word.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

# As R, Excel, SQL dumps, pandas and Python spell a missing value.
MISSING = ("NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "null", "NULL", "None", r"\N")
LONG_INTEGER = pa.decimal128(38, 0)
_SPACES = " \t"
_FIRST_CELLS = 100


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers, and the lack of one."""

    decimal: str = "."
    thousands: str = ""
    missing: Sequence[str] = MISSING

    def type_of(self, column: pa.ChunkedArray) -> pa.DataType:
        """Text, unless all cells are booleans or numbers. Leading zeros and + mark a code."""
        if self.all_match(column, ""):
            return pa.string()
        if self.all_match(column, self._integer(18)):
            return pa.int64()
        if self.all_match(column, self._float(15, 2)):
            return pa.float64()
        if self.all_match(column, "(?i:true|false)"):
            return pa.bool_()
        if self.all_match(column, self._integer(LONG_INTEGER.precision)):
            low, high = pc.min_max(self.parse(column, LONG_INTEGER)).as_py().values()
            return pa.int64() if low >= -(2**63) and high < 2**63 else LONG_INTEGER
        if self.all_match(column, self._float(400, 9)):
            cells = self._plain(column)
            risky = cells.filter(
                pc.match_substring_regex(cells, r"^-?\d{16,}$|\d{300}|[eE].*\d{3}")
            )
            if all(map(_fits_float, risky.to_pylist())):
                return pa.float64()
        return pa.string()

    def parse(self, cells: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
        if self.decimal == "." and not self.thousands:
            with suppress(pa.ArrowInvalid):  # most columns need no cleaning
                return cells.cast(kind)
        return self._plain(cells).cast(kind)

    def all_match(self, column: pa.ChunkedArray, pattern: str) -> bool:
        """Whether all cells do that are not missing."""
        choices = "|".join([pattern, "", *map(re.escape, self.missing)])
        cell = f"^[{_SPACES}]*(?:{choices})[{_SPACES}]*$"
        start = [column[:_FIRST_CELLS]] if len(column) > _FIRST_CELLS else []  # to fail early
        matches = (pc.match_substring_regex(cells, cell) for cells in [*start, *column.chunks])
        return all(pc.all(found, min_count=0).as_py() for found in matches)

    def _plain(self, cells: pa.Array | pa.ChunkedArray) -> pa.Array:
        cells = pc.ascii_trim(cells, _SPACES)
        cells = pc.if_else(pc.is_in(cells, pa.array(["", *self.missing])), None, cells)
        if self.thousands:
            cells = pc.replace_substring(cells, self.thousands, "")
        return cells if self.decimal == "." else pc.replace_substring(cells, self.decimal, ".")

    def _integer(self, digits: int) -> str:
        group = f"(?:{re.escape(self.thousands)})?" if self.thousands else ""
        return rf"-?(?:0|[1-9](?:{group}\d){{0,{digits - 1}}})"

    def _float(self, digits: int, exponent_digits: int) -> str:
        mark = re.escape(self.decimal)
        number = rf"(?:{self._integer(digits)}(?:{mark}\d*)?|-?{mark}\d+)"
        return rf"{number}(?:[eE][-+]?\d{{1,{exponent_digits}}})?|-?(?i:inf|infinity|nan)"


def _fits_float(text: str) -> bool:
    """A fraction is meant to be rounded. An integer is not, unless it is a float's own spelling."""
    number, exact = float(text), Decimal(text)
    if text.lstrip("-").isdigit():
        return exact in (Decimal(number), Decimal(repr(number)))
    return math.isfinite(number) and bool(number) == bool(exact)

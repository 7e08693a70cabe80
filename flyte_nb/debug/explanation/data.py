"""Tables, arrays and records behind one face: rows and columns, each column profiled once."""

import contextlib
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flyte_nb.compare import profiles
from flyte_nb.compare.profiles import ColumnProfile
from flyte_nb.readers.arrays import Array, Values
from flyte_nb.runs import frames
from flyte_nb.tables import arrow_types
from flyte_nb.tables.query.shown import as_shown
from flyte_nb.tables.stored import StoredTable
from flyte_nb.tree.contents import Fields, Items, Subtree, open_node
from flyte_nb.tree.references import Reference
from flyte_nb.wire.inline_pickles import InlinePickle

if TYPE_CHECKING:
    import pandas as pd

# From some values of a column, the positions of those that are wanted.
Test = Callable[[pa.Array], Values]
_WIDEST = 1000  # elements in a row of an array, beyond which they are listed one by one
_SCALAR_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


class Data:
    """As it is, this stands for a file that cannot be looked into, and has no columns.

    A bare number, array or list of numbers has one column, whose name is empty.
    """

    kind: Literal["table", "list", "array", "record", "opaque"] = "opaque"

    def __init__(self) -> None:
        self.rows = 0
        self.types: Mapping[str, pa.DataType] = {}
        self.cells: Mapping[str, Any] = {}  # of a record
        self.row_shape: Sequence[int] = ()  # of a bare array
        self.index_names: Sequence[str] = ()
        self.nan_as_null: Collection[str] = ()
        self._profiles: dict[str, ColumnProfile] = {}

    @property
    def has_rows(self) -> bool:
        return self.kind not in ("record", "opaque")

    def family(self, column: str) -> str | None:
        return family_of(self.types[column]) if column in self.types else None

    def size_of(self, column: str) -> int:
        return self.rows

    def rows_of(self, column: str, positions: Sequence[int]) -> Values:
        """The rows in which these values of a column lie."""
        return np.asarray(positions, np.intp)

    def profiles(self, names: Sequence[str]) -> dict[str, ColumnProfile]:
        if unread := [name for name in names if name not in self._profiles]:
            self._profiles |= self._profile(unread)
        return {name: self._profiles[name] for name in names}

    def may_have_gaps(self, names: Sequence[str]) -> Sequence[str]:
        """Those of the columns that have to be read to tell."""
        return names

    def where(self, column: str, test: Test) -> Values:
        found, start = [np.empty(0, np.intp)], 0
        for values in self.chunks(column):
            found.append(test(values) + start)
            start += len(values)
        return np.concatenate(found)

    def has_which(self, column: str, cells: pa.Array) -> list[int]:
        """The positions of those cells that its column has too."""
        found, test = np.zeros(len(cells), bool), among(cells)
        with contextlib.suppress(pa.ArrowException):  # types that cannot be compared
            for values in self.chunks(column) if column in self.types else ():
                found |= np.asarray(pc.is_in(cells, values.take(test(values)).cast(cells.type)))
        return list(np.flatnonzero(found).tolist())

    def _profile(self, names: Sequence[str]) -> Mapping[str, ColumnProfile]:
        raise NotImplementedError

    def chunks(self, column: str) -> Iterator[pa.Array]:
        raise NotImplementedError

    def take(self, column: str, positions: Sequence[int]) -> tuple[list[int], pa.Table]:
        """The rows that hold these values of a column, and their numbers."""
        raise NotImplementedError

    def frame(self, column: str, positions: Sequence[int]) -> "pd.DataFrame":
        numbers, rows = self.take(column, positions)
        return rows.to_pandas().set_axis(numbers)


class TableData(Data):
    def __init__(self, stored: StoredTable, kind: Literal["table", "list"] = "table") -> None:
        super().__init__()
        self._stored, self._shown = stored, as_shown(stored)
        self.kind, self.rows = kind, stored.row_count()
        self.types = {f.name: arrow_types.plain_type(f.type) for f in self._shown.schema}
        self.index_names = self._shown.index_names
        described = (stored.schema.pandas_metadata or {}).get("columns", [])
        plain = {each["name"] for each in described if str(each["numpy_type"]).startswith("float")}
        # pandas stores the NaN of these columns as null, and reads that null as NaN.
        self.nan_as_null = {
            name
            for name, kind in self.types.items()
            if pa.types.is_floating(kind) and (name in plain or stored.format == "csv")
        }

    def may_have_gaps(self, names: Sequence[str]) -> Sequence[str]:
        """Footers count nulls, but not NaN."""
        footers = self._shown.facts(names).columns
        return [
            name
            for name in names
            if pa.types.is_floating(self.types[name])
            or pa.types.is_nested(self.types[name])
            or name not in footers
            or footers[name].nulls != 0
        ]

    def _profile(self, names: Sequence[str]) -> Mapping[str, ColumnProfile]:
        return profiles.profile_table(self._shown, names, quick=True).columns

    def chunks(self, column: str) -> Iterator[pa.Array]:
        return (arrow_types.plain(piece.table[0]) for piece in self._shown.stream([column]))

    def take(self, column: str, positions: Sequence[int]) -> tuple[list[int], pa.Table]:
        rows = self._shown.take(positions, list(self.types))
        columns = {
            name or "value": cells.fill_null(math.nan) if name in self.nan_as_null else cells
            for name, cells in zip(rows.column_names, rows.columns, strict=True)
        }
        return list(positions), pa.table(columns)

    def frame(self, column: str, positions: Sequence[int]) -> "pd.DataFrame":
        if self.kind == "list":
            return super().frame(column, positions)
        from flyte_nb.tables.pandas.restore import read_rows

        return read_rows(self._stored, positions, None)


class ArrayData(Data):
    """A column is a whole array, of which a file may hold several."""

    kind = "array"

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        super().__init__()
        self.arrays = {path: a for path, a in arrays.items() if profiles.has_plain_elements(a)}
        self.rows = math.prod(arrays[""].shape[:1]) if "" in arrays else 1
        self.row_shape = arrays[""].shape[1:] if "" in arrays else ()
        self.types = {n: profiles.elements_of(a.first(1)).type for n, a in self.arrays.items()}

    def _profile(self, names: Sequence[str]) -> Mapping[str, ColumnProfile]:
        return profiles.profile_arrays({n: self.arrays[n] for n in names}, quick=True).columns

    def chunks(self, column: str) -> Iterator[pa.Array]:
        return map(profiles.elements_of, self.arrays[column].chunks())

    def size_of(self, column: str) -> int:
        return self.arrays[column].size

    def rows_of(self, column: str, positions: Sequence[int]) -> Values:
        return np.asarray(positions, np.intp) // math.prod(self.arrays[column].shape[1:])

    def take(self, column: str, positions: Sequence[int]) -> tuple[list[int], pa.Table]:
        array, rows = self.arrays[column], self.rows_of(column, positions)
        width = math.prod(array.shape[1:])
        if array.shape[2:] or width > _WIDEST:
            axes = enumerate(np.unravel_index(positions, array.shape))
            places = {f"axis {n}": index for n, index in axes if n}
            return rows.tolist(), pa.table(places | {"value": self._picked(column, positions)})
        rows = np.unique(rows)
        cells = self._picked(column, (rows[:, None] * width + np.arange(width)).reshape(-1))
        names = map(str, range(width)) if array.shape[1:] else ["value"]
        return rows.tolist(), pa.table({name: cells[n::width] for n, name in enumerate(names)})

    def _picked(self, column: str, positions: Any) -> pa.Array:
        found, start = [], 0
        for values in self.chunks(column):
            first, last = np.searchsorted(positions, [start, start + len(values)])
            found.append(values.take(np.asarray(positions[first:last], np.intp) - start))
            start += len(values)
        return pa.concat_arrays(found)


class RecordData(Data):
    """One row: a scalar, or the scalar fields of a record or a small dict."""

    kind = "record"

    def __init__(self, cells: Mapping[str, Any]) -> None:
        super().__init__()
        self.rows, self.cells = 1, cells
        self.types = {
            name: _SCALAR_TYPES.get(type(cell), pa.null()) for name, cell in cells.items()
        }

    def _profile(self, names: Sequence[str]) -> Mapping[str, ColumnProfile]:
        def of(cell: Any) -> ColumnProfile:
            is_float = isinstance(cell, float)
            counts = cell is None, is_float and math.isnan(cell), is_float and math.isinf(cell)
            return ColumnProfile(type(cell).__name__, 1, *counts, gaps=[0] if any(counts) else [])

        return {name: of(self.cells[name]) for name in names}

    def chunks(self, column: str) -> Iterator[pa.Array]:
        yield profiles.column_of([self.cells[column]])


def is_record(content: object) -> bool:
    return isinstance(content, Fields) and len(content.nodes) <= frames.RECORD_FIELDS


def data_in(node: Subtree) -> Data:
    content = open_node(node)
    if isinstance(content, Reference | InlinePickle):
        if stored := profiles.stored_table_in(content):
            return TableData(stored)
        arrays = profiles.arrays_in(content)
        return ArrayData(arrays) if arrays else Data()
    if isinstance(content, Items):
        rows, table = profiles.records_table(node)
        data = list_data(table)
        data.rows = rows  # a list of files has no columns to count them by
        return data
    if isinstance(content, Fields) and not is_record(content):
        keys, members = zip(*content.members(), strict=True)
        _, table = profiles.records_table(list(members))
        return list_data(table.add_column(0, "(key)", profiles.column_of(list(keys))))
    return RecordData({".".join(map(str, path)): cell for path, cell in frames.scalars_in(node)})


def list_data(table: pa.Table) -> TableData:
    return TableData(StoredTable.of(table), "list")


def among(labels: Sequence[Any]) -> Test:
    def test(values: pa.Array) -> Values:
        try:
            return np.flatnonzero(pc.is_in(values, pa.array(labels).cast(values.type)))
        except (pa.ArrowException, UnicodeError):  # no value of that type can be one
            return np.empty(0, np.intp)

    return test


def family_of(kind: pa.DataType) -> str:
    """Integers become floats when one is missing, which is no change of type."""
    if arrow_types.is_number(kind):
        return "numbers"
    if arrow_types.is_text(kind):
        return "text"
    return "times" if pa.types.is_temporal(kind) else arrow_types.type_text(kind).partition("<")[0]

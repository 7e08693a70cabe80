"""Stored rows as a pandas frame: exactly as written where there are hints."""

import json
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from flyte_nb.errors import FlyteNbError, UnreadableDataError
from flyte_nb.storage import uris
from flyte_nb.tables.pandas.columns import assemble_index, is_ordinary, restore_column, revive_index
from flyte_nb.tables.parts import concatenate
from flyte_nb.tables.projection import Columns
from flyte_nb.tables.stored import Piece, StoredTable
from flyte_nb.values.tagged_json import untag
from flyte_nb.wire.hints import Hints

_EXACT_IN_A_FLOAT = 2**53
_UNSIGNED = (pa.uint8(), pa.uint16(), pa.uint32())


def read_frame(table: StoredTable, columns: Columns) -> pd.DataFrame:
    pieces = table.pieces(with_index(table, columns))
    if not all("pandas" in piece.hints for piece in pieces):
        pieces = [Piece(concatenate([piece.table for piece in pieces]), {})]
    frames = [restore_frame(piece, table.uri) for piece in pieces]
    return frames[0] if len(frames) == 1 else pd.concat(frames)


def stream_frames(table: StoredTable, columns: Columns) -> Iterator[pd.DataFrame]:
    numbers = _row_numbers(table)
    for piece in table.stream(with_index(table, columns)):
        frame = restore_frame(piece, table.uri)
        if "pandas" not in piece.hints and isinstance(frame.index, pd.RangeIndex):
            frame.index, numbers = numbers[: len(frame)], numbers[len(frame) :]
        yield frame


def read_rows(table: StoredTable, numbers: ArrayLike, columns: Columns) -> pd.DataFrame:
    """``read_frame(table, columns).iloc[numbers]``, without holding the other rows."""
    ascending, ranks = np.unique(np.asarray(numbers, np.int64), return_inverse=True)
    if "pandas" not in table.hints:
        names = with_index(table, columns) or table.schema.names
        frame = restore_frame(Piece(table.take(numbers, names), {}), table.uri)
        is_counted = not with_index(table, [])
        return frame.set_axis(_row_numbers(table).take(ascending[ranks])) if is_counted else frame
    recipes = table.hints["pandas"]["recipes"].values()
    if not len(ascending) or any("implied" in recipe for recipe in recipes):
        return read_frame(table, columns).iloc[ascending[ranks]]  # all rows tell its categories
    frames, start = [], 0
    for frame in stream_frames(table, columns):  # hints describe rows by their place in a file
        first, last = np.searchsorted(ascending, [start, start + len(frame)])
        if first < last:
            frames.append(frame.iloc[ascending[first:last] - start])
        if (start := start + len(frame)) > ascending[-1]:
            break
    return pd.concat(frames).iloc[ranks]


def _row_numbers(table: StoredTable) -> pd.RangeIndex:
    """The index that a whole read would give rows that have no stored one."""
    match (table.schema.pandas_metadata or {}).get("index_columns"):
        case [{"start": start, "stop": stop, "step": step, "name": name}]:
            if len(range(start, stop, step)) == table.row_count():
                return pd.RangeIndex(start, stop, step, name=name)
    return pd.RangeIndex(sys.maxsize)


def with_index(table: StoredTable, columns: Columns) -> Columns:
    """A projection keeps the index."""
    if columns is None:
        return None
    levels = (table.schema.pandas_metadata or {}).get("index_columns", [])
    return [*columns, *(level for level in levels if level in table.schema.names)]


def restore_frame(piece: Piece, uri: str) -> pd.DataFrame:
    try:
        if "pandas" in piece.hints:
            return _from_hints(piece, piece.hints["pandas"])
        return _without_hints(piece.table)
    except FlyteNbError:
        raise
    except (pa.ArrowException, LookupError, TypeError, ValueError) as error:
        raise UnreadableDataError(
            f"pandas cannot hold {uris.redacted(uri)} ({error}); read it as a pyarrow.Table"
        ) from None


def _from_hints(piece: Piece, hints: Hints) -> pd.DataFrame:
    table, recipes = piece.table, hints["recipes"]
    names = [name for name in table.column_names if name not in hints["index"]["columns"]]
    special = {
        name: restore_column(table[name], recipes[name], piece.start)
        for name in names
        if name in recipes and not is_ordinary(recipes[name])
    }
    # Arrow converts the ordinary columns together, in parallel and into few blocks.
    frame = _without_hints(table.select([n for n in names if n not in special]), metadata=False)
    if special:
        frame = _joined(frame, special, names)
    index = _index(piece, hints)
    frame = frame.set_axis(index) if names else pd.DataFrame(index=index)
    frame.columns = _labels(names, hints)
    frame.attrs = untag(hints["attrs"])
    frame.flags.allows_duplicate_labels = not hints["unique_labels"]
    return frame


def _joined(frame: pd.DataFrame, arrays: dict[str, Any], order: list[str]) -> pd.DataFrame:
    series = {name: pd.Series(v, dtype=v.dtype, copy=False) for name, v in arrays.items()}
    # pandas 2 cannot reorder columns of the other byte order.
    swapped = {n: v.dtype for n, v in arrays.items() if _is_swapped(v.dtype)}
    series |= {name: series[name].astype(dtype.newbyteorder()) for name, dtype in swapped.items()}
    frame = pd.concat([frame, pd.DataFrame(series, copy=False)], axis=1)[order]
    return frame.astype(swapped) if swapped else frame


def _is_swapped(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and not dtype.isnative


def _index(piece: Piece, hints: Hints) -> pd.Index:
    outline = hints["index"]
    if "range" in outline or not outline["columns"]:
        index = revive_index({"levels": [], **outline})
        end = piece.start + len(piece.table) if piece.table.num_columns else None
        return index[piece.start : end]
    levels = [
        restore_column(piece.table[name], hints["recipes"][name], piece.start)
        for name in outline["columns"]
    ]
    return assemble_index(outline, levels)


def _labels(names: list[str], hints: Hints) -> pd.Index:
    labels = revive_index(hints["labels"])
    if names == hints["columns"]:
        return labels
    positions = {name: position for position, name in enumerate(hints["columns"])}
    if not set(names) <= positions.keys():  # fields of a struct were asked for
        return pd.Index(names)
    return labels.take([positions[name] for name in names])


def _without_hints(table: pa.Table, *, metadata: bool = True) -> pd.DataFrame:
    for position, column in enumerate(table.schema):
        # polars writes unsigned codes, which older Arrow releases cannot hand to pandas.
        if pa.types.is_dictionary(column.type) and column.type.index_type in _UNSIGNED:
            signed = pa.dictionary(pa.int32(), column.type.value_type, column.type.ordered)
            table = table.set_column(position, column.name, table[position].cast(signed))
    frame = table.to_pandas(ignore_metadata=not metadata)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if _floats_would_round(column) and name in frame and frame[name].dtype.kind == "f":
            dtype = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
            frame[name] = dtype.__from_arrow__(column)
        elif (zone := _zone_of_categories(column.type)) and name in frame:
            times = frame[name].cat.categories  # Arrow may have left them in UTC, without a zone
            zoned = (times if times.tz else times.tz_localize("UTC")).tz_convert(zone)
            frame[name] = frame[name].cat.rename_categories(zoned)
    if metadata and (attrs := (table.schema.metadata or {}).get(b"PANDAS_ATTRS")):
        frame.attrs = json.loads(attrs)
    return frame


def _zone_of_categories(kind: pa.DataType) -> str | None:
    return getattr(kind.value_type, "tz", None) if pa.types.is_dictionary(kind) else None


def _floats_would_round(column: pa.ChunkedArray) -> bool:
    """Arrow turns integers with nulls into floats."""
    if not (pa.types.is_integer(column.type) and 0 < column.null_count < len(column)):
        return False
    return any(abs(bound) > _EXACT_IN_A_FLOAT for bound in pc.min_max(column).as_py().values())

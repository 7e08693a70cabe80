"""Arrow schemas as text, and Arrow arrays in the forms that other tools keep whole."""

import base64
import re
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

# A struct's field names, which end in a colon, are the user's.
_HABITS = re.compile(r"\blarge_(?!\w*:)|_view\b(?!:)|(?:(?<=list<)|(?<=view<))(?:element|item): ")


def schema_to_text(schema: pa.Schema) -> str:
    return base64.b64encode(schema.serialize()).decode()


def schema_from_text(text: str) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text)))


def is_text(arrow_type: pa.DataType) -> bool:
    return arrow_type in (pa.string(), pa.large_string(), pa.string_view())


def is_list(arrow_type: pa.DataType) -> bool:
    return hasattr(arrow_type, "value_field") and not pa.types.is_map(arrow_type)


def is_number(arrow_type: pa.DataType) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(check(arrow_type) for check in checks)


def plain_type(arrow_type: pa.DataType) -> pa.DataType:
    """The type of the values, without dictionary encoding, a view or an extension's wrapping."""
    if isinstance(arrow_type, pa.BaseExtensionType):
        return plain_type(arrow_type.storage_type)
    is_encoded = pa.types.is_dictionary(arrow_type) or pa.types.is_run_end_encoded(arrow_type)
    return plain_type(arrow_type.value_type) if is_encoded else _without_view(arrow_type)


def type_text(arrow_type: pa.DataType) -> str:
    """Without what is only a writer's habit: offset widths, views, the names of list items."""
    if pa.types.is_dictionary(arrow_type):
        return f"dictionary<{type_text(arrow_type.value_type)}>"
    return _HABITS.sub("", str(arrow_type))


def value_type_text(arrow_type: pa.DataType) -> str:
    return type_text(plain_type(arrow_type))


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array of `plain_type`."""
    if isinstance(column, pa.ChunkedArray):
        if column.num_chunks == 1:
            return plain(column.chunk(0))
        chunks = [plain(chunk) for chunk in column.chunks]
        return pa.concat_arrays(chunks) if chunks else pa.array([], plain_type(column.type))
    if isinstance(column, pa.ExtensionArray):
        return plain(column.storage)
    if pa.types.is_dictionary(column.type):
        return plain(column.dictionary).take(column.indices)
    if pa.types.is_run_end_encoded(column.type):
        return plain(pc.run_end_decode(column))
    return cast(column, plain_type(column.type))


def comparable_type(arrow_type: pa.DataType) -> pa.DataType:
    """A type that orders alike and that DuckDB does not round: times become their integers."""
    arrow_type = plain_type(arrow_type)
    if pa.types.is_interval(arrow_type):
        return arrow_type
    if pa.types.is_temporal(arrow_type):
        return pa.int32() if arrow_type.bit_width == 32 else pa.int64()
    if pa.types.is_float16(arrow_type):
        return pa.float32()
    if pa.types.is_decimal256(arrow_type) and arrow_type.precision <= 38:
        return pa.decimal128(arrow_type.precision, arrow_type.scale)
    if pa.types.is_decimal256(arrow_type):
        return pa.float64()
    return pa.int8() if pa.types.is_null(arrow_type) else arrow_type


def comparable(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return plain(column).cast(comparable_type(column.type))


def cast(column: pa.ChunkedArray, to: pa.DataType) -> pa.ChunkedArray:
    if column.type == to:
        return column
    if pa.types.is_dictionary(to) and not pa.types.is_dictionary(column.type):
        column = column.cast(to.value_type).dictionary_encode()
    return column.cast(to)


def with_leaves(
    arrow_type: pa.DataType, change: Callable[[pa.DataType], pa.DataType]
) -> pa.DataType:
    """The same lists, maps and structs around other types."""

    def inner(member: pa.Field) -> pa.Field:
        return member.with_type(with_leaves(member.type, change))

    if pa.types.is_struct(arrow_type):
        return pa.struct(map(inner, arrow_type))
    if pa.types.is_map(arrow_type):
        return pa.map_(inner(arrow_type.key_field), inner(arrow_type.item_field))
    if pa.types.is_fixed_size_list(arrow_type):
        return pa.list_(inner(arrow_type.value_field), arrow_type.list_size)
    if pa.types.is_large_list(arrow_type):
        return pa.large_list(inner(arrow_type.value_field))
    if pa.types.is_list(arrow_type):
        return pa.list_(inner(arrow_type.value_field))
    return change(arrow_type)


def leaves(array: pa.Array) -> Iterator[pa.Array]:
    """The values inside lists, maps and structs, in the order of `with_leaves`."""
    if not array.type.num_fields:
        yield array
        return
    for inner in array.flatten() if pa.types.is_struct(array.type) else [array.values]:
        yield from leaves(inner)


def take(table: pa.Table, rows: Any) -> pa.Table:
    """Arrow cannot take from runs, nor from views such as polars' text, so those are copied."""
    for position, field in enumerate(table.schema):
        if pa.types.is_run_end_encoded(field.type):
            table = table.set_column(position, field.name, plain(table[position]))
        elif "_view" in str(field.type):
            plain_field = field.with_type(with_leaves(field.type, _without_view))
            table = table.set_column(position, plain_field, table[position].cast(plain_field.type))
    return table.take(pa.array(rows, pa.int64()))


def _without_view(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _without_view(kind.value_type), kind.ordered)
    if pa.types.is_string_view(kind):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(kind) else kind

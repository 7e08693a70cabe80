"""One row of a table, with its nested values as a tree."""

from collections.abc import Iterator

import pyarrow as pa

from flyte_nb.tables import arrow_types
from flyte_nb.tables.cell_text import cell_texts
from flyte_nb.view.model import Node
from flyte_nb.view.viewable import add_note
from flyte_nb.view.wording import clipped

_NESTED_NODES = 5000
_MEMBERS = 1000
_CHARACTERS = 1_000_000  # in all; each value gets a line's worth even when these are spent
_LINE = 200


def fields_of(row: pa.Table) -> list[Node]:
    """A value's `text` is absent if it is null."""
    builder = _FieldBuilder()
    return [builder.node(field, row[field.name].combine_chunks()) for field in row.schema]


class _FieldBuilder:
    nodes, characters = _NESTED_NODES, _CHARACTERS

    def node(self, field: pa.Field, cell: pa.Array) -> Node:
        plain = arrow_types.plain(cell)
        kind = "number" if arrow_types.is_number(plain.type) else "value"
        type_text = clipped(arrow_types.type_text(field.type), 80)
        node = Node(name=field.name, path="", kind=kind, type=type_text, preview="")
        is_nested = plain.type.num_fields and not pa.types.is_union(plain.type)
        longest = _LINE if is_nested else max(_LINE, self.characters // 4)
        if (text := cell_texts(cell, field, longest)[0]) is None:
            return node
        node["text"] = text
        self.characters -= len(text)
        if is_nested:
            node["count"], node["children"] = len(plain[0]), []
            for member in _members(plain):
                if (nodes := self.nodes) > 0:
                    self.nodes = nodes - 1
                    node["children"].append(self.node(*member))
        elif len(text) == longest and text.endswith("…"):
            add_note(node, "It is cut here; copying gives all of it.")
        return node


def _members(cell: pa.Array) -> Iterator[tuple[pa.Field, pa.Array]]:
    if pa.types.is_struct(cell.type):
        yield from zip(cell.type, cell.flatten(), strict=True)
        return
    values = cell[0].values[:_MEMBERS]
    names = list(map(str, range(len(values))))
    if pa.types.is_map(cell.type):
        keys, values = values.flatten()
        names = list(map(str, cell_texts(keys)))
    for index, name in enumerate(names):
        yield pa.field(name, values.type), values[index : index + 1]

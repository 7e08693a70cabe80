"""Datasets, and files that hold a table. Only opening one imports pyarrow."""

from typing import TYPE_CHECKING

from flyte_nb.errors import UnreadableDataError
from flyte_nb.readers.byte_sources import UNPACKED_BYTES, TooLargeError
from flyte_nb.view.model import Node
from flyte_nb.view.previews.base import Content, Preview
from flyte_nb.view.viewable import GridRows
from flyte_nb.wording import size_text

if TYPE_CHECKING:
    from flyte_nb.tables.formats.base import TableFormat

_ALWAYS_UNPACKED = 8_000_000


def _format_called(label: str) -> "TableFormat | None":
    from flyte_nb.tables import formats

    return formats.named(label) or formats.format_of_name(f"table.{label}")


class TablePreview(Preview):
    unsearched = "table"

    def __init__(self, content: Content, closely: bool) -> None:
        from flyte_nb.tables.formats import open_table
        from flyte_nb.view.datasets import describe_dataset

        if content.entry is None:
            raise UnreadableDataError("a table inside an archive is not opened")
        if content.name.lower().endswith(".xz"):  # which Arrow cannot unpack
            raise UnreadableDataError("a table that is compressed with xz is not opened")
        most = content.span.plausible(UNPACKED_BYTES, _ALWAYS_UNPACKED, per_byte=200)
        if closely and most < UNPACKED_BYTES and content.span.length(most + 1) > most:
            raise TooLargeError(f"so small a file is not unpacked to over {size_text(most)}")
        stated = _format_called(content.format) if content.format else None
        table = open_table(content.entry.uri, stated.name if stated else "", glance=not closely)
        self._rows = GridRows(table)
        self._body = Node(name="", path="", kind="", type="", preview="")
        describe_dataset(self._body, table, {}, closely)

    @classmethod
    def is_called(cls, label: str) -> bool:
        return _format_called(label) is not None

    @classmethod
    def begins(cls, head: bytes, media_type: str) -> bool:
        from flyte_nb.tables.formats import FORMATS

        return any(head.startswith(known.magic) for known in FORMATS)

    def describe(self, node: Node) -> None:
        node["preview"] = self._body["preview"]

    def look(self, node: Node, closely: bool) -> None:
        node["table"] = self._body["table"]
        node.setdefault("notes", []).extend(self._body["notes"])

    def rows(self) -> GridRows:
        return self._rows

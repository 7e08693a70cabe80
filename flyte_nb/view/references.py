"""References to stored data: what the Literal says, then what a look at storage adds."""

import base64
import codecs
import functools

from flyte_nb.paths import Steps
from flyte_nb.storage import resolver, store
from flyte_nb.storage.ranges import read_range
from flyte_nb.tree.contents import settled
from flyte_nb.tree.references import Reference
from flyte_nb.view import stored_data
from flyte_nb.view.model import Detail, Node
from flyte_nb.view.viewable import Rows, Viewable
from flyte_nb.view.wording import clipped, size_text
from flyte_nb.wire.pickle_opcodes import pickled_class

shown = stored_data.shown
_TEXT_BYTES = 32 * 1024
_IMAGE_BYTES = 4 * 2**20
# By signature, not by name. SVG is absent on purpose: it is shown as its text.
_IMAGES = {b"\x89PNG\r\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}


class ReferenceView(Viewable):
    def __init__(self, reference: Reference, steps: Steps) -> None:
        self._reference, self._steps = reference, steps

    @property
    def reads(self) -> bool:
        return True

    def describe(self, node: Node) -> None:
        stored_data.name_reference(node, self._reference)

    def look(self, node: Node, closely: bool) -> None:
        if closely and (rows := self.rows()):
            from flyte_nb.view.datasets import describe_dataset

            describe_dataset(node, self._reference, rows.table, 2000, rows=0)
        else:
            stored_data.look_at(node, self._reference, self._steps, 500 if closely else 10)

    def rows(self) -> Rows | None:
        return self._rows if self._reference.kind == "dataset" else None

    @functools.cached_property
    def _rows(self) -> Rows:
        from flyte_nb.tables.formats import open_reference

        uri = resolver.locate(self._reference.uri, self._steps)
        return Rows(open_reference(self._reference, uri))

    def add_details(self, detail: Detail) -> None:
        if settled(self._reference).kind != "file" or detail["node"].get("notes"):
            return
        entry = store.info(resolver.locate(self._reference.uri, self._steps))
        head = read_range(entry, 0, min(entry.size, _TEXT_BYTES))
        kinds = (kind for signature, kind in _IMAGES.items() if head.startswith(signature))
        if (image := next(kinds, None)) and entry.size <= _IMAGE_BYTES:
            data = base64.b64encode(store.read_bytes(entry.uri)).decode()
            detail["image"] = f"data:image/{image};base64,{data}"
        elif b"\0" in head:
            detail["text"] = head[:256].hex(" ", 1)
            detail["remark"] = "Binary data; its first bytes in hex."
        else:
            detail["text"] = codecs.getincrementaldecoder("utf-8-sig")("replace").decode(head)
            if entry.size > len(head):
                detail["remark"] = f"The first {size_text(len(head))} are shown."

    def searchable(self) -> str:
        return self._reference.uri


class InlinePickleView(Viewable):
    def __init__(self, data: bytes) -> None:
        self._data = data

    def describe(self, node: Node) -> None:
        data = self._data
        node["kind"] = node["type"] = "pickle"
        node["preview"] = f"{clipped(pickled_class(data, data))}, {size_text(len(data))}"

"""A literal file that is met as a file, such as an ``outputs.pb`` in a folder."""

from flyte_nb.literals import loading
from flyte_nb.literals.literals import Literals
from flyte_nb.paths import Step, format_path
from flyte_nb.view.literals import LiteralView
from flyte_nb.view.model import Node
from flyte_nb.view.previews.base import Content, Preview
from flyte_nb.view.viewable import StandIn, Viewable
from flyte_nb.wire.files import parse_document

_BYTES = (2_000_000, 128_000_000)  # at a glance, and in the explorer


class LiteralFilePreview(Preview, StandIn):
    labels = ("pb",)
    has_members = True

    def __init__(self, content: Content, closely: bool) -> None:
        if entry := content.entry:
            literals = loading.read_file(entry, _BYTES[closely], called="it")
        else:
            literals = Literals(parse_document(content.whole(_BYTES[closely], "Literals"), "it"))
        self._root = LiteralView(literals._root)

    @property
    def inner(self) -> Viewable:
        return self._root

    def describe(self, node: Node) -> None:
        self._root.describe(node)

    def loading(self, file: str) -> str:
        return f"fnb.load(Path({file}))"

    def reach(self, code: str, step: Step) -> str:
        return f"{code}.value({format_path([step])!r})"

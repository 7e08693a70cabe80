"""A file, shown by whichever preview suits it."""

from collections.abc import Callable, Iterator
from typing import Any

from flyte_nb.concurrency.threads import cached_property
from flyte_nb.errors import UnreadableDataError
from flyte_nb.handles.file import File
from flyte_nb.paths import Step
from flyte_nb.readers.byte_sources import TooLargeError
from flyte_nb.view import previews
from flyte_nb.view.model import Node
from flyte_nb.view.previews.base import Content, Preview
from flyte_nb.view.previews.documents import TextPreview
from flyte_nb.view.viewable import Members, NotSearched, ViewProxy, add_note
from flyte_nb.wording import clipped, size_text


class FileView(ViewProxy):
    """`is_loaded` if the Python that gives it gives its content, as for a pickle or an array."""

    def __init__(
        self,
        name: str,
        find: Callable[[], Content],
        stated_format: str = "",
        *,
        is_loaded: bool = False,
    ) -> None:
        self._name, self._find, self._format = name, find, stated_format
        self._is_loaded = is_loaded
        self._opened: tuple[Preview, str] | None = None
        self._is_thorough = False

    @property
    def reads(self) -> bool:
        return True

    @property
    def says_enough(self) -> bool:
        return True

    @cached_property
    def content(self) -> Content:
        return self._find()

    @property
    def may_have_members(self) -> bool:
        kind = previews.expected(self._name, self._format)
        return kind is not None and kind.has_members

    @property
    def inner(self) -> Preview:
        return (self._opened or self._open(closely=True))[0]

    def _open(self, closely: bool) -> tuple[Preview, str]:
        """The preview, and why it is not the one that was meant."""
        if self._opened is None or closely > self._is_thorough:
            content = self.content
            try:
                self._opened = previews.recognised(content)(content, closely), ""
            except UnreadableDataError as error:
                advice = "; explore it" if isinstance(error, TooLargeError) and not closely else ""
                cause = clipped(f"Shown as it is stored, because {error}{advice}.", 600)
                self._opened = TextPreview(content, closely), cause
            self._is_thorough = closely
        return self._opened

    def describe(self, node: Node) -> None:
        node["kind"], node["type"] = "file", "File"
        node["preview"] = size_text(self.content.raw.size)
        node["opens"] = self.may_have_members

    def line(self, closely: bool) -> str:
        line = Node(name="", path="", kind="", type="", preview="")
        self._open(closely)[0].describe(line)
        size = size_text(self.content.raw.size)
        return ", ".join(filter(None, [line["type"], line["preview"], size]))

    def look(self, node: Node, closely: bool) -> None:
        node["preview"] = size_text(self.content.raw.size)  # in case it cannot be opened
        node["preview"] = self.line(closely)
        preview, cause = self._open(closely)
        if cause:
            add_note(node, cause)
        preview.look(node, closely)

    def searched(self) -> Members | None:
        """Only a name without a suffix is worth a read to learn what the file is."""
        is_unnamed = "." not in self._name
        if self.may_have_members or (is_unnamed and previews.recognised(self.content).has_members):
            return self.inner.searched()
        return None

    def stored_texts(self) -> Iterator[str]:
        kind = previews.expected(self._name, self._format) or previews.recognised(self.content)
        if kind.unsearched:
            raise NotSearched(kind.unsearched)
        return self.inner.stored_texts()

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        if (entry := self.content.entry) is None:
            return self.content.raw.read(0, self.content.raw.size)
        return File.from_source(entry.uri)

    def reach(self, code: str, step: Step) -> str:
        return self.inner.reach(code if self._is_loaded else self.inner.loading(code), step)

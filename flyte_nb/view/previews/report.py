"""HTML and SVG. The explorer draws the page in a sandbox; other views give its first words."""

from contextlib import suppress
from html.parser import HTMLParser

from flyte_nb.inert.texts import decode
from flyte_nb.view.model import Detail, Node
from flyte_nb.view.previews.base import Content, Preview
from flyte_nb.view.viewable import add_note
from flyte_nb.view.wording import clipped

# A widget's messages may have 10 MiB in a Jupyter server with its default settings.
_PAGE_BYTES = 8_000_000
_GLANCE_BYTES = 256 * 1024
_WORDS_CHARACTERS = 400


class ReportPreview(Preview):
    labels = ("html", "htm", "xhtml", "svg")

    def __init__(self, content: Content, closely: bool) -> None:
        data = (
            content.whole(_PAGE_BYTES, "pages") if closely else content.span.read(0, _GLANCE_BYTES)
        )
        self._page, self._words = decode(data), _Words()
        with suppress(AssertionError):  # how the parser refuses a declaration that it does not know
            self._words.feed(self._page[:_GLANCE_BYTES])

    @classmethod
    def begins(cls, head: bytes, media_type: str) -> bool:
        return head.lstrip().lower().startswith((b"<!doctype html", b"<html"))

    def describe(self, node: Node) -> None:
        title = clipped(" ".join(self._words.title.split()), 80)
        node["preview"] = f"page {title!r}" if title else "page"

    def look(self, node: Node, closely: bool) -> None:
        if not closely:
            node["text"] = clipped(" ".join(self._words.body.split()), _WORDS_CHARACTERS)
            add_note(node, "The explorer shows the page itself.")

    def add_details(self, detail: Detail) -> None:
        detail["html"] = self._page


class _Words(HTMLParser):
    title = body = _inside = ""

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._inside = tag

    def handle_endtag(self, tag: str) -> None:
        self._inside = ""

    def handle_data(self, data: str) -> None:
        if self._inside == "title":
            self.title = self.title or data
        elif self._inside not in ("script", "style"):
            self.body += f" {data}"

"""What a preview is, and what it is given."""

import abc
from dataclasses import dataclass
from typing import ClassVar

from flyte_nb.concurrency.threads import cached_property
from flyte_nb.readers import compression
from flyte_nb.readers.byte_sources import ByteSource, TooLargeError
from flyte_nb.storage.store import Entry
from flyte_nb.view.viewable import Viewable
from flyte_nb.wording import size_text

_ALWAYS_UNPACKED = 2_000_000


@dataclass
class Content:
    """A file in storage, in an archive, or in the Literal itself."""

    name: str
    raw: ByteSource
    format: str = ""
    entry: Entry | None = None  # if it is a file of its own

    @cached_property
    def span(self) -> ByteSource:
        """Unpacked, if it is compressed."""
        return compression.unpacked(self.raw, self.raw.read(0, compression.HEAD_BYTES))

    @cached_property
    def head(self) -> bytes:
        return self.span.read(0, compression.HEAD_BYTES)

    def whole(self, limit: int, what: str) -> bytes:
        limit = self.span.plausible(limit, _ALWAYS_UNPACKED)
        if self.span.length(limit + 1) > limit:
            raise TooLargeError(f"this view reads {what} of up to {size_text(limit)}")
        return self.span.read(0, limit)


class Preview(Viewable):
    """One kind of content. Its `describe` gives what the file's line says after the name.

    If opening it raises `UnreadableDataError`, the view gives the reason and shows the bytes.
    """

    # Formats that Literals state and the suffixes of names, in lower case and without the dot.
    labels: ClassVar[tuple[str, ...]] = ()
    magic: ClassVar[tuple[bytes, ...]] = ()
    media_types: ClassVar[tuple[str, ...]] = ()
    has_members: ClassVar[bool] = False
    unsearched: ClassVar[str] = ""  # a noun for it, if a search does not look into it

    @abc.abstractmethod
    def __init__(self, content: Content, closely: bool) -> None:
        """Reads what the view needs: little, unless it is the explorer's chosen node."""

    @classmethod
    def is_called(cls, label: str) -> bool:
        return label in cls.labels

    @classmethod
    def begins(cls, head: bytes, media_type: str) -> bool:
        return head.startswith(cls.magic) or media_type.startswith(cls.media_types)

    def loading(self, file: str) -> str:
        """Python that gives what is shown, from the Python that gives the file."""
        return file

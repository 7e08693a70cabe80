"""Zip and tar archives, as folders. Nothing is written to disk."""

import tarfile
from collections.abc import Mapping

from flyte_nb.errors import FlyteNbError, UnreadableDataError
from flyte_nb.inert import packing
from flyte_nb.inert.spans import Span, Stream, TooLargeError
from flyte_nb.paths import Step
from flyte_nb.storage.listing import Listing
from flyte_nb.tables.lazy import cached_property
from flyte_nb.view.model import Node
from flyte_nb.view.previews.base import Content, Preview
from flyte_nb.view.previews.folder import FolderView
from flyte_nb.view.viewable import StandIn, Viewable, add_note
from flyte_nb.view.wording import counted, size_text

# At a glance, and in the explorer.
_INDEX_BYTES = (2**20, 64 * 2**20)
_TAR_REACH = (8 * 2**20, 2**62)  # into a compressed one, whose index lies all through it


class _Inside(FolderView):
    def __init__(self, files: Mapping[str, Span]) -> None:
        self._files = files

    @cached_property
    def _below(self) -> dict[str, dict[str, Span]]:
        folders: dict[str, dict[str, Span]] = {}
        for name, span in self._files.items():
            first, slash, rest = name.partition("/")
            if slash:
                folders.setdefault(first, {})[rest] = span
        return folders

    @cached_property
    def listing(self) -> Listing:
        return Listing(list(self._below), [name for name in self._files if "/" not in name], {})

    def content(self, name: str) -> Content:
        return Content(name, self._files[name])

    def folder(self, name: str) -> FolderView:
        return _Inside(self._below[name])

    def reach(self, code: str, step: Step) -> str:
        raise UnreadableDataError("no code is given for what is inside an archive; unpack it first")


class _Archive(Preview, StandIn):
    has_members = True
    _files: dict[str, Span]
    _stopped = ""

    @cached_property
    def inner(self) -> Viewable:
        return _Inside({n.removeprefix("./").lstrip("/"): span for n, span in self._files.items()})

    def describe(self, node: Node) -> None:
        size = size_text(sum(span.size for span in self._files.values()))
        files = ("at least " if self._stopped else "") + counted(len(self._files), "file")
        node["preview"] = f"archive of {files} ({size} unpacked)"

    def look(self, node: Node, closely: bool) -> None:
        line = node["preview"]
        self.inner.look(node, closely)
        node["preview"] = line
        if self._stopped:
            add_note(node, f"Only its first files are listed, because {self._stopped}.")


class ZipPreview(_Archive):
    labels = ("zip", "whl", "jar", "keras")
    media_types = ("application/zip",)

    def __init__(self, content: Content, closely: bool) -> None:
        self._files = packing.zip_members(content.raw, _INDEX_BYTES[closely])


class TarPreview(_Archive):
    labels = ("tar", "tgz")
    media_types = ("application/x-tar",)

    def __init__(self, content: Content, closely: bool) -> None:
        span, self._files = content.span, {}
        try:
            with tarfile.open(fileobj=Stream(span, _INDEX_BYTES[closely]), mode="r:") as archive:
                for member in archive:
                    if member.isreg() and not member.issparse():
                        self._files[member.name] = span.part(member.offset_data, member.size)
                    if span.is_packed and member.offset_data + member.size > _TAR_REACH[closely]:
                        raise TooLargeError("it is too large to be unpacked for this view")
        except (UnreadableDataError, tarfile.TarError) as error:
            is_ours = isinstance(error, FlyteNbError)
            self._stopped = str(error) if is_ours else f"it is not a whole tar archive: {error}"
            if not self._files:
                raise UnreadableDataError(self._stopped) from None

"""Folders and archives: a level at a time, with a gallery. Nothing is written to disk."""

import abc
import re
import tarfile
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from flyte_nb.concurrency.threads import cached_property, concurrently
from flyte_nb.errors import FlyteNbError, UnreadableDataError
from flyte_nb.handles.dir import Dir
from flyte_nb.paths import Step
from flyte_nb.readers import compression
from flyte_nb.readers.byte_sources import ByteSource, Stored, Stream, TooLargeError
from flyte_nb.storage import store, transfer, uris
from flyte_nb.storage.store import Listing, list_level
from flyte_nb.view.model import Gallery, Node, Picture
from flyte_nb.view.previews.base import Content, Preview
from flyte_nb.view.previews.image import ImagePreview
from flyte_nb.view.viewable import LazyMembers, Members, Viewable, ViewProxy, add_note
from flyte_nb.wording import clipped, counted, size_text

_SIZED_FILES = (2000, 200_000)  # at a glance, and in the explorer
_INLINE_IMAGES = 8
_GALLERY_PAGE = 24
_NUMBER = re.compile(r"\d+")

# At a glance, and in the explorer.
_INDEX_BYTES = (2**20, 64 * 2**20)
_TAR_REACH = (8 * 2**20, 2**62)  # into a compressed one, whose index lies all through it


class FolderView(Viewable):
    @property
    @abc.abstractmethod
    def listing(self) -> Listing: ...

    @abc.abstractmethod
    def content(self, name: str) -> Content: ...

    @abc.abstractmethod
    def folder(self, name: str) -> "FolderView": ...

    @property
    def is_listing(self) -> bool:
        return True

    @cached_property
    def _names(self) -> dict[str, bool]:
        """Whether each is a folder. Those come first, and epoch_10 follows epoch_9."""
        folders, files = (sorted(names, key=_natural) for names in self.listing[:2])
        return dict.fromkeys(folders, True) | dict.fromkeys(files, False)

    @cached_property
    def _images(self) -> list[str]:
        suffixes = tuple(f".{label}" for label in ImagePreview.labels)
        files = (name for name, is_folder in self._names.items() if not is_folder)
        images = [name for name in files if name.lower().endswith(suffixes)]
        return images if len(images) > 1 else []

    def describe(self, node: Node) -> None:
        node["kind"], node["type"], node["opens"] = "dir", "Dir", True

    def summary(self, closely: bool) -> str:
        folders, files, _, is_whole = self.listing
        parts = [counted(len(files), "file")] if files or not folders else []
        if files and is_whole and len(files) <= _SIZED_FILES[closely]:
            with suppress(FlyteNbError):  # the file's own line says why
                parts[0] += f" of {size_text(sum(self.content(name).raw.size for name in files))}"
        parts += [counted(len(folders), "folder")] if folders else []
        return ("" if is_whole else "at least ") + ", ".join(parts)

    def look(self, node: Node, closely: bool) -> None:
        node["preview"] = self.summary(closely)
        if not self.listing.is_whole:
            add_note(node, "Only its first names were listed for this view; explore it.")
        if self._images and not closely:
            node["pictures"] = self._thumbnails(self._images[:_INLINE_IMAGES], 128, 3000)

    def gallery(self, offset: int) -> Gallery | None:
        if not self._images:
            return None
        names = self._images[offset : offset + _GALLERY_PAGE]
        pictures = self._thumbnails(names, 256, 16_000)
        return Gallery(pictures=pictures, steps=names, count=len(self._images))

    def _thumbnails(self, names: list[str], side: int, limit: int) -> list[Picture]:
        def thumbnail(name: str) -> Picture:
            label = clipped(name, 60)
            try:
                return ImagePreview(self.content(name), False).thumbnail(label, side, limit)
            except FlyteNbError as error:
                return Picture(uri="", label=clipped(f"{label}: {error}"), crisp=False)

        return concurrently(thumbnail, names, at_once=4)

    def members(self) -> Members:
        return LazyMembers(self._names, self._open)

    def _open(self, name: str) -> Viewable:
        from flyte_nb.view.previews.file import FileView  # which knows archives, which are folders

        return (
            self.folder(name) if self._names[name] else FileView(name, lambda: self.content(name))
        )

    def highlights(self) -> Iterable[Step]:
        images = set(self._images)
        return (name for name in self._names if name not in images)

    def summarised(self) -> int:
        return len(self._images[:_INLINE_IMAGES])

    def reach(self, code: str, step: Step) -> str:
        return f"Path({code}, {step!r})"


class StoredFolder(FolderView):
    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._listing: Listing | None = None

    @property
    def reads(self) -> bool:
        return True

    @property
    def says_enough(self) -> bool:
        return True

    @property
    def identity(self) -> Hashable:
        return uris.real(self._uri)

    @property
    def listing(self) -> Listing:
        return self._listing or self._list(glance=False)

    def _list(self, *, glance: bool) -> Listing:
        listing = list_level(self._uri, glance=glance)
        if transfer.UNFINISHED in listing.files:
            raise transfer.unfinished(self._uri)
        self._listing = listing
        return listing

    def look(self, node: Node, closely: bool) -> None:
        if self._listing is None:
            self._list(glance=not closely)
        super().look(node, closely)

    def content(self, name: str) -> Content:
        entry = self.listing.entries.get(name) or store.info(uris.join(self._uri, name))
        return Content(name, Stored(entry), entry=entry)

    def folder(self, name: str) -> FolderView:
        return StoredFolder(uris.join(self._uri, name))

    def value(self, python_type: Any, allow_pickle: bool) -> Any:
        return Dir.from_source(self._uri)


def _natural(name: str) -> str:
    return _NUMBER.sub(lambda number: number[0].zfill(12), name.casefold())


class _Inside(FolderView):
    def __init__(self, files: Mapping[str, ByteSource]) -> None:
        self._files = files

    @cached_property
    def _below(self) -> dict[str, dict[str, ByteSource]]:
        folders: dict[str, dict[str, ByteSource]] = {}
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


class _Archive(Preview, ViewProxy):
    has_members = True
    _files: dict[str, ByteSource]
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
        self._files = compression.zip_members(content.raw, _INDEX_BYTES[closely])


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

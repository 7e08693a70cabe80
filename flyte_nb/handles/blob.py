"""What `File` and `Dir` share: a path that may stand for data elsewhere."""

import abc
import functools
import os
import threading
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, Self, cast

from flyte_nb.concurrency.loops import asynchronous
from flyte_nb.displayable import Displayable
from flyte_nb.errors import entry_point, mismatch
from flyte_nb.handles.kinds import RecordField, optional_text
from flyte_nb.storage import resolver, settings, store, transfer, uris
from flyte_nb.storage.uris import Location


class Blob(Displayable, RecordField, os.PathLike[str]):
    _kind: ClassVar[str]
    _declared_format: ClassVar[str] = ""
    # The hash, and the state of the local data, when its path was first handed out.
    _handed_out: tuple[str, object] | None = None
    # Literals share what a local store holds, so used as a path it is a copy, in this first state.
    _is_shared = False
    _state_of_copy: object = None

    def __init__(
        self,
        path: Location,
        downloader: Callable[[], object] | None = None,
        remote_path: Location | Literal[False] | None = None,
        *,
        format: str = "",
        hash: str | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        """
        Args:
            path: A local path or an fsspec URI.
            downloader: Fills `path` when it is first needed.
            remote_path: Where conversion stores a local path, instead of a new location under
                the raw-data prefix. False leaves it where it is.
            format: Says what the data is, if the type does not.
            hash: Travels as ``Literal.hash``, which Flyte's cache uses in place of the URI.
            metadata: Travels as ``Literal.metadata``.
        """
        if not isinstance(path, str | os.PathLike) or path == "":
            raise mismatch("a path or a URI", path)
        self.path = os.fspath(path)
        self.remote_path = remote_path
        self.format = format or self._declared_format
        self.hash = hash
        self.metadata = dict(metadata or {})
        self._downloader = downloader
        self._source = None if uris.is_local(self.path) else self.path
        self._local_path = (
            transfer.scratch_path(self.path) if self._source else uris.as_path(self.path)
        )
        self._is_downloaded = False
        self._is_stored = False

    def __class_getitem__(cls, item: object) -> type[Self]:
        """``File["csv"]`` states a format. ``File[SomeClass]`` only documents the contents."""
        return _with_format(cls, item.strip().lstrip(".")) if isinstance(item, str) else cls

    @classmethod
    def extension(cls) -> str:
        return cls._declared_format

    @classmethod
    def from_source(cls, source: Location) -> Self:
        """A handle on existing data. If that is remote, `path` is where it will be downloaded."""
        handle = cls(source)
        handle.path = handle._local_path
        return handle

    @classmethod
    def from_local_sync(
        cls, local_path: Location, remote_destination: Location | None = None
    ) -> Self:
        """Store local data now, under the raw-data prefix or at `remote_destination`."""
        return cls._stored_at(cls(local_path, remote_path=remote_destination)._store())

    @classmethod
    async def from_local(
        cls, local_path: Location, remote_destination: Location | None = None
    ) -> Self:
        """Store local data now, under the raw-data prefix or at `remote_destination`."""
        return await asynchronous(cls.from_local_sync)(local_path, remote_destination)

    @classmethod
    def _stored_at(cls, uri: str) -> Self:
        handle = cls(uri)
        handle._is_stored = True
        return handle

    @classmethod
    def _verbatim(cls, path: str) -> Self:
        """A handle that never downloads, even if its path is a URI."""
        handle = cls(path)
        handle._source, handle._local_path = None, path
        return handle

    def _work_on_copy(self) -> None:
        """Treat local data as remote, so that what is done at the path cannot change it."""
        if self._source is None:
            self._source = self.path
            self.path = self._local_path = transfer.scratch_path(self._source)

    @property
    def remote_source(self) -> str | None:
        """The URI that the data is downloaded from, if it is remote."""
        return self._source

    @property
    def uri(self) -> str:
        """Where the data is, without downloading it."""
        return self._source or self.path

    @property
    def name(self) -> str:
        return uris.name_of(self.uri)

    @property
    def downloaded(self) -> bool:
        return self._is_downloaded

    @entry_point
    def __fspath__(self) -> str:
        if self._downloader or self._source:
            with _download_lock(self._local_path):
                if not self._is_downloaded:
                    self._fetch()
                    self._is_downloaded = True
        else:
            with _download_lock(self.path):
                self._hand_out_path()
        return self._local_path

    def _hand_out_path(self) -> None:
        """Whoever has the path of local data can change it behind this handle's back."""
        if self._is_shared and self._state_of_copy is None and os.path.exists(self.path):
            self._copy(self.path, copy := transfer.scratch_path(self.path))
            self._local_path = copy
            self._state_of_copy = self._state()
        is_noted = self._handed_out and self._handed_out[0] == self.hash
        if self.hash and not is_noted and os.path.exists(self._local_path):
            self._handed_out = (self.hash, self._state())

    def _state(self) -> object:
        root = store.info(self._local_path)
        leaves = store.list_tree(self._local_path, empty_folders=True) if root.is_dir else [root]
        return [(leaf.name, leaf.size, leaf.version) for leaf in leaves]

    def _forget_stale_hash(self) -> None:
        """Flyte's cache would take the new data for the old."""
        if (
            self._handed_out
            and self._handed_out[0] == self.hash
            and self._handed_out[1] != self._state()
        ):
            self.hash = self._handed_out = None

    def _fetch(self) -> None:
        if self._downloader:
            self._downloader()
            self._local_path = self.path
        else:
            self._copy(resolver.resolve(self.uri), self._local_path)

    def _download_to(self, destination: Location) -> str:
        target = uris.absolute(destination)
        self._copy(self._readable(), target)
        return target

    def _has_changed_copy(self) -> bool:
        is_here = self._state_of_copy is not None and os.path.exists(self._local_path)
        return is_here and self._state() != self._state_of_copy

    def _readable(self) -> str:
        if self._has_changed_copy():
            return self._local_path
        return os.fspath(self) if self._downloader else resolver.resolve(self.uri)

    @abc.abstractmethod
    def _copy(self, source: str, destination: str) -> None: ...

    def _store(self) -> str:
        """The URI for a Literal. Local data is copied, so that later edits cannot change it."""
        source = uris.absolute(self._readable())
        self._forget_stale_hash()
        is_alias = resolver.is_abstract(self.uri)
        if not uris.is_local(source) or is_alias or self.remote_path is False:
            return source
        if self.remote_path:
            destination = resolver.destination(self.remote_path)
        elif self._is_stored and uris.is_under(source, settings.current().raw_data_prefix):
            destination = source
        else:
            store.info(source)  # fail before the store is made
            destination = uris.join(store.new_folder(), uris.name_of(source) or "data")
        if destination == source:
            store.info(source)
        else:
            self._check_replaces(source, destination)
            self._copy(source, destination)
        return destination

    def _check_replaces(self, source: str, destination: str) -> None:
        """Raises if storing would leave a blend of the old data and the new."""

    def _serialize(self) -> dict[str, Any]:
        fields = {"path": self.uri, "name": self.name, "format": self.format, "hash": self.hash}
        return {**fields, "metadata": self.metadata} if self.metadata else fields

    @classmethod
    def _deserialize(cls, value: Any) -> Self:
        if isinstance(value, Blob) and value._kind == cls._kind:
            return cast(Self, value)
        if isinstance(value, Mapping) and value.get("path"):
            handle = cls.from_source(value["path"])
            handle.format = value.get("format") or handle.format
            handle.hash = value.get("hash") or None
            handle.metadata = dict(value.get("metadata") or {})
            handle._is_stored = True
            return handle
        if isinstance(value, Blob) or not isinstance(value, str | os.PathLike):
            raise mismatch(f"a {cls._kind} or a path", value)
        return cls(value)

    @classmethod
    def _json_schema(cls) -> dict[str, Any]:
        properties = {
            "path": {"type": "string", "title": "Path"},
            "name": optional_text("Name", None),
            "format": {"type": "string", "title": "Format", "default": ""},
            "hash": optional_text("Hash", None),
        }
        return {
            "type": "object",
            "title": cls._kind,
            "properties": properties,
            "required": ["path"],
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Blob) and (self._kind, self.uri) == (other._kind, other.uri)

    def __hash__(self) -> int:
        return hash(self.uri)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({uris.redacted(self.uri)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        # ``File["csv"]`` cannot be found by its name.
        cls = type(self)
        is_made = "[" in cls.__name__
        spec = (cls.__base__, cls._declared_format) if is_made else (cls, None)
        state = dict(vars(self))
        if self._is_shared and not self._has_changed_copy():  # the copy ends with this process
            state |= {"_local_path": self.path, "_state_of_copy": None, "_handed_out": None}
        return _blank, spec, state


def _blank(cls: Any, stated_format: str | None) -> Any:
    return object.__new__(cls if stated_format is None else cls[stated_format])


@functools.cache
def _with_format(cls: Any, stated_format: str) -> Any:
    if not stated_format:
        return cls
    doc = f"""A `{cls.__name__}` whose type states the format {stated_format!r}.

    Example:
        >>> fnb.to_literal_type(fnb.{cls._kind}[{stated_format!r}]).blob.format
        {stated_format!r}
    """
    namespace = {"_declared_format": stated_format, "__module__": cls.__module__, "__doc__": doc}
    return type(cls)(f"{cls.__name__}[{stated_format!r}]", (cls,), namespace)


_DOWNLOAD_LOCKS = [threading.RLock() for _ in range(64)]


def _download_lock(path: str) -> threading.RLock:
    """Shared by path rather than kept on the handle, which must stay copyable."""
    return _DOWNLOAD_LOCKS[hash(path) % len(_DOWNLOAD_LOCKS)]

"""A tree of files in any store."""

import os

from flyte_nb.concurrency.loops import asynchronous
from flyte_nb.errors import InvalidArgumentError, entry_point, warn_caller
from flyte_nb.handles.blob import Blob
from flyte_nb.handles.file import File
from flyte_nb.storage import settings, transfer, uris
from flyte_nb.storage.uris import Location


class Dir(Blob):
    """A folder that travels as a multipart blob. Like `File`, it is path-like and lazy.

    Example:
        >>> Path("plots").mkdir()
        >>> Path("plots/loss.svg").touch()
        >>> stored = fnb.from_literal(fnb.to_literal(fnb.Dir("plots")))
        >>> [file.name for file in stored.list_files_sync()]
        ['loss.svg']
    """

    _kind = "Dir"

    @entry_point
    def download(self, destination: Location | None = None) -> str:
        """The path of a local copy: at `destination` if given, else the folder as a path."""
        if destination is not None:
            if others := transfer.other_files(self._readable(), uris.absolute(destination)):
                warn_caller(
                    f"{_holding(os.fspath(destination), others)}, and keeps that", UserWarning
                )
            return self._download_to(destination)
        if not self._source:
            transfer.list_finished_tree(self._readable())
        return self.__fspath__()

    @entry_point
    def list_files_sync(self) -> list[File]:
        """Every file in the tree, sorted by path. Nothing is downloaded."""
        leaves = transfer.list_finished_tree(self._readable())
        files = [File.from_source(leaf.uri) for leaf in leaves if not leaf.is_dir]
        for file in files:
            file._is_shared = self._is_shared and uris.is_under(file.uri, self.path)
        return files

    list_files = asynchronous(list_files_sync)

    def _hand_out_path(self) -> None:
        if os.path.exists(os.path.join(self._local_path, transfer.UNFINISHED)):
            raise transfer.unfinished(self.path)
        super()._hand_out_path()

    def _check_replaces(self, source: str, destination: str) -> None:
        if self.remote_path and (others := transfer.other_files(source, destination)):
            raise InvalidArgumentError(
                f"{_holding(destination, others)}; remove that, or name an empty folder"
            )

    def _copy(self, source: str, destination: str) -> None:
        # ``Dir(".")`` contains the store, which must not be copied into itself.
        prefix = settings.current().raw_data_prefix
        holds_store = source != prefix and uris.is_under(prefix, source)
        transfer.copy_tree(source, destination, skip=prefix if holds_store else None)


def _holding(folder: str, names: list[str]) -> str:
    more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
    return f"{uris.redacted(folder)} already holds {names[0]}{more}, which is not part of this Dir"

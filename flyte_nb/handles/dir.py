"""A tree of files in any store."""

from flyte_nb.errors import entry_point
from flyte_nb.handles.blob import Blob
from flyte_nb.handles.file import File
from flyte_nb.storage import settings, transfer, uris
from flyte_nb.storage.uris import Location
from flyte_nb.work.loops import asynchronous


class Dir(Blob):
    """A folder that travels as a multipart blob. Like `File`, it is path-like and lazy."""

    _kind = "Dir"

    @entry_point
    def download(self, destination: Location | None = None) -> str:
        """The path of a local copy: at `destination` if given, else the folder itself if local."""
        if destination is not None:
            return self._download_to(destination)
        if not self._source:
            transfer.whole_tree(self._readable())
        return self.__fspath__()

    @entry_point
    def list_files_sync(self) -> list[File]:
        """Every file in the tree, sorted by path. Nothing is downloaded."""
        return [File.from_source(entry.uri) for entry in transfer.whole_tree(self._readable())]

    list_files = asynchronous(list_files_sync)

    def _copy(self, source: str, destination: str) -> None:
        # ``Dir(".")`` contains the store, which must not be copied into itself.
        prefix = settings.current().raw_data_prefix
        holds_store = source != prefix and uris.is_under(prefix, source)
        transfer.copy_tree(source, destination, skip=prefix if holds_store else None)

"""The literal files that viewers have open."""

import functools
import os

from tornado.web import HTTPError

from flyte_nb.runs.literals import Literals
from flyte_nb.storage import access, store, uris
from flyte_nb.view.queries import Session
from flyte_nb.view.sources import literal_file
from flyte_nb.wire.files import parse_document

_OPEN_FILES = 4


class Sessions:
    def __init__(self, root: str, policy: access.Policy, max_file_bytes: int) -> None:
        self._root = os.path.realpath(root)
        self._policy = policy
        self._max_file_bytes = max_file_bytes
        self._open = functools.lru_cache(_OPEN_FILES)(self._read)

    def session_for(self, api_path: str) -> Session:
        """Blocks. A file that has changed is read again."""
        path = os.path.realpath(os.path.join(self._root, api_path.lstrip("/")))
        if not uris.is_under(path, self._root):
            raise HTTPError(403, "The file is outside the server's root.")
        try:
            status = os.stat(path)
        except OSError:
            raise HTTPError(404, "The file does not exist.") from None
        return self._open(path, (status.st_mtime_ns, status.st_size, status.st_ino))

    def _read(self, path: str, _version: object) -> Session:
        data = store.read_bytes(path, self._max_file_bytes)
        source = literal_file(Literals(parse_document(data, os.path.basename(path))), path)
        return Session(source.root, self._policy, source.origin)

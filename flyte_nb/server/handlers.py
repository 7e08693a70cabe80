"""``POST flyte-nb/query``: ``{"file": path, "request": {...}}``, answered as in a kernel.

A folder or a zip is opened as a run.
"""

import asyncio
import dataclasses
import json
import os
import re
import shutil
import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import cachetools
from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from tornado import web
from tornado.web import HTTPError

from flyte_nb.concurrency.progress import without_progress
from flyte_nb.errors import FlyteNbError
from flyte_nb.literals import loading
from flyte_nb.runs import archives, opening
from flyte_nb.runs.run import Run
from flyte_nb.storage import access, store, transfer, uris
from flyte_nb.tree.data_folders import data_folder_for
from flyte_nb.view import sources
from flyte_nb.view.queries import Session

_KEPT_OPEN = 4


class Bounds(NamedTuple):
    file_bytes: int
    unzipped_bytes: int


class Sessions:
    def __init__(self, root: str, policy: access.Allowlist, bounds: Bounds) -> None:
        self._root = uris.real(root)
        self._policy = policy
        self._bounds = bounds
        self._open = cachetools.LRUCache[tuple[store.Entry, int], Session](_KEPT_OPEN)
        self._lock = threading.Lock()

    def session_for(self, api_path: str, *, is_opening: bool) -> Session:
        """Blocks. All but a zip is read again when it is opened, as its data may have arrived."""
        entry = self._entry(api_path)
        is_zip = not entry.is_dir and archives.is_zip(entry.uri)
        key = entry._replace(size=0, version="") if entry.is_dir else entry, _state_of_data(entry)
        with self._lock:
            session = None if is_opening and not is_zip else self._open.get(key)
        if session is None:
            with without_progress():
                session = self._read_zip(entry) if is_zip else self._read(entry)
            with self._lock:
                self._open[key] = session
        return session

    def _entry(self, api_path: str) -> store.Entry:
        path = uris.absolute(os.path.join(self._root, api_path.lstrip("/")))
        if not uris.is_under(path, self._root):
            raise HTTPError(403, "The file is outside the server's root.")
        if self._policy(path):
            raise HTTPError(
                403,
                "A link leads from here to outside the server's root. An administrator can list "
                "its target in FlyteNb.allowed_folders.",
            )
        if not os.path.exists(path):
            raise HTTPError(404, "The file does not exist.")
        return store.info(uris.real(path))

    def _read(self, entry: store.Entry) -> Session:
        if entry.is_dir:
            return _run_session(lambda: opening.open_location(entry.uri), self._policy)
        with access.restricted_to(self._policy):
            literals = loading.read_file(entry, self._bounds.file_bytes, called=entry.name)
        source = sources.literal_file(literals, entry.uri)
        return Session(source.root, self._policy, source.origin)

    def _read_zip(self, entry: store.Entry) -> Session:
        """Its contents are readable for this session alone, and are removed with it."""
        folder = transfer.scratch_path(entry.uri)
        policy = dataclasses.replace(self._policy, folders=[*self._policy.folders, folder])
        weakref.finalize(policy, shutil.rmtree, uris.parent_of(folder), ignore_errors=True)
        archives.unpack_into(folder, entry, self._bounds.unzipped_bytes)
        return _run_session(lambda: opening.open_unpacked(folder, entry.uri), policy)


def _state_of_data(entry: store.Entry) -> int:
    """A file is pointed at the folder beside it when it is read, so a change there counts too."""
    try:
        return os.stat(data_folder_for(entry.uri)).st_mtime_ns
    except OSError:
        return 0


def _run_session(open_run: Callable[[], Run], policy: access.Allowlist) -> Session:
    with access.restricted_to(policy):
        source = sources.whole_run(open_run())
    return Session(source.root, policy, source.origin)


_REQUEST_BYTES = 256 * 1024
_NO_NAME = re.compile("[\0\ud800-\udfff]")


@web.stream_request_body
class QueryHandler(APIHandler):
    auth_resource = "contents"

    def initialize(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._body = bytearray()

    def data_received(self, chunk: bytes) -> None:
        if len(self._body) <= _REQUEST_BYTES:  # the rest is dropped as it arrives
            self._body += chunk

    @web.authenticated
    @authorized(action="read")  # type: ignore[untyped-decorator]
    async def post(self) -> None:
        file, request = self._parsed_body()
        manager = self.contents_manager
        if not manager.allow_hidden and any(part.startswith(".") for part in file.split("/")):
            raise web.HTTPError(404, "The file does not exist.")
        reply = await asyncio.to_thread(self._answer, file, request)
        await self.finish(reply)

    def _parsed_body(self) -> tuple[str, dict[str, Any]]:
        if len(self._body) > _REQUEST_BYTES:
            raise web.HTTPError(413, f"A request may have {_REQUEST_BYTES:,} bytes.")
        try:
            body = json.loads(self._body)
        except (ValueError, RecursionError):
            body = None
        match body:
            case {"file": str(file), "request": dict(request)} if not _NO_NAME.search(file):
                return file, request
        raise web.HTTPError(400, 'The body must be JSON with "file" and "request".')

    def _answer(self, file: str, request: dict[str, Any]) -> str:
        try:
            session = self._sessions.session_for(file, is_opening=request.get("op") == "open")
            reply = session.answer(request)
        except FlyteNbError as error:
            reply = {"error": str(error)}
        return json.dumps(reply)

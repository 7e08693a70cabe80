"""``POST flyte-nb/query``: ``{"file": path, "request": {...}}``, answered as in a kernel.

A folder or a zip is opened as a run.
"""

import asyncio
import json
from typing import Any

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from tornado import web

from flyte_nb.errors import FlyteNbError
from flyte_nb.server.sessions import Sessions

_REQUEST_BYTES = 256 * 1024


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
            case {"file": str(file), "request": dict(request)} if file.isprintable():
                return file, request
        raise web.HTTPError(400, 'The body must be JSON with "file" and "request".')

    def _answer(self, file: str, request: dict[str, Any]) -> str:
        try:
            session = self._sessions.session_for(file, is_opening=request.get("op") == "open")
            reply = session.answer(request)
        except FlyteNbError as error:
            reply = {"error": str(error)}
        return json.dumps(reply)

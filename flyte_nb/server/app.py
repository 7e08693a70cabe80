"""The extension's settings and routes."""

from typing import Any

from jupyter_server.services.contents.fileio import FileManagerMixin
from jupyter_server.utils import url_path_join
from traitlets import Int, List, Unicode
from traitlets.config import Configurable

from flyte_nb.server.handlers import Bounds, QueryHandler, Sessions
from flyte_nb.storage.access import Allowlist


class FlyteNb(Configurable):
    allowed_folders = List(
        Unicode(), help="Folders outside the server's root whose data the viewer may read."
    ).tag(config=True)
    allowed_uri_prefixes = List(
        Unicode(), help="Remote prefixes, such as s3://bucket/runs, that the viewer may read."
    ).tag(config=True)
    max_file_bytes = Int(128 * 2**20, help="The largest literal file that the viewer opens.").tag(
        config=True
    )
    max_unzipped_bytes = Int(2 * 2**30, help="The most that the viewer unpacks of a zip.").tag(
        config=True
    )


def _load_jupyter_server_extension(server: Any) -> None:
    config = FlyteNb(parent=server)
    # Another kind of manager has a root too, which is no folder on this disk.
    is_on_disk = isinstance(server.contents_manager, FileManagerMixin)
    root = (server.contents_manager if is_on_disk else server).root_dir
    policy = Allowlist([root, *config.allowed_folders], config.allowed_uri_prefixes)
    sessions = Sessions(root, policy, Bounds(config.max_file_bytes, config.max_unzipped_bytes))
    route = url_path_join(server.web_app.settings["base_url"], "flyte-nb", "query")
    server.web_app.add_handlers(".*$", [(route, QueryHandler, {"sessions": sessions})])

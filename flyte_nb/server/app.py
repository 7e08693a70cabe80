"""The extension's settings and routes."""

from typing import Any

from jupyter_server.utils import url_path_join
from traitlets import Int, List, Unicode
from traitlets.config import Configurable

from flyte_nb.server.handlers import QueryHandler
from flyte_nb.server.sessions import Sessions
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


def _load_jupyter_server_extension(server: Any) -> None:
    config = FlyteNb(parent=server)
    policy = Allowlist([server.root_dir, *config.allowed_folders], config.allowed_uri_prefixes)
    sessions = Sessions(server.root_dir, policy, config.max_file_bytes)
    route = url_path_join(server.web_app.settings["base_url"], "flyte-nb", "query")
    server.web_app.add_handlers(".*$", [(route, QueryHandler, {"sessions": sessions})])

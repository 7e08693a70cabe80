"""The URIs, logins and refusals that are one cloud's own."""

import base64
import http.server
import threading
import traceback
import uuid

import pandas as pd
import pytest

import flyte_nb as fnb
from flyte_nb.storage import filesystems

FRAME = pd.DataFrame({"n": [1, 2]})


@pytest.mark.parametrize(
    ("family", "form"),
    [
        ("gs", "gcs://{}"),
        ("abfs", "az://{}"),
        ("abfs", "abfs://{}@harbour.dfs.core.windows.net"),
        ("abfs", "abfss://{}@harbour.dfs.core.windows.net"),
    ],
)
def test_other_spellings_with_flat_options(request, family, form):
    name = uuid.uuid4().hex
    fnb.configure(
        raw_data_prefix=form.format(name), storage_options=request.getfixturevalue(family)
    )
    client = filesystems.filesystem(f"{family}://{name}")[0]
    client.mkdir(name)
    literal = fnb.to_literal(FRAME)
    assert fnb.from_literal(literal).equals(FRAME)
    assert len(client.find(name)) == 1


def test_azure_denies_a_wrong_key_which_is_not_shown(abfs):
    wrong = base64.b64encode(b"hunter2").decode()
    parts = dict(part.split("=", 1) for part in abfs["connection_string"].split(";"))
    login = ";".join(f"{name}={part}" for name, part in (parts | {"AccountKey": wrong}).items())
    fnb.configure(raw_data_prefix="abfs://private", storage_options={"connection_string": login})
    for action in (fnb.File("abfs://private/a").download, lambda: fnb.to_literal(FRAME)):
        with pytest.raises(PermissionError, match="access denied") as caught:
            action()
        assert wrong not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("status", [401, 403])
def test_google_denies(status):
    """Its emulator lets everyone in, so this server only refuses."""

    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        fnb.configure(storage_options={"gs": {"endpoint_url": url, "token": "anon"}})
        with pytest.raises(PermissionError, match="gs://private/a: access denied"):
            fnb.File("gs://private/a").download()
        server.shutdown()

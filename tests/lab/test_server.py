"""The server extension, over HTTP."""

import http.server
import json
import os
import pickle
import shutil
import threading
import urllib.error
import urllib.request
from pathlib import Path

import pandas as pd
import pytest
from support.jupyter import jupyter_server

import flyte_nb as fnb
from flyte_nb.wire.pb import Literal

SECRET = "the secret text"
AUTHORIZER = """
from jupyter_server.auth import Authorizer

class DenyOnRequest(Authorizer):
    def is_authorized(self, handler, user, action, resource):
        return handler.request.headers.get("X-Deny") != f"{action} {resource}"

c.ServerApp.authorizer_class = DenyOnRequest
"""


class Web(http.server.ThreadingHTTPServer):
    """Serves text under /open, redirects /open/away elsewhere, and records every request."""

    def __init__(self):
        self.requests = []
        super().__init__(("127.0.0.1", 0), WebHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"


class WebHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(302 if self.path == "/open/away" else 200)
        self.send_header("Location", "/closed/a.txt")
        self.send_header("Content-Length", "5")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(b"hello")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def web():
    with Web() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def server(tmp_path_factory, web):
    home = tmp_path_factory.mktemp("home")
    for folder in ("root", "root-sibling", "listed"):
        (home / folder).mkdir()
    (home / "root-sibling/secret.txt").write_text(SECRET)
    (home / "settings.py").write_text(AUTHORIZER)
    flags = [
        f"--config={home / 'settings.py'}",
        f"--FlyteNb.allowed_folders={home / 'listed'}",
        f"--FlyteNb.allowed_uri_prefixes={web.url}/open",
        "--FlyteNb.max_file_bytes=2097152",
        "--FlyteNb.max_unzipped_bytes=100000",
    ]
    with jupyter_server(home / "root", home, *flags) as started:
        yield started


def post(server, body, **headers):
    headers = {"Authorization": f"token {server.token}", **headers}
    request = urllib.request.Request(
        f"{server.url}flyte-nb/query", json.dumps(body).encode(), headers
    )
    try:
        with urllib.request.urlopen(request) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.code, json.load(refusal)


def ask(server, file, op="open", path=""):
    return post(server, {"file": file, "request": {"op": op, "path": path}})[1]


def detail_of(server, literal):
    fnb.save(server.root / "outputs.pb", {"o0": literal})
    return post(server, {"file": "outputs.pb", "request": {"op": "detail", "path": "o0"}})[1]


def blob(uri):
    literal = Literal()
    literal.scalar.blob.uri = str(uri)
    return literal


def test_a_file_is_queried_and_followed(server):
    for number in (1, 2):
        fnb.save(server.root / "in.pb", {"t": pd.DataFrame({"n": [number]})}, copy_data=True)
        status, reply = post(server, {"file": "in.pb", "request": {"op": "rows", "path": "t"}})
        assert (status, reply["rows"]) == (200, [[str(number)]])


def test_requests_are_authenticated_authorized_and_bounded(server):
    fnb.save(server.root / "in.pb", {"n": 1})
    body = {"file": "in.pb", "request": {"op": "open"}}
    assert post(server, body)[0] == 200
    assert post(server, body, Authorization="")[0] == 403
    assert post(server, body, **{"X-Deny": "read contents"})[0] == 403
    assert post(server, body | {"padding": "x" * 300_000})[0] == 413
    assert post(server, [body])[0] == 400
    (server.root / "huge.pb").write_bytes(bytes(3 * 2**20))
    assert "the limit is 2 MiB" in post(server, body | {"file": "huge.pb"})[1]["error"]


def test_files_outside_the_root_or_hidden_are_refused(server):
    outside = server.root.parent / "root-sibling/in.pb"
    fnb.save(outside, {"n": 1})
    fnb.save(server.root / ".hidden/in.pb", {"n": 1})
    (server.root / "link.pb").symlink_to(outside)
    for file in ("../root-sibling/in.pb", str(outside), "link.pb", ".hidden/in.pb"):
        assert post(server, {"file": file, "request": {"op": "open"}})[0] in (403, 404)


def test_a_linked_folder_opens_or_is_refused_with_the_setting(server):
    for folder in ("listed", "root-sibling"):
        fnb.save(server.root.parent / folder / "in.pb", {"n": 1})
        (server.root / f"to-{folder}").symlink_to(server.root.parent / folder)
    assert ask(server, "to-listed/in.pb", "detail", "n")["node"]["preview"] == "1"
    assert "FlyteNb.allowed_folders" in ask(server, "to-root-sibling/in.pb")["message"]
    assert "root" not in ask(server, "../listed/in.pb")


def test_a_moved_folder_reads_the_data_beside_it(server):
    fnb.save(server.root.parent / "made/in.pb", {"t": pd.DataFrame({"n": [5]})}, copy_data=True)
    os.rename(server.root.parent / "made", server.root / "moved")
    assert ask(server, "moved/in.pb", "rows", "t")["rows"] == [["5"]]


def test_a_run_is_read_again_when_it_is_opened_again(server):
    fnb.save(server.root / "going/start-node/data/0/outputs.pb", {})
    fnb.save(server.root / "going/n0/data/inputs.pb", {"n": 1})
    assert ask(server, "going")["root"]["type"] == "unfinished"
    fnb.save(server.root / "going/n0/data/0/outputs.pb", {"o0": 2})
    assert ask(server, "going")["root"]["preview"] == "1 action: 1 succeeded"
    assert ask(server, "going", "detail", "n0.outputs.o0")["node"]["preview"] == "2"
    assert "holds no run" in ask(server, "going/n0")["error"]


def test_a_run_keeps_the_confinement(server):
    outside, run = server.root.parent / "root-sibling", server.root / "run"
    fnb.save(outside / "n1/data/inputs.pb", {"text": SECRET})
    fnb.save(run / "start-node/data/0/outputs.pb", {"file": blob(outside / "secret.txt")})
    shutil.make_archive(str(run), "zip", run)
    (run / "n1").symlink_to(outside / "n1")
    (run / "n2/data").mkdir(parents=True)
    (run / "n2/data/inputs.pb").symlink_to(outside / "n1/data/inputs.pb")
    places = [("run.zip", "inputs.file"), *(("run", p) for p in ("inputs.file", "n1", "n2"))]
    for file, path in places:
        reply = json.dumps(ask(server, file, "detail", path))
        assert ("FlyteNb.allowed_folders" in reply, SECRET in reply) == (True, False)


def test_a_zip_is_unpacked_within_a_bound_for_its_own_tab_alone(server):
    fnb.save("run/start-node/data/0/outputs.pb", {"t": pd.DataFrame({"n": [5]})})
    fnb.open_run("run").save(server.root / "bug.zip")
    assert ask(server, "bug.zip", "rows", "inputs.t")["rows"] == [["5"]]
    unpacked = dict(ask(server, "bug.zip", "detail", "inputs.t")["node"]["facts"])["URI"]
    assert "allowed_folders" in detail_of(server, blob(unpacked))["node"]["notes"][0]
    fnb.save("run/n0/data/inputs.pb", {"text": "x" * 200_000})
    fnb.open_run("run").save(server.root / "bug.zip")
    assert "the limits for it are 100,000" in ask(server, "bug.zip")["error"]


def test_uris_that_lead_outside_the_root_are_not_read(server):
    secret = server.root.parent / "root-sibling/secret.txt"
    (server.root / "link.txt").symlink_to(secret)
    roundabout = f"{server.root}/../root-sibling/secret.txt"
    for uri in (secret, f"file://{secret}", roundabout, server.root / "link.txt"):
        reply = detail_of(server, blob(uri))
        assert "FlyteNb.allowed_folders" in reply["node"]["notes"][0]
        assert SECRET not in json.dumps(reply)
    stub = Literal()
    stub.offloaded_metadata.uri = str(secret)
    assert "allowed_folders" in json.dumps(detail_of(server, stub)["node"])


def test_a_dataset_cannot_link_its_way_out(server):
    pd.DataFrame({"s": [SECRET]}).to_parquet(server.root.parent / "root-sibling/t.parquet")
    (server.root / "parts").mkdir()
    (server.root / "parts/00000").symlink_to(server.root.parent / "root-sibling/t.parquet")
    literal = Literal()
    literal.scalar.structured_dataset.uri = str(server.root / "parts")
    assert "allowed_folders" in detail_of(server, literal)["node"]["notes"][0]


def test_listed_folders_and_prefixes_are_read(server, web):
    (server.root.parent / "listed/a.txt").write_text("listed")
    assert detail_of(server, blob(server.root.parent / "listed/a.txt"))["text"] == "listed"
    assert detail_of(server, blob(f"{web.url}/open/a.txt"))["text"] == "hello"


def test_an_unlisted_address_gets_no_request(server, web):
    web.requests.clear()
    for path in ("/closed/a.txt", "/opener/a.txt", "/open/../closed/a.txt", "/open/%2e%2e/closed"):
        notes = detail_of(server, blob(web.url + path))["node"]["notes"]
        assert "FlyteNb.allowed_uri_prefixes" in notes[0]
    detail_of(server, blob(f"simplecache::{web.url}/closed/a.txt"))
    assert "error" in post(server, {"file": "outputs.pb", "request": {"op": "fetch"}})[1]
    assert web.requests == []
    detail_of(server, blob(f"{web.url}/open/away"))
    assert set(web.requests) == {"/open/away"}


def test_the_server_never_unpickles(server):
    class Canary:
        def __reduce__(self):
            return Path.touch, (server.root / "unpickled",)

    literal = Literal()
    literal.scalar.binary.value = pickle.dumps(Canary())
    assert detail_of(server, literal)["node"]["kind"] == "pickle"
    assert not (server.root / "unpickled").exists()


def test_data_that_arrives_later_is_found(server, tmp_path):
    fnb.save(tmp_path / "late.pb", {"t": pd.DataFrame({"n": [7]})}, copy_data=True)
    shutil.move(tmp_path / "late.pb", server.root)
    assert "page" not in ask(server, "late.pb")["detail"]
    shutil.move(tmp_path / "late_data", server.root)
    assert ask(server, "late.pb", "detail", "t")["page"]["rows"] == [["7"]]


def test_a_file_and_its_data_are_renamed_together(server):
    fnb.save(server.root / "first.pb", {"t": pd.DataFrame({"n": [7]})}, copy_data=True)
    name = "a\u3000b\u202fc"
    for suffix in (".pb", "_data"):
        (server.root / f"first{suffix}").rename(server.root / f"{name}{suffix}")
    assert ask(server, f"{name}.pb")["detail"]["page"]["rows"] == [["7"]]


def test_an_empty_error_file_says_so(server):
    (server.root / "error.pb").touch()
    assert "error.pb is empty" in ask(server, "error.pb")["error"]

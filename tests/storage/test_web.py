"""A web server's answer is called what it is."""

import functools
import http.server
import threading
from pathlib import Path

import pandas as pd
import pytest

import flyte_nb as fnb
from flyte_nb.notebook.display import show
from flyte_nb.storage import access, filesystems, store
from flyte_nb.storage.ranges import read_range


class StatusByPath(http.server.BaseHTTPRequestHandler):
    """``/403/name`` answers 403. A redirect's body has 5 bytes, and its target has 11."""

    def do_HEAD(self):
        status = int(self.path.split("/")[1])
        self.body = b"hello world" if status in (200, 206) else b"moved"
        if status == 206 and "Range" in self.headers:
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            self.body = self.body[first : last + 1]
        self.send_response(status)
        self.send_header("Location", "/200/notes.txt")
        self.send_header("Content-Length", str(len(self.body)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def web():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), StatusByPath) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    "read",
    [
        fnb.load,
        lambda url: Path(fnb.File(url)),
        lambda url: fnb.DataFrame(uri=url).open(pd.DataFrame).all_sync(),
    ],
)
@pytest.mark.parametrize(
    ("status", "kind", "words"),
    [
        (404, FileNotFoundError, "does not exist"),
        (401, PermissionError, "denied"),
        (403, PermissionError, "denied"),
        (429, fnb.StorageError, "the server refused: HTTP 429"),
        (500, fnb.StorageError, "the server failed: HTTP 500"),
    ],
)
def test_each_failure_has_its_own_name(web, read, status, kind, words):
    with pytest.raises(kind, match=words) as failure:
        read(f"{web}/{status}/data")
    assert isinstance(failure.value, FileNotFoundError) == (status == 404)


def test_a_read_follows_a_redirect_and_a_view_says_that_it_does_not(web):
    file = fnb.File(f"{web}/302/notes.txt")
    access.note_named(web)
    shown = show(file)["text/plain"]
    assert "redirects to /200/notes.txt" in shown
    assert "5 B" not in shown
    assert Path(file).read_text() == "hello world"


def test_a_server_that_ignores_ranges_gives_the_bytes_asked_for(web, monkeypatch):
    entry = store.info(f"{web}/200/notes.txt")
    assert [read_range(entry, *span) for span in [(0, 5), (6, 9)]] == [b"hello", b"wor"]
    monkeypatch.setattr(filesystems, "MOST_BYTES_SKIPPED", 5)
    with pytest.raises(fnb.StorageError, match="only whole files"):
        read_range(entry, 6, 9)


def test_a_server_that_honours_ranges_gives_the_same(web):
    assert read_range(store.info(f"{web}/206/notes.txt"), 6, 9) == b"wor"


@pytest.mark.parametrize("suffix", ["parquet", "feather", "csv"])
def test_a_table_from_a_server_without_ranges(suffix, tmp_path):
    frame = pd.DataFrame({"n": range(50_000)})
    getattr(frame, f"to_{suffix}")(f"t.{suffix}", **({"index": False} if suffix == "csv" else {}))
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            table = fnb.DataFrame(uri=f"http://127.0.0.1:{server.server_port}/t.{suffix}")
            assert table.open(pd.DataFrame).all_sync().equals(frame)
        finally:
            server.shutdown()

"""After any accident a destination holds the old data, or reads as an error."""

import contextlib
import http.server
import os
import random
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import pytest

import flyte_nb as fnb
from flyte_nb.concurrency import progress
from flyte_nb.concurrency.threads import stoppable
from flyte_nb.storage import transfer

OLD = pd.DataFrame({"n": [1]})
NEW = pd.DataFrame({"n": np.arange(300_000)})
formats = pytest.mark.parametrize("file_format", ["parquet", "csv"])


def write(frame, file_format, uri="out"):
    return fnb.to_literal(fnb.DataFrame(frame, uri, file_format=file_format))


def read(uri="out"):
    return fnb.DataFrame(uri=uri).open(pd.DataFrame).all_sync()


def files_in(folder):
    return sorted(path.name for path in Path(folder).rglob("*") if path.is_file())


@contextlib.contextmanager
def disk_with_room_for(size):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def flaky_url():
    """A file whose first download stops half way."""
    bodies = iter([b"half"])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", "8")
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(next(bodies, b"half+end"))

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/data"
        server.shutdown()


@formats
def test_kill_9_in_mid_write(file_format):
    write(OLD, file_format)
    script = f"""
import os, pandas, flyte_nb as fnb, flyte_nb.concurrency.progress
flyte_nb.concurrency.progress.checkpoint = lambda: os.kill(os.getpid(), 9)
frame = pandas.DataFrame({{"n": range(300_000)}})
fnb.to_literal(fnb.DataFrame(frame, "out", file_format={file_format!r}))
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert read().equals(OLD)
    write(NEW, file_format)
    assert read().equals(NEW)


@formats
def test_a_full_disk(file_format):
    write(OLD, file_format)
    before = files_in("out")
    with pytest.raises(fnb.StorageError, match=r"cannot write .*out"), disk_with_room_for(2**19):
        write(NEW, file_format)
    assert read().equals(OLD)
    assert files_in("out") == before


@formats
def test_an_interrupt(file_format, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    write(OLD, file_format)
    before = files_in("out")
    monkeypatch.setattr(progress, "checkpoint", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write(NEW, file_format)
    monkeypatch.setattr(progress, "checkpoint", lambda: None)
    assert read().equals(OLD)
    assert files_in("out") == before


def test_a_stream_that_fails_leaves_the_old_file():
    Path("notes").write_text("old")
    with contextlib.suppress(ZeroDivisionError), fnb.File("notes").open("w") as stream:
        stream.write("new")
        stream.write(1 / 0)
    assert (files_in("."), Path("notes").read_text()) == (["notes"], "old")


def test_a_cancelled_upload_leaves_the_old_object_and_no_parts(bucket, s3):
    s3.pipe(f"{bucket}/big", b"old")
    Path("big").write_bytes(bytes(20 * 2**20))
    with stoppable() as stop:
        stop.set()
        with pytest.raises(fnb.StorageError, match="interrupted"):
            fnb.File.from_local_sync("big", f"{bucket}/big")
    assert s3.cat(f"{bucket}/big") == b"old"
    assert not s3.list_multipart_uploads(bucket.removeprefix("s3://"))


def test_a_dropped_connection_leaves_no_half_download(flaky_url):
    file = fnb.File.from_source(flaky_url)
    with pytest.raises(fnb.StorageError, match="cannot read"):
        file.download()
    assert not file.downloaded
    assert not os.path.exists(file.path)
    assert Path(file).read_bytes() == b"half+end"


def test_a_tree_that_was_not_finished_is_an_error():
    Path("tree").mkdir()
    Path("tree/small").write_bytes(b"x")
    Path("tree/large").write_bytes(bytes(2**20))
    with pytest.raises(fnb.StorageError), disk_with_room_for(2**19):
        fnb.Dir("tree").download("copy")
    copy = fnb.Dir("copy")
    for action in (copy.download, copy.list_files_sync, lambda: fnb.to_literal(copy)):
        with pytest.raises(fnb.UnreadableDataError, match="incomplete"):
            action()
    fnb.Dir("tree").download("copy")
    assert files_in(copy.download()) == ["large", "small"]


@formats
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_member_is_an_error(file_format, kept):
    literal = write(NEW, file_format)
    member = max(Path("out").iterdir(), key=os.path.getsize)
    os.truncate(member, int(member.stat().st_size * kept))
    with pytest.raises(fnb.UnreadableDataError, match=member.name):
        fnb.from_literal(literal)
    with pytest.raises(fnb.UnreadableDataError, match=member.name):
        list(fnb.from_literal(literal, fnb.DataFrame).open(pd.DataFrame).iter_sync())


@pytest.mark.parametrize("sidecar", ["{", '{"v": 1}', '{"v": 2}'])
def test_a_damaged_or_newer_sidecar_is_an_error(sidecar):
    write(OLD, "csv")
    Path("out/_flyte_nb.json").write_text(sidecar)
    with pytest.raises(fnb.UnreadableDataError):
        read()


@formats
def test_an_emptied_folder_is_an_error(file_format):
    literal = write(OLD, file_format)
    Path("out", "data.csv" if file_format == "csv" else "00000").unlink()
    with pytest.raises(FileNotFoundError, match="it is empty"):
        fnb.from_literal(literal)


def test_seeding_cannot_cause_an_overwrite():
    literals = []
    for number in range(2):
        random.seed(0)
        np.random.seed(0)
        literals.append(fnb.to_literal(OLD + number))
    assert [fnb.from_literal(literal).n[0] for literal in literals] == [1, 2]


@formats
def test_threads_do_not_collide(file_format):
    def trip(number):
        return fnb.from_literal(fnb.to_literal(OLD * number, Annotated[pd.DataFrame, file_format]))

    with ThreadPoolExecutor(8) as pool:
        assert [frame.n[0] for frame in pool.map(trip, range(24))] == list(range(24))


def test_processes_sharing_a_prefix_do_not_collide():
    script = """
import random, sys, flyte_nb as fnb
random.seed(0)
for number in range(20):
    with fnb.File.new_remote_file("same").open("w") as stream:
        stream.write(f"{sys.argv[1]}{number}")
"""
    processes = [subprocess.Popen([sys.executable, "-c", script, name]) for name in "ab"]
    assert [process.wait() for process in processes] == [0, 0]
    assert len({path.read_text() for path in Path("flyte_data").glob("*/same")}) == 40


def test_threads_share_one_download(bucket, s3, monkeypatch):
    s3.pipe(f"{bucket}/a", b"tide")
    file, copies, copy_file = fnb.File(f"{bucket}/a"), [], transfer.copy_file
    monkeypatch.setattr(transfer, "copy_file", lambda *ends: copies.append(copy_file(*ends)))
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: Path(file).read_bytes(), range(4))) == {b"tide"}
    assert len(copies) == 1


def test_errors_warnings_and_bars_spell_out_control_characters(monkeypatch, capsys):
    name, spelled = "é\x1b[2J\r\x9b", r"é\x1b[2J\r\x9b"
    monkeypatch.setattr(progress, "_DELAY_SECONDS", -1)
    with pytest.raises(FileNotFoundError, match=re.escape(spelled)):
        fnb.load(name)
    for folder in ("theirs", "mine"):
        Path(folder).mkdir()
        Path(folder, folder + name).write_text("x")
    with pytest.warns(UserWarning, match=re.escape(f"mine{spelled}")):
        fnb.Dir("theirs").download("mine")
    fnb.to_literal(Path("theirs", f"theirs{name}"))
    assert f"Copying theirs{spelled}" in capsys.readouterr().err

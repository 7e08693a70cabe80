"""What S3 says on a bad day, and of an object that has several versions."""

import http.server
import io
import re
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.tables import read

import flyte_nb as fnb


def parquet(*numbers):
    pq.write_table(pa.table({"n": numbers}), sink := io.BytesIO())
    return sink.getvalue()


class Faulty(http.server.BaseHTTPRequestHandler):
    """One table, or the server's `refusal`. Its first `cuts` bodies break off."""

    def do_GET(self):
        status, body = self.server.refusal or (200, parquet(1, 2))
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"1"')
        self.end_headers()
        if self.command == "GET":
            self.server.cuts -= 1
            self.wfile.write(body if self.server.cuts < 0 else body[:9])

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Faulty) as server:
        server.refusal, server.cuts = None, 0
        for name in ("FLYTE_AWS_ENDPOINT", "AWS_ENDPOINT_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("action", [fnb.load, fnb.open_run, read, lambda uri: Path(fnb.File(uri))])
@pytest.mark.parametrize(
    ("status", "code", "reason"),
    [
        (400, "ExpiredToken", "The provided token has expired."),
        (403, "InvalidObjectState", "The operation is not valid for the storage class"),
    ],
)
def test_a_denial_keeps_the_services_reason(server, action, status, code, reason):
    server.refusal = (
        status,
        f"<Error><Code>{code}</Code><Message>{reason}</Message></Error>".encode(),
    )
    with pytest.raises(PermissionError, match=re.escape(reason)):
        action("s3://lake/data")


def test_a_table_survives_one_dropped_connection(server):
    server.cuts = 1
    assert read("s3://lake/dropped.parquet")["n"].to_pylist() == [1, 2]


def test_an_earlier_version_is_read_in_every_way(bucket, s3):
    place = {"Bucket": bucket.removeprefix("s3://")}
    s3.call_s3("put_bucket_versioning", **place, VersioningConfiguration={"Status": "Enabled"})
    for name, old, new in [("t.parquet", parquet(1), parquet(2, 3)), ("t.csv", b"n\n1\n", b"n\n")]:
        first = s3.call_s3("put_object", **place, Key=name, Body=old)
        s3.call_s3("put_object", **place, Key=name, Body=new)
        file = fnb.File(f"{bucket}/{name}?versionId={first['VersionId']}")
        assert read(file.uri)["n"].to_pylist() == [1]
        with file.open() as stream:
            assert (stream.read(), Path(file).read_bytes(), file.name) == (old, old, name)

"""A stand-in on loopback for the calls of BigQuery's REST interface that its client makes for us:
tables.get, tabledata.list, a load job's two kinds of upload, and jobs.get."""

import base64
import contextlib
import datetime as dt
import email
import http.server
import io
import json
import re
import threading
from urllib.parse import parse_qsl, unquote, urlsplit

import pyarrow.parquet as pq

_TABLE = re.compile(r"/bigquery/v2/projects/([^/]+)/datasets/([^/]+)/tables/([^/]+)(/data)?")
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


class RefusalError(Exception):
    """Its arguments are the status, the reason and the message."""


class BigQuery:
    def __init__(self):
        self.tables = {}  # by project, dataset and name: the fields, and the rows as dicts
        self.requests = []
        self.page_rows = 1000
        self.refusal = None  # of every request
        self.load_failure = None
        self.endpoint = ""
        self._job = self._upload = None

    def answer(self, method, path, query, headers, body):
        self.requests.append((method, path, query))
        if self.refusal:
            raise RefusalError(*self.refusal)
        if match := _TABLE.fullmatch(path):
            key = match.groups()[:3]
            if key not in self.tables:
                raise RefusalError(404, "notFound", "Not found: Table {}:{}.{}".format(*key))
            return self._page(key, query) if match[4] else self._table(key)
        if query.get("uploadType") == "multipart":
            message = f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + body
            job, data = email.message_from_bytes(message).get_payload()
            return self._load(json.loads(job.get_payload()), data.get_payload(decode=True))
        if query.get("uploadType") == "resumable":
            self._upload = json.loads(body)
            return {}
        return self._load(self._upload, body) if path == "/upload" else self._job

    def _table(self, key):
        fields, rows = self.tables[key]
        reference = dict(zip(("projectId", "datasetId", "tableId"), key, strict=True))
        return {"tableReference": reference, "schema": {"fields": fields}, "numRows": len(rows)}

    def _page(self, key, query):
        fields, rows = self.tables[key]
        if "selectedFields" in query:
            fields = [f for f in fields if f["name"] in query["selectedFields"].split(",")]
        start = int(query.get("pageToken", 0))
        end = start + min(self.page_rows, int(query.get("maxResults", self.page_rows)))
        page = {"totalRows": str(len(rows))}
        if rows[start:end]:
            page["rows"] = [_record(fields, row) for row in rows[start:end]]
        return page | ({"pageToken": str(end)} if end < len(rows) else {})

    def _load(self, job, data):
        load = job["configuration"]["load"]
        key = tuple(load["destinationTable"][k] for k in ("projectId", "datasetId", "tableId"))
        fields, rows = self.tables.get(key, (None, []))
        failure = self.load_failure
        if rows and load["writeDisposition"] == "WRITE_EMPTY":
            failure = {"reason": "duplicate", "message": "Already Exists"}
        if load["writeDisposition"] == "WRITE_TRUNCATE" or fields is None:
            fields, rows = load["schema"]["fields"], []
        if _required(load["schema"]["fields"]) != _required(fields):
            failure = {"reason": "invalid", "message": "A field has changed mode"}
        if not failure:
            self.tables[key] = fields, rows + pq.read_table(io.BytesIO(data)).to_pylist()
        outcome = {"errorResult": failure, "errors": [failure]} if failure else {}
        self._job = job | {"status": {"state": "DONE", **outcome}}
        return job | {"status": {"state": "RUNNING"}}


def _required(fields):
    inner = {f"{f['name']}.{name}" for f in fields for name in _required(f.get("fields", ()))}
    return inner | {field["name"] for field in fields if field.get("mode") == "REQUIRED"}


def _record(fields, row):
    return {"f": [{"v": _cell(field, row.get(field["name"]))} for field in fields]}


def _cell(field, value):
    if field.get("mode") == "REPEATED":
        return [{"v": _cell(field | {"mode": ""}, item)} for item in value or []]
    if value is None:
        return None
    match field["type"]:
        case "RECORD":
            return _record(field["fields"], value)
        case "BYTES":
            return base64.b64encode(value).decode()
        case "TIMESTAMP":
            return str((value - _EPOCH) // dt.timedelta(microseconds=1))
        case "DATE" | "DATETIME" | "TIME":
            return value.isoformat()
        case "BOOLEAN":
            return str(value).lower()
    return str(value)


class _Handler(http.server.BaseHTTPRequestHandler):
    def respond(self):
        service, url = self.server.service, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = (self.command, unquote(url.path), dict(parse_qsl(url.query)), self.headers, body)
        try:
            status, reply = 200, service.answer(*request)
        except RefusalError as refusal:
            status, reason, message = refusal.args
            errors = [{"reason": reason, "message": message}]
            reply = {"error": {"code": status, "message": message, "errors": errors}}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Location", f"{service.endpoint}/upload")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def bigquery_server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.service = BigQuery()
        server.service.endpoint = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.service
        finally:
            server.shutdown()

"""Tables in a bucket whose every answer takes 30 ms. Clients are warm; caches are not.

DuckDB reads through s3fs, because its own S3 client is an extension that it would download.
"""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support.proxy import slow_proxy
from support.s3 import KEY, SECRET, s3_server

from benchmarks.measuring import heading, milliseconds, new_process, row, verdict

PAGE, PAGES, PARTS = 100, 10, 200
Work = Callable[[str], Any]


def _s3fs(endpoint: str) -> Any:
    import s3fs

    return s3fs.S3FileSystem(endpoint_url=endpoint, key=KEY, secret=SECRET)


def write_tables(endpoint: str) -> dict[str, int]:
    """Returns each table's size."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    fs, random = _s3fs(endpoint), np.random.default_rng(0)
    fs.mkdir("tables")
    for name, parts, rows in (("warm", 2, 10), ("large", 1, 850_000), ("parts", PARTS, 2000)):
        for part in range(parts):
            with fs.open(f"tables/{name}/part-{part:05}.parquet", "wb") as stream:
                table = pa.table({column: random.random(rows) for column in "wxyz"})
                pq.write_table(table, stream, row_group_size=2**17)
    return {name: fs.du(f"tables/{name}") for name in ("large", "parts")}


def ours(endpoint: str) -> dict[str, Work]:
    import pyarrow as pa

    import flyte_nb as fnb

    os.environ["FLYTE_AWS_ENDPOINT"] = endpoint
    explorers = {}

    def ask(path: str, **request: Any) -> None:
        if "rows" not in (reply := explorers[path]._answer({"op": "rows", **request})):
            raise AssertionError(reply)

    def begin(path: str) -> None:
        explorers[path] = fnb.explore(f"s3://{path}")
        explorers[path]._repr_mimebundle_()
        assert explorers[path]._opening["detail"]["page"]["rows"]  # it comes with the widget

    def pages(path: str) -> None:
        begin(path)
        for page in range(PAGES):
            ask(path, sort={"column": "x"}, offset=page * PAGE)

    return {
        "pages": pages,
        "open": begin,
        "sort": lambda path: ask(path, sort={"column": "x"}),
        "filter": lambda path: ask(path, filters=[{"column": "x", "operator": "<", "text": "0.1"}]),
        "read": lambda path: fnb.DataFrame(uri=f"s3://{path}").open(pa.Table).all_sync(),
    }


def _rival(scan: Work, **queries: Callable[..., Any]) -> dict[str, Work]:
    """As a grid would ask: the rows of a page, and how many there are."""
    scans: dict[str, Any] = {}

    def begin(path: str) -> None:
        scans[path] = scan(path)
        queries["head"](scans[path])

    def pages(path: str) -> None:
        begin(path)
        for page in range(PAGES):
            queries["sort"](scans[path], page * PAGE)

    return {
        "pages": pages,
        "open": begin,
        "sort": lambda path: queries["sort"](scans[path], 0),
        "filter": lambda path: queries["filter"](scans[path]),
        "read": lambda path: queries["read"](scan(path)),
    }


def pyarrow(endpoint: str) -> dict[str, Work]:
    import pyarrow.compute as pc
    import pyarrow.dataset as ds
    from pyarrow.fs import S3FileSystem

    fs = S3FileSystem(
        access_key=KEY, secret_key=SECRET, endpoint_override=endpoint, region="us-east-1"
    )

    def sort(table: Any, start: int) -> Any:
        rows = table.to_table()
        return rows.take(pc.select_k_unstable(rows, start + PAGE, [("x", "ascending")])[start:])

    return _rival(
        lambda path: ds.dataset(path, filesystem=fs),
        head=lambda table: (table.count_rows(), table.head(PAGE)),
        sort=sort,
        filter=lambda table: table.to_table(filter=pc.field("x") < 0.1),
        read=lambda table: table.to_table(),
    )


def polars(endpoint: str) -> dict[str, Work]:
    import polars as pl

    options = {"aws_endpoint_url": endpoint, "aws_region": "us-east-1", "aws_allow_http": "true"}
    options |= {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
    return _rival(
        lambda path: pl.scan_parquet(
            f"s3://{path}/*.parquet", storage_options=options, credential_provider=None
        ),
        head=lambda table: (table.select(pl.len()).collect(), table.head(PAGE).collect()),
        sort=lambda table, start: table.sort("x").slice(start, PAGE).collect(),
        filter=lambda table: table.filter(pl.col("x") < 0.1).collect(),
        read=lambda table: table.collect(),
    )


def duckdb(endpoint: str) -> dict[str, Work]:
    from duckdb import connect

    database = connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    database.execute("SET enable_progress_bar = false")
    database.register_filesystem(_s3fs(endpoint))
    return _rival(
        lambda path: database.read_parquet(f"s3://{path}/*.parquet"),
        head=lambda table: (table.count("*").fetchall(), table.limit(PAGE).fetchall()),
        sort=lambda table, start: table.order("x").limit(PAGE, start).fetchall(),
        filter=lambda table: table.filter("x < 0.1").to_arrow_table(),
        read=lambda table: table.to_arrow_table(),
    )


READERS = {"flyte_nb": ours, "pyarrow": pyarrow, "polars": polars, "DuckDB": duckdb}
# The table, the work, and our limit in seconds.
CASES = {
    "Ten sorted pages of one file": ("large", "pages", None),
    f"{PARTS} small parts: open": ("parts", "open", 1.2),
    "Then the first sort": ("parts", "sort", 2.0),
    "Or the first filter": ("parts", "filter", 2.0),
    f"{PARTS} small parts: read it all": ("parts", "read", 1.5),
}
_works: dict[str, Work] = {}  # of the reader in this process


def prepare(reader: str, endpoint: str, path: str, work: str) -> None:
    _works.update(READERS[reader](endpoint))
    for each in _works.values():
        each("tables/warm")
    if work in ("sort", "filter"):
        _works["open"](path)


def timed(path: str, work: str) -> float:
    start = time.perf_counter()
    _works[work](path)
    return time.perf_counter() - start


def run(folder: Path) -> None:
    with s3_server(folder) as endpoint, slow_proxy(endpoint) as proxy:
        sizes = write_tables(endpoint)
        heading("Tables in a bucket", "Work", "Stored", *READERS, "Limit", "Within it")
        for title, (table, work, limit) in CASES.items():
            costs = []
            for reader in READERS:
                with new_process() as process:
                    process.submit(prepare, reader, proxy.url, f"tables/{table}", work).result()
                    proxy.traffic()
                    seconds = process.submit(timed, f"tables/{table}", work).result()
                costs.append((seconds, proxy.traffic().received))
            (seconds, received), size = costs[0], sizes[table]
            row(
                title,
                f"{size / 1e6:.1f} MB",
                *(f"{milliseconds(took)}, {count / 1e6:.1f} MB" for took, count in costs),
                f"{limit} s, " * bool(limit) + "no byte twice",
                verdict(seconds <= (limit or seconds) and received <= 1.05 * size),
            )

"""What a table in a bucket costs, in requests and bytes."""

import _thread
import threading
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cachetools import LRUCache
from support.proxy import slow_proxy

import flyte_nb as fnb
from flyte_nb.storage import ranges
from flyte_nb.tables.formats import open_table
from flyte_nb.tables.query.paging import Pager
from flyte_nb.tables.query.selection import SortKey


@pytest.fixture
def proxy(bucket, s3_endpoint, monkeypatch):
    with slow_proxy(s3_endpoint) as proxy:
        monkeypatch.setenv("FLYTE_AWS_ENDPOINT", proxy.url)
        yield proxy


@pytest.fixture
def put(s3):
    def put(uri, rows, seed=0, **options):
        """Returns the file's size."""
        random, sink = np.random.default_rng(seed), pa.BufferOutputStream()
        pq.write_table(pa.table({name: random.random(rows) for name in "xyz"}), sink, **options)
        s3.pipe_file(uri, data := sink.getvalue().to_pybytes())
        return len(data)

    return put


def read(uri):
    return fnb.DataFrame(uri=uri).open(pa.Table).all_sync()


def test_small_parts_are_fetched_once_and_together(bucket, proxy, put):
    size = sum(put(f"{bucket}/t/part-{number}.parquet", 2000, number) for number in range(40))
    assert len(read(f"{bucket}/t")) == 80_000
    traffic = proxy.traffic()
    assert size < traffic.received < 1.1 * size
    assert len(traffic.requests) <= 40 + 3
    assert traffic.most_at_once > 1


def test_sorted_pages_fetch_no_byte_twice(bucket, proxy, put):
    size = put(f"{bucket}/t.parquet", 100_000, row_group_size=20_000)
    pager = Pager(open_table(f"{bucket}/t.parquet"))
    pages = [pager.page(list("xyz"), 100 * n, 100, (SortKey("x"),)).rows for n in range(12)]
    assert proxy.traffic().received < 1.03 * size
    assert pa.concat_tables(pages) == read(f"{bucket}/t.parquet").sort_by("x")[:1200]


def test_a_file_that_has_changed_is_not_served_from_the_cache(bucket, put):
    uri = f"{bucket}/t/part-0.parquet"
    size = put(uri, 100, 1, compression="none", write_statistics=False)
    before, pager = read(uri), Pager(open_table(f"{bucket}/t"))
    pager.page(["x"], 0, 5)
    assert put(uri, 100, 2, compression="none", write_statistics=False) == size
    assert read(uri) != before
    with pytest.raises(fnb.FlyteNbError, match="changed while"):
        pager.page(["x"], 0, 5)


def test_a_table_larger_than_the_cache_is_read_whole(bucket, put, monkeypatch):
    cache = LRUCache(2**19, getsizeof=len)
    monkeypatch.setattr(ranges, "_cache", cache)
    monkeypatch.setattr(ranges, "CACHE_BYTES", cache.maxsize)
    assert put(f"{bucket}/t.parquet", 100_000, row_group_size=30_000) > 4 * cache.maxsize
    assert read(f"{bucket}/t.parquet")["x"] == pa.chunked_array(
        [np.random.default_rng(0).random(100_000)]
    )
    assert 0 < cache.currsize <= cache.maxsize


def test_an_explorer_lists_a_table_once_to_open_and_again_for_a_later_display(bucket, proxy, put):
    put(f"{bucket}/t/part-0.parquet", 10)
    explorer = fnb.explore(f"{bucket}/t")
    assert "10 rows" in explorer._repr_mimebundle_()["text/plain"]
    assert sum("t%2F&delimiter=&" in request for request in proxy.traffic().requests) == 1
    put(f"{bucket}/t/part-1.parquet", 10)
    assert "20 rows" in explorer._repr_mimebundle_()["text/plain"]


def test_an_interrupt_stops_the_requests(bucket, proxy, put, monkeypatch, interruptible):
    monkeypatch.setenv("_F_TE_MAX_COROS", "2")
    for number in range(40):
        put(f"{bucket}/t/part-{number}.parquet", 1, number)
    sent = []

    def interrupt():
        while len(sent) < 5:
            sent.extend(proxy.traffic().requests)
            time.sleep(0.005)
        _thread.interrupt_main()

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        read(f"{bucket}/t")
    time.sleep(1)
    assert len(sent + proxy.traffic().requests) < 20

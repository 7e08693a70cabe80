"""What a table in a bucket costs, in requests and bytes."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.proxy import slow_proxy

import flyte_nb as fnb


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

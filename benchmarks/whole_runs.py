"""Runs of 5,000 actions in a bucket whose every answer takes 30 ms, opened in a new process."""

import random
import string
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from support.proxy import Proxy, slow_proxy
from support.s3 import KEY, SECRET, s3_server

from benchmarks.measuring import Cost, heading, measure, milliseconds, new_process, row, verdict

ACTIONS, FAILING = 5000, 412
SECONDS, MEGABYTES = 2, 100
MESSAGE = "ZeroDivisionError: division by zero"
Files = Iterator[tuple[str, dict[str, object] | None]]  # by key, the Literals, or None for an error


def _result(folder: str, index: int) -> Files:
    yield (f"{folder}/error.pb", None) if index == FAILING else (f"{folder}/outputs.pb", {"o0": 1})


def flyte1_map(base: str) -> Files:
    yield f"{base}/start-node/data/0/outputs.pb", {}
    yield f"{base}/n0/data/inputs.pb", {"x": list(range(ACTIONS))}
    for index in range(ACTIONS):
        yield f"{base}/n0/data/{index}/0/inputs.pb", {}
        yield from _result(f"{base}/n0/data/0/{index}/0", index)


def flyte1_dynamic(base: str) -> Files:
    yield f"{base}/start-node/data/0/outputs.pb", {}
    yield f"{base}/n0/data/inputs.pb", {}
    for index in range(ACTIONS):
        yield f"{base}/n0/data/0/dn{index}/inputs.pb", {"x": index}
        yield from _result(f"{base}/n0/data/0/dn{index}/0", index)


def flyte2(base: str) -> Files:
    chance, letters = random.Random(0), string.ascii_lowercase + string.digits
    yield f"{base}/inputs/inputs.pb", {}
    yield f"aa/{base}/a0/1/error.pb", None
    for index in range(ACTIONS):
        name, shard = ("".join(chance.choices(letters, k=length)) for length in (25, 2))
        yield f"{base}/{name}/inputs.pb", {"x": index}
        yield from _result(f"{shard}/{base}/{name}/1", index)


CASES = {
    "Flyte 1, a map": (flyte1_map, "metadata/propeller/fish-dev-map"),
    "Flyte 1, a dynamic node": (flyte1_dynamic, "metadata/propeller/fish-dev-dynamic"),
    "Flyte 2, over all shards": (flyte2, "metadata/v2/fish/dev/wide"),
}


def write_runs(endpoint: str, cases: Mapping[str, tuple[Callable[[str], Files], str]]) -> None:
    import s3fs
    from obstore.store import S3Store

    import flyte_nb as fnb
    from flyte_nb.wire.pb import ErrorDocument, LiteralMap

    def content(values: dict[str, object] | None) -> bytes:
        if values is None:
            return ErrorDocument(error={"code": "USER", "message": MESSAGE}).SerializeToString()
        literals = {name: fnb.to_literal(value) for name, value in values.items()}
        return LiteralMap(literals=literals).SerializeToString()

    s3fs.S3FileSystem(endpoint_url=endpoint, key=KEY, secret=SECRET).mkdir("runs")
    bucket = S3Store("runs", endpoint=endpoint, access_key_id=KEY, secret_access_key=SECRET)
    bucket.put("warm/inputs.pb", content({"x": 1}))
    with ThreadPoolExecutor(8) as pool:
        for files, base in cases.values():
            list(pool.map(lambda file: bucket.put(file[0], content(file[1])), files(base)))


def prepare(endpoint: str) -> None:
    """Makes the S3 client, whose start is the same for any work."""
    import flyte_nb as fnb

    fnb.configure(storage_options={"endpoint_url": endpoint, "key": KEY, "secret": SECRET})
    fnb.load("s3://runs/warm/inputs.pb")


def median_try(proxy: Proxy, work: Callable[[str], Any], place: str) -> tuple[Any, int]:
    """Of three fresh processes, with its count of requests. `work` returns its time first."""
    tries = []
    for _ in range(3):
        with new_process() as process:
            process.submit(prepare, proxy.url).result()
            proxy.traffic()
            tries.append((process.submit(work, place).result(), len(proxy.traffic().requests)))
    return sorted(tries)[1]


def open_and_show(base: str) -> tuple[Cost, float]:
    """Also the process's own CPU time, since the server shares the machine."""
    import flyte_nb as fnb

    before = time.process_time()
    shown, cost = measure(lambda: fnb.open_run(f"s3://runs/{base}")._repr_mimebundle_())
    if not (MESSAGE in shown["text/plain"] and f"input x: {FAILING}" in shown["text/plain"]):
        raise AssertionError(shown["text/plain"])
    return cost, time.process_time() - before


def run(folder: Path) -> None:
    with s3_server(folder) as endpoint, slow_proxy(endpoint) as proxy:
        write_runs(endpoint, CASES)
        columns = "Opened and shown", "Our CPU", "Memory", "Requests", "Limit", "Within it"
        heading(f"A run of {ACTIONS:,} actions in a bucket", "Run", *columns)
        for title, (_, base) in CASES.items():
            (cost, cpu), requests = median_try(proxy, open_and_show, base)
            row(
                title,
                milliseconds(cost.seconds),
                milliseconds(cpu),
                f"{cost.megabytes:.0f} MB",
                f"{requests:,}",
                f"{SECONDS} s, {MEGABYTES} MB",
                verdict(cost.seconds <= SECONDS and cost.megabytes <= MEGABYTES),
            )

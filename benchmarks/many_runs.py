"""3,000 runs in a bucket whose every answer takes 30 ms, listed in a new process."""

import random
import string
from collections.abc import Callable
from pathlib import Path

from support.proxy import slow_proxy
from support.s3 import s3_server

from benchmarks.measuring import heading, measure, milliseconds, row, verdict
from benchmarks.whole_runs import Files, median_try, write_runs

RUNS, NEWEST, SECONDS = 3000, 50, 3


def flyte1(prefix: str) -> Files:
    for number in range(RUNS):
        base = f"{prefix}/fish-dev-r{number}"
        yield f"{base}/start-node/data/0/outputs.pb", {"rate": number / RUNS}
        yield f"{base}/n0/data/inputs.pb", {"rate": number / RUNS}
        yield f"{base}/n0/data/0/outputs.pb", {"o0": 0.9}
        yield f"{base}/end-node/data/0/outputs.pb", {"o0": 0.9}


def flyte2(prefix: str) -> Files:
    chance, letters = random.Random(0), string.ascii_lowercase + string.digits
    for number in range(RUNS):
        base = f"{prefix}/r{number}"
        name, *shards = ("".join(chance.choices(letters, k=length)) for length in (25, 2, 2))
        yield f"{base}/{name}/inputs.pb", {"rate": number / RUNS}
        yield f"{shards[0]}/{base}/{name}/1/outputs.pb", {"o0": 0.9}
        yield f"{shards[1]}/{base}/a0/1/outputs.pb", {"o0": 0.9}


CASES: dict[str, tuple[Callable[[str], Files], str]] = {
    "Flyte 1": (flyte1, "metadata/propeller"),
    "Flyte 2, over all shards": (flyte2, "metadata/v2/fish/dev"),
}


def list_and_chart(prefix: str) -> tuple[float, float]:
    import pandas as pd

    import flyte_nb as fnb

    explore, open_runs = fnb.explore, fnb.open_runs
    explore(pd.DataFrame({"x": [1]})).close()  # the libraries' start is the same for any view
    explorer, shown = measure(lambda: explore(open_runs(f"s3://runs/{prefix}")))
    page = explorer._opening["detail"]["page"]
    values, read = measure(lambda: explorer.rows("['(values)']['outputs.o0']"))
    if page["total"] != RUNS or list(values["outputs.o0"]) != [0.9] * NEWEST:
        raise AssertionError((page, values))
    return shown.seconds, read.seconds


def run(folder: Path) -> None:
    with s3_server(folder) as endpoint, slow_proxy(endpoint) as proxy:
        write_runs(endpoint, CASES)
        columns = f"The newest {NEWEST} shown", "One value of each", "Requests", "Limit"
        heading(f"{RUNS:,} runs in a bucket", "Runs", *columns, "Within it")
        for title, (_, prefix) in CASES.items():
            times, requests = median_try(proxy, list_and_chart, prefix)
            limit, holds = f"{SECONDS} s each", verdict(max(times) <= SECONDS)
            row(title, *map(milliseconds, times), f"{requests:,}", limit, holds)

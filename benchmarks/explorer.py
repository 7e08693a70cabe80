"""Inline views and the explorer, on 20 million local rows. Imports are warm; caches are not."""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.measuring import Cost, heading, in_new_process, measure, milliseconds, row, verdict
from benchmarks.scale import write_dataset

ROWS = 20_000_000
REPEATS = 5


def write_others(ours: str, folder: Path) -> tuple[str, str]:
    """The same rows as one row group, and a slice of them as a thousand parts."""
    import pyarrow.parquet as pq

    table = pq.read_table(ours).replace_schema_metadata()
    pq.write_table(table, folder / "one_group.parquet", row_group_size=ROWS)
    (folder / "parts").mkdir()
    for part in range(1000):
        pq.write_table(table.slice(part * 1000, 1000), folder / "parts" / f"{part:05}")
    return str(folder / "one_group.parquet"), str(folder / "parts")


def _median(costs: list[Cost]) -> Cost:
    return Cost(*(statistics.median(figures) for figures in zip(*costs, strict=True)))


def inline_view(uri: str, small: str) -> Cost:
    import flyte_nb as fnb
    from flyte_nb.notebook.display import show
    from flyte_nb.view.model import MIME_TYPE

    def view(of: str) -> None:
        if not show(fnb.DataFrame(uri=of))[MIME_TYPE]["root"]["table"]["rows"]:
            raise AssertionError("the view has no rows")

    view(small)
    return _median([measure(lambda: view(uri))[1] for _ in range(REPEATS)])


def _filter(column: str, operator: str, text: str) -> dict[str, Any]:
    return {"filters": [{"column": column, "operator": operator, "text": text}]}


REQUESTS: dict[str, tuple[Callable[[int], dict[str, Any]], int]] = {
    "Any unsorted page": (lambda n: {"offset": 3_333_333 * (n + 1)}, 50),
    "First page sorted by a float": (
        lambda n: {"sort": {"column": "c1", "descending": n % 2}},
        500,
    ),
    "First page sorted by text": (lambda n: {"sort": {"column": "c2", "descending": n % 2}}, 500),
    "First page of a filter on a float": (lambda n: _filter("c1", ">", f"0.{n + 1}"), 500),
    "First page of a filter on text": (lambda n: _filter("c2", "=", f"station {n}"), 500),
}


def explore(uri: str, small: str) -> tuple[dict[str, Cost], float]:
    import flyte_nb as fnb

    def ask(explorer: Any, request: dict[str, Any]) -> None:
        if len(reply := explorer._answer({"op": "rows", **request})) < 2 or not reply["rows"]:
            raise AssertionError(reply)

    def cost_of(request: dict[str, Any]) -> Cost:
        explorer = fnb.explore(uri)  # a new one, which remembers no earlier answer
        return measure(lambda: ask(explorer, request))[1]

    def everything_once() -> None:
        explorer = fnb.explore(uri)
        for request, _ in REQUESTS.values():
            ask(explorer, request(0))

    ask(fnb.explore(small), {"sort": {"column": "c1"}})
    growth = measure(everything_once)[1].megabytes
    costs = {"First page": _median([measure(lambda: fnb.explore(uri))[1] for _ in range(REPEATS)])}
    for name, (request, _) in REQUESTS.items():
        costs[name] = _median([cost_of(request(n)) for n in range(REPEATS)])
    return costs, growth


def run(folder: Path) -> None:
    ours, small = (in_new_process(write_dataset, rows, folder) for rows in (ROWS, 100))
    one_group, parts = in_new_process(write_others, ours, folder)
    heading("Views of 20M rows × 6 columns", "Work", "Measured", "Limit", "Holds")
    views = {"our Parquet": ours, "one row group": one_group, "1,000 parts of 1,000 rows": parts}
    for name, uri in views.items():
        cost = in_new_process(inline_view, uri, small)
        measured = f"{milliseconds(cost.seconds)}, {cost.bytes_read / 1e6:.1f} MB read"
        row(
            f"Inline view, {name}",
            measured,
            "50 ms, 4 MB",
            verdict(cost.seconds < 0.05 and cost.bytes_read < 4e6),
        )
    costs, growth = in_new_process(explore, ours, small)
    for name, cost in costs.items():
        limit = REQUESTS[name][1] if name in REQUESTS else 100
        row(name, milliseconds(cost.seconds), f"{limit} ms", verdict(cost.seconds * 1000 <= limit))
    row(
        "The kernel's growth over all of these", f"{growth:.0f} MB", "300 MB", verdict(growth < 300)
    )

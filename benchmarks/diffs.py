"""A keyed diff beside datacompy and DuckDB, and runs whose actions share values.

Each measurement has a fresh process, and leaves out the imports. datacompy needs older releases of
polars and pandas than the tests do, so ``make bench`` runs this part on its own.
"""

import importlib.util
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.measuring import Cost, heading, in_new_process, measure, milliseconds, row, verdict

ROWS, CHANGED, GONE = 2_000_000, 20_000, 1000
RATIO, MEGABYTES = 1.5, 1000
ELEMENTS, GROWTH = (200, 2000), 12
REPEATS = 3
_NOISE_MEGABYTES = 10


def write_tables(folder: Path) -> None:
    """Twelve columns. The second is shuffled, has other cells, and has lost and gained rows."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    random = np.random.default_rng(0)
    words = pa.array([f"harbour {n}" for n in range(5000)])
    columns: dict[str, Any] = {"id": random.permutation(ROWS * 50)[:ROWS]}
    columns |= {f"x{n}": random.normal(size=ROWS) for n in range(5)}
    columns |= {f"n{n}": random.integers(10**6, size=ROWS) for n in range(3)}
    columns |= {f"s{n}": words.take(random.integers(len(words), size=ROWS)) for n in range(2)}
    columns["at"] = random.integers(10**15, size=ROWS).astype("datetime64[us]")
    pq.write_table(pa.table(columns), folder / "a.parquet")
    columns["x0"][:CHANGED] += 1
    columns["id"][-GONE:] = -1 - np.arange(GONE)
    pq.write_table(pa.table(columns).take(random.permutation(ROWS)), folder / "b.parquet")


def with_flyte_nb(a: Path, b: Path) -> tuple[Any, Cost]:
    import pandas  # noqa: F401 (Arrow would import it midway, as datacompy has by then)

    import flyte_nb.compare.table_diffs  # noqa: F401
    from flyte_nb import diff

    report, cost = measure(lambda: diff(a, b, key="id"))
    table = report.changes[0].table
    assert table is not None
    return (table.changed, *table.unmatched), cost


def with_datacompy(a: Path, b: Path) -> tuple[Any, Cost]:
    """On polars, the faster of its engines for one machine."""
    import polars as pl
    from datacompy import PolarsCompare

    def compare() -> Any:
        found = PolarsCompare(pl.read_parquet(a), pl.read_parquet(b), join_columns="id")
        changed = len(found.intersect_rows) - found.count_matching_rows()
        return changed, len(found.df1_unq_rows), len(found.df2_unq_rows)

    return measure(compare)


def with_duckdb(a: Path, b: Path) -> tuple[Any, Cost]:
    import duckdb
    import pyarrow.parquet as pq

    differ = [f'a."{name}" IS DISTINCT FROM b."{name}"' for name in pq.read_schema(a).names[1:]]
    by_column = (f"count(*) FILTER (a.id = b.id AND {each})" for each in differ)
    query = (
        f"SELECT count(*) FILTER (a.id = b.id AND ({' OR '.join(differ)})), "
        f"count(*) FILTER (b.id IS NULL), count(*) FILTER (a.id IS NULL), {', '.join(by_column)} "
        "FROM read_parquet(?) a FULL JOIN read_parquet(?) b ON a.id = b.id"
    )
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    return measure(lambda: connection.execute(query, [str(a), str(b)]).fetchall()[0][:3])


def keyed_diff(folder: Path) -> None:
    in_new_process(write_tables, folder)
    ways = {"flyte_nb": with_flyte_nb, "datacompy": with_datacompy, "DuckDB": with_duckdb}
    if not importlib.util.find_spec("datacompy"):
        del ways["datacompy"]
    costs: dict[str, list[Cost]] = {name: [] for name in ways}
    for _ in range(REPEATS):  # in turn, so that all meet the same load
        for name, way in ways.items():
            counts, cost = in_new_process(way, folder / "a.parquet", folder / "b.parquet")
            assert tuple(counts) == (CHANGED, GONE, GONE), (name, counts)
            costs[name].append(cost)
    best = {name: min(measured) for name, measured in costs.items()}
    ours = best["flyte_nb"]
    heading(f"A keyed diff of {ROWS:,} rows × 12 columns", "With", "Time", "Memory", "Aim", "Holds")
    aims = {
        "flyte_nb": (f"under {MEGABYTES:,} MB", lambda cost: cost.megabytes < MEGABYTES),
        "datacompy": ("ahead of it", lambda cost: ours.seconds < cost.seconds),
        "DuckDB": (f"within {RATIO}×", lambda cost: ours.seconds <= RATIO * cost.seconds),
    }
    for name, (aim, holds) in aims.items():
        if cost := best.get(name):
            row(
                name,
                milliseconds(cost.seconds),
                f"{cost.megabytes:,.0f} MB",
                aim,
                verdict(holds(cost)),
            )
        else:
            row(name, "not installed", "", aim, "not measured")


def write_maps(folder: Path, count: int) -> None:
    """Two executions of a map with a bound list and a bound file, which both differ."""
    import flyte_nb as fnb

    fnb.configure(raw_data_prefix=folder / "store", target="flytekit")
    for side in (0, 1):
        (model := folder / "model.bin").write_bytes(os.urandom(6 * 10**6))
        bound = {"weights": [n + side / 2 for n in range(count * 5)], "model": model}
        run = folder / f"run{side}"
        fnb.save(run / "start-node/data/0/outputs.pb", {"n": count})
        fnb.save(run / "n0/data/inputs.pb", {"x": list(range(count)), **bound})
        for n in range(count):
            fnb.save(run / f"n0/data/0/{n}/0/outputs.pb", {"o0": n + side / 2})
        for node in ("n0", "end-node"):
            results = [n + side / 2 for n in range(count)]
            fnb.save(run / node / "data/0/outputs.pb", {"o0": results})


def diff_maps(folder: Path) -> Cost:
    import flyte_nb as fnb
    import flyte_nb.compare.diffs
    import flyte_nb.compare.table_diffs
    import flyte_nb.view.diffs

    fnb.configure(raw_data_prefix=folder / "store")
    shown, cost = measure(lambda: repr(fnb.diff(folder / "run0", folder / "run1")))
    assert "elements differ" in shown
    return cost


def save_map(folder: Path) -> Cost:
    import flyte_nb as fnb

    fnb.configure(raw_data_prefix=folder / "store")
    open_run = fnb.open_run
    return measure(lambda: open_run(folder / "run0").save(folder / "saved"))[1]


def shared_values(folder: Path) -> None:
    places = [folder / str(count) for count in ELEMENTS]
    for place, count in zip(places, ELEMENTS, strict=True):
        place.mkdir()
        in_new_process(write_maps, place, count)
    sizes = (f"{count:,} elements" for count in ELEMENTS)
    heading("A map with a bound list and a bound 6 MB file", "Work", *sizes, f"Within {GROWTH}×")
    works: dict[str, Callable[[Path], Cost]] = {"`diff`, shown": diff_maps, "`save`": save_map}
    for title, work in works.items():
        few, many = (min(in_new_process(work, place) for _ in range(REPEATS)) for place in places)
        cells = (
            f"{milliseconds(c.seconds)}, {c.megabytes:,.0f} MB, {c.bytes_read / 1e6:,.0f} MB read"
            for c in (few, many)
        )
        is_small = many.megabytes <= GROWTH * max(few.megabytes, _NOISE_MEGABYTES)
        row(title, *cells, verdict(many.seconds <= GROWTH * few.seconds and is_small))


def run(folder: Path) -> None:
    keyed_diff(folder)
    shared_values(folder)

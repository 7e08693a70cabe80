"""Memory, and how cost grows with size. Each figure comes from a fresh process."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.engines import ENGINES
from benchmarks.measuring import Cost, heading, in_new_process, measure, milliseconds, row, verdict

GROWTH_ALLOWED = 13


def million_ints(engine_name: str, folder: Path) -> Cost:
    engine, values = ENGINES[engine_name](folder), list(range(1_000_000))
    engine.write(values[:5000], list[int])
    return measure(lambda: engine.write(values, list[int]))[1]


def store_file(path: Path, prefix: str, options: dict[str, Any]) -> Cost:
    import flyte_nb as fnb

    fnb.configure(raw_data_prefix=prefix, storage_options=options)
    fnb.to_literal(Path(__file__))
    return measure(lambda: fnb.to_literal(path))[1]


def write_dataset(rows: int, folder: Path) -> str:
    import flyte_nb as fnb
    from benchmarks.workloads import frame

    fnb.configure(raw_data_prefix=folder)
    return str(fnb.to_literal(frame(rows, 6)).scalar.structured_dataset.uri)


def iterate(uri: str) -> Cost:
    import pandas as pd

    import flyte_nb as fnb

    table = fnb.DataFrame(uri=uri).open(pd.DataFrame)
    return measure(lambda: sum(map(len, table.iter_sync())))[1]


def _files(count: int, folder: Path) -> list[Path]:
    paths = [folder / f"{n}.txt" for n in range(count)]
    for path in paths:
        path.write_text(path.name)
    return paths


def _wide(count: int, _folder: Path) -> Any:
    from benchmarks.workloads import frame

    return frame(1000, count)


GROWING: dict[str, tuple[Callable[[int, Path], Any], int]] = {
    "elements": (lambda count, _: list(range(count)), 100_000),
    "columns": (_wide, 200),
    "files": (_files, 200),
}


def round_trip_seconds(what: str, count: int, folder: Path) -> float:
    import flyte_nb as fnb

    fnb.configure(raw_data_prefix=folder / "raw")
    value = GROWING[what][0](count, folder)
    hint = {"elements": list[int], "files": list[fnb.File]}.get(what)
    trips = (measure(lambda: fnb.from_literal(fnb.to_literal(value, hint), hint)) for _ in range(3))
    return min(cost.seconds for _, cost in trips)


def _gigabyte(folder: Path) -> None:
    import s3fs
    from support.s3 import KEY, SECRET, s3_server

    path, block = folder / "large.bin", os.urandom(10**6)
    with path.open("wb") as stream:
        stream.writelines([block] * 1000)
    (folder / "s3").mkdir()
    with s3_server(folder / "s3") as endpoint:
        options = {"endpoint_url": endpoint, "key": KEY, "secret": SECRET}
        s3fs.S3FileSystem(**options).call_s3("create_bucket", Bucket="bench")
        for verb, prefix in (
            ("Copy a 1 GB file", str(folder / "raw")),
            ("Upload it to S3", "s3://bench"),
        ):
            cost = in_new_process(store_file, path, prefix, options)
            row(
                verb,
                f"{cost.megabytes:.0f} MB",
                "100 MB",
                verdict(cost.megabytes < 100),
            )


def run(folder: Path) -> None:
    heading("Memory and growth", "Work", "Measured", "Limit", "Holds")
    ours, theirs = (
        in_new_process(million_ints, name, folder).megabytes for name in ("flyte_nb", "flyte")
    )
    row(
        "A million ints",
        f"{ours:.0f} MB; flyte {theirs:,.0f} MB",
        "a tenth",
        verdict(ours * 10 <= theirs),
    )
    _gigabyte(folder)
    uris = [in_new_process(write_dataset, rows, folder) for rows in (2_000_000, 20_000_000)]
    small, large = (in_new_process(iterate, uri).megabytes for uri in uris)
    row(
        "iter() over 2M rows, then 20M",
        f"{small:.0f} MB, {large:.0f} MB",
        "1.5×",
        verdict(large < small * 1.5),
    )
    for what, (_, count) in GROWING.items():
        few, many = (
            in_new_process(round_trip_seconds, what, n, folder) for n in (count, count * 10)
        )
        measured = f"{milliseconds(few)}, {milliseconds(many)}: {many / few:.1f}×"
        row(
            f"Round trip of {count:,} {what}, then ten times as many",
            measured,
            f"{GROWTH_ALLOWED}×",
            verdict(many / few <= GROWTH_ALLOWED),
        )

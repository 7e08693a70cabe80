"""Inputs on which a careless cost would grow faster than the job. Each has a fresh process."""

import contextlib
import socket
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.measuring import heading, in_new_process, measure, milliseconds, row, verdict

YAML_RATIO = 1.5


@dataclass
class Trial:
    number: int
    name: str
    score: float


def _trials() -> tuple[list[Trial], list[Trial]]:
    before = [Trial(n, f"trial {n}", n / 7) for n in range(200_000)]
    return before, [*before[:-1], replace(before[-1], score=0.5)]


def _seconds_to_find_one_change(before: object, after: object) -> float:
    from flyte_nb import diff

    report, cost = measure(lambda: diff(before, after))
    assert len(report.changes) == 1
    return cost.seconds


def diff_literals(_folder: Path) -> float:
    from flyte_nb import to_literal

    return _seconds_to_find_one_change(*map(to_literal, _trials()))


def diff_dataclasses(_folder: Path) -> float:
    return _seconds_to_find_one_change(*_trials())


def diff_dicts(_folder: Path) -> float:
    return _seconds_to_find_one_change(*(list(map(vars, side)) for side in _trials()))


def refuse_damaged_text(folder: Path) -> float:
    import flyte_nb as fnb

    fnb.save(path := folder / "damaged.txtpb", {"counts": list(range(5000))})
    path.write_bytes(path.read_bytes()[:300_000])

    def refuse() -> None:
        with contextlib.suppress(fnb.UnreadableDataError):
            raise AssertionError(fnb.load(path))

    return measure(refuse)[1].seconds


def show_from_a_silent_store(folder: Path) -> float:
    import pandas as pd

    import flyte_nb as fnb

    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        options = {"endpoint_url": endpoint, "key": "none", "secret": "none"}
        fnb.configure(raw_data_prefix=folder, storage_options={"s3": options})
        fnb.save(folder / "warm.pb", {"table": pd.DataFrame({"n": [1]})})._repr_mimebundle_()
        fnb.RemoteFSPathResolver.add_prefix_mapping("flyte://far", "s3://silent")
        values = {f"file{n}": fnb.File(f"s3://silent/{n}.txt") for n in range(10)}
        literals = fnb.save(folder / "far.pb", values)
        shown, cost = measure(literals._repr_mimebundle_)
    assert "no answer" in shown["text/plain"]
    return cost.seconds


def load_yaml(folder: Path) -> tuple[float, float]:
    import yaml

    import flyte_nb as fnb

    fnb.save(path := folder / "inputs.yaml", {"counts": list(range(20_000))})
    loaders = (lambda: fnb.load(path), lambda: yaml.load(path.read_bytes(), yaml.CSafeLoader))
    ours, theirs = (min(measure(load)[1].seconds for _ in range(3)) for load in loaders)
    return ours, theirs


def run(folder: Path) -> None:
    heading("Worst cases", "Work", "Measured", "Limit", "Holds")
    for title, work, limit in (
        ("`diff` of 200,000 records with one change, as Literals", diff_literals, 2),
        ("The same, as dataclasses", diff_dataclasses, 2),
        ("The same, as dicts", diff_dicts, 2),
        ("Refuse 300 kB of damaged text", refuse_damaged_text, 2),
        ("Inline view of ten files in a store that never answers", show_from_a_silent_store, 5),
    ):
        seconds = in_new_process(work, folder)
        row(title, milliseconds(seconds), f"{limit} s", verdict(seconds <= limit))
    ours, theirs = in_new_process(load_yaml, folder)
    measured = f"{milliseconds(ours)}; PyYAML's C loader {milliseconds(theirs)}"
    holds = verdict(ours <= theirs * YAML_RATIO)
    row("Load 20,000 Literals from YAML", measured, f"{YAML_RATIO}×", holds)

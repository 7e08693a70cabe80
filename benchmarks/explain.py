"""`explain`: how often it is right about planted faults, and what it costs on large tables."""

import itertools
from pathlib import Path

from benchmarks.measuring import Cost, heading, in_new_process, measure, milliseconds, row, verdict

STEPS, ROWS, BAD_ROW = 8, 2_000_000, 1_234_567
TIMES_A_READ, MEGABYTES = 1.5, 1000
HEALTHY_DAYS = 6


def score(sdk: str, folder: Path) -> list[str]:
    import flyte
    from support import planted

    import flyte_nb as fnb

    flyte.init()
    fnb.configure(raw_data_prefix=folder / "store")
    days = range(1, HEALTHY_DAYS + 1)
    healthy = {each: [planted.record(sdk, each, day) for day in days] for each in planted.PIPELINES}
    alone, compared = [], []
    for name, fault in planted.FAULTS.items():
        run = planted.record(sdk, fault.pipeline, 9, name)
        compared.append(fault.is_first_in(fnb.explain(run, baseline=healthy[fault.pipeline][0])))
        alone += [] if fault.needs_baseline else [fault.is_first_in(fnb.explain(run))]
    pairs = (pair for runs in healthy.values() for pair in itertools.permutations(runs, 2))
    noisy = [bool(fnb.explain(today, baseline=yesterday)) for today, yesterday in pairs]
    return [f"{sum(results)} of {len(results)}" for results in (alone, compared, noisy)]


def write_run(run: Path, day: int, is_bad: bool) -> None:
    """Each step changes a column. In a bad run the second makes one NaN, and the last fails."""
    import numpy as np
    import pandas as pd

    import flyte_nb as fnb
    from flyte_nb.wire.pb import ErrorDocument

    fnb.configure(raw_data_prefix=run / "data")
    random = np.random.default_rng(day)
    frame = pd.DataFrame({f"x{n}": random.lognormal(size=ROWS) for n in range(5)}).assign(
        order=np.arange(ROWS),
        crates=random.integers(1, 9, ROWS),
        port=random.choice(["Vik", "Nes", "Bodø"], ROWS),
    )
    given = {"day": fnb.to_literal(day)}
    fnb.save(run / "start-node/data/0/outputs.pb", given)
    for step in range(STEPS):
        frame[f"x{step % 5}"] *= 1.01
        if is_bad and step == 1:
            frame.loc[BAD_ROW, "x1"] = np.nan
        fnb.save(run / f"n{step}/data/inputs.pb", given)
        given = {"table": fnb.to_literal(frame)}
        fnb.save(run / f"n{step}/data/0/outputs.pb", {"o0": given["table"]})
    fnb.save(run / f"n{STEPS}/data/inputs.pb", given)
    if is_bad:
        error = {"code": "ValueError", "message": "Input contains NaN"}
        fnb.save(run / f"n{STEPS}/data/0/error.pb", ErrorDocument(error=error))
    else:
        fnb.save(run / f"n{STEPS}/data/0/outputs.pb", {"o0": 0.93})
        fnb.save(run / "end-node/data/0/outputs.pb", {"o0": 0.93})


def time_explain(runs: list[Path], expected: list[str]) -> tuple[Cost, Cost]:
    """Beside reading each table of these runs into Arrow, once."""
    import pandas as pd  # noqa: F401 (a notebook has it)
    import pyarrow.parquet as pq

    import flyte_nb as fnb

    def explain() -> list[str]:
        today, *baseline = map(fnb.open_run, runs)
        return [
            found.action
            for found in explain_run(today, baseline=next(iter(baseline), None)).findings
        ]

    explain_run = fnb.explain
    tables = [file for run in runs for file in (run / "data").rglob("*") if file.is_file()]
    found, cost = measure(explain)
    if found != expected or len(tables) != STEPS * len(runs):
        raise AssertionError((found, tables))
    return cost, measure(lambda: [len(pq.read_table(file)) for file in tables])[1]


def run(folder: Path) -> None:
    columns = "First finding right", "With a baseline", "Healthy pairs with a finding"
    heading("explain on planted faults", "SDK", *columns)
    for sdk in ("flytekit", "flyte"):
        row(sdk, *in_new_process(score, sdk, folder))

    bad, good, other = (folder / name for name in ("bad", "good", "other"))
    for day, place in enumerate((bad, good, other)):
        in_new_process(write_run, place, day, place == bad)
    columns = "explain", "One plain read", "Times that", "Memory", "Limit", "Within it"
    heading(f"explain on {STEPS} steps of {ROWS:,} rows by 8 columns", "Run", *columns)
    for title, runs, expected in (
        ("One NaN", [bad], ["n1"]),
        ("One NaN, with a baseline", [bad, good], ["n1"]),
        ("Two healthy days", [other, good], []),
    ):
        cost, read = in_new_process(time_explain, runs, expected)
        ratio = cost.seconds / read.seconds
        row(
            title,
            milliseconds(cost.seconds),
            milliseconds(read.seconds),
            f"{ratio:.2f}",
            f"{cost.megabytes:.0f} MB",
            f"{TIMES_A_READ} times, 1 GB",
            verdict(ratio <= TIMES_A_READ and cost.megabytes < MEGABYTES),
        )

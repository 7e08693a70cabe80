import dataclasses
import itertools
import os
import signal
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, TypedDict

import flyte.io
import flytekit
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.runs import counted1

import flyte_nb as fnb
from flyte_nb.debug import shrinking
from flyte_nb.wire.pb import ErrorDocument


def saved(**values):
    return fnb.save("inputs.pb", values)


def boats(rows=400, bad=217):
    metres = [0 if n == bad else 8 + n % 20 for n in range(rows)]
    return pd.DataFrame({"boat": range(rows), "metres": metres, "kg": 240})


def densities(catch: pd.DataFrame) -> list[float]:
    return [int(catch.kg[n]) / int(catch.metres[n]) for n in range(len(catch))]


def test_one_row_and_its_columns_are_left(capsys):
    small = fnb.shrink(densities, saved(catch=boats()))
    assert small.inputs.value("catch", pd.DataFrame).to_dict("list") == {"metres": [0], "kg": [240]}
    assert (small.minimal, small.positions) == (True, {"catch": [217]})
    assert small.failure.startswith("ZeroDivisionError: division by zero (test_shrink.py, line")
    assert "1 of 400 rows" in repr(small)
    assert "217" in small._repr_html_()
    assert isinstance(small, fnb.Shrunk)
    with pytest.raises(ZeroDivisionError):
        fnb.call(densities, small)


def test_a_million_rows_take_few_calls_and_few_rows():
    seen = []

    def check(catch: pd.DataFrame):
        seen.append(len(catch))
        assert catch.metres.all()

    frame = pd.DataFrame({"metres": np.arange(10**6) - 999_998, **dict.fromkeys("abcdefgh", 1)})
    small = fnb.shrink(check, saved(catch=frame))
    assert small.positions == {"catch": [999_998]}
    assert small.calls == len(seen) <= 60
    assert sum(seen) < 2.01 * 10**6


@settings(max_examples=25)
@given(st.sets(st.integers(0, 199), min_size=1, max_size=4))
def test_rows_that_fail_only_together_are_all_found(culprits):
    def check(xs: list[int]):
        assert not culprits <= set(xs)

    assert fnb.shrink(check, saved(xs=list(range(200)))).inputs.value("xs") == sorted(culprits)


def test_things_of_one_length_are_cut_together():
    def fit(features: np.ndarray, labels: list[int], extra: list[str], rate: float):
        for row, label in zip(features, labels, strict=True):
            assert row[1] != 11 or label != 5

    fnb.configure(target="flytekit")
    features = np.arange(60).reshape(30, 2)
    inputs = saved(features=features, labels=list(range(30)), extra=["a", "b"], rate=0.5)
    small = fnb.shrink(fit, inputs)
    left = small.inputs.arguments(fit)
    assert left.pop("features").tolist() == [[10, 11]]
    assert left == {"labels": [5], "extra": [], "rate": 0.5}


def test_another_failure_is_not_followed():
    def check(xs: list[int]):
        if len(xs) < 3:
            raise ValueError("too few")
        if 7 in xs:
            raise ValueError("seven")

    small = fnb.shrink(check, saved(xs=list(range(20))))
    assert (len(small.inputs.value("xs")), small.failure[:17]) == (3, "ValueError: seven")


def test_a_key_that_was_cut_does_not_become_the_failure():
    def price(prices: dict[str, int]):
        return prices["cod"] + prices["ling"]

    small = fnb.shrink(price, saved(prices={"bass": 1, "cod": 2, "eel": 3}))
    assert small.inputs.value("prices") == {"cod": 2}


def test_a_bad_row_is_kept_though_no_rows_fail_too():
    def mean(xs: list[float]) -> float:
        return pd.Series(xs, dtype=float).mean(skipna=False)

    small = fnb.shrink(mean, saved(xs=[1.0, 2.0, float("nan"), 3.0]), failing=np.isnan)
    assert small.positions == {"xs": [2]}


def test_a_task_that_changes_its_arguments_spoils_no_trial():
    def drain(xs: list[int], catch: pd.DataFrame, log: fnb.File):
        seen, text = catch.pop("metres"), Path(log).read_bytes()
        Path(log).write_bytes(b"")
        while xs:
            assert xs.pop() != 3 or seen.all() or text != b"\0"

    Path("log.bin").write_bytes(b"\0")
    inputs = saved(xs=list(range(9)), catch=boats(), log=Path("log.bin"))
    assert fnb.shrink(drain, inputs).positions == {"xs": [3], "catch": [217]}


class Limits(TypedDict):
    low: int
    high: int


class Net(pydantic.BaseModel):
    meshes: Annotated[list[int], pydantic.Field(min_length=2)]


@dataclasses.dataclass(frozen=True)
class Trip:
    hauls: list[list[int]]
    nets: dict[str, Net]


def test_values_are_cut_at_any_depth_and_keep_their_types():
    def check(trip: Trip | None, limits: Limits):
        assert not any(5 in haul for haul in trip.hauls) or 9 not in trip.nets["b"].meshes

    trip = Trip([[1, 2, 3], [4, 5, 6], [7, 8, 9]], {n: Net(meshes=[6, 7, 8, 9]) for n in "abc"})
    inputs = saved(
        trip=fnb.to_literal(trip, Trip | None), limits=fnb.to_literal({"low": 1, "high": 2}, Limits)
    )
    left = fnb.shrink(check, inputs).inputs.arguments(check)
    assert (left["trip"].hauls, list(left["trip"].nets)) == ([[5]], ["b"])
    assert (len(left["trip"].nets["b"].meshes), left["limits"]) == (2, {"low": 1, "high": 2})


@pytest.mark.parametrize(
    ("declared", "metres"),
    [
        (pa.Table, lambda t: t["metres"].to_pylist()),
        (pl.DataFrame, lambda t: t["metres"]),
        (pl.LazyFrame, lambda t: t.collect()["metres"]),
        (fnb.DataFrame, lambda t: t.open(pd.DataFrame).all_sync().metres),
        (flytekit.StructuredDataset, lambda t: t.open(pd.DataFrame).all().metres),
        (flyte.io.DataFrame, lambda t: pd.read_parquet(t.uri).metres),
    ],
)
def test_tables_of_each_kind_are_cut(declared, metres):
    def check(catch: declared):
        assert all(metres(catch))

    small = fnb.shrink(check, saved(catch=boats()))
    assert small.inputs.value("catch", pd.DataFrame).to_dict("list") == {"metres": [0]}


def test_iterators_series_and_csv_datasets_are_cut():
    def check(words: Iterator[str], depths: pd.Series, catch: fnb.DataFrame):
        [file] = Path(catch.uri).glob("*.csv")
        assert "x" not in list(words) or depths.all() or pd.read_csv(file).metres.all()

    fnb.configure(target="flytekit")
    with warnings.catch_warnings(action="ignore"):
        inputs = saved(
            words=fnb.to_literal(iter("abxd"), Iterator[str]),
            depths=pd.Series([1, 0, 2]),
            catch=fnb.DataFrame(boats(), file_format="csv"),
        )
    small = fnb.shrink(check, inputs, allow_pickle=True)
    assert small.failure.startswith("AssertionError")
    assert small.positions == {"words": [2], "depths": [1], "catch": [217]}


def test_declared_columns_stay():
    def check(catch: Annotated[pd.DataFrame, flytekit.kwtypes(metres=int, kg=int)]):
        assert catch.metres.all()

    assert list(fnb.shrink(check, saved(catch=boats())).inputs.arguments(check)["catch"]) == [
        "metres",
        "kg",
    ]


@pytest.mark.parametrize("declared", [Path, fnb.File, flytekit.FlyteFile, flyte.io.File])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_text_file_keeps_its_header_and_the_bad_line(declared, start):
    def read(file: declared):
        path = Path(file.path if declared is flyte.io.File else file)
        return [1 / int(line.split(",")[1]) for line in path.read_text().splitlines()[1:]]

    Path("boats.csv").write_text(start + boats().to_csv(index=False), newline="\r\n")
    small = fnb.shrink(read, saved(file=Path("boats.csv")))
    left = small.inputs.value("file", Path)
    assert (left.name, left.read_bytes().decode()) == (
        "boats.csv",
        f"{start}boat,metres,kg\r\n217,0,240\r\n",
    )
    assert "1, 219" in repr(small)


@pytest.mark.parametrize("declared", [Path, flytekit.FlyteDirectory])
def test_a_folder_is_cut_to_a_file_and_that_to_a_line(declared):
    def read(folder: declared):
        return [
            int(line) for file in Path(folder).rglob("*.txt") for line in file.read_text().split()
        ]

    for n in range(12):
        Path(f"nets/{n % 3}").mkdir(parents=True, exist_ok=True)
        Path(f"nets/{n % 3}/{n}.txt").write_text("1\n2\nx\n4\n" if n == 7 else "1\n2\n")
    left = fnb.shrink(read, saved(folder=Path("nets"))).inputs.value("folder", Path)
    assert {str(p.relative_to(left)): p.read_text() for p in left.rglob("*.txt")} == {
        "1/7.txt": "x\n"
    }
    assert len(list(Path("nets").rglob("*.txt"))) == 12


def test_a_parquet_file_is_cut_as_a_table():
    def check(file: fnb.File):
        assert pd.read_parquet(file).metres.all()

    boats().to_parquet("boats.parquet")
    assert fnb.shrink(check, saved(file=Path("boats.parquet"))).positions == {"file": [217]}


def test_a_workflow_is_shrunk_on_its_runs_inputs_in_silence(sdk, recorded, capfd):
    sdk.broken.add(5)
    run = recorded(sdk.share, rows=2, bys=[1, 3, 5, 7])
    capfd.readouterr()
    small = fnb.shrink(sdk.share, run)
    assert small.inputs.arguments(sdk.share) == {"rows": 2, "bys": [5]}
    assert small.failure.startswith("ValueError: cannot split by 5 (counted")
    assert "cannot split" not in "".join(capfd.readouterr())


@pytest.mark.parametrize("suspects", [[217], [3, 217, 999], [3]])
def test_suspected_rows_are_tried_first(recorded, monkeypatch, suspects):
    seen = []

    def split(fish: pd.DataFrame, by: int):
        seen.append(list(fish.get("boat", ())))
        assert fish.metres.all()

    action = recorded(counted1.split, fish=boats(), by=0)["n0"]
    monkeypatch.setattr(
        shrinking, "suspected_rows", lambda of: {"fish": suspects} if of is action else {}
    )
    assert fnb.shrink(split, action).positions == {"fish": [217]}
    assert seen[1] == suspects[:2]


def test_the_row_that_explain_finds_is_tried_first():
    seen = []

    def total(fish: pd.DataFrame) -> int:
        seen.append(len(fish))
        return round(fish.kg.to_numpy().sum())

    fish = pd.DataFrame({"kg": [1.5] * 700 + [float("nan")] + [2.5] * 299})
    fnb.save("run/n0/data/inputs.pb", {"fish": fish})
    error = ErrorDocument(error={"message": "cannot convert float NaN to integer"})
    fnb.save("run/n0/data/0/error.pb", error)
    assert fnb.shrink(total, fnb.open_run("run")["n0"]).positions == {"fish": [700]}
    assert seen[:2] == [1000, 1]


def test_a_result_that_cannot_be_stored_is_a_failure(as_task):
    def halve(xs: list[int]) -> list[int]:
        return [x // 2 if x % 2 == 0 else "odd" for x in xs]

    assert fnb.shrink(as_task(halve), saved(xs=[2, 4, 5, 6])).positions == {"xs": [2]}


def test_inputs_that_do_not_fail_are_refused():
    inputs = saved(catch=boats(bad=None))
    with pytest.raises(fnb.InvalidArgumentError, match=r"does not fail.*pass failing="):
        fnb.shrink(densities, inputs)
    with pytest.raises(fnb.InvalidArgumentError, match=r"failing\(result\) is false"):
        fnb.shrink(densities, inputs, failing=lambda result: not result)
    with pytest.raises(fnb.InvalidArgumentError, match="raises ZeroDivisionError"):
        fnb.shrink(densities, saved(catch=boats()), failing=bool)


@pytest.mark.parametrize("pattern", [[0] + [1] * 999, [0, 1], [0, 0, 0, 1], [0] * 7 + [1]])
def test_a_failure_that_comes_only_sometimes_is_told(pattern):
    divisors = itertools.cycle(pattern)
    with pytest.raises(fnb.InvalidArgumentError, match="only sometimes"):
        fnb.shrink(lambda xs: 1 / next(divisors), saved(xs=list(range(50))))


@pytest.mark.parametrize("stop", ["time", "interrupt"])
def test_being_stopped_gives_the_best_so_far(stop, interruptible):
    def check(xs: list[int]):
        if len(xs) < 30:
            if stop == "interrupt":
                os.kill(os.getpid(), signal.SIGINT)
            time.sleep(600)
        assert 3 not in xs

    handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGALRM)]
    small = fnb.shrink(check, saved(xs=list(range(100))), seconds=2 if stop == "time" else 600)
    assert (small.minimal, small.inputs.value("xs")) == (False, list(range(50)))
    assert "Not yet the smallest" in repr(small)
    assert [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGALRM)] == handlers


def test_data_out_of_reach_is_not_read(tmp_path):
    Path("private.txt").write_text("1\nx\n")
    literal = fnb.to_literal(Path("private.txt"))
    literal.scalar.blob.uri = str(tmp_path / "private.txt")
    saved(file=literal)

    def read(file: Path):
        return list(map(int, file.read_text().split()))

    with pytest.raises(fnb.NotFetchedError):
        fnb.shrink(read, "inputs.pb")
    small = fnb.shrink(read, "inputs.pb", include=["private.txt"])
    with pytest.raises(ValueError, match="'x'"):
        fnb.call(read, small.inputs)

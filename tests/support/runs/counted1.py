"""flytekit tasks that note when they run, and that fail on the values in `broken`."""

import functools
from dataclasses import dataclass
from pathlib import Path

import flytekit
import pandas as pd
from flytekit import FlyteFile, conditional, dynamic, map_task, task, workflow

ran, broken = [], set()


@dataclass
class Catch:
    kg: int
    note: FlyteFile


@task
def land(rows: int) -> pd.DataFrame:
    ran.append("land")
    return pd.DataFrame({"kg": [12] * rows})


@task
def split(fish: pd.DataFrame, by: int) -> int:
    ran.append(f"split {by}")
    if by in broken:
        raise ValueError(f"cannot split by {by}")
    return int(fish.kg.sum()) // by


@task
def total(parts: list[int]) -> int:
    ran.append("total")
    return sum(parts)


@workflow
def share(rows: int, bys: list[int]) -> int:
    return total(parts=map_task(functools.partial(split, fish=land(rows=rows)))(by=bys))


@task
def write(text: str) -> Catch:
    ran.append("write")
    (path := Path(flytekit.current_context().working_directory, "note.txt")).write_text(text)
    return Catch(len(text), FlyteFile(str(path)))


@task
def scribble(catch: Catch) -> str:
    ran.append("scribble")
    note = catch.note
    with open(note, "a") as stream:
        stream.write("!")
    if "scribble" in broken:
        raise ValueError("the pen broke")
    return Path(note).read_text()


@workflow
def noted(text: str) -> str:
    return scribble(catch=write(text=text))


@task(cache=True, cache_version="1")
def double(x: int) -> int:
    ran.append(f"double {x}")
    return 2 * x


@task
def check(x: int) -> int:
    ran.append(f"check {x}")
    if x in broken:
        raise ValueError(f"{x} is wrong")
    return x


@dynamic
def middle(x: int) -> int:
    ran.append("middle")
    return double(x=x)


@workflow
def nested(x: int) -> int:
    return check(x=middle(x=x))


@task
def roll() -> int:
    ran.append("roll")
    return len(ran)


@workflow
def rolled() -> int:
    return total(parts=[check(x=roll()), check(x=roll())])


@workflow
def tolerant(xs: list[int]) -> list[int | None]:
    return map_task(check, min_success_ratio=0.5)(x=xs)


@workflow
def branched(x: int) -> int:
    return check(x=conditional("size").if_(x < 5).then(double(x=x)).else_().then(check(x=x)))

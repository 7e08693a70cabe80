"""flyte's tasks, for a staged cluster and for local runs."""

import asyncio
import contextlib
from pathlib import Path

import flyte
import flyte.report
import pandas as pd
from flyte.io import DataFrame, File

env = flyte.TaskEnvironment("fish")


@env.task(report=True)
async def catch(rows: int) -> pd.DataFrame:
    await flyte.report.log.aio("<p>a fine catch</p>")
    return pd.DataFrame({"weight": [6 * (n + 1) for n in range(rows)]})


@env.task
async def split(fish: pd.DataFrame, divisor: int) -> int:
    return int(fish.weight.sum()) // divisor


@env.task(retries=1)
async def flaky(marker: str) -> str:
    if not Path(marker).exists():
        Path(marker).touch()
        raise ConnectionError("the line snapped")
    return "landed"


@env.task
def invert(x: int) -> float:
    return 1 / x


@env.task(cache="auto")
async def cached(x: int) -> int:
    return x + 1


@env.task
async def rest() -> None:
    pass


@flyte.trace
async def double(x: int) -> int:
    return 2 * x


@env.task
async def share(rows: int, divisors: list[int], marker: str) -> list[int]:
    await flaky(marker)
    await rest()
    fish = await catch(rows)
    with flyte.group("split"):
        parts = await asyncio.gather(*(split(fish, d) for d in divisors), return_exceptions=True)
    for part in parts:
        if isinstance(part, Exception):
            raise part
    return parts


@env.task
async def careful(x: int) -> int:
    with contextlib.suppress(Exception):
        await invert.aio(0)
    if x < 0:
        raise ValueError("x is negative")
    return await double(await cached(x))


@env.task
def mapping(xs: list[int]) -> list[float]:
    return list(flyte.map(invert, xs, return_exceptions=False))


@env.task
async def weigh(fish: DataFrame) -> File:
    table, note = await fish.open(pd.DataFrame).all(), File.new_remote()
    async with note.open("wb") as stream:
        await stream.write(b"%d" % table.weight.sum())
    return note


@env.task
async def landing() -> File:
    return await weigh(await DataFrame.from_local(await catch(2)))

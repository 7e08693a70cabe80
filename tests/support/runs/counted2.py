"""flyte tasks that note when they run, and that fail on the values in `broken`."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

import flyte
import pandas as pd
from flyte.io import File

env = flyte.TaskEnvironment("counted")
ran, broken = [], set()


@env.task
async def land(rows: int) -> pd.DataFrame:
    ran.append("land")
    return pd.DataFrame({"kg": [12] * rows})


@env.task
async def split(fish: pd.DataFrame, by: int) -> int:
    ran.append(f"split {by}")
    if by in broken:
        raise ValueError(f"cannot split by {by}")
    return int(fish.kg.sum()) // by


@env.task
def total(parts: list[int]) -> int:
    ran.append("total")
    return sum(parts)


@env.task
async def share(rows: int, bys: list[int]) -> int:
    fish = await land(rows)
    return await total.aio([await split(fish, by) for by in bys])


@env.task
async def write(text: str) -> File:
    ran.append("write")
    async with (note := File.new_remote()).open("wb") as stream:
        await stream.write(text.encode())
    return note


@env.task
def scribble(note: File) -> str:
    ran.append("scribble")
    with open(note.path, "a") as stream:
        stream.write("!")
    if "scribble" in broken:
        raise ValueError("the pen broke")
    return Path(note.path).read_text()


@env.task
async def noted(text: str) -> str:
    return await scribble.aio(await write(text))


@env.task(cache="auto")
def double(x: int) -> int:
    ran.append(f"double {x}")
    return 2 * x


@env.task
def check(x: int) -> int:
    ran.append(f"check {x}")
    if x in broken:
        raise ValueError(f"{x} is wrong")
    return x


@env.task
def middle(x: int) -> int:
    ran.append("middle")
    return double(x)


@env.task
def nested(x: int) -> int:
    return check(middle(x))


@env.task
def roll() -> int:
    ran.append("roll")
    return len(ran)


@env.task
def rolled() -> int:
    return total([check(roll()), check(roll())])


@env.task
async def read(note: File) -> int:
    ran.append("read")
    return len(Path(note.path).read_text())


@env.task
async def lengths(texts: list[str]) -> list[int]:
    return [await read(await write(text)) for text in texts]


@env.task
async def tolerant(xs: list[int]) -> list[int | None]:
    results = await asyncio.gather(*map(check.aio, xs), return_exceptions=True)
    return [each if isinstance(each, int) else None for each in results]


@flyte.trace
def sound(x: int) -> int:
    ran.append(f"sound {x}")
    return x - 1


@env.task
def traced(x: int) -> int:
    return check(sound(x))


@flyte.trace
async def soundings(x: int) -> AsyncIterator[int]:
    for depth in range(x):
        yield depth


@env.task
async def streamed(x: int) -> list[int]:
    return [depth async for depth in soundings(x)]


@env.task
def scaled(x: int) -> int:
    ran.append("scaled")
    return x * int(flyte.ctx().custom_context["scale"])


@env.task
def sets_scale(scale: str) -> int:
    with flyte.custom_context(scale=scale, token="hunter2"):
        return scaled(2)
